// The eigenvalues and eigenvectors of a Hermitian matrix.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>

#include <limits>

namespace nisica::detail {

/// A Hermitian matrix as vectors · diag(values) · vectorsᴴ, with `values` in descending order.
template <ParameterScalar S>
struct HermitianEigendecomposition {
  Vector<double> values;
  Matrix<S> vectors;

  /// Returns the matrix to the power −1/2, with eigenvalues clamped to epsilon times the largest.
  Matrix<S> compute_inverse_square_root() const {
    const double min_value = values(0) * std::numeric_limits<double>::epsilon();
    const Vector<double> scales = invert_positive(compute_square_roots(values, min_value));
    return multiply_matrices(scale_columns(vectors, scales), compute_adjoint(vectors));
  }

  /// Returns the ratio of the smallest eigenvalue to the largest.
  double get_reciprocal_condition() const { return values(values.size() - 1) / values(0); }
};

/// If an entry of `hermitian` is not finite, all values are NaN. Otherwise throws InvalidInput if
/// the iteration does not converge.
template <ParameterScalar S>
HermitianEigendecomposition<S> decompose_hermitian(const Matrix<S>& hermitian);

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/linalg/impl/eigendecomposition.hpp>
#endif
