// Spectra in blocks of adjacent bins, and the two kernels that read them. The matrices of one bin
// are tiny, so each SIMD lane holds another bin.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/iva/bin_matrix.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/kernel/vector_operations.hpp>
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

/// The kernels process this many frames at once.
inline constexpr Index frame_step = 4;
inline constexpr Index max_tap_count = 4;

/// For each of several channels, a pointer to its first frame in one block.
using BlockChannels = std::vector<const BlockEntry<float>*>;

/// The padding, of bins and of frames, is zero. So are max_tap_count frames before the first.
class BlockedSpectra {
public:
  BlockedSpectra(Index channel_count, Index bin_count, Index frame_count)
      : channel_count_(channel_count), bin_count_(bin_count), frame_count_(frame_count),
        stride_(max_tap_count + round_up(frame_count, frame_step)),
        values_(2 * block_width * get_block_count() * channel_count * stride_, 0) {}

  Index get_channel_count() const { return channel_count_; }
  Index get_bin_count() const { return bin_count_; }
  Index get_block_count() const { return ceil_divide(bin_count_, block_width); }
  Index count_bins(Index block) const {
    return std::min(block_width, bin_count_ - block * block_width);
  }
  Index get_frame_count() const { return frame_count_; }

  /// Omits the later blocks.
  void truncate(Index block_count) { bin_count_ = std::min(bin_count_, block_count * block_width); }

  BlockEntry<float>* get_frames(Index block, Index channel) {
    return reinterpret_cast<BlockEntry<float>*>(values_.data()) + get_offset(block, channel);
  }

  /// All channels, then all of them delayed by one frame, and so on up to `tap_count` frames.
  BlockChannels list_channels(Index block, Index tap_count = 0) const {
    BlockChannels channels(static_cast<std::size_t>(channel_count_ * (1 + tap_count)));
    for (Index i = 0; i < std::ssize(channels); ++i) {
      channels[i] = reinterpret_cast<const BlockEntry<float>*>(values_.data()) +
                    get_offset(block, i % channel_count_) - i / channel_count_;
    }
    return channels;
  }

private:
  Index get_offset(Index block, Index channel) const {
    return (block * channel_count_ + channel) * stride_ + max_tap_count;
  }

  Index channel_count_;
  Index bin_count_;
  Index frame_count_;
  Index stride_;
  AlignedArray<float> values_;
};

/// Calls `consume(frame, lane, y)` with each batch of y = Σⱼ factors[j] xⱼ, in precision T. The
/// frame count is rounded up to a multiple of frame_step.
template <RealScalar T, SimdTarget Target, class Consume>
NISICA_INLINE void combine_channels(const BlockChannels& channels, Index frame_count,
                                    const BlockEntry<T>* factors, const Consume& consume) {
  using Z = ComplexBatch<T, Target>;
  const std::span pointers(channels);
  for (Index frame = 0; frame < frame_count; frame += frame_step) {
    for (Index lane = 0; lane < block_width; lane += Z::size) {
      std::array<Z, frame_step> sums;
      sums.fill(Complex{});
      for (std::size_t j = 0; j < pointers.size(); ++j) {
        const Z factor = factors[j].template load<Z>(lane);
#pragma GCC unroll 4
        for (Index i = 0; i < frame_step; ++i)
          sums[i] += factor * pointers[j][frame + i].template load<Z>(lane);
      }
#pragma GCC unroll 4
      for (Index i = 0; i < frame_step; ++i) consume(frame + i, lane, sums[i]);
    }
  }
}

/// Adds Σ weight · xᵢ conj(xⱼ) over `count` frames from `first` on, for j ≤ i and in precision T,
/// to one matrix of `sums` for each of `Count` arrays of `weights` (count x block_width).
template <RealScalar T, SimdTarget Target, std::size_t Count>
NISICA_INLINE void add_products(const BlockChannels& channels, Index first, Index count,
                                std::array<const float*, Count> weights,
                                std::array<BlockMatrix*, Count> sums) {
  using B = Batch<T, Target>;
  using Z = ComplexBatch<T, Target>;
  for (std::size_t i = 0; i < channels.size(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const BlockEntry<float>* const left = channels[i] + first;
      const BlockEntry<float>* const right = channels[j] + first;
      for (Index lane = 0; lane < block_width; lane += B::size) {
        std::array<Z, Count> totals;
        totals.fill(Complex{});
        for (Index t = 0; t < count; ++t) {
          const Z product = left[t].template load<Z>(lane) * conj(right[t].template load<Z>(lane));
#pragma GCC unroll 2
          for (std::size_t k = 0; k < Count; ++k)
            totals[k] += B::load(weights[k] + t * block_width + lane) * product;
        }
#pragma GCC unroll 2
        for (std::size_t k = 0; k < Count; ++k) {
          BlockEntry<double>& sum = (*sums[k])[i * channels.size() + j];
          sum.store(lane, sum.template load<Z>(lane) + totals[k]);
        }
      }
    }
  }
}

/// Writes Σⱼ factors[j] xⱼ to `output`, computed in double precision.
NISICA_LAZY void write_combination(const BlockChannels& channels, Index frame_count,
                                   const BlockEntry<double>* factors, BlockEntry<float>* output) {
  dispatch_simd([&]<class Target>(Target) {
    combine_channels<double, Target>(channels, frame_count, factors,
                                     [output](Index frame, Index lane, const auto& y)
                                         NISICA_INLINE_CALLS { output[frame].store(lane, y); });
  });
}

/// The lower triangle of the mean of x xᴴ, computed in double precision.
NISICA_LAZY BlockMatrix compute_block_covariance(const BlockChannels& channels, Index frame_count) {
  const std::vector<float> weights(static_cast<std::size_t>(frame_count * block_width), 1);
  BlockMatrix sums(channels.size() * channels.size());
  dispatch_simd([&]<class Target>(Target) {
    add_products<double, Target, 1>(channels, 0, frame_count, {weights.data()}, {&sums});
  });
  for (BlockEntry<double>& sum : sums)
    scale_values(sum.parts, 1 / static_cast<double>(frame_count));
  return sums;
}

/// The Hermitian block of rows and columns from `first` to before `last`, of a matrix with `width`
/// columns of which only the lower triangle is set.
inline BinMatrix load_hermitian(const BlockMatrix& matrix, Index width, Index first, Index last,
                                Index lane) {
  BinMatrix result(last - first);
  for (Index i = 0; i < result.size(); ++i) {
    for (Index j = 0; j <= i; ++j) {
      result(i, j) = matrix[(first + i) * width + first + j].load<BinMatrix::Entry>(lane);
      result(j, i) = conj(result(i, j));
    }
    result(i, i) = {result(i, i).real(), 0};
  }
  return result;
}

} // namespace nisica::detail
