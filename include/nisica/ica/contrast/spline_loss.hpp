// The loss −log p of a LogSpline or a ComplexLogSpline on one row of a tile.
#pragma once

#include <nisica/ica/contrast/concepts.hpp>
#include <nisica/ica/contrast/elementwise.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/marginal/complex_log_spline.hpp>
#include <nisica/marginal/log_spline.hpp>

#include <array>
#include <concepts>

namespace nisica::detail {

template <class M>
concept SplineMarginal = std::same_as<M, LogSpline> || std::same_as<M, ComplexLogSpline>;

/// A score needs more smoothing than a density. Without a limit on the scale, the likelihood of a
/// real source would be unbounded.
inline ComplexLogSplineEstimator make_ica_estimator(ComplexLogSplineEstimator /*estimator*/) {
  return {.complexity_cost = 6, .min_scale = 0.05, .bandwidth_factor = 1.25};
}

/// A LogSpline on one row of a tile. The asinh and the table lookup have separate loops: together
/// their dependency chain is too long for the processor to overlap successive batches.
template <RealScalar T>
class SplineRow {
public:
  SplineRow(Tile<T> tile, Index row, const LogSpline& model) : evaluator_(model.get_density()) {
    const auto locate = [evaluator = evaluator_, row, positions = buffer_.data()]<class Target>(
                            Tile<T, Target> y) NISICA_INLINE_CALLS {
      for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
        const auto [position, rate] = evaluator.locate(y.load(row, sample_index));
        position.store(positions + sample_index);
        rate.store(positions + tile_width + sample_index);
      }
    };
    dispatch_tiles(locate, tile);
  }

  /// Returns a function of a batch of the row and its index, which gives the log-density, the score
  /// and the slope. It must not outlive this object.
  auto make_evaluator() const {
    return [evaluator = evaluator_,
            positions = buffer_.data()]<class B>(B value, Index sample_index) NISICA_INLINE_CALLS {
      return evaluator.evaluate(value, B::load(positions + sample_index),
                                B::load(positions + tile_width + sample_index));
    };
  }

private:
  alignas(64) std::array<T, 2 * tile_width> buffer_;
  SplineDensity::Evaluator evaluator_;
};

/// Overwrites row `row` of `tile` with the score of −`weight` · log p, and adds the requested sums
/// to `sums`.
template <Wanted requested, RealScalar T>
void evaluate_spline_row(Tile<T> tile, Index row, RowSums& sums, const LogSpline& model,
                         double weight) {
  const SplineRow<T> spline(tile, row, model);
  const auto compute_terms = [evaluate = spline.make_evaluator(),
                              weight]<class B>(B value, Index sample_index) NISICA_INLINE_CALLS {
    const auto [log_density, score, slope] = evaluate(value, sample_index);
    return LossTerms<B>{-weight * log_density, weight * score, weight * slope};
  };
  evaluate_row<requested>(tile, row, sums, compute_terms);
}

template <Wanted requested, ComplexScalar S>
void evaluate_spline_row(Tile<S> tile, Index row, RowSums& sums, const ComplexLogSpline& model,
                         double weight) {
  const auto compute_terms = [&model, weight]<class Z>(Z value,
                                                       Index /*sample_index*/) NISICA_INLINE_CALLS {
    const auto [log_density, score, slope, conjugate_slope] = model.evaluate(value);
    const PartOf<Z> factor = weight;
    return LossTerms<Z>{-factor * log_density, factor * score, factor * slope,
                        factor * conjugate_slope};
  };
  evaluate_row<requested>(tile, row, sums, compute_terms);
}

} // namespace nisica::detail
