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

/// Overwrites row `row` of `tile` with the score of −`weight` · log p, and adds the requested sums
/// to `sums`. The asinh and the table lookup have separate loops: together their dependency chain
/// is too long for the processor to overlap successive batches.
template <Wanted requested, RealScalar T>
void evaluate_spline_row(Tile<T> tile, Index row, RowSums& sums, const LogSpline& model,
                         double weight) {
  const SplineDensity::Evaluator evaluator(model.get_density());
  alignas(64) std::array<T, 2 * tile_width> buffer;
  T* const positions = buffer.data();
  T* const rates = positions + tile_width;
  const auto locate = [=]<class Target>(Tile<T, Target> y) NISICA_INLINE_CALLS {
    for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
      const auto [position, rate] = evaluator.locate(y.load(row, sample_index));
      position.store(positions + sample_index);
      rate.store(rates + sample_index);
    }
  };
  dispatch_tiles(locate, tile);
  const auto compute_terms = [=]<class B>(B value, Index sample_index) NISICA_INLINE_CALLS {
    const auto [log_density, score, slope] =
        evaluator.evaluate(value, B::load(positions + sample_index), B::load(rates + sample_index));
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
