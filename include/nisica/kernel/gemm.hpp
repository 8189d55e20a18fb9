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
                                  Prefetcher& prefetcher) {
  using B = Batch<T, Target>;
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

/// Computes the block at `row`, and if it is the tallest shape, all that fit after it. Returns the
/// next row.
template <SimdTarget Target, int Height, int Width, class Arguments>
struct BlockKernel {
  NISICA_INLINE Index operator()(const Arguments* shared_arguments, Index row, Index row_count,
                                 Index column, Prefetcher* shared_prefetcher) const {
    // The stores cannot alias these copies.
    const Arguments arguments = *shared_arguments;
    Prefetcher prefetcher = *shared_prefetcher;
    do {
      multiply_block<Target, Height, Width>(arguments, row, column, prefetcher);
      row += Height;
    } while (Height == Arguments::template block_height<Target> && row + Height <= row_count);
    *shared_prefetcher = prefetcher;
    return row;
  }

  static Index run(const Arguments* arguments, Index row, Index row_count, Index column,
                   Prefetcher* prefetcher) {
    static constexpr BlockKernel kernel;
    return Target::run(kernel, arguments, row, row_count, column, prefetcher);
  }
};

/// The block shapes of one target. Each is a function of its own, which keeps its register
/// allocation simple, and lets all targets share the loops over the blocks.
template <class Arguments>
class BlockTable {
public:
  Index batch_size;
  Index max_height;

  template <SimdTarget Target>
  explicit consteval BlockTable(Target /*target*/)
      : batch_size(Batch<typename Arguments::Scalar, Target>::size),
        max_height(Arguments::template block_height<Target>) {
    add_shapes<Target, Arguments::template block_height<Target>>(0);
  }

  /// Computes `row_count` rows of the `width` batches from `column` on, with the tallest blocks
  /// that fit.
  void multiply_panel(const Arguments& arguments, Index row_count, Index column, Index width,
                      Prefetcher& prefetcher) const {
    const Function* function = functions_[width - 1].data();
    for (Index row = 0, height = max_height; row < row_count; height /= 2, ++function) {
      while (row + height <= row_count)
        row = (*function)(&arguments, row, row_count, column, &prefetcher);
    }
  }

private:
  using Function = Index (*)(const Arguments*, Index, Index, Index, Prefetcher*);

  template <SimdTarget Target, int Height, int Width = Arguments::max_block_width>
  constexpr void add_shapes(int level) {
    functions_[Width - 1][level] = &BlockKernel<Target, Height, Width, Arguments>::run;
    if constexpr (Width > 1)
      add_shapes<Target, Height, Width - 1>(level);
    else if constexpr (Height > 1)
      add_shapes<Target, Height / 2>(level + 1);
  }

  /// By width, and then by height, which halves from max_height to 1.
  std::array<std::array<Function, 4>, Arguments::max_block_width> functions_{};
};

template <class Arguments, SimdTarget Target>
inline constexpr BlockTable<Arguments> block_table{Target{}};

template <RealScalar T>
const BlockTable<GemmArguments<T>>& get_block_table(InstructionSet instruction_set) {
  return *dispatch_simd(
      instruction_set, []<class Target>(Target) { return &block_table<GemmArguments<T>, Target>; });
}

/// Which entries of a product are computed.
enum class Fill : bool { all, triangle };

/// The width of the next panel, in batches. Panels of 2 + 2 are faster than 3 + 1.
constexpr Index select_panel_width(Index remaining_batch_count, Index max_width = 3) {
  return remaining_batch_count == 4 ? 2 : std::min(remaining_batch_count, max_width);
}

/// Computes row_count x column_count entries of c. `column_count` must be a multiple of the batch
/// size. Fill::triangle skips the blocks in which column < diagonal_slope · row throughout.
template <class Arguments>
void multiply_panels(const BlockTable<Arguments>& blocks, const Arguments& arguments,
                     Index row_count, Index column_count, Fill fill, Index diagonal_slope) {
  const Index step = blocks.batch_size;
  constexpr int max_width = Arguments::max_block_width;
  const auto [start, byte_count] = arguments.prefetch_range;
  const Index iteration_count = ceil_divide(row_count, blocks.max_height) *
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
    blocks.multiply_panel(arguments, last_row, column, width, prefetcher);
    column += width * step;
  }
}

/// The same on the target of `instruction_set`.
template <RealScalar T>
[[gnu::noinline]] void run_gemm(const GemmArguments<T>& arguments, Index row_count,
                                Index column_count, Fill fill = Fill::all, Index diagonal_slope = 1,
                                InstructionSet instruction_set = get_active_instruction_set()) {
  multiply_panels(get_block_table<T>(instruction_set), arguments, row_count, column_count, fill,
                  diagonal_slope);
}

NISICA_PRECOMPILE_REAL(run_gemm<double>);
NISICA_PRECOMPILE_REAL(run_gemm<float>);

} // namespace nisica::detail
