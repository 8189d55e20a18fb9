// The Gamma distribution's CDF and its inverse, vectorized and in the log domain. Radial
// factorization needs both for every sample, including tail probabilities that underflow a double.
#pragma once

#include <nisica/marginal/samples.hpp>
#include <nisica/marginal/special.hpp>
#include <nisica/simd/math.hpp>

#include <cmath>

namespace nisica::detail {

/// log P(X ≤ x) and log P(X > x).
template <RealBatch B>
struct LogTails {
  B lower;
  B upper;
};

/// The regularized incomplete gamma functions: the tails of a Gamma variable X of scale 1.
class IncompleteGamma {
public:
  explicit IncompleteGamma(double shape) : a_(shape), log_gamma_(log_gamma(shape)) {}

  /// Returns log(x p(x)), the log-density of log X.
  template <RealBatch B>
  NISICA_INLINE B compute_log_density(B log_x) const {
    return a_ * log_x - exp(log_x) - log_gamma_;
  }

  /// Returns both tails at x = exp(log_x).
  template <RealBatch B>
  NISICA_INLINE LogTails<B> compute_log_tails(B log_x) const {
    log_x = at_most(log_x, 700);
    const B x = exp(log_x);
    const double crossover = a_ + 3;
    const auto use_series = x < crossover;
    // Lanes that use the other expansion get an argument that converges immediately.
    const B sum = select(use_series, sum_series(select(use_series, x, 0.0)),
                         sum_continued_fraction(select(use_series, 1e20, x)));
    const B direct_tail = at_most(compute_log_density(log_x) + log(sum), 0);
    const B complement = log1p(-exp(direct_tail));
    return {select(use_series, direct_tail, complement),
            select(use_series, complement, direct_tail)};
  }

  /// Returns the log x that has the `target` tails, by Newton's method on the smaller one.
  /// Both are concave in log x, so no step overshoots from an initial value that bounds the root.
  template <RealBatch B>
  NISICA_INLINE B compute_log_quantile(LogTails<B> target) const {
    const auto use_lower = target.lower < target.upper;
    const B smaller_tail = select(use_lower, target.lower, target.upper);
    const auto is_endpoint = smaller_tail == -infinity;
    const B target_tail = select(is_endpoint, -1.0, smaller_tail);
    const B deviation_bound = sqrt(-2 * a_ * target_tail);
    const B lower_bound = at_least((target_tail + (log_gamma_ + std::log(a_))) / a_,
                                   log(at_least(a_ - deviation_bound, 0)));
    B log_x = select(use_lower, lower_bound, log(a_ + deviation_bound - target_tail));
    for (int iteration = 0; iteration < 100; ++iteration) {
      const LogTails<B> current = compute_log_tails(log_x);
      const B tail = select(use_lower, current.lower, current.upper);
      // Far out, the upper tail's slope is −x, and the difference would be rounding error.
      const B inverse_slope = exp(select(tail < -1e9, select(use_lower, B(-std::log(a_)), -log_x),
                                         tail - compute_log_density(log_x)));
      const B step = select(use_lower, target_tail - tail, tail - target_tail) * inverse_slope;
      log_x += step;
      if (!is_any_lane_set(abs(step) > 1e-9)) break;
    }
    return select(is_endpoint, select(use_lower, B(-infinity), infinity), log_x);
  }

private:
  /// P(X ≤ x) / (x p(x)) = Σ xᵏ / (a (a + 1) ⋯ (a + k)) (DLMF 8.7.1).
  template <RealBatch B>
  NISICA_INLINE B sum_series(B x) const {
    B term = 1 / a_;
    B sum = term;
    for (double k = 1; is_any_lane_set(term > 1e-16 * sum);) {
      for (int i = 0; i < 4; ++i, ++k) sum += term *= x * (1 / (a_ + k));
    }
    return sum;
  }

  /// P(X > x) / (x p(x)), by Legendre's continued fraction (DLMF §8.9) and Steed's method.
  template <RealBatch B>
  NISICA_INLINE B sum_continued_fraction(B x) const {
    B denominator = x + (1 - a_);
    B ratio = 1 / denominator;
    B term = ratio;
    B sum = term;
    for (double k = 1; is_any_lane_set(abs(term) > 1e-16 * sum); ++k) {
      denominator += 2;
      const B correction = k * (k - a_) * ratio;
      ratio = 1 / (denominator - correction);
      sum += term *= correction * ratio;
    }
    return sum;
  }

  double a_;
  double log_gamma_;
};

} // namespace nisica::detail
