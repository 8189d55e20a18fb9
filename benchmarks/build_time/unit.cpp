// The unit of compile time: a small Eigen program, which whitens a matrix.
#include <Eigen/Dense>

#include <iostream>

int main() {
  using Eigen::MatrixXd;
  const MatrixXd data = MatrixXd::Random(4, 100);
  const Eigen::SelfAdjointEigenSolver<MatrixXd> covariance(data * data.transpose());
  std::cout << covariance.operatorInverseSqrt() * data;
  return 0;
}
