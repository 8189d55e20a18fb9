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
  Vector<double> counts = Vector<double>::Zero(bin_count);
  for (const double y : samples) {
    if (y >= low && y <= high)
      ++counts(std::min(static_cast<Index>((y - low) * inverse_width), bin_count - 1));
  }
  return {Vector<double>::LinSpaced(bin_count, low + width / 2, high - width / 2), counts,
          counts / static_cast<double>(samples.size()) / width, width};
}

} // namespace nisica
