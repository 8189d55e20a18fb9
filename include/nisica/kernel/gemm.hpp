// The register-blocked matrix product. It packs no operand: tiles already have the required layout.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/core/scalar.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <array>
#include <cstdint>

namespace nisica::detail {

/// A row-major matrix whose rows are `stride` elements apart.
template <class T>
struct RowMajorView {
  T* data;
  Index stride;

  NISICA_INLINE T* get_pointer(Index row, Index column) const {
    return data + row * stride + column;
  }

  /// Returns the submatrix whose first entry is (row, column).
  NISICA_INLINE RowMajorView get_block(Index row, Index column) const {
    return {get_pointer(row, column), stride};
  }
};

/// Memory that the caller reads next. A product prefetches a part of it in each inner iteration, so
/// that the transfer overlaps with the arithmetic.
struct PrefetchRange {
  const void* start = nullptr;
  Index byte_count = 0;
};

/// The height of a register block. With a width of three batches, it leaves four registers or more
/// for the operands.
template <SimdTarget Target>
inline constexpr int block_row_count = Target::register_count / 4;

/// The operands of c = a b + addend. `addend` has c's stride; it may be c itself, or null for zero.
template <RealScalar T>
struct GemmArguments {
  RowMajorView<const T> a;
  RowMajorView<const T> b;
  RowMajorView<T> c;
  const T* addend;
  /// The number of columns of a, and of rows of b.
  Index depth;
  PrefetchRange prefetch_range = {};

  using Scalar = T;
  static constexpr int max_block_width = 3;
  template <SimdTarget Target>
  static constexpr int block_height = block_row_count<Target>;
};

/// A cursor in a PrefetchRange. The address is an integer because it may pass the end of the range.
struct Prefetcher {
  std::uintptr_t address;
  std::uintptr_t stride_bytes;

  NISICA_INLINE void advance() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2); // NOLINT(*-int-to-ptr)
    address += stride_bytes;
  }
};

/// Computes the block of c at (row, column), of Height rows by Width batches, in registers.
template <SimdTarget Target, int Height, int Width, RealScalar T>
NISICA_INLINE void multiply_block(const GemmArguments<T>& arguments, Index row, Index column,
                                  Prefetcher& shared_prefetcher) {
  using B = Batch<T, Target>;
  Prefetcher prefetcher = shared_prefetcher;
  constexpr Index step = B::size;
  const Index depth = arguments.depth;
  const RowMajorView<const T> a = arguments.a.get_block(row, 0);
  const RowMajorView<const T> b = arguments.b.get_block(0, column);
  std::array<B, std::size_t{Height} * Width> sums;
#pragma GCC unroll 24
  for (int i = 0; i < Height * Width; ++i) sums[i] = 0;
  for (Index k = 0; k < depth; ++k) {
    prefetcher.advance();
    std::array<B, Width> right;
#pragma GCC unroll 3
    for (int j = 0; j < Width; ++j) right[j] = B::load(b.get_pointer(k, j * step));
#pragma GCC unroll 8
    for (int i = 0; i < Height; ++i) {
      const auto left = B::broadcast(*a.get_pointer(i, k));
#pragma GCC unroll 3
      for (int j = 0; j < Width; ++j) sums[i * Width + j].add_product(left, right[j]);
    }
  }
  shared_prefetcher = prefetcher;
  const RowMajorView<T> c = arguments.c.get_block(row, column);
  if (arguments.addend != nullptr) {
    const auto addend = RowMajorView<const T>{arguments.addend, c.stride}.get_block(row, column);
#pragma GCC unroll 24
    for (int i = 0; i < Height * Width; ++i)
      sums[i] += B::load(addend.get_pointer(i / Width, i % Width * step));
  }
#pragma GCC unroll 24
  for (int i = 0; i < Height * Width; ++i)
    sums[i].store(c.get_pointer(i / Width, i % Width * step));
}

/// Computes rows [first_row, last_row) of a panel of Width batches, with the tallest blocks that
/// fit.
template <SimdTarget Target, int Width, int Height, class Arguments>
NISICA_INLINE void multiply_panel(const Arguments& arguments, Index first_row, Index last_row,
                                  Index column, Prefetcher& prefetcher) {
  // Each block shape is a function of its own, which keeps its register allocation simple.
  const auto compute_block = [&arguments, &prefetcher, column](Index row) {
    multiply_block<Target, Height, Width>(arguments, row, column, prefetcher);
  };
  for (; first_row + Height <= last_row; first_row += Height) Target::run(compute_block, first_row);
  if constexpr (Height > 1)
    multiply_panel<Target, Width, Height / 2>(arguments, first_row, last_row, column, prefetcher);
}

/// Which entries of a product are computed.
enum class Fill : bool { all, triangle };

/// The width of the next panel, in batches. Panels of 2 + 2 are faster than 3 + 1.
constexpr Index select_panel_width(Index remaining_batch_count, Index max_width = 3) {
  return remaining_batch_count == 4 ? 2 : std::min(remaining_batch_count, max_width);
}

/// Computes row_count x column_count entries of c. `column_count` must be a multiple of the batch
/// size. Fill::triangle skips the blocks in which column < diagonal_slope · row throughout.
template <SimdTarget Target, class Arguments>
void run_gemm_on_target(const Arguments& arguments, Index row_count, Index column_count, Fill fill,
                        Index diagonal_slope) {
  constexpr Index step = Batch<typename Arguments::Scalar, Target>::size;
  constexpr int height = Arguments::template block_height<Target>;
  constexpr int max_width = Arguments::max_block_width;
  const auto [start, byte_count] = arguments.prefetch_range;
  const Index iteration_count = ceil_divide(row_count, height) *
                                ceil_divide(column_count, max_width * step) * arguments.depth /
                                (fill == Fill::all ? 1 : 2);
  const Index stride_bytes =
      std::min(cache_line_bytes, ceil_divide(byte_count, std::max<Index>(iteration_count, 1)));
  Prefetcher prefetcher{reinterpret_cast<std::uintptr_t>(byte_count > 0 ? start : arguments.a.data),
                        static_cast<std::uintptr_t>(stride_bytes)};
  for (Index column = 0; column < column_count;) {
    const Index width = select_panel_width((column_count - column) / step, max_width);
    const Index last_row =
        fill == Fill::all ? row_count
                          : std::min(row_count, ceil_divide(column + width * step, diagonal_slope));
    if constexpr (max_width == 3) {
      if (width == 3) multiply_panel<Target, 3, height>(arguments, 0, last_row, column, prefetcher);
    }
    if (width == 2) multiply_panel<Target, 2, height>(arguments, 0, last_row, column, prefetcher);
    if (width == 1) multiply_panel<Target, 1, height>(arguments, 0, last_row, column, prefetcher);
    column += width * step;
  }
}

/// The same on the target of `instruction_set`.
template <RealScalar T>
void run_gemm(const GemmArguments<T>& arguments, Index row_count, Index column_count,
              Fill fill = Fill::all, Index diagonal_slope = 1,
              InstructionSet instruction_set = get_active_instruction_set()) {
  dispatch_simd(instruction_set, [&]<class Target>(Target) {
    run_gemm_on_target<Target>(arguments, row_count, column_count, fill, diagonal_slope);
  });
}

NISICA_PRECOMPILE_REAL(run_gemm<double>);
NISICA_PRECOMPILE_REAL(run_gemm<float>);

} // namespace nisica::detail
