#include <nisica/transform.hpp>

#include <support/mixtures.hpp>
#include <support/models.hpp>

using namespace nisica;
using support::compute_max_abs_difference;

TEST_CASE("the DC split is the Q of a QR factorization") {
  Matrix<double> p = Matrix<double>::Identity(9, 9);
  p.col(0).setOnes();
  const Matrix<double> q = dc_split(9).unmixing();
  CHECK(compute_max_abs_difference(q * q.transpose(), Matrix<double>::Identity(9, 9)) < 1e-15);
  CHECK((q * p).isUpperTriangular(1e-14));

  const Matrix<double> x = Random(1).gaussian(27, 4);
  const Matrix<double> y = dc_split(9, 3).forward(x);
  CHECK(compute_max_abs_difference(y.row(1), x.middleRows(9, 9).colwise().sum() / 3) < 1e-14);
  CHECK(compute_max_abs_difference(y.bottomRows(8), q.bottomRows(8) * x.bottomRows(9)) < 1e-14);
  CHECK(compute_max_abs_difference(ac_basis(9, 3).forward(x), y.bottomRows(24)) < 1e-14);
  CHECK_THROWS_INVALID_INPUT(dc_split(1), "pixels = 1 must be at least 2");
  CHECK_THROWS_INVALID_INPUT(dc_split(1'000'000, 3), "at most");
}

TEST_CASE_TEMPLATE("every basis decorrelates, at any scale", S, double, Complex) {
  Random random(2);
  const Matrix<S> sources = random.gaussian<S>(4, 500);
  const Matrix<S> mixed = support::compute_product(random.gaussian<S>(4, 4), sources);
  const Matrix<S> identity = Matrix<S>::Identity(4, 4);
  for (const double scale : {1e-160, 1.0, 1e160}) {
    const Matrix<S> x = scale * mixed;
    const auto compute_covariance = [&](const LinearMap<S>& map, double unit = 1) {
      const Matrix<S> y = map.forward(x) * (1 / unit);
      return support::compute_cross_moment(y, y);
    };
    const auto white = whiten(x);
    const auto symmetric = symmetric_whitening(white);
    const auto rotated_white = random_whitening(white, 3);
    CHECK(compute_max_abs_difference(compute_covariance(symmetric), identity) < 1e-10);
    CHECK(compute_max_abs_difference(compute_covariance(rotated_white), identity) < 1e-10);
    CHECK(compute_max_abs_difference(symmetric.unmixing() * scale,
                                     symmetric.unmixing().adjoint() * scale) < 1e-10);
    CHECK(compute_covariance(orthonormal_pca(white), scale).isDiagonal(1e-10));
    CHECK(std::abs(orthonormal_pca(white).log_determinant()) < 1e-10);
    CHECK(normalised_basis(rotated_white).mixing().colwise().norm().isOnes(1e-12));
    const auto unit = at_unit_determinant(rotated_white);
    CHECK(std::abs(unit.log_determinant()) < 1e-10);
    CHECK(compute_max_abs_difference(unit.inverse(unit.forward(x)) * (1 / scale), mixed) < 1e-10);
    CHECK_THROWS_INVALID_INPUT(symmetric_whitening(rotated_white), "must have orthogonal columns");
    CHECK_THROWS_INVALID_INPUT(rotated(white, 2 * identity), "orthonormal");
  }
}

TEST_CASE("composing two maps equals chaining them, means included") {
  const Matrix<double> x = Random(4).gaussian(5, 60).array() + 2;
  const auto second = whiten(ac_basis(5).forward(x));
  const auto shifted = LinearMap<>(ac_basis(5).unmixing(), ac_basis(5).mixing(), x.col(0));
  CHECK(compute_max_abs_difference(compose(shifted, second).forward(x),
                                   chain(shifted, second).forward(x)) < 1e-13);
}
