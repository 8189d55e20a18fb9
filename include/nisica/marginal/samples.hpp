// Vectorized loops over the samples of one variable.
#pragma once

#include <nisica/kernel/tile.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/formula.hpp>
#include <nisica/simd/math.hpp>
#include <nisica/statistics/samples.hpp>

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <type_traits>

namespace nisica::detail {

/// The smallest positive normal value of a Number's lanes.
template <Number T>
inline constexpr double smallest_normal = std::numeric_limits<double>::min();

template <class Target>
inline constexpr double smallest_normal<Batch<float, Target>> = std::numeric_limits<float>::min();

/// Returns the batch that starts at sample `first`, padded with copies of the last sample.
template <ParameterScalar V, SimdTarget Target = NativeTarget>
NISICA_INLINE BatchOf<V, Target> load_padded_batch(const Samples<V>& samples, Index first) {
  using B = Batch<double, Target>;
  const auto gather_part = [&](Index part) NISICA_INLINE_CALLS {
    std::array<double, B::size> lanes;
    for (Index lane = 0; lane < B::size; ++lane) {
      const Index sample = std::min(first + lane, samples.size() - 1);
      lanes[lane] = as_reals(samples.data())[reals_per_scalar<V> * sample + part];
    }
    return B::load(lanes.data());
  };
  if constexpr (ComplexScalar<V>) {
    return {gather_part(0), gather_part(1)};
  } else {
    if (first + B::size <= samples.size()) return B::load(samples.data() + first);
    return gather_part(0);
  }
}

/// Returns the batch of `weights` that starts at `first`, padded with zeros; or ones if it is
/// empty.
template <SimdTarget Target>
NISICA_INLINE Batch<double, Target> load_weights(std::span<const double> weights, Index first) {
  using B = Batch<double, Target>;
  if (weights.empty()) return 1;
  std::array<double, B::size> lanes{};
  std::copy_n(weights.begin() + first, std::min<Index>(B::size, std::ssize(weights) - first),
              lanes.begin());
  return B::load(lanes.data());
}

/// Writes `function` of the samples in [first, last) to `results`, from index `first` on.
/// `function` maps a batch to a batch, and `results` must be padded to a multiple of
/// max_batch_size.
template <std::invocable<Batch<double>> Function>
void map_sample_range(const Samples<>& samples, Index first, Index last, const Function& function,
                      double* results) {
  dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
    for (Index sample = first; sample < last; sample += Batch<double, Target>::size)
      function(load_padded_batch<double, Target>(samples, sample)).store(results + sample);
  });
}

/// Returns the means of `compute_terms`, which maps a batch of samples to a std::array of batches.
/// `weights` is empty, or has a factor for each sample's terms.
template <ParameterScalar V, std::invocable<BatchOf<V>> Function>
auto compute_sample_means(const Samples<V>& samples, const Function& compute_terms,
                          std::span<const double> weights = {}) {
  constexpr std::size_t term_count = std::tuple_size_v<std::invoke_result_t<Function, BatchOf<V>>>;
  using Means = std::array<double, term_count>;
  return dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS
                       -> std::enable_if_t<std::invocable<Function, BatchOf<V, Target>>, Means> {
    using B = Batch<double, Target>;
    std::array<B, term_count> sums;
    sums.fill(0);
    for (Index first = 0; first < samples.size(); first += B::size) {
      const auto terms = compute_terms(load_padded_batch<V, Target>(samples, first));
      const auto is_sample = make_leading_lane_weights<double, Target>(samples.size() - first) > 0;
      const B weight = load_weights<Target>(weights, first);
#pragma GCC unroll 16
      for (std::size_t k = 0; k < term_count; ++k)
        sums[k] += select(is_sample, weight * terms[k], 0.0);
    }
    Means means{};
#pragma GCC unroll 16
    for (std::size_t k = 0; k < term_count; ++k)
      means[k] = sums[k].sum() / static_cast<double>(samples.size());
    return means;
  });
}

/// Returns the mean of `function`, which maps a batch of samples, of any target, to a real batch.
template <ParameterScalar V, std::invocable<BatchOf<V>> Function>
double compute_sample_mean(const Samples<V>& samples, const Function& function) {
  return compute_sample_means<V>(
      samples, [&](auto y) NISICA_INLINE_CALLS { return std::array{function(y)}; })[0];
}

} // namespace nisica::detail
