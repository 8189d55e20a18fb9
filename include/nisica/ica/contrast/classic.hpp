// The three contrasts of FastICA. Each is negated for the components with E ψ′ < E ψ y.
#pragma once

#include <nisica/ica/contrast/concepts.hpp>
#include <nisica/ica/contrast/elementwise.hpp>
#include <nisica/simd/math.hpp>

#include <numbers>

namespace nisica {
namespace detail {

struct LogCoshFunction {
  template <Number T>
  static T loss(T y) {
    return abs(y) + log1p(exp(-2 * abs(y))) - std::numbers::ln2;
  }

  template <Number T>
  static T score(T y) {
    return tanh(y);
  }

  template <Number T>
  static T slope(T y) {
    return 1 - tanh(y) * tanh(y);
  }
};

struct GaussianFunction {
  template <Number T>
  static T loss(T y) {
    return -exp(-0.5 * at_most(y * y, 120)); // the limit avoids subnormal floats
  }

  template <Number T>
  static T score(T y) {
    return -y * loss(y);
  }

  template <Number T>
  static T slope(T y) {
    return (y * y - 1) * loss(y);
  }
};

struct KurtosisFunction {
  template <Number T>
  static T loss(T y) {
    return 0.25 * (y * y) * (y * y);
  }

  template <Number T>
  static T score(T y) {
    return y * y * y;
  }

  template <Number T>
  static T slope(T y) {
    return 3 * y * y;
  }
};

} // namespace detail

/// −exp(−y²/2), which is robust to outliers.
using Gaussian = Elementwise<detail::GaussianFunction>;

/// y⁴/4.
using Kurtosis = Elementwise<detail::KurtosisFunction>;

/// log cosh y: the default for real data if a call names only a solver.
struct LogCosh {
  static constexpr bool has_slope = true;
  static constexpr bool switches_sign = true;

  template <Wanted requested, ComplexScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    Elementwise<detail::LogCoshFunction>{}.evaluate<requested>(y, sums);
  }

  /// With e = exp(−2|y|), log cosh y = |y| + log(1 + e) − log 2 and tanh |y| = (1 − e) / (1 + e).
  /// The sum of the logarithms is the logarithm of a product, so a row needs only one.
  template <Wanted requested, RealScalar T>
  void evaluate(Tile<T> y, RowSums& sums) const {
    evaluate_rows<requested>(y, 0, y.rows(), sums);
  }

  /// The same for the rows in [first_row, last_row) alone.
  template <Wanted requested, RealScalar T>
  static void evaluate_rows(Tile<T> y, Index first_row, Index last_row, RowSums& sums) {
    detail::dispatch_tiles(
        [=, &sums](auto tile) { evaluate_real<requested>(tile, first_row, last_row, sums); }, y);
  }

private:
  template <Wanted requested, RealScalar T, class Target>
  NISICA_INLINE static void evaluate_real(Tile<T, Target> y, Index first_row, Index last_row,
                                          RowSums& sums) {
    using B = Batch<T, Target>;
    // The batches up to here have weights of 1.
    const Index unit_count = y.has_weights() ? 0 : y.samples() / y.step * y.step;
    for (Index row = first_row; row < last_row; ++row) {
      // Returns |y|, the numerator and the denominator of (1 + e) / 2, and the score's magnitude.
      const auto evaluate_batch = [&](Index sample_index) {
        const B value = y.load(row, sample_index);
        const auto [numerator, denominator] = detail::exp_of_minus_twice(abs(value));
        const B score_magnitude = (denominator - numerator) / (denominator + numerator);
        y.store(row, sample_index, copysign(score_magnitude, value));
        return std::array<B, 4>{abs(value), denominator + numerator, denominator + denominator,
                                score_magnitude};
      };
      B loss = 0;
      detail::Fraction<B> product{1, 1};
      B negated_slope = -static_cast<double>(unit_count) / y.step;
      for (Index sample_index = 0; sample_index < unit_count; sample_index += y.step) {
        const auto [magnitude, numerator, denominator, score] = evaluate_batch(sample_index);
        loss += magnitude;
        product = {product.numerator * numerator, product.denominator * denominator};
        negated_slope = score.multiply_add(score, negated_slope);
      }
      loss += detail::log_unchecked(product.numerator / product.denominator);
      for (Index sample_index = unit_count; sample_index < y.samples(); sample_index += y.step) {
        const auto [magnitude, numerator, denominator, score] = evaluate_batch(sample_index);
        const B weight = y.weight(sample_index);
        loss += weight * (magnitude + detail::log_unchecked(numerator / denominator));
        negated_slope += weight * score.multiply_add(score, -1);
      }
      if constexpr (requested.loss) sums.loss(row) += loss.sum();
      if constexpr (requested.slope) sums.slope(row) -= negated_slope.sum();
    }
  }
};

} // namespace nisica
