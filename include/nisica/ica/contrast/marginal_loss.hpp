// A marginal model's loss and score on a batch, smoothed where the density is not differentiable.
#pragma once

#include <nisica/ica/contrast/elementwise.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/exponential_power.hpp>
#include <nisica/marginal/polar.hpp>
#include <nisica/marginal/uniform_phase.hpp>
#include <nisica/marginal/von_mises.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/math.hpp>

#include <cmath>
#include <numbers>

namespace nisica {
namespace detail {

template <class M>
inline constexpr bool is_scored_polar = false;

template <ScoredMarginal Modulus, class Phase>
inline constexpr bool is_scored_polar<Polar<Modulus, Phase>> =
    ScoredMarginal<Phase> || std::same_as<Phase, UniformPhase>;

template <class M>
concept HasComplexScore = requires(const M& model, Complex y) {
  // ψ(y) = −∂ log p / ∂ Re y − i ∂ log p / ∂ Im y.
  { model.score(y) } -> std::same_as<Complex>;
};

} // namespace detail

/// A model of a complex variable with a score: its own `score(y)`, or that of a Polar's two parts.
template <class M>
concept ScoredComplexMarginal =
    detail::is_scored_polar<M> || (std::same_as<ValueOf<M>, Complex> && detail::HasComplexScore<M>);

namespace detail {

/// The general case: −log p and the score of the model, without smoothing.
template <class M>
struct MarginalLoss {
  const M& model;

  static constexpr bool ignores_smoothing = true;
  static constexpr bool has_slope = RealScalar<ValueOf<M>> && HasSlopeFunction<M>;

  MarginalLoss(const M& marginal, double /*smoothing*/) : model(marginal) {}

  template <RealBatch T>
  NISICA_INLINE LossTerms<T> compute_terms(T y) const {
    LossTerms<T> result{-NISICA_APPLY_TO_BATCH(model, log_density, y),
                        NISICA_APPLY_TO_BATCH(model, score, y)};
    if constexpr (has_slope) result.slope = NISICA_APPLY_TO_BATCH(model, slope, y);
    return result;
  }

  template <ComplexNumber Z>
  NISICA_INLINE LossTerms<Z> compute_terms(Z y) const {
    return {-NISICA_APPLY_TO_BATCH(model, log_density, y), NISICA_APPLY_TO_BATCH(model, score, y)};
  }
};

/// ((y² + ε) / s²)^(α/2) plus the normalizer.
template <>
struct MarginalLoss<ExponentialPower> {
  double exponent;
  double log_scale;
  double log_normalizer;
  double epsilon;

  static constexpr bool has_slope = true;

  MarginalLoss(const ExponentialPower& model, double smoothing)
      : exponent(model.exponent()), log_scale(std::log(model.scale())),
        log_normalizer(-model.log_density(0.0)), epsilon(smoothing) {}

  template <RealBatch T>
  NISICA_INLINE LossTerms<T> compute_terms(T y) const {
    const T square = y.multiply_add(y, epsilon);
    const T inverse = 1 / square;
    // With a large exponent the power overflows a float within a few scales of zero, so above e^30
    // it is extrapolated linearly in its logarithm, with a continuous value and derivative.
    const T log_power = log_unchecked(square).multiply_add(exponent / 2, -exponent * log_scale);
    const T clamped_log_power = at_most(log_power, 30);
    const T power = exp_unchecked(at_least(clamped_log_power, -60));
    const T score_factor = exponent * power * inverse;
    return compute_radial_terms(
        y, power.multiply_add(1 + log_power - clamped_log_power, log_normalizer), score_factor,
        (exponent - 2) * score_factor * inverse);
  }
};

/// A phase model's −log p(φ), interpolated to a constant at the origin with the weight |y|² / r²,
/// where r² = |y|² + ε. Each overload returns the loss and the score, and the first two the slopes.
template <ComplexNumber Z>
NISICA_INLINE LossTerms<Z> compute_phase_terms(const UniformPhase& /*model*/, Z /*y*/,
                                               PartOf<Z> /*inverse_r*/) {
  return {std::log(2 * std::numbers::pi), Complex{}};
}

/// With n peaks, cos n(φ − μ) becomes Re (y exp(−iμ) / r)ⁿ, which needs no angle.
struct VonMisesPhaseLoss {
  Complex rotation; // exp(−iμ)
  double concentration;
  double log_normalizer;
  bool has_two_peaks;

