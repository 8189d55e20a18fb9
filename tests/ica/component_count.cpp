// Choosing the number of principal components.
#include <nisica/ica.hpp>
#include <nisica/transform/pca_spectrum.hpp>

#include <support/checks.hpp>
#include <support/mixtures.hpp>

#include <cmath>
#include <utility>
#include <vector>

using namespace nisica;

TEST_CASE("variance_fraction and max_components bound the component count") {
  Random random;
  const Matrix<double> noise = random.gaussian(4, 500);
  // The variances are exactly 50, 30, 15 and 5, in five channels.
  Matrix<double> x = Matrix<double>::Zero(5, 500);
  x.topRows(4) =
      Eigen::Vector4d(5, 30, 50, 15).cwiseSqrt().asDiagonal() * whiten(noise).forward(noise);
  x = 1e200 * support::compute_product(random_unitary(5, random), x);
  for (const auto& [fraction, expected] :
       {std::pair(0.01, 1), {0.49, 1}, {0.51, 2}, {0.81, 3}, {0.96, 4}, {1.0, 4}}) {
    CHECK(whiten(x, {.variance_fraction = fraction}).outputs() == expected);
    CHECK(ica(x, {.variance_fraction = fraction}).model.outputs() == expected);
  }
  CHECK(whiten(x, {.max_components = 100}).outputs() == 4);
  CHECK(whiten(x, {.variance_fraction = 0.9, .max_components = 2}).unmixing() ==
        whiten(x, {.components = 2}).unmixing());
  CHECK(ica(x, {.max_components = 3}).model.outputs() == 3);
  CHECK_THROWS_INVALID_INPUT(whiten(x, {.variance_fraction = 99}), "variance_fraction = 99");
  CHECK_THROWS_INVALID_INPUT(ica(x, {.max_components = -1}), "max_components = -1");
  CHECK_THROWS_INVALID_INPUT(ica(x, {.components = 2, .max_components = 3}), "must not be set");
}

TEST_CASE("ica chooses the component count after it has excluded an outlier") {
  Matrix<double> x = support::make_mixture<double>({.source_count = 4, .sample_count = 3000}).x;
  x(1, 77) = 1e6;
  const auto fit = ica(x, {.variance_fraction = 0.999});
  CHECK(fit.report.left_out == std::vector<Index>{77});
  CHECK(fit.model.outputs() == 4);
}

TEST_CASE_TEMPLATE("the estimators find the number of sources above isotropic noise", S, double,
                   Complex) {
  for (const auto estimator : {ComponentEstimator::minka, ComponentEstimator::mdl}) {
    for (int seed = 0; seed < 10; ++seed) {
      CAPTURE(seed);
      Random random(seed);
      const Index source_count = 1 + seed;
      const Matrix<S> mixing =
          support::draw_mixing_matrix<S>(12, 4, random, 6).leftCols(source_count);
      Matrix<S> x = support::compute_product(mixing, random.gaussian<S>(source_count, 2000));
      x += random.gaussian<S>(12, 2000);
      CHECK(whiten(x, {.component_estimator = estimator}).outputs() == source_count);
    }
    // Without noise there is no floor, and no source is lost.
    const Matrix<S> x = support::make_mixture<S>({.source_count = 5, .sample_count = 2000}).x;
    CHECK(ica(x, {.component_estimator = estimator}).model.outputs() == 5);
  }
}

TEST_CASE("Minka's estimate agrees with scikit-learn's") {
  // The expected counts are those of sklearn.decomposition._pca._infer_dimension.
  for (const auto& [sample_count, expected] : {std::pair(1e2, 3), {1e3, 5}, {1e4, 6}, {1e6, 8}}) {
    Vector<double> variances(20);
    for (int i = 0; i < 20; ++i)
      variances(i) =
          1 + (0.5 - i / 19.0) * 3.2 * std::sqrt(20 / sample_count) + 8 * std::pow(0.4, i);
    Index best = 0;
    detail::PcaSpectrum{variances, sample_count, 1}.compute_minka_scores().maxCoeff(&best);
    CHECK(best + 1 == expected);
  }
}
