// The separation error of an unmixing matrix, given the true mixing matrix.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>

#include <type_traits>

namespace nisica {
namespace detail {

/// The distance of a matrix whose entries have the magnitudes `p` (k x k).
NISICA_FUNCTION double compute_amari_distance(Matrix<double> p);

} // namespace detail

/// Returns 0 if P = `unmixing` (k x n) · `mixing` (n x k) is a scaled permutation, and at most 1.
/// With the rows of P scaled to unit norm, it is
///
///     [Σᵢ (Σⱼ |pᵢⱼ| / maxⱼ |pᵢⱼ| − 1) + the same over columns] / (2k(k − 1)).
///
/// Throws InvalidInput if the shapes differ, or if P is not finite or has a zero row or column.
template <MatrixExpression W, MatrixExpression A>
double amari_distance(const W& unmixing, const A& mixing) {
  using S =
      std::common_type_t<DoublePrecision<typename W::Scalar>, DoublePrecision<typename A::Scalar>>;
  const Index k = unmixing.rows();
  detail::check_argument(
      unmixing.size() > 0 && mixing.rows() == unmixing.cols() && mixing.cols() == k,
      "amari_distance: mixing is ", mixing.rows(), " x ", mixing.cols(),
      ", and must be nonempty and ", unmixing.cols(), " x ", k, " to match unmixing");
  const Matrix<S> product = detail::multiply_matrices<S>(unmixing.matrix().template cast<S>(),
                                                         mixing.matrix().template cast<S>());
  return detail::compute_amari_distance(
      detail::make_matrix<double>(k, k, [&](Index i, Index j) { return std::abs(product(i, j)); }));
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/measure/impl/amari.hpp>
#endif
