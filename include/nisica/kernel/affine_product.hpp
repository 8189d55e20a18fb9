// An affine map of column-major samples, without transposing them: an n x N column-major matrix is
// an N x n row-major one, and so is the left operand of a product with Wᵀ.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/core/scalar.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/kernel/transpose.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace nisica::detail {

/// y = W (x − input_offset) + output_offset. Threads may share it.
template <RealScalar T>
class AffineProduct {
public:
  /// `w` is `rows` x `cols` and column-major, and the offsets have `cols` and `rows` entries.
  AffineProduct(const double* w, Index rows, Index cols, const double* input_offset,
                const double* output_offset)
      : row_count_(rows), column_count_(cols), has_input_offset_(!is_zero(input_offset, cols)),
        center_(repeat_values<double>(input_offset, cols, batch_size_).data(),
                AlignedArray<double>(cols * batch_size_, 1).data(), cols * batch_size_),
        padded_row_count_(round_up(rows, batch_size_)), packed_(padded_row_count_ * cols, 0) {
    for (Index first = 0; first < padded_row_count_; first += panels_.back().width) {
      const Index width =
          batch_size_ * select_panel_width((padded_row_count_ - first) / batch_size_);
      panels_.push_back({first, width});
      for (Index k = 0; k < cols; ++k) {
        std::transform(w + k * rows + first, w + k * rows + std::min(first + width, rows),
                       &packed_[first * cols + k * width],
                       [](double entry) { return static_cast<T>(entry); });
      }
    }
    // The padding of the last panel overruns into the next sample, so that panel is written first.
    std::reverse(panels_.begin(), panels_.end());
    if (!is_zero(output_offset, rows))
      addend_ = repeat_values<T>(output_offset, rows, block_size + max_batch_size);
  }

  /// The size of the buffer that each thread passes to `apply`.
  Index get_buffer_size() const { return get_input_block_size() + get_output_block_size(); }

  /// Writes the map of `sample_count` samples of `source`, whose channel_stride must be 1, to
  /// consecutive columns of `result`.
  void apply(StridedView<T> source, Index sample_count, T* result, T* buffer) const {
    // The padding of the last samples would overrun `result`, so they go through `buffer`.
    const Index tail_count =
        padded_row_count_ == row_count_ ? 0 : std::min(sample_count, max_batch_size);
    const Index direct_count = sample_count - tail_count;
    const RowMajorView<const T> samples{source.data, source.sample_stride};
    for (Index first = 0; first < direct_count; first += block_size) {
      apply_to_block(samples.get_block(first, 0), std::min(block_size, direct_count - first),
                     result + first * row_count_, buffer);
    }
    if (tail_count == 0) return;
    T* const tail = buffer + get_input_block_size();
    apply_to_block(samples.get_block(direct_count, 0), tail_count, tail, buffer);
    std::copy_n(tail, tail_count * row_count_, result + direct_count * row_count_);
  }

private:
  /// The number of samples that are multiplied by one panel before the next.
  static constexpr Index block_size = 48;

  /// Consecutive rows of W, packed as a row-major block of Wᵀ.
  struct Panel {
    Index first;
    Index width;
  };

  static bool is_zero(const double* values, Index count) {
    return std::all_of(values, values + count, [](double value) { return value == 0; });
  }

  template <RealScalar To>
  static AlignedArray<To> repeat_values(const double* values, Index count, Index repeat_count) {
    AlignedArray<To> repeated(count * repeat_count);
    for (Index index = 0; index < count; ++index) repeated[index] = static_cast<To>(values[index]);
    for (Index copy = 1; copy < repeat_count; ++copy)
      std::copy_n(repeated.data(), count, &repeated[copy * count]);
    return repeated;
  }

  Index get_input_block_size() const { return block_size * column_count_; }
  Index get_output_block_size() const { return block_size * row_count_ + batch_size_; }

  /// Prefetches the next block of samples as it computes the product.
  void apply_to_block(RowMajorView<const T> samples, Index count, T* result, T* buffer) const {
    const auto next_block = reinterpret_cast<std::uintptr_t>(samples.data) +
                            sizeof(T) * static_cast<std::size_t>(block_size * samples.stride);
    if (has_input_offset_) {
      center_samples(samples, count, buffer);
      samples = {buffer, column_count_};
    }
    const Index stride_bytes =
        ceil_divide(blocks_->max_height * Index{sizeof(T)}, std::ssize(panels_));
    Prefetcher prefetcher{next_block, static_cast<std::uintptr_t>(stride_bytes)};
    for (const auto& [first, width] : panels_) {
      const GemmArguments<T> product{samples,
                                     {&packed_[first * column_count_], width},
                                     {result + first, row_count_},
                                     addend_.size() > 0 ? &addend_[first] : nullptr,
                                     column_count_};
      blocks_->multiply_panel(product, count, 0, width / batch_size_, prefetcher);
    }
  }

  /// Writes `count` centered samples to `centered`, without gaps.
  void center_samples(RowMajorView<const T> samples, Index count, T* centered) const {
    const Index period = batch_size_ * column_count_;
    const Index size = round_up(count, batch_size_) * column_count_;
    const T* values = samples.data;
    if (samples.stride != column_count_ || size != count * column_count_) {
      for (Index sample = 0; sample < count; ++sample)
        std::copy_n(samples.get_pointer(sample, 0), column_count_,
                    centered + sample * column_count_);
      std::fill(centered + count * column_count_, centered + size, T{0});
      values = centered;
    }
    dispatch_simd(instruction_set_, [&]<class Target>(Target) NISICA_INLINE_CALLS {
      center_values<Batch<T, Target>>(values, size, period, centered);
    });
  }

  template <RealBatch B>
  NISICA_INLINE void center_values(const T* values, Index size, Index period, T* centered) const {
    for (Index phase = 0; phase < period; phase += B::size) {
      const auto center = center_.template get_sample_map<B>(phase);
      for (Index index = phase; index < size; index += period)
        center(B::load(values + index)).store(centered + index);
    }
  }

  InstructionSet instruction_set_ = get_active_instruction_set();
  const BlockTable<GemmArguments<T>>* blocks_ = &get_block_table<T>(instruction_set_);
  Index batch_size_ = blocks_->batch_size;
  Index row_count_;
  Index column_count_;
  bool has_input_offset_;
  /// Covers as many samples as a batch has lanes, which is a whole number of batches.
  CenterAndScale<T> center_;
  Index padded_row_count_;
  AlignedArray<T> packed_;
  std::vector<Panel> panels_;
  /// The output offset once for each sample of a block; empty if it is zero.
  AlignedArray<T> addend_;
};

} // namespace nisica::detail
