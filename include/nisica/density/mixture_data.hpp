// The validated data of a mixture's fit.
#pragma once

#include <nisica/data/subsample.hpp>
#include <nisica/data/validation.hpp>
#include <nisica/data/weights.hpp>
#include <nisica/density/mixture_initialization.hpp>
#include <nisica/density/mixture_options.hpp>
#include <nisica/density/patch_symmetries.hpp>
#include <nisica/linalg/cholesky.hpp>
#include <nisica/statistics/channels.hpp>
#include <nisica/statistics/moments.hpp>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// One weight per sample of this rank; no value means that all samples have weight 1.
using OptionalWeights = std::optional<std::span<const double>>;

template <std::same_as<double> S>
struct MixtureData {
  /// With the weights, and without the samples of weight zero.
  AnySource<S> source;
  /// Over all ranks. An integer weight counts as that many samples.
  Index sample_count;
  /// The unweighted samples that initialize the components, the same on all ranks.
  Matrix<S> subsample;
  RobustScales<S> robust;
  std::vector<ChannelShape<S>> shapes;
  /// The fitted density is the mixture's average over these and the identity.
  Symmetries symmetries;
  /// The number of kinds of partition that make_partition cycles through.
  static constexpr int partition_kind_count = 3;

  /// Throws InvalidInput if there are too few samples, or if a sample or a weight is invalid.
  MixtureData(const ExecutionContext& context, const AnySource<S>& x, OptionalWeights weights,
              const MixtureOptions& options, Index patch_size = 0)
      : source(attach_optional_weights(context, x, weights)),
        sample_count(source.is_weighted() ? source.get_access().weights.copy_count
                                          : count_on_all_ranks(context, source.cols())),
        subsample(draw_valid_subsample(context, options)),
        robust(subsample, Vector<S>::Ones(x.rows())) {
    check_argument(options.block_size == 1 || (!source.is_weighted() && patch_size == 0),
                   context.get_function_name(), ": block_size = ", options.block_size,
                   " must be 1 with symmetries, or with weights other than 0 and 1");
    shapes.reserve(static_cast<std::size_t>(x.rows()));
    for (Index i = 0; i < x.rows(); ++i)
      shapes.emplace_back(std::vector<S>(subsample.row(i).begin(), subsample.row(i).end()),
                          robust.centers(i), robust.scales(i));
    if (patch_size > 0)
      symmetries = make_patch_symmetries(context.get_function_name(), x.rows(), patch_size);
  }

  /// The number of samples that a sum of the tiles' weights stands for.
  double count_samples(double weight) const {
    const Index total = source.get_access().weights.effective_count;
    return total > 0 ? weight * static_cast<double>(sample_count) / static_cast<double>(total)
                     : weight;
  }

  /// Unequal weights make a mini-batch less representative, so they lower the count.
  Index count_mini_batches(const ExecutionContext& context, const MixtureOptions& options) const {
    Index count = count_on_all_ranks(context, source.cols());
    if (source.is_weighted()) count = std::min(count, source.get_access().weights.effective_count);
    count = ceil_divide(count, options.batch_size);
    return options.algorithm == EmAlgorithm::stepwise ||
                   (options.algorithm == EmAlgorithm::automatic && count > 4)
               ? count
               : 1;
  }

  /// Partitions the subsample: in turn by location in the channels that are least Gaussian, by
  /// orientation, and by location in all channels.
  Clusters make_partition(const ExecutionContext& context, const MixtureOptions& options,
                          int start_index) const {
    Random random(options.seed, -1 - start_index);
    const Index count = options.component_count;
    const int kind = start_index % partition_kind_count;
    if (kind == 1) return cluster_by_orientation(context, subsample, robust, count, random);
    // A standardized channel's weight is the exponential of this multiple of its negentropy.
    const double emphasis = kind == 0 ? 4 : 1;
    RobustScales<S> units = robust;
    for (Index i = 0; const ChannelShape<S>& shape : shapes)
      units.scales(i++) = shape.get_deviation() *
                          std::pow(shape.get_entropy_scale() / shape.get_deviation(), emphasis);
    return run_k_means(context, units.standardize(subsample), count, random);
  }

  /// The weighted mean and the inverse Cholesky factor of the covariance. Throws InvalidInput if
  /// that is singular to within rounding, since then no density has maximum likelihood.
  EllipticalParameters<GaussianProfile> fit_gaussian(const ExecutionContext& context) const {
    const Vector<S> inverse_scales = robust.scales.cwiseInverse();
    const Moments<S> moments =
        compute_moments(context, source.get_tiles(robust.centers, inverse_scales));
    for (Index i = 0; i < source.rows(); ++i) {
      check_argument(moments.covariance(i, i) != 0, context.get_function_name(), ": channel ", i,
                     " (zero-based) is constant, and must vary to have a density; remove it");
    }
    const auto factor = compute_cholesky_factor<S>(moments.covariance, 1e-11);
    check_argument(factor.has_value(), context.get_function_name(),
                   ": the covariance of x is singular to within rounding, and must have rank ",
                   source.rows(), "; remove linearly dependent channels, such as one ",
                   "pixel of mean-subtracted patches, and outliers beyond 1e6 times the scale");
    return {robust.centers + robust.scales.cwiseProduct(moments.mean),
            solve_lower_triangular<S>(*factor, inverse_scales.asDiagonal()),
            {}};
  }

private:
  static AnySource<S> attach_optional_weights(const ExecutionContext& context,
                                              const AnySource<S>& x, OptionalWeights weights) {
    const char* const name = context.get_function_name();
    context.check_shared_settings({{"the presence of weights", weights ? 1.0 : 0.0}});
    check_not_empty(name, x.rows(), count_on_all_ranks(context, x.cols()));
    return weights ? attach_weights(context, x, *weights, true) : x;
  }

  Matrix<S> draw_valid_subsample(const ExecutionContext& context,
                                 const MixtureOptions& options) const {
    const char* const name = context.get_function_name();
    const Index n = source.rows();
    check_argument(n <= max_channel_count, name, ": the channel count, ", n, ", must be at most ",
                   max_channel_count, "; if x has one sample per row, transpose it");
    check_argument(sample_count >= options.component_count * (n + 1), name, ": the sample count, ",
                   sample_count, ", must be at least ", n + 1,
                   " per component, of which there are ", options.component_count,
                   n > source.cols() ? "; if x has one sample per row, transpose it" : "");
    check_finite_source(context, source);
    Matrix<S> drawn = draw_subsample(
        context, source, get_initial_sample_count(n, options.component_count), options.seed);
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
