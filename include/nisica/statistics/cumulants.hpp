// The fourth-order cumulants of centered tiles.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/linalg/joint_diagonalization.hpp>
#include <nisica/statistics/moments.hpp>
#include <nisica/statistics/tile_view.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The storage of the d⁴/24 distinct moments E vᵢ vⱼ vₖ vₗ, i ≥ j ≥ k ≥ l, of d real lines. Block j
/// is a row-major matrix with one row per i and one column per pair (k, l).
class FourthMomentLayout {
public:
  explicit FourthMomentLayout(Index line_count) : offsets_(Vector<Index>::Zero(line_count + 1)) {
    for (Index j = 0; j < line_count; ++j)
      offsets_(j + 1) = offsets_(j) + (line_count - j) * get_block_stride(j);
  }

  static Index get_block_stride(Index j) {
    return round_up(get_packed_index(j + 1), max_double_batch_size);
  }
  Index get_block_offset(Index j) const { return offsets_(j); }
  Index get_line_count() const { return offsets_.size() - 1; }
  Index size() const { return offsets_(get_line_count()); }

  /// The index of a moment whose lines are in any order.
  Index get_index(std::array<Index, 4> lines) const {
    std::ranges::sort(lines);
    const auto [l, k, j, i] = lines;
    return offsets_(j) + (i - j) * get_block_stride(j) + get_packed_index(k, l);
  }

private:
  Vector<Index> offsets_;
};

/// Each block is one GEMM: the products vᵢ vⱼ times a prefix of the products vₖ vₗ.
class FourthMomentAccumulator {
public:
  explicit FourthMomentAccumulator(const FourthMomentLayout& layout)
      : layout_(layout), sums_(Vector<double>::Zero(layout.size())),
        left_(tile_stride, layout.get_line_count()),
        right_(Matrix<double>::Zero(layout.get_block_stride(left_.cols() - 1), tile_width)) {}

  template <ParameterScalar S>
  void add_tile(Tile<S> tile, Index /*first*/) {
    const auto lines = view_lines(tile);
    const Index line_count = lines.cols();
    for (Index sample = 0; sample < tile.samples(); ++sample) {
      sample_ = lines.row(sample);
      for (Index k = 0; k < line_count; ++k)
        right_.col(sample).segment(get_packed_index(k), k + 1) =
            tile.get_weights()[sample] * sample_(k) * sample_.head(k + 1);
    }
    for (Index j = 0; j < line_count; ++j) {
      for (Index i = j; i < line_count; ++i)
        left_.col(i - j).head(tile.samples()) = lines.col(i).cwiseProduct(lines.col(j));
      const RowMajorView<double> block{&sums_(layout_.get_block_offset(j)),
                                       layout_.get_block_stride(j)};
      run_gemm<double>({{left_.data(), left_.rows()},
                        {right_.data(), right_.rows()},
                        block,
                        block.data,
                        tile.samples()},
                       line_count - j, block.stride);
    }
  }

  Vector<double> extract_sum() { return std::exchange(sums_, Vector<double>::Zero(sums_.size())); }

private:
  const FourthMomentLayout& layout_;
  Vector<double> sums_;
  Matrix<double> left_;
  Matrix<double> right_;
  Vector<double> sample_;
};

/// The fourth-order cumulants of all ranks' tiles, whose mean must be zero.
template <ParameterScalar S>
class FourthCumulants {
public:
  FourthCumulants(const ExecutionContext& context, const TileSource<S>& tiles)
      : layout_(reals_per_scalar<S> * tiles.row_count),
        second_moments_(compute_moments(context, tiles)),
        fourth_moments_(reduce_tiles(context, tiles, layout_.size(), [this] {
                          return FourthMomentAccumulator(layout_);
                        }).compute_means()) {}

  /// The matrix whose entry (i, j) is cum(zᵢ, z̄ⱼ, zₖ, z̄ₗ).
  Matrix<S> compute_slice(Index k, Index l) const {
    const Matrix<S>& c = second_moments_.covariance;
    const Matrix<S>& p = second_moments_.pseudo_covariance;
    Matrix<S> slice(c.rows(), c.cols());
    for (Index j = 0; j < c.cols(); ++j) {
      for (Index i = 0; i < c.rows(); ++i) {
        slice(i, j) = compute_moment(i, j, k, l) - c(i, j) * c(k, l) - c(i, l) * c(k, j) -
                      p(i, k) * Eigen::numext::conj(p(j, l));
      }
    }
    return slice;
  }

private:
  /// E zᵢ z̄ⱼ zₖ z̄ₗ.
  S compute_moment(Index i, Index j, Index k, Index l) const {
    if constexpr (ComplexScalar<S>) {
      // Each bit of `parts` selects the imaginary part of one factor, which contributes i, or −i if
      // the factor is conjugated.
      constexpr std::array<Complex, 4> powers_of_i{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
      Complex moment = 0;
      for (unsigned parts = 0; parts < 16; ++parts) {
        const auto get_line = [parts](Index row, int bit) {
          return 2 * row + ((parts >> bit) & 1);
        };
        const int exponent = std::popcount(parts & 0b0101U) + 3 * std::popcount(parts & 0b1010U);
        moment += powers_of_i[static_cast<std::size_t>(exponent % 4)] *
                  fourth_moments_(layout_.get_index(
                      {get_line(i, 0), get_line(j, 1), get_line(k, 2), get_line(l, 3)}));
      }
      return moment;
    } else {
      return fourth_moments_(layout_.get_index({i, j, k, l}));
    }
  }

  FourthMomentLayout layout_;
  Moments<S> second_moments_;
  Vector<double> fourth_moments_;
};

} // namespace nisica::detail
