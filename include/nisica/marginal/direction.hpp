// Polar coordinates without an arctangent: an angle φ is represented by its direction, exp(iφ).
#pragma once

#include <nisica/marginal/samples.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/math.hpp>

#include <array>
#include <cmath>
#include <numbers>

namespace nisica::detail {

template <ComplexNumber Z>
struct PolarParts {
  PartOf<Z> modulus;
  Z direction; ///< zero where the modulus is
};

/// Factors z = modulus · direction, with no intermediate overflow or underflow.
template <ComplexNumber Z>
NISICA_INLINE PolarParts<Z> to_polar_parts(Z z) {
  using T = PartOf<Z>;
  const T l1_norm = abs(z.real()) + abs(z.imag());
  const auto is_zero = l1_norm < smallest_normal<T>;
  const Z scaled = select(is_zero, T(0), 1 / l1_norm) * z;
  const T scaled_modulus = sqrt(scaled.real() * scaled.real() + scaled.imag() * scaled.imag());
  return {l1_norm * scaled_modulus, select(is_zero, T(0), 1 / scaled_modulus) * scaled};
}

/// Returns exp(i · angle).
inline Complex to_direction(double angle) { return {std::cos(angle), std::sin(angle)}; }

/// (−1)ᵏ / (2k + First)!: the Taylor coefficients of cos x when First = 0, and sin(x) / x when it
/// is 1.
template <int First>
inline constexpr auto trigonometric_series = [] {
  std::array<double, 11> series{1};
  for (std::size_t k = 1; k < series.size(); ++k)
    series[k] = -series[k - 1] / static_cast<double>((2 * k + First - 1) * (2 * k + First));
  return series;
}();

/// For |angle| ≤ 2π, evaluates the series at angle / 4 and squares the result twice. Otherwise
/// calls the scalar functions on each lane.
template <RealBatch T>
NISICA_INLINE ComplexBatchLike<T> to_direction(T angle) {
  if (is_any_lane_set(!(abs(angle) <= 2 * std::numbers::pi))) {
    return {lane_by_lane([](double a) { return std::cos(a); }, angle),
            lane_by_lane([](double a) { return std::sin(a); }, angle)};
  }
  const T x = angle * 0.25;
  const ComplexBatchLike<T> quarter(evaluate_polynomial(x * x, trigonometric_series<0>),
                                    x * evaluate_polynomial(x * x, trigonometric_series<1>));
  const ComplexBatchLike<T> half = quarter * quarter;
  return half * half;
}

} // namespace nisica::detail
