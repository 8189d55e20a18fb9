// A sequence of tiles, behind one indirect call per tile, and the adapters that derive one from
// another.
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/kernel/tile_product.hpp>

#include <array>
#include <utility>

namespace nisica::detail {

/// Returns the tile that starts at a sample index, a multiple of tile_width. The tile is valid
/// until the next call.
template <DataScalar S>
using TileReader = SharedFunction<Tile<S>(Index first)>;

/// This rank's samples as tiles.
template <DataScalar S>
struct TileSource {
  Index row_count = 0;
  Index sample_count = 0;
  /// The cost of reading one sample, as for a Partition.
  Index cost = 0;
  /// Each thread needs its own reader, which must not outlive this source.
  SharedFunction<TileReader<S>()> make_reader;
  /// Positive if the tiles have weights: their sum over all ranks, which reductions report as the
  /// sample count.
  Index effective_count = 0;
};

/// The tiles of `w * x`.
template <DataScalar S>
[[gnu::noinline]] TileSource<S> multiply_tiles(const Matrix<DoublePrecision<S>>& w, TileSource<S> x,
                                               Arithmetic arithmetic = Arithmetic::floating_point) {
  return {w.rows(), x.sample_count, x.cost + real_product_count<S> * w.size(),
          [packed = PackedMatrix<S>(w.data(), w.rows(), w.cols(), arithmetic),
           make_reader = std::move(x.make_reader)] {
            return [read = make_reader(), multiply = TileProduct<S>(packed)](Index first) mutable {
              return multiply(read(first));
            };
          },
          x.effective_count};
}

NISICA_PRECOMPILE_FOR_DATA(multiply_tiles);

/// The tiles of `x`, rounded to single precision.
template <ParameterScalar S>
TileSource<SinglePrecision<S>> round_tiles(const TileSource<S>& x) {
  using Single = SinglePrecision<S>;
  return {x.row_count, x.sample_count, x.cost + x.row_count,
          [x] {
            return [read = x.make_reader(), buffer = TileBuffer<Single>(x.row_count),
                    weights = std::array<float, tile_width>{}](Index first) mutable {
              const Tile<S> tile = read(first);
              const Tile<Single> rounded = buffer.get_tile(tile.samples());
              copy_tile(tile, rounded);
              if (!tile.has_weights()) return rounded;
              for (Index t = 0; t < tile.get_padded_sample_count(); ++t)
                weights.data()[t] = static_cast<float>(tile.get_weights()[t]);
              return rounded.attach_weights(weights.data());
            };
          },
          x.effective_count};
}

} // namespace nisica::detail
