// The inverse and the determinant of a square matrix, for any scaling of its rows and columns.
#pragma once

#include <nisica/core/matrix.hpp>

#include <cmath>

namespace nisica::detail {

/// Returns the power of two that scales `magnitude` into [1, 2), or 1 unless it is a normal number.
inline double get_power_of_two_scale(double magnitude) {
  return std::isnormal(magnitude) ? std::ldexp(1.0, -std::ilogb(magnitude)) : 1.0;
}

template <ParameterScalar S>
Matrix<S> invert_matrix(const Matrix<S>& a);

/// Returns the log-Jacobian of x → a x as a map of real vectors: log |det a| for a real matrix, and
/// 2 log |det a| for a complex one.
template <ParameterScalar S>
double compute_log_jacobian(const Matrix<S>& a);

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/linalg/impl/lu.hpp>
#endif
