// The definitions for marginal/special.hpp, by Boost.Math.
#pragma once

#include <nisica/marginal/special.hpp>

#include <boost/math/policies/policy.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <boost/math/tools/minima.hpp>
#include <boost/math/tools/roots.hpp>

#include <cmath>

namespace nisica::detail {

using NoPromotion = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

// std::lgamma writes to the global signgam, so it is not thread-safe.
NISICA_FUNCTION double log_gamma(double x) { return boost::math::lgamma(x, NoPromotion{}); }
NISICA_FUNCTION double digamma(double x) { return boost::math::digamma(x, NoPromotion{}); }
NISICA_FUNCTION double trigamma(double x) { return boost::math::trigamma(x, NoPromotion{}); }

NISICA_FUNCTION double minimize_on_log_scale(FunctionRef<double(double)> function, double low,
                                             double high, int bits) {
  const auto evaluate_at_log = [&](double log_x) { return function(std::exp(log_x)); };
  return std::exp(
      boost::math::tools::brent_find_minima(evaluate_at_log, std::log(low), std::log(high), bits)
          .first);
}

NISICA_FUNCTION double find_newton_root(FunctionRef<std::pair<double, double>(double)> function,
                                        double guess, double low, double high) {
  // Convergence is quadratic, so a step below 2⁻²⁶ leaves an error at the rounding level.
  return boost::math::tools::newton_raphson_iterate(function, guess, low, high, 26);
}

} // namespace nisica::detail
