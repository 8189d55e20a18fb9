// From the caller's samples to the white data that the solvers read.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/weights.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/options.hpp>
#include <nisica/linalg/sorting.hpp>
#include <nisica/transform/compute_whitener.hpp>
#include <nisica/transform/select_component_count.hpp>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// 0 means the data's rank.
inline Index get_requested_component_count(const IcaOptions& options) {
  return options.components > 0 ? options.components : options.start.unmixing.rows();
}

/// Weights that bring sensors of different types to one scale, as a reduction to principal
/// components would otherwise discard every source that reaches only the smaller ones. A type is a
/// group of at least 3 channels, 30 or more times smaller than the next larger channel.
NISICA_COLD inline Vector<double> equalize_sensor_types(const Vector<double>& deviations) {
  constexpr Index min_group_size = 3;
  constexpr double min_gap = 30;
  const std::vector<Index> order = argsort_descending(deviations);
  const Index varying_count = count_above(deviations, 0);
  Vector<double> weights = make_constant_vector(deviations.size(), 1);
  double weight = 1;
  double reference = 0;
  for (Index first = 0, last = 1; first < varying_count; first = last++) {
    while (last < varying_count && min_gap * deviations(order[last]) > deviations(order[last - 1]))
      ++last;
    const double median = deviations(order[(first + last) / 2]);
    if (first == 0) reference = median;
    if (last - first >= min_group_size) weight = reference / median;
    for (Index k = first; k < last; ++k) weights(order[k]) = weight;
  }
  return weights;
}

/// Returns nothing if all samples are equal. The result has fewer components than requested if the
/// rank is lower. Data in single precision is cached even without `use_cache`.
template <ParameterScalar S>
NISICA_COLD std::optional<WhitenedData<S>> whiten_data(const ExecutionContext& context,
                                                       const AnySource<S>& source,
                                                       const IcaOptions& options, bool use_cache) {
  Whitener<S> whitener = options.white ? make_identity_whitener(context, source)
                                       : compute_whitener(context, source, options.epsilon);
  if (whitener.rank == 0) return std::nullopt;
  const Vector<double> weights = equalize_sensor_types(whitener.compute_relative_deviations());
  Index components = get_requested_component_count(options);
  if (components == 0)
    components = select_component_count(ComponentCountRule(options), whitener, weights);
  if (components < whitener.rank) whitener.reduce_to_principal_components(components, weights);
  WhitenedData<S> data(context, source, std::move(whitener), options.seed);
  if (use_cache || source.is_single_precision()) data.fill_cache();
  return data;
}

/// The same for the samples of `data` other than `indices`, which are in ascending order.
template <ParameterScalar S>
NISICA_COLD std::optional<WhitenedData<S>>
whiten_other_samples(const WhitenedData<S>& data, const std::vector<Index>& indices,
                     const IcaOptions& options, bool use_cache) {
  std::optional<WhitenedData<S>> others = whiten_data(
      data.get_context(), exclude_samples(data.get_context(), data.get_source(), indices), options,
      use_cache);
  if (others) others->share_pass_count(data);
  return others;
}

/// The component count if the data has full rank, or 0 if its spectrum will decide.
inline Index get_planned_component_count(const IcaOptions& options, Index channel_count) {
  if (const Index requested = get_requested_component_count(options); requested > 0)
    return requested;
  if (ComponentCountRule(options).uses_spectrum()) return 0;
  return options.max_components > 0 ? std::min(options.max_components, channel_count)
                                    : channel_count;
}

/// Masks, whitens and reduces the data. The result may have fewer components than requested.
template <ParameterScalar S>
NISICA_COLD WhitenedData<S> prepare_data(const ExecutionContext& context,
                                         const AnySource<S>& source, const IcaOptions& options,
                                         bool use_cache) {
  const Index components = get_requested_component_count(options);
  check_argument(!options.white || components == 0 || components == source.rows(),
                 "ica: components = ", components, " must be the channel count, ", source.rows(),
                 ", since white data has no principal components");
  const AnySource<S> masked = attach_weights(context, source.apply_mask(SampleMask(options.skip)),
                                             get_reals(options.weights));
  check_shape(context, masked, options.white ? 0 : std::max(components, options.max_components));
  std::optional<WhitenedData<S>> data = whiten_data(context, masked, options, use_cache);
  if (!data) check_rank("ica", components, 0);
  return std::move(*data);
}

} // namespace nisica::detail
