// A model of a nonnegative variable, derived from a model of its square.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/random.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/simd/math.hpp>

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace nisica {

/// r² follows M, so p(r) = 2r p_M(r²) for r > 0. Squared<Gamma> is Laparra et al.'s Eq. 4, and the
/// exact distribution of a Gaussian vector's norm. It has each optional member that M allows.
template <RealMarginal M>
class Squared {
  using Traits = detail::MarginalTraits<M>;

public:
  Squared() = default;
  explicit Squared(M square) : square_(std::move(square)) {}

  /// Fits M to the squares of `samples` (N values). Throws InvalidInput if they are empty,
  /// constant, negative or not finite, or if their squares overflow or underflow.
  static Squared fit(const Samples<>& samples) {
    const double max_magnitude = detail::check_fit_samples<double>("Squared::fit", samples);
    detail::check_nonnegative_samples("Squared::fit", samples);
    detail::check_argument(max_magnitude > 1e-140 && max_magnitude < 1e140,
                           "Squared::fit: max |sample| = ", max_magnitude,
                           " must be between 1e-140 and 1e140, so that the squares are "
                           "representable; rescale the samples");
    return Squared(M::fit(samples.cwiseAbs2()));
  }

  /// The model of r².
  const M& square() const& { return square_; }
  M square() const&& { return square_; }

  template <Number T>
  NISICA_INLINE T log_density(T r) const {
    const T q = r * r;
    return select(r <= 0, T(-detail::infinity),
                  T(NISICA_APPLY_TO_BATCH(square_, log_density, q) + log(2 * r)));
  }

  template <Number T>
    requires ScoredMarginal<M>
  NISICA_INLINE T score(T r) const {
    const T q = r * r;
    return select(r <= 0, T(0), T(2 * r * NISICA_APPLY_TO_BATCH(square_, score, q) - 1 / r));
  }

  template <Number T>
    requires ScoredMarginal<M> && Traits::has_slope
  NISICA_INLINE T slope(T r) const {
    const T q = r * r;
    return select(r <= 0, T(0),
                  T(2 * NISICA_APPLY_TO_BATCH(square_, score, q) +
                    4 * q * NISICA_APPLY_TO_BATCH(square_, slope, q) + 1 / q));
  }

  double cdf(double r) const
    requires MarginalWithCdf<M>
  {
    return square_.cdf(r * std::abs(r));
  }

  double survival(double r) const
    requires Traits::has_survival
  {
    return square_.survival(r * std::abs(r));
  }

  /// E log r.
  double mean_log() const
    requires Traits::has_mean_log
  {
    return square_.mean_log() / 2;
  }

  double entropy() const
    requires MarginalWithEntropy<M> && Traits::has_mean_log
  {
    return square_.entropy() - std::numbers::ln2 - mean_log();
  }

  double sample(Random& random) const
    requires SampleableMarginal<M>
  {
    return std::sqrt(square_.sample(random));
  }

  Index parameter_count() const
    requires Traits::has_parameter_count
  {
    return square_.parameter_count();
  }

  /// M's statistics of r |r|. The sign is preserved so that M rejects a negative sample.
  template <Number T>
    requires SummableMarginal<M>
  NISICA_INLINE auto statistics(T r) const {
    return square_.statistics(r * abs(r));
  }

  template <std::size_t Count>
    requires SummableMarginal<M>
  Squared improved(const std::array<double, Count>& means) const {
    detail::check_argument(
        means != std::array<double, Count>{},
        "Squared::improved: the squared samples must not underflow; rescale the samples");
    return Squared(square_.improved(means));
  }

private:
  M square_{};
};

} // namespace nisica
