// The definitions for statistics/histogram.hpp.
#pragma once

#include <nisica/statistics/histogram.hpp>

#include <algorithm>

namespace nisica {

NISICA_FUNCTION Histogram histogram(const Samples<>& samples, HistogramOptions options) {
  constexpr Index max_bin_count = 10'000'000;
  detail::check_finite_samples<double>("histogram", samples);
  auto& [bin_count, low, high] = options;
  detail::check_argument(bin_count > 0 && bin_count <= max_bin_count,
                         "histogram: HistogramOptions::bins = ", bin_count,
                         " must be between 1 and ", max_bin_count);
  if (low == 0 && high == 0) {
    low = samples.minCoeff();
    high = samples.maxCoeff();
  }
  const double width = (high - low) / static_cast<double>(bin_count);
  const double inverse_width = 1 / width;
  detail::check_argument(
      inverse_width > 0 && std::isfinite(inverse_width), "histogram: the range [", low, ", ", high,
      "] must have a positive, finite width; set HistogramOptions::low and high");
  Vector<double> counts = detail::make_constant_vector(bin_count, 0);
  for (const double y : samples) {
    if (y >= low && y <= high)
      ++counts(std::min(static_cast<Index>((y - low) * inverse_width), bin_count - 1));
  }
  const auto get_center = [&](Index i) {
    return options.low + (static_cast<double>(i) + 0.5) * width;
  };
  const auto get_density = [&](Index i) {
    return counts(i) / static_cast<double>(samples.size()) / width;
  };
  return {detail::make_vector(bin_count, get_center), counts,
          detail::make_vector(bin_count, get_density), width};
}

} // namespace nisica
