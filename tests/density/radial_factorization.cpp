#include <nisica/density.hpp>

#include <support/models.hpp>

using namespace nisica;
using support::approx_relative;
using support::compute_max_abs_difference;

static_assert(InvertibleTransform<RadialFactorisation<>> &&
              TransformWithJacobian<RadialFactorisation<>>);

TEST_CASE("radial factorization makes Lp-spherical rows independent") {
  for (const double p : {1.2, 2.0}) {
    const LpSpherical<> source(5, p, Gamma(2, 3));
    const RadialFactorisation radial(source);
    const Matrix<double> x = source.sample(30'000, 1);
    const Matrix<double> y = radial.forward(x);
    const auto fit = Factorial<ExponentialPower>::fit(y);
    CHECK(fit.marginals()[3].exponent() == approx_relative(p, 0.04));
    CHECK(fit.marginals()[3].deviation() == approx_relative(1, 0.02));
    CHECK(y.row(0).cwiseProduct(y.row(1)).squaredNorm() / 30'000 == approx_relative(1, 0.08));
    CHECK(compute_max_abs_difference(radial.inverse(y), x) < 1e-11);
    const Transformed equivalent(radial, Factorial(std::vector(5, radial.marginal())));
    CHECK(compute_max_abs_difference(equivalent.log_density(x), source.log_density(x)) < 1e-10);
  }
}

TEST_CASE("radial factorization's log-Jacobian matches finite differences, for any radial model") {
  const Matrix<double> x = Random(2).gaussian(4, 3);
  const auto check = [&](const auto& radial) {
    for (Index i = 0; i < x.cols(); ++i) {
      CHECK(radial.log_jacobian(x)(i) ==
            approx_relative(support::estimate_log_jacobian(radial, x.col(i)), 1e-6));
    }
    CHECK(compute_max_abs_difference(radial.inverse(radial.forward(x)), x) < 1e-12);
  };
  check(RadialFactorisation(LpSpherical<>(4, 1.4, Gamma(3, 2))));
  const RadialFactorisation plain(LpSpherical(4, 0.9, support::MinimalExponential{2}));
  check(plain);
  CHECK_THROWS_INVALID_INPUT(plain.forward(Matrix<double>(1000 * x)), "rounds to 0 or 1");
}

TEST_CASE("radial factorization inverts far into both tails, at any scale") {
  for (const double scale : {1e-160, 1.0, 1e160}) {
    const RadialFactorisation radial(LpSpherical<>(672, 1.3, Gamma(2, scale)));
    Matrix<double> x = scale * Random(3).gaussian(672, 14);
    for (Index i = 0; i < 13; ++i) x.col(i) *= std::pow(1000, i - 8);
    x.col(13).setZero();
    const Matrix<double> restored = radial.inverse(radial.forward(x));
    for (Index i = 0; i < 13; ++i) CHECK(restored(0, i) == approx_relative(x(0, i), 1e-9));
    CHECK(restored.col(13).isZero(0));
    CHECK(!radial.log_jacobian(x).hasNaN());
  }
}
