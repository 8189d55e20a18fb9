// Mixtures and elliptical fits on ordinary tables: any units, repeated rows, ties and outliers.
#include <nisica/density/mixture.hpp>

#include <support/checks.hpp>
#include <support/weights.hpp>

#include <numbers>

using namespace nisica;

namespace tables_test {

using GaussianMixture = Mixture<MultivariateGaussian>;

/// Sample t is in cluster t % `count`. The centers are in the first two rows, 6 deviations apart.
Matrix<double> draw_clusters(Index n, Index sample_count, Index count, Random& random) {
  Matrix<double> x = random.gaussian(n, sample_count);
  const double step = 2 * std::numbers::pi / static_cast<double>(count);
  const double phase = count == 2 ? 0 : step * random.uniform();
  for (Index t = 0; t < sample_count; ++t) {
    const Complex center =
        std::polar(3 / std::sin(step / 2), phase + step * static_cast<double>(t % count));
    x(0, t) += center.real();
    x(1, t) += center.imag();
  }
  return x;
}

/// Whether each of those clusters has a component of its own that holds 90% of it.
bool has_found_clusters(const GaussianMixture& mixture, const Matrix<double>& x) {
  const Index count = mixture.component_count();
  const Matrix<double> responsibilities = mixture.responsibilities(x);
  Matrix<double> table = Matrix<double>::Zero(count, count);
  for (Index t = 0; t < x.cols(); ++t) table.col(t % count) += responsibilities.col(t);
  return table.rowwise().maxCoeff().minCoeff() >
         0.9 * static_cast<double>(x.cols()) / static_cast<double>(count);
}

/// Overlapping clusters with a rounded channel, for which the start decides the local optimum.
Matrix<double> draw_hard_table(Random& random) {
  Matrix<double> x = draw_clusters(2 + random.below(4), 400, 2 + random.below(4), random);
  x += 1.5 * random.gaussian(x.rows(), x.cols());
  x.row(0) = x.row(0).array().round();
  return x;
}

TEST_CASE_TEMPLATE(
    "a mixture's fit commutes with scaling and shifting channels, and with repeating samples",
    Component, MultivariateGaussian, MultivariateStudentT) {
  for (std::int64_t seed = 0; seed < 15; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Matrix<double> x = draw_hard_table(random);
    const MixtureOptions options{.component_count = 2 + random.below(3), .seed = seed};
    Matrix<double> y = x;
    double log_jacobian = 0;
    for (Index i = 0; i < x.rows(); ++i) {
      const double scale = std::exp(6 * random.normal());
      y.row(i) = random.sign() * scale * (x.row(i).array() + 100 * random.normal());
      log_jacobian += std::log(scale);
    }
    const Vector<double> expected = Mixture<Component>::fit(x, options).log_density(x);
    CHECK(support::compute_max_abs_difference(
              Vector<double>(Mixture<Component>::fit(y, options).log_density(y).array() +
                             log_jacobian),
              expected) < 1e-4);
    const Vector<double> counts = support::draw_counts(x.cols(), 30, random);
    CHECK(support::compute_max_abs_difference(
              Mixture<Component>::fit(x, counts, options).log_density(x),
              Mixture<Component>::fit(support::repeat_samples(x, counts), options).log_density(x)) <
          1e-4);
  }
}

TEST_CASE("more starts never give a lower likelihood") {
  int gain_count = 0;
  for (std::int64_t seed = 0; seed < 25; ++seed) {
    Random random(seed);
    const Matrix<double> x = draw_hard_table(random);
    const auto compute_likelihood = [&](int start_count) {
      return GaussianMixture::fit(x, {.component_count = 5, .start_count = start_count})
          .log_density(x)
          .mean();
    };
    const double gain = compute_likelihood(5) - compute_likelihood(1);
    CHECK(gain >= 0);
    gain_count += gain > 0 ? 1 : 0;
  }
  CHECK(gain_count > 0);
}

TEST_CASE("clusters are found beside noise channels of any unit, and beside tied channels") {
  const std::vector<double (*)(Random&)> draw_values{
      [](Random& random) { return 1000 * random.normal(); },
      [](Random& random) { return random.uniform() < 0.5 ? 1.0 : 0.0; },
      [](Random& random) { return random.uniform() < 0.15 ? 1.0 : 0.0; },
      [](Random& random) { return random.uniform() < 0.5 ? -std::log(1 - random.uniform()) : 0; }};
  for (int kind = 0; const auto& draw_value : draw_values) {
    CAPTURE(kind);
    for (std::int64_t seed = 0; seed < 10; ++seed) {
      Random random(seed);
      const Index count = kind == 0 ? 2 : 3;
      Matrix<double> x = draw_clusters(3 + seed % 2 * 7, 900, count, random);
      for (double& value : x.row(2)) value = draw_value(random);
      CHECK(has_found_clusters(GaussianMixture::fit(x, {.component_count = count}), x));
    }
    ++kind;
  }
}

TEST_CASE("no variance falls below a channel's rounding noise, and a larger one is exact") {
  Random random(0);
  Matrix<double> x = draw_clusters(3, 2000, 2, random);
  for (Index t = 0; t < x.cols(); ++t)
    x(2, t) = t % 2 == 0 ? 0 : 10 * std::round(5 + random.normal());
  const auto mixture = GaussianMixture::fit(x, {.component_count = 2});
  for (const MultivariateGaussian& component : mixture.components()) {
    const double variance = component.scatter()(2, 2);
    if (component.mean()(2) < 25) {
      CHECK(variance >= 100.0 / 12);
    } else {
      CHECK(variance == doctest::Approx(100 + 100.0 / 12).epsilon(0.1));
    }
  }
}

TEST_CASE("outliers cost a GaussianScaleMixture no more than a Student-t") {
  const Matrix<double> test = Random(1).gaussian(5, 3000);
  for (const Index sample_count : {3000, 30000}) {
    for (const double magnitude : {1e2, 1e5}) {
      Matrix<double> x = Random(2).gaussian(5, sample_count);
      x.col(7) *= magnitude;
      x.col(900) *= std::sqrt(magnitude);
      CHECK(GaussianScaleMixture::fit(x).log_density(test).mean() >
            MultivariateStudentT::fit(x).log_density(test).mean() - 0.01);
    }
  }
}

TEST_CASE("a Student-t fit to data with a point mass is sound, or names it") {
  for (const Index n : {2, 10, 30}) {
    const Matrix<double> test = Random(1).gaussian(n, 3000);
    Matrix<double> x = Random(2).gaussian(n, 3000);
    const double expected = MultivariateStudentT::fit(x).log_density(test).mean();
    for (const Index percent : {1, 2, 5, 10, 15, 30, 60}) {
      CAPTURE(n);
      CAPTURE(percent);
      x.leftCols(30 * percent).setZero();
      try {
        CHECK(MultivariateStudentT::fit(x).log_density(test).mean() > expected - 1);
      } catch (const InvalidInput& error) {
        CHECK(percent > 1);
        CHECK(std::string(error.what())
                  .find(std::to_string(percent) + "% of the samples are one point mass") !=
              std::string::npos);
      }
    }
  }
}

TEST_CASE("few samples of high weight fit as their copies do, and a constant channel is named") {
  Matrix<double> x = Random(0).gaussian(10, 40);
  const auto check_copies = [&](const Vector<double>& counts, Index component_count) {
    const MixtureOptions options{.component_count = component_count};
    CHECK(support::compute_max_abs_difference(
              GaussianMixture::fit(x, counts, options).log_density(x),
              GaussianMixture::fit(support::repeat_samples(x, counts), options).log_density(x)) <
          1e-2);
  };
  check_copies(Vector<double>::Constant(40, 10), 4);
  Vector<double> counts = Vector<double>::Ones(40);
  counts(3) = 39;
  check_copies(counts, 2);
  CHECK(support::compute_max_abs_difference(
            MultivariateGaussian::fit(x, counts / 78).scatter(),
            MultivariateGaussian::fit(support::repeat_samples(x, counts)).scatter()) < 1e-12);
  x.row(6).setConstant(0.1);
  CHECK_THROWS_INVALID_INPUT(GaussianMixture::fit(x, {.component_count = 2}),
                             "channel 6 (zero-based) is constant");
}

/// A Gaussian that counts how many warm starts have led to it.
struct WarmGaussian {
  MultivariateGaussian density;
  int refit_count = 0;

