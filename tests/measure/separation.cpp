#include <nisica/linalg/unitary.hpp>
#include <nisica/marginal.hpp>
#include <nisica/measure.hpp>
#include <nisica/transform/whitening.hpp>

#include <support/mixtures.hpp>
#include <support/models.hpp>

#include <numbers>

using namespace nisica;
using support::approx_relative;

TEST_CASE("the Amari distance ignores order, scale and phase") {
  const Matrix<double> identity = Matrix<double>::Identity(2, 2);
  const Matrix<Complex> swapped = Eigen::Matrix2cd{{0, Complex(0, 1e160)}, {-1e-160, 0}};
  CHECK(amari_distance(swapped, identity) == 0);
  CHECK(amari_distance(Matrix<double>::Ones(2, 2), identity) == approx_relative(1, 1e-15));
  CHECK(amari_distance(Eigen::Matrix2d{{4, 3}, {0, 9}}, identity) ==
        approx_relative((0.75 + 0.6) / 4, 1e-15));
  CHECK_THROWS_INVALID_INPUT(amari_distance(Matrix<double>::Ones(2, 3), identity),
                             "to match unmixing");
  CHECK_THROWS_INVALID_INPUT(amari_distance(Matrix<double>::Zero(2, 2), identity), "zeros");
  CHECK_THROWS_INVALID_INPUT(amari_distance(identity * NAN, identity), "must be finite");
}

TEST_CASE("the pseudo-covariance's spectrum is invariant under a unitary map") {
  Random random(1);
  Matrix<Complex> z = random.gaussian<Complex>(3, 40'000);
  z.row(0) = std::numbers::sqrt2 * z.row(0).real();
  z.row(1).real() *= std::sqrt(1.5);
  z.row(1).imag() *= std::sqrt(0.5);
  z = support::compute_product(random_unitary<Complex>(3, random), z);
  CHECK(support::compute_max_abs_difference(pseudo_covariance_spectrum(z),
                                            Eigen::Vector3d(1, 0.5, 0)) < 0.02);
  z *= 1e160;
  CHECK_THROWS_INVALID_INPUT(pseudo_covariance_spectrum(z), "whiten the data first");
}

TEST_CASE("the modulus-phase test has uniform p-values under the null, and detects dependence") {
  Matrix<Complex> z(200, 2000);
  for (Index row = 0; row < z.rows(); ++row)
    z.row(row) = support::draw_samples(Polar(Gamma(2, 1e160), VonMises(1, 0.3, 2)), z.cols(), row);
  z.leftCols(600).setZero();
  double mean_p = 0;
  double bias_ratio = 0;
  for (const Dependence& test : modulus_phase_dependence(z, {.permutations = 39})) {
    mean_p += test.p_value / 200;
    bias_ratio += test.mutual_information / test.null_mean / 200;
  }
  CHECK(mean_p == approx_relative(0.51, 0.12));
  CHECK(bias_ratio == approx_relative(1, 0.04));

  z = Random(2).gaussian<Complex>(2, 2000);
  z.row(0).real() *= 2;
  z.row(1) = z.row(1).cwiseQuotient(z.row(1).cwiseAbs());
  const auto tests = modulus_phase_dependence(z);
  CHECK(tests[0].p_value == 0.005);
  CHECK(tests[1].p_value == 1);
  CHECK_THROWS_INVALID_INPUT(modulus_phase_dependence(z, {.phase_bins = 1}), "bins");
}

TEST_CASE("mutual_information_reduction matches the closed form for correlated Gaussians") {
  // Decorrelating two Gaussians of correlation 0.8 removes −log(1 − 0.8²) / 2 nats.
  const Matrix<double> mixing{{1, 0}, {0.8, 0.6}};
  const Matrix<double> x = mixing.lazyProduct(Random(1).gaussian(2, 50000));
  CHECK(std::abs(mutual_information_reduction(whiten(x), x) + std::log(0.6)) < 0.01);
  const Matrix<double> rounded = x.array().round();
  CHECK_THROWS_INVALID_INPUT(mutual_information_reduction(whiten(rounded), rounded), "tied");
}
