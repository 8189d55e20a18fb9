// The Cholesky factorization and forward substitution, unblocked. Eigen's blocked versions
// instantiate its matrix product, which takes several seconds to compile.
#pragma once

#include <nisica/core/matrix.hpp>

#include <cmath>
#include <optional>

namespace nisica::detail {

/// Returns the lower triangular L with L Lᵀ = a, from the lower triangle of a. Returns no value
/// unless each pivot is finite and exceeds `min_relative_pivot` times its diagonal entry of a.
template <RealScalar T>
std::optional<Matrix<T>> compute_cholesky_factor(Matrix<T> a, T min_relative_pivot = 0) {
  const Index n = a.rows();
  for (Index j = 0; j < n; ++j) {
    const T min_pivot = min_relative_pivot * a(j, j);
    Eigen::Map<Vector<T>> column(&a(j, j), n - j);
    for (Index k = 0; k < j; ++k) {
      column -= a(j, k) * Eigen::Map<Vector<T>>(&a(j, k), n - j);
      a(k, j) = 0;
    }
    if (!(a(j, j) > min_pivot && std::isfinite(a(j, j)))) return std::nullopt;
    column *= 1 / std::sqrt(a(j, j));
  }
  return a;
}

/// Overwrites the lower.rows() values at `b` with lower⁻¹ b. Leading zeros cost nothing.
template <RealScalar T>
void substitute_forward(const Matrix<T>& lower, T* b) {
  const Index n = lower.rows();
  for (Index k = 0; k < n; ++k) {
    if (b[k] == 0) continue;
    b[k] /= lower(k, k);
    Eigen::Map<Vector<T>>(b + k + 1, n - k - 1) -=
        b[k] * Eigen::Map<const Vector<T>>(&lower(k, k) + 1, n - k - 1);
  }
}

/// Returns lower⁻¹ b.
template <RealScalar T>
Matrix<T> solve_lower_triangular(const Matrix<T>& lower, Matrix<T> b) {
  for (Index j = 0; j < b.cols(); ++j) substitute_forward(lower, &b(0, j));
  return b;
}

} // namespace nisica::detail
