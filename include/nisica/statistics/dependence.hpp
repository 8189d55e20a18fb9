// Tests of dependence between white variables, by the correlations of their nonlinear features.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace nisica::detail {

inline constexpr Index feature_count = 3;

/// y, y e and e, where e = exp(−|y|²/2).
template <ParameterScalar S>
std::array<S, feature_count> compute_damped_terms(S y, double e) {
  return {y, e * y, e};
}

/// Re y² e, Im y² e and e, which do not depend on the sign of y.
inline std::array<double, feature_count> compute_quadratic_terms(Complex y, double e) {
  const Complex square = multiply_finite(y, y);
  return {e * square.real(), e * square.imag(), e};
}

/// For each column of `y` (samples x variables), the values of `compute_terms` as feature_count
/// adjacent columns, which are centered and orthonormal.
template <auto compute_terms, ParameterScalar S>
[[gnu::noinline]] auto compute_features(const Matrix<S>& y) {
  using Feature = typename decltype(compute_terms(S{}, 0.0))::value_type;
  using B = Batch<double>;
  const Index count = y.rows();
  Matrix<Feature> features(count, feature_count * y.cols());
  const Vector<Feature> constant = make_constant_vector<Feature>(count, 1 / std::sqrt(count));
  Vector<double> kernel_values = make_constant_vector(round_up(count, B::size), 0);
  double* const kernel = kernel_values.data();
  for (Index i = 0; i < y.cols(); ++i) {
    const std::span<const S> values = get_column(y, i);
    Feature* const first = get_column(features, feature_count * i).data();
    for (Index t = 0; t < count; ++t) kernel[t] = Eigen::numext::abs2(values[t]);
    for (Index t = 0; t < count; t += B::size)
      exp_unchecked(-0.5 * at_most(B::load(kernel + t), 600)).store(kernel + t);
    for (Index t = 0; t < count; ++t) {
      const std::array<Feature, feature_count> terms = compute_terms(values[t], kernel[t]);
      for (Index k = 0; k < feature_count; ++k) first[k * count + t] = terms[k];
    }
    for (Index k = 0; k < feature_count; ++k) { // Gram-Schmidt
      const std::span<Feature> feature = get_column(features, feature_count * i + k);
      for (Index m = -1; m < k; ++m) {
        const Feature* const axis = m < 0 ? constant.data() : first + m * count;
        add_multiple(feature, -compute_dot_product(feature, axis), axis);
      }
      const double squared_norm = std::real(compute_dot_product(feature, feature.data()));
      scale_values({as_reals(feature.data()), reals_per_scalar<Feature> * feature.size()},
                   1 / std::sqrt(squared_norm + 1e-6));
    }
  }
  return features;
}

/// For each pair of columns of `y` (samples x variables), the sum of the squared correlations
/// between their features, times the sample count. Its mean is about 8 for independent columns.
template <ParameterScalar S>
Matrix<double> measure_pair_dependence(const Matrix<S>& y) {
  Matrix<double> features;
  if constexpr (ComplexScalar<S>) {
    features = compute_features<compute_quadratic_terms>(y);
  } else {
    features = compute_features<compute_damped_terms<S>>(y);
  }
  const Matrix<double> correlations =
      multiply_matrices(transpose_matrix(features), features, Fill::triangle);
  return make_matrix<double>(y.cols(), y.cols(), [&](Index i, Index j) {
    double sum = 0;
    for (Index k = 0; i != j && k < feature_count * feature_count; ++k) {
      sum += std::pow(correlations(feature_count * std::max(i, j) + k / feature_count,
                                   feature_count * std::min(i, j) + k % feature_count),
                      2);
    }
    return sum * static_cast<double>(y.rows());
  });
}

/// Whether the last column of `y` (samples x variables) has a distribution that is asymmetric,
/// given the others. That of a mixture of non-Gaussian sources is, and that of an error of rounding
/// to nearest is not.
template <ParameterScalar S>
bool is_asymmetric_given_others(const Matrix<S>& y) {
  const Matrix<S> features = compute_features<compute_damped_terms<S>>(y);
  // Self-normalized, since the noise's variance follows the signal's magnitude.
  const auto compute_chi_square = [&](Index first, Index second) {
    const std::span<const S> a = get_column(features, first);
    const std::span<const S> b = get_column(features, second);
    double variance = 1e-300;
    for (std::size_t t = 0; t < a.size(); ++t) variance += std::norm(a[t]) * std::norm(b[t]);
    return std::norm(compute_dot_product(a, b.data())) / variance;
  };
  const Index last = features.cols() - feature_count;
  double chi_square = 0;
  for (Index other = 0; other < last; other += feature_count) {
    chi_square += compute_chi_square(last, other + 1) + compute_chi_square(last, other + 2) +
                  compute_chi_square(last + 1, other);
  }
  const auto term_count = static_cast<double>(last);
  return chi_square > 1.2 * term_count + 5 * std::sqrt(2 * term_count) + 5;
}

} // namespace nisica::detail
