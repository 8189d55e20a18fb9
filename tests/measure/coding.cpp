#include <nisica/measure.hpp>
#include <nisica/transform/linear.hpp>

#include <support/models.hpp>

#include <numbers>

using namespace nisica;
using support::approx_relative;

TEST_CASE("discrete entropy counts the rounded values, for any range") {
  for (const double outlier : {3.0, 1e12}) {
    const Vector<double> y = Eigen::Vector4d(-0.2, 0.4, 1.1, outlier);
    CHECK(to_bits(discrete_entropy(y, 1)) == approx_relative(1.5, 1e-14));
    CHECK(discrete_entropy(y, 1, BiasCorrection::miller_madow) ==
          approx_relative(discrete_entropy(y, 1) + 0.25, 1e-14));
  }
  const Vector<double> ones = Vector<double>::Ones(5);
  CHECK(discrete_entropy(ones, 0.1) == 0);
  CHECK_THROWS_INVALID_INPUT(discrete_entropy(ones, 0), "positive");
  CHECK_THROWS_INVALID_INPUT(discrete_entropy(ones, 1e-300), "precision");
  CHECK(quantise(Eigen::Vector2d(0.3, -1.4), 0.5) == Eigen::Vector2d(0.5, -1.5));
}

TEST_CASE("the radix sort orders signs, zeros and values that differ in their last bits") {
  Vector<double> y = Random(5).gaussian(5000, 1);
  y.head(1000) = (1e-13 * y.head(1000)).array() - 1;
  y.tail(3) << 0.0, -1e300, 1e-310;
  const Vector<double> actual = detail::sort_samples(y);
  std::sort(y.begin(), y.end());
  CHECK(actual == y);
}

TEST_CASE("rate and distortion reach their high-rate closed forms, for any bit allocation") {
  Random random(1);
  const LinearMap<> code(random.gaussian(3, 3));
  const Matrix<double> white = code.inverse(random.gaussian(3, 50'000));
  const Vector<double> allocation = Eigen::Vector3d(1, 0.5, 3);
  const double entropy = (1 + std::log(2 * std::numbers::pi)) / 2;
  for (const double scale : {1e-160, 1.0, 1e160}) {
    const Matrix<double> x = scale * white;
    const RateDistortion point = rate_distortion(code, x, 0.05 * scale, {.allocation = allocation});
    CHECK(support::compute_max_abs_difference(point.rates,
                                              entropy - (0.05 * allocation).array().log()) < 0.015);
    CHECK(
        point.rms_error ==
        approx_relative(0.05 * scale * (code.mixing() * allocation.asDiagonal()).norm() / 6, 0.01));
  }
  const auto curve = rate_distortion_curve(code, white, {0.1, 1000});
  CHECK(curve[1].rate() == 0);
  CHECK(curve[1].distortion() == approx_relative(white.cwiseAbs2().mean(), 1e-12));
  CHECK_THROWS_INVALID_INPUT(
      rate_distortion(code, white, 1, {.allocation = Vector<double>::Ones(2)}),
      "allocation.size() = 2");
}

TEST_CASE("a linear map's fused curve equals that of its forward and inverse") {
  struct OtherTransform : LinearMap<> {};
  Random random(2);
  const LinearMap<> map(random.gaussian(5, 7), random.gaussian(7, 5), random.gaussian(7, 1));
  Matrix<double> x = random.gaussian(7, 5001);
  CodingOptions options{.allocation = Vector<double>::LinSpaced(5, 1, 2), .threads = 1};
  const std::vector<double> widths{0.01, 2};
  const auto expected = rate_distortion_curve(OtherTransform{map}, x, widths, options);
  const auto actual = rate_distortion_curve(map, x, widths, options);
  options.threads = 3;
  const auto parallel = rate_distortion_curve(map, x, widths, options);
  for (std::size_t k = 0; k < widths.size(); ++k) {
    CHECK(actual[k].rates == expected[k].rates);
    CHECK(actual[k].rms_error == approx_relative(expected[k].rms_error, 1e-13));
    CHECK(parallel[k].rms_error == actual[k].rms_error);
  }
  CHECK_THROWS_INVALID_INPUT(rate_distortion(map, x, -1), "width = -1");
  x(6, 5000) = detail::infinity;
  CHECK_THROWS_INVALID_INPUT(rate_distortion(map, x, 1), "channel 6, sample 5000");
  CHECK_THROWS_INVALID_INPUT(rate_distortion(OtherTransform{map}, x, 1), "channel 6, sample 5000");
}

TEST_CASE("a histogram includes both ends, and normalizes by all samples") {
  const Vector<double> y = Vector<double>::LinSpaced(5, 0, 4);
  CHECK(histogram(y, {.bins = 2}).counts == Eigen::Vector2d(2, 3));
  const Histogram partial = histogram(y, {.bins = 2, .low = 0, .high = 1});
  CHECK(partial.centres == Eigen::Vector2d(0.25, 0.75));
  CHECK(partial.densities == Eigen::Vector2d(0.4, 0.4));
  CHECK_THROWS_INVALID_INPUT(histogram(Vector<double>::Ones(3)), "the range [1, 1]");
  CHECK_THROWS_INVALID_INPUT(histogram(y, {.bins = 0}), "bins");
}
