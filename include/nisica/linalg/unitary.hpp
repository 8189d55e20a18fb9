// Orthogonal and unitary matrices: the nearest one, and a random one.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/linalg/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace nisica {
namespace detail {

/// The range of a Hermitian matrix's eigenvalues, from its Gershgorin discs. The lower end takes
/// the 2-norm of the off-diagonal entries as the radius, so it is a close estimate and not a bound.
struct EigenvalueRange {
  double lower_estimate = infinity;
  double upper_bound = 0;

  template <ParameterScalar S>
  explicit EigenvalueRange(const Matrix<S>& hermitian) {
    for (Index j = 0; j < hermitian.cols(); ++j) {
      const auto length = static_cast<std::size_t>(reals_per_scalar<S> * hermitian.rows());
      const std::span<const double> column(as_reals(&hermitian(0, j)), length);
      const double center = std::real(hermitian(j, j));
      const double radius =
          std::sqrt(std::max(compute_dot_product(column, column.data()) - center * center, 0.0));
      lower_estimate = std::min(lower_estimate, center - radius);
      upper_bound = std::max(upper_bound, measure_magnitudes(column).sum);
    }
    upper_bound = std::min(upper_bound, std::sqrt(compute_inner_product(hermitian, hermitian)));
  }
};

} // namespace detail

/// Returns (a aᴴ)^(−1/2) a, the matrix with orthonormal rows that is nearest to the m x n matrix
/// `a`, m ≤ n. Throws InvalidInput if `a` is empty, not finite, or has a condition number above
/// about 1e12.
///
/// A Newton-Schulz step maps each singular value x to s x (3 − s² x²) / 2, using only products. If
/// all are in [l, 1], then s² = 3 / (1 + l + l²) maximizes the smallest (Chen and Chow, 2014, "A
/// stable scaling of Newton-Schulz for improving the sign function computation of a Hermitian
/// matrix"). If l was an overestimate, the scaling restarts from l = 0.1.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> nearest_unitary(Matrix<S> a) {
  constexpr int max_steps = 44; // enough for a condition number of 1e12
  detail::check_argument(a.size() > 0, "nearest_unitary: a is ", a.rows(), " x ", a.cols(),
                         ", and must not be empty");
  a = detail::scale_matrix(a, 1 / detail::compute_max_abs_part(a));
  Matrix<S> gram = detail::compute_gram(a);
  const detail::EigenvalueRange range(gram);
  a = detail::scale_matrix(std::move(a), 1 / std::sqrt(range.upper_bound));
  gram = detail::scale_matrix(std::move(gram), 1 / range.upper_bound);
  double lower = std::sqrt(std::max(range.lower_estimate / range.upper_bound, 1e-4));
  for (int step = 0; step < max_steps; ++step, gram = detail::compute_gram(a)) {
    // The Frobenius norm of a aᴴ − I is at least 1 − x² for every singular value x.
    const Matrix<S> error = detail::add_to_diagonal(gram, -1);
    const double residual = std::sqrt(detail::compute_inner_product(error, error));
    if (residual < 1) lower = std::max(lower, std::sqrt(1 - residual));
    if (residual > 0.9 && lower > 0.97) lower = 0.1;
    const double s = residual < 1e-8 ? 1 : std::sqrt(3 / (1 + lower + lower * lower));
    a = detail::multiply_matrices(
        detail::add_to_diagonal(detail::scale_matrix(std::move(gram), -s * s * s / 2), 1.5 * s), a);
    if (residual < 1e-8) return a;
    lower = s * lower * (3 - s * s * lower * lower) / 2;
  }
  detail::throw_invalid_input(
      "nearest_unitary: a is singular or not finite; its rows must be linearly independent");
}

NISICA_PRECOMPILE(nearest_unitary);

/// Draws an n x n orthogonal or unitary matrix from the Haar measure. Throws InvalidInput if n < 1.
template <ParameterScalar S = double>
Matrix<S> random_unitary(Index n, Random& random) {
  detail::check_argument(n > 0, "random_unitary: n = ", n, " must be positive");
  return nearest_unitary(random.gaussian<S>(n, n));
}

} // namespace nisica
