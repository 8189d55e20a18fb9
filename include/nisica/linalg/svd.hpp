// A singular value decomposition that keeps its relative accuracy when rows differ in magnitude by
// many powers of ten, as channels in different units do.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/linalg/sorting.hpp>

#include <cmath>
#include <vector>

namespace nisica::detail {

/// Below this reciprocal condition number, the small eigenvalues of a Gram matrix have fewer than
/// ten correct digits.
inline constexpr double min_reciprocal_condition = 1e-6;

/// The SVD A = U Σ Vᴴ as `columns` = U Σ, in descending order of norm, and `rotation` = V.
///
/// V starts as the eigenvectors of Aᴴ A. If A is ill-conditioned, the one-sided Jacobi method
/// (Hestenes 1958) refines it. That method is accurate for any scaling of the rows (Demmel and
/// Veselić 1992), whereas Eigen::JacobiSVD stops at an error relative to the largest singular
/// value.
template <ParameterScalar S>
struct JacobiSvd {
  Matrix<S> columns;
  Matrix<S> rotation;

  Vector<double> compute_singular_values() const {
    return compute_square_roots(compute_squared_column_norms(columns));
  }
};

/// Runs one sweep. Returns false if all columns were already orthogonal.
template <ParameterScalar S>
bool rotate_all_pairs(JacobiSvd<S>& svd) {
  bool has_rotated = false;
  const auto multiply_columns = [&](Index i, Index j) {
    return compute_dot_product(get_column(svd.columns, j), get_column(svd.columns, i).data());
  };
  for (Index i = 0; i < svd.columns.cols(); ++i) {
    for (Index j = 0; j < i; ++j) {
      const double squared_norm_i = std::real(multiply_columns(i, i));
      const double squared_norm_j = std::real(multiply_columns(j, j));
      const S inner_product = multiply_columns(i, j);
      if (std::abs(inner_product) <=
          1e-14 * std::sqrt(squared_norm_i) * std::sqrt(squared_norm_j) + 1e-300)
        continue;
      // The cotangent of twice the rotation angle.
      const double cotangent = (squared_norm_j - squared_norm_i) / (2 * std::abs(inner_product));
      const double tangent = 1 / (cotangent + std::copysign(std::hypot(1.0, cotangent), cotangent));
      if (std::abs(tangent) < 1e-150) continue; // one column is negligible relative to the other
      const double cosine = 1 / std::hypot(1.0, tangent);
      const S sine = cosine * tangent * (inner_product / std::abs(inner_product));
      for (Matrix<S>* matrix : {&svd.columns, &svd.rotation})
        rotate_vectors(get_column(*matrix, j), get_column(*matrix, i).data(), cosine, sine);
      has_rotated = true;
    }
  }
  return has_rotated;
}

/// Throws InvalidInput if the iteration does not converge, as when `a` is not finite.
template <ParameterScalar S>
[[gnu::noinline]] JacobiSvd<S> compute_svd(const Matrix<S>& a) {
  constexpr int max_sweep_count = 60;
  const HermitianEigendecomposition<S> gram =
      decompose_hermitian(multiply_matrices(compute_adjoint(a), a));
  JacobiSvd<S> svd{multiply_matrices(a, gram.vectors), gram.vectors};
  if (gram.get_reciprocal_condition() > min_reciprocal_condition) return svd;
  for (int sweep_count = 1; rotate_all_pairs(svd); ++sweep_count) {
    check_argument(sweep_count < max_sweep_count, "compute_svd: no convergence in ", sweep_count,
                   " sweeps on a ", a.rows(), " x ", a.cols(),
                   " matrix, whose entries must be finite");
  }
  const std::vector<Index> order = argsort_descending(compute_squared_column_norms(svd.columns));
  return {select_columns(svd.columns, order), select_columns(svd.rotation, order)};
}

NISICA_PRECOMPILE(compute_svd);

} // namespace nisica::detail