  explicit VonMisesPhaseLoss(const VonMises& model)
      : rotation(std::polar(1.0, -model.mean())), concentration(model.concentration()),
        log_normalizer(model.log_normaliser()), has_two_peaks(model.peaks() == 2) {}
};

template <ComplexNumber Z>
NISICA_INLINE LossTerms<Z> compute_phase_terms(const VonMisesPhaseLoss& model, Z y,
                                               PartOf<Z> inverse_r) {
  const Z direction = inverse_r * y;
  const Z rotated = direction * Z(model.rotation);
  const Z lower_power = model.has_two_peaks ? rotated : Z(1.0);
  const PartOf<Z> cosine = (lower_power * rotated).real();
  const double n = model.has_two_peaks ? 2 : 1;
  const PartOf<Z> score_factor = n * model.concentration * inverse_r;
  const PartOf<Z> slope_factor = score_factor * inverse_r;
  // The gradient of the numerator Re (y exp(−iμ))ⁿ over n rⁿ⁻¹, and its derivative by ȳ times r.
  const Z gradient = conj(lower_power * Z(model.rotation));
  const Z second_derivative((n - 1) * conj(model.rotation * model.rotation));
  return {model.log_normalizer - model.concentration * cosine,
          score_factor * (cosine * direction - gradient),
          slope_factor * cosine * (n + 1 - (n / 2 + 1) * norm(direction)),
          slope_factor * ((PartOf<Z>(n) * gradient - (n / 2 + 1) * cosine * direction) * direction -
                          second_derivative)};
}

template <ScoredMarginal Phase, ComplexNumber Z>
NISICA_INLINE LossTerms<Z> compute_phase_terms(const Phase& model, Z y, PartOf<Z> inverse_r) {
  const double uniform_loss = std::log(2 * std::numbers::pi);
  const PartOf<Z> angle = lane_by_lane(
      [](double imag, double real) { return std::atan2(imag, real); }, y.imag(), y.real());
  const PartOf<Z> relative_loss = -NISICA_APPLY_TO_BATCH(model, log_density, angle) - uniform_loss;
  const PartOf<Z> weight = norm(y) * inverse_r * inverse_r;
  const Z polar_gradient(2 * (1 - weight) * relative_loss,
                         NISICA_APPLY_TO_BATCH(model, score, angle));
  return {uniform_loss + weight * relative_loss, inverse_r * inverse_r * (polar_gradient * y)};
}

template <class B>
NISICA_INLINE LossTerms<B> add_terms(const LossTerms<B>& a, const LossTerms<B>& b) {
  return {a.loss + b.loss, a.score + b.score, a.slope + b.slope,
          a.conjugate_slope + b.conjugate_slope};
}

/// −log p(r) + log r − log p(φ), with r² = |y|² + ε.
template <class Modulus, class Phase>
struct MarginalLoss<Polar<Modulus, Phase>> {
  /// The factor of ε in the phase's term. That term's score grows as 1/r toward the origin, where a
  /// source's true density is usually smooth, so it has an infinite variance and no information.
  static constexpr double phase_smoothing = 30;

  const Modulus& modulus;
  std::conditional_t<std::same_as<Phase, VonMises>, VonMisesPhaseLoss, const Phase&> phase;
  double log_modulus_mass;
  double epsilon;

  static constexpr bool has_slope =
      HasSlopeFunction<Modulus> &&
      (std::same_as<Phase, VonMises> || std::same_as<Phase, UniformPhase>);

  MarginalLoss(const Polar<Modulus, Phase>& model, double smoothing)
      : modulus(model.modulus()), phase(model.phase()),
        log_modulus_mass(model.get_log_modulus_mass()), epsilon(smoothing) {}

  template <ComplexNumber Z>
  NISICA_INLINE LossTerms<Z> compute_terms(Z y) const {
    const PartOf<Z> r = sqrt(norm(y) + epsilon);
    const PartOf<Z> inverse = 1 / r;
    const PartOf<Z> loss =
        log_modulus_mass + log(r) - NISICA_APPLY_TO_BATCH(modulus, log_density, r);
    const PartOf<Z> score_factor = (NISICA_APPLY_TO_BATCH(modulus, score, r) + inverse) * inverse;
    PartOf<Z> radial_curvature = 0;
    if constexpr (has_slope) {
      radial_curvature =
          (NISICA_APPLY_TO_BATCH(modulus, slope, r) - inverse * inverse - score_factor) *
          (inverse * inverse);
    }
    return add_terms(compute_radial_terms(y, loss, score_factor, radial_curvature),
                     compute_phase_terms(phase, y, 1 / sqrt(norm(y) + phase_smoothing * epsilon)));
  }
};

} // namespace detail
} // namespace nisica
