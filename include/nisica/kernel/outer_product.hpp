// Sums of outer products, Σ b aᴴ, accumulated over the samples of successive tiles.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/core/scalar.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/kernel/tile_product.hpp>
#include <nisica/kernel/transpose.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <array>

namespace nisica::detail {

/// Accumulates Σ b aᵀ for real lines. For each tile, call pack_operand(b) and then accumulate(a); b
/// may be overwritten in between.
///
/// Usually b is transposed and multiplied by run_gemm. If padding b's rows to whole batches would
/// add more than a quarter, each entry is a dot product instead, with a batch as its accumulator.
template <RealScalar T>
class RealOuterProduct {
public:
  /// Fixed point applies only to float.
  RealOuterProduct(Index a_rows, Index b_rows, Fill fill = Fill::all,
                   Arithmetic arithmetic = Arithmetic::floating_point)
      : a_rows_(a_rows), b_rows_(b_rows), fill_(fill),
        uses_fixed_point_(std::same_as<T, float> && arithmetic == Arithmetic::fixed_point),
        uses_dot_products_(!uses_fixed_point_ &&
                           (a_rows == 1 || 4 * round_up(b_rows, batch_size_) > 5 * b_rows)),
        stride_(uses_dot_products_ ? b_rows * batch_size_ : round_up(b_rows, batch_size_)),
        sums_(stride_ * a_rows, 0), packed_(uses_fixed_point_    ? 0
                                            : uses_dot_products_ ? b_rows * tile_stride
                                                                 : stride_ * tile_width) {
    if (!uses_fixed_point_) return;
    quantized_a_ = {a_rows, tile_stride / 2};
    quantized_b_ = {b_rows, tile_stride / 2};
    transposed_b_ = {tile_width / 2, stride_};
  }

  void pack_operand(RowMajorView<const T> b, Index sample_count) {
    sample_count_ = sample_count;
    if constexpr (std::same_as<T, float>) {
      if (uses_fixed_point_) {
        quantized_b_.quantize_lines(b, sample_count);
        return transposed_b_.transpose_rows(quantized_b_);
      }
    }
    if (uses_dot_products_) {
      dispatch_simd(instruction_set_, [&]<class Target>(Target) { copy_operand<Target>(b); });
    } else {
      transpose_lines(b, b_rows_, round_up(sample_count, batch_size_), {packed_.data(), stride_},
                      instruction_set_);
    }
  }

  void accumulate(RowMajorView<const T> a, PrefetchRange prefetch_range = {}) {
    if constexpr (std::same_as<T, float>) {
      if (uses_fixed_point_) {
        quantized_a_.quantize_lines(a, sample_count_);
        return run_fixed_point_gemm(quantized_a_, transposed_b_, {sums_.data(), stride_},
                                    sums_.data(), prefetch_range);
      }
    }
    if (!uses_dot_products_) {
      const RowMajorView<T> sums{sums_.data(), stride_};
      run_gemm<T>({a, {packed_.data(), stride_}, sums, sums.data, sample_count_, prefetch_range},
                  a_rows_, stride_, fill_, 1, instruction_set_);
      return;
    }
    dispatch_simd(instruction_set_, [&]<class Target>(Target) {
      using B = Batch<T, Target>;
      constexpr int batch_count = 3 * block_row_count<Target> / 2;
      Index sample = 0;
      for (; sample + batch_count * B::size <= sample_count_; sample += batch_count * B::size)
        accumulate_dot_products<B, batch_count>(a, sample);
      for (; sample < sample_count_; sample += B::size) accumulate_dot_products<B, 1>(a, sample);
    });
  }

  /// Writes the b_rows x a_rows sum to `column_major`, and resets it to zero. With Fill::triangle,
  /// the entries above the diagonal are unspecified.
  void extract_sum(double* column_major) {
    dispatch_simd(instruction_set_, [&]<class Target>(Target) {
      for (Index i = 0; i < a_rows_; ++i) {
        const T* const sums = sums_.data() + i * stride_;
        double* const column = column_major + i * b_rows_;
        if (!uses_dot_products_) {
          std::copy_n(sums, b_rows_, column);
          continue;
        }
        for (Index j = 0; j < b_rows_; ++j)
          column[j] = Batch<T, Target>::load(sums + j * batch_size_).sum();
      }
    });
    std::fill_n(sums_.data(), sums_.size(), T{0});
  }

private:
  /// Copies b to packed_, with zeros as padding.
  template <SimdTarget Target>
  NISICA_INLINE void copy_operand(RowMajorView<const T> b) {
    const Tile<T, Target> packed(packed_.data(), b_rows_, sample_count_);
    for (Index sample = 0; sample < packed.samples(); sample += packed.step) {
      const Batch<T, Target> weight = packed.weight(sample);
      for (Index j = 0; j < packed.rows(); ++j)
        packed.store(j, sample, weight * Batch<T, Target>::load(b.get_pointer(j, sample)));
    }
  }

