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

/// Mini-batch `index` modulo `count`: one run from each stratum of `count` consecutive runs of
/// `run_length` samples, a multiple of tile_width. Every run is in exactly one mini-batch. Each
/// stratum has a random phase, so that a period in the data does not coincide with the stride.
struct MiniBatch {
  Index index;
  Index count;
  std::int64_t seed;
  Index run_length = tile_width;

  /// The index in the data of this mini-batch's sample `sample`.
  Index get_source_index(Index sample) const {
    const Index stratum = sample / run_length;
    const Index phase = Random(seed, stratum).below(count);
    return (stratum * count + (index + phase) % count) * run_length + sample % run_length;
  }
};

template <DataScalar S>
TileSource<S> select_mini_batch(TileSource<S> tiles, MiniBatch batch) {
  if (batch.count == 1) return tiles;
  const Index full_count = tiles.sample_count / (batch.count * batch.run_length) * batch.run_length;
  tiles.sample_count =
      full_count + std::clamp<Index>(tiles.sample_count - batch.get_source_index(full_count), 0,
                                     batch.run_length);
  tiles.effective_count = 0;
  tiles.make_reader = [batch, make_reader = std::move(tiles.make_reader)] {
    return
        [batch, read = make_reader()](Index first) { return read(batch.get_source_index(first)); };
  };
  return tiles;
}

} // namespace nisica::detail
