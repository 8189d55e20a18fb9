// Infers from a channel's values how coarsely they were rounded when they were stored.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/kernel/vector_operations.hpp>
#include <nisica/linalg/sorting.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The rounding noise of a float, relative to the root mean square of the values.
inline constexpr double float_noise = 0x1p-25;

/// The step of the uniform grid on which the values lie, or 0 if there is none. To find a grid of L
/// levels there must be several times √L values, so that two of them are on adjacent levels.
inline double estimate_grid_step(std::vector<double> values) {
  constexpr std::size_t min_level_count = 8; // fewer levels are exact data, not rounded data
  sort_values(values);
  std::adjacent_difference(values.begin(), values.end(), values.begin());
  values[0] = 0;
  std::erase(values, 0.0);
  if (values.size() < min_level_count) return 0;
  sort_values(values);
  double step = values[0];
  for (const double difference : values) {
    const double multiple = std::round(difference / step);
    if (std::abs(difference - multiple * step) > 0.1 * step) return 0;
    if (multiple > 1e4) break; // the step is not accurate enough to test larger multiples
    step = difference / multiple;
  }
  return step;
}

/// How far the conversion of text, or a change of units, moves a value relative to its magnitude.
inline constexpr double conversion_error = 2 * std::numeric_limits<double>::epsilon();

/// The root mean square of the spacing, at the `values`, of the numbers with the fewest digits in
/// `base` that hold them all; or 0 if that takes more than `max_digit_count`. The digits count from
/// the first one of each value, or of `min_magnitude` if that is larger.
NISICA_COLD inline double estimate_digit_step(const std::vector<double>& values, double base,
                                              int max_digit_count, double min_magnitude = 0) {
  // Values with fewer digits are exact data, not rounded data.
  double level_count = base == 2 ? 128 : 100;
  const double max_level_count = std::pow(base, max_digit_count - 1);
  double norm = 0;
  for (const double value : values) {
    if (value == 0) continue;
    const double unit = std::pow(
        base, std::floor(std::log2(std::max(std::abs(value), min_magnitude)) / std::log2(base)));
    const double significand = std::abs(value / unit);
    while (std::abs(std::remainder(significand * level_count, 1)) >
           4 * conversion_error * significand * level_count) {
      level_count *= base;
      if (level_count > max_level_count) return 0;
    }
    norm = std::hypot(norm, unit);
  }
  return norm / std::sqrt(values.size()) / level_count;
}

/// Whether the values are floats times one unknown factor. The ratio of any two is then one of
/// 24-bit integers, up to a power of two, which Euclid's algorithm finds. So is a third of all
/// other ratios, so there must be many.
NISICA_COLD inline bool are_scaled_floats(const std::vector<double>& values) {
  constexpr int ratio_count = 32;
  int count = 0;
  for (std::size_t t = 1; t < values.size() && count < ratio_count; ++t) {
    int exponent = 0;
    double a = std::abs(std::frexp(values[t], &exponent));
    double b = std::abs(std::frexp(values[t - 1], &exponent));
    if (a == b || a * b == 0) continue;
    ++count;
    // `b` is the distance of `denominator` times the first value from a multiple of the second.
    for (double previous = 1, denominator = 0; b > conversion_error * denominator;) {
      const double remainder = std::fmod(a, b);
      previous =
          std::exchange(denominator, previous + std::round((a - remainder) / b) * denominator);
      if (denominator > 0x1p25) return false;
      a = std::exchange(b, remainder);
    }
  }
  return count == ratio_count;
}

/// The standard deviation of the values' rounding errors, if they lie on a grid, or have at most
/// the digits of a float or 12 decimal ones; and otherwise 0.
NISICA_COLD inline double estimate_rounding_noise(const std::vector<double>& values) {
  constexpr int max_decimal_digits = 12;
  const double step = std::max(
      {estimate_grid_step(values), estimate_digit_step(values, 10, max_decimal_digits),
       estimate_digit_step(values, 10, max_decimal_digits, measure_magnitudes(values).maximum)});
  double binary_step = estimate_digit_step(values, 2, std::numeric_limits<float>::digits);
  if (binary_step == 0 && are_scaled_floats(values)) {
    for (const double value : values) binary_step = std::hypot(binary_step, value);
    binary_step *= float_noise * std::sqrt(12.0 / static_cast<double>(values.size()));
  }
  return std::max(step, binary_step) / std::sqrt(12);
}

} // namespace nisica::detail
