// The definitions for measure/discrete_entropy.hpp.
#pragma once

#include <nisica/measure/discrete_entropy.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace nisica {
namespace detail {

NISICA_FUNCTION std::vector<Index> count_bins(const Samples<>& samples, double width) {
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

NISICA_FUNCTION double discrete_entropy(const Samples<>& samples, double width,
                                        BiasCorrection correction) {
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
