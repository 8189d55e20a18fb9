#include <nisica/density.hpp>
#include <nisica/linalg/unitary.hpp>
#include <nisica/marginal.hpp>
#include <nisica/measure.hpp>
#include <nisica/transform/blocks.hpp>
#include <nisica/transform/linear.hpp>

#include <support/mixtures.hpp>
#include <support/models.hpp>

#include <numbers>

using namespace nisica;
using support::approx_relative;
using support::draw_samples;

namespace {

struct Halving {
  Eigen::MatrixXd forward(const Eigen::MatrixXd& x) const { return x / 2; }
};

template <class T>
concept Measurable = requires(const T& transform, const Matrix<double>& x) {
  multi_information_change(transform, x, CdfEntropy{});
};

} // namespace

// Without a log-Jacobian, a transform could lower the measure by scaling its outputs.
static_assert(Measurable<support::Sinh> && !Measurable<Halving>);

TEST_CASE("every estimator finds a known entropy, at any scale") {
  for (const double scale : {1e-160, 1.0, 1e160}) {
    for (const double exponent : {0.8, 2.0}) {
      const ExponentialPower model(exponent, scale);
      const Vector<double> y = draw_samples(model, 40'000);
      CHECK(std::abs(FittedEntropy{}(y)-model.entropy()) < 0.015);
      CHECK(std::abs(CdfEntropy{}(y)-model.entropy()) < 0.015);
      CHECK(std::abs(KurtosisEntropy{}(y)-model.entropy()) < 0.03);
      CHECK(std::abs(QuantisedEntropy{}(y)-model.entropy()) < 0.015);
      CHECK(std::abs(SpacingEntropy{}(y)-model.entropy()) < 0.015);
      CHECK(GaussianEntropy{}(y) >= FittedEntropy{}(y));
    }
  }
  const Vector<double> skewed = draw_samples(Gamma(1, 3), 40'000);
  CHECK(SpacingEntropy{}(skewed) == approx_relative(1 + std::log(3), 0.01));
  CHECK(FittedEntropy<support::MinimalExponential>{}(skewed) ==
        approx_relative(1 + std::log(3), 0.01));
}

TEST_CASE("estimators reject a point mass, constant samples and a NaN estimate") {
  Vector<double> y = draw_samples(ExponentialPower(), 1000);
  y.head(300).setZero();
  CHECK_THROWS_INVALID_INPUT(FittedEntropy{}(y), "300 of 1000 samples are tied at 0");
  CHECK_THROWS_INVALID_INPUT(CdfEntropy{}(y), "300 of 1000 samples are tied at 0");
  CHECK_THROWS_INVALID_INPUT(KurtosisEntropy{}(y), "300 of 1000 samples are tied at 0");
  CHECK_THROWS_INVALID_INPUT(QuantisedEntropy{}(y), "300 of 1000 samples are tied at 0");
  CHECK_THROWS_INVALID_INPUT(SpacingEntropy{}(y), "tied");
  CHECK_THROWS_INVALID_INPUT(QuantisedEntropy{}(y.head(300)), "every sample equals 0");
  const Matrix<double> row = y.transpose();
  CHECK_THROWS_INVALID_INPUT(marginal_entropies(row, [](const Samples<>&) { return NAN; }),
                             "estimate = nan");
}

TEST_CASE("decorrelating two Gaussians removes their known multi-information, at any scale") {
  const Eigen::Matrix2d mixing{{1, 0}, {0.8, 0.6}};
  Matrix<double> x = support::compute_product<double>(mixing, Random(1).gaussian(2, 50'000));
  const LinearMap<> unmix(mixing.inverse());
  const double change = multi_information_change(unmix, x);
  CHECK(change == approx_relative(std::log(0.6), 0.02));
  CHECK(multi_information_change(LinearMap<>(1e-160 * mixing.inverse()), x) ==
        approx_relative(change, 1e-7));
  CHECK(std::abs(multi_information_change(support::Sinh{}, x, SpacingEntropy{})) < 0.01);
  x(1, 9) = NAN;
  CHECK_THROWS_INVALID_INPUT(multi_information_change(unmix, x), "channel 1, sample 9");
  CHECK_THROWS_INVALID_INPUT(multi_information_change(unmix, Matrix<double>(2, 0)), "empty");
}

TEST_CASE("for complex Gaussians the change is twice as large") {
  const Eigen::Matrix2cd mixing{{1, 0}, {Complex(0, 0.8), 0.6}};
  const Matrix<Complex> z =
      support::compute_product<Complex>(mixing, Random(2).gaussian<Complex>(2, 50'000));
  const LinearMap<Complex> unmix(7 * mixing.inverse());
  CHECK(multi_information_change(unmix, z, FittedEntropy<Polar<Squared<Gamma>, VonMises>>{}) ==
        approx_relative(2 * std::log(0.6), 0.02));
}

TEST_CASE("log-loss is the mean of −log p, in memory and streamed") {
  const Factorial gaussian(std::vector(64, ExponentialPower::with_deviation(2)));
  support::StreamedSource<double> test{Random(3).gaussian(64, 33'001)}; // more than one block
  const Vector<double> expected =
      test.data.colwise().squaredNorm().array() / 2 + 32 * std::log(2 * std::numbers::pi);
  CHECK(support::compute_max_abs_difference(log_losses(gaussian, test), expected) < 1e-11);
  CHECK(log_loss(gaussian, test.data) == approx_relative(expected.mean(), 1e-13));
  CHECK(log_loss(gaussian, test, 1) == log_loss(gaussian, test, 4));
  CHECK(std::abs(differential_log_likelihood(gaussian, test.data)) < 0.1);
  CHECK(log_loss(Factorial(std::vector(64, Gamma())), test.data) == detail::infinity);
  CHECK(to_bits(std::log(8)) == approx_relative(3, 1e-15));
  test.data(5, 33'000) = NAN;
  CHECK_THROWS_INVALID_INPUT(log_loss(gaussian, test), "channel 5, sample 33000");
  CHECK_THROWS_INVALID_INPUT(log_loss(gaussian, Matrix<double>(64, 0)), "empty");
}

TEST_CASE("shuffling changes dependent components, and not independent ones") {
  Random random(4);
  const LinearMap<> rotation(random_unitary(12, random));
  const Matrix<double> spherical = Spherical<>(12, Gamma(2, 1)).sample(10'000);
  const auto dependent = shuffle_test(Identity{}, rotation, spherical);
  CHECK(dependent.original.entropy_minus_gaussian <
        dependent.shuffled.entropy_minus_gaussian - 0.1);
  const Matrix<double> laplace = Factorial(std::vector(12, ExponentialPower())).sample(10'000);
  const auto independent = shuffle_test(Identity{}, rotation, laplace);
  CHECK(std::abs(independent.original.entropy_minus_gaussian -
                 independent.shuffled.entropy_minus_gaussian) < 0.002);
  const Matrix<double> shuffled = shuffle_rows(laplace, 1);
  CHECK(support::compute_max_abs_difference(shuffled.rowwise().norm(), laplace.rowwise().norm()) <
        1e-11);
  CHECK(shuffled == shuffle_rows(laplace, 1, 1));
}

TEST_CASE("log_loss names an exact zero that has density zero") {
  Matrix<Complex> z = Random(5).gaussian<Complex>(32, 70'000); // more than one block
  const Factorial polar(std::vector(32, Polar<Gamma, VonMises>()));
  z(3, 69'999) = 0;
  CHECK_THROWS_INVALID_INPUT(log_loss(polar, z), "channel 3, sample 69999");
  Matrix<double> x = Random(6).gaussian(2, 50);
  x.col(7).setZero();
  CHECK_THROWS_INVALID_INPUT(log_loss(Spherical<>(2, Gamma()), x), "sample 7");
  CHECK(log_losses(Spherical<>(2, Gamma()), x)(7) == detail::infinity);
  CHECK(std::isfinite(log_loss(Factorial(std::vector(2, ExponentialPower())), x)));
}
