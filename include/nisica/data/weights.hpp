// Validates sample weights, and attaches them to a source.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/context.hpp>
#include <nisica/linalg/entries.hpp>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Returns the SampleWeights of the retained samples of `source`, whose `weights.values` are set.
/// Every rank must call it. Throws InvalidInput if no sample is retained.
NISICA_COLD inline SampleWeights normalize_weights(const ExecutionContext& context,
                                                   const SourceAccess& source) {
  constexpr double max_copy_count = 0x1p40; // so that products of counts fit an Index
  SampleWeights weights{source.weights.values, true};
  const Index count = source.get_sample_count();
  const auto get_value = [&](Index index) {
    return weights.values[source.get_mask().get_source_index(index)];
  };
  Maxima maximum{make_constant_vector(1, 0)};
  for (Index index = 0; index < count; ++index)
    maximum.values(0) = std::max(maximum.values(0), get_value(index));
  const double max_weight = reduce_local_sums(context, std::move(maximum), 0).sums.values(0);
  check_argument(max_weight >= 1e-300, context.get_function_name(),
                 ": weights must not all be zero");
  const double scale = std::ldexp(1.0, -std::ilogb(max_weight)); // exact; squares stay finite
  enum Sum : Index { total, squared_total, fraction_count, sum_count };
  Vector<double> local_sums = make_constant_vector(sum_count, 0);
  for (Index index = 0; index < count; ++index) {
    const double value = get_value(index);
    local_sums(total) += scale * value;
    local_sums(squared_total) += (scale * value) * (scale * value);
    local_sums(fraction_count) += value == std::floor(value) ? 0 : 1;
  }
  const auto [sums, sample_count] = reduce_local_sums(context, local_sums, count);
  const bool are_counts = sums(fraction_count) == 0 && sums(total) <= scale * max_copy_count;
  if (are_counts && max_weight == 1) return {};
  weights.effective_count =
      std::llround(sums(total) * (are_counts ? 1 / scale : sums(total) / sums(squared_total)));
  weights.copy_count = std::max(weights.effective_count, sample_count);
  const double factor = static_cast<double>(weights.effective_count) / sums(total);
  weights.factor = factor * scale;
  weights.local_total = factor * local_sums(total);
  return weights;
}

/// `source` without the retained samples `indices`, in ascending order. Every rank must call it.
template <ParameterScalar S>
NISICA_COLD AnySource<S> exclude_samples(const ExecutionContext& context, AnySource<S> source,
                                         const std::vector<Index>& indices) {
  source = source.apply_mask(source.get_mask().exclude_samples(indices));
  if (source.is_weighted()) source.set_weights(normalize_weights(context, source.get_access()));
  return source;
}

/// `source` with `weights`, which it refers to, and without the samples of weight zero. There is
/// one weight per sample of this rank, including those that are masked; or none on any rank, unless
/// `is_required`. Throws InvalidInput on all ranks unless they are finite and nonnegative, and one
/// is positive.
template <ParameterScalar S>
NISICA_COLD AnySource<S> attach_weights(const ExecutionContext& context, AnySource<S> source,
                                        std::span<const double> weights, bool is_required = false) {
  if (!is_required && count_on_all_ranks(context, std::ssize(weights)) == 0) return source;
  const char* const name = context.get_function_name();
  const Index sample_count = source.get_access().source_sample_count;
  check_argument(std::ssize(weights) == sample_count, name,
                 ": weights.size() = ", std::ssize(weights), " must be the sample count, ",
                 sample_count);
  std::vector<Index> zero_indices;
  for (Index index = 0; index < source.cols(); ++index) {
    const Index source_index = source.get_mask().get_source_index(index);
    const double weight = weights.data()[source_index];
    check_argument(weight >= 0 && weight < infinity, name, ": weights(", source_index,
                   ") = ", weight, " must be finite and nonnegative");
    if (weight == 0) zero_indices.push_back(index);
  }
  source.set_weights({weights.data(), true});
  return exclude_samples(context, std::move(source), zero_indices);
}

} // namespace nisica::detail
