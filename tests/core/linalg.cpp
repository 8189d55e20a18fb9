#include <nisica/core/random.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/linalg/lu.hpp>
#include <nisica/linalg/svd.hpp>
#include <nisica/linalg/unitary.hpp>

#include <core/simd_targets.hpp>
#include <support/checks.hpp>

using namespace nisica;

TEST_CASE_TEMPLATE("matrix products agree with Eigen's", S, double, Complex) {
  support::for_each_instruction_set([] {
    Random random(1);
    for (const Index n : {1, 2, 7, 16, 33}) {
      const Matrix<S> a = random.gaussian<S>(n, n + 3);
      const Matrix<S> b = random.gaussian<S>(n + 3, 5);
      CHECK(support::compute_max_abs_difference(detail::multiply_matrices(a, b), a.lazyProduct(b)) <
            1e-13);
      CHECK(support::compute_max_abs_difference(detail::compute_gram(a),
                                                a.lazyProduct(a.adjoint())) < 1e-12);
    }
  });
}

TEST_CASE_TEMPLATE("the eigendecomposition recovers a known spectrum", S, double, Complex) {
  Random random(2);
  for (const Index n : {1, 2, 9, 30}) {
    const Matrix<S> q = random_unitary<S>(n, random);
    const Vector<double> values = Vector<double>::LinSpaced(n, 5, -3);
    const Matrix<S> scaled = q * values.asDiagonal();
    const Matrix<S> a = scaled.lazyProduct(q.adjoint());
    const auto actual = detail::decompose_hermitian(a);
    CHECK(support::compute_max_abs_difference(actual.values, values) < 1e-12);
    CHECK(support::compute_max_abs_difference(a.lazyProduct(actual.vectors),
                                              actual.vectors * values.asDiagonal()) < 1e-12);
    const Matrix<S> not_finite = detail::add_to_diagonal(a, detail::infinity);
    CHECK(std::isnan(detail::decompose_hermitian<S>(not_finite).get_reciprocal_condition()));
  }
}

TEST_CASE_TEMPLATE("the eigendecomposition is backward stable on sparse and graded matrices", S,
                   double, Complex) {
  Random random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Index n = 1 + random.below(20);
    const double density = random.uniform();
    const double decade_count = trial % 2 == 0 ? 0 : 200 * random.uniform();
    Matrix<S> half = random.gaussian<S>(n, n);
    for (S& entry : half.reshaped())
      entry *= random.uniform() < density ? std::pow(10, -decade_count * random.uniform()) : 0;
    const Matrix<S> a = half + half.adjoint();
    const auto [values, vectors] = detail::decompose_hermitian(a);
    const Matrix<S> residual = a.lazyProduct(vectors) - vectors * values.asDiagonal();
    REQUIRE(residual.cwiseAbs().maxCoeff() <= 1e-13 * a.cwiseAbs().maxCoeff());
    REQUIRE(detail::compute_gram(vectors).isIdentity(1e-13));
  }
}

TEST_CASE_TEMPLATE("the SVD keeps its relative accuracy on graded rows", S, double, Complex) {
  Random random(3);
  for (const Index n : {2, 5, 12, 30}) {
    for (const double smallest_exponent : {-6, -17, -40}) {
      // The singular values of diag(d) Q are d.
      const Vector<double> exponents = Vector<double>::LinSpaced(n, -5, smallest_exponent);
      const Vector<double> expected = (std::numbers::ln10 * exponents).array().exp();
      const Matrix<S> a = expected.reverse().asDiagonal() * random_unitary<S>(n, random);
      const Vector<double> actual = detail::compute_svd<S>(a).columns.colwise().norm();
      CHECK(support::compute_max_abs_difference(actual.cwiseQuotient(expected),
                                                Vector<double>::Ones(n)) < 1e-12);
    }
  }
  const Matrix<S> not_finite = Matrix<S>::Constant(3, 3, detail::infinity);
  CHECK_THROWS_INVALID_INPUT(detail::compute_svd<S>(not_finite), "no convergence");
}

TEST_CASE_TEMPLATE("the SVD converges on rank-deficient matrices", S, double, Complex) {
  Random random(4);
  for (Index n = 2; n < 20; ++n) {
    for (Index rank = 1; rank < n; rank += 3) {
      Matrix<S> a = random.gaussian<S>(n, n);
      for (Index row = rank; row < n; ++row) a.row(row) = (row % 2 == 0 ? 0.0 : 1.0) * a.row(0);
      const auto svd = detail::compute_svd<S>(a);
      CHECK(support::compute_max_abs_difference(a.lazyProduct(svd.rotation), svd.columns) < 1e-12);
      CHECK(svd.columns.col(rank).norm() < 1e-12);
      for (const double scale : {1e-100, 1e15, 1e100})
        CHECK(detail::compute_svd<S>(scale * a).columns.col(rank).norm() < 1e-12 * scale);
    }
  }
}
