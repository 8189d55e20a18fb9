// The library's loops over tiles. Every pass over the data is one of them, so real and complex,
// in-memory, streamed and distributed data share one implementation.
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/tile_source.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/kernel/transpose.hpp>
#include <nisica/parallel/execution_context.hpp>
#include <nisica/parallel/partition.hpp>
#include <nisica/parallel/reduction.hpp>

#include <algorithm>
#include <concepts>
#include <memory>
#include <utility>

namespace nisica::detail {

/// A partial result of any type.
struct AnySums {
  virtual ~AnySums() = default;
  virtual FieldList list_fields() = 0;
};

template <class Sums>
struct BoxedSums final : AnySums {
  Sums sums;

  explicit BoxedSums(Sums value) : sums(std::move(value)) {}
  FieldList list_fields() override { return FieldList(sums); }
};

/// What one thread does in a pass.
struct TileWorker {
  virtual ~TileWorker() = default;
  /// Processes the tile whose first sample has the index `first`.
  virtual void process_tile(Index first) = 0;
  /// The partial result since the previous call, in a reduction.
  virtual std::unique_ptr<AnySums> extract_sums() { return nullptr; }
};

using MakeTileWorker = FunctionRef<std::unique_ptr<TileWorker>()>;

/// Processes each tile of `sample_count` samples. `cost` is per sample, as for a Partition.
NISICA_FUNCTION void run_tile_workers(const ExecutionContext& context, Index sample_count,
                                      Index cost, MakeTileWorker make_worker);

/// The same, and reduces the workers' results over all ranks, as reduce_tiles describes.
NISICA_FUNCTION Reduction<std::unique_ptr<AnySums>>
reduce_tile_workers(const ExecutionContext& context, Index sample_count, Index cost,
                    MakeTileWorker make_worker);

/// Calls `function(tile, first)` for each of this rank's tiles, where `first` is the index of the
/// tile's first sample. Each thread gets its own `function` from `make_function()`. `cost` is that
/// of `function` per sample, as for a Partition.
template <DataScalar S, std::invocable MakeFunction>
void map_tiles(const ExecutionContext& context, const TileSource<S>& tiles, Index cost,
               const MakeFunction& make_function) {
  struct LocalWorker final : TileWorker {
    TileReader<S> read;
    decltype(make_function()) function;

    LocalWorker(const TileSource<S>& source, const MakeFunction& make)
        : read(source.make_reader()), function(make()) {}
    NISICA_COLD ~LocalWorker() override = default;
    void process_tile(Index first) override { function(read(first), first); }
  };
  run_tile_workers(context, tiles.sample_count, tiles.cost + cost, [&] {
    return std::unique_ptr<TileWorker>(new LocalWorker(tiles, make_function));
  });
}

/// Calls `function(tile)` for each of this rank's tiles in turn, on the calling thread.
template <DataScalar S, std::invocable<Tile<S>> Function>
void visit_tiles(const TileSource<S>& tiles, const Function& function) {
  const TileReader<S> read = tiles.make_reader();
  for (Index first = 0; first < tiles.sample_count; first += tile_width) function(read(first));
}

/// As map_tiles, but calls `function(samples, sample_count, first)` with each tile's samples as
/// they are stored, as values of type `Stored`, for kernels that need no transposition or do their
/// own.
template <DataScalar Stored, std::invocable MakeFunction>
void map_sample_blocks(const ExecutionContext& context, const SourceAccess& source, Index cost,
                       const MakeFunction& make_function) {
  struct LocalWorker final : TileWorker {
    const SourceAccess& access;
    decltype(make_function()) function;
    AlignedArray<RealOf<Stored>> buffer;

    LocalWorker(const SourceAccess& source_access, const MakeFunction& make)
        : access(source_access), function(make()) {}
    NISICA_COLD ~LocalWorker() override = default;
    void process_tile(Index first) override {
      const Index count = std::min(tile_width, access.get_sample_count() - first);
      function(fetch_samples<Stored>(access, first, count, buffer), count, first);
    }
  };
  run_tile_workers(context, source.get_sample_count(), cost, [&] {
    return std::unique_ptr<TileWorker>(new LocalWorker(source, make_function));
  });
}

/// Sums statistics of tiles. `extract_sum` returns the partial result since its previous call, as
/// parallel/reduction.hpp describes it.
template <class A, class S>
concept TileAccumulator = requires(A& accumulator, Tile<S> tile, Index first) {
  accumulator.add_tile(tile, first);
  accumulator.extract_sum();
};

/// Reduces all ranks' tiles, in one collective, with one `make_accumulator()` per thread. Partial
/// results are merged in a fixed order, so any thread count gives the same bits. An exception on
/// one rank is thrown on all.
template <DataScalar S, std::invocable MakeAccumulator,
          TileAccumulator<S> Accumulator = std::invoke_result_t<MakeAccumulator>>
auto reduce_tiles(const ExecutionContext& context, const TileSource<S>& tiles, Index cost,
                  const MakeAccumulator& make_accumulator) {
  using Sums = decltype(std::declval<Accumulator&>().extract_sum());
  struct LocalWorker final : TileWorker {
    TileReader<S> read;
    Accumulator accumulator;

    LocalWorker(const TileSource<S>& source, const MakeAccumulator& make)
        : read(source.make_reader()), accumulator(make()) {}
    NISICA_COLD ~LocalWorker() override = default;
    void process_tile(Index first) override { accumulator.add_tile(read(first), first); }
    std::unique_ptr<AnySums> extract_sums() override {
      return std::unique_ptr<AnySums>(new BoxedSums<Sums>(accumulator.extract_sum()));
    }
  };
  const Reduction<std::unique_ptr<AnySums>> total =
      reduce_tile_workers(context, tiles.sample_count, tiles.cost + cost, [&] {
        return std::unique_ptr<TileWorker>(new LocalWorker(tiles, make_accumulator));
      });
  return Reduction<Sums>{std::move(static_cast<BoxedSums<Sums>&>(*total.sums).sums),
                         tiles.effective_count > 0 ? tiles.effective_count : total.sample_count};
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

NISICA_PRECOMPILE_FOR_DATA(collect_tiles);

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

#ifndef NISICA_COMPILED
#include <nisica/data/impl/tile_loops.hpp>
#endif
