// The definitions for linalg/lu.hpp, by Eigen's LU decomposition.
#pragma once

#include <nisica/linalg/entries.hpp>
#include <nisica/linalg/lu.hpp>

#include <Eigen/LU>

#include <algorithm>
#include <cmath>

namespace nisica::detail {

/// The LU decomposition of diag(row_scales) · a · diag(column_scales), in which every row and
/// column has an entry near 1. Eigen's vectorized complex division squares the divisor, and so
/// overflows or underflows for a pivot beyond 1e±154.
template <ParameterScalar S>
struct EquilibratedLu {
  Vector<double> row_scales;
  Vector<double> column_scales;
  Eigen::PartialPivLU<Matrix<S>> lu;

  explicit EquilibratedLu(Matrix<S> a)
      : row_scales(make_constant_vector(a.rows(), 0)), column_scales(a.cols()) {
    for (Index j = 0; j < a.cols(); ++j) {
      const Vector<double> magnitudes =
          make_vector(a.rows(), [&](Index i) { return std::abs(a(i, j)); });
      column_scales(j) = get_power_of_two_scale(find_max(magnitudes));
      for (Index i = 0; i < a.rows(); ++i)
        row_scales(i) = std::max(row_scales(i), magnitudes(i) * column_scales(j));
    }
    for (double& scale : get_reals(row_scales)) scale = get_power_of_two_scale(scale);
    for (Index j = 0; j < a.cols(); ++j) {
      for (Index i = 0; i < a.rows(); ++i) a(i, j) = a(i, j) * column_scales(j) * row_scales(i);
    }
    lu.compute(a);
  }
};

template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> invert_matrix(const Matrix<S>& a) {
  const auto [row_scales, column_scales, lu] = EquilibratedLu<S>(a);
  Matrix<S> result = lu.inverse();
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i)
      result(i, j) = result(i, j) * row_scales(j) * column_scales(i);
  }
  return result;
}

template <ParameterScalar S>
[[gnu::noinline]] double compute_log_jacobian(const Matrix<S>& a) {
  const auto [row_scales, column_scales, lu] = EquilibratedLu<S>(a);
  double sum = 0;
  for (Index i = 0; i < a.rows(); ++i)
    sum += std::log(std::abs(lu.matrixLU()(i, i))) - std::log(row_scales(i)) -
           std::log(column_scales(i));
  return reals_per_scalar<S> * sum;
}

NISICA_PRECOMPILE(invert_matrix);
NISICA_PRECOMPILE(compute_log_jacobian);

} // namespace nisica::detail
