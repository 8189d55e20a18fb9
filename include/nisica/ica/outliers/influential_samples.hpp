// Proposes the few samples that each hold much of the variance in some direction. Among heartbeats
// or blinks they need not be the most distant ones, but no sample of those has such a leverage.
#pragma once

#include <nisica/data/context.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/outliers/proposal.hpp>

#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A sample's leverage is its weight times |z|² / N, at most 1. If any is above 1/4, this proposes
/// those above the first gap of a factor of 4.
template <ParameterScalar S>
NISICA_COLD Proposal propose_influential_samples(const WhitenedData<S>& data) {
  constexpr Index octave_count = 8; // a direction shared by more samples is left to the other rules
  const Index n = data.get_component_count();
  const TileSource<SinglePrecision<S>> z =
      data.get_rounded_outputs(make_identity<S>(n), data.get_passes().select_full_pass());
  const double unit = std::ldexp(static_cast<double>(data.get_sample_count()), -octave_count);
  std::vector<char> octaves(static_cast<std::size_t>(z.sample_count));
  map_tiles(data.get_context(), z, 10 * n, [&] {
    return [&](Tile<SinglePrecision<S>> tile, Index first) {
      for (Index t = 0; t < tile.samples(); ++t) {
        double square = 0;
        for (Index row = 0; row < n; ++row) square += Eigen::numext::abs2(tile(row, t));
        square *= tile.get_weights()[t];
        if (square > unit)
          octaves[first + t] =
              static_cast<char>(std::fmin(1 + std::log2(square / unit), octave_count));
      }
    };
  });
  Vector<double> counts = make_constant_vector(octave_count + 1, 0);
  for (const char octave : octaves) ++counts.data()[static_cast<unsigned char>(octave)];
  counts = reduce_local_sums(data.get_context(), std::move(counts), 0).sums;
  Index last = octave_count;
  while (last > 0 && counts(last) + counts(last - 1) > 0) --last;
  if (last == 0) return {};
  return {
      .samples = list_samples_above(octaves, last), .is_isolated = true, .is_influential = true};
}

} // namespace nisica::detail
