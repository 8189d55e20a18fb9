// The result of a check, and the comparison of a derivative with finite differences.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <ostream>
#include <string_view>

namespace nisica {

/// The comparison with the largest error. It converts to true if that is within the tolerance.
struct [[nodiscard]] CheckResult {
  double tolerance = 0;
  /// The property that was compared.
  std::string_view claim = {};
  /// The relative error.
  double error = 0;
  double actual = 0;
  double expected = 0;

  explicit operator bool() const { return error <= tolerance; }
};

inline std::ostream& operator<<(std::ostream& out, const CheckResult& result) {
  return out << (result ? "passed: " : "FAILED: ") << result.claim << " (actual " << result.actual
             << ", expected " << result.expected << ")\n";
}

namespace detail {

/// An expected value, with the scales that define the error of a comparison against it.
struct ExpectedValue {
  double value = 0;
  /// The error is relative to the larger of |value| and this.
  double min_scale = 1;
  /// The rounding error of `value`, which is not counted.
  double uncertainty = 0;
};

/// Stores the comparison in `result` if its error is the largest so far. NaN counts as largest.
inline void record_comparison(CheckResult& result, std::string_view claim, double actual,
                              const ExpectedValue& expected) {
  const double excess = std::abs(actual - expected.value) - expected.uncertainty;
  const double error =
      excess <= 0 ? 0 : excess / std::max(std::abs(expected.value), expected.min_scale);
  if (!std::isnan(result.error) && !(error < result.error))
    result = {result.tolerance, claim, error, actual, expected.value};
}

template <std::invocable<double> Function>
auto compute_central_difference(const Function& function, double step) -> decltype(function(step)) {
  return (function(step) - function(-step)) / (2 * step);
}

/// Returns the derivative of `function` at 0, by a central difference of `step`. The scales are
/// proportional to the function, so a check does not depend on its units: `min_scale` is the secant
/// slope over `secant_step`, which is nonzero at a stationary point too, and the rounding error is
/// that of values of at least `min_magnitude`.
template <std::invocable<double> Function>
ExpectedValue estimate_derivative(const Function& function, double step, double secant_step,
                                  double min_magnitude = 0) {
  constexpr double relative_rounding_error = 16 * std::numeric_limits<double>::epsilon();
  const double center = function(0.0);
  double secant_slope = 0;
  for (const double offset : {-secant_step, secant_step}) {
    const double slope = std::abs(function(offset) - center) / secant_step;
    if (std::isfinite(slope)) secant_slope = std::max(secant_slope, slope);
  }
  return {compute_central_difference(function, step), secant_slope,
          relative_rounding_error * std::max(std::abs(center), min_magnitude) / step};
}

} // namespace detail
} // namespace nisica
