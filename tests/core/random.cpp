#include <nisica/core/random.hpp>
#include <nisica/linalg/unitary.hpp>

#include <support/checks.hpp>

using namespace nisica;

// The expected values come from a separate implementation of the published algorithms, in Python.
TEST_CASE("a seed draws the same numbers on every platform") {
  Random random(7, 3);
  CHECK(random.bits() == 6403195385040191533ULL);
  CHECK(random.uniform() == 0.8914400728357551);
  CHECK(std::abs(random.normal() - (1.1377220008940914)) < 1e-14);
  CHECK(random.permutation(5) == std::vector<Index>{3, 1, 4, 0, 2});
}

TEST_CASE("random variates have their distributions' moments") {
  Random random(1);
  const Eigen::ArrayXd normal = random.gaussian(200000, 1);
  CHECK(std::abs(normal.mean()) < 0.01);
  CHECK(std::abs(normal.square().mean() - 1) < 0.01);
  CHECK(std::abs(normal.square().square().mean() - 3) < 0.08);
  for (const double shape : {0.3, 1.0, 7.5}) {
    Eigen::ArrayXd gamma(100000);
    for (double& value : gamma) value = random.gamma(shape);
    CHECK(std::abs(gamma.mean() / shape - 1) < 0.02);
    CHECK(std::abs((gamma - shape).square().mean() / shape - 1) < 0.05);
  }
  CHECK_THROWS_INVALID_INPUT(random.gamma(0), "positive");
}

TEST_CASE("the nearest unitary matrix is the polar factor") {
  Random random(2);
  const Matrix<double> q = random_unitary(6, random);
  CHECK(support::compute_max_abs_difference(q.lazyProduct(q.transpose()),
                                            Matrix<double>::Identity(6, 6)) < 1e-13);
  const Vector<double> singular_values =
      (Vector<double>(6) << 1, 1e-1, 1e-3, 1e-6, 5, 2).finished();
  CHECK(support::compute_max_abs_difference(
            nearest_unitary<double>(singular_values.asDiagonal() * q), q) < 1e-9);
  CHECK_THROWS_INVALID_INPUT(nearest_unitary<double>(Matrix<double>::Zero(2, 2)), "singular");
}
