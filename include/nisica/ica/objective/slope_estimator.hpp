// Slopes of a score by finite differences.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/ica/contrast/any_contrast.hpp>
#include <nisica/kernel/tile.hpp>

namespace nisica::detail {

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
  void evaluate_perturbed(Tile<S> y, const AnyLoss<DoublePrecision<S>>& loss) {
    const auto perturb = [](auto outputs, auto signs, auto result) {
      for (Index row = 0; row < outputs.rows(); ++row) {
        for (Index index = 0; index < outputs.get_padded_sample_count(); index += outputs.step)
          result.store(row, index, outputs.load(row, index) + h * signs.load(row, index));
      }
    };
    const Tile<S> perturbed = perturbed_.get_tile(y.samples());
    dispatch_tiles(perturb, y, signs_.get_tile(y.samples()), perturbed);
    loss.evaluate(perturbed, discarded_sums_, /*is_score_only*/ true);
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
        sums.slope.data()[row] += with_conjugate_signs.sum().real() / (2 * h);
        sums.conjugate_slope.data()[row] += with_signs.sum() / (2 * h);
      } else {
        sums.slope.data()[row] += with_signs.sum() / h;
      }
    }
  }

  TileBuffer<S> perturbed_;
  TileBuffer<S> signs_;
  RowSums discarded_sums_;
};

} // namespace nisica::detail
