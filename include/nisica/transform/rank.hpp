// Tells directions that hold only rounding noise from weak signals. A noise direction is a linear
// dependency among channels that lies near the rounding level and far below the other directions.
// docs/mathematics.md gives the rule.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/linalg/svd.hpp>
#include <nisica/statistics/dependence.hpp>
#include <nisica/statistics/negentropy.hpp>
#include <nisica/statistics/quantization.hpp>
#include <nisica/transform/whitener.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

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
  constexpr double max_residue = 0x1p-44; // the error of a long filter, in double
  const double limit = max_residue * magnitudes(argsort_descending(magnitudes)[varying_count / 2]);
  std::vector<Index> channels;
  for (Index i = 0; i < magnitudes.size(); ++i) {
    bool is_residual = magnitudes(i) > 0 && magnitudes(i) < limit;
    for (Index j = 0; is_residual && j < magnitudes.size(); ++j)
      is_residual = magnitudes(j) < limit ||
                    std::abs(covariance(i, j)) < max_dependency_level * deviation(i) * deviation(j);
    if (is_residual) channels.push_back(i);
  }
  // Many such channels are sensors in other units.
  if (std::ssize(channels) > std::max<Index>(1, varying_count / 4)) channels.clear();
  return channels;
}

/// Each scaled channel's rounding noise as a standard deviation, or 0 if its values show none.
/// `dependency_level` is the smallest relative noise that needs explaining.
template <ParameterScalar S>
NISICA_COLD Vector<double>
measure_rounding_noise(const ExecutionContext& context, const AnySource<S>& source,
                       const Vector<double>& scale, double dependency_level) {
  // A grid of L levels needs several times √L values.
  const auto count =
      static_cast<Index>(std::clamp(24 / std::sqrt(dependency_level), 128.0, 8192.0));
  const Matrix<S> samples = transpose_matrix(draw_subsample(context, source, count, 0));
  Vector<double> noise = make_constant_vector(scale.size(), 0);
  context.for_each(noise.size(), [&](Index i) {
    const double* const first = as_reals(&samples(0, i));
    std::vector<double> values(static_cast<std::size_t>(samples.rows()));
    for (Index part = 0; part < reals_per_scalar<S> && scale(i) > 0;
         ++part) { // their offsets may differ
      for (Index t = 0; double& value : values) value = first[reals_per_scalar<S> * t++ + part];
      noise(i) = std::hypot(noise(i), scale(i) * estimate_rounding_noise(values));
    }
  });
  return noise;
}

