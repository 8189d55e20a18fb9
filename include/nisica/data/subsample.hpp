// Seeded subsamples, stratified so that every part of a recording is represented.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/tile_source.hpp>

#include <algorithm>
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

/// At most `max_count` individual samples of all ranks' data, the same on every rank.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> draw_subsample(const ExecutionContext& context,
                                           const AnySource<S>& source, Index max_count,
                                           std::int64_t seed) {
  const auto local_count = static_cast<double>(source.cols());
  const std::vector<double> counts = context.get_communicator().gather({&local_count, 1});
  const auto count_before = [&](Index rank) {
    return static_cast<Index>(std::accumulate(counts.begin(), counts.begin() + rank, 0.0));
  };
  const Index total_count = count_before(std::ssize(counts));
  const Index offset = count_before(context.get_communicator().get_rank());
  check_not_empty(context.get_function_name(), source.rows(), total_count);
  const StratifiedSample sample{total_count, std::min(total_count, max_count), seed};
  std::vector<Index> indices;
  for (Index stratum = 0; stratum < sample.size; ++stratum) {
    const Index index = sample.get_population_index(stratum) - offset;
    if (index >= 0 && index < source.cols()) indices.push_back(index);
  }
  return gather_columns(context, source.read_samples(indices));
}

NISICA_PRECOMPILE(draw_subsample);

} // namespace nisica::detail
