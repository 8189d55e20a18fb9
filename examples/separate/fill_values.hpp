// Finds the samples that hold no signal, whatever a fit makes of them.
#pragma once

#include "recording.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

namespace separate {

/// Returns the largest of the sorted `values` if it is a fill value, such as 9999 for missing data:
/// it is repeated and far from the others, or it is an integer beyond eight times their range. The
/// events of a source are not, since their heights differ.
inline std::optional<double> find_largest_fill_value(const std::vector<double>& values) {
  constexpr double min_repeated_gap = 2; // interquartile ranges; discrete sources have less
  constexpr double min_single_gap = 8;
  const auto count =
      static_cast<std::size_t>(std::ranges::lower_bound(values, values.back()) - values.begin());
  if (count < 4) return {};
  const double gap = values.back() - values[count - 1];
  const double spread = values[3 * count / 4] - values[count / 4];
  const bool is_fill = values.size() - count > 1
                           ? gap > min_repeated_gap * spread
                           : values.back() == std::floor(values.back()) &&
                                 gap > min_single_gap * (values[count - 1] - values[0]);
  return is_fill && spread > 0 ? std::optional(values.back()) : std::nullopt;
}

/// Flags each sample of `signals` (channels x samples) that has a fill value in the real part of a
/// channel.
template <nisica::DataScalar T>
std::vector<bool> flag_filled_samples(const nisica::Matrix<T>& signals) {
  // Each channel's extremes are exact, and its quartiles are from a subsample.
  constexpr Index max_sample_count = 4096;
  struct Extreme {
    double value = -nisica::detail::infinity;
    Index count = 0;
    double next_value = -nisica::detail::infinity;

    void add_value(double x) {
      if (x > value) *this = {x, 0, value};
      if (x == value) ++count;
      if (x < value) next_value = std::max(next_value, x);
    }
  };
  // Two per channel: of its values, and of their negatives.
  std::vector<Extreme> extremes(static_cast<std::size_t>(2 * signals.rows()));
  for (Index t = 0; t < signals.cols(); ++t) {
    for (Index i = 0; i < signals.rows(); ++i) {
      const double value = std::real(signals(i, t));
      if (!std::isfinite(value)) continue;
      extremes[2 * i].add_value(value);
      extremes[2 * i + 1].add_value(-value);
    }
  }
  std::vector<bool> is_filled(static_cast<std::size_t>(signals.cols()));
  for (Index index = 0; const Extreme& extreme : extremes) {
    const Index channel = index / 2;
    const double sign = index++ % 2 == 0 ? 1 : -1;
    if (!std::isfinite(extreme.next_value)) continue;
    std::vector<double> values(extreme.count > 1 ? 2 : 1, extreme.value);
    values.push_back(extreme.next_value);
    for (Index t = 0; t < signals.cols(); t += 1 + signals.cols() / max_sample_count) {
      if (const double value = sign * std::real(signals(channel, t));
          std::isfinite(value) && value < extreme.value)
        values.push_back(value);
    }
    std::ranges::sort(values);
    if (!find_largest_fill_value(values)) continue;
    for (Index t = 0; t < signals.cols(); ++t) {
      if (sign * std::real(signals(channel, t)) == extreme.value) is_filled[t] = true;
    }
  }
  return is_filled;
}

} // namespace separate
