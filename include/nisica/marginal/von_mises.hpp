// The von Mises distribution of an angle, unimodal or bimodal.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/random.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/direction.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/marginal/special.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

namespace nisica {

/// p(φ) = exp(k cos n(φ − μ)) / (2π I₀(k)), with concentration k, mean μ and n = 1 or 2 peaks.
class VonMises {
public:
  /// The upper bound on k, which diverges when fitted to the phases of a real-valued source.
  static constexpr double max_concentration = 1e8;

  /// The uniform distribution.
  VonMises() : VonMises(0) {}

  /// `mean` is in radians. Throws InvalidInput unless `concentration` is in [0, max_concentration],
  /// `mean` is finite, and `peaks` is 1 or 2.
  explicit VonMises(double concentration, double mean = 0, int peaks = 1)
      : concentration_(concentration), mean_(mean), peaks_(peaks) {
    detail::check_argument(concentration >= 0 && concentration <= max_concentration,
                           "VonMises: concentration = ", concentration, " must be between 0 and ",
                           max_concentration);
    detail::check_argument(std::isfinite(mean), "VonMises: mean = ", mean, " must be finite");
    detail::check_argument(peaks == 1 || peaks == 2, "VonMises: peaks = ", peaks,
                           " must be 1 or 2");
    peak_direction_ = std::polar(1.0, peaks * mean);
    log_peak_density_ = -std::log(2 * std::numbers::pi * detail::scaled_bessel_i(0, concentration));
  }

  /// Returns the maximum-likelihood model given `moment` = E exp(i n φ), whose modulus is
  /// I₁(k) / I₀(k) and whose argument is nμ. Throws InvalidInput if its modulus exceeds 1.
  static VonMises from_moment(Complex moment, int peaks) {
    const double length = std::abs(moment);
    detail::check_argument(length < 1.001, "VonMises::from_moment: abs(moment) = ", length,
                           " must be at most 1");
    return VonMises(solve_for_concentration(length), std::arg(moment) / std::max(peaks, 1), peaks);
  }

  /// Returns the maximum-likelihood model of `samples` (N angles in radians), over both peak
  /// counts. Throws InvalidInput if they are empty or not finite.
  static NISICA_FUNCTION VonMises fit(const Samples<>& samples);

  /// As above, with the peak count fixed at `peaks`.
  static VonMises fit(const Samples<>& samples, int peaks) {
    return from_moment(get_moment(compute_moments(samples), peaks), peaks);
  }

  double concentration() const { return concentration_; }
  double mean() const { return mean_; }
  int peaks() const { return peaks_; }
  /// log(2π I₀(k)).
  double log_normaliser() const { return concentration_ - log_peak_density_; }
  static Index parameter_count() { return 2; }

  double log_density(double angle) const { return direction_log_density(std::polar(1.0, angle)); }

  /// Uses cos θ = 1 − |exp(iθ) − 1|² / 2, which avoids cancellation at large k.
  template <ComplexNumber Z>
  NISICA_INLINE PartOf<Z> direction_log_density(Z direction) const {
    const Z harmonic = peaks_ == 1 ? direction : direction * direction;
    return log_peak_density_ - concentration_ / 2 * norm(harmonic - Z(peak_direction_));
  }

  double score(double angle) const {
    return concentration_ * peaks_ * std::sin(peaks_ * (angle - mean_));
  }

  double entropy() const {
    return concentration_ * (1 - compute_resultant_length(concentration_)) - log_peak_density_;
  }

  /// Returns one variate in [−π, π], by rejection sampling. The proposal is uniform for small k,
  /// and otherwise Gaussian, which bounds the density because 1 − cos θ ≥ 2θ²/π².
  double sample(Random& random) const {
    constexpr double pi = std::numbers::pi;
    const bool use_gaussian = concentration_ > 0.5;
    while (true) {
      const double x = use_gaussian ? random.normal() : 0.0;
      const double angle =
          use_gaussian ? x * pi / (2 * std::sqrt(concentration_)) : pi * (2 * random.uniform() - 1);
      const double log_ratio = x * x / 2 - 2 * concentration_ * std::pow(std::sin(angle / 2), 2);
      if (std::abs(angle) > pi || std::log(random.uniform()) > log_ratio) continue;
      const auto peak = static_cast<double>(random.below(peaks_));
      return std::remainder(mean_ + (angle + 2 * pi * peak) / peaks_, 2 * pi);
    }
  }

  /// 1, and the real and imaginary parts of exp(iφ) and exp(2iφ).
  template <ComplexNumber Z>
  NISICA_INLINE static std::array<PartOf<Z>, 5> direction_statistics(Z direction) {
    const Z doubled = direction * direction;
    return {norm(direction), direction.real(), direction.imag(), doubled.real(), doubled.imag()};
  }

  template <Number T>
  static std::array<T, 5> statistics(T angle) {
    return direction_statistics(detail::to_direction(angle));
  }

  /// Returns the maximum-likelihood model in one iteration. The maximum increases with the modulus
  /// of the moment, which therefore selects the peak count.
  static VonMises improved(const std::array<double, 5>& means) {
    const int peaks = std::abs(get_moment(means, 1)) > std::abs(get_moment(means, 2)) ? 1 : 2;
    return from_moment(get_moment(means, peaks), peaks);
  }

private:
  static std::array<double, 5> compute_moments(const Samples<>& samples) {
    detail::check_finite_samples<double>("VonMises::fit", samples);
    return detail::compute_sample_means<double>(
        samples, [](auto angle) NISICA_INLINE_CALLS { return statistics(angle); });
  }

  static Complex get_moment(const std::array<double, 5>& means, int peaks) {
    if (means[0] == 0) return 0;
    return (peaks == 1 ? Complex(means[1], means[2]) : Complex(means[3], means[4])) / means[0];
  }

  /// The mean resultant length, I₁(k) / I₀(k).
  static double compute_resultant_length(double k) {
    return detail::scaled_bessel_i(1, k) / detail::scaled_bessel_i(0, k);
  }

  /// Inverts compute_resultant_length, by its asymptotic expansions near 0 and 1, and otherwise by
  /// Newton's method.
  static double solve_for_concentration(double length) {
    if (length < 1e-8) return 2 * length;
    const double circular_variance = std::max(1 - length, 1e-16);
    if (circular_variance < 1e-5)
      return std::min(0.5 / circular_variance + 0.25, max_concentration);
    const auto compute_residual = [&](double k) {
      const double ratio = compute_resultant_length(k);
      return std::pair(ratio - length, 1 - ratio * ratio - ratio / k);
    };
    const double guess = length * (2 - length * length) / (1 - length * length);
    return detail::find_newton_root(compute_residual, guess, guess / 2, 2 * guess);
  }

  double concentration_;
  double mean_;
  int peaks_;
  Complex peak_direction_;  // exp(i n μ)
  double log_peak_density_; // log p(μ)
};

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/marginal/impl/von_mises.hpp>
#endif
