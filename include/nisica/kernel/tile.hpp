// The tile: a few samples of every channel, small enough to stay in cache.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/core/scalar.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <array>
#include <type_traits>

namespace nisica {
namespace detail {

/// The maximum number of samples in a tile.
inline constexpr Index tile_width = 192;

/// The lane count of the widest batch of any target.
inline constexpr Index max_batch_size = 16;

/// The distance between a tile's lines, in reals. The padding maps them to different cache sets.
inline constexpr Index tile_stride = tile_width + max_batch_size;

template <RealScalar T>
inline constexpr auto ones_then_zeros = [] {
  std::array<T, tile_stride> values{};
  std::fill_n(values.begin(), tile_width, T{1});
  return values;
}();

/// Returns `count` ones, at most tile_width, followed by max_batch_size zeros.
template <RealScalar T>
NISICA_INLINE const T* get_unit_weights(Index count) {
  return ones_then_zeros<T>.data() + tile_width - count;
}

/// Returns 1 in the first `count` lanes, and 0 in the rest.
template <RealScalar T, SimdTarget Target = NativeTarget>
NISICA_INLINE Batch<T, Target> make_leading_lane_weights(Index count) {
  return Batch<T, Target>::load(get_unit_weights<T>(std::min(count, max_batch_size)));
}

} // namespace detail

/// A view of up to 192 samples of every row. A real row is one contiguous line; a complex row is a
/// line of real parts and a line of imaginary parts. Lines are padded to whole batches with copies
/// of the last sample. The layout is the same for every Target, which only sets the batch width.
///
///     for (Index sample = 0; sample < tile.samples(); sample += tile.step)
///       total += tile.weight(sample) * f(tile.load(row, sample));
template <DataScalar S, detail::SimdTarget Target = detail::NativeTarget>
class Tile {
public:
  using Real = RealOf<S>;
  using RealBatchType = Batch<Real, Target>;
  using BatchType = BatchOf<S, Target>;
  /// The number of samples in one batch.
  static constexpr Index step = RealBatchType::size;

  Tile(Real* data, Index rows, Index samples, detail::PrefetchRange prefetch_range = {})
      : data_(data), row_count_(rows), sample_count_(samples), prefetch_range_(prefetch_range) {}

  /// Returns a view of the same samples that loads and stores batches of another target.
  template <detail::SimdTarget Other>
  Tile<S, Other> for_target(Other /*target*/) const {
    return Tile<S, Other>(data_, row_count_, sample_count_, prefetch_range_)
        .attach_weights(weights_);
  }

  /// Returns a view of the same samples with the given get_padded_sample_count() weights, which
  /// must be zero for the padding.
  Tile attach_weights(const Real* weights) const {
    Tile weighted = *this;
    weighted.weights_ = weights;
    return weighted;
  }

  const Real* get_weights() const { return weights_; }
  bool has_weights() const { return weights_ != detail::get_unit_weights<Real>(sample_count_); }

  Index rows() const { return row_count_; }
  Index samples() const { return sample_count_; }

  /// Returns the batch of `row` that starts at `sample`, a multiple of `step`.
  NISICA_INLINE BatchType load(Index row, Index sample) const {
    if constexpr (ComplexScalar<S>) {
      return {RealBatchType::load(get_line(2 * row) + sample),
              RealBatchType::load(get_line(2 * row + 1) + sample)};
    } else {
      return RealBatchType::load(get_line(row) + sample);
    }
  }

  /// Overwrites the batch of `row` that starts at `sample`.
  NISICA_INLINE void store(Index row, Index sample, const BatchType& values) const {
    if constexpr (ComplexScalar<S>) {
      values.real().store(get_line(2 * row) + sample);
      values.imag().store(get_line(2 * row + 1) + sample);
    } else {
      values.store(get_line(row) + sample);
    }
  }

  /// Returns the weights of the batch that starts at `sample`: 1 for each sample unless the fit is
  /// weighted, and 0 for padding.
  NISICA_INLINE RealBatchType weight(Index sample) const {
    return RealBatchType::load(weights_ + sample);
  }

