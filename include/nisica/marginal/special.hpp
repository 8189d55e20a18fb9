// Scalar special functions and solvers for a model's parameters. None is called per sample.
#pragma once

#include <boost/math/policies/policy.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <boost/math/tools/minima.hpp>
#include <boost/math/tools/roots.hpp>

#include <cmath>
#include <concepts>
#include <numbers>

namespace nisica::detail {

using NoPromotion = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

// std::lgamma writes to the global signgam, so it is not thread-safe.
[[gnu::noinline]] inline double log_gamma(double x) {
  return boost::math::lgamma(x, NoPromotion{});
}
inline double digamma(double x) { return boost::math::digamma(x, NoPromotion{}); }
inline double trigamma(double x) { return boost::math::trigamma(x, NoPromotion{}); }

/// exp(−x) Iₙ(x) for n = 0 or 1. Iₙ itself overflows above x = 713, and Boost has no scaled form.
inline double scaled_bessel_i(int order, double x) {
  // The power series for use_power_series x, and Hankel's expansion for large x (DLMF 10.25.2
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
template <std::invocable<double> Function>
double minimize_on_log_scale(const Function& function, double low, double high, int bits) {
  const auto evaluate_at_log = [&](double log_x) { return function(std::exp(log_x)); };
  return std::exp(
      boost::math::tools::brent_find_minima(evaluate_at_log, std::log(low), std::log(high), bits)
          .first);
}

/// Returns the root in [low, high] of a monotonic function, by Newton's method from `guess`.
/// `function(x)` returns the std::pair of its value and derivative.
template <std::invocable<double> Function>
double find_newton_root(const Function& function, double guess, double low, double high) {
  // Convergence is quadratic, so a step below 2⁻²⁶ leaves an error at the rounding level.
  return boost::math::tools::newton_raphson_iterate(function, guess, low, high, 26);
}

} // namespace nisica::detail
