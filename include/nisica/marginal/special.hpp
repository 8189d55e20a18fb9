// Scalar special functions and solvers for a model's parameters. None is called per sample.
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/core/linkage.hpp>

#include <cmath>
#include <numbers>
#include <utility>

namespace nisica::detail {

NISICA_FUNCTION double log_gamma(double x);
NISICA_FUNCTION double digamma(double x);
NISICA_FUNCTION double trigamma(double x);

/// exp(−x) Iₙ(x) for n = 0 or 1. Iₙ itself overflows above x = 713, and Boost has no scaled form.
inline double scaled_bessel_i(int order, double x) {
  // The power series for small x, and Hankel's expansion for large x (DLMF 10.25.2
  // and 10.40.1).
  const bool use_power_series = x < 25;
  double term = use_power_series ? std::exp(-x) * std::pow(x / 2, order)
                                 : 1 / std::sqrt(2 * std::numbers::pi * x);
  double sum = term;
  for (int k = 1; std::abs(term) > 1e-17 * sum; ++k) {
    term *= use_power_series ? x * x / (4 * k * (k + order))
                             : ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
    sum += term;
  }
  return sum;
}

/// Returns the minimizer of `function` in [low, high], for low > 0, by Brent's method in log x,
/// with a precision of about `bits` bits.
NISICA_FUNCTION double minimize_on_log_scale(FunctionRef<double(double)> function, double low,
                                             double high, int bits);

/// Returns the root in [low, high] of a monotonic function, by Newton's method from `guess`.
/// `function(x)` returns the std::pair of its value and derivative.
NISICA_FUNCTION double find_newton_root(FunctionRef<std::pair<double, double>(double)> function,
                                        double guess, double low, double high);

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/marginal/impl/special.hpp>
#endif
