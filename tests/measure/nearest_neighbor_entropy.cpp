#include <nisica/core/random.hpp>
#include <nisica/measure.hpp>

#include <support/checks.hpp>

#include <boost/math/special_functions/digamma.hpp>

#include <algorithm>
#include <numbers>

using namespace nisica;

namespace {

/// The spherical Student-t distribution, or the Gaussian if `degrees_of_freedom` is 0.
struct KnownEntropyDistribution {
  Index dimension_count;
  double degrees_of_freedom;

  Matrix<double> draw_samples(Index count, int seed) const {
    Random random(seed);
    Matrix<double> x = random.gaussian(dimension_count, count);
    if (degrees_of_freedom == 0) return x;
    for (auto sample : x.colwise())
      sample /= std::sqrt(2 * random.gamma(degrees_of_freedom / 2) / degrees_of_freedom);
    return x;
  }

  double compute_entropy() const {
    const double half_d = static_cast<double>(dimension_count) / 2;
    const double a = degrees_of_freedom / 2;
    if (a == 0) return half_d * (1 + std::log(2 * std::numbers::pi));
    return std::lgamma(a) - std::lgamma(a + half_d) + half_d * std::log(2 * a * std::numbers::pi) +
           (a + half_d) * (boost::math::digamma(a + half_d) - boost::math::digamma(a));
  }
};

/// The estimator's definition, from all pairwise Mahalanobis distances.
double compute_exhaustive_entropy(Matrix<double> x, Index k) {
  const auto n = static_cast<double>(x.cols());
  const double half_d = static_cast<double>(x.rows()) / 2;
  x.colwise() -= x.rowwise().mean().eval();
  const Matrix<double> covariance = x.lazyProduct(x.transpose()) / n;
  const Matrix<double> precision = covariance.inverse();
  const Matrix<double> dual = precision.lazyProduct(x);
  double sum = 0;
  std::vector<double> distances(x.cols());
  for (Index i = 0; i < x.cols(); ++i) {
    for (Index j = 0; j < x.cols(); ++j)
      distances[j] = (x.col(i) - x.col(j)).dot(dual.col(i) - dual.col(j));
    std::ranges::nth_element(distances, distances.begin() + k);
    sum += half_d * std::log(std::numbers::pi * distances[k]);
  }
  return sum / n - std::lgamma(half_d + 1) + std::log(covariance.determinant()) / 2 +
         boost::math::digamma(n) - boost::math::digamma(static_cast<double>(k));
}

} // namespace

TEST_CASE("NearestNeighborEntropy agrees with an exhaustive search") {
  for (const Index dimension_count : {1, 3, 9}) {
    for (const Index count : {12, 64, 65, 700}) {
      const Matrix<double> x = KnownEntropyDistribution{dimension_count, 3}.draw_samples(count, 1);
      for (const Index k : {1, 2, 10}) {
        CHECK(NearestNeighborEntropy{k}.estimate_joint(x).entropy ==
              doctest::Approx(compute_exhaustive_entropy(x, k)).epsilon(1e-9));
      }
    }
  }
}

