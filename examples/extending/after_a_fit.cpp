// Saves and resumes a fit, then measures, removes and matches its components.
#include <nisica/ica.hpp>
#include <nisica/io/model.hpp>

#include "demo.hpp"

int main() {
  const Eigen::MatrixXd x = demo::make_data();
  // listing
  const auto partial = nisica::ica(x, {.max_iterations = 2});
  nisica::save_model("checkpoint.npy", partial.model);
  const auto fit = nisica::ica(x, {.start = nisica::load_model("checkpoint.npy")});

  const Eigen::VectorXd fractions = nisica::explained_variance(fit.model, x);
  const Eigen::MatrixXd cleaned = nisica::remove_components(fit.model, x, {0, 2});
  const auto matches = nisica::match_components(fit.model, nisica::ica(x, {.seed = 1}).model);
  // end
  std::cout << "variance fractions: " << fractions.transpose() << '\n';
  return fit.model.forward(cleaned).row(2).isZero(1e-9) && matches[0].similarity > 0.999 ? 0 : 1;
}
