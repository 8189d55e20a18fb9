// Copies samples between matrices and tiles, transposing blocks in registers.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/core/scalar.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <array>

namespace nisica::detail {

/// Samples in memory: entry (channel, sample) is data[channel · channel_stride + sample ·
/// sample_stride].
template <DataScalar S>
struct StridedView {
  const S* data;
  Index channel_stride;
  Index sample_stride;
};

/// The map x → (x − mean) · scale, which load_tile applies to each row.
template <DataScalar S>
class CenterAndScale {
  using Real = RealOf<S>;

public:
  /// The identity.
  explicit CenterAndScale(Index row_count)
      : means_(round_up(reals_per_scalar<S> * row_count, max_batch_size), 0),
        scales_(means_.size(), 1), corrections_(means_) {}

  /// `mean` and `scale` have `row_count` entries each.
  CenterAndScale(const DoublePrecision<S>* mean, const double* scale, Index row_count)
      : CenterAndScale(row_count) {
    // Rounding a large mean to float loses digits, which the correction restores.
    for (Index line = 0; line < reals_per_scalar<S> * row_count; ++line) {
      const double exact_mean = as_reals(mean)[line];
      const double exact_scale = scale[line / reals_per_scalar<S>];
      means_[line] = static_cast<Real>(exact_mean);
      scales_[line] = static_cast<Real>(exact_scale);
      corrections_[line] = static_cast<Real>((means_[line] - exact_mean) * exact_scale);
    }
  }

  /// The map for one batch of type B.
  template <RealBatch B>
  struct BatchMap {
    B mean;
    B scale;
    B correction;

    NISICA_INLINE B operator()(const B& x) const {
      return (x - mean).multiply_add(scale, correction);
    }
  };

  /// Returns the map for a batch of consecutive samples of `line`.
  template <RealBatch B>
  NISICA_INLINE BatchMap<B> get_line_map(Index line) const {
    return {B::broadcast(means_[line]), B::broadcast(scales_[line]),
            B::broadcast(corrections_[line])};
  }

