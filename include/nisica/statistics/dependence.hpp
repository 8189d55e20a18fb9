// Tests of dependence between white variables, by the correlations of their nonlinear features.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/simd/math.hpp>
#include <nisica/statistics/moments.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>
#include <utility>

namespace nisica::detail {

/// With this many samples, a test finds two sources that are mixed at a tenth of their amplitude.
inline constexpr Index dependence_sample_count = 3000;

template <DataScalar S>
inline constexpr Index feature_count = ComplexScalar<S> ? 7 : 3;

/// For each row of `y`, its features e, y and y e, where e = exp(−|y|²/2), and y² e if it is
/// complex. They are adjacent real rows, and are uncorrelated with unit variance for a standard
/// Gaussian. Scaling them by their own deviations would make discrete sources appear dependent.
template <DataScalar T>
void compute_features(Tile<T> outputs, Tile<float> features) {
  const auto kernel = []<class Target>(Tile<T, Target> y, Tile<float, Target> result) {
    for (Index i = 0; i < y.rows(); ++i) {
      for (Index t = 0; t < y.get_padded_sample_count(); t += y.step) {
        const BatchOf<T, Target> v = y.load(i, t);
        const Batch<float, Target> e = exp_unchecked(-0.5 * at_most(norm(v), 60));
        Index row = feature_count<T> * i;
        // The constants follow from E |y|²ᵖ eᵏ, which is a Gamma integral.
        if constexpr (ComplexScalar<T>) {
          const BatchOf<T, Target> square = v * v;
          result.store(row++, t, (e - 2.0 / 3) * (1 / 0.2357));
          for (const bool is_real : {true, false}) {
            const auto part = std::numbers::sqrt2 * (is_real ? v.real() : v.imag());
            result.store(row++, t, part);
            result.store(row++, t, part * (e - 4.0 / 9) * (1 / 0.2291));
            result.store(row++, t, (is_real ? square.real() : square.imag()) * e * 2.8284);
          }
        } else {
          result.store(row++, t, (e - 0.7071) * (1 / 0.2781));
          result.store(row++, t, v);
          result.store(row++, t, v * (e - 0.3536) * (1 / 0.2597));
        }
      }
    }
  };
  dispatch_tiles(kernel, outputs, features);
}

/// Calls `visit(features)` for each tile of the samples `y`, on the calling thread.
template <ParameterScalar S>
[[gnu::noinline]] void visit_features(const Matrix<S>& y, FunctionRef<void(Tile<float>)> visit) {
  TileBuffer<float> buffer(feature_count<S> * y.rows());
  visit_tiles(round_tiles(AnySource(y).get_tiles()), [&](Tile<SinglePrecision<S>> tile) {
    compute_features(tile, buffer.get_tile(tile.samples()));
    visit(buffer.get_tile(tile.samples()));
  });
}

/// For each pair of standardized variables, the sum of the squared covariances of their features.
class PairDependence {
public:
  /// Each row of `y` is a variable.
  template <ParameterScalar S>
  [[gnu::noinline]] explicit PairDependence(const Matrix<S>& y)
      : sums_(make_zero_matrix<double>(y.rows(), y.rows())),
        noise_(feature_count<S> * feature_count<S> / static_cast<double>(y.cols())),
        noise_deviation_(std::sqrt(2 * noise_ / static_cast<double>(y.cols()))) {
    MomentAccumulator<float> accumulator(feature_count<S> * y.rows());
    visit_features(y, [&](Tile<float> features) { accumulator.add_tile(features, 0); });
    const Matrix<double> covariance =
        Moments<double>({accumulator.extract_sum(), y.cols()}).covariance;
    for (Index b = 0; b < covariance.cols(); ++b) {
      double* const sums = get_column(sums_, b / feature_count<S>).data();
      for (Index a = round_up(b + 1, feature_count<S>); a < covariance.rows(); ++a)
        sums[a / feature_count<S>] += std::pow(get_column(covariance, b)[a], 2);
    }
  }

  /// Whether the variables i < j are dependent beyond sampling noise.
  bool is_significant(Index i, Index j) const {
    return sums_(j, i) > noise_ + significance * noise_deviation_;
  }

  /// Whether the sum over all pairs exceeds sampling noise by at most `tolerance` per variable.
  bool are_independent(double tolerance) const {
    const auto n = static_cast<double>(sums_.rows());
    const double pair_count = n * (n - 1) / 2;
    return measure_magnitudes(get_reals(sums_)).sum <=
           pair_count * noise_ + significance * noise_deviation_ * std::sqrt(pair_count) +
               n * tolerance;
  }

private:
  /// In standard deviations. The sums have a χ² distribution, whose tail is long.
  static constexpr double significance = 10;

  Matrix<double> sums_;
  double noise_;
  double noise_deviation_;
};

/// Whether the last row of `y` has a distribution that is asymmetric, given the other rows. That of
/// a mixture of non-Gaussian sources is, and that of an error of rounding to nearest is not.
template <ParameterScalar S>
[[gnu::noinline]] bool is_asymmetric_given_others(const Matrix<S>& y) {
  Matrix<double> samples(feature_count<S> * y.rows(), y.cols());
  double* next = samples.data();
  visit_features(y, [&](Tile<float> tile) {
    for (Index t = 0; t < tile.samples(); ++t) {
      for (Index row = 0; row < tile.rows(); ++row) *next++ = tile(row, t);
    }
  });
  const Matrix<double> features = transpose_matrix(center_rows(std::move(samples)));
  const Index last = features.cols() - feature_count<S>;
  double chi_square = 0;
  double term_count = 0;
  for (Index a = 1; a < feature_count<S>; ++a) {
    if (a % 3 == 0) continue; // only the odd features of the last row
    const std::span<const double> odd = get_column(features, last + a);
    for (Index b = 0; b < last; ++b) {
      // A rotation with another row changes the products of a linear and a nonlinear feature.
      if ((a % 3 == 1) == (b % feature_count<S> % 3 == 1)) continue;
      ++term_count;
      // Self-normalized, since the noise's variance follows the signal's magnitude.
      const double* const other = get_column(features, b).data();
      double variance = std::numeric_limits<double>::min();
      for (std::size_t t = 0; t < odd.size(); ++t) variance += std::pow(odd[t] * other[t], 2);
      chi_square += std::pow(compute_dot_product(odd, other), 2) / variance;
    }
  }
  // Five standard deviations, with an allowance for correlated terms and for the skew of few.
  const double limit = 1.2 * term_count + 5 * std::sqrt(2 * term_count) + 5;
  return chi_square > limit;
}

} // namespace nisica::detail
