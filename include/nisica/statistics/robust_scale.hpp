// A location and a scale that up to half of the samples as outliers do not affect.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/linalg/sorting.hpp>

#include <span>

namespace nisica::detail {

template <ParameterScalar S>
struct RobustScale {
  /// Of the real and of the imaginary parts.
  S median;
  /// The median of the values of |y − median| that are not zero, or zero if there is none.
  double deviation;
};

/// `samples` must not be empty.
template <ParameterScalar S>
[[gnu::noinline]] RobustScale<S> estimate_robust_scale(std::span<const S> samples) {
  Vector<double> storage(std::ssize(samples));
  const std::span<double> values = get_reals(storage);
  S median;
  for (Index part = 0; part < reals_per_scalar<S>; ++part) {
    for (std::size_t t = 0; t < samples.size(); ++t) values[t] = as_reals(&samples[t])[part];
    as_reals(&median)[part] = select_percentile(values, 50);
  }
  std::size_t count = 0;
  for (const S sample : samples) {
    if (sample != median) values[count++] = std::abs(sample - median);
  }
  return {median, count > 0 ? select_percentile(values.first(count), 50) : 0};
}

} // namespace nisica::detail