TEST_CASE("NearestNeighborEntropy finds the entropy of Gaussian and Student-t distributions") {
  constexpr double max_bias_per_dimension = 0.01; // as docs/models.md states
  for (const Index dimension_count : {1, 2, 4}) {
    for (const double degrees_of_freedom : {0, 3, 5}) {
      CAPTURE(dimension_count);
      CAPTURE(degrees_of_freedom);
      const KnownEntropyDistribution distribution{dimension_count, degrees_of_freedom};
      const auto [entropy, standard_error] =
          NearestNeighborEntropy{}.estimate_joint(distribution.draw_samples(50'000, 2));
      CHECK(standard_error < 0.02);
      CHECK(std::abs(entropy - distribution.compute_entropy()) <
            max_bias_per_dimension * static_cast<double>(dimension_count) + 3 * standard_error);
    }
  }
}

TEST_CASE("the standard error of NearestNeighborEntropy is the spread over seeds") {
  constexpr int seed_count = 600;
  // Four times the relative sampling error of a standard deviation.
  const double tolerance = 4 / std::sqrt(2.0 * seed_count);
  for (const auto& [distribution, k] : {std::pair{KnownEntropyDistribution{1, 0}, 1},
                                        {{1, 0}, 2},
                                        {{3, 5}, 2},
                                        {{6, 0}, 2},
                                        {{4, 0}, 8}}) {
    Eigen::ArrayXd entropies(seed_count);
    double mean_error = 0;
    for (int seed = 0; seed < seed_count; ++seed) {
      const auto estimate =
          NearestNeighborEntropy{k}.estimate_joint(distribution.draw_samples(400, seed), 1);
      entropies(seed) = estimate.entropy;
      mean_error += estimate.standard_error / seed_count;
    }
    const double spread =
        std::sqrt((entropies - entropies.mean()).square().sum() / (seed_count - 1));
    CHECK(std::abs(mean_error / spread - 1) < tolerance);
  }
}

TEST_CASE("NearestNeighborEntropy is affine equivariant, and the same on any thread count") {
  const NearestNeighborEntropy estimator;
  const Matrix<double> x = KnownEntropyDistribution{4, 5}.draw_samples(5000, 3);
  const EntropyEstimate expected = estimator.estimate_joint(x, 1);
  for (const int threads : {2, 5}) {
    const EntropyEstimate actual = estimator.estimate_joint(x, threads);
    CHECK((actual.entropy == expected.entropy && actual.standard_error == expected.standard_error));
  }
  Matrix<double> map = Random(4).gaussian(4, 4);
  map.row(3) = map.row(0) + 1e-8 * map.row(3); // the covariance's condition number exceeds 1e16
  for (const double scale : {1e-200, 1.0, 1e200}) {
    const EntropyEstimate actual =
        estimator.estimate_joint(scale * (map.lazyProduct(x).array() + 10));
    CHECK(std::abs(actual.entropy - expected.entropy - std::log(std::abs(map.determinant())) -
                   4 * std::log(scale)) < 1e-5);
    CHECK(actual.standard_error == doctest::Approx(expected.standard_error));
  }
}

TEST_CASE("NearestNeighborEntropy takes float and complex data, and single variables") {
  const NearestNeighborEntropy estimator;
  const Matrix<double> x = Random(5).gaussian(4, 1000);
  const double expected = estimator.estimate_joint(x).entropy;
  CHECK(estimator.estimate_joint(x.cast<float>()).entropy == doctest::Approx(expected));
  Matrix<Complex> z(2, x.cols());
  z.real() = x.topRows(2);
  z.imag() = x.bottomRows(2);
  CHECK(estimator.estimate_joint(z).entropy == doctest::Approx(expected));
  CHECK(marginal_entropies(x, estimator)(2) == estimator.estimate_joint(x.row(2)).entropy);
  z.row(1).imag().setZero();
  CHECK_THROWS_INVALID_INPUT(estimator.estimate_joint(z), "the imaginary part of channel 1");
}

TEST_CASE("NearestNeighborEntropy names the cause of invalid input") {
  const auto estimate = [](const Matrix<double>& x) {
    return NearestNeighborEntropy{}.estimate_joint(x);
  };
  const Matrix<double> valid = Random(6).gaussian(3, 2000);
  CHECK_THROWS_INVALID_INPUT(estimate(valid.leftCols(0)), "empty");
  CHECK_THROWS_INVALID_INPUT(estimate(valid.leftCols(4)), "sample count = 4 must be at least 5");
  CHECK_THROWS_INVALID_INPUT(estimate(valid.transpose()), "each column is one sample");
  CHECK_THROWS_INVALID_INPUT(NearestNeighborEntropy{0}.estimate_joint(valid), "neighbor_count = 0");
  CHECK_THROWS_INVALID_INPUT(NearestNeighborEntropy{}.estimate_joint(valid, -1), "threads = -1");

  Matrix<double> x = valid;
  x(1, 7) = NAN;
  CHECK_THROWS_INVALID_INPUT(estimate(x), "channel 1, sample 7");
  for (const double constant : {0.0, 0.1}) {
    x.row(1).setConstant(constant);
    CHECK_THROWS_INVALID_INPUT(estimate(x), "channel 1 (zero-based) is constant");
  }
  x = (valid.rowwise() - valid.colwise().mean()).array() + 100;
  CHECK_THROWS_INVALID_INPUT(estimate(x), "singular");
  CHECK_THROWS_INVALID_INPUT(NearestNeighborEntropy{}.estimate_joint(x.cast<float>()), "singular");

  x = valid;
  x.row(2).head(500).setZero();
  CHECK_THROWS_INVALID_INPUT(estimate(x), "channel 2 (zero-based): 500 of 2000 samples are tied");
  CHECK_THROWS_INVALID_INPUT(estimate(valid.array().round()), "dequantize");
  x = valid;
  x.col(1) = x.col(0); // One coincidence, as among many floats, is harmless.
  CHECK(std::abs(estimate(x).entropy - estimate(valid).entropy) < 0.01);
  x.col(2) = x.col(0);
  CHECK_THROWS_INVALID_INPUT(estimate(x), "point mass");
  x = valid;
  x.leftCols(200) = valid.rightCols(200);
  CHECK_THROWS_INVALID_INPUT(estimate(x), "400 of 2000 samples have a duplicate");
}
