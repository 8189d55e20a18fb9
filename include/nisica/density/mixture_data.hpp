// The validated data of a mixture's fit.
#pragma once

#include <nisica/data/validation.hpp>
#include <nisica/data/weights.hpp>
#include <nisica/density/mixture_initialization.hpp>
#include <nisica/density/mixture_options.hpp>
#include <nisica/density/patch_symmetries.hpp>
#include <nisica/linalg/cholesky.hpp>
#include <nisica/statistics/channels.hpp>
#include <nisica/statistics/moments.hpp>

#include <utility>

namespace nisica::detail {

template <std::same_as<double> S>
struct MixtureData {
  WeightedSource<S> samples;
  /// The unweighted samples that initialize the components, the same on all ranks.
  Matrix<S> subsample;
  RobustScales<S> robust;
  /// The fitted density is the mixture's average over these and the identity.
  Symmetries symmetries;

  /// Throws InvalidInput if there are too few samples, or if a sample or a weight is invalid.
  MixtureData(const ExecutionContext& context, const AnySource<S>& source, OptionalWeights weights,
              const MixtureOptions& options, Index patch_size = 0)
      : samples(context, source, weights), subsample(draw_valid_subsample(context, options)),
        robust(subsample, Vector<S>::Ones(source.rows())) {
    if (patch_size > 0)
      symmetries = make_patch_symmetries(context.get_function_name(), source.rows(), patch_size);
  }

  /// The weighted mean and the inverse Cholesky factor of the covariance. Throws InvalidInput if
  /// that is singular to within rounding, since then no density has maximum likelihood.
  EllipticalParameters<GaussianProfile> fit_gaussian(const ExecutionContext& context) const {
    const AnySource<S>& source = samples.get_source();
    const Vector<S> inverse_scales = robust.scales.cwiseInverse();
    const Moments<S> moments = compute_moments(
        context, samples.attach_weights(source.get_tiles(robust.centers, inverse_scales)));
    const auto factor = compute_cholesky_factor<S>(moments.covariance, 1e-11);
    check_argument(factor.has_value(), context.get_function_name(),
                   ": the covariance of x is singular to within rounding, and must have rank ",
                   source.rows(), "; remove constant or linearly dependent channels, such as one ",
                   "pixel of mean-subtracted patches, and outliers beyond 1e6 times the scale");
    return {robust.centers + robust.scales.cwiseProduct(moments.mean),
            solve_lower_triangular<S>(*factor, inverse_scales.asDiagonal()),
            {}};
  }

private:
  Matrix<S> draw_valid_subsample(const ExecutionContext& context,
                                 const MixtureOptions& options) const {
    const AnySource<S>& source = samples.get_source();
    const char* const name = context.get_function_name();
    const Index n = source.rows();
    check_argument(n <= max_channel_count, name, ": the channel count, ", n, ", must be at most ",
                   max_channel_count, "; if x has one sample per row, transpose it");
    check_argument(samples.get_effective_count() >
                       static_cast<double>(options.component_count * (n + 1)) - 0.5,
                   name, ": the effective sample count, ", samples.get_effective_count(),
                   ", must be at least ", n + 1, " for each of ", options.component_count,
                   " components",
                   n > source.cols() ? "; if x has one sample per row, transpose it" : "");
    check_finite_source(context, source);
    Matrix<S> drawn = samples.draw_samples(
        context, get_initial_sample_count(n, options.component_count), options.seed);
    // Beyond this magnitude or its reciprocal, a scatter matrix or a whitening matrix overflows.
    const double limit = source.is_single_precision() ? 1e25 : 1e140;
    for (Index i = 0; i < n; ++i) {
      const double magnitude = drawn.row(i).cwiseAbs().maxCoeff();
      check_argument(magnitude <= limit && (magnitude == 0 || magnitude >= 1 / limit), name,
                     ": the magnitude of channel ", i, ", ", magnitude, ", must be between ",
                     1 / limit, " and ", limit, "; rescale the channel");
    }
    return drawn;
  }
};

} // namespace nisica::detail
