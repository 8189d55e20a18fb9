// The definitions for marginal/quadrature.hpp, by Boost.Math.
#pragma once

#include <nisica/marginal/quadrature.hpp>

#include <boost/math/quadrature/gauss_kronrod.hpp>
#include <boost/math/quadrature/trapezoidal.hpp>

#include <algorithm>
#include <cmath>

namespace nisica::detail {

NISICA_FUNCTION double integrate_on_log_scale(FunctionRef<double(double)> function, double lower,
                                              double upper, double panel_width) {
  if (upper <= 0) return 0;
  const double begin = std::log(std::max(lower, std::exp(-60.0)));
  const double end = std::min(std::log(upper), 60.0);
  const auto integrand = [&](double t) { return function(std::exp(t)) * std::exp(t); };
  double sum = 0;
  for (int panel = 0; begin + panel * panel_width < end; ++panel) {
    sum += boost::math::quadrature::gauss_kronrod<double, 15>::integrate(
        integrand, begin + panel * panel_width, std::min(begin + (panel + 1) * panel_width, end),
        /*max_depth*/ 8);
  }
  return sum;
}

NISICA_FUNCTION double integrate_roughly(FunctionRef<double(double)> function) {
  return boost::math::quadrature::trapezoidal(
      [&](double t) { return function(std::exp(t)) * std::exp(t); }, -20.0, 20.0,
      /*tolerance*/ 1e-4);
}

} // namespace nisica::detail
