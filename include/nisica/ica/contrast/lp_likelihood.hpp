// The likelihood of an Lp-spherical model, as a contrast for learning its filters.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/density/lp_spherical.hpp>
#include <nisica/ica/contrast/concepts.hpp>
#include <nisica/ica/contrast/elementwise.hpp>
#include <nisica/simd/math.hpp>

#include <array>
#include <cstddef>

namespace nisica {

/// −log ρ(r) + log S(r) for r = ‖y‖ₚ, with p and the radial distribution ρ fitted jointly with
/// the filters.
template <ScoredMarginal Radial = Gamma>
struct LpLikelihood {
  /// |y|ᵖ is optimized as (y² + smoothing)^(p/2).
  double smoothing = 1e-4;
  double p = 1;
  Radial radial = {};

  static constexpr bool has_slope = detail::HasSlopeFunction<Radial>;

  void prepare(Index /*rows*/) const {
    detail::check_smoothing("LpLikelihood", "smoothing", smoothing);
  }
  static bool has_cusp() { return true; }

  /// ψᵢ = dL/dr · r / rᵖ · yᵢ |yᵢ|^(p−2).
  template <Wanted requested, RealScalar T>
  void evaluate(Tile<T> y, RowSums& sums) const {
    constexpr bool needs_slope = has_slope && requested.slope;
    detail::TileBuffer<T> derivatives(needs_slope ? y.rows() : 0);
    const auto kernel = [&](auto... tiles) {
      return this->template compute_score<needs_slope>(tiles..., sums);
    };
    const double loss = detail::dispatch_tiles(kernel, y, derivatives.get_tile(y.samples()));
    if constexpr (requested.loss)
      sums.loss(0) += loss + static_cast<double>(y.samples()) * log_unit_surface(y.rows(), p);
  }

  /// Fits p and the radial distribution to `outputs` (n × N), on `threads` threads.
  void refit(const Matrix<double>& outputs, int threads) {
    const auto model = LpSpherical<Radial>::fit(outputs, {.threads = threads});
    p = model.p();
    radial = model.radial();
  }

private:
  /// Overwrites `y` with the score, and returns the sum of the loss without its normalizer. With
  /// `NeedsSlope`, also adds the slopes to `sums`, and uses `derivatives` as a workspace.
  ///
  /// With g = r dL/dr and qᵢ = yᵢ |yᵢ|^(p−2), ψᵢ = g qᵢ / rᵖ, and its slope is
  /// g q′ᵢ / rᵖ + (r dg/dr − p g) (qᵢ / rᵖ)².
  template <bool NeedsSlope, RealScalar T, class Target>
  NISICA_INLINE double compute_score(Tile<T, Target> y, Tile<T, Target> derivatives,
                                     RowSums& sums) const {
    using B = Batch<T, Target>;
    struct SampleTerms {
      B power = 0; // rᵖ
      B inverse_power = 0;
      B g = 0;
      B curvature = 0; // r dg/dr − p g
    };
    std::array<SampleTerms, detail::tile_width / B::size> samples;
    const B half_p = p / 2;
    const B epsilon = smoothing;
    for (Index row = 0; row < y.rows(); ++row) {
      for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
        const B value = y.load(row, sample_index);
        const B square = value.multiply_add(value, epsilon);
        const B power = detail::exp_unchecked(
            at_least(at_most(half_p * detail::log_unchecked(square), 80), -80));
        samples[sample_index / y.step].power += power;
        const B inverse = 1 / square;
        y.store(row, sample_index, value * (power * inverse));
        if constexpr (NeedsSlope) {
          derivatives.store(row, sample_index,
                            power * inverse * (1 + (2 * half_p - 2) * (value * value * inverse)));
        }
      }
    }
    const auto surface_exponent = static_cast<double>(y.rows() - 1);
    B loss = 0;
    for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
      SampleTerms& terms = samples[sample_index / y.step];
      const B log_r = log(terms.power) / p;
      const B r = exp(log_r);
      loss += y.weight(sample_index) *
              (surface_exponent * log_r - NISICA_APPLY_TO_BATCH(radial, log_density, r));
      const B radial_term = r * NISICA_APPLY_TO_BATCH(radial, score, r);
      terms.inverse_power = 1 / terms.power;
      terms.g = surface_exponent + radial_term;
      if constexpr (NeedsSlope) {
        terms.curvature =
            radial_term + r * (r * NISICA_APPLY_TO_BATCH(radial, slope, r)) - p * terms.g;
      }
    }
    for (Index row = 0; row < y.rows(); ++row) {
      B slope = 0;
      for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
        const SampleTerms& terms = samples[sample_index / y.step];
        const B ratio = terms.inverse_power * y.load(row, sample_index);
        y.store(row, sample_index, terms.g * ratio);
        if constexpr (NeedsSlope) {
          slope += y.weight(sample_index) *
                   (terms.g * (terms.inverse_power * derivatives.load(row, sample_index)) +
                    terms.curvature * ratio * ratio);
        }
      }
      if constexpr (NeedsSlope) sums.slope(row) += slope.sum();
    }
    return loss.sum();
  }
};

} // namespace nisica
