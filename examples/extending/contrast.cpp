// Contrast: a user-defined loss, which works with any solver.
#include <nisica/checks.hpp>
#include <nisica/ica.hpp>

#include "demo.hpp"

// listing
struct Cauchy {
  template <nisica::Number T>
  static T loss(T y) {
    return nisica::log(1 + y * y);
  }

  template <nisica::Number T>
  static T score(T y) {
    return 2 * y / (1 + y * y);
  }
};

int main() {
  const Eigen::MatrixXd x = demo::make_data();
  const nisica::Elementwise<Cauchy> contrast;
  const auto gradient_check = nisica::check_gradient(
      nisica::ica_objective(nisica::whiten(x).forward(x), contrast), Eigen::Matrix4d::Identity());
  const auto fit = nisica::ica(x, contrast, nisica::FastIca{});
  return gradient_check && fit.report.converged() && demo::check_separation(fit.model.unmixing())
             ? 0
             : 1;
}
// end
