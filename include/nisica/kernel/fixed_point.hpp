// Matrix products in 16-bit fixed point, for passes that need only four digits. One instruction
// multiplies twice as many 16-bit integers as floats.
//
// Each vector of an inner product is scaled to a norm of 32,000. So its entries fit 16 bits, and by
// the Cauchy-Schwarz inequality the product fits 32. A vector of length 2 d is stored as d words,
// and word k holds entries k and k + d. Words are kept in float arrays, which are only copied and
// transposed.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/kernel/transpose.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace nisica::detail {

/// How products of single-precision tiles are computed.
enum class Arithmetic : bool { floating_point, fixed_point };

/// Fixed point pays only where integer products have more throughput than fused multiply-adds.
inline bool is_fixed_point_available() {
  return get_active_instruction_set() == InstructionSet::avx2;
}

/// Calls `kernel(target)` on the one target that has fixed-point products.
template <class Kernel>
void dispatch_fixed_point(const Kernel& kernel) {
  dispatch_simd(InstructionSet::avx2, [&]<class Target>(Target target) NISICA_INLINE_CALLS {
    if constexpr (Target::instruction_set == InstructionSet::avx2) kernel(target);
  });
}

inline constexpr double fixed_point_norm = 32000;
inline constexpr Index fixed_point_batch_size = 8;

/// Rounds two batches to integers, and packs them into the low and high halves of words.
template <RealBatch B>
NISICA_INLINE B pack_words(B low, B high, B factor) {
  const B shift = 0x1.8p23; // the sum's lowest bits hold the rounded integer
  return B::from_bits(((low.multiply_add(factor, shift).bits() << 16) >> 16) |
                      (high.multiply_add(factor, shift).bits() << 16));
}

/// The left operand of a product: each row is a vector.
struct FixedPointRows {
  Index row_count = 0;
  Index stride = 0;
  /// The number of words per row.
  Index depth = 0;
  AlignedArray<float> words;
  /// The value of one integer step in each row.
  AlignedArray<float> steps;

  FixedPointRows() = default;

  FixedPointRows(Index rows, Index max_depth)
      : row_count(rows), stride(max_depth), words(rows * max_depth), steps(rows) {}

  /// Quantizes a matrix. Each step leaves its row's component along the original row exact.
  FixedPointRows(RowMajorView<const float> matrix, Index rows, Index cols)
      : FixedPointRows(rows, ceil_divide(cols, 2)) {
    depth = stride;
    for (Index i = 0; i < rows; ++i) {
      const float* const row = matrix.get_pointer(i, 0);
      double squared_norm = 1e-60;
      for (Index k = 0; k < cols; ++k) squared_norm += double{row[k]} * row[k];
      const double factor = fixed_point_norm / std::sqrt(squared_norm);
      double overlap = 1e-30;
      const auto quantize = [&](Index k) -> std::uint32_t {
        if (k >= cols) return 0;
        const double shifted = row[k] * factor + 0x1.8p52;
        overlap += (shifted - 0x1.8p52) * row[k];
        return std::bit_cast<std::uint64_t>(shifted) & 0xFFFF;
      };
      for (Index k = 0; k < depth; ++k) {
        const std::uint32_t low = quantize(k);
        words[i * stride + k] = std::bit_cast<float>(low | quantize(k + depth) << 16);
      }
      steps[i] = static_cast<float>(squared_norm / overlap);
    }
  }

  /// Quantizes the lines of a tile, with zeros as padding.
  void quantize_lines(RowMajorView<const float> lines, Index sample_count) {
    const Index half = depth = round_up(sample_count, max_batch_size) / 2;
    dispatch_fixed_point([&]<class Target>(Target) NISICA_INLINE_CALLS {
      using B = Batch<float, Target>;
      for (Index i = 0; i < row_count; ++i) {
        const float* const line = lines.get_pointer(i, 0);
        const auto load = [&](Index sample) NISICA_INLINE_CALLS {
          if (sample + B::size <= sample_count) return B::load(line + sample);
          return B::load(line + sample) * make_leading_lane_weights<float, Target>(
                                              std::max<Index>(sample_count - sample, 0));
        };
        std::array<B, 2> squares{1e-30, 0};
        for (Index k = 0; k < half; k += B::size) {
          squares[0] = load(k).multiply_add(load(k), squares[0]);
          squares[1] = load(k + half).multiply_add(load(k + half), squares[1]);
        }
        steps[i] =
            B((squares[0] + squares[1]).sum()).sqrt()[0] * static_cast<float>(1 / fixed_point_norm);
        const B factor = B::broadcast(1 / steps[i]);
        float* const destination = &words[i * stride];
        for (Index k = 0; k < half; k += B::size)
          pack_words(load(k), load(k + half), factor).store(destination + k);
      }
    });
  }
};

/// The right operand of a product: each column is a vector.
struct FixedPointColumns {
  Index stride = 0;
  /// A multiple of the batch size.
  Index column_count = 0;
  AlignedArray<float> words;
  /// The value of one integer step in each column.
  AlignedArray<float> steps;

  FixedPointColumns() = default;

