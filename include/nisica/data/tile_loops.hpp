// The library's loops over tiles. Every pass over the data is one of them, so real and complex,
// in-memory, streamed and distributed data share one implementation.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/tile_source.hpp>
#include <nisica/data/traits.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/kernel/transpose.hpp>
#include <nisica/parallel/execution_context.hpp>
#include <nisica/parallel/partition.hpp>
#include <nisica/parallel/reduction.hpp>

#include <algorithm>
#include <concepts>
#include <functional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// What one thread does in a pass.
template <DataScalar S>
struct TileConsumer {
  virtual ~TileConsumer() = default;
  virtual void consume_tile(Tile<S> tile, Index first) = 0;
  /// Called after the last tile of the range `range_index`.
  virtual void finish_range(Index /*range_index*/) {}
};

template <DataScalar S>
void consume_tiles(const ExecutionContext& context, const TileSource<S>& tiles,
                   const std::vector<Range>& ranges,
                   const std::function<std::unique_ptr<TileConsumer<S>>()>& make_consumer) {
  context.for_each_with_workspace(std::ssize(ranges), [&] {
    return [&, read = tiles.make_reader(), consumer = make_consumer()](Index range_index) {
      const Range range = ranges[static_cast<std::size_t>(range_index)];
      for (Index first = range.first; first < range.last; first += tile_width)
        consumer->consume_tile(read(first), first);
      consumer->finish_range(range_index);
    };
  });
}

/// Calls `function(tile, first)` for each of this rank's tiles, where `first` is the index of the
/// tile's first sample. Each thread gets its own `function` from `make_function()`. `cost` is that
/// of `function` per sample, as for a Partition.
template <DataScalar S, std::invocable MakeFunction>
void map_tiles(const ExecutionContext& context, const TileSource<S>& tiles, Index cost,
               const MakeFunction& make_function) {
  struct Consumer final : TileConsumer<S> {
    std::invoke_result_t<MakeFunction> function;

    explicit Consumer(const MakeFunction& make) : function(make()) {}
    void consume_tile(Tile<S> tile, Index first) override { function(tile, first); }
  };
  consume_tiles<S>(context, tiles, context.split_samples(tiles.sample_count, tiles.cost + cost),
                   [&] { return std::make_unique<Consumer>(make_function); });
}

/// As map_tiles, but calls `function(samples, sample_count, first)` with each tile's samples as
/// they are stored, for kernels that need no transposition or do their own.
template <SampleSource Source, std::invocable MakeFunction, class S = typename Source::Scalar>
void map_sample_blocks(const ExecutionContext& context, const Source& source, Index cost,
                       const MakeFunction& make_function) {
  const std::vector<Range> ranges = context.split_samples(source.cols(), cost);
  context.for_each_with_workspace(std::ssize(ranges), [&] {
    return [&, function = make_function(), buffer = Matrix<S>()](Index range_index) mutable {
      const Range range = ranges[static_cast<std::size_t>(range_index)];
      for (Index first = range.first; first < range.last; first += tile_width) {
        const Index count = std::min(tile_width, range.last - first);
        if constexpr (InMemory<Source>) {
          const View<S> view = source.get_view(first, count);
          function(StridedView<S>{view.data(), view.rowStride(), view.colStride()}, count, first);
        } else {
          buffer.resize(source.rows(), count);
          source.read(first, Block<S>(buffer));
          function(StridedView<S>{buffer.data(), 1, buffer.rows()}, count, first);
        }
      }
    };
  });
}

/// Whether the samples that map_sample_blocks passes have a channel_stride of 1.
template <SampleSource Source>
bool has_adjacent_channels(const Source& source) {
  if constexpr (InMemory<Source>) return source.get_view(0, 0).rowStride() == 1;
  return true;
}

/// Sums statistics of tiles. `extract_sum` returns the partial result since its previous call, as
/// parallel/reduction.hpp describes it.
template <class A, class S>
concept TileAccumulator = requires(A& accumulator, Tile<S> tile, Index first) {
  accumulator.add_tile(tile, first);
  accumulator.extract_sum();
};

/// Reduces all ranks' tiles, in one collective, with one `make_accumulator()` per thread. The
/// result has the same bits on any thread count. An exception on one rank is thrown on all.
template <DataScalar S, std::invocable MakeAccumulator,
          TileAccumulator<S> Accumulator = std::invoke_result_t<MakeAccumulator>>
auto reduce_tiles(const ExecutionContext& context, const TileSource<S>& tiles, Index cost,
                  const MakeAccumulator& make_accumulator) {
  using Sums = decltype(std::declval<Accumulator&>().extract_sum());
  struct Consumer final : TileConsumer<S> {
    Accumulator accumulator;
    OrderedReduction<Sums>& total;

    Consumer(const MakeAccumulator& make, OrderedReduction<Sums>& reduction)
        : accumulator(make()), total(reduction) {}
    void consume_tile(Tile<S> tile, Index first) override { accumulator.add_tile(tile, first); }
    void finish_range(Index index) override { total.add_term(index, accumulator.extract_sum()); }
  };
  const auto reduce = [&] {
    const Partition partition(tiles.sample_count, tiles.cost + cost);
    OrderedReduction<Sums> total(partition.size());
    consume_tiles<S>(context, tiles, partition.list_ranges(),
                     [&] { return std::make_unique<Consumer>(make_accumulator, total); });
    return reduce_over_ranks(context.get_communicator(), total.extract_sum(), tiles.sample_count);
  };
  return context.get_communicator().call_with_error_propagation(reduce);
}

/// This rank's tiles as one matrix.
template <DataScalar S>
Matrix<S> collect_tiles(const ExecutionContext& context, const TileSource<S>& tiles) {
  Matrix<S> result = allocate_matrix<S>(tiles.row_count, tiles.sample_count);
  map_tiles(context, tiles, 10 * tiles.row_count, [&] {
    return
        [&](Tile<S> tile, Index first) { store_tile(tile, result.data() + first * tile.rows()); };
  });
  return result;
}

/// `count` of a source's samples, from index `first` on, as one matrix.
template <SampleSource Source, class S = typename Source::Scalar>
Matrix<S> read_columns(const ExecutionContext& context, const Source& source, Index first,
                       Index count) {
  Matrix<S> result = allocate_matrix<S>(source.rows(), count);
  context.for_each_range(count, 20 * source.rows(), [&](Range range) {
    source.read(first + range.first, Block<S>(result.middleCols(range.first, range.size())));
  });
  return result;
}

} // namespace nisica::detail
