// EntropyEstimator: any function that maps samples to an entropy in nats.
#include <nisica/measure.hpp>
#include <nisica/transform.hpp>

#include <Eigen/LU>

#include "demo.hpp"

int main() {
  const Eigen::MatrixXd x = demo::make_data();
  const nisica::LinearMap<> unmixing(demo::get_mixing_matrix().inverse());
  // listing
  const auto estimate_laplace_entropy = [](const nisica::Samples<>& y) {
    return 1 + std::log(2 * y.cwiseAbs().mean());
  };
  const double change = nisica::multi_information_change(unmixing, x, estimate_laplace_entropy);
  // end
  const double spacing_change =
      nisica::multi_information_change(unmixing, x, nisica::SpacingEntropy{});
  std::cout << change << " nats, versus " << spacing_change << " from SpacingEntropy\n";
  return std::abs(change - spacing_change) < 0.1 ? 0 : 1;
}
