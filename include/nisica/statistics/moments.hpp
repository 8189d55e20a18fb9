// The mean, covariance and pseudo-covariance of tiles, in one pass.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/kernel/outer_product.hpp>
#include <nisica/linalg/entries.hpp>

#include <algorithm>
#include <utility>

namespace nisica::detail {

/// For v, a sample's real and imaginary parts, and w, its weight: Σ w v, the lower triangle of
/// Σ w v vᵀ, and Σ w.
struct MomentSums {
  Vector<double> first_order;
  Matrix<double> second_order;
  double total_weight = 0;

  void list_fields(FieldList& fields) { fields.add(first_order, second_order, total_weight); }
};

template <DataScalar S>
class MomentAccumulator {
  using Real = RealOf<S>;

public:
  [[gnu::noinline]] explicit MomentAccumulator(Index line_count)
      : second_order_(line_count, line_count, Fill::triangle),
        first_order_(make_constant_vector(line_count, 0)) {}

  void add_tile(Tile<S> tile, Index /*first*/) {
    const Real* const operand = tile.has_weights() ? get_weighted_lines(tile) : tile.get_line(0);
    second_order_.pack_operand({operand, tile_stride}, tile.samples());
    second_order_.accumulate({tile.get_line(0), tile_stride}, tile.get_prefetch_range());
    const auto add_line_sums = [this]<class Target>(Tile<S, Target> x) {
      Batch<Real, Target> total_weight = 0;
      for (Index index = 0; index < x.samples(); index += x.step) total_weight += x.weight(index);
      total_weight_ += total_weight.sum();
      for (Index line = 0; line < x.get_line_count(); ++line) {
        Batch<Real, Target> sum = 0;
        for (Index index = 0; index < x.samples(); index += x.step)
          sum += x.weight(index) * Batch<Real, Target>::load(x.get_line(line) + index);
        first_order_.data()[line] += sum.sum();
      }
    };
    dispatch_tiles(add_line_sums, tile);
  }

  [[gnu::noinline]] MomentSums extract_sum() {
    MomentSums sums{first_order_, Matrix<double>(first_order_.size(), first_order_.size()),
                    std::exchange(total_weight_, 0)};
    second_order_.extract_sum(sums.second_order.data());
    std::fill_n(first_order_.data(), first_order_.size(), 0.0);
    return sums;
  }

private:
  /// Returns the lines of `tile` times its weights.
  const Real* get_weighted_lines(Tile<S> tile) {
    if (weighted_lines_.size() == 0)
      weighted_lines_ = AlignedArray<Real>(tile.get_line_count() * tile_stride);
    apply_weights(tile, Tile<S>(weighted_lines_.data(), tile.rows(), tile.samples()));
    return weighted_lines_.data();
  }

  RealOuterProduct<Real> second_order_;
  Vector<double> first_order_;
  double total_weight_ = 0;
  AlignedArray<Real> weighted_lines_;
};

template <ParameterScalar S>
struct Moments {
  Index sample_count;
  Vector<S> mean;
  /// E[x xᴴ] and E[x xᵀ], about the mean.
  Matrix<S> covariance;
  Matrix<S> pseudo_covariance;

  [[gnu::noinline]] explicit Moments(Reduction<MomentSums> reduction)
      : sample_count(reduction.sample_count),
        mean(reduction.sums.first_order.size() / reals_per_scalar<S>),
        covariance(mean.size(), mean.size()), pseudo_covariance(mean.size(), mean.size()) {
    MomentSums& means = reduction.sums;
    FieldList(means).scale(1 / means.total_weight);
    std::copy_n(means.first_order.data(), means.first_order.size(), as_reals(mean.data()));
    const auto get_central_moment = [&](Index a, Index b) {
      return means.second_order(std::max(a, b), std::min(a, b)) -
             means.first_order(a) * means.first_order(b);
    };
    for (Index j = 0; j < mean.size(); ++j) {
      for (Index i = 0; i < mean.size(); ++i) {
        if constexpr (ComplexScalar<S>) {
          // E[xᵢ Re xⱼ] and E[xᵢ i Im xⱼ].
          const Complex real_term(get_central_moment(2 * i, 2 * j),
                                  get_central_moment(2 * i + 1, 2 * j));
          const Complex imaginary_term(-get_central_moment(2 * i + 1, 2 * j + 1),
                                       get_central_moment(2 * i, 2 * j + 1));
          covariance(i, j) = real_term - imaginary_term;
          pseudo_covariance(i, j) = real_term + imaginary_term;
        } else {
          covariance(i, j) = pseudo_covariance(i, j) = get_central_moment(i, j);
        }
      }
    }
  }

  /// Changes the moments to those of diag(scale) x.
  void scale_channels(const Vector<double>& scale) {
    for (Index i = 0; i < mean.size(); ++i) mean(i) *= scale(i);
    for (Matrix<S>* matrix : {&covariance, &pseudo_covariance})
      *matrix = scale_columns(scale_rows(scale, std::move(*matrix)), scale);
  }
};

/// The weighted moments of all ranks' tiles. They are accurate if the mean is not far from zero.
template <DataScalar S>
[[gnu::noinline]] Moments<DoublePrecision<S>> compute_moments(const ExecutionContext& context,
                                                              const TileSource<S>& tiles) {
  const Index line_count = reals_per_scalar<S> * tiles.row_count;
  return Moments<DoublePrecision<S>>(
      reduce_tiles(context, tiles, line_count * (line_count + 10),
                   [&] { return MomentAccumulator<S>(line_count); }));
}

NISICA_PRECOMPILE_FOR_DATA(compute_moments);

} // namespace nisica::detail
