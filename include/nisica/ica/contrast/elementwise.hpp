// Contrasts that are a sum of one scalar loss per output.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/ica/contrast/concepts.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/formula.hpp>
#include <nisica/simd/math.hpp>

#include <cmath>
#include <concepts>

namespace nisica {

/// A loss of one real number. Write its members as templates over Number for vector speed.
template <class F>
concept LossFunction = requires(const F& function, double y) {
  { function.loss(y) } -> std::convertible_to<double>;
  // The loss's derivative. Its own derivative, `slope`, is optional.
  { function.score(y) } -> std::convertible_to<double>;
};

namespace detail {

inline void check_smoothing(const char* type_name, const char* parameter_name, double value) {
  check_argument(value > 0 && std::isfinite(value), type_name, ": ", parameter_name, " = ", value,
                 " must be positive and finite");
}

/// The loss and its derivatives on one real or complex batch of type B. After inlining, unused
/// members are not computed.
template <class B>
struct LossTerms {
  RealBatchLike<B> loss;
  B score;
  RealBatchLike<B> slope = 0;
  ComplexBatchLike<B> conjugate_slope = Complex{};
};

/// Overwrites row `row` of `y` with its score, and adds the requested sums to `sums`.
/// `compute_terms(batch, sample_index)` returns the LossTerms of one batch, of any SIMD target.
template <Wanted requested, DataScalar S, class ComputeTerms>
void evaluate_row(Tile<S> tile, Index row, RowSums& sums, const ComputeTerms& compute_terms) {
  const auto kernel = [&, row, compute_terms]<class Target>(Tile<S, Target> y) NISICA_INLINE_CALLS {
    using Terms = LossTerms<BatchOf<S, Target>>;
    Terms total{.loss = 0, .score = {}};
    for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
      const Terms terms = compute_terms(y.load(row, sample_index), sample_index);
      const auto weight = y.weight(sample_index);
      y.store(row, sample_index, terms.score);
      total.loss += weight * terms.loss;
      total.slope += weight * terms.slope;
      total.conjugate_slope += weight * terms.conjugate_slope;
    }
    if constexpr (requested.loss) sums.loss(row) += total.loss.sum();
    if constexpr (requested.slope) sums.slope(row) += total.slope.sum();
    if constexpr (requested.slope && ComplexScalar<S>)
      sums.conjugate_slope(row) += total.conjugate_slope.sum();
  };
  dispatch_tiles(kernel, tile);
}

/// The terms of a loss G(r), where r² = |y|² + a term independent of y, given
/// `score_factor` = G′/r and `radial_curvature` = (G″ − G′/r) / r².
template <class B>
NISICA_INLINE LossTerms<B> compute_radial_terms(B y, RealBatchLike<B> loss,
                                                RealBatchLike<B> score_factor,
                                                RealBatchLike<B> radial_curvature) {
  if constexpr (ComplexNumber<B>) {
    return {loss, score_factor * y, score_factor + 0.5 * radial_curvature * norm(y),
            0.5 * radial_curvature * (y * y)};
  } else {
    return {loss, score_factor * y, score_factor + radial_curvature * norm(y)};
  }
}

template <class F>
concept HasSlopeFunction = requires(const F& function, double y) { function.slope(y); };

template <LossFunction F, RealBatch T>
NISICA_INLINE LossTerms<T> compute_real_terms(const F& function, T y) {
  LossTerms<T> terms{NISICA_APPLY_TO_BATCH(function, loss, y),
                     NISICA_APPLY_TO_BATCH(function, score, y)};
  if constexpr (HasSlopeFunction<F>) terms.slope = NISICA_APPLY_TO_BATCH(function, slope, y);
  return terms;
}

} // namespace detail

/// The contrast Σᵢ loss(yᵢ), negated for each component with E ψ′ < E ψ y. On complex data the
/// function is applied to the modulus, and so should be even.
template <LossFunction F>
struct Elementwise {
  F function = {};

  static constexpr bool has_slope = detail::HasSlopeFunction<F>;
  static constexpr bool switches_sign = true;

  template <Wanted requested, DataScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    const auto compute_terms = [function = function](auto value, Index /*sample_index*/) {
      if constexpr (ComplexScalar<S>) {
        const auto modulus = sqrt(norm(value) + 1e-8); // keeps G′/r finite at zero
        const auto modulus_terms = detail::compute_real_terms(function, modulus);
        const auto inverse = 1 / modulus;
        const auto score_factor = modulus_terms.score * inverse;
        return detail::compute_radial_terms(value, modulus_terms.loss, score_factor,
                                            (modulus_terms.slope - score_factor) * inverse *
                                                inverse);
      } else {
        return detail::compute_real_terms(function, value);
      }
    };
    for (Index row = 0; row < y.rows(); ++row)
      detail::evaluate_row<requested>(y, row, sums, compute_terms);
  }
};

} // namespace nisica
