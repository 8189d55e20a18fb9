// Tests signals for a departure from a Gaussian process, by their negentropy J. For N independent
// Gaussian samples, 2 N J has a χ² distribution.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/statistics/blocks.hpp>
#include <nisica/statistics/negentropy.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

namespace nisica::detail {

/// The autocorrelation of a series of unit variance.
template <ParameterScalar S>
S compute_autocorrelation(const Matrix<S>& series, Index lag) {
  const std::span<const S> values(series.data(), static_cast<std::size_t>(series.size() - lag));
  return compute_dot_product(values, series.data() + lag) / static_cast<double>(series.size());
}

/// Σ |ρ(k)|³ over all lags. It bounds the factor by which autocorrelation raises the variance of
/// the mean of a function of a Gaussian process, if that has no linear or quadratic part.
template <ParameterScalar S>
NISICA_COLD double estimate_correlation_time(const Matrix<S>& series) {
  const double noise_level = 3 / std::sqrt(series.size());
  double time = 1;
  for (Index lag = 1, insignificant_count = 0; lag < series.size() && insignificant_count < 3;) {
    const Index step = 1 + lag / 4;
    const double magnitude = std::abs(compute_autocorrelation(series, lag));
    time += 2 * static_cast<double>(step) * magnitude * magnitude * magnitude;
    insignificant_count = magnitude < noise_level ? insignificant_count + 1 : 0;
    lag += step;
  }
  return time;
}

template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> standardize_series(Matrix<S> series) {
  const std::span<S> values(series.data(), series.size());
  const auto count = static_cast<double>(values.size());
  const S mean = std::reduce(values.begin(), values.end()) / count;
  for (S& value : values) value -= mean;
  const double square = compute_dot_product(get_reals(series), as_reals(series.data())) / count;
  return scale_matrix(std::move(series), square > 0 ? 1 / std::sqrt(square) : 0);
}

/// Gives a series of unit variance equal variances in all directions of the plane, by adding
/// Gaussian noise along its minor axis. A Gaussian one then has no negentropy.
inline Matrix<double> make_circular(Matrix<double> series) { return series; }

template <std::same_as<Complex> S>
[[gnu::noinline]] Matrix<S> make_circular(Matrix<S> series) {
  S pseudo_variance = 0;
  for (const S value : std::span(series.data(), series.size()))
    pseudo_variance += multiply_finite(value, value);
  const double circularity = std::abs(pseudo_variance) / static_cast<double>(series.size());
  const S rotation = std::polar(1.0, -std::arg(pseudo_variance) / 2);
  // A Gaussian variable shows this much by chance, which J's baseline includes.
  if (circularity < 3 / std::sqrt(series.size())) return series;
  Random random(0);
  for (S& value : std::span(series.data(), series.size())) {
    value = multiply_finite(value, rotation);
    value = {value.real() / std::sqrt(1 + circularity),
             value.imag() + std::sqrt(circularity / 2) * random.normal()};
  }
  return series;
}

/// 2 N J for independent samples, and with N from the variance of J's functions between blocks.
/// The second suits a periodic series, whose correlation time is infinite.
template <ParameterScalar S>
[[gnu::noinline]] std::array<double, 2> compute_chi_squares(const Matrix<S>& series) {
  constexpr Index block_count = 8;
  const Index length = series.size() / block_count;
  if (length == 0) return {};
  const Matrix<S> blocks =
      make_matrix<S>(block_count, length, [values = series.data(), length](Index block, Index t) {
        return values[block * length + t];
      });
  const Matrix<S> sums = sum_negentropy_terms(round_tiles(AnySource(blocks).get_tiles()));
  Vector<S> total = make_constant_vector<S>(sums.rows(), 0);
  for (Index block = 0; block < block_count; ++block)
    add_multiple(get_column(total, 0), S{1}, get_column(sums, block).data());
  const NegentropyTangent<S> tangent(get_column(total, 0));
  // The blocks of a random walk are not independent, so their mean counts as one value.
  double variance = 0;
  for (Index block = 0; block < block_count; ++block) {
    const double mean =
        std::real(compute_dot_product(get_column(sums, block), tangent.coefficients.data())) /
        static_cast<double>(length);
    variance += std::pow(mean - tangent.negentropy, 2) / (block_count - 1);
  }
  const double chi_square = 2 * tangent.negentropy * static_cast<double>(blocks.size());
  return {chi_square, std::fmin(std::pow(2 * tangent.negentropy, 2) / variance, chi_square)};
}

/// The χ² statistic of a series (1 x N), or any value above `limit` if it exceeds that. It is the
/// largest of three, since each misses some signals: the two above, and that of the errors of
/// prediction, which reveals the jumps of a slow signal if the series `is_contiguous`.
template <ParameterScalar S>
NISICA_COLD double compute_gaussianity_statistic(Matrix<S> series, bool is_contiguous,
                                                 double limit) {
  series = standardize_series(std::move(series));
  const auto [independent_chi_square, block_chi_square] =
      compute_chi_squares(make_circular(series));
  const double chi_square =
      std::max(independent_chi_square / estimate_correlation_time(series), block_chi_square);
  if (chi_square > limit || !is_contiguous) return chi_square;
  Matrix<S> errors(1, series.size() - 1);
  std::copy_n(series.data() + 1, errors.size(), errors.data());
  add_multiple(std::span(errors.data(), errors.size()), -compute_autocorrelation(series, 1),
               series.data());
  errors = standardize_series(std::move(errors));
  // A filtered Laplace source has errors with a negentropy of 0.05, but its values may be too close
  // to Gaussian for a fit. Jumps give far more.
  constexpr double min_negentropy = 0.25;
  const double jump_chi_square = compute_chi_squares(make_circular(errors))[0] -
                                 2 * min_negentropy * static_cast<double>(errors.size());
  return std::max(chi_square, jump_chi_square / estimate_correlation_time(errors));
}

} // namespace nisica::detail
