// Contrast: a loss that couples rows. The manual lists Topographic's source beside this program.
#include <nisica/checks.hpp>
#include <nisica/ica.hpp>

#include "demo.hpp"

int main() {
  const Eigen::MatrixXd x = demo::make_data();
  // listing
  const nisica::Topographic ring{.height = 1, .width = 4};
  const auto gradient_check = nisica::check_gradient(
      nisica::ica_objective(nisica::whiten(x).forward(x), ring), Eigen::Matrix4d::Identity());
  const auto fit = nisica::ica(x, ring);
  // end
  return gradient_check && fit.report.converged() ? 0 : 1;
}