  /// Returns the map for a batch of consecutive lines of one sample.
  template <RealBatch B>
  NISICA_INLINE BatchMap<B> get_sample_map(Index first_line) const {
    return {B::load(&means_[first_line]), B::load(&scales_[first_line]),
            B::load(&corrections_[first_line])};
  }

private:
  AlignedArray<Real> means_;
  AlignedArray<Real> scales_;
  AlignedArray<Real> corrections_;
};

// In the following functions, `Lines` is a RowMajorView or a type with the same member functions.

/// Writes `center_and_scale` of the first `padded_count` samples, a multiple of B::size, to
/// `line_count` lines of `to`. `source` has `sample_count` samples, and the last one is repeated
/// after them.
template <RealBatch B, DataScalar From, DataScalar S, class Lines>
NISICA_INLINE void load_lines_on_target(StridedView<From> source,
                                        const CenterAndScale<S>& center_and_scale, Index line_count,
                                        Index sample_count, Index padded_count, Lines to) {
  constexpr Index step = B::size;
  constexpr Index part_count = reals_per_scalar<From>;
  const RealOf<From>* const data = as_reals(source.data);
  const Index sample_stride = part_count * source.sample_stride;
  const Index channel_stride = part_count * source.channel_stride;
  const bool is_column_major = source.channel_stride == 1 && sample_stride > 0;

  for (Index sample = 0; sample < padded_count; sample += step) {
    const bool is_full_batch = sample + step <= sample_count;
    // The last block of a column may read into the next column, if there is one.
    const Index readable_count = is_full_batch && is_column_major
                                     ? line_count + (sample_count - sample - step) * sample_stride
                                     : 0;
    Index line = 0;
    for (; line < line_count && line + step <= readable_count; line += step) {
      const auto map = center_and_scale.template get_sample_map<B>(line);
      std::array<B, step> block;
#pragma GCC unroll 16
      for (Index i = 0; i < step; ++i)
        block[i] = map(B::load(data + (sample + i) * sample_stride + line));
      B::transpose(block);
#pragma GCC unroll 16
      for (Index i = 0; i < step; ++i) {
        if (line + i < line_count) block[i].store(to.get_pointer(line + i, sample));
      }
    }
    for (; line < line_count; ++line) {
      const RealOf<From>* row = data + (line / part_count) * channel_stride + line % part_count;
      const auto map = center_and_scale.template get_line_map<B>(line);
      if (is_full_batch && sample_stride == 1) {
        map(B::load(row + sample)).store(to.get_pointer(line, sample));
        continue;
      }
      std::array<RealOf<From>, step> gathered;
      for (Index i = 0; i < step; ++i)
        gathered[i] = row[std::min(sample + i, sample_count - 1) * sample_stride];
      map(B::load(gathered.data())).store(to.get_pointer(line, sample));
    }
  }
}

/// Fills `tile`, padding included, from the first tile.samples() samples of `source`, which may
/// have lower precision.
template <DataScalar From, DataScalar S>
void load_tile(StridedView<From> source, const CenterAndScale<S>& center_and_scale, Tile<S> tile) {
  dispatch_simd([&]<class Target>(Target) {
    load_lines_on_target<Batch<RealOf<S>, Target>>(
        source, center_and_scale, tile.get_line_count(), tile.samples(),
        tile.get_padded_sample_count(), RowMajorView<RealOf<S>>{tile.get_line(0), tile_stride});
  });
}

NISICA_PRECOMPILE_REAL(load_tile<double, double>);
NISICA_PRECOMPILE_REAL(load_tile<float, double>);
NISICA_PRECOMPILE_REAL(load_tile<float, float>);
NISICA_PRECOMPILE_COMPLEX(load_tile<Complex, Complex>);
NISICA_PRECOMPILE_COMPLEX(load_tile<std::complex<float>, Complex>);
NISICA_PRECOMPILE_COMPLEX(load_tile<std::complex<float>, std::complex<float>>);

/// Transposes a block of B::size rows and columns. Rows from `row_count` on are read as
/// copies of the previous row.
template <RealBatch B, class Lines, class T = typename B::Real>
NISICA_INLINE void transpose_block(Lines from, RowMajorView<T> to, Index row_count = B::size) {
  constexpr Index step = B::size;
  std::array<B, step> block;
#pragma GCC unroll 16
  for (Index i = 0; i < step; ++i)
    block[i] = B::load(from.get_pointer(std::min(i, row_count - 1), 0));
  B::transpose(block);
#pragma GCC unroll 16
  for (Index i = 0; i < step; ++i) block[i].store(to.get_pointer(i, 0));
}

/// Writes the transpose of line_count x sample_count entries of a tile to `to`. Columns of `to`
/// from `line_count` to its stride receive copies of the last line. `to` has `row_count` rows, and
/// those from `sample_count` on may be overwritten.
template <RealBatch B, class Lines, class T = typename B::Real>
NISICA_INLINE void transpose_lines_on_target(Lines from, Index line_count, Index sample_count,
                                             RowMajorView<T> to, Index row_count) {
  constexpr Index step = B::size;
  const Index last_block = round_up(line_count, step) - step;
  for (Index sample = 0; sample < sample_count; sample += step) {
    // The last block may overrun into the next row of `to`, so it is written first. Blocks that
    // would overrun the end of `to` go through a buffer.
    const bool is_direct =
        (sample + step - 1) * to.stride + last_block + step <= row_count * to.stride;
    for (Index line = last_block; line >= (is_direct ? last_block : 0); line -= step) {
      std::array<T, step * step> buffer;
      transpose_block<B>(from.get_block(line, sample),
                         is_direct ? to.get_block(sample, line)
                                   : RowMajorView<T>{buffer.data(), step},
                         line_count - line);
      for (Index i = 0; !is_direct && i < std::min(step, sample_count - sample); ++i) {
        std::copy_n(&buffer[i * step], std::min(step, to.stride - line),
                    to.get_pointer(sample + i, line));
      }
    }
    for (Index line = 0; is_direct && line < last_block; line += step)
      transpose_block<B>(from.get_block(line, sample), to.get_block(sample, line));
  }
}

/// The same on the target of `instruction_set`, for a `to` of `sample_count` rows.
template <RealScalar T>
void transpose_lines(RowMajorView<const T> from, Index line_count, Index sample_count,
                     RowMajorView<T> to,
                     InstructionSet instruction_set = get_active_instruction_set()) {
  dispatch_simd(instruction_set, [&]<class Target>(Target) {
    transpose_lines_on_target<Batch<T, Target>>(from, line_count, sample_count, to, sample_count);
  });
}

NISICA_PRECOMPILE_REAL(transpose_lines<double>);
NISICA_PRECOMPILE_REAL(transpose_lines<float>);

/// Writes `tile` to a dense column-major matrix of tile.rows() rows, from `first_column` on.
template <DataScalar S>
void store_tile(Tile<S> tile, S* first_column) {
  transpose_lines<RealOf<S>>({tile.get_line(0), tile_stride}, tile.get_line_count(), tile.samples(),
                             {as_reals(first_column), tile.get_line_count()});
}

} // namespace nisica::detail