  static WarmGaussian fit(const Matrix<double>& x, const Vector<double>& weights) {
    return {MultivariateGaussian::fit(x, weights)};
  }
  WarmGaussian refit(const Matrix<double>& x, const Vector<double>& weights) const {
    return {MultivariateGaussian::fit(x, weights), refit_count + 1};
  }
  Vector<double> log_density(const Matrix<double>& x) const { return density.log_density(x); }
};

TEST_CASE("pooled responsibilities separate regimes that single samples cannot") {
  constexpr Index block_size = 250; // spans tiles
  Matrix<double> x = Random(0).gaussian(2, 20 * block_size + 7);
  for (Index block = 0; block < 20; block += 4) x.middleCols(block * block_size, block_size) *= 1.5;
  const MixtureOptions options{.component_count = 2, .block_size = block_size};
  const auto mixture = GaussianMixture::fit(x, options);
  const Index rare = mixture.weights()[0] < 0.5 ? 0 : 1;
  CHECK(mixture.weights().data()[rare] == doctest::Approx(0.25).epsilon(0.01));
  const Matrix<double> responsibilities = mixture.compute_block_responsibilities(x, block_size);
  REQUIRE(responsibilities.cols() == 21);
  for (Index block = 0; block < 20; ++block)
    CHECK(std::abs(responsibilities(rare, block) - (block % 4 == 0 ? 1 : 0)) < 1e-6);
  const Vector<double> log_densities = mixture.compute_block_log_density(x, block_size);
  CHECK(
      log_densities(0) ==
      doctest::Approx(std::log(mixture.weights().data()[rare]) +
                      mixture.components().data()[rare].log_density(x.leftCols(block_size)).sum()));
  CHECK(mixture.report().value ==
        doctest::Approx(-log_densities.sum() / static_cast<double>(x.cols())));

  const auto custom = Mixture<WarmGaussian>::fit(x, options);
  CHECK(support::compute_max_abs_difference(custom.compute_block_log_density(x, block_size),
                                            log_densities) < 0.05);
  CHECK(custom.components()[0].refit_count == custom.report().iterations);
  CHECK_THROWS_INVALID_INPUT(GaussianMixture::fit(x, x.row(0).cwiseAbs(), options),
                             "block_size = 250");
  CHECK_THROWS_INVALID_INPUT(mixture.compute_block_log_density(x, 0), "block_size = 0");
}

} // namespace tables_test
