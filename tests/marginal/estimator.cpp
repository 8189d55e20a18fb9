#include <nisica/marginal.hpp>

#include <support/bach_jordan.hpp>
#include <support/checks.hpp>
#include <support/streamed_source.hpp>

#include <numbers>
#include <span>

using namespace nisica;

namespace estimator_test {

struct MomentEstimator;

/// A Laplace distribution, whose estimator matches the absolute moment of a selectable order.
struct Laplace {
  using Estimator = MomentEstimator;
  double scale = 1;

  double log_density(double y) const { return -std::abs(y) / scale - std::log(2 * scale); }
  static Laplace fit(const Samples<>& y) { return {y.cwiseAbs().mean()}; }
};

struct MomentEstimator {
  Index order = 1;

  Index statistic_count() const { return order; }

  void accumulate(const Laplace& /*model*/, std::span<const double> samples,
                  std::span<double> sums) const {
    for (const double y : samples) {
      for (Index k = 0; k < order; ++k) sums[std::size_t(k)] += std::pow(std::abs(y), k + 1);
    }
  }

  Laplace estimate(const Laplace& /*model*/, std::span<const double> sums, double count) const {
    const auto k = static_cast<double>(order);
    return {std::pow(sums.back() / count / std::tgamma(k + 1), 1 / k)};
  }
};

TEST_CASE("a user's estimator fits all samples of a stream, with its options") {
  const support::StreamedSource<double> source{Random(1).gaussian(2, 3001)};
  CHECK(fit_marginals<Laplace>(source, {.subsample = 10})[1].scale ==
        doctest::Approx(source.data.row(1).cwiseAbs().mean()).epsilon(1e-12));
  CHECK(fit_marginals<Laplace>(source, MomentEstimator{.order = 2})[0].scale ==
        doctest::Approx(std::sqrt(source.data.row(0).squaredNorm() / 3001 / 2)).epsilon(1e-12));
}

TEST_CASE("a user's estimator, and a model without one, need no overload for weights") {
  struct Plain {
    double scale = 1;

    double log_density(double y) const { return Laplace{scale}.log_density(y); }
    static Plain fit(const Samples<>& y) { return {Laplace::fit(y).scale}; }
  };
  const Matrix<double> x = Random(1).gaussian(1, 3001);
  const Vector<double> weights = (3 * x.row(0)).cwiseAbs().array().round();
  const double expected = weights.dot(x.row(0).cwiseAbs()) / weights.sum();
  CHECK(fit_marginals<Laplace>(x, weights / 7)[0].scale ==
        doctest::Approx(expected).epsilon(1e-12));
  CHECK(fit_marginals<Plain>(x, weights)[0].scale == doctest::Approx(expected).epsilon(1e-12));
}

TEST_CASE("a streamed LogSpline fit uses all samples, at any location and scale") {
  support::StreamedSource<double> source{
      support::make_bach_jordan_problem(3, 20000, 2).mixture.sources};
  source.data.row(1).array() += 1e8;
  source.data.row(2) *= 1e-100;
  const auto in_memory = fit_marginals<LogSpline>(source.data);
  const auto streamed = fit_marginals<LogSpline>(source, {.subsample = 10, .threads = 1});
  const auto parallel = fit_marginals<LogSpline>(source, {.threads = 3});
  for (std::size_t row = 0; row < 3; ++row) {
    CHECK(std::abs(streamed[row].entropy() - in_memory[row].entropy()) < 0.005);
    CHECK(streamed[row].entropy() == parallel[row].entropy());
  }
  source.data.row(0).setConstant(2);
  CHECK_THROWS_INVALID_INPUT(fit_marginals<LogSpline>(source), "channel 0");
  source.data(0, 777) = std::nan("");
  CHECK_THROWS_INVALID_INPUT(fit_marginals<LogSpline>(source), "777");
}

TEST_CASE("a Polar model with a spline modulus is normalized, in memory and streamed") {
  using Model = Polar<LogSpline, VonMises>;
  Random random(3);
  // The moduli are exponential, so the spline has mass below zero. Exact zeros are excluded.
  support::StreamedSource<Complex> source{
      support::draw_sources<Complex>(1, 10000, {support::Distribution::laplace}, random)};
  source.data.leftCols(100).setZero();
  for (const Model& model :
       {fit_marginals<Model>(source.data)[0], fit_marginals<Model>(source)[0]}) {
    CHECK(model.modulus().cdf(0) > 1e-3);
    CHECK(std::abs(model.modulus().cdf(1) - (1 - std::exp(-std::numbers::sqrt2))) < 0.015);
    double total = 0;
    for (int i = 0; i < 10000; ++i) {
      const double r = (i + 0.5) * 0.002;
      for (int ray = 0; ray < 8; ++ray)
        total += r * std::exp(model.log_density(std::polar(r, ray * std::numbers::pi / 4)));
    }
    CHECK(std::abs(total * 0.002 * std::numbers::pi / 4 - 1) < 1e-4);
  }
}

} // namespace estimator_test
