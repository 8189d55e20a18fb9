// The figures of a separation.
#pragma once

#include "separation.hpp"

#include <common/figure.hpp>

#include <string>
#include <vector>

namespace separate {

struct TraceRows {
  /// The label of the vertical axis, and of each row.
  std::string title;
  std::vector<std::string> labels;
};

/// Plots each row of `excerpt`, the first at the top, scaled to its peak.
example::Figure make_trace_figure(const std::string& name, const TraceRows& rows,
                                  const std::string& caption, const Excerpt& excerpt,
                                  const Separation& separation);

/// Plots the cleaned signals over the given ones. The channels of one unit share a scale.
example::Figure make_cleaning_figure(const TraceRows& rows, const std::string& caption,
                                     const Separation& separation);

example::Figure make_complex_plane_figure(const Excerpt& sources);

/// Plots one source's envelope, mixing weights, spectrum and histogram.
example::Figure make_source_figure(const Separation& separation, Index source,
                                   const std::vector<std::string>& channel_labels);

/// Returns the channel indices by decreasing magnitude of their weights in `source`.
std::vector<Index> sort_channels_by_weight(const Separation& separation, Index source);

/// Returns the labels of the three channels of the largest weights, separated by commas.
std::string format_strongest_channels(const Separation& separation, Index source,
                                      const std::vector<std::string>& channel_labels);

} // namespace separate
