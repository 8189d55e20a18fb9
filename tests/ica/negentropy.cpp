// The smooth negentropy, and the contrast of that name.
#include <nisica/ica.hpp>

#include <support/fits.hpp>

#include <cmath>
#include <numbers>

using namespace nisica;

namespace {

template <ParameterScalar S>
double compute_negentropy(const Matrix<S>& y) {
  return detail::compute_negentropies(detail::AnySource(y).get_tiles())(0);
}

} // namespace

TEST_CASE_TEMPLATE(
    "twice N times the negentropy of Gaussian samples has the mean of its chi-square", S, double,
    Complex) {
  constexpr int draw_count = 400;
  const double degrees_of_freedom = ComplexScalar<S> ? 12 : 4;
  Random random(1);
  double mean = 0;
  for (int draw = 0; draw < draw_count; ++draw)
    mean += 2 * 500 * compute_negentropy(random.gaussian<S>(1, 500)) / draw_count;
  CHECK(std::abs(mean - degrees_of_freedom) < 5 * std::sqrt(2 * degrees_of_freedom / draw_count));
}

TEST_CASE("the negentropy of an almost Gaussian variable is near that of its cumulants") {
  // κ₃²/12 + κ₄²/48 (Jones and Sibson 1987). A Gamma variable of shape k has κ₃² = 4/k and κ₄ =
  // 6/k.
  constexpr double shape = 30;
  Random random(2);
  Matrix<double> y(1, 400'000);
  for (double& value : y.reshaped()) value = (random.gamma(shape) - shape) / std::sqrt(shape);
  CHECK(compute_negentropy(y) ==
        doctest::Approx(1 / (3 * shape) + 0.75 / (shape * shape)).epsilon(0.1).scale(0));
}

TEST_CASE_TEMPLATE("Negentropy separates sources that are skewed or have no kurtosis", S, double,
                   Complex) {
  for (int seed = 0; seed < 5; ++seed) {
    Random random(seed);
    Matrix<S> sources(6, 8000);
    for (auto sample : sources.colwise()) {
      for (Index i = 0; i < 6; i += 2) {
        sample(i) = (std::sqrt(-std::log(random.uniform())) - 0.886) / 0.463; // Rayleigh
        sample(i + 1) = random.below(3) == 0 ? std::numbers::sqrt3 * random.sign() : 0;
      }
    }
    const support::LinearMixture<S> mixture(sources, support::draw_mixing_matrix<S>(6, 3, random));
    const IcaFit<S> fit = ica(mixture.x, Negentropy{});
    CHECK(fit.report.converged());
    CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.03);

    const Matrix<S> y = fit.model.forward(mixture.x);
    const Vector<double> actual = fit.template get_contrast<Negentropy>().get_negentropies();
    for (Index i = 0; i < 6; ++i)
      CHECK(actual(i) == doctest::Approx(compute_negentropy<S>(y.row(i))).epsilon(0.01).scale(0));
    CHECK(fit.report.value == doctest::Approx(-actual.sum()).epsilon(0.01).scale(0));
  }
}
