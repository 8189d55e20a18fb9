// The optional members of a Density, and the calls that adapt to them. No other header tests for
// them.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/optional_member.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/transform/traits.hpp>

#include <concepts>
#include <cstdint>

namespace nisica::detail {

/// Which optional members D has. Instantiating it diagnoses those that are misdeclared.
template <class D>
struct DensityTraits {
  static constexpr bool has_entropy = requires(const D& density) {
    { density.entropy() } -> std::convertible_to<double>;
  };
  static_assert(has_entropy || !NISICA_DECLARES_FUNCTION(D, entropy, ()),
                "Density: declare `double entropy() const`");

  static constexpr bool has_sample = requires(const D& density, Index count, std::int64_t seed) {
    { density.sample(count, seed) } -> MatrixResult;
  };
  static_assert(has_sample || !NISICA_DECLARES_FUNCTION(D, sample, (Index{}, std::int64_t{})),
                "Density: declare `Matrix sample(Index count, std::int64_t seed) const`");

  static constexpr bool has_refit =
      requires(const D& density, const Matrix<double>& x, const Vector<double>& weights) {
        { density.refit(x, weights) } -> std::same_as<D>;
      };

  static constexpr bool has_dimensions = requires(const D& density) {
    { density.dimensions() } -> std::convertible_to<Index>;
  };

  static constexpr bool has_parameter_count = requires(const D& density) {
    { density.parameter_count() } -> std::convertible_to<Index>;
  };
  static_assert(has_parameter_count || !NISICA_DECLARES_FUNCTION(D, parameter_count, ()),
                "Density: declare `Index parameter_count() const`");
};

// These pass the thread count as those in transform/traits.hpp do.

template <class D, MatrixExpression X>
Vector<double> evaluate_log_density(const D& density, const X& x, ThreadCount threads) {
  if constexpr (requires { density.log_density(x, {threads}); }) {
    return broadcast_to_samples("log_density", density.log_density(x, {threads}), x.cols());
  } else {
    return broadcast_to_samples("log_density", density.log_density(x), x.cols());
  }
}

template <class D>
auto sample_density(const D& density, Index count, std::int64_t seed, ThreadCount threads) {
  if constexpr (requires { density.sample(count, seed, {threads}); }) {
    return evaluate_result("sample", density.sample(count, seed, {threads}), count);
  } else {
    return evaluate_result("sample", density.sample(count, seed), count);
  }
}

} // namespace nisica::detail
