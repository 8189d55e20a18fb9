// Complex fits that learn their sources' densities.
#include <nisica/ica.hpp>

#include <support/complex_problems.hpp>
#include <support/fits.hpp>

#include <cmath>

using namespace nisica;

namespace complex_densities_test {

using enum support::ComplexProblemKind;

/// The mean interference of 4 problems, in dB.
template <class... Method>
double compute_interference(support::ComplexProblemKind kind, const Method&... method) {
  double sum = 0;
  for (int seed = 0; seed < 4; ++seed) {
    const support::ComplexProblem problem(kind, seed);
    const IcaFit<Complex> fit = ica(problem.x, method...);
    CHECK(fit.report.converged());
    sum += problem.compute_interference(fit.model.unmixing());
  }
  return 10 * std::log10(sum / 4);
}

TEST_CASE("the complex default is near the limit of a unitary fit") {
  // That limit is (n − 1) / 4N: −23.5 and −27.6 dB.
  CHECK(compute_interference(qam_orders) < -20.5);
  CHECK(compute_interference(modulations) < -26.5);
  CHECK(compute_interference(generalized_gaussians) < -24.6);
}

TEST_CASE("the unconstrained ComplexLogSpline likelihood is beyond that limit") {
  const Likelihood<ComplexLogSpline> contrast;
  CHECK(compute_interference(qam_orders, contrast, Unconstrained{}) < -23.5);
  CHECK(compute_interference(modulations, contrast, Unconstrained{}) < -38);
  CHECK(compute_interference(generalized_gaussians, contrast, Unconstrained{}) < -27);
}

TEST_CASE("a polar likelihood separates elliptical sources, whose phase depends on the modulus") {
  CHECK(compute_interference(generalized_gaussians, Likelihood<Polar<LogSpline, VonMises>>{},
                             Unconstrained{}) < -23);
}

TEST_CASE("the default separates sub-Gaussian sources of any non-circularity") {
  for (int seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const double pseudo_variance = 1 - std::pow(random.uniform(), 2);
    const auto draw_source = [&](Index /*row*/, Index /*sample*/) {
      const Complex z = std::polar(std::pow(random.gamma(0.5), 0.25), 6.283 * random.uniform());
      return Complex(z.real() * std::sqrt(1 + pseudo_variance),
                     z.imag() * std::sqrt(1 - pseudo_variance));
    };
    const support::LinearMixture<Complex> mixture(
        detail::make_matrix<Complex>(3, 3000, draw_source),
        support::draw_mixing_matrix<Complex>(3, 3, random));
    CHECK(amari_distance(ica(mixture.x, {.seed = seed}).model.unmixing(), mixture.mixing) < 0.15);
  }
}

TEST_CASE("the default separates bursts of constant modulus, at any duty cycle") {
  for (int seed = 0; seed < 30; ++seed) {
    const double duty_cycle = 0.4 + 0.01 * seed; // the kurtosis is zero at 0.5
    CAPTURE(duty_cycle);
    Random random(seed);
    const auto draw_source = [&](Index /*row*/, Index /*sample*/) {
      const double modulus = random.uniform() < duty_cycle ? 1 : 0;
      return std::polar(modulus, 6.283 * random.uniform());
    };
    const support::LinearMixture<Complex> mixture(
        detail::make_matrix<Complex>(4, 2000, draw_source),
        support::draw_mixing_matrix<Complex>(4, 3, random));
    const IcaFit<Complex> fit = ica(mixture.x, {.seed = seed});
    CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.05);
    CHECK(fit.report.gaussian_components.empty());
  }
}

TEST_CASE("the complex default returns the densities of its outputs, on any thread count") {
  using enum support::Distribution;
  const auto mixture = support::make_mixture<Complex>(
      {.source_count = 6, .sample_count = 20'000, .distributions = {laplace, uniform, binary}});
  const IcaFit<Complex> fit = ica(mixture.x, {.threads = 1});
  CHECK(fit.report.status == Status::converged);
  CHECK(ica(mixture.x, {.threads = 3}).model.unmixing() == fit.model.unmixing());
  const Matrix<Complex> y = fit.model.forward(mixture.x);
  int learned_count = 0;
  for (Index row = 0; const auto& marginal : fit.get_contrast<ComplexAdaptive>().marginals) {
    const Vector<Complex> output = y.row(row++);
    if (!marginal) continue;
    ++learned_count;
    // A square of unit variance has an entropy of log 6, and a circular Gaussian of 2.14.
    CHECK(output.unaryExpr([&](Complex v) { return -marginal->log_density(v); }).mean() < 1.95);
  }
  CHECK(learned_count == 4);
}

TEST_CASE_TEMPLATE("the ComplexLogSpline likelihood separates noise-free symbols", S, Complex,
                   std::complex<float>) {
  for (int seed = 0; seed < 3; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const auto draw_symbol = [&](Index row, Index /*sample*/) {
      const std::vector<Complex> points =
          support::make_grid_constellation(2, static_cast<int>(row));
      return points[random.below(std::ssize(points))];
    };
    const support::LinearMixture<Complex> mixture(
        detail::make_matrix<Complex>(3, 1000, draw_symbol),
        support::draw_mixing_matrix<Complex>(3, 3, random));
    const auto fit =
        ica(Matrix<S>(mixture.x.cast<S>()), Likelihood<ComplexLogSpline>{}, Unconstrained{});
    CHECK(fit.report.converged());
    CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 2e-3);
  }
}

} // namespace complex_densities_test
