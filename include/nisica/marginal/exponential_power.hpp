// The exponential power family, which includes the Laplace and Gaussian distributions.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/random.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/incomplete_gamma.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/marginal/special.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace nisica {

/// p(y) = α / (2 s Γ(1/α)) · exp(−|y/s|^α), with exponent α and scale s, centered on zero.
class ExponentialPower {
public:
  /// The bounds on a fitted exponent. For uniform data its likelihood has no finite maximum.
  static constexpr double min_exponent = 0.1;
  static constexpr double max_exponent = 50;

  /// The Laplace distribution of unit variance.
  ExponentialPower() : ExponentialPower(1, 1 / std::numbers::sqrt2) {}

  /// Throws InvalidInput unless `exponent` and `scale` are positive and finite.
  ExponentialPower(double exponent, double scale)
      : exponent_(exponent), scale_(scale), rate_(1 / scale) {
    detail::check_argument(exponent > 0 && std::isfinite(exponent),
                           "ExponentialPower: exponent = ", exponent,
                           " must be positive and finite");
    detail::check_argument(rate_ > 0 && std::isfinite(rate_), "ExponentialPower: scale = ", scale,
                           " must be positive and finite");
    log_normalizer_ = std::log(2 * scale) + detail::log_gamma(1 + 1 / exponent);
  }

  /// Returns the model with standard deviation `deviation`. Throws as the constructor does.
  static ExponentialPower with_deviation(double exponent, double deviation = 1) {
    return {exponent, deviation / ExponentialPower(exponent, 1).deviation()};
  }

  /// Returns the maximum-likelihood model of `samples` (N values). Throws InvalidInput if they are
  /// empty, constant or not finite, or if exact zeros bias the fit (see check_fit).
  static NISICA_FUNCTION ExponentialPower fit(const Samples<>& samples);

  /// Returns the model that matches mean(y²) and minimizes the mean squared difference from the
  /// empirical CDF. Throws InvalidInput if `samples` is empty, constant or not finite.
  static NISICA_FUNCTION ExponentialPower fit_cdf(const Samples<>& samples);

  /// Returns the model that matches mean(y²) and mean(y⁴). Throws as fit_cdf does.
  static NISICA_FUNCTION ExponentialPower fit_kurtosis(const Samples<>& samples);

  double exponent() const { return exponent_; }
  double scale() const { return scale_; }
  static Index parameter_count() { return 2; }

  /// The standard deviation.
  double deviation() const {
    return scale_ *
           std::exp((detail::log_gamma(3 / exponent_) - detail::log_gamma(1 / exponent_)) / 2);
  }

  template <Number T>
  NISICA_INLINE T log_density(T y) const {
    return -log_normalizer_ - compute_power(y);
  }

  /// −d log p / dy, and zero at y = 0.
  template <Number T>
  NISICA_INLINE T score(T y) const {
    return select(abs(y) < detail::smallest_normal<T>, T(0),
                  exponent_ * compute_power(y) * (1 / y));
  }

  /// The score's derivative. For α < 2 it is undefined at y = 0, where this returns zero.
  template <Number T>
  NISICA_INLINE T slope(T y) const {
    return select(abs(y) < detail::smallest_normal<T>, T(exponent_ == 2 ? 2 * rate_ * rate_ : 0),
                  (exponent_ - 1) * score(y) * (1 / y));
  }

  double cdf(double y) const {
    const detail::IncompleteGamma gamma(1 / exponent_);
    const double tail =
        std::exp(gamma.compute_log_tails(Batch<double>(compute_log_power(y))).upper[0]) / 2;
    return y < 0 ? tail : 1 - tail;
  }

  double survival(double y) const { return cdf(-y); }
  double entropy() const { return 1 / exponent_ + log_normalizer_; }

  /// Returns one variate: uniform on an interval whose half-width is a power of a Gamma variate.
  double sample(Random& random) const {
    const double half_width = scale_ * std::pow(random.gamma(1 + 1 / exponent_), 1 / exponent_);
    return half_width * (2 * random.uniform() - 1);
  }

  /// |y/s|; eᵗ, t eᵗ and t² eᵗ for t = α log |y/s|, clamped so that a float cannot overflow; and
  /// the indicator of y = 0.
  template <Number T>
  NISICA_INLINE std::array<T, 5> statistics(T y) const {
    return compute_statistics<T>(abs(y) * rate_, compute_log_power(y), select(y == 0, T(1), T(0)));
  }

  /// One damped Newton step in log α on the profile likelihood, in which s^α = α E |y|^α.
  ExponentialPower improved(const std::array<double, 5>& means) const {
    const auto [mean_magnitude, moment_0, moment_1, moment_2, zero_fraction] = means;
    if (mean_magnitude == 0) return *this;
    // K(λ) = log E exp(λt) and its two derivatives at λ = 1, where λ = new α / current α.
    const double k0 = std::log(moment_0);
    const double k1 = moment_1 / moment_0;
    const double k2 = std::max(moment_2 / moment_0 - k1 * k1, 0.0);
    if (std::abs(k0) > 30) return {1, scale_ * mean_magnitude}; // t was clamped, so restart

    const double shape = 1 + 1 / exponent_;
    const double residual = k1 - k0 - std::log(exponent_) - detail::digamma(shape);
    const double derivative = k2 - 1 + detail::trigamma(shape) / exponent_;
    const double step = -residual / std::hypot(std::max(derivative, 1e-9), 2 * residual);
    const double exponent = std::clamp(exponent_ * std::exp(step), min_exponent, max_exponent);
    const double relative_change = exponent / exponent_ - 1;
    const double k = k0 + relative_change * (k1 + relative_change * k2 / 2);
    return {exponent, scale_ * std::exp((std::log(exponent) + k) / exponent)};
  }

  /// Throws InvalidInput if exact zeros have biased this converged fit. Each zero rewards a sharper
  /// peak, and enough of them drive α to its bound. If a fraction f of zeros stands for the model's
  /// central interval of that probability, |y/s|^α is about u = (f Γ(1 + 1/α))^α at its edge, so
  /// rounding the interval to zero changes the mean log-likelihood by up to f u.
  void check_fit(const std::array<double, 5>& means) const {
    constexpr double max_log_likelihood_bias = 0.004;
    const double zero_fraction = means.back();
    const double edge_power =
        std::exp(exponent_ * (std::log(zero_fraction) + detail::log_gamma(1 + 1 / exponent_)));
    detail::check_argument(zero_fraction * edge_power <= max_log_likelihood_bias,
                           "ExponentialPower::fit: ", 100 * zero_fraction,
                           "% of the samples are tied at exactly 0, which biases the exponent; "
                           "remove them if they are padding, or dequantize rounded data");
  }

private:
  template <Number T>
  NISICA_INLINE static std::array<T, 5> compute_statistics(T magnitude, T t, T zero_indicator) {
    t = at_most(at_least(t, -60), 60);
    const T exp_t = exp(t);
    return {magnitude, exp_t, t * exp_t, t * t * exp_t, zero_indicator};
  }

  template <Number T>
  NISICA_INLINE T compute_log_power(T y) const {
    return exponent_ * log(abs(y) * rate_);
  }

  /// |y/s|^α. All formulas use this one expression, so that the compiler evaluates it once.
  template <Number T>
  NISICA_INLINE T compute_power(T y) const {
    return exp(compute_log_power(y));
  }

  double exponent_;
  double scale_;
  double rate_;
  double log_normalizer_;
};

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/marginal/impl/exponential_power.hpp>
#endif
