// The Gamma distribution, for a modulus or a radius.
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
#include <utility>

namespace nisica {

/// p(r) = r^(u−1) exp(−r/s) / (sᵘ Γ(u)) for r > 0, with shape u and scale s.
/// Exact zeros lie outside the support, and both fits exclude them.
class Gamma {
public:
  /// The upper bound on the shape, at which the standard deviation is 1e-4 of the mean.
  static constexpr double max_shape = 1e8;

  /// Shape 2, with E r² = 1.
  Gamma() : Gamma(2, 1 / std::sqrt(6.0)) {}

  /// Throws InvalidInput unless `shape` is in (0, max_shape] and `scale` is positive and finite.
  Gamma(double shape, double scale) : shape_(shape), scale_(scale), rate_(1 / scale) {
    detail::check_argument(shape > 0 && shape <= max_shape, "Gamma: shape = ", shape,
                           " must be positive and at most ", max_shape);
    detail::check_argument(rate_ > 0 && std::isfinite(rate_), "Gamma: scale = ", scale,
                           " must be positive and finite");
    log_normalizer_ = detail::log_gamma(shape) + shape * std::log(scale);
  }

  /// Returns the maximum-likelihood model of `samples` (N values). Throws InvalidInput if they are
  /// empty, constant, negative or not finite.
  static NISICA_FUNCTION Gamma fit(const Samples<>& samples);

  /// Returns the model with u = mean² / variance and s = variance / mean. Throws as fit does.
  static NISICA_FUNCTION Gamma fit_moments(const Samples<>& samples);

  double shape() const { return shape_; }
  double scale() const { return scale_; }
  static Index parameter_count() { return 2; }

  template <Number T>
  NISICA_INLINE T log_density(T r) const {
    const T log_kernel = (shape_ - 1) * log(at_least(r, detail::smallest_normal<T>)) - r * rate_;
    return select(r <= 0, T(-detail::infinity), log_kernel - log_normalizer_);
  }

  /// −d log p / dr, and zero outside the support.
  template <Number T>
  NISICA_INLINE T score(T r) const {
    return select(r <= 0, T(0), rate_ - (shape_ - 1) * (1 / r));
  }

  /// The score's derivative.
  template <Number T>
  NISICA_INLINE T slope(T r) const {
    return select(r <= 0, T(0), (shape_ - 1) * (1 / r) * (1 / r));
  }

  NISICA_FUNCTION double cdf(double r) const;
  NISICA_FUNCTION double survival(double r) const;

  /// Returns the r with cdf(r) = `probability`. Throws InvalidInput unless that is in [0, 1].
  NISICA_FUNCTION double quantile(double probability) const;

  /// E log r.
  double mean_log() const { return detail::digamma(shape_) + std::log(scale_); }
  double entropy() const { return shape_ + log_normalizer_ - (shape_ - 1) * mean_log(); }
  double sample(Random& random) const { return scale_ * random.gamma(shape_); }

  /// 1, r and log r; all zero at r = 0. A negative r gives NaN.
  template <Number T>
  NISICA_INLINE static std::array<T, 3> statistics(T r) {
    const auto is_zero = abs(r) < detail::smallest_normal<T>;
    return {select(is_zero, T(0), T(1)), r, select(is_zero, T(0), log(r))};
  }

  /// Returns the maximum-likelihood model in one iteration, from log u − ψ(u) = log E r − E log r.
  Gamma improved(const std::array<double, 3>& means) const {
    const auto [positive_fraction, mean_r, mean_log_r] = means;
    if (positive_fraction == 0) return *this;
    const double mean = mean_r / positive_fraction;
    const double shape = solve_for_shape(std::log(mean) - mean_log_r / positive_fraction);
    return {shape, mean / shape};
  }

private:
  static void check_samples(const char* function_name, const Samples<>& samples) {
    detail::check_fit_samples<double>(function_name, samples);
    detail::check_nonnegative_samples(function_name, samples);
  }

  /// Solves log u − ψ(u) = `log_ratio`. The left side lies between 1/(2u) and 1/u, tends to the
  /// former, and is nearly linear in 1/u, which is therefore the iteration's variable.
  static double solve_for_shape(double log_ratio) {
    if (log_ratio <= 5e-7) return 0.5 / std::max(log_ratio, 0.5 / max_shape);
    if (!std::isfinite(log_ratio)) return log_ratio; // the constructor rejects it
    const auto compute_residual = [&](double inverse_shape) {
      const double shape = 1 / inverse_shape;
      return std::pair(std::log(shape) - detail::digamma(shape) - log_ratio,
                       shape * (shape * detail::trigamma(shape) - 1));
    };
    return 1 /
           detail::find_newton_root(compute_residual, 2 * log_ratio, log_ratio / 2, 4 * log_ratio);
  }

  detail::LogTails<Batch<double>> compute_log_tails(double r) const {
    return detail::IncompleteGamma(shape_).compute_log_tails<Batch<double>>(
        std::log(at_least(r, 0.0) * rate_));
  }

  double shape_;
  double scale_;
  double rate_;
  double log_normalizer_;
};

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/marginal/impl/gamma.hpp>
#endif
