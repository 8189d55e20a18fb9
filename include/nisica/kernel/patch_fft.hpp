// The two-dimensional DFT of real patches. It transforms one batch of patches at a time, so that
// the intermediate results stay in the first-level cache.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/core/scalar.hpp>
#include <nisica/kernel/fft.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/kernel/transpose.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <vector>

namespace nisica::detail {

/// A bin of a patch's DFT. Unless it `is_real`, it also stands for its conjugate in the inverse.
struct PatchBin {
  Index row;
  /// At most width / 2.
  Index column;
  bool is_real;
};

/// Lines of one batch each, in the order of `indices`.
template <RealBatch B>
struct IndexedLines {
  typename B::Real* data;
  const Index* indices;

  NISICA_INLINE auto* get_pointer(Index line, Index /*sample*/) const {
    return data + indices[line] * B::size;
  }

  NISICA_INLINE IndexedLines get_block(Index line, Index /*sample*/) const {
    return {data, indices + line};
  }
};

/// Maps row-major patches to a list of bins of their unitary DFT if From is real, and back if it is
/// complex. Rows 2p and 2p + 1 are transformed together, as the real and imaginary parts of one
/// sequence. Threads may share it.
template <DataScalar From>
class PatchFft {
  using T = RealOf<From>;
  static constexpr bool is_inverse = ComplexScalar<From>;

public:
  PatchFft(Index height, Index width, const std::vector<PatchBin>& bins)
      : height_(height), width_(width), row_pair_count_(ceil_divide(height, 2)),
        column_count_(width / 2 + 1), row_fft_(width, row_pair_count_),
        column_fft_(height, column_count_) {
    std::vector<Index>& pixel_lines = is_inverse ? output_lines_ : input_lines_;
    std::vector<Index>& bin_lines = is_inverse ? input_lines_ : output_lines_;
    for (Index y = 0; y < height; ++y) {
      for (Index x = 0; x < width; ++x) pixel_lines.push_back(2 * row_pair_count_ * x + y);
    }
    // The factor 1/2 is the one that separate_rows and combine_rows omit.
    const double scale = 0.5 / std::sqrt(height * width);
    std::vector<double> scales(is_inverse ? 0 : pixel_lines.size(), scale);
    for (const auto& [row, column, is_real] : bins) {
      const Index line = 2 * (row * column_count_ + column);
      bin_lines.push_back(line);
      bin_lines.push_back(is_real ? get_zero_line() : line + 1);
      if constexpr (is_inverse) {
        // A patch is the real part of the forward DFT of the conjugate bins.
        scales.push_back(is_real ? scale : 2 * scale);
        scales.push_back(-2 * scale);
      }
    }
    input_scales_ = {std::vector<double>(scales.size()).data(), scales.data(), std::ssize(scales)};
  }

  /// The cost of one patch, as for a Partition.
  Index get_cost() const { return 20 * (height_ * width_ + count_butterflies()); }

  /// The size of the buffer that each thread passes to `transform`.
  Index get_buffer_size() const { return 2 * (get_zero_line() + 1) * max_batch_size; }

  /// Writes the transform of `sample_count` samples of `source` to consecutive columns of `result`.
  void transform(StridedView<From> source, Index sample_count, T* result, T* buffer) const {
    dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
      transform_on_target<Target>(source, sample_count, result, buffer);
    });
  }

