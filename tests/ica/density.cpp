#include <nisica/ica.hpp>
#include <nisica/ica/density.hpp>
#include <nisica/measure/amari.hpp>

#include <support/checks.hpp>
#include <support/mixtures.hpp>
#include <support/streamed_source.hpp>
#include <support/weights.hpp>

#include <numbers>

using namespace nisica;

namespace ica_density_test {

using IcaMixture = Mixture<IcaDensity<>>;

/// Three regimes of Laplace sources with Gaussian mixing matrices, which take turns.
struct Regimes {
  std::vector<Matrix<double>> mixings;
  Matrix<double> x;

  Regimes(Index n, Index duration, Index turn_count, std::int64_t seed)
      : x(n, duration * turn_count) {
    Random random(seed);
    mixings = {random.gaussian(n, n), random.gaussian(n, n), random.gaussian(n, n)};
    for (Index turn = 0; turn < turn_count; ++turn) {
      x.middleCols(turn * duration, duration) = support::compute_product(
          mixings.data()[turn % 3],
          support::draw_sources<double>(n, duration, {support::Distribution::laplace}, random));
    }
  }

  /// The lowest correlation between a source and the best output of its regime's best component.
  double compute_min_correlation(const IcaMixture& mixture) const {
    double minimum = 1;
    for (const Matrix<double>& mixing : mixings) {
      double best = 0;
      for (const IcaDensity<>& component : mixture.components()) {
        const Matrix<double> gains = detail::normalize_rows(
            support::compute_product(component.get_model().unmixing(), mixing));
        best = std::max(best, gains.cwiseAbs().colwise().maxCoeff().minCoeff());
      }
      minimum = std::min(minimum, best);
    }
    return minimum;
  }
};

TEST_CASE(
    "IcaDensity reaches the closed-form entropy, and the filters of the unconstrained likelihood") {
  const auto mixture = support::make_mixture<double>({.source_count = 3, .sample_count = 20000});
  const Matrix<double> x = mixture.x.array() + 100;
  const auto density = IcaDensity<>::fit(x);
  // Laplace sources of variance 1.
  const double entropy = 3 * std::log(std::numbers::sqrt2 * std::numbers::e) +
                         LinearMap(mixture.mixing).log_determinant();
  CHECK(std::abs(density.log_density(x).mean() + entropy) < 0.04);
  CHECK(std::abs(density.entropy() - entropy) < 0.04);
  CHECK(std::abs(density.log_density(density.sample(20000)).mean() + entropy) < 0.06);
  const LinearMap<> expected = ica(x, Likelihood<LogSpline>{}, Unconstrained{}).model;
  CHECK(amari_distance(density.get_model().unmixing(), expected.mixing()) < 0.002);
  CHECK(support::compute_max_abs_difference(density.get_model().mean(), expected.mean()) < 1e-4);
  CHECK_THROWS_INVALID_INPUT(IcaDensity<>(expected, {LogSpline{}}), "marginals.size() = 1");
}

TEST_CASE("a weighted IcaDensity equals that of the copies, and a warm start keeps its order") {
  const Regimes regimes(3, 2000, 2, 1);
  Random random(2);
  Vector<double> weights = support::draw_counts(4000, 3, random);
  weights.tail(2000).setZero();
  const auto density = IcaDensity<>::fit(regimes.x, weights);
  const Matrix<double> copies = support::repeat_samples(regimes.x, weights);
  CHECK((IcaDensity<>::fit(copies).log_density(copies) - density.log_density(copies))
            .cwiseAbs()
            .mean() < 0.01);
  const Matrix<double> swapped = density.get_model().unmixing().colwise().reverse();
  const auto warm =
      IcaDensity<>(LinearMap(swapped), std::vector<LogSpline>(3)).refit(regimes.x, weights);
  CHECK(support::compute_max_abs_difference(warm.get_model().unmixing(), swapped) <
        0.02 * swapped.norm());
}

TEST_CASE("a mixture of ICA models finds each regime's filters") {
  int solved_count = 0;
  for (std::int64_t seed = 0; seed < 20; ++seed) {
    const Regimes regimes(8, 2000, 3, 1000 + seed);
    solved_count +=
        regimes.compute_min_correlation(IcaMixture::fit(regimes.x, {.component_count = 3})) > 0.95
            ? 1
            : 0;
  }
  CHECK(solved_count >= 18);
}

TEST_CASE(
    "a mixture of ICA models is fitted in batches or steps, from any storage and thread count") {
  const Regimes regimes(4, 250, 48, 3);
  const support::StreamedSource<float> source{regimes.x.cast<float>()};
  for (const Index block_size : {1, 50}) {
    CAPTURE(block_size);
    MixtureOptions options{.component_count = 3,
                           .batch_size = 3000,
                           .max_iterations = 40,
                           .threads = 1,
                           .block_size = block_size};
    const IcaMixture batch = IcaMixture::fit(regimes.x, options);
    const Vector<double> log_densities = batch.compute_block_log_density(regimes.x, block_size);
    const double log_likelihood = log_densities.sum() / 12000;
    CHECK(batch.report().status == Status::stopped_improving);
    CHECK(std::abs(batch.report().value + log_likelihood) < 1e-3);
    CHECK(regimes.compute_min_correlation(batch) > 0.98);
    options.threads = 3;
    CHECK(IcaMixture::fit(regimes.x, options).compute_block_log_density(regimes.x, block_size) ==
          log_densities);
    CHECK(batch.refit(regimes.x, options).report().iterations < 5);
    options.algorithm = EmAlgorithm::stepwise;
    const IcaMixture stepwise = IcaMixture::fit(source, options);
    CHECK(stepwise.report().algorithm == EmAlgorithm::stepwise);
    CHECK(stepwise.compute_block_log_density(regimes.x, block_size).sum() / 12000 >
          log_likelihood - 0.02);
  }
}

TEST_CASE("one outlier costs ICA densities neither their regimes nor their convergence") {
  for (std::int64_t seed = 0; seed < 3; ++seed) {
    Regimes regimes(4, 1000, 12, seed);
    regimes.x.col(50).setConstant(1e4);
    const IcaMixture mixture =
        IcaMixture::fit(regimes.x, {.component_count = 3, .block_size = 100});
    for (const double weight : mixture.weights())
      CHECK(weight == doctest::Approx(1.0 / 3).epsilon(0.03));
    Matrix<double> x = regimes.x.leftCols(1000);
    x.col(50) *= 10;
    const auto density = IcaDensity<>::fit(x);
    CHECK(std::abs(density.refit(x).log_density(x).mean() - density.log_density(x).mean()) < 0.1);
  }
}

TEST_CASE("a mixture of ICA models stays finite on silence, and takes other marginals") {
  Regimes regimes(3, 6000, 3, 4);
  const auto parametric =
      Mixture<IcaDensity<ExponentialPower>>::fit(regimes.x, {.component_count = 3});
  for (const auto& component : parametric.components()) {
    for (const ExponentialPower& marginal : component.get_marginals())
      CHECK(std::abs(marginal.exponent() - 1) < 0.3);
  }
  regimes.x.rightCols(6000).setZero();
  regimes.mixings.pop_back();
  const IcaMixture mixture = IcaMixture::fit(regimes.x, {.component_count = 3});
  CHECK(mixture.log_density(regimes.x).allFinite());
  CHECK(regimes.compute_min_correlation(mixture) > 0.95);
}

} // namespace ica_density_test
