// Recognizes the channels that are not signals: status codes, markers, counters and clocks.
#pragma once

#include <nisica/io/signals/common.hpp>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace nisica::detail {

/// Whether a channel of this name holds status, trigger or annotation codes.
inline bool is_status_channel(const std::string& name) {
  std::string stem = to_lowercase(name);
  stem.erase(stem.find_last_not_of("0123456789 _") + 1); // as in "STI 014"
  for (const char* known : {"status", "trigger", "trig", "sti", "stim", "marker", "event", "label",
                            "epoch", "annotation", "edf annotation", "bdf annotation"}) {
    if (stem == known || stem == std::string(known) + 's') return true;
  }
  return false;
}

/// The median of the differences between `values` that are `lag` apart, if it is positive, and if
/// `fraction` of them are within `tolerance` times it. Otherwise 0. NaN is no such difference.
inline double find_regular_increment(const std::vector<double>& values, std::size_t lag,
                                     double fraction, double tolerance) {
  if (values.size() <= lag) return 0;
  std::vector<double> differences(values.size() - lag);
  for (std::size_t t = 0; t < differences.size(); ++t)
    differences[t] = std::fmax(values[t + lag] - values[t], -1);
  const auto middle = differences.begin() + std::ssize(differences) / 2;
  std::nth_element(differences.begin(), middle, differences.end());
  const double median = *middle;
  const auto count = std::ranges::count_if(differences, [&](double difference) {
    return std::abs(difference - median) <= tolerance * median;
  });
  return median > 0 &&
                 static_cast<double>(count) >= fraction * static_cast<double>(differences.size())
             ? median
             : 0;
}

/// The step per sample of a clock, or 0 if `values` are none. A clock advances steadily over 32
/// samples, which is longer than its jitter and than a packet of samples with one time stamp. It
/// may have a few gaps.
inline double find_clock_step(const std::vector<double>& values) {
  const std::size_t lag = std::clamp<std::size_t>(values.size() / 8, 1, 32);
  const double step = find_regular_increment(values, lag, 0.9, 0.5) / static_cast<double>(lag);
  if (step == 0) return 0;
  // Without gaps, the ends give the step more precisely.
  const double mean_step =
      (values.back() - values.front()) / static_cast<double>(values.size() - 1);
  return std::abs(mean_step - step) * static_cast<double>(values.size()) <
                     step * static_cast<double>(lag) ||
                 find_regular_increment(values, lag, 1, 0.5) > 0
             ? mean_step
             : step;
}

/// Whether `values` are integers that mostly rise by one constant step, as those of a counter do
/// between its wraps and lost packets.
inline bool is_counter(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return value == std::floor(value); }) &&
         find_regular_increment(values, 1, 0.8, 0) > 0;
}

/// Removes the status channels, counters and clocks of `recording`, with a note for each.
inline void remove_auxiliary_channels(Recording& recording) {
  constexpr Index min_sample_count = 256;     // so that no slow signal is a ramp by chance
  constexpr Index max_sample_count = 1 << 12; // enough to decide
  const Matrix<double> start =
      recording.is_complex() || recording.cols() < min_sample_count
          ? Matrix<double>(recording.rows(), 0)
          : read_block(recording, 0, std::min(recording.cols(), max_sample_count));
  std::vector<Index> kept_indices;
  for (Index index = 0; index < recording.rows(); ++index) {
    const std::string& name = recording.channels.data()[index].name;
    const std::string label = name.empty() ? std::to_string(index) : '\'' + name + '\'';
    const bool is_kept =
        start.cols() == 0 || std::ranges::count(recording.options.kept_channels, name) > 0;
    const std::vector<double> values =
        is_kept ? std::vector<double>()
                : std::vector<double>(start.row(index).begin(), start.row(index).end());
    if (is_status_channel(name)) {
      recording.notes.push_back("Excluded the status channel " + label + '.');
    } else if (is_counter(values)) {
      recording.notes.push_back("Excluded channel " + label + ", whose values are a counter's.");
    } else if (find_clock_step(values) > 0) {
      recording.notes.push_back("Excluded channel " + label + ", whose values are a clock's.");
    } else {
      kept_indices.push_back(index);
    }
  }
  check_argument(!kept_indices.empty(),
                 "the file must have a channel other than status channels, counters and clocks");
  recording.select_channels(kept_indices);
}

} // namespace nisica::detail
