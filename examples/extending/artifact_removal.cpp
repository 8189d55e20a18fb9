// The manual's worked example: removes a blink-like artifact from a four-channel recording.
#include <nisica/nisica.hpp>

#include <iostream>

int main() {
  // listing
  nisica::Random random(1);
  Eigen::MatrixXd sources(3, 10'000);
  for (nisica::Index t = 0; t < sources.cols(); ++t) {
    sources(0, t) = t % 500 < 25 ? 10 * random.uniform() : 0; // the artifact
    sources(1, t) = random.gamma(2);                          // skewed
    sources(2, t) = 2 * random.uniform() - 1;                 // sub-Gaussian
  }
  const Eigen::MatrixXd mixing{{3, 1, 0}, {1, 2, 1}, {0, -1, 2}, {2, 0, -1}};
  const Eigen::MatrixXd x = mixing * sources; // 4 channels of rank 3

  const auto fit = nisica::ica(x);
  const Eigen::MatrixXd cleaned = nisica::remove_components(fit.model, x, {0});

  const Eigen::MatrixXd expected = mixing.rightCols(2) * sources.bottomRows(2);
  const auto compute_error = [&](const Eigen::MatrixXd& actual) {
    const Eigen::MatrixXd error = actual - expected;
    return (error.colwise() - error.rowwise().mean()).norm() / expected.norm();
  };
  std::cout << fit.report
            << "variance fractions: " << nisica::explained_variance(fit.model, x).transpose()
            << "\nAmari distance: " << nisica::amari_distance(fit.model.unmixing(), mixing)
            << "\nrelative error: " << compute_error(x) << " before, " << compute_error(cleaned)
            << " after\n";
  // end
  return fit.report.converged() && compute_error(cleaned) < 0.05 * compute_error(x) ? 0 : 1;
}
