// Disjoint parts of a sequence of tiles: consecutive slices, and interleaved mini-batches.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/data/tile_source.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace nisica::detail {

/// At most `max_count` samples from index `first` on. Both must be multiples of tile_width.
template <DataScalar S>
TileSource<S> slice_tiles(TileSource<S> tiles, Index first, Index max_count) {
  tiles.sample_count = std::min(max_count, tiles.sample_count - first);
  tiles.effective_count = 0;
  tiles.make_reader = [first, make_reader = std::move(tiles.make_reader)] {
    return [first, read = make_reader()](Index index) { return read(first + index); };
  };
  return tiles;
}

/// Mini-batch `batch_index` modulo `batch_count`: one run from each stratum of `batch_count`
/// consecutive runs of `run_length` samples, a multiple of tile_width. Every run is in exactly one
/// mini-batch. Each stratum has a random phase, so that a period in the data does not coincide with
/// the stride.
template <DataScalar S>
TileSource<S> select_mini_batch(TileSource<S> tiles, Index batch_index, Index batch_count,
                                std::int64_t seed, Index run_length = tile_width) {
  if (batch_count == 1) return tiles;
  const auto get_first_sample = [=](Index stratum) {
    const Index phase = Random(seed, stratum).below(batch_count);
    return (stratum * batch_count + (batch_index + phase) % batch_count) * run_length;
  };
  const Index full_stratum_count = tiles.sample_count / (batch_count * run_length);
  tiles.sample_count =
      full_stratum_count * run_length +
      std::clamp<Index>(tiles.sample_count - get_first_sample(full_stratum_count), 0, run_length);
  tiles.effective_count = 0;
  tiles.make_reader = [=, make_reader = std::move(tiles.make_reader)] {
    return [=, read = make_reader()](Index first) {
      return read(get_first_sample(first / run_length) + first % run_length);
    };
  };
  return tiles;
}

} // namespace nisica::detail
