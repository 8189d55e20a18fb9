// Tiles that are computed once and read many times.
#pragma once

#include <nisica/data/tile_loops.hpp>
#include <nisica/data/tile_source.hpp>

#include <algorithm>

namespace nisica::detail {

/// Tiles in memory, in single precision. Copies share the storage.
template <ParameterScalar S>
class TileCache {
  using Stored = SinglePrecision<S>;

public:
  TileCache() = default;

  template <DataScalar T>
  TileCache(const ExecutionContext& context, const TileSource<T>& x)
      : row_count_(x.row_count), sample_count_(x.sample_count),
        storage_(make_shared_object<TileBuffer<Stored>>(row_count_,
                                                        ceil_divide(sample_count_, tile_width))) {
    map_tiles(context, x, 10 * row_count_,
              [&] { return [&](Tile<T> tile, Index first) { copy_tile(tile, get_tile(first)); }; });
  }

  bool is_allocated() const { return storage_ != nullptr; }

  /// Consumers must not modify these tiles.
  TileSource<Stored> get_tiles() const {
    return {row_count_, sample_count_, row_count_,
            [*this] { return [this](Index first) { return get_tile(first); }; }};
  }

private:
  Tile<Stored> get_tile(Index first) const {
    const Index index = first / tile_width;
    return storage_->get_tile(std::min(tile_width, sample_count_ - first), index,
                              storage_->get_prefetch_range(index + 1));
  }

  Index row_count_ = 0;
  Index sample_count_ = 0;
  SharedPointer<TileBuffer<Stored>> storage_;
};

} // namespace nisica::detail