  /// Returns one value.
  S operator()(Index row, Index sample) const {
    if constexpr (ComplexScalar<S>) {
      return {get_line(2 * row)[sample], get_line(2 * row + 1)[sample]};
    } else {
      return get_line(row)[sample];
    }
  }

  /// The storage is get_line_count() lines of get_padded_sample_count() reals.
  NISICA_INLINE Real* get_line(Index index) const { return data_ + index * detail::tile_stride; }
  Index get_line_count() const { return detail::reals_per_scalar<S> * row_count_; }
  Index get_padded_sample_count() const {
    return detail::round_up(sample_count_, detail::max_batch_size);
  }

  /// Returns the memory that the next tile is read from; empty if that is unknown.
  detail::PrefetchRange get_prefetch_range() const { return prefetch_range_; }

private:
  Real* data_;
  Index row_count_;
  Index sample_count_;
  detail::PrefetchRange prefetch_range_;
  const Real* weights_ = detail::get_unit_weights<Real>(sample_count_);
};

namespace detail {

/// Returns `kernel(tiles...)`, with the tiles viewed on the active target; see dispatch_simd.
/// `kernel` is copied, so that the compiler knows that stores to a tile do not alias its captures.
template <class Kernel, DataScalar... S>
auto dispatch_tiles(const Kernel& kernel, Tile<S>... tiles) {
  return dispatch_simd(
      [&]<class Target>(Target target)
          NISICA_INLINE_CALLS -> std::invoke_result_t<const Kernel&, Tile<S, Target>...> {
            return Kernel(kernel)(tiles.for_target(target)...);
          });
}

/// Uninitialized storage for `tile_count` tiles of `row_count` rows.
template <DataScalar S>
class TileBuffer {
public:
  explicit TileBuffer(Index row_count = 0, Index tile_count = 1)
      : row_count_(row_count), tile_count_(tile_count), storage_(get_tile_size() * tile_count) {}

  Tile<S> get_tile(Index sample_count, Index index = 0, PrefetchRange prefetch_range = {}) {
    return {storage_.data() + index * get_tile_size(), row_count_, sample_count, prefetch_range};
  }

  /// Returns the memory of tile `index`; empty if `index` is past the last tile.
  PrefetchRange get_prefetch_range(Index index) const {
    if (index >= tile_count_) return {};
    return {storage_.data() + index * get_tile_size(), get_tile_size() * Index{sizeof(RealOf<S>)}};
  }

private:
  Index get_tile_size() const { return reals_per_scalar<S> * row_count_ * tile_stride; }

  Index row_count_;
  Index tile_count_;
  AlignedArray<RealOf<S>> storage_;
};

/// Copies a tile, converting its precision if the types differ.
template <DataScalar From, DataScalar To>
void copy_tile(Tile<From> from, Tile<To> to) {
  const auto copy_lines = []<class Source>(Source source, auto destination) {
    for (Index line = 0; line < source.get_line_count(); ++line) {
      for (Index sample = 0; sample < source.get_padded_sample_count(); sample += source.step) {
        Source::RealBatchType::load(source.get_line(line) + sample)
            .store(destination.get_line(line) + sample);
      }
    }
  };
  dispatch_tiles(copy_lines, from, to);
}

/// Writes the lines of `from` times its weights to `to`, which may be the same tile.
template <DataScalar S>
[[gnu::noinline]] void apply_weights(Tile<S> from, Tile<S> to) {
  const auto multiply_lines = []<class Source>(Source source, auto destination) {
    for (Index line = 0; line < source.get_line_count(); ++line) {
      for (Index sample = 0; sample < source.get_padded_sample_count(); sample += source.step) {
        (source.weight(sample) * Source::RealBatchType::load(source.get_line(line) + sample))
            .store(destination.get_line(line) + sample);
      }
    }
  };
  dispatch_tiles(multiply_lines, from, to);
}

} // namespace detail
} // namespace nisica
