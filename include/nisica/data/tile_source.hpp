// A sequence of tiles, behind one indirect call per tile, and the adapters that derive one from
// another.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/kernel/tile_product.hpp>

#include <functional>
#include <memory>
#include <utility>

namespace nisica::detail {

/// Returns the tile that starts at a sample index, a multiple of tile_width. The tile is valid
/// until the next call.
template <DataScalar S>
using TileReader = std::function<Tile<S>(Index first)>;

/// This rank's samples as tiles.
template <DataScalar S>
struct TileSource {
  Index row_count = 0;
  Index sample_count = 0;
  /// The cost of reading one sample, as for a Partition.
  Index cost = 0;
  /// Each thread needs its own reader, which must not outlive this source.
  std::function<TileReader<S>()> make_reader;
};

template <DataScalar S>
using SharedPackedMatrix = std::shared_ptr<const PackedMatrix<S>>;

template <DataScalar S>
SharedPackedMatrix<S> pack_matrix(const Matrix<DoublePrecision<S>>& w,
                                  Arithmetic arithmetic = Arithmetic::floating_point) {
  return std::make_shared<const PackedMatrix<S>>(w.data(), w.rows(), w.cols(), arithmetic);
}

/// The tiles of `w * x`.
template <DataScalar S>
TileSource<S> multiply_tiles(const Matrix<DoublePrecision<S>>& w, TileSource<S> x,
                             Arithmetic arithmetic = Arithmetic::floating_point) {
  return {w.rows(), x.sample_count, x.cost + real_product_count<S> * w.size(),
          [packed = pack_matrix<S>(w, arithmetic), make_reader = std::move(x.make_reader)] {
            return [read = make_reader(), multiply = TileProduct<S>(*packed)](Index first) mutable {
              return multiply(read(first));
            };
          }};
}

} // namespace nisica::detail
