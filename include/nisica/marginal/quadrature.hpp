// Numerical integration of densities.
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/core/linkage.hpp>

namespace nisica::detail {

/// Returns the integral over (lower, upper) ∩ (e⁻⁶⁰, e⁶⁰). Substituting t = log y handles any
/// scale, a pole at zero, and heavy tails. An adaptive rule misses a peak between its initial
/// nodes, so it is applied to each panel of `panel_width` in t.
NISICA_FUNCTION double integrate_on_log_scale(FunctionRef<double(double)> function, double lower,
                                              double upper, double panel_width);

/// Returns the integral over (e⁻²⁰, e²⁰) of a smooth function, to about four digits.
NISICA_FUNCTION double integrate_roughly(FunctionRef<double(double)> function);

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/marginal/impl/quadrature.hpp>
#endif