  FixedPointColumns(Index max_depth, Index max_column_count)
      : stride(round_up(max_column_count, fixed_point_batch_size)), words(max_depth * stride),
        steps(stride, 0) {}

  /// Quantizes each sample of a tile's lines.
  void quantize_samples(RowMajorView<const float> lines, Index line_count,
                        Index padded_sample_count) {
    column_count = padded_sample_count;
    const Index half = ceil_divide(line_count, 2);
    dispatch_fixed_point([&]<class Target>(Target) NISICA_INLINE_CALLS {
      using B = Batch<float, Target>;
      for (Index sample = 0; sample < padded_sample_count; sample += 2 * B::size) {
        // Two batches make up a cache line.
        const auto load = [&](Index line, Index batch) NISICA_INLINE_CALLS {
          return line < line_count ? B::load(lines.get_pointer(line, sample + batch * B::size))
                                   : B(0);
        };
        std::array<B, 4> squares{1e-30, 1e-30, 0, 0};
        for (Index k = 0; k < half; ++k) {
#pragma GCC unroll 4
          for (Index j = 0; j < 4; ++j) {
            const B value = load(k + j / 2 * half, j % 2);
            squares[j] = value.multiply_add(value, squares[j]);
          }
        }
        std::array<B, 2> factors;
#pragma GCC unroll 2
        for (Index j = 0; j < 2; ++j) {
          const B step = (squares[j] + squares[j + 2]).sqrt() * (1 / fixed_point_norm);
          step.store(&steps[sample + j * B::size]);
          factors[j] = 1 / step;
        }
        float* const destination = &words[sample];
        for (Index k = 0; k < half; ++k) {
#pragma GCC unroll 2
          for (Index j = 0; j < 2; ++j)
            pack_words(load(k, j), load(k + half, j), factors[j])
                .store(destination + k * stride + j * B::size);
        }
      }
    });
  }

  /// Takes the rows as columns.
  void transpose_rows(const FixedPointRows& rows) {
    column_count = stride;
    transpose_lines<float>({rows.words.data(), rows.stride}, rows.row_count, rows.depth,
                           {words.data(), stride}, InstructionSet::avx2);
    std::copy_n(rows.steps.data(), rows.row_count, steps.data());
  }
};

/// c = diag(row_steps) a b diag(column_steps) + addend, where a and b hold words.
struct FixedPointGemmArguments : GemmArguments<float> {
  const float* row_steps;
  const float* column_steps;

  /// Each product needs a register for its result, which leaves room for two batches of b.
  static constexpr int max_block_width = 2;
  template <SimdTarget Target>
  static constexpr int block_height = 6;
};

template <SimdTarget Target, int Height, int Width>
NISICA_INLINE void multiply_block(const FixedPointGemmArguments& arguments, Index row, Index column,
                                  Prefetcher& prefetcher) {
  using B = Batch<float, Target>;
  using Words = typename B::Bits;
  const Index depth = arguments.depth;
  const RowMajorView<const float> a = arguments.a.get_block(row, 0);
  const RowMajorView<const float> b = arguments.b.get_block(0, column);
  std::array<Words, std::size_t{Height} * Width> sums;
#pragma GCC unroll 12
  for (int i = 0; i < Height * Width; ++i) sums[i] = B(0).bits();
  for (Index k = 0; k < depth; ++k) {
    prefetcher.advance();
    std::array<Words, Width> right;
#pragma GCC unroll 2
    for (int j = 0; j < Width; ++j) right[j] = B::load(b.get_pointer(k, j * B::size)).bits();
#pragma GCC unroll 6
    for (int i = 0; i < Height; ++i) {
      Words left;
      Target::broadcast_word(left.lanes, a.get_pointer(i, k));
#pragma GCC unroll 2
      for (int j = 0; j < Width; ++j)
        Target::add_word_products(sums[i * Width + j].lanes, left.lanes, right[j].lanes);
    }
  }
  const RowMajorView<float> c = arguments.c.get_block(row, column);
  const float* const addend = arguments.addend;
#pragma GCC unroll 12
  for (int i = 0; i < Height * Width; ++i) {
    const Index offset = i % Width * B::size;
    Target::convert_integers(sums[i].lanes);
    B result = B::from_bits(sums[i]) * B::broadcast(arguments.row_steps[row + i / Width]) *
               B::load(arguments.column_steps + column + offset);
    if (addend != nullptr)
      result += B::load(addend + (row + i / Width) * c.stride + column + offset);
    result.store(c.get_pointer(i / Width, offset));
  }
}

/// c = a b + addend. `addend` has c's stride; it may be c itself, or null for zero.
inline void run_fixed_point_gemm(const FixedPointRows& a, const FixedPointColumns& b,
                                 RowMajorView<float> c, const float* addend,
                                 PrefetchRange prefetch_range) {
  const FixedPointGemmArguments arguments{
      {{a.words.data(), a.stride}, {b.words.data(), b.stride}, c, addend, a.depth, prefetch_range},
      a.steps.data(),
      b.steps.data()};
  dispatch_fixed_point([&]<class Target>(Target) {
    multiply_panels(block_table<FixedPointGemmArguments, Target>, arguments, a.row_count,
                    b.column_count, Fill::all, 1);
  });
}

} // namespace nisica::detail
