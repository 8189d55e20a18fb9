#include <nisica/density/mixture.hpp>
#include <nisica/measure/log_loss.hpp>

#include <support/checks.hpp>
#include <support/elliptical.hpp>
#include <support/streamed_source.hpp>

#include <cmath>
#include <sstream>
#include <vector>

using namespace nisica;
using support::compute_max_abs_difference;

namespace {

using StudentMixture = Mixture<MultivariateStudentT>;

/// A user's component: an isotropic Gaussian with only the required members.
struct IsotropicGaussian {
  Vector<double> mean;
  double variance;

  static IsotropicGaussian fit(const Matrix<double>& x, const Vector<double>& weights) {
    IsotropicGaussian model{x.lazyProduct(weights) / weights.sum(), 0};
    for (Index j = 0; j < x.cols(); ++j)
      model.variance += weights(j) * (x.col(j) - model.mean).squaredNorm();
    model.variance /= weights.sum() * static_cast<double>(x.rows());
    return model;
  }

  Vector<double> log_density(const Matrix<double>& x) const {
    Vector<double> values(x.cols());
    for (Index j = 0; j < x.cols(); ++j) {
      values(j) = -(static_cast<double>(x.rows()) * std::log(2 * std::numbers::pi * variance) +
                    (x.col(j) - mean).squaredNorm() / variance) /
                  2;
    }
    return values;
  }
};

} // namespace

TEST_CASE("a mixture's density and responsibilities follow from its components") {
  const StudentMixture model = support::make_student_mixture(3, 4, 2, 0);
  const Matrix<double> x = model.sample(500);
  Matrix<double> terms(4, x.cols());
  for (std::size_t k = 0; k < 4; ++k)
    terms.row(Index(k)) = model.weights()[k] * model.components()[k].log_density(x).array().exp();
  const Vector<double> totals = terms.colwise().sum();
  CHECK(compute_max_abs_difference(model.log_density(x), totals.array().log()) < 1e-12);
  CHECK(compute_max_abs_difference(model.responsibilities(x),
                                   terms * totals.cwiseInverse().asDiagonal()) < 1e-12);
  CHECK(model.parameter_count() == 3 + 4 * (3 + 6 + 1));
  CHECK(model.sample(500, 0, 1) == x);
}