private:
  /// The line after those of the transforms, which stands for the imaginary part of a real bin.
  Index get_zero_line() const { return 4 * row_pair_count_ * column_count_; }

  Index count_butterflies() const {
    return row_fft_.count_butterflies() + column_fft_.count_butterflies();
  }

  template <SimdTarget Target>
  NISICA_INLINE void transform_on_target(StridedView<From> source, Index sample_count, T* result,
                                         T* buffer) const {
    using B = Batch<T, Target>;
    constexpr Index step = B::size;
    const Index input_count = std::ssize(input_lines_);
    const Index output_count = std::ssize(output_lines_);
    const Index zero_offset = get_zero_line() * step;
    const std::uintptr_t input_stride = compute_prefetch_stride(step * input_count);
    const std::uintptr_t output_stride = compute_prefetch_stride(step * output_count);
    FftWorkspace<T> workspace{buffer, buffer + zero_offset + step, {}};
    for (Index first = 0; first < sample_count; first += step) {
      const Index remaining_count = sample_count - first;
      const From* const samples = source.data + first * source.sample_stride;
      T* const columns = result + first * output_count;
      // The next batch is prefetched during the butterflies of this one.
      workspace.prefetchers = {Prefetcher{reinterpret_cast<std::uintptr_t>(samples) +
                                              sizeof(T) * step * input_lines_.size(),
                                          input_stride},
                               Prefetcher{reinterpret_cast<std::uintptr_t>(columns) +
                                              sizeof(T) * step * output_lines_.size(),
                                          output_stride}};
      // The omitted bins, and the partner of an odd last row, are zero.
      if (is_inverse || height_ % 2 != 0) std::fill_n(workspace.data, zero_offset, T{0});
      load_lines_on_target<B>(
          StridedView<From>{samples, source.channel_stride, source.sample_stride}, input_scales_,
          input_count, remaining_count, step, IndexedLines<B>{workspace.data, input_lines_.data()});
      if constexpr (is_inverse) {
        column_fft_.template transform<Target>(workspace);
        combine_rows<Target>(workspace);
        row_fft_.template transform<Target>(workspace);
      } else {
        row_fft_.template transform<Target>(workspace);
        separate_rows<Target>(workspace);
        column_fft_.template transform<Target>(workspace);
      }
      B(0).store(workspace.data + zero_offset);
      transpose_lines_on_target<B>(IndexedLines<B>{workspace.data, output_lines_.data()},
                                   output_count, std::min(step, remaining_count),
                                   {columns, output_count}, remaining_count);
    }
  }

  /// The bytes to prefetch per butterfly, in order to cover `real_count` reals.
  std::uintptr_t compute_prefetch_stride(Index real_count) const {
    return static_cast<std::uintptr_t>(
        std::min(cache_line_bytes, ceil_divide(real_count * Index{sizeof(T)},
                                               std::max<Index>(count_butterflies(), 1))));
  }

  /// From the DFT Z of a + ib, computes those of the rows: 2Aₖ = Zₖ + Z*₋ₖ, 2Bₖ = −i (Zₖ − Z*₋ₖ).
  template <SimdTarget Target>
  NISICA_INLINE void separate_rows(FftWorkspace<T>& workspace) const {
    const ComplexBatchArray<T, Target> pairs{workspace.data};
    const ComplexBatchArray<T, Target> rows{workspace.scratch};
    const Index pair_count = row_pair_count_;
    const Index column_count = column_count_;
    for (Index k = 0; k < column_count; ++k) {
      const Index minus_k = k == 0 ? 0 : width_ - k;
      for (Index pair = 0; pair < pair_count; ++pair) {
        const auto z = pairs.load(k * pair_count + pair);
        const auto mirrored = conj(pairs.load(minus_k * pair_count + pair));
        rows.store(2 * pair * column_count + k, z + mirrored);
        rows.store((2 * pair + 1) * column_count + k, multiply_by_minus_i(z - mirrored));
      }
    }
    workspace.swap_buffers();
  }

  /// From the rows A and B, computes the Z whose DFT is 2 Re DFT(A) + 2i Re DFT(B):
  /// Zₖ = Aₖ + iBₖ and Z₋ₖ = A*ₖ + iB*ₖ, or their sum where k = −k.
  template <SimdTarget Target>
  NISICA_INLINE void combine_rows(FftWorkspace<T>& workspace) const {
    const ComplexBatchArray<T, Target> rows{workspace.data};
    const ComplexBatchArray<T, Target> pairs{workspace.scratch};
    const ComplexBatch<T, Target> zero(0, 0);
    const Index pair_count = row_pair_count_;
    const Index column_count = column_count_;
    for (Index k = 0; k < column_count; ++k) {
      const Index minus_k = k == 0 ? 0 : width_ - k;
      for (Index pair = 0; pair < pair_count; ++pair) {
        const auto a = rows.load(2 * pair * column_count + k);
        const auto b = 2 * pair + 1 < height_ ? rows.load((2 * pair + 1) * column_count + k) : zero;
        const auto z = a - multiply_by_minus_i(b);
        const auto mirrored = conj(a + multiply_by_minus_i(b));
        pairs.store(minus_k * pair_count + pair, mirrored);
        pairs.store(k * pair_count + pair, k == minus_k ? z + mirrored : z);
      }
    }
    workspace.swap_buffers();
  }

  Index height_;
  Index width_;
  Index row_pair_count_;
  /// The number of column frequencies, 0 to width / 2.
  Index column_count_;
  Fft<T> row_fft_;
  Fft<T> column_fft_;
  /// The line of the transforms for each real number of a sample, and of its result.
  std::vector<Index> input_lines_;
  std::vector<Index> output_lines_;
  CenterAndScale<T> input_scales_{0};
};

} // namespace nisica::detail
