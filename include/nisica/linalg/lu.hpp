// The inverse and the determinant of a square matrix, for any scaling of its rows and columns.
#pragma once

#include <nisica/core/matrix.hpp>

#include <Eigen/LU>

#include <cmath>

namespace nisica::detail {

/// Returns the power of two that scales `magnitude` into [1, 2), or 1 unless it is a normal number.
inline double get_power_of_two_scale(double magnitude) {
  return std::isnormal(magnitude) ? std::ldexp(1.0, -std::ilogb(magnitude)) : 1.0;
}

/// The LU decomposition of diag(row_scales) · a · diag(column_scales), in which every row and
/// column has an entry near 1. Eigen's vectorized complex division squares the divisor, and so
/// overflows or underflows for a pivot beyond 1e±154.
template <ParameterScalar S>
struct EquilibratedLu {
  Vector<double> row_scales;
  Vector<double> column_scales;
  Eigen::PartialPivLU<Matrix<S>> lu;

  explicit EquilibratedLu(Matrix<S> a)
      : row_scales(Vector<double>::Zero(a.rows())), column_scales(a.cols()) {
    for (Index j = 0; j < a.cols(); ++j) {
      const Vector<double> magnitudes = a.col(j).cwiseAbs();
      column_scales(j) = get_power_of_two_scale(magnitudes.maxCoeff());
      row_scales = row_scales.cwiseMax(magnitudes * column_scales(j));
    }
    for (double& scale : row_scales) scale = get_power_of_two_scale(scale);
    for (Index j = 0; j < a.cols(); ++j) {
      for (Index i = 0; i < a.rows(); ++i) a(i, j) = a(i, j) * column_scales(j) * row_scales(i);
    }
    lu.compute(a);
  }
};

template <ParameterScalar S>
Matrix<S> invert_matrix(const Matrix<S>& a) {
  const auto [row_scales, column_scales, lu] = EquilibratedLu<S>(a);
  Matrix<S> result = lu.inverse();
  for (Index j = 0; j < a.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i)
      result(i, j) = result(i, j) * row_scales(j) * column_scales(i);
  }
  return result;
}

/// Returns the log-Jacobian of x → a x as a map of real vectors: log |det a| for a real matrix, and
/// 2 log |det a| for a complex one.
template <ParameterScalar S>
double compute_log_jacobian(const Matrix<S>& a) {
  const auto [row_scales, column_scales, lu] = EquilibratedLu<S>(a);
  double sum = 0;
  for (Index i = 0; i < a.rows(); ++i)
    sum += std::log(std::abs(lu.matrixLU()(i, i))) - std::log(row_scales(i)) -
           std::log(column_scales(i));
  return reals_per_scalar<S> * sum;
}

} // namespace nisica::detail
