// Every solver and contrast recovers known mixtures. pass_counts.cpp bounds their cost.
#include <nisica/ica.hpp>
#include <nisica/marginal.hpp>
#include <nisica/optimize.hpp>

#include <ica/model_mixtures.hpp>
#include <support/fits.hpp>

#include <array>
#include <stdexcept>

using namespace nisica;
using support::Distribution;

namespace {

/// Fits `mixture.x`, checks convergence, separation and the round trip, and returns the fit.
template <ParameterScalar S, class C, class Solver>
IcaFit<S> check_recovery(const support::LinearMixture<S>& mixture, const C& contrast,
                         const Solver& solver) {
  IcaFit<S> fit = ica(mixture.x, contrast, solver);
  CAPTURE(fit.report);
  CHECK(fit.report.converged());

  CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.02);
  CHECK(support::compute_round_trip_error(fit.model, mixture.x) < 1e-12);
  return fit;
}

/// Throws, or returns a NaN loss, on the last (partial) tile, which any worker thread may process.
struct FailingContrast {
  bool should_throw;

  template <Wanted outputs, DataScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    LogCosh{}.evaluate<outputs>(y, sums);
    if (y.samples() == detail::tile_width) return;
    if (should_throw) throw std::domain_error("user-defined error");
    sums.loss(0) = std::nan("");
  }
};

} // namespace

TEST_CASE("every solver recovers a real mixture, and reaches the gradient that it reports") {
  const auto mixture = support::make_mixture<double>(
      {.distributions = {Distribution::laplace, Distribution::uniform}});
  const auto check_solver = [&](const auto& solver) {
    const auto fit = check_recovery(mixture, LogCosh{}, solver);
    CHECK(fit.report.gradient_norm <= 1e-6);
    CHECK(std::abs(support::compute_log_cosh_gradient_norm(fit.model.forward(mixture.x)) -
                   fit.report.gradient_norm) < 1e-12);
  };
  check_solver(Hybrid{});
  check_solver(FastIca{});
  check_solver(Lbfgs{});
  check_solver(ConjugateGradient{});
  check_solver(TruncatedNewton{});
  check_solver(SteepestDescent{});
  check_recovery(mixture, LogCosh{}, DeflationFastIca{});
}

TEST_CASE("a tolerance below single-precision rounding error is reached") {
  const auto mixture = support::make_mixture<double>();
  const auto fit = ica(mixture.x, LogCosh{}, {.tolerance = 1e-12});
  CHECK(fit.report.converged());
  CHECK(support::compute_log_cosh_gradient_norm(fit.model.forward(mixture.x)) < 1.01e-12);
}

TEST_CASE("every real contrast recovers a mixture") {
  const auto mixture = support::make_mixture<double>(
      {.distributions = {Distribution::laplace, Distribution::uniform}});
  check_recovery(mixture, Gaussian{}, FastIca{});
  check_recovery(mixture, Kurtosis{}, FastIca{});
  check_recovery(mixture, Likelihood<ExponentialPower>{}, Hybrid{});
  check_recovery(mixture, Likelihood<ExponentialPower>{}, Lbfgs{});
}

TEST_CASE("every solver recovers a complex mixture") {
  const auto circular = support::make_mixture<Complex>();
  check_recovery(circular, Circular{}, FastIca{.pseudo_covariance = false});
  check_recovery(circular, Circular{}, DeflationFastIca{});
  check_recovery(circular, LogCosh{}, Hybrid{});
  const auto noncircular = support::make_mixture<Complex>(
      {.distributions = {Distribution::laplace, Distribution::uniform, Distribution::binary,
                         Distribution::laplace}});
  check_recovery(noncircular, Noncircular{}, FastIca{});
  check_recovery(noncircular, Noncircular{}, Lbfgs{});
  check_recovery(noncircular, Noncircular{}, SteepestDescent{});
  check_recovery(noncircular, Noncircular{}, Unconstrained{});
}

TEST_CASE("Gamma moduli and von Mises phases are recovered with their parameters") {
  using Model = support::GammaVonMises;
  const std::array<Model, 3> expected = support::make_polar_marginals();
  const auto mixture = support::make_polar_mixture();
  check_recovery(mixture, PhaseModel{}, Hybrid{});
  const auto fit = check_recovery(mixture, Likelihood<Model>{}, Lbfgs{});
  const Matrix<Complex> estimated_sources = fit.model.forward(mixture.x);
  for (const auto& match :
       match_components(fit.model, LinearMap<Complex>(mixture.mixing.inverse()))) {
    const Model fitted = Model::fit(estimated_sources.row(match.first).transpose());
    CHECK(fitted.modulus().shape() ==
          doctest::Approx(expected[match.second].modulus().shape()).epsilon(0.04));
    CHECK(fitted.phase().concentration() ==
          doctest::Approx(expected[match.second].phase().concentration()).epsilon(0.04));
  }
}

