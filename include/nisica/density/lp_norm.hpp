// The Lp norm of each sample, and the surface of the Lp sphere.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/source.hpp>
#include <nisica/density/columns.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/marginal/special.hpp>
#include <nisica/simd/math.hpp>

#include <cmath>
#include <numbers>

namespace nisica {
namespace detail {

template <class X>
concept RealData = SampleData<X> && RealScalar<typename X::Scalar>;

inline void check_norm_arguments(const char* function_name, Index dimensions, double p) {
  check_argument(dimensions > 0, function_name, ": dimensions = ", dimensions, " must be positive");
  check_argument(p >= 0.1 && p <= 100, function_name, ": p = ", p, " must be between 0.1 and 100");
}

} // namespace detail

/// Returns (Σ |xᵢ|ᵖ)^(1/p) for each column of `x` (n x N), with no intermediate overflow. Throws
/// InvalidInput if `p` is outside [0.1, 100] or a value is not finite.
template <detail::RealData X>
Vector<double> lp_norms(const X& x, double p, int threads = 0) {
  detail::check_norm_arguments("lp_norms", x.rows(), p);
  const auto evaluate_batch = [p]<class Target>(Tile<double, Target> tile, Index sample_index) {
    using B = Batch<double, Target>;
    B max_magnitude = detail::smallest_normal<B>;
    for (Index row = 0; row < tile.rows(); ++row)
      max_magnitude = at_least(max_magnitude, abs(tile.load(row, sample_index)));
    const B inverse_scale = 1 / max_magnitude;
    B sum = 0;
    for (Index row = 0; row < tile.rows(); ++row) {
      const B u = abs(tile.load(row, sample_index)) * inverse_scale;
      sum += p == 2 ? u * u : exp(p * log(u));
    }
    return max_magnitude * (p == 2 ? sqrt(sum) : exp((1 / p) * log(sum)));
  };
  return detail::map_columns({"lp_norms", threads}, detail::AnySource(x), evaluate_batch);
}

/// Returns log S(1), where S(r) = S(1) r^(m−1) is the derivative of the volume of the Lp ball of
/// radius r in m = `dimensions`. Throws InvalidInput unless m > 0 and `p` is in [0.1, 100].
inline double log_unit_surface(Index dimensions, double p) {
  detail::check_norm_arguments("log_unit_surface", dimensions, p);
  const auto m = static_cast<double>(dimensions);
  return m * (std::numbers::ln2 + detail::log_gamma(1 / p)) - detail::log_gamma(m / p) -
         (m - 1) * std::log(p);
}

} // namespace nisica
