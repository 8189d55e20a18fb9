// Sums of z(t) z(t − lag)ᴴ. A pair of samples counts only if both are on one rank, with no excluded
// sample between them.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/sample_mask.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/statistics/tile_view.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace nisica::detail {

template <ParameterScalar S>
struct LaggedSums {
  /// For real lines v and lag index k, entry (j, k · line_count + i) is Σ vᵢ(t) vⱼ(t − lag). The
  /// rows are padded to whole batches.
  Matrix<double> products;
  /// The number of terms in each lag's sum.
  Vector<double> pair_counts;

  void list_fields(FieldList& fields) { fields.add(products, pair_counts); }

  /// Σ z(t) z(t − lag)ᴴ, or for real data its symmetric part.
  Matrix<S> get_sum(Index lag_index) const {
    const Index line_count = products.cols() / pair_counts.size();
    const auto block = products.block(0, lag_index * line_count, line_count, line_count);
    Matrix<S> sum(line_count / reals_per_scalar<S>, line_count / reals_per_scalar<S>);
    for (Index i = 0; i < sum.rows(); ++i) {
      for (Index j = 0; j < sum.cols(); ++j) {
        if constexpr (ComplexScalar<S>) {
          sum(i, j) = {block(2 * j, 2 * i) + block(2 * j + 1, 2 * i + 1),
                       block(2 * j, 2 * i + 1) - block(2 * j + 1, 2 * i)};
        } else {
          sum(i, j) = (block(j, i) + block(i, j)) / 2;
        }
      }
    }
    return sum;
  }
};

/// The latest tile and at least `max_lag` samples before it, one sample per column.
template <ParameterScalar S>
class SampleHistory {
public:
  SampleHistory(const TileSource<S>& tiles, Index max_lag)
      : read_tile_(tiles.make_reader()),
        retained_count_(round_up(std::min(max_lag, tiles.sample_count), tile_width)),
        samples_(Matrix<double>::Zero(
            round_up(reals_per_scalar<S> * tiles.row_count, max_double_batch_size),
            2 * retained_count_ + tile_width)) {}

  /// If `tile` does not follow the previous one, this first reads the tiles before it.
  void add_tile(Tile<S> tile, Index first) {
    if (first != range_.last) {
      range_.first = range_.last = std::max<Index>(0, first - retained_count_);
      while (range_.last < first) append_tile(read_tile_(range_.last));
    }
    append_tile(tile);
  }

  Index get_stride() const { return samples_.rows(); }

  /// The samples from `sample_index` on, one per row.
  RowMajorView<const double> get_view(Index sample_index) const {
    return {&samples_(0, sample_index - range_.first), get_stride()};
  }

private:
  void append_tile(Tile<S> tile) {
    if (range_.size() == samples_.cols()) {
      samples_.leftCols(retained_count_) = samples_.rightCols(retained_count_);
      range_.first = range_.last - retained_count_;
    }
    samples_.block(0, range_.size(), tile.get_line_count(), tile.samples()) =
        view_lines(tile).transpose();
    range_.last += tile.samples();
  }

  TileReader<S> read_tile_;
  Index retained_count_;
  Matrix<double> samples_;
  Range range_{0, 0};
};

template <ParameterScalar S>
class LaggedAccumulator {
public:
  /// Sums the pairs whose later sample is in `range`. `add_tile` counts samples from `origin`.
  LaggedAccumulator(const TileSource<S>& tiles, const SampleMask& mask,
                    const std::vector<Index>& lags, Range range, Index origin)
      : mask_(mask), lags_(lags), range_(range), origin_(origin),
        history_(tiles, std::ranges::max(lags)),
        sums_{Matrix<double>::Zero(history_.get_stride(),
                                   std::ssize(lags) * reals_per_scalar<S> * tiles.row_count),
              Vector<double>::Zero(std::ssize(lags))} {}

  void add_tile(Tile<S> tile, Index offset) {
    const Index first = origin_ + offset;
    history_.add_tile(tile, first);
    const Index last = std::min(range_.last, first + tile.samples());
    for (Index lag_index = 0; const Index lag : lags_) {
      const RowMajorView<double> sum{&sums_.products(0, lag_index * tile.get_line_count()),
                                     history_.get_stride()};
      // One GEMM for each run of adjacent samples.
      for (Index later = std::max({first, range_.first, lag}); later < last;) {
        const Index run_length = mask_.count_contiguous_samples(later - lag);
        const Index pair_count = std::min(run_length - lag, last - later);
        if (pair_count > 0) {
          run_gemm<double>({{tile.get_line(0) + (later - first), tile_stride},
                            history_.get_view(later - lag),
                            sum,
                            sum.data,
                            pair_count},
                           tile.get_line_count(), sum.stride);
          sums_.pair_counts(lag_index) += static_cast<double>(pair_count);
        }
        later += std::min(run_length, last - later);
      }
      ++lag_index;
    }
  }

  LaggedSums<S> extract_sum() {
    LaggedSums<S> sums = sums_;
    sums_.products.setZero();
    sums_.pair_counts.setZero();
    return sums;
  }

private:
  const SampleMask& mask_;
  const std::vector<Index>& lags_;
  Range range_;
  Index origin_;
  SampleHistory<S> history_;
  LaggedSums<S> sums_;
};

/// The sums over all ranks of the pairs whose later sample is in that rank's `range`. `tiles` holds
/// the samples that `mask` retains. `lags` must not be empty or have a negative entry.
template <ParameterScalar S>
LaggedSums<S> sum_lagged_products(const ExecutionContext& context, const TileSource<S>& tiles,
                                  const SampleMask& mask, const std::vector<Index>& lags,
                                  Range range) {
  const Index origin = range.first / tile_width * tile_width;
  const TileSource<S> slice{tiles.row_count, range.last - origin, tiles.cost, [&] {
                              return [origin, read = tiles.make_reader()](Index offset) {
                                return read(origin + offset);
                              };
                            }};
  const Index line_count = reals_per_scalar<S> * tiles.row_count;
  return reduce_tiles(context, slice, std::ssize(lags) * line_count * line_count,
                      [&] { return LaggedAccumulator<S>(tiles, mask, lags, range, origin); })
      .sums;
}

} // namespace nisica::detail
