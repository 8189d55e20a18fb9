// The fused pass. For each tile of outputs y, while it is in cache: evaluate the contrast, then add
// ψ(y) yᴴ. Every solver gets its loss, gradient and curvature from this one accumulator.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/ica/contrast/traits.hpp>
#include <nisica/kernel/outer_product.hpp>
#include <nisica/kernel/tile.hpp>

#include <tuple>
#include <utility>

namespace nisica::detail {

/// The result of a pass, as sums or as means.
template <ParameterScalar S>
struct PassSums {
  /// y ψ(y)ᴴ, the layout that the kernel produces.
  Matrix<S> gradient_adjoint;
  RowSums rows;

  auto get_fields() {
    return std::tie(gradient_adjoint, rows.loss, rows.slope, rows.conjugate_slope);
  }
};

/// Estimates the slopes of a contrast that provides none (Hutchinson 1989): perturb every output by
/// h e, with random signs e, and average e Δψ / h. The terms that couple rows average to zero.
template <DataScalar S>
class HutchinsonEstimator {
  static constexpr double h = 0.01;

public:
  explicit HutchinsonEstimator(Index row_count)
      : perturbed_(row_count), signs_(row_count), discarded_sums_(row_count) {
    const Tile<S> signs = signs_.get_tile(tile_width);
    Random random;
    for (Index row = 0; row < row_count; ++row) {
      for (Index i = 0; i < tile_width; ++i) {
        const auto sign = static_cast<RealOf<S>>(random.sign());
        signs.get_line(reals_per_scalar<S> * row)[i] = sign;
        // Alternating makes the mean of e² exactly zero, which separates the two slopes.
        if constexpr (ComplexScalar<S>) signs.get_line(2 * row + 1)[i] = i % 2 == 0 ? sign : -sign;
      }
    }
  }

  /// Must precede the contrast's evaluation of y, which overwrites it.
  template <class C>
  void evaluate_perturbed(Tile<S> y, const C& contrast) {
    const auto perturb = [](auto outputs, auto signs, auto result) {
      for (Index row = 0; row < outputs.rows(); ++row) {
        for (Index index = 0; index < outputs.get_padded_sample_count(); index += outputs.step)
          result.store(row, index, outputs.load(row, index) + h * signs.load(row, index));
      }
    };
    const Tile<S> perturbed = perturbed_.get_tile(y.samples());
    dispatch_tiles(perturb, y, signs_.get_tile(y.samples()), perturbed);
    contrast.template evaluate<score_only>(perturbed, discarded_sums_);
  }

  void add_slopes(Tile<S> score, RowSums& sums) {
    dispatch_tiles([&sums](auto... tiles) { add_differences(sums, tiles...); }, score,
                   perturbed_.get_tile(score.samples()), signs_.get_tile(score.samples()));
  }

  /// Overwrites each score with an estimate of its slope.
  void replace_by_slopes(Tile<S> score)
    requires RealScalar<S>
  {
    const auto differentiate = [](auto values, auto perturbed, auto signs) {
      for (Index row = 0; row < values.rows(); ++row) {
        for (Index index = 0; index < values.get_padded_sample_count(); index += values.step) {
          const auto difference = perturbed.load(row, index) - values.load(row, index);
          values.store(row, index, (1 / h) * signs.load(row, index) * difference);
        }
      }
    };
    dispatch_tiles(differentiate, score, perturbed_.get_tile(score.samples()),
                   signs_.get_tile(score.samples()));
  }

private:
  template <SimdTarget Target>
  NISICA_INLINE static void add_differences(RowSums& sums, Tile<S, Target> score,
                                            Tile<S, Target> perturbed, Tile<S, Target> signs) {
    for (Index row = 0; row < score.rows(); ++row) {
      BatchOf<S, Target> with_signs = DoublePrecision<S>{};
      BatchOf<S, Target> with_conjugate_signs = DoublePrecision<S>{};
      for (Index index = 0; index < score.samples(); index += score.step) {
        const BatchOf<S, Target> difference =
            score.weight(index) * (perturbed.load(row, index) - score.load(row, index));
        with_signs += signs.load(row, index) * difference;
        if constexpr (ComplexScalar<S>)
          with_conjugate_signs += conj(signs.load(row, index)) * difference;
      }
      if constexpr (ComplexScalar<S>) { // Δψ = h (slope e + conjugate_slope ē), with |e|² = 2
        sums.slope(row) += with_conjugate_signs.sum().real() / (2 * h);
        sums.conjugate_slope(row) += with_signs.sum() / (2 * h);
      } else {
        sums.slope(row) += with_signs.sum() / h;
      }
    }
  }

  TileBuffer<S> perturbed_;
  TileBuffer<S> signs_;
  RowSums discarded_sums_;
};

/// Sums right_operand ψ(y)ᴴ and the contrast's RowSums.
template <DataScalar S, Wanted requested, class C>
class PassAccumulator {
  static constexpr bool estimates_slope = requested.slope && !HasSlope<C>;

public:
  PassAccumulator(const C& contrast, Index row_count, Index operand_row_count,
                  Arithmetic arithmetic = Arithmetic::floating_point)
      : contrast_(contrast), operand_row_count_(operand_row_count),
        outer_product_(row_count, operand_row_count, arithmetic), sums_(row_count),
        slope_estimator_(estimates_slope ? row_count : 0) {}

  void add_tile(Tile<S> y, Tile<S> right_operand) {
    outer_product_.pack_operand(right_operand);
    if constexpr (estimates_slope) slope_estimator_.evaluate_perturbed(y, contrast_);
    contrast_.template evaluate<Wanted{requested.loss, requested.slope && !estimates_slope}>(y,
                                                                                             sums_);
    if constexpr (estimates_slope) slope_estimator_.add_slopes(y, sums_);
    outer_product_.accumulate(y);
  }

  void add_tile(Tile<S> y, Index /*first*/) { add_tile(y, y); }

  PassSums<DoublePrecision<S>> extract_sum() {
    PassSums<DoublePrecision<S>> result{
        Matrix<DoublePrecision<S>>(operand_row_count_, sums_.loss.size()), sums_};
    outer_product_.extract_sum(result.gradient_adjoint.data());
    // Reusing the buffers keeps them from sharing a cache line with another thread's.
    sums_.loss.setZero();
    sums_.slope.setZero();
    sums_.conjugate_slope.setZero();
    return result;
  }

private:
  const C& contrast_;
  Index operand_row_count_;
  OuterProduct<S> outer_product_;
  RowSums sums_;
  HutchinsonEstimator<S> slope_estimator_;
};

} // namespace nisica::detail
