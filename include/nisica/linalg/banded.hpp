// Symmetric positive definite matrices with three subdiagonals, as cubic B-splines produce.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

namespace nisica::detail {

/// Column j of a symmetric band matrix A: entry k is A(j + k, j), and 0 beyond the last row.
using BandColumn = std::array<double, 4>;

/// Overwrites A with its factorization L D Lᵀ: 1/D on the diagonal, and the unit lower triangular L
/// below it. Returns false if A is not positive definite.
inline bool factorize_banded(std::span<BandColumn> a) {
  for (std::size_t j = 0; j < a.size(); ++j) {
    const BandColumn column = a[j];
    if (!(column[0] > 0)) return false;
    a[j][0] = 1 / column[0];
    for (std::size_t k = 1; k < 4 && j + k < a.size(); ++k) {
      a[j][k] = column[k] * a[j][0];
      for (std::size_t i = k; i < 4; ++i) a[j + k][i - k] -= a[j][k] * column[i];
    }
  }
  return true;
}

/// Overwrites `x` with A⁻¹ x, given the `factor` of A.
inline void solve_banded(std::span<const BandColumn> factor, std::span<double> x) {
  const std::size_t n = factor.size();
  for (std::size_t j = 0; j < n; ++j) {
    for (std::size_t k = 1; k < 4 && j + k < n; ++k) x[j + k] -= factor[j][k] * x[j];
  }
  for (std::size_t j = n; j-- > 0;) {
    x[j] *= factor[j][0];
    for (std::size_t k = 1; k < 4 && j + k < n; ++k) x[j] -= factor[j][k] * x[j + k];
  }
}

/// Returns tr(A⁻¹ B), given the `factor` of A. The band of Z = A⁻¹ follows from Z = D⁻¹ L⁻¹ +
/// (I − Lᵀ) Z in O(n) (Hutchinson and de Hoog, Numerische Mathematik 47, 1985).
inline double compute_banded_trace(std::span<const BandColumn> factor,
                                   std::span<const BandColumn> b) {
  std::array<BandColumn, 4> z{}; // z[k] is column j + k of the inverse
  double trace = 0;
  for (std::size_t j = factor.size(); j-- > 0;) {
    z = {BandColumn{factor[j][0]}, z[0], z[1], z[2]};
    for (std::size_t i = 1; i < 4; ++i) {
      for (std::size_t k = 1; k < 4; ++k)
        z[0][i] -= factor[j][k] * z[std::min(i, k)][std::max(i, k) - std::min(i, k)];
      z[0][0] -= factor[j][i] * z[0][i];
      trace += 2 * z[0][i] * b[j][i];
    }
    trace += z[0][0] * b[j][0];
  }
  return trace;
}

} // namespace nisica::detail
