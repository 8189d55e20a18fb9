// Performance regression guard. A failure here means slower convergence, not a wrong result.
#include <nisica/ica.hpp>
#include <nisica/optimize.hpp>

#include <ica/model_mixtures.hpp>
#include <support/fits.hpp>

using namespace nisica;
using support::Distribution;

TEST_CASE("each solver stays within an upper bound on its passes over the data") {
  const auto count_passes = [](const auto& mixture, const auto& contrast, const auto& solver) {
    return ica(mixture.x, contrast, solver).report.passes;
  };

  const auto real = support::make_mixture<double>(
      {.distributions = {Distribution::laplace, Distribution::uniform}});
  CHECK(ica(real.x).report.passes <= 30);
  CHECK(count_passes(real, LogCosh{}, Hybrid{}) <= 12);
  CHECK(count_passes(real, LogCosh{}, FastIca{}) <= 12);
  CHECK(count_passes(real, LogCosh{}, Lbfgs{}) <= 35);
  CHECK(count_passes(real, LogCosh{}, ConjugateGradient{}) <= 60);
  CHECK(count_passes(real, LogCosh{}, TruncatedNewton{}) <= 60);
  CHECK(count_passes(real, LogCosh{}, SteepestDescent{}) <= 200);
  CHECK(count_passes(real, LogCosh{}, DeflationFastIca{}) <= 80);
  CHECK(count_passes(real, LogCosh{}, Unconstrained{Lbfgs{}}) <= 80);
  CHECK(count_passes(real, Gaussian{}, FastIca{}) <= 15);
  CHECK(count_passes(real, Kurtosis{}, FastIca{}) <= 15);
  CHECK(count_passes(real, Likelihood<ExponentialPower>{}, Hybrid{}) <= 200);
  CHECK(count_passes(real, Likelihood<ExponentialPower>{}, Lbfgs{}) <= 300);
  CHECK(count_passes(support::make_lp_spherical_mixture(1.2), LpLikelihood{}, Hybrid{}) <= 150);

  const auto circular = support::make_mixture<Complex>();
  CHECK(ica(circular.x).report.passes <= 12);
  CHECK(count_passes(circular, Circular{}, FastIca{.pseudo_covariance = false}) <= 20);
  CHECK(count_passes(circular, Circular{}, DeflationFastIca{}) <= 100);
  CHECK(count_passes(circular, LogCosh{}, Hybrid{}) <= 20);

  const auto noncircular = support::make_mixture<Complex>(
      {.distributions = {Distribution::laplace, Distribution::uniform, Distribution::binary,
                         Distribution::laplace}});
  CHECK(ica(noncircular.x).report.passes <= 15);
  CHECK(count_passes(noncircular, Noncircular{}, FastIca{}) <= 30);
  CHECK(count_passes(noncircular, Noncircular{}, Lbfgs{}) <= 80);
  CHECK(count_passes(noncircular, Noncircular{}, SteepestDescent{}) <= 800);
  CHECK(count_passes(noncircular, Noncircular{}, Unconstrained{}) <= 150);

  const auto polar = support::make_polar_mixture();
  CHECK(count_passes(polar, PhaseModel{}, Hybrid{}) <= 80);
  CHECK(count_passes(polar, Likelihood<support::GammaVonMises>{}, Lbfgs{}) <= 100);
}
