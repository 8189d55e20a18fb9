// The complete analysis of the images, in either gray or color.
#pragma once

#include "figure_data.hpp"
#include "metrics.hpp"

#include <common/progress.hpp>

#include <string>
#include <vector>

namespace redundancy {

/// Statistics over the repeats. The standard deviation is NaN for a single repeat.
struct RepeatStatistics {
  double mean = 0;
  double standard_deviation = 0;

  explicit RepeatStatistics(const Values& values);
};

/// Entropy minus the pixels' entropy, in bits per component, at each patch size.
struct PatchSizeSweep {
  Values sides;
  Values random;
  Values ica;

  /// Returns 100 (ICA − RND) / (ICA − PIX) at each patch size.
  Values compute_gain_percent() const { return 100 * (ica - random).cwiseQuotient(ica); }
};

struct Analysis {
  bool is_gray = false;
  Index dimension_count = 0;
  std::vector<Metrics> repeats{};
  /// Both are empty with --tables-only.
  FigureData figure_data{};
  PatchSizeSweep sweep{};

  /// Returns the key in results.json and in file names.
  std::string get_key() const { return is_gray ? "gray" : "color"; }
  std::string get_title() const { return is_gray ? "Gray" : "Color"; }
  /// Returns the named metric of each repeat.
  Values operator[](const std::string& metric_name) const;
};

using Analyses = std::vector<Analysis>;

Analysis run_analysis(const Images& images, const Options& options, example::ProgressLog& progress);

} // namespace redundancy
