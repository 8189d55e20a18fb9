// Seeded subsamples, stratified so that every part of a recording is represented.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/tile_source.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace nisica::detail {

/// One random item from each of `size` equal strata of a population.
struct StratifiedSample {
  Index population_size;
  Index size;
  std::int64_t seed;

  Index get_population_index(Index stratum) const {
    const Index first = stratum * population_size / size;
    const Index last = (stratum + 1) * population_size / size;
    return first + Random(seed, stratum).below(last - first);
  }
};

/// One in `stride` of the runs of `run_length` full tiles, or all tiles if `stride` is 1.
template <DataScalar S>
[[gnu::noinline]] TileSource<S> subsample_tiles(TileSource<S> tiles, double stride,
                                                std::int64_t seed, Index run_length = 1) {
  if (stride == 1) return tiles;
  const Index width = run_length * tile_width;
  const Index run_count = tiles.sample_count / width;
  const StratifiedSample sample{run_count,
                                static_cast<Index>(static_cast<double>(run_count) / stride), seed};
  tiles.sample_count = sample.size * width;
  tiles.make_reader = [sample, width, make_reader = std::move(tiles.make_reader)] {
    return [sample, width, read = make_reader()](Index first) {
      return read(sample.get_population_index(first / width) * width + first % width);
    };
  };
  return tiles;
}

/// This rank's part of a StratifiedSample of at most `max_count` of all ranks' samples. A weighted
/// sample stands for adjacent copies, in proportion to its weight, and so may be drawn repeatedly.
[[gnu::noinline]] inline std::vector<Index> draw_indices(const ExecutionContext& context,
                                                         const SourceAccess& source,
                                                         Index max_count, std::int64_t seed) {
  const SampleWeights& weights = source.weights;
  const Index local_count = source.get_sample_count();
  const double copies_per_weight =
      weights.is_present
          ? static_cast<double>(weights.copy_count) / static_cast<double>(weights.effective_count)
          : 1;
  const double local_copies = weights.is_present ? copies_per_weight * weights.local_total
                                                 : static_cast<double>(local_count);
  const std::vector<double> counts = context.get_communicator().gather({&local_copies, 1});
  const auto count_before = [&](Index rank) {
    return std::accumulate(counts.begin(), counts.begin() + rank, 0.0);
  };
  const Index total_count = std::llround(count_before(std::ssize(counts)));
  const double offset = count_before(context.get_communicator().get_rank());
  check_not_empty(context.get_function_name(), source.row_count, total_count);
  const StratifiedSample sample{total_count, std::min(total_count, max_count), seed};
  std::vector<Index> indices;
  Index index = -1;
  double visited_copies = 0;
  for (Index stratum = 0; stratum < sample.size; ++stratum) {
    const double position =
        static_cast<double>(sample.get_population_index(stratum)) + 0.5 - offset;
    if (position <= 0 || position > local_copies) continue;
    if (!weights.is_present) index = static_cast<Index>(position);
    while (weights.is_present && visited_copies < position && index + 1 < local_count)
      visited_copies += copies_per_weight * source.get_weight(++index);
    indices.push_back(index);
  }
  return indices;
}

/// At most `max_count` unweighted samples that represent all ranks' data, the same on every rank.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> draw_subsample(const ExecutionContext& context,
                                           const AnySource<S>& source, Index max_count,
                                           std::int64_t seed) {
  return gather_columns(
      context, source.read_samples(draw_indices(context, source.get_access(), max_count, seed)));
}

NISICA_PRECOMPILE(draw_subsample);

} // namespace nisica::detail
