// Tells directions that hold only rounding noise from weak signals. A noise direction is a linear
// dependency among channels that lies near the rounding level and far below the other directions.
// docs/mathematics.md gives the rule.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/linalg/svd.hpp>
#include <nisica/statistics/dependence.hpp>
#include <nisica/statistics/quantization.hpp>
#include <nisica/transform/whitener.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The rounding noise of a float, relative to the root mean square of the values.
inline constexpr double float_noise = 0x1p-25;

/// A singular value of the correlation matrix's factor below this is a near dependency.
inline constexpr double max_dependency_level = 0.1;

/// The channels that hold only the residue of a filtered constant: a few at most, at the rounding
/// level of the median channel, and uncorrelated with all larger channels. `covariance` and
/// `deviation` are those of the channels times `scale`.
template <ParameterScalar S>
NISICA_COLD std::vector<Index> find_residual_channels(const Matrix<S>& covariance,
                                                      const Vector<double>& deviation,
                                                      const Vector<double>& scale) {
  const Vector<double> magnitudes = multiply_entries(deviation, invert_positive(scale));
  const Index varying_count = count_above(magnitudes, 0);
  const double limit = 0x1p-44 * magnitudes(argsort_descending(magnitudes)[varying_count / 2]);
  std::vector<Index> channels;
  for (Index i = 0; i < magnitudes.size(); ++i) {
    bool is_residual = magnitudes(i) > 0 && magnitudes(i) < limit;
    for (Index j = 0; is_residual && j < magnitudes.size(); ++j)
      is_residual =
          magnitudes(j) < limit || std::abs(covariance(i, j)) < 0.1 * deviation(i) * deviation(j);
    if (is_residual) channels.push_back(i);
  }
  // Many such channels are sensors in other units.
  if (std::ssize(channels) > std::max<Index>(1, varying_count / 4)) channels.clear();
  return channels;
}

/// How the data was stored.
enum class Storage : char {
  /// On a uniform grid, or in half precision.
  quantized,
  single_precision,
  /// In double precision now, though it may have been in single precision before.
  double_precision,
};

struct RoundingModel {
  Storage storage;
  /// Each scaled channel's rounding noise, as a standard deviation.
  Vector<double> noise;
};

/// `dependency_level` is the smallest relative noise that needs explaining.
template <ParameterScalar S>
NISICA_COLD RoundingModel infer_rounding(const ExecutionContext& context,
                                         const AnySource<S>& source, const Whitener<S>& whitener,
                                         double dependency_level) {
  const ChannelStatistics<S>& channels = whitener.channels;
  const auto count =
      static_cast<Index>(std::clamp(24 / std::sqrt(dependency_level), 128.0, 8192.0));
  const Matrix<S> samples = transpose_matrix(draw_subsample(context, source, count, 0));
  const Vector<double> rms = whitener.compute_root_mean_squares();
  Vector<double> noise = make_constant_vector(rms.size(), 0);
  context.for_each(noise.size(), [&](Index i) {
    if (channels.scale(i) == 0) return;
    const double* const first = as_reals(&samples(0, i));
    std::vector<double> values(first, first + reals_per_scalar<S> * samples.rows());
    const double half_noise = has_half_precision(values) ? 0x1p-12 * rms(i) : 0.0;
    double step = 0;
    for (Index part = 0; part < reals_per_scalar<S>; ++part) { // the parts' offsets may differ
      values.resize(static_cast<std::size_t>(samples.rows()));
      for (Index t = 0; double& value : values) value = first[reals_per_scalar<S> * t++ + part];
      step = std::hypot(step, estimate_grid_step(values));
    }
    noise(i) = step > 0 ? step * channels.scale(i) / std::sqrt(12) : half_noise;
  });
  Index quantized_count = 0;
  Index float_count = 0;
  for (Index i = 0; i < noise.size(); ++i) {
    quantized_count += noise(i) > 2 * float_noise * rms(i) ? 1 : 0;
    float_count += channels.scale(i) > 0 && channels.is_float[static_cast<std::size_t>(i)] ? 1 : 0;
    noise(i) = std::max(noise(i), float_noise * rms(i));
  }
  const Index varying_count = count_above(channels.scale, 0);
  return {2 * quantized_count > varying_count ? Storage::quantized
          : 2 * float_count > varying_count   ? Storage::single_precision
                                              : Storage::double_precision,
          noise};
}

