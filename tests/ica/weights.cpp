// Sample weights in `ica`, `whiten` and `fit_marginals`, against the copies that they stand for.
#include <nisica/ica.hpp>
#include <nisica/marginal.hpp>
#include <nisica/measure/amari.hpp>

#include <support/checks.hpp>
#include <support/mixtures.hpp>
#include <support/streamed_source.hpp>
#include <support/weights.hpp>

#include <limits>

using namespace nisica;

namespace ica_weights_test {

using enum support::Distribution;

/// The first half of the samples has other sources and another mixing matrix, and a low weight.
template <ParameterScalar S>
struct WeightedProblem {
  support::LinearMixture<S> mixture;
  Vector<double> weights;

  explicit WeightedProblem(std::int64_t seed)
      : mixture(support::make_mixture<S>({.source_count = 4,
                                          .sample_count = 3001,
                                          .distributions = {laplace, uniform},
                                          .seed = seed})) {
    mixture.x.leftCols(1500) =
        support::make_mixture<S>({.source_count = 4, .sample_count = 1500, .seed = -1 - seed}).x;
    Random random(seed);
    weights = support::draw_counts(3001, 12, random);
    weights.head(1500) = support::draw_counts(1500, 1, random);
  }
};

TEST_CASE_TEMPLATE("an integer weight acts as that many copies in ica and whiten", S, double,
                   Complex) {
  for (std::int64_t seed = 0; seed < 3; ++seed) {
    CAPTURE(seed);
    auto [mixture, weights] = WeightedProblem<S>(seed);
    // The default fit takes adjacent copies for padding, so they are shuffled.
    Matrix<S> copies = support::repeat_samples(mixture.x, weights);
    copies = detail::select_columns(copies, Random(seed).permutation(copies.cols()));
    Index zero_index = 0;
    weights.minCoeff(&zero_index);
    mixture.x(0, zero_index) = std::numeric_limits<double>::quiet_NaN();
    const Matrix<S>& x = mixture.x;
    const IcaOptions options{.weights = weights};
    CHECK(support::compute_max_abs_difference(whiten(x, {.weights = weights}).unmixing(),
                                              whiten(copies).unmixing()) < 1e-10);
    const auto compute_distance = [&](const auto&... method) {
      const IcaFit<S> expected = ica(copies, method...);
      const IcaFit<S> actual = ica(x, method..., options);
      CHECK(actual.report.converged());
      CHECK(actual.report.left_out.empty());
      CHECK(support::compute_max_abs_difference(actual.model.mean(), expected.model.mean()) <
            1e-12);
      return amari_distance(actual.model.unmixing(), expected.model.mixing());
    };
    CHECK(compute_distance(Jade{}) < 1e-6);
    CHECK(compute_distance(Lbfgs{}) < 1e-4);
    CHECK(compute_distance(Kurtosis{}, FastIca{}) < 1e-4);
    // The default fit screens a subsample of the copies, so it agrees only to within its own error.
    CHECK(compute_distance() < amari_distance(ica(copies).model.unmixing(), mixture.mixing) / 2);
  }
}

TEST_CASE("real weights select a regime, in any precision and storage, and only by their ratios") {
  auto [mixture, weights] = WeightedProblem<double>(7);
  weights = Random(1).gaussian(3001, 1).cwiseAbs();
  weights.head(1500) *= 1e-4;
  mixture.x.col(2000).setConstant(1e6);
  weights(2000) = 0.5;
  const IcaFit<double> fit = ica(mixture.x, {.threads = 1, .weights = weights});
  CHECK(fit.report.left_out == std::vector<Index>{2000});
  CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.06);
  CHECK(ica(mixture.x, {.threads = 3, .weights = 0x1p-600 * weights}).model.unmixing() ==
        fit.model.unmixing());
  const support::StreamedSource<float> source{mixture.x.cast<float>()};
  CHECK(amari_distance(ica(source, {.weights = weights}).model.unmixing(), fit.model.mixing()) <
        0.01);
  const auto estimate =
      estimate_stability(mixture.x, {.run_count = 3, .block_size = 1, .ica = {.weights = weights}});
  CHECK(amari_distance(estimate.model.unmixing(), mixture.mixing) < 0.08);
}

TEST_CASE("an integer weight acts as that many copies in fit_marginals") {
  const auto check_model = []<class M>(std::type_identity<M>, double tolerance) {
    using S = ValueOf<M>;
    auto [mixture, weights] = WeightedProblem<S>(1);
    mixture.x.leftCols(1500) *= 3;
    const Matrix<S> x = mixture.x.topRows(1);
    const M actual = fit_marginals<M>(x, weights)[0];
    const M expected =
        fit_marginals<M>(support::StreamedSource<S>{support::repeat_samples(x, weights)})[0];
    for (const S y : x.row(0).tail(20))
      CHECK(std::abs(actual.log_density(y) - expected.log_density(y)) < tolerance);
  };
  check_model(std::type_identity<ExponentialPower>{}, 1e-8);
  check_model(std::type_identity<LogSpline>{}, 1e-8);
  check_model(std::type_identity<Polar<LogSpline, VonMises>>{}, 1e-6);
  check_model(std::type_identity<ComplexLogSpline>{}, 1e-6);
}

TEST_CASE("invalid weights throw InvalidInput") {
  const Matrix<double> x = support::make_mixture<double>({.sample_count = 100}).x;
  const Vector<double> ones = Vector<double>::Ones(100);
  CHECK_THROWS_INVALID_INPUT(ica(x, {.weights = ones.head(5)}), "weights.size() = 5");
  CHECK_THROWS_INVALID_INPUT(whiten(x, {.weights = -ones}), "weights(0) = -1");
  CHECK_THROWS_INVALID_INPUT(ica(x, {.weights = 0 * ones}), "must not all be zero");
  CHECK_THROWS_INVALID_INPUT(ica(x, Sobi{}, {.weights = 2 * ones}), "must all be 0 or 1");
  CHECK_THROWS_INVALID_INPUT(fit_marginals<LogSpline>(x, Vector<double>()), "weights.size() = 0");
}

} // namespace ica_weights_test
