// The product of a lower triangular matrix and a tile, fused with the squared norms of its columns.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/core/scalar.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/dispatch.hpp>

#include <array>

namespace nisica::detail {

/// The map y = W (x − mean) for a lower triangular W, packed once. Threads may share it.
///
/// The rows form blocks of `height`, of which the first is padded at the top with zeros. A block
/// stores its entries of −W mean, and then its columns up to the diagonal.
template <RealScalar T>
class PackedTriangle {
  static constexpr int height = 4;

public:
  PackedTriangle() = default;

  /// `column_major` is n x n and zero above the diagonal, and `mean` has n entries.
  PackedTriangle(const double* column_major, const double* mean, Index n)
      : row_count_(n), packed_(round_up(n, height) * (round_up(n, height) + height + 2) / 2, 0) {
    T* block = packed_.data();
    for (Index depth = get_first_depth(); depth <= n; depth += height) {
      for (Index i = depth < height ? height - depth : 0; i < height; ++i) {
        double offset = 0;
        for (Index k = 0; k < depth; ++k) {
          const double entry = column_major[k * n + depth - height + i];
          block[(k + 1) * height + i] = static_cast<T>(entry);
          offset -= entry * mean[k];
        }
        block[i] = static_cast<T>(offset);
      }
      block += (depth + 1) * height;
    }
  }

  /// Writes ‖y‖² of each sample of `x`, padding included, to `squared_norms`. Unless `y` is null,
  /// it receives the lines of the product, tile_stride apart.
  void apply(Tile<T> x, T* squared_norms, T* y = nullptr) const {
    dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
      using B = Batch<T, Target>;
      constexpr int width = 3 * Target::register_count / 16;
      const Index sample_count = x.get_padded_sample_count();
      Index sample = 0;
      for (; sample + width * B::size <= sample_count; sample += width * B::size)
        apply_to_panel<B, width>(x.get_line(0), sample, squared_norms, y);
      for (; sample < sample_count; sample += B::size)
        apply_to_panel<B, 1>(x.get_line(0), sample, squared_norms, y);
    });
  }

private:
  Index get_first_depth() const { return (row_count_ - 1) % height + 1; }

  /// Processes the Width batches from `sample` on.
  template <RealBatch B, int Width>
  NISICA_INLINE void apply_to_panel(const T* x, Index sample, T* squared_norms, T* y) const {
    constexpr Index step = B::size;
    T* const norms = squared_norms + sample;
#pragma GCC unroll 6
    for (int j = 0; j < Width; ++j) B(0).store(norms + j * step);
    const T* entries = packed_.data();
    const Index row_count = row_count_;
    for (Index depth = get_first_depth(); depth <= row_count; depth += height) {
      std::array<B, std::size_t{height} * Width> sums;
#pragma GCC unroll 24
      for (int i = 0; i < height * Width; ++i) sums[i] = B::broadcast(entries[i / Width]);
      entries += height;
      const T* line = x + sample;
      for (const T* const end = entries + depth * height; entries != end; entries += height) {
        std::array<B, Width> right;
#pragma GCC unroll 6
        for (int j = 0; j < Width; ++j) right[j] = B::load(line + j * step);
#pragma GCC unroll 4
        for (int i = 0; i < height; ++i) {
          const B left = B::broadcast(entries[i]);
#pragma GCC unroll 6
          for (int j = 0; j < Width; ++j) sums[i * Width + j].add_product(left, right[j]);
        }
        line += tile_stride;
      }
#pragma GCC unroll 6
      for (int j = 0; j < Width; ++j) {
        B norm = B::load(norms + j * step);
#pragma GCC unroll 4
        for (int i = 0; i < height; ++i)
          norm = sums[i * Width + j].multiply_add(sums[i * Width + j], norm);
        norm.store(norms + j * step);
      }
      if (y == nullptr) continue;
#pragma GCC unroll 24
      for (int i = 0; i < height * Width; ++i) {
        const Index row = depth - height + i / Width;
        if (row >= 0) sums[i].store(y + row * tile_stride + sample + i % Width * step);
      }
    }
  }

  Index row_count_ = 0;
  AlignedArray<T> packed_;
};

} // namespace nisica::detail