/// Whether a direction at `level` times the rounding noise, whose predecessor is `gap` times as
/// large, is noise. `trailing_count` of the `n` directions are at or below this level.
inline bool is_noise_level(Storage storage, double level, double gap, Index trailing_count,
                           Index n) {
  // With few channels, any ill-conditioned mixing matrix has a large gap.
  const bool has_few_channels = n < 4;
  switch (storage) {
  case Storage::quantized: // an error that all channels share adds up to √n
    return (level < 2 + std::sqrt(n) && gap > 30) ||
           (std::abs(level - 1) < (gap > 4 ? 0.3 : 0.05) && gap > 2 && !has_few_channels);
  case Storage::single_precision: { // float arithmetic adds more noise than one rounding does
    const double max_level = has_few_channels ? 10 : 4 * trailing_count <= n ? 3000 : 100;
    return level < max_level && gap > (level < 10 ? 30 : 1000);
  }
  case Storage::double_precision:
    return level > 0.1 && level < 100 && gap > 1e4 && !has_few_channels;
  }
  return false;
}

/// Removes from the last row of `z`, which is white, the bias that truncating the samples `x`
/// toward zero would add: half a step times −sign(x) in each channel. What remains of that error is
/// uniform noise. `filter` gives the last row from the channels in steps.
template <ParameterScalar S>
NISICA_COLD void remove_truncation_bias(Matrix<S>& z, const Matrix<S>& filter, Matrix<S> x) {
  const Index last = z.rows() - 1;
  const auto count = static_cast<double>(z.cols());
  for (double& part : get_reals(x)) part = std::copysign(1.0, part);
  Matrix<S> bias = multiply_matrices(filter, x);
  const std::span<S> values(bias.data(), bias.size());
  const S mean = std::accumulate(values.begin(), values.end(), S{}) / count;
  for (S& value : values) value -= mean;
  // Whitening has already removed the part that is linear in the other rows.
  const Matrix<S> others = copy_rows(z, 0, last);
  const Matrix<S> weights = multiply_matrices(bias, compute_adjoint(others));
  bias = add_scaled(std::move(bias), -1 / count, multiply_matrices(weights, others));
  const Matrix<S> row = copy_rows(z, last, last + 1);
  const double overlap = compute_inner_product(bias, row);
  if (!(overlap < 0)) return;
  const Matrix<S> residual = add_scaled(row, -overlap / compute_inner_product(bias, bias), bias);
  overwrite_rows(z, last, scale_matrix(normalize_rows(residual), std::sqrt(count)));
}

/// Removes the whitener's noise directions. `levels` holds the square roots of the correlation
/// matrix's eigenvalues, in descending order.
template <ParameterScalar S>
NISICA_COLD void remove_noise_directions(const ExecutionContext& context,
                                         const AnySource<S>& source, Whitener<S>& whitener,
                                         const Vector<double>& levels) {
  const Index n = whitener.rank;
  const Vector<double> deviations = compute_row_norms(whitener.coloring);
  const double float_level =
      float_noise *
      find_max(multiply_entries(whitener.compute_root_mean_squares(), invert_positive(deviations)));
  const Index dependency_count = n - std::min(n, count_above(levels, max_dependency_level));
  bool has_candidate = dependency_count > 0 && levels(n - 1) < 4 * float_level;
  for (Index k = n - dependency_count; k < n; ++k)
    has_candidate = has_candidate || levels(k - 1) > 3 * levels(k);
  if (!has_candidate) return; // as for most data

  const RoundingModel rounding = infer_rounding(context, source, whitener, levels(n - 1));
  const Storage storage = rounding.storage;
  const JacobiSvd<S> svd =
      compute_svd(scale_rows(invert_positive(rounding.noise), whitener.coloring));
  const Vector<double> t = svd.compute_singular_values();
  const auto is_signal = [&](Index k) {
    // A fine grid holds no exact lattice, though discrete sources make its errors dependent.
    if (storage == Storage::quantized && t(0) > 1000 && t(k) < 1.3) return false;
    const Matrix<S> axes = copy_rows(compute_adjoint(svd.rotation), 0, k + 1);
    const Matrix<S> x = draw_subsample(context, source, 20'000, 0);
    Matrix<S> z = whitener.compute_outputs(context, axes, AnySource(x));
    if (storage == Storage::quantized) {
      const Matrix<S> filter = multiply_matrices(copy_rows(axes, k, k + 1), whitener.whitening);
      remove_truncation_bias(z, scale_columns(filter, rounding.noise), x);
    }
    return is_asymmetric_given_others(transpose_matrix(z));
  };
  for (Index k = n - dependency_count; k < n; ++k) {
    const bool is_below_rounding = storage == Storage::single_precision && t(k) < 2;
    const double gap = t(k - 1) / t(k);
    if (is_below_rounding || (is_noise_level(storage, t(k), gap, n - k, n) && !is_signal(k))) {
      whitener.restrict_to_axes(svd.rotation, k);
      whitener.rank = k;
      whitener.rank_is_uncertain = gap < 30 || t(k) > 100;
      return;
    }
    if ((t(k) < 100 && t(k) > 0.1 && gap > 30) || (storage == Storage::quantized && t(k) < 1.3))
      whitener.rank_is_uncertain = true;
  }
}

} // namespace nisica::detail
