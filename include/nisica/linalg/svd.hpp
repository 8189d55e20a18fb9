// A singular value decomposition that keeps its relative accuracy when rows differ in magnitude by
// many powers of ten, as channels in different units do.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/eigendecomposition.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace nisica::detail {

/// Below this reciprocal condition number, the small eigenvalues of a Gram matrix have fewer than
/// ten correct digits.
inline constexpr double min_reciprocal_condition = 1e-6;

/// Returns the indices that sort `values` in descending order; ties keep their order.
inline std::vector<Index> argsort_descending(const Vector<double>& values) {
  std::vector<Index> order(static_cast<std::size_t>(values.size()));
  std::iota(order.begin(), order.end(), Index{0});
  std::sort(order.begin(), order.end(), [&](Index a, Index b) {
    return values(a) > values(b) || (values(a) == values(b) && a < b);
  });
  return order;
}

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

  /// Throws InvalidInput if the iteration does not converge, as when `a` is not finite.
  explicit JacobiSvd(const Matrix<S>& a) {
    const HermitianEigendecomposition<S> gram(multiply_matrices<S>(a.adjoint(), a));
    rotation = gram.vectors;
    columns = multiply_matrices(a, rotation);
    if (gram.get_reciprocal_condition() > min_reciprocal_condition) return;
    for (int sweep_count = 1; rotate_all_pairs(); ++sweep_count) {
      check_argument(sweep_count < max_sweep_count, "JacobiSvd: no convergence in ", sweep_count,
                     " sweeps on a ", a.rows(), " x ", a.cols(),
                     " matrix, whose entries must be finite");
    }
    const std::vector<Index> order = argsort_descending(columns.colwise().squaredNorm());
    columns = columns(all_indices, order).eval();
    rotation = rotation(all_indices, order).eval();
  }

private:
  static constexpr int max_sweep_count = 60;

  /// Runs one sweep. Returns false if all columns were already orthogonal.
  bool rotate_all_pairs() {
    bool has_rotated = false;
    for (Index i = 0; i < columns.cols(); ++i) {
      for (Index j = 0; j < i; ++j) {
        const double squared_norm_i = columns.col(i).squaredNorm();
        const double squared_norm_j = columns.col(j).squaredNorm();
        const S inner_product = columns.col(i).dot(columns.col(j));
        if (std::abs(inner_product) <=
            1e-14 * std::sqrt(squared_norm_i) * std::sqrt(squared_norm_j) + 1e-300)
          continue;
        // The cotangent of twice the rotation angle.
        const double cotangent = (squared_norm_j - squared_norm_i) / (2 * std::abs(inner_product));
        const double tangent =
            1 / (cotangent + std::copysign(std::hypot(1.0, cotangent), cotangent));
        if (std::abs(tangent) < 1e-150) continue; // one column is zero, next to the other
        const double cosine = 1 / std::hypot(1.0, tangent);
        const S sine = cosine * tangent * (inner_product / std::abs(inner_product));
        for (Matrix<S>* matrix : {&columns, &rotation}) {
          const Vector<S> column_i = matrix->col(i);
          matrix->col(i) = cosine * column_i - Eigen::numext::conj(sine) * matrix->col(j);
          matrix->col(j) = sine * column_i + cosine * matrix->col(j);
        }
        has_rotated = true;
      }
    }
    return has_rotated;
  }
};

} // namespace nisica::detail
