// The eigenvalues and eigenvectors of a Hermitian matrix.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>

#include <Eigen/Eigenvalues>

#include <algorithm>
#include <limits>

namespace nisica::detail {

/// Returns the Q of A = Q T Qᴴ, the product of the Householder reflections. Eigen's matrixQ()
/// instantiates its blocked matrix products, which take several seconds to compile.
template <ParameterScalar S>
Matrix<S> accumulate_reflections(const Eigen::Tridiagonalization<Matrix<S>>& tridiagonal) {
  const Index n = tridiagonal.packedMatrix().rows();
  const Vector<S> coefficients = tridiagonal.householderCoefficients();
  Matrix<S> q = Matrix<S>::Identity(n, n);
  for (Index first = n - 1; first > 0; --first) {
    Vector<S> reflector = tridiagonal.packedMatrix().col(first - 1).tail(n - first);
    reflector(0) = 1;
    for (Index j = first; j < n; ++j) {
      Eigen::Map<Vector<S>> column(&q(first, j), n - first);
      column -= Eigen::numext::conj(coefficients(first - 1)) * reflector.dot(column) * reflector;
    }
  }
  return q;
}

/// A Hermitian matrix as vectors · diag(values) · vectorsᴴ, with `values` in descending order, by
/// Eigen's tridiagonalization and QR iteration.
template <ParameterScalar S>
struct HermitianEigendecomposition {
  Vector<double> values;
  Matrix<S> vectors;

  /// If an entry of `hermitian` is not finite, all values are NaN. Otherwise throws InvalidInput if
  /// the iteration does not converge.
  explicit HermitianEigendecomposition(const Matrix<S>& hermitian) {
    const double magnitude =
        std::max(compute_max_abs_part(hermitian), std::numeric_limits<double>::min());
    const Eigen::Tridiagonalization<Matrix<S>> tridiagonal(scale_matrix(hermitian, 1 / magnitude));
    Eigen::SelfAdjointEigenSolver<Matrix<double>> solver;
    solver.computeFromTridiagonal(tridiagonal.diagonal(), tridiagonal.subDiagonal());
    values = magnitude * solver.eigenvalues().reverse();
    if (as_real_vector(hermitian).allFinite()) {
      check_argument(solver.info() == Eigen::Success,
                     "HermitianEigendecomposition: the QR iteration did not converge on a ",
                     hermitian.rows(), " x ", hermitian.cols(), " matrix");
    } else {
      values.setConstant(std::numeric_limits<double>::quiet_NaN());
    }
    vectors = multiply_matrices<S>(accumulate_reflections(tridiagonal),
                                   solver.eigenvectors().rowwise().reverse());
  }

  /// Returns the matrix to the power −1/2, with eigenvalues clamped to epsilon times the largest.
  Matrix<S> compute_inverse_square_root() const {
    const double min_value = values(0) * std::numeric_limits<double>::epsilon();
    const Vector<double> scales = values.cwiseMax(min_value).cwiseSqrt().cwiseInverse();
    return multiply_matrices<S>(vectors * scales.asDiagonal(), vectors.adjoint());
  }

  /// Returns the ratio of the smallest eigenvalue to the largest.
  double get_reciprocal_condition() const { return values(values.size() - 1) / values(0); }
};

} // namespace nisica::detail
