// The phase of a circular variable.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/simd/complex_batch.hpp>

#include <array>
#include <cmath>
#include <numbers>

namespace nisica {

/// p(φ) = 1 / 2π. It has no parameters, so `fit` ignores its samples.
struct UniformPhase {
  static UniformPhase fit(const Samples<>& /*samples*/) { return {}; }
  static Index parameter_count() { return 0; }
  static double entropy() { return std::log(2 * std::numbers::pi); }
  static double score(double /*angle*/) { return 0; }
  static double sample(Random& random) { return std::numbers::pi * (2 * random.uniform() - 1); }
  static UniformPhase improved(const std::array<double, 0>& /*means*/) { return {}; }

  template <Number T>
  static T log_density(T /*angle*/) {
    return -entropy();
  }

  template <ComplexNumber Z>
  static PartOf<Z> direction_log_density(Z /*direction*/) {
    return -entropy();
  }

  template <Number T>
  static std::array<T, 0> statistics(T /*angle*/) {
    return {};
  }

  template <ComplexNumber Z>
  static std::array<PartOf<Z>, 0> direction_statistics(Z /*direction*/) {
    return {};
  }
};

} // namespace nisica
