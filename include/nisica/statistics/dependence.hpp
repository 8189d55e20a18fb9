// Tests of dependence between white variables, by the correlations of their nonlinear features.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

namespace nisica::detail {

/// With this many samples, a test finds two sources that are mixed at a tenth of their amplitude.
inline constexpr Index dependence_sample_count = 3000;

/// For each row of `y`, its features y, e and y e, where e = exp(−|y|²/2), and y² e if it is
/// complex. They are adjacent real columns with a mean of zero, and are orthonormal for a standard
/// Gaussian. Scaling them by their own deviations would make discrete sources appear dependent.
template <ParameterScalar S>
inline constexpr Index feature_count = ComplexScalar<S> ? 7 : 3;

template <ParameterScalar S>
[[gnu::noinline]] Matrix<double> compute_features(const Matrix<S>& y) {
  using B = Batch<double>;
  const Index count = y.cols();
  const Matrix<S> columns = transpose_matrix(y);
  Matrix<double> features(count, feature_count<S> * y.rows());
  Vector<double> kernel_values = make_constant_vector(round_up(count, B::size), 0);
  double* const e = kernel_values.data();
  for (Index i = 0; i < y.rows(); ++i) {
    const S* const values = get_column(columns, i).data();
    for (Index t = 0; t < count; ++t) e[t] = Eigen::numext::abs2(values[t]);
    for (Index t = 0; t < count; t += B::size)
      exp_unchecked(-0.5 * at_most(B::load(e + t), 600)).store(e + t);
    double* feature = get_column(features, feature_count<S> * i).data();
    const auto add_feature = [&](const auto& compute_value) {
      double sum = 0;
      for (Index t = 0; t < count; ++t) sum += feature[t] = compute_value(values[t], e[t]);
      for (const double* const last = feature + count; feature < last; ++feature)
        *feature -= sum / static_cast<double>(count);
    };
    // The factors follow from E |y|²ᵖ eᵏ, which is a Gamma integral.
    if constexpr (ComplexScalar<S>) {
      add_feature([](S /*v*/, double k) { return k / 0.2357; });
      for (const int part : {0, 1}) {
        const auto get_part = [part](S v) { return std::numbers::sqrt2 * as_reals(&v)[part]; };
        add_feature([&](S v, double /*k*/) { return get_part(v); });
        add_feature([&](S v, double k) { return get_part(v) * (k - 4.0 / 9) / 0.2291; });
        add_feature([&](S v, double k) { return get_part(multiply_finite(v, v)) * k / 0.5; });
      }
    } else {
      add_feature([](S /*v*/, double k) { return k / 0.2781; });
      add_feature([](S v, double /*k*/) { return v; });
      add_feature([](S v, double k) { return v * (k - 0.3536) / 0.2597; });
    }
  }
  return features;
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
    const Matrix<double> features = compute_features(y);
    const Matrix<double> products =
        multiply_matrices(transpose_matrix(features), features, Fill::triangle);
    for (Index b = 0; b < products.cols(); ++b) {
      double* const sums = get_column(sums_, b / feature_count<S>).data();
      for (Index a = round_up(b + 1, feature_count<S>); a < products.rows(); ++a)
        sums[a / feature_count<S>] +=
            std::pow(get_column(products, b)[a] / static_cast<double>(y.cols()), 2);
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
  const Matrix<double> features = compute_features(y);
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
  return chi_square > 1.2 * term_count + 5 * std::sqrt(2 * term_count) + 5;
}

} // namespace nisica::detail