/// Removes from the last row of `z`, which is white, the bias that truncating the samples `x`
/// toward zero would add: half a step times −sign(x) in each channel. What remains of that error is
/// uniform noise. `filter` gives the last row from the channels in steps.
template <ParameterScalar S>
NISICA_COLD void remove_truncation_bias(Matrix<S>& z, const Matrix<S>& filter, Matrix<S> x) {
  const Index last = z.rows() - 1;
  const auto count = static_cast<double>(z.cols());
  for (double& part : get_reals(x)) part = std::copysign(1.0, part);
  Matrix<S> bias = center_rows(multiply_matrices(filter, x));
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

/// Whether `y`, one row of unit variance, is a source of its own: not Gaussian, and independent of
/// the magnitudes in `x`, which the error of a floating-point format follows.
template <ParameterScalar S>
NISICA_COLD bool is_independent_source(const Matrix<S>& y, const Matrix<S>& x) {
  const auto count = static_cast<double>(y.cols());
  const double negentropy = compute_negentropies(y)(0);
  if (!is_negentropy_significant<S>(negentropy, y.cols())) return false;
  const Vector<double> magnitudes = compute_square_roots(compute_squared_column_norms(x));
  const Matrix<S> centered =
      center_rows(make_matrix<S>(1, y.cols(), [&](Index /*i*/, Index t) { return magnitudes(t); }));
  const Matrix<S> standardized = scale_matrix(normalize_rows(centered), std::sqrt(count));
  return !PairDependence(make_matrix<S>(2, y.cols(), [&](Index i, Index t) {
            return (i == 0 ? y : standardized)(0, t);
          })).is_significant(0, 1);
}

/// Removes the whitener's noise directions. `levels` holds the square roots of the correlation
/// matrix's eigenvalues, in descending order.
template <ParameterScalar S>
NISICA_COLD void remove_noise_directions(const ExecutionContext& context,
                                         const AnySource<S>& source, Whitener<S>& whitener,
                                         const Vector<double>& levels) {
  // Ratios between adjacent singular values. The first is rare in any spectrum's tail. The second
  // does not occur in that of a random mixing matrix or of a recording.
  constexpr double small_gap = 2;
  constexpr double large_gap = 30;
  // Needed if the values show no format, since a weak source has a large gap too.
  constexpr double unformatted_gap = 1e4;
  // A direction within this factor of the rounding noise has less signal than noise.
  constexpr double noise_margin = 1.3;
  const Index n = whitener.rank;
  const Index first_dependency = std::clamp<Index>(count_above(levels, max_dependency_level), 1, n);
  bool has_gap = false;
  for (Index k = first_dependency; k < n; ++k)
    has_gap = has_gap || levels(k - 1) > small_gap * levels(k);
  if (!has_gap) return; // as for most data

  const Vector<double>& scale = whitener.channels.scale;
  const Vector<double> measured_noise =
      measure_rounding_noise(context, source, scale, levels(n - 1));
  Vector<double> hidden_noise = whitener.compute_root_mean_squares();
  scale_values(get_reals(hidden_noise), float_noise);
  const Vector<double> noise = make_vector(
      scale.size(), [&](Index i) { return std::max(measured_noise(i), hidden_noise(i)); });
  const JacobiSvd<S> svd = compute_svd(scale_rows(invert_positive(noise), whitener.coloring));
  const Vector<double> t = svd.compute_singular_values();
  const Matrix<S> axes = compute_adjoint(svd.rotation);
  for (Index k = first_dependency; k < n; ++k) {
    const double gap = t(k - 1) / t(k);
    if (!(gap > small_gap)) continue;
    const Matrix<S> filter = multiply_matrices(copy_rows(axes, k, k + 1), whitener.whitening);
    const auto compute_level = [&](const Vector<double>& errors) {
      return 1 / compute_row_norms(scale_columns(filter, errors))(0);
    };
    const double level = compute_level(measured_noise);
    const double float_level = compute_level(hidden_noise);
    // An error that all channels share, as that of a common reference, adds up to √n.
    const bool is_rounding = level < (gap > large_gap ? 2 + std::sqrt(n) : noise_margin);
    // The values may have been floats before they were filtered, so the level is only roughly
    // known, and a higher one needs a larger gap. With few channels, any ill-conditioned mixing
    // matrix has one.
    const bool is_float_arithmetic = gap > std::max(large_gap, float_level * float_level) &&
                                     large_gap * float_level > 1 &&
                                     (std::isfinite(level) || (n > 3 && gap > unformatted_gap));
    if (!is_rounding && !is_float_arithmetic) {
      whitener.rank_is_uncertain = whitener.rank_is_uncertain || level < large_gap;
      continue;
    }
    // Discrete sources make their rounding errors dependent, but a fine grid holds no exact data.
    // Truncation doubles the error.
    bool is_signal = false;
    if (!(level < 2 && gap > large_gap * large_gap)) {
      constexpr Index sample_count = 20'000; // enough to detect a signal as weak as the noise
      const Matrix<S> x = draw_subsample(context, source, sample_count, 0);
      Matrix<S> z = whitener.compute_outputs(context, copy_rows(axes, 0, k + 1), AnySource(x));
      is_signal =
          !is_rounding && is_independent_source(copy_rows(z, k, k + 1), scale_rows(scale, x));
      if (is_rounding) remove_truncation_bias(z, scale_columns(filter, measured_noise), x);
      is_signal = is_signal || is_asymmetric_given_others(z);
    }
    whitener.rank_is_uncertain = whitener.rank_is_uncertain || is_signal || gap < large_gap;
    if (is_signal) continue;
    whitener.restrict_to_axes(svd.rotation, k);
    whitener.rank = k;
    return;
  }
}

} // namespace nisica::detail