TEST_CASE("batch EM recovers separated components") {
  for (int seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    const int count = 2 + seed % 4;
    const StudentMixture expected = support::make_student_mixture(1 + seed % 5, count, 15, seed);
    const auto actual = StudentMixture::fit(expected.sample(10'000, seed),
                                            {.component_count = count, .seed = seed});
    CHECK(actual.report().converged());
    std::vector<double> weights(actual.weights().size());
    for (std::size_t k = 0; k < weights.size(); ++k) {
      const MultivariateStudentT& component = actual.components()[k];
      const auto index = static_cast<std::size_t>(std::lround(component.mean()(0) / 15));
      const MultivariateStudentT& match = expected.components().at(index);
      CHECK(compute_max_abs_difference(component.mean(), match.mean()) < 0.25);
      CHECK((component.scatter() - match.scatter()).norm() < 0.25 * match.scatter().norm());
      CHECK(std::abs(1 / component.degrees_of_freedom() - 0.2) < 0.1);
      weights[index] += actual.weights()[k];
    }
    for (std::size_t k = 0; k < weights.size(); ++k)
      CHECK(std::abs(weights[k] - expected.weights()[k]) < 0.02);
  }
}

TEST_CASE("components are found if the channel that separates them has a small unit") {
  for (int seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    Matrix<double> x = support::make_student_mixture(3, 2, 20, seed).sample(2000, seed);
    x.row(0) *= 1e-6;
    const auto model = StudentMixture::fit(x, {.component_count = 2, .seed = seed});
    CHECK(std::abs(std::abs(model.components()[0].mean()(0) - model.components()[1].mean()(0)) -
                   20e-6) < 0.3e-6);
  }
}

TEST_CASE("stepwise EM in single precision finds components that differ only in scatter") {
  for (int seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    const StudentMixture expected = support::make_student_mixture(12, 3, 0, seed);
    const Matrix<float> x = expected.sample(20'011, seed).cast<float>();
    const auto actual = StudentMixture::fit(
        x, {.component_count = 3, .batch_size = 2000, .max_iterations = 100, .seed = seed});
    CHECK(actual.report().algorithm == EmAlgorithm::stepwise);
    CHECK(actual.report().converged());
    std::ostringstream text;
    text << actual.report();
    CHECK(text.str().find("gradient") == std::string::npos);
    const Matrix<double> test = expected.sample(20'000, 99);
    // 275 parameters from 20,011 samples cost 0.007 nats at best.
    CHECK(log_loss(actual, test) - log_loss(expected, test) < 0.02);
  }
}

TEST_CASE("a mixture's fit has the same bits on any thread count, and from a streamed source") {
  const Matrix<double> x = support::make_student_mixture(20, 3, 3, 1).sample(30'001);
  for (const EmAlgorithm algorithm : {EmAlgorithm::batch, EmAlgorithm::stepwise}) {
    MixtureOptions options{.component_count = 3, .algorithm = algorithm, .batch_size = 16'000};
    options.max_iterations = 3;
    options.threads = 1;
    const Vector<double> expected = StudentMixture::fit(x, options).log_density(x, 1);
    options.threads = 3;
    CHECK(StudentMixture::fit(support::StreamedSource<double>{x}, options).log_density(x, 3) ==
          expected);
  }
}

TEST_CASE("the mini-batches partition the samples") {
  const detail::ExecutionContext context("test", 1);
  for (const Index sample_count : {5, 192, 1000, 1152, 2500}) {
    const Matrix<double> x = Matrix<double>::NullaryExpr(
        1, sample_count, [](Index /*row*/, Index column) { return static_cast<double>(column); });
    Vector<double> counts = Vector<double>::Zero(sample_count);
    for (Index batch_index = 0; batch_index < 3; ++batch_index) {
      const Matrix<double> batch =
          detail::collect_tiles(context, detail::select_mini_batch(detail::AnySource(x).get_tiles(),
                                                                   {batch_index, 3, 1}));
      for (Index j = 0; j < batch.cols(); ++j) ++counts(static_cast<Index>(batch(0, j)));
    }
    CHECK(counts == Vector<double>::Ones(sample_count));
  }
}

TEST_CASE("sample weights set the mixing weights") {
  const Matrix<double> x = support::make_student_mixture(2, 2, 30, 0).sample(12'000);
  Vector<double> weights = Vector<double>::Zero(x.cols());
  double expected = 0;
  for (Index j = 0; j < 4000; ++j) {
    weights(j) = x(0, j) < 15 ? 6 : 1;
    expected += x(0, j) < 15 ? 6 : 0;
  }
  for (const EmAlgorithm algorithm : {EmAlgorithm::batch, EmAlgorithm::stepwise}) {
    const auto model = StudentMixture::fit(
        x, weights, {.component_count = 2, .algorithm = algorithm, .batch_size = 1000});
    CHECK(std::abs(std::max(model.weights()[0], model.weights()[1]) - expected / weights.sum()) <
          0.02);
  }
}

TEST_CASE("an empty component is replaced") {
  const StudentMixture expected = support::make_student_mixture(2, 2, 12, 3);
  const Matrix<double> x = expected.sample(4000);
  const Vector<double> distant = Vector<double>::Constant(2, 1e6);
  const StudentMixture start(
      {MultivariateStudentT::fit(x), {distant, Matrix<double>::Identity(2, 2), 100}}, {0.5, 0.5});
  const StudentMixture actual = start.refit(x);
  CHECK(actual.report().replacement_count == 1);
  CHECK(log_loss(actual, x) < log_loss(expected, x));

  const Mixture<IsotropicGaussian> user_start({{x.col(0), 1}, {distant, 1}}, {0.5, 0.5});
  const auto user_model = user_start.refit(x);
  CHECK(user_model.report().replacement_count == 1);
  CHECK(std::abs(std::abs(user_model.components()[0].mean(0) - user_model.components()[1].mean(0)) -
                 12) < 0.3);
}

TEST_CASE("ties, outliers and too many components leave every log-density finite") {
  for (int seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    Matrix<double> x = Random(seed).gaussian(1 + seed / 3, 300);
    if (seed % 3 == 0) x = x.array().round();
    if (seed % 3 == 1) x.leftCols(200).setConstant(0.25);
    if (seed % 3 == 2) x.col(5).setConstant(1e5);
    const MixtureOptions options{.component_count = 12, .max_iterations = 40, .seed = seed};
    const Matrix<float> rounded = x.cast<float>();
    CHECK(StudentMixture::fit(rounded, options).log_density(x).allFinite());
    CHECK(Mixture<MultivariateGaussian>::fit(x, options).log_density(x).allFinite());
    CHECK(Mixture<GaussianScaleMixture>::fit(x, options).log_density(x).allFinite());
    CHECK(Mixture<IsotropicGaussian>::fit(x, options).log_density(x).allFinite());
  }
}

TEST_CASE("in one dimension, a user's Gaussian component gives the built-in one's fit") {
  const Matrix<double> x = support::make_student_mixture(1, 3, 9, 2).sample(3000);
  const MixtureOptions options{.component_count = 3, .tolerance = 1e-10};
  const auto expected = Mixture<MultivariateGaussian>::fit(x, options);
  const auto actual = Mixture<IsotropicGaussian>::fit(support::StreamedSource<double>{x}, options);
  CHECK(std::abs(log_loss(actual, x) - log_loss(expected, x)) < 1e-6);
  CHECK(compute_max_abs_difference(actual.responsibilities(x).colwise().sum(),
                                   Matrix<double>::Ones(1, x.cols())) < 1e-12);
  const std::vector<Progress>& history = actual.report().history;
  for (std::size_t i = 1; i < history.size(); ++i)
    CHECK(history[i].value <= history[i - 1].value + 1e-12);
}

TEST_CASE("a mixture's callback cancels the fit, and invalid arguments throw InvalidInput") {
  const StudentMixture model = support::make_student_mixture(2, 2, 1, 0);
  const Matrix<double> x = model.sample(600);
  MixtureOptions options{.component_count = 2, .tolerance = 0};
  options.callback = [](const Progress& progress) { return progress.iterations < 8; };
  const MixtureReport report = StudentMixture::fit(x, options).report();
  CHECK(report.status == Status::cancelled);
  CHECK(report.history.size() == 8);
  CHECK(report.evaluations == 18);

  CHECK_THROWS_INVALID_INPUT(StudentMixture::fit(x, {}), "component_count = 0");
  CHECK_THROWS_INVALID_INPUT(StudentMixture::fit(x, {.component_count = 201}),
                             "at least 3 per component");
  CHECK_THROWS_INVALID_INPUT(model.refit(x, {.component_count = 3}), "the mixture's, 2");
  CHECK_THROWS_INVALID_INPUT(model.refit(Random().gaussian(3, 99)), "must have 2 rows");
  CHECK_THROWS_INVALID_INPUT(StudentMixture(model.components(), {1.5, -0.5}), "nonnegative");
  CHECK_THROWS_INVALID_INPUT(StudentMixture({}, {}), "must be positive");
  options.algorithm = EmAlgorithm::stepwise;
  CHECK_THROWS_INVALID_INPUT(Mixture<IsotropicGaussian>::fit(x, options), "stepwise requires");
}
