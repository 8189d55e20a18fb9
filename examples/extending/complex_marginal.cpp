// MarginalModel of a complex variable: validates a circular Student-t model, and uses it as the ICA
// likelihood.
#include <nisica/checks.hpp>
#include <nisica/ica.hpp>
#include <nisica/measure.hpp>

#include <iostream>
#include <numbers>

namespace {

// listing
struct CircularStudentT {
  using Value = std::complex<double>;
  double scale_squared = 1;

  template <nisica::ComplexNumber Z>
  nisica::PartOf<Z> log_density(Z y) const {
    return std::log(2 * scale_squared * scale_squared / std::numbers::pi) -
           3 * nisica::log(scale_squared + nisica::norm(y));
  }

  template <nisica::ComplexNumber Z>
  Z score(Z y) const { // −∂ log p / ∂ Re y − i ∂ log p / ∂ Im y
    return 6 / (scale_squared + nisica::norm(y)) * y;
  }

  static CircularStudentT fit(const nisica::Samples<Value>& y) { // by expectation maximization
    const Eigen::ArrayXd squares = y.array().abs2();
    double scale_squared = squares.mean();
    for (int i = 0; i < 30; ++i) scale_squared *= 3 * (squares / (scale_squared + squares)).mean();
    return {scale_squared};
  }
};
// end

} // namespace

int main() {
  nisica::Random random(1);
  Eigen::MatrixXcd sources = random.gaussian<std::complex<double>>(3, 10000);
  for (auto& value : sources.reshaped()) value /= std::sqrt(random.gamma(2));
  const Eigen::MatrixXcd mixing = random.gaussian<std::complex<double>>(3, 3);
  const Eigen::MatrixXcd x = mixing.lazyProduct(sources);

  const auto normalization_check = nisica::check_normalised(CircularStudentT{});
  const auto score_check =
      nisica::check_score(CircularStudentT{}, Eigen::VectorXcd(sources.col(0)));
  const auto fit = nisica::ica(x, nisica::Likelihood<CircularStudentT>{});
  const double distance = nisica::amari_distance(fit.model.unmixing(), mixing);
  std::cout << normalization_check << score_check << fit.report << "Amari distance " << distance
            << '\n';
  return normalization_check && score_check && fit.report.converged() && distance < 0.03 ? 0 : 1;
}
