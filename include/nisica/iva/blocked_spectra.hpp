// Spectra in blocks of adjacent bins, and the two kernels that read them. The matrices of one bin
// are tiny, so each SIMD lane holds another bin.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/iva/bin_matrix.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <array>
#include <complex>
#include <span>
#include <vector>

namespace nisica::detail {

/// The bins of one block. It is a whole number of batches on every target.
inline constexpr Index block_width = max_batch_size;

/// One complex number per bin of a block: the real parts, and then the imaginary parts.
template <RealScalar T>
struct BlockEntry {
  std::array<T, 2 * block_width> parts;

  template <class Z>
  NISICA_INLINE Z load(Index lane) const {
    return {PartOf<Z>::load(&parts[lane]), PartOf<Z>::load(&parts[block_width + lane])};
  }

  template <class Z>
  NISICA_INLINE void store(Index lane, const Z& value) {
    value.real().store(&parts[lane]);
    value.imag().store(&parts[block_width + lane]);
  }

  Complex get(Index lane) const { return {parts[lane], parts[block_width + lane]}; }

  void set(Index lane, Complex value) {
    parts[lane] = static_cast<T>(value.real());
    parts[block_width + lane] = static_cast<T>(value.imag());
  }
};

/// A matrix of those, in row-major order.
using BlockMatrix = std::vector<BlockEntry<double>>;

/// The padding, of bins and of frames, is zero.
class BlockedSpectra {
public:
  /// The kernels process this many frames at once.
  static constexpr Index frame_step = 4;

  BlockedSpectra(Index channel_count, Index bin_count, Index frame_count)
      : channel_count_(channel_count), bin_count_(bin_count), frame_count_(frame_count),
        values_(2 * block_width * get_block_count() * channel_count * get_padded_frame_count(), 0) {
  }

  Index get_channel_count() const { return channel_count_; }
  Index get_bin_count() const { return bin_count_; }
  Index get_block_count() const { return ceil_divide(bin_count_, block_width); }
  Index count_bins(Index block) const {
    return std::min(block_width, bin_count_ - block * block_width);
  }
  Index get_frame_count() const { return frame_count_; }
  Index get_padded_frame_count() const { return round_up(frame_count_, frame_step); }

  /// Omits the later blocks.
  void truncate(Index block_count) { bin_count_ = std::min(bin_count_, block_count * block_width); }

  /// One channel's frames.
  const BlockEntry<float>* get_frames(Index block, Index channel) const {
    return reinterpret_cast<const BlockEntry<float>*>(values_.data()) +
           (block * channel_count_ + channel) * get_padded_frame_count();
  }

  BlockEntry<float>* get_frames(Index block, Index channel) {
    return const_cast<BlockEntry<float>*>(std::as_const(*this).get_frames(block, channel));
  }

  /// Calls `consume(frame, lane, y)` with each batch of y = Σⱼ factors[j] xⱼ, in precision T.
  template <RealScalar T, SimdTarget Target, class Consume>
  NISICA_INLINE void combine_channels(Index block, const BlockEntry<T>* factors,
                                      const Consume& consume) const {
    using Z = ComplexBatch<T, Target>;
    const BlockEntry<float>* const values = get_frames(block, 0);
    const Index stride = get_padded_frame_count();
    const Index channel_count = channel_count_;
    for (Index frame = 0; frame < stride; frame += frame_step) {
      for (Index lane = 0; lane < block_width; lane += Z::size) {
        std::array<Z, frame_step> sums;
        sums.fill(Complex{});
        for (Index j = 0; j < channel_count; ++j) {
          const Z factor = factors[j].template load<Z>(lane);
#pragma GCC unroll 4
          for (Index i = 0; i < frame_step; ++i)
            sums[i] += factor * values[j * stride + frame + i].template load<Z>(lane);
        }
#pragma GCC unroll 4
        for (Index i = 0; i < frame_step; ++i) consume(frame + i, lane, sums[i]);
      }
    }
  }

  /// Adds Σ weight · xᵢ conj(xⱼ) over `count` frames from `first` on, for j ≤ i and in precision T,
  /// to one matrix of `sums` for each of `Count` arrays of `weights` (count x block_width).
  template <RealScalar T, SimdTarget Target, std::size_t Count>
  NISICA_INLINE void add_products(Index block, Index first, Index count,
                                  std::array<const float*, Count> weights,
                                  std::array<BlockMatrix*, Count> sums) const {
    using B = Batch<T, Target>;
    using Z = ComplexBatch<T, Target>;
    for (Index i = 0; i < channel_count_; ++i) {
      for (Index j = 0; j <= i; ++j) {
        const BlockEntry<float>* const left = get_frames(block, i) + first;
        const BlockEntry<float>* const right = get_frames(block, j) + first;
        for (Index lane = 0; lane < block_width; lane += B::size) {
          std::array<Z, Count> totals;
          totals.fill(Complex{});
          for (Index t = 0; t < count; ++t) {
            const Z product =
                left[t].template load<Z>(lane) * conj(right[t].template load<Z>(lane));
#pragma GCC unroll 2
            for (std::size_t k = 0; k < Count; ++k)
              totals[k] += B::load(weights[k] + t * block_width + lane) * product;
          }
#pragma GCC unroll 2
          for (std::size_t k = 0; k < Count; ++k) {
            BlockEntry<double>& sum = (*sums[k])[i * channel_count_ + j];
            sum.store(lane, sum.template load<Z>(lane) + totals[k]);
          }
        }
      }
    }
  }

private:
  Index channel_count_;
  Index bin_count_;
  Index frame_count_;
  AlignedArray<float> values_;
};

} // namespace nisica::detail
