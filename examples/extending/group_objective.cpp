// GroupObjective: the orthogonal Procrustes problem, which minimizes ‖W a − b‖² over rotations W.
#include <nisica/core.hpp>
#include <nisica/optimize.hpp>

#include <iostream>

int main() {
  const Eigen::MatrixXd a = nisica::Random().gaussian(3, 20);
  const Eigen::MatrixXd rotation{{0.6, -0.8, 0}, {0.8, 0.6, 0}, {0, 0, 1}};
  const Eigen::MatrixXd b = rotation * a;
  // listing
  const auto objective = [&](const Eigen::MatrixXd& w) {
    const Eigen::MatrixXd rotated = w * a; // the gradient is ∇f Wᵀ
    return nisica::Evaluation<double>{(rotated - b).squaredNorm(),
                                      2 * (rotated - b) * rotated.transpose()};
  };
  const auto [w, report] =
      nisica::minimize(objective, Eigen::Matrix3d::Identity(), nisica::Lbfgs{});
  // end
  std::cout << report;
  return report.converged() && w.isApprox(rotation, 1e-6) ? 0 : 1;
}