TEST_CASE("subspace analysis recovers subspaces of sizes 2 and 3") {
  for (const Index size : {2, 3}) {
    Random random(size);
    Matrix<double> sources = random.gaussian(3 * size, 20000);
    for (Index i = 0; i < sources.size(); i += size)
      sources.reshaped().segment(i, size) *= random.gamma(1);
    const support::LinearMixture<double> mixture(
        sources, support::draw_mixing_matrix<double>(3 * size, 3, random));
    const auto fit = ica(mixture.x, Subspaces{.size = size});
    CHECK(fit.report.converged());
    const Matrix<double> gain_matrix =
        support::compute_product<double>(fit.model.unmixing(), mixture.mixing);
    for (Index row = 0; row < gain_matrix.rows(); row += size) {
      double max_block_energy = 0;
      for (Index column = 0; column < gain_matrix.cols(); column += size) {
        max_block_energy =
            std::max(max_block_energy, gain_matrix.block(row, column, size, size).squaredNorm());
      }
      CHECK(max_block_energy > 0.995 * gain_matrix.middleRows(row, size).squaredNorm());
    }
    CHECK_THROWS_INVALID_INPUT(ica(mixture.x, Subspaces{.size = 4}), "Subspaces: size = 4");
  }
}

TEST_CASE("the Lp-spherical likelihood recovers the axes and the exponent p") {
  const auto mixture = support::make_lp_spherical_mixture(1.2);
  const auto fit = check_recovery(mixture, LpLikelihood{}, Hybrid{});
  CHECK(LpSpherical<>::fit(fit.model.forward(mixture.x)).p() == doctest::Approx(1.2).epsilon(0.02));
}

TEST_CASE("Unconstrained drives the full relative gradient to zero") {
  const auto mixture = support::make_mixture<double>(
      {.distributions = {Distribution::laplace, Distribution::uniform}});
  const auto fit = check_recovery(mixture, LogCosh{}, Unconstrained{Lbfgs{}});
  const Matrix<double> y = fit.model.forward(mixture.x);
  const Matrix<double> correlation = support::compute_cross_moment(y, y);
  const Matrix<double> identity = Matrix<double>::Identity(8, 8);
  CHECK(support::compute_max_abs_difference(correlation.diagonal(), Vector<double>::Ones(8)) <
        1e-12);
  CHECK(support::compute_max_abs_difference(correlation, identity) > 1e-3);

  const Matrix<double> whitened = whiten(mixture.x).forward(mixture.x);
  auto objective = ica_objective<GeneralLinear>(whitened, LogCosh{});
  const Matrix<double> u = support::compute_product<double>(
      minimize(objective, Matrix<double>::Identity(8, 8), Lbfgs{}).w, whitened);
  const Matrix<double> score = u + objective.signs().asDiagonal() * u.array().tanh().matrix();
  CHECK(support::compute_max_abs_difference(support::compute_cross_moment(score, u), identity) <
        1.01e-6);
}

TEST_CASE("a contrast's error on any thread propagates to the caller") {
  const Matrix<double> x = support::make_mixture<double>({.sample_count = 20000}).x;
  CHECK_THROWS_WITH_AS(ica(x, FailingContrast{true}, Lbfgs{}, {.threads = 4}), "user-defined error",
                       std::domain_error);
  CHECK_THROWS_INVALID_INPUT(ica(x, FailingContrast{false}, Lbfgs{}, {.threads = 4}),
                             "NaN or infinite");
}

TEST_CASE("a source, a row-major matrix and an expression give the fit of a plain matrix") {
  const Matrix<double> x = support::make_mixture<double>().x;
  const Matrix<double> expected = ica(x).model.unmixing();
  CHECK(ica(support::StreamedSource<double>{x}).model.unmixing() == expected);
  CHECK(ica(Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>(x))
            .model.unmixing() == expected);
  CHECK(ica(x.array() + 0).model.unmixing() == expected);
}

TEST_CASE("a source too large to cache is fitted on all of its samples") {
  /// 250 concatenated copies of `x`, whose ICA solution equals that of `x`.
  struct RepeatedSource {
    using Scalar = float;
    Matrix<float> x;
    Index rows() const { return x.rows(); }
    Index cols() const { return 250 * x.cols(); }
    void read(Index first_sample, Block<float> block) const {
      block = x.middleCols(first_sample % x.cols(), block.cols());
    }
  };
  const RepeatedSource source{
      support::make_mixture<double>({.sample_count = 50 * detail::tile_width}).x.cast<float>()};
  const auto fit = ica(source, LogCosh{});
  CHECK(fit.report.converged());
  CHECK(support::compute_log_cosh_gradient_norm(fit.model.forward(source.x.cast<double>())) <
        1.1e-5);
}
