// Finds the samples that hold a fill value, such as −9999 for missing data, or the limit of a
// saturated channel. Unlike the tail of an output, they may be any fraction of the data.
#pragma once

#include <nisica/data/subsample.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/outliers/proposal.hpp>
#include <nisica/statistics/robust_scale.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A value that one channel's real part takes repeatedly.
struct FillValue {
  Index channel;
  double value;
  /// From the median of the other values, in units of their interquartile range.
  double distance;
};

/// The most frequent of `values`, if it is a point mass in continuous data.
[[gnu::noinline]] inline std::optional<FillValue> find_fill_value(Index channel,
                                                                  std::vector<double> values) {
  const Index count = std::ssize(values);
  sort_values(values);
  auto mode = std::pair(values.begin(), values.begin());
  Index distinct_count = 0;
  for (auto first = values.begin(); first != values.end(); ++distinct_count) {
    const auto last = std::upper_bound(first, values.end(), *first);
    if (last - first > mode.second - mode.first) mode = {first, last};
    first = last;
  }
  const Index mode_count = mode.second - mode.first;
  constexpr Index min_excess = 8; // over the mean multiplicity of the other values
  if (distinct_count < 2 || mode_count * (distinct_count - 1) < min_excess * (count - mode_count))
    return std::nullopt;
  const double value = *mode.first;
  values.erase(mode.first, mode.second);
  const auto [median, deviation] = estimate_robust_scale<double>(values);
  const double distance = std::abs(value - median) / (2 * deviation);
  return FillValue{channel, value, distance};
}

/// The samples with a fill value in any channel.
template <ParameterScalar S>
NISICA_COLD Proposal propose_filled_samples(const WhitenedData<S>& data) {
  constexpr Index sample_count = 256; // enough to find a value that 3% of the samples have
  const AnySource<S>& source = data.get_source();
  const Matrix<S> samples = draw_subsample(data.get_context(), source, sample_count, 0);
  std::vector<FillValue> fills;
  for (Index i = 0; i < samples.rows(); ++i) {
    // The scale keeps squares from overflowing, and is exact.
    const double scale = data.get_whitener().channels.scale(i);
    std::vector<double> values(static_cast<std::size_t>(samples.cols()));
    for (Index t = 0; double& value : values) value = scale * std::real(samples(i, t++));
    if (auto fill = find_fill_value(i, std::move(values))) {
      fill->value /= scale;
      fills.push_back(*fill);
    }
  }
  // Sources with point masses have one in common, which every channel shows.
  const bool is_common = std::ssize(fills) == samples.rows();
  const double min_distance = is_common ? isolation_ratio : 0;
  std::erase_if(fills, [&](const FillValue& fill) {
    return !(fill.distance > min_distance && std::isfinite(fill.distance));
  });
  if (fills.empty()) return {};

  std::vector<char> is_filled(static_cast<std::size_t>(source.cols()));
  map_tiles(data.get_context(), source.get_tiles(), std::ssize(fills), [&] {
    return [&](Tile<S> x, Index first) {
      for (const FillValue& fill : fills) {
        for (Index t = 0; t < x.samples(); ++t) {
          if (std::real(S(x(fill.channel, t))) == fill.value) is_filled[first + t] = 1;
        }
      }
    };
  });
  const bool is_isolated = std::all_of(fills.begin(), fills.end(), [](const FillValue& fill) {
    return fill.distance > isolation_ratio;
  });
  const bool is_missing = std::ssize(fills) == samples.rows();
  return {.samples = list_samples_above(is_filled, 0),
          .is_isolated = is_isolated,
          .is_missing = is_missing};
}

} // namespace nisica::detail
