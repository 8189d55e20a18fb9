#include <nisica/density.hpp>
#include <nisica/marginal.hpp>
#include <nisica/transform/linear.hpp>

#include <support/models.hpp>

#include <numbers>

using namespace nisica;
using support::approx_relative;
using support::compute_max_abs_difference;

namespace {

/// Checks by quadrature over [−radius, radius]² that the density integrates to 1 and agrees with
/// its entropy and its samples.
template <class D>
void check_bivariate_density(const D& density, double radius) {
  constexpr Index grid_size = 600;
  const double width = 2 * radius / grid_size;
  const Vector<double> axis =
      Vector<double>::LinSpaced(grid_size, width / 2 - radius, radius - width / 2);
  Matrix<double> grid(2, grid_size * grid_size);
  for (Index i = 0; i < grid.cols(); ++i) grid.col(i) << axis(i % grid_size), axis(i / grid_size);
  const Eigen::ArrayXd log_density = density.log_density(grid);
  const Eigen::ArrayXd mass = log_density.exp() * width * width;
  const double entropy = -(mass * log_density).sum();
  CHECK(mass.sum() == approx_relative(1, 2e-3));
  if constexpr (DensityWithEntropy<D>) CHECK(density.entropy() == approx_relative(entropy, 3e-3));
  const Matrix<double> samples = density.sample(40'000, 5);
  CHECK(-density.log_density(samples).mean() == doctest::Approx(entropy).epsilon(0.01));
  CHECK(samples.row(0).cwiseAbs().mean() ==
        approx_relative((mass * grid.row(0).transpose().array().abs()).sum(), 0.02));
  CHECK(density.sample(40'000, 5, 3) == samples);
}

Factorial<ExponentialPower> make_factorial() {
  return Factorial<ExponentialPower>({{1, 0.7}, {3, 2}});
}

/// Each member has a last parameter that is not a thread count.
struct TemperedDensity {
  static Vector<double> log_density(const Matrix<double>& x, double beta = 1) {
    return Vector<double>::Constant(x.cols(), -beta);
  }
  static Matrix<double> sample(Index count, std::int64_t /*seed*/, double beta = 1) {
    return Matrix<double>::Constant(1, count, beta);
  }
};

} // namespace

// An accessor of a temporary returns a copy, so binding it to a reference does not dangle.
static_assert(!std::is_reference_v<decltype(make_factorial().marginals())>);
static_assert(!std::is_reference_v<decltype(Spherical<>(2, Gamma()).radial())>);
static_assert(
    !std::is_reference_v<decltype(Transformed(support::Sinh{}, make_factorial()).base())>);

TEST_CASE("every density integrates to one, and agrees with its entropy and its samples") {
  check_bivariate_density(make_factorial(), 9);
  check_bivariate_density(Spherical<>(2, Gamma(3, 0.5)), 10);
  check_bivariate_density(LpSpherical<>(2, 0.8, Gamma(4, 0.5)), 10);
  check_bivariate_density(LpSpherical<Squared<Gamma>>(2, 3, Squared<Gamma>(Gamma(2, 1))), 6);
  check_bivariate_density(
      Transformed(LinearMap<>(Eigen::Matrix2d{{2, 1}, {-1, 1}}), make_factorial()), 6);
  check_bivariate_density(Transformed(support::Sinh{}, make_factorial()), 3.2);
}

TEST_CASE("a spherical density includes the Gaussian in 672 dimensions") {
  const Spherical gaussian(672, Squared<Gamma>(Gamma(336, 2)));
  const Matrix<double> x = Random(1).gaussian(672, 5);
  const Vector<double> expected =
      -x.colwise().squaredNorm().array() / 2 - 336 * std::log(2 * std::numbers::pi);
  CHECK(compute_max_abs_difference(gaussian.log_density(x), expected) < 1e-9);
}

TEST_CASE("an Lp-spherical fit recovers p and the radial model, at any scale and with zeros") {
  for (const double scale : {1e-160, 1.0, 1e160}) {
    support::StreamedSource<double> stream{
        LpSpherical<>(6, 1.3, Gamma(2, scale)).sample(12'000, 1)};
    stream.data.leftCols(3600).setZero();
    for (const auto& fit :
         {LpSpherical<>::fit(stream.data), LpSpherical<>::fit(stream, {.subsample = 9000})}) {
      CHECK(fit.p() == approx_relative(1.3, 0.03));
      CHECK(fit.radial().shape() == approx_relative(2, 0.05));
      CHECK(fit.radial().scale() == approx_relative(scale, 0.07));
      CHECK(!fit.log_density(stream.data).hasNaN());
    }
  }
}

TEST_CASE("densities count their parameters, and reject invalid data") {
  CHECK(make_factorial().parameter_count() == 4);
  CHECK(Spherical<>(9, Gamma()).parameter_count() == 2);
  CHECK(LpSpherical<>(9, 1, Gamma()).parameter_count() == 3);
  CHECK(whitening_parameter_count(7) + rotation_parameter_count(7) == 49);

  Matrix<double> x = Matrix<double>::Zero(2, 30);
  CHECK_THROWS_INVALID_INPUT(Spherical<>::fit(x), "every sample is zero");
  CHECK_THROWS_INVALID_INPUT(LpSpherical<>::fit(Matrix<double>(2, 0)), "empty");
  CHECK_THROWS_INVALID_INPUT(make_factorial().log_density(Matrix<double>(x.transpose())),
                             "transpose it");
  CHECK_THROWS_INVALID_INPUT(lp_norms(x, 0), "p = 0 must be between 0.1 and 100");
  CHECK_THROWS_INVALID_INPUT(make_factorial().sample(-1), "count = -1 must not be negative");
  for (const double invalid : {std::nan(""), detail::infinity}) {
    x(1, 17) = invalid;
    CHECK_THROWS_INVALID_INPUT(make_factorial().log_density(x), "channel 1, sample 17");
    CHECK_THROWS_INVALID_INPUT(LpSpherical<>(2, 1.5, Gamma()).log_density(x),
                               "channel 1, sample 17");
  }
}

TEST_CASE("empty braces select the default options of an Lp-spherical fit") {
  const Matrix<double> x = LpSpherical<>(3, 1.3, Gamma()).sample(500);
  CHECK(LpSpherical<>::fit(x, {}).p() == LpSpherical<>::fit(x).p());
  CHECK(LpSpherical<>::fit(x, 1).p() == 1);
  CHECK(LpSpherical<>::fit(x, 1.5, {}).p() == 1.5);
}

TEST_CASE("a density's own default arguments do not receive the thread count") {
  const Transformed density(support::Sinh{}, TemperedDensity{});
  const Matrix<double> x = Matrix<double>::Zero(1, 1);
  CHECK(density.log_density(x, 3)(0) == -1);
  CHECK(density.sample(1, 0, 3)(0, 0) == approx_relative(std::asinh(1), 1e-15));
}
