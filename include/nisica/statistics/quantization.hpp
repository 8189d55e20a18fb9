// Infers from a channel's values how coarsely they were rounded when they were stored.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/sorting.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace nisica::detail {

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

/// Whether every value has at most the 11 significant bits of a half-precision number.
inline bool has_half_precision(const std::vector<double>& values) {
  return std::all_of(values.begin(), values.end(), [](double value) {
    int exponent = 0;
    const double significand = std::ldexp(std::frexp(value, &exponent), 11);
    return significand == std::round(significand);
  });
}

} // namespace nisica::detail
