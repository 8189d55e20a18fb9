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

  CovarianceFactor(const Matrix<S>& covariance, const Vector<double>& deviation,
                   bool is_single_precision) {
    const Vector<double> weights = invert_positive(deviation);
    const HermitianEigendecomposition<S> correlation(weights.asDiagonal() * covariance *
                                                     weights.asDiagonal());
    roots = correlation.values.cwiseMax(1e-15 * correlation.values(0)).cwiseSqrt();
    factor = deviation.asDiagonal() * correlation.vectors * roots.asDiagonal();
    inverse =
        (weights.asDiagonal() * correlation.vectors * roots.cwiseInverse().asDiagonal()).adjoint();
    // Seven correct digits are enough for data that has no more.
    is_well_conditioned = correlation.get_reciprocal_condition() >
                          (is_single_precision ? 1e-9 : min_reciprocal_condition);
  }
};

/// The rank is 0 for constant data. `epsilon` is the data's relative precision; 0 infers the
/// rounding noise from the values.
template <ParameterScalar S>
Whitener<S> compute_whitener(const ExecutionContext& context, const AnySource<S>& source,
                             double epsilon) {
  Whitener<S> whitener;
  Summary<S> summary = compute_summary(context, source);
  const Moments<S>& moments = summary.moments;
  ChannelStatistics<S>& channels = whitener.channels = std::move(summary.channels);
  if (channels.scale.isZero(0)) return whitener;
  const auto compute_mapped_moments = [&](const Matrix<S>& map) {
    return compute_moments(context,
                           multiply_tiles(map, source.get_tiles(channels.mean, channels.scale)));
  };

  Vector<double> deviation = moments.covariance.diagonal().real().cwiseMax(0).cwiseSqrt();
  if (epsilon == 0) {
    for (const Index i : find_residual_channels(moments.covariance, deviation, channels.scale))
      deviation(i) = channels.scale(i) = 0;
  }
  const Vector<double> offset = channels.mean.cwiseAbs().cwiseProduct(channels.scale);
  const Vector<double> noise =
      (epsilon > 0 ? epsilon : 0x1p-52) * (3 * offset + 128 * std::sqrt(source.rows()) * deviation);

  CovarianceFactor<S> first(moments.covariance, deviation, source.is_single_precision());
  if (!first.is_well_conditioned) {
    // A covariance holds only half the data's digits. That of the approximately whitened data holds
    // the rest, which makes this as accurate as a QR decomposition of the samples.
    const HermitianEigendecomposition<S> second(compute_mapped_moments(first.inverse).covariance);
    const Vector<double> roots = second.values.cwiseMax(0).cwiseSqrt();
    whitener.truncate_to_rank(
        multiply_matrices<S>(first.factor, second.vectors * roots.asDiagonal()), noise);
  } else if ((first.roots.minCoeff() * deviation - 10 * noise).minCoeff() > 0) {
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
Whitener<S> make_identity_whitener(const ExecutionContext& context, const AnySource<S>& source) {
  ChannelStatistics<S> channels = compute_channel_statistics(context, source);
  Moments<S> moments = compute_moments(context, source.get_tiles());
  // Accepts data that was whitened with a divisor of N − 1.
  const double tolerance = 1e-4 + 2 / static_cast<double>(channels.sample_count);
  const double mean_error = compute_max_norm<S>(moments.mean);
  const double covariance_error = compute_distance_from_identity(moments.covariance);
  check_argument(mean_error <= tolerance && covariance_error <= tolerance,
                 context.get_function_name(), ": x must be white, but its mean is up to ",
                 mean_error, " from zero and its covariance up to ", covariance_error,
                 " from the identity; apply whiten(x) first");
  channels.mean.setZero();
  channels.scale.setOnes();
  const Matrix<S> identity = Matrix<S>::Identity(source.rows(), source.rows());
  return {std::move(channels), identity, identity, std::move(moments.pseudo_covariance),
          source.rows()};
}

} // namespace nisica::detail
