// A location and a scale that up to 15% of outliers do not affect.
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
  /// The 85th percentile of |y − median|².
  double squared_radius;
};

/// `samples` must not be empty.
template <ParameterScalar S>
[[gnu::noinline]] RobustScale<S> estimate_robust_scale(std::span<const S> samples) {
  const auto select = [&](int percent, const auto& get_value) {
    Vector<double> values = make_vector(std::ssize(samples), get_value);
    return select_percentile(get_reals(values), percent);
  };
  S median;
  for (Index part = 0; part < reals_per_scalar<S>; ++part)
    as_reals(&median)[part] = select(50, [&](Index t) { return as_reals(&samples[t])[part]; });
  return {median, select(85, [&](Index t) { return std::norm(samples[t] - median); })};
}

} // namespace nisica::detail
