// Computes a Whitener from the data's moments.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/linalg/svd.hpp>
#include <nisica/statistics/channels.hpp>
#include <nisica/statistics/moments.hpp>
#include <nisica/statistics/summary.hpp>
#include <nisica/transform/rank.hpp>
#include <nisica/transform/whitener.hpp>

#include <cmath>
#include <utility>

namespace nisica::detail {

/// A covariance as factor · factorᴴ, from the eigendecomposition of its correlation matrix.
template <ParameterScalar S>
struct CovarianceFactor {
  Matrix<S> factor;
  Matrix<S> inverse;
  /// The square roots of the correlation matrix's eigenvalues, in descending order.
  Vector<double> roots;
  bool is_well_conditioned;

  NISICA_COLD CovarianceFactor(const Matrix<S>& covariance, const Vector<double>& deviation,
                               bool is_single_precision) {
    const Vector<double> weights = invert_positive(deviation);
    const HermitianEigendecomposition<S> correlation =
        decompose_hermitian(scale_columns(scale_rows(weights, covariance), weights));
    roots = compute_square_roots(correlation.values, 1e-15 * correlation.values(0));
    factor = scale_columns(scale_rows(deviation, correlation.vectors), roots);
    inverse = compute_adjoint(
        scale_columns(scale_rows(weights, correlation.vectors), invert_positive(roots)));
    // Seven correct digits are enough for data that has no more.
    is_well_conditioned = correlation.get_reciprocal_condition() >
                          (is_single_precision ? 1e-9 : min_reciprocal_condition);
  }
};

/// The rank is 0 for constant data. `epsilon` is the data's relative precision; 0 infers the
/// rounding noise from the values.
template <ParameterScalar S>
NISICA_COLD Whitener<S> compute_whitener(const ExecutionContext& context,
                                         const AnySource<S>& source, double epsilon) {
  Whitener<S> whitener;
  Summary<S> summary = compute_summary(context, source);
  const Moments<S>& moments = summary.moments;
  ChannelStatistics<S>& channels = whitener.channels = std::move(summary.channels);
  if (count_above(channels.scale, 0) == 0) return whitener;
  const auto compute_mapped_moments = [&](const Matrix<S>& map) {
    return compute_moments(context,
                           multiply_tiles(map, source.get_tiles(channels.mean, channels.scale)));
  };

  Vector<double> deviation = compute_square_roots(get_real_diagonal(moments.covariance));
  if (epsilon == 0) {
    for (const Index i : find_residual_channels(moments.covariance, deviation, channels.scale))
      deviation(i) = channels.scale(i) = 0;
  }
  const Vector<double> noise = make_vector(source.rows(), [&](Index i) {
    const double offset = std::abs(channels.mean(i)) * channels.scale(i);
    return (epsilon > 0 ? epsilon : 0x1p-52) *
           (3 * offset + 128 * std::sqrt(source.rows()) * deviation(i));
  });

  CovarianceFactor<S> first(moments.covariance, deviation, source.is_single_precision());
  const Vector<double> noise_margins = make_vector(source.rows(), [&](Index i) {
    return first.roots(source.rows() - 1) * deviation(i) - 10 * noise(i);
  });
  if (!first.is_well_conditioned) {
    // A covariance holds only half the data's digits. That of the approximately whitened data holds
    // the rest, which makes this as accurate as a QR decomposition of the samples.
    const HermitianEigendecomposition<S> second =
        decompose_hermitian(compute_mapped_moments(first.inverse).covariance);
    const Matrix<S> factor = scale_columns(second.vectors, compute_square_roots(second.values));
    whitener.truncate_to_rank(multiply_matrices(first.factor, factor), noise);
  } else if (count_above(noise_margins, 0) == source.rows()) {
    whitener.rank = source.rows();
    whitener.whitening = std::move(first.inverse);
    whitener.coloring = std::move(first.factor);
  } else {
    whitener.truncate_to_rank(first.factor, noise);
  }
  if (whitener.rank == 0) return whitener;
  if (epsilon == 0) remove_noise_directions(context, source, whitener, first.roots);
  if constexpr (ComplexScalar<S>) {
    whitener.pseudo_covariance =
        first.is_well_conditioned ? apply_congruence(whitener.whitening, moments.pseudo_covariance)
                                  : compute_mapped_moments(whitener.whitening).pseudo_covariance;
  }
  return whitener;
}

inline void check_rank(const char* function_name, Index components, Index rank) {
  check_argument(
      rank > 0, function_name,
      ": all samples are equal to within rounding, and x must have a channel that varies");
  check_argument(components <= rank, function_name, ": components = ", components,
                 " must be at most the data's rank, ", rank);
}

/// The identity as a Whitener. Throws InvalidInput unless the data is white.
template <ParameterScalar S>
NISICA_COLD Whitener<S> make_identity_whitener(const ExecutionContext& context,
                                               const AnySource<S>& source) {
  ChannelStatistics<S> channels = compute_channel_statistics(context, source);
  Moments<S> moments = compute_moments(context, source.get_tiles());
  // Accepts data that was whitened with a divisor of N − 1.
  const double tolerance = 1e-4 + 2 / static_cast<double>(channels.sample_count);
  const double mean_error =
      find_max(make_vector(source.rows(), [&](Index i) { return std::abs(moments.mean(i)); }));
  const double covariance_error = compute_distance_from_identity(moments.covariance);
  check_argument(mean_error <= tolerance && covariance_error <= tolerance,
                 context.get_function_name(), ": x must be white, but its mean is up to ",
                 mean_error, " from zero and its covariance up to ", covariance_error,
                 " from the identity; apply whiten(x) first");
  channels.mean = make_constant_vector<S>(source.rows(), 0);
  channels.scale = make_constant_vector(source.rows(), 1);
  const Matrix<S> identity = make_identity<S>(source.rows());
  return {std::move(channels), identity, identity, std::move(moments.pseudo_covariance),
          source.rows()};
}

NISICA_PRECOMPILE(compute_whitener);
NISICA_PRECOMPILE(make_identity_whitener);

} // namespace nisica::detail