  /// Keeps BatchCount batches of one row of a in registers while it loops over the rows of b.
  template <RealBatch B, int BatchCount>
  NISICA_INLINE void accumulate_dot_products(RowMajorView<const T> a, Index first_sample) {
    constexpr Index step = B::size;
    const RowMajorView<const T> b{packed_.data() + first_sample, tile_stride};
    const Index b_rows = b_rows_;
    for (Index i = 0; i < a_rows_; ++i) {
      std::array<B, BatchCount> left;
#pragma GCC unroll 12
      for (int k = 0; k < BatchCount; ++k)
        left[k] = B::load(a.get_pointer(i, first_sample + k * step));
      T* const sums = sums_.data() + i * stride_;
      for (Index j = fill_ == Fill::all ? 0 : i; j < b_rows; ++j) {
        std::array<B, 2> partial_sums{B::load(sums + j * step), 0};
#pragma GCC unroll 12
        for (int k = 0; k < BatchCount; ++k) {
          partial_sums[k % 2] =
              left[k].multiply_add(B::load(b.get_pointer(j, k * step)), partial_sums[k % 2]);
        }
        (partial_sums[0] + partial_sums[1]).store(sums + j * step);
      }
    }
  }

  /// The layout of sums_ and packed_ depends on the target, so it is fixed at construction.
  InstructionSet instruction_set_ = get_active_instruction_set();
  Index batch_size_ = get_batch_size<T>(instruction_set_);
  Index a_rows_;
  Index b_rows_;
  Fill fill_;
  bool uses_fixed_point_;
  bool uses_dot_products_;
  /// The distance in sums_ between the entries of consecutive rows of a.
  Index stride_;
  Index sample_count_ = 0;
  AlignedArray<T> sums_;
  AlignedArray<T> packed_;
  FixedPointRows quantized_a_;
  FixedPointRows quantized_b_;
  FixedPointColumns transposed_b_;
};

/// Accumulates Σ b aᴴ for tiles of S, with the same protocol as RealOuterProduct.
template <DataScalar S>
class OuterProduct {
public:
  OuterProduct(Index a_rows, Index b_rows, Arithmetic arithmetic = Arithmetic::floating_point)
      : product_(a_rows, b_rows, Fill::all, arithmetic) {}
  void pack_operand(Tile<S> b) { product_.pack_operand({b.get_line(0), tile_stride}, b.samples()); }
  void accumulate(Tile<S> a) { product_.accumulate({a.get_line(0), tile_stride}); }
  void extract_sum(double* column_major) { product_.extract_sum(column_major); }

private:
  RealOuterProduct<S> product_;
};

/// With R = Re b Re aᵀ, I = Im b Im aᵀ and X = (Re b − Im b)(Re a + Im a)ᵀ,
/// b aᴴ = R + I + i (R − I − X).
template <ComplexScalar S>
class OuterProduct<S> {
  using Real = RealOf<S>;

public:
  OuterProduct(Index a_rows, Index b_rows, Arithmetic arithmetic = Arithmetic::floating_point)
      : real_(a_rows, b_rows, Fill::all, arithmetic), imag_(a_rows, b_rows, Fill::all, arithmetic),
        mixed_(a_rows, b_rows, Fill::all, arithmetic), combined_parts_(std::max(a_rows, b_rows)),
        real_sums_(3 * a_rows * b_rows) {}

  void pack_operand(Tile<S> b) {
    real_.pack_operand({b.get_line(0), 2 * tile_stride}, b.samples());
    imag_.pack_operand({b.get_line(1), 2 * tile_stride}, b.samples());
    mixed_.pack_operand(compute_combined_parts(b, -1), b.samples());
  }

  void accumulate(Tile<S> a) {
    real_.accumulate({a.get_line(0), 2 * tile_stride});
    imag_.accumulate({a.get_line(1), 2 * tile_stride});
    mixed_.accumulate(compute_combined_parts(a, 1));
  }

  void extract_sum(Complex* column_major) {
    const Index entry_count = real_sums_.size() / 3;
    double* const real = real_sums_.data();
    double* const imag = real + entry_count;
    double* const mixed = imag + entry_count;
    real_.extract_sum(real);
    imag_.extract_sum(imag);
    mixed_.extract_sum(mixed);
    for (Index i = 0; i < entry_count; ++i)
      column_major[i] = {real[i] + imag[i], real[i] - imag[i] - mixed[i]};
  }

private:
  RowMajorView<const Real> compute_combined_parts(Tile<S> tile, double sign) {
    const Tile<Real> combined = combined_parts_.get_tile(tile.samples());
    combine_parts(tile, sign, combined);
    return {combined.get_line(0), tile_stride};
  }

  RealOuterProduct<Real> real_;
  RealOuterProduct<Real> imag_;
  RealOuterProduct<Real> mixed_;
  TileBuffer<Real> combined_parts_;
  AlignedArray<double> real_sums_;
};

} // namespace nisica::detail
