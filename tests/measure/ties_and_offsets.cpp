// Entropy estimates of data with a nonzero mean, or with tied values.
#include <nisica/marginal.hpp>
#include <nisica/measure.hpp>
#include <nisica/transform/whitening.hpp>

#include <support/mixtures.hpp>
#include <support/models.hpp>

#include <numbers>

using namespace nisica;
using support::draw_samples;

namespace {

/// A user-defined model with no location parameter.
struct ZeroCenteredLaplace {
  double scale = 1;

  static ZeroCenteredLaplace fit(const Samples<>& y) { return {y.cwiseAbs().mean()}; }
  double log_density(double y) const { return -std::abs(y) / scale - std::log(2 * scale); }
};

/// A user-defined model of a magnitude whose formula is even, and finite outside its support.
struct HalfNormal {
  double variance = 1;

  static HalfNormal fit(const Samples<>& r) { return {r.cwiseAbs2().mean()}; }
  double log_density(double r) const {
    return -(r * r / variance + std::log(std::numbers::pi * variance / 2)) / 2;
  }
};

using CircularEntropy = FittedEntropy<Polar<Squared<Gamma>, UniformPhase>>;

} // namespace

TEST_CASE("no entropy estimator depends on the mean") {
  const Vector<double> y = draw_samples(ExponentialPower(1.3, 1), 5000);
  const Vector<Complex> z = Random(1).gaussian<Complex>(5000, 1);
  for (const double offset : {1.0, -100.0, 1e6}) {
    CAPTURE(offset);
    const auto compute_change = [&](const auto& estimator) {
      return std::abs(estimator(y.array() + offset) - estimator(y));
    };
    CHECK(compute_change(FittedEntropy{}) < 1e-6);
    CHECK(compute_change(FittedEntropy<ZeroCenteredLaplace>{}) < 1e-6);
    CHECK(compute_change(CdfEntropy{}) < 1e-6);
    CHECK(compute_change(KurtosisEntropy{}) < 1e-6);
    CHECK(compute_change(GaussianEntropy{}) < 1e-6);
    CHECK(compute_change(QuantisedEntropy{}) < 1e-6);
    CHECK(compute_change(SpacingEntropy{}) < 1e-6);
    CHECK(std::abs(CircularEntropy{}(z.array() + Complex(offset, 2)) - CircularEntropy{}(z)) <
          1e-6);
  }
}

TEST_CASE("a model of a magnitude or an angle is fitted without centering") {
  const Vector<double> r = Random(1).gaussian(20'000, 1).cwiseAbs();
  CHECK(std::abs(FittedEntropy<HalfNormal>{}(r) - (1 + std::log(std::numbers::pi / 2)) / 2) < 0.02);
  CHECK(FittedEntropy<Gamma>{}(r) == Gamma::fit(r).entropy());
  CHECK(FittedEntropy<VonMises>{}(r) == VonMises::fit(r).entropy());
}

TEST_CASE("whitening removes the multi-information of correlated Gaussians, for any mean") {
  const Matrix<double> centered = support::compute_product<double>(
      Eigen::Matrix2d{{1, 0}, {0.8, 0.6}}, Random(1).gaussian(2, 50'000));
  for (const double offset : {0.0, 1.0, 100.0}) {
    const Matrix<double> x = centered.array() + offset;
    CHECK(std::abs(multi_information_change(whiten(x), x) - std::log(0.6)) < 0.01);
  }
}

TEST_CASE("the entropy of rounded data is that of the unrounded distribution") {
  for (const double exponent : {1.0, 2.0}) {
    for (const double scale : {3.0, 14.0, 300.0}) {
      for (const double step : {1.0, 1e-3}) {
        CAPTURE(exponent);
        CAPTURE(scale);
        const ExponentialPower model(exponent, scale);
        const Vector<double> y = (draw_samples(model, 40'000).array().rint() + 7) * step;
        const double expected = model.entropy() + std::log(step);
        CHECK(std::abs(FittedEntropy{}(y)-expected) < 0.025);
        CHECK(std::abs(CdfEntropy{}(y)-expected) < 0.025);
        CHECK(std::abs(QuantisedEntropy{}(y)-expected) < 0.025);
      }
    }
  }
  const Vector<Complex> iq = (3 * Random(1).gaussian<Complex>(40'000, 1)).unaryExpr([](Complex z) {
    return Complex(std::rint(z.real()), std::rint(z.imag()));
  });
  // Rounding and dequantizing each add a variance of 1/12 to each part.
  CHECK(std::abs(CircularEntropy{}(iq) - (1 + std::log(std::numbers::pi * (9 + 1.0 / 3)))) < 0.015);
}

TEST_CASE("a point mass is rejected at any value, and duplicated samples are not") {
  const Vector<double> continuous = draw_samples(ExponentialPower(), 20'000);
  for (const double value : {0.0, 0.5, -9999.0}) {
    Vector<double> y = continuous;
    y(Eigen::seq(0, y.size() - 1, 10)).setConstant(value);
    CHECK_THROWS_INVALID_INPUT(FittedEntropy{}(y), "2000 of 20000 samples are tied at");
  }
  CHECK_THROWS_INVALID_INPUT(FittedEntropy{}(continuous.cwiseMax(0)), "tied at 0");
  Vector<double> zero_mean(2 * continuous.size() + 4000);
  zero_mean << continuous, -continuous, Vector<double>::Zero(4000);
  CHECK_THROWS_INVALID_INPUT(CdfEntropy{}(zero_mean), "tied at 0");
  const Vector<double> subset = continuous.head(2000);
  CHECK(std::abs(FittedEntropy{}(subset.replicate(10, 1)) - FittedEntropy{}(subset)) < 0.002);
  for (const Index distinct_count : {9, 30, 80}) {
    const Vector<double> distinct = continuous.head(distinct_count);
    CHECK(std::abs(KurtosisEntropy{}(distinct.replicate(100, 1)) - KurtosisEntropy{}(distinct)) <
          0.05);
  }
}
