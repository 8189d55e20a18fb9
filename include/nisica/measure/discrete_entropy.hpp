// The entropy of a variable that is rounded to multiples of a width.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/statistics/samples.hpp>
#include <nisica/statistics/sort.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace nisica {

enum class BiasCorrection {
  none,        ///< The plug-in estimate, which is biased low when bins have few samples.
  miller_madow ///< Adds (occupied bins − 1) / 2N.
};

namespace detail {

inline void check_bin_width(const char* function_name, double width, double max_magnitude) {
  check_argument(width > 0 && std::isfinite(width), function_name, ": width = ", width,
                 " must be positive and finite");
  check_argument(max_magnitude / width < 0x1p52, function_name, ": width = ", width,
                 " must exceed the precision of max |sample| = ", max_magnitude);
}

/// Returns the number of samples that round to each multiple of `width`. Empty bins may be omitted.
inline std::vector<Index> count_bins(const Samples<>& samples, double width) {
  const double minimum = samples.minCoeff();
  const double maximum = samples.maxCoeff();
  check_bin_width("discrete_entropy", width, std::max(-minimum, maximum));
  const double first_bin = std::rint(minimum / width);
  const double bin_count = std::rint(maximum / width) - first_bin + 1;
  Vector<double> bins = (samples / width).array().rint(); // vectorized, unlike the count
  std::vector<Index> counts;
  if (bin_count <= 16 * static_cast<double>(samples.size())) {
    counts.resize(static_cast<std::size_t>(bin_count));
    for (const double bin : bins)
      ++counts[static_cast<std::size_t>(static_cast<Index>(bin - first_bin))];
    return counts;
  }
  bins = sort_samples(bins);
  for (Index i = 0; i < bins.size(); ++i) {
    if (i == 0 || bins(i) != bins(i - 1)) counts.push_back(0);
    ++counts.back();
  }
  return counts;
}

} // namespace detail

/// Returns the entropy, in nats, of `samples` (N values) rounded to multiples of `width`; use 1 for
/// integers. Throws InvalidInput if they are empty or not finite, or if `width` is not positive or
/// is below their precision.
inline double discrete_entropy(const Samples<>& samples, double width,
                               BiasCorrection correction = BiasCorrection::none) {
  detail::check_finite_samples<double>("discrete_entropy", samples);
  const auto sample_count = static_cast<double>(samples.size());
  double entropy = 0;
  double occupied_count = 0;
  for (const Index count : detail::count_bins(samples, width)) {
    if (count == 0) continue;
    const double fraction = static_cast<double>(count) / sample_count;
    entropy -= fraction * std::log(fraction);
    ++occupied_count;
  }
  return correction == BiasCorrection::none ? entropy
                                            : entropy + (occupied_count - 1) / (2 * sample_count);
}

} // namespace nisica
