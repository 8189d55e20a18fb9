// Finds the samples that hold a fill value, such as −9999 for missing data, or the limit of a
// saturated channel. Unlike the tail of an output, they may be any fraction of the data.
#pragma once

#include <nisica/data/subsample.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/statistics/non_gaussianity.hpp>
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
  /// Its fraction of the samples.
  double fraction;
};

/// The most frequent of `values`, if it is at least 2% of them, and further from the median of the
/// others than 8 times their 85th percentile of that distance. The others must be continuous data.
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
  if (mode_count < 2 || 50 * mode_count < count || distinct_count < 16) return std::nullopt;
  const double value = *mode.first;
  values.erase(mode.first, mode.second);
  const auto [median, squared_radius] = estimate_robust_scale<double>(values);
  if (!(std::abs(value - median) > 8 * std::sqrt(squared_radius))) return std::nullopt;
  return FillValue{channel, value, static_cast<double>(mode_count) / static_cast<double>(count)};
}

/// Whether an output is close to two-valued, as one that follows a fill value is. The limits lie
/// beyond the Laplace, uniform and half-normal distributions.
inline bool is_two_valued(const NonGaussianity& shape) {
  return shape.get_ignored_fraction() > 0.01 || shape.get_odd_excess() > 0.15 ||
         shape.get_mean_kernel() > 0.785 || shape.get_mean_kernel() < 0.635;
}

/// This rank's samples with a fill value in any channel. `screening` describes a fit's outputs.
template <ParameterScalar S>
NISICA_COLD std::vector<Index> find_filled_samples(const WhitenedData<S>& data,
                                                   const std::vector<NonGaussianity>& screening) {
  if (screening.size() < 2 || std::none_of(screening.begin(), screening.end(), is_two_valued))
    return {};
  const AnySource<S>& source = data.get_source();
  const Matrix<S> samples = draw_subsample(data.get_context(), source, 400, 0);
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
  // A value that dominates only some channels is the resting level of unmixed sparse sources.
  if (std::ssize(fills) < samples.rows())
    std::erase_if(fills, [](const FillValue& fill) { return fill.fraction > 0.5; });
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
  std::vector<Index> indices;
  for (Index t = 0; t < source.cols(); ++t) {
    if (is_filled[t] != 0) indices.push_back(t);
  }
  return indices;
}

} // namespace nisica::detail
