// The separation error of an unmixing matrix, given the true mixing matrix.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>

#include <type_traits>

namespace nisica {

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
  Matrix<double> p = detail::multiply_matrices<S>(unmixing.matrix().template cast<S>(),
                                                  mixing.matrix().template cast<S>())
                         .cwiseAbs();
  const Vector<double> row_maxima = p.rowwise().maxCoeff();
  detail::check_argument(detail::is_finite((p * 0.0).sum()),
                         "amari_distance: unmixing * mixing must be finite");
  detail::check_argument(
      row_maxima.minCoeff() > 0 && p.colwise().maxCoeff().minCoeff() > 0,
      "amari_distance: unmixing * mixing must not have a row or column of zeros");
  p.array().colwise() /= row_maxima.array();
  double sum = p.sum() - static_cast<double>(k);
  p.array().colwise() *= p.rowwise().norm().cwiseInverse().eval().array();
  for (const auto column : p.colwise()) sum += column.sum() / column.maxCoeff() - 1;
  return k == 1 ? 0 : sum / static_cast<double>(2 * k * (k - 1));
}

} // namespace nisica
