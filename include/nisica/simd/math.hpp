// Elementary functions of a Number. `nisica::exp(y)` and the rest take a double or a batch, so
// one formula serves both. On batches exp and log are accurate to 3 ulp.
#pragma once

#include <nisica/simd/batch.hpp>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace nisica {

using std::abs;
using std::copysign;
using std::exp;
using std::log;
using std::log1p;
using std::pow;
using std::sqrt;
using std::tanh;

/// Returns `condition ? a : b`. Both are evaluated, and at least one must have the Number's type.
NISICA_PRIMITIVE double select(bool condition, double a, double b) { return condition ? a : b; }

template <class Mask, class A, class B, RealBatch T = std::common_type_t<A, B>>
NISICA_PRIMITIVE T select(Mask condition, A a, B b) {
  return T::select(condition, a, b);
}

/// Returns max(x, lower_bound), or NaN if x is NaN.
template <Number T>
NISICA_PRIMITIVE T at_least(T x, std::type_identity_t<T> lower_bound) {
  return select(x < lower_bound, lower_bound, x);
}

/// Returns min(x, upper_bound), or NaN if x is NaN.
template <Number T>
NISICA_PRIMITIVE T at_most(T x, std::type_identity_t<T> upper_bound) {
  return select(x > upper_bound, upper_bound, x);
}

template <RealBatch T>
NISICA_PRIMITIVE T abs(T x) {
  return T::from_bits(x.bits() & ~T(-0.0).bits());
}

template <RealBatch T>
NISICA_PRIMITIVE T copysign(T magnitude, T sign) {
  return T::from_bits(abs(magnitude).bits() | (sign.bits() & T(-0.0).bits()));
}

template <std::convertible_to<double> Scalar, RealBatch T>
NISICA_PRIMITIVE T copysign(Scalar magnitude, T sign) {
  return copysign(T(static_cast<double>(magnitude)), sign);
}

template <RealBatch T, std::convertible_to<double> Scalar>
NISICA_PRIMITIVE T copysign(T magnitude, Scalar sign) {
  return copysign(magnitude, T(static_cast<double>(sign)));
}

template <RealBatch T>
NISICA_PRIMITIVE T sqrt(T x) {
  return x.sqrt();
}

namespace detail {

/// The layout of an IEEE 754 number.
template <RealScalar R>
struct Ieee {
  static constexpr int fraction_bits = std::numeric_limits<R>::digits - 1;
  static constexpr double bias = std::numeric_limits<R>::max_exponent - 1;
  /// Adding this to a small number rounds it to an integer, which occupies the lowest bits.
  static constexpr double integer_shift = 1.5 * static_cast<double>(1ULL << fraction_bits);
};

template <RealBatch T, std::size_t Terms>
NISICA_PRIMITIVE T evaluate_polynomial(T x, const std::array<double, Terms>& coefficients) {
  T result = coefficients.back();
#pragma GCC unroll 16
  for (std::size_t k = 2; k <= Terms; ++k) result = result.multiply_add(x, coefficients[Terms - k]);
  return result;
}

/// The Taylor coefficients 1 / k! of exp, to the precision of R for |x| ≤ log(2) / 2.
template <RealScalar R>
inline constexpr auto exp_series = [] {
  std::array<double, sizeof(R) == 4 ? 7 : 13> series{1};
  for (std::size_t k = 1; k < series.size(); ++k)
    series[k] = series[k - 1] / static_cast<double>(k);
  return series;
}();

/// 2 / (2k + 1): log((1 + s) / (1 − s)) = s Σ cₖ s²ᵏ, for |s| ≤ 0.172.
template <RealScalar R>
inline constexpr auto log_series = [] {
  std::array<double, sizeof(R) == 4 ? 5 : 10> series{};
  for (std::size_t k = 0; k < series.size(); ++k) series[k] = 2 / static_cast<double>(2 * k + 1);
  return series;
}();

/// exp x = 2ⁿ exp(x − n log 2), for x whose n fits the exponent field.
template <RealBatch T>
NISICA_PRIMITIVE T exp_unchecked(T x) {
  using Layout = Ieee<typename T::Real>;
  constexpr double shift = Layout::integer_shift + Layout::bias;
  // Cody-Waite reduction: the product of n and ln2_high is exact.
  constexpr double ln2_high = 0.693359375;
  constexpr double ln2_low = -2.12194440054690582767e-4;
  const T shifted = x.multiply_add(std::numbers::log2e, shift);
  const T n = shifted - shift;
  const T reduced = n.multiply_add(-ln2_low, n.multiply_add(-ln2_high, x));
  return evaluate_polynomial(reduced, exp_series<typename T::Real>) *
         T::from_bits(shifted.bits() << Layout::fraction_bits);
}

/// log x = n log 2 + log m with m in [√½, √2), for finite x of at least the smallest normal number.
template <RealBatch T>
NISICA_PRIMITIVE T log_unchecked(T x) {
  using Layout = Ieee<typename T::Real>;
  const auto exponent =
      (x.bits() + (T(1).bits() - T(std::numbers::sqrt2 / 2).bits())) >> Layout::fraction_bits;
  const T m = T::from_bits(x.bits() + T(1).bits() - (exponent << Layout::fraction_bits));
  const T n = T::from_bits(exponent | T(Layout::integer_shift).bits()) -
              (Layout::integer_shift + Layout::bias);
  const T s = (m - 1) / (m + 1);
  return n.multiply_add(std::numbers::ln2,
                        s * evaluate_polynomial(s * s, log_series<typename T::Real>));
}

/// (2m − k)! m! / ((2m)! k! (m − k)!) · (log 2)ᵏ for even or odd k: the numerator of 2ˣ's Padé
/// approximant of order m, whose denominator is the same with the odd terms negated.
template <RealScalar R, int Parity>
inline constexpr auto exp2_pade = [] {
  constexpr int m = sizeof(R) == 4 ? 3 : 6;
  std::array<double, (m - Parity) / 2 + 1> coefficients{};
  double term = 1;
  for (int k = 0; k <= m; ++k) {
    if (k % 2 == Parity) coefficients[k / 2] = term;
    term *= std::numbers::ln2 * (m - k) / ((2 * m - k) * (k + 1));
  }
  return coefficients;
}();

template <RealBatch T>
struct Fraction {
  T numerator;
  T denominator;
};

/// Returns exp(−2 magnitude) as a Padé fraction. tanh and log cosh divide anyway, so this costs
/// them half as much as a polynomial. Clamping `magnitude` avoids subnormal numbers.
template <RealBatch T>
NISICA_PRIMITIVE Fraction<T> exp_of_minus_twice(T magnitude) {
  using R = typename T::Real;
  constexpr double shift = Ieee<R>::integer_shift + Ieee<R>::bias;
  constexpr double factor = -2 * std::numbers::log2e;
  magnitude = at_most(magnitude, 20);
  const T shifted = magnitude.multiply_add(factor, shift);
  const T reduced = magnitude.multiply_add(factor, shift - shifted);
  const T even = evaluate_polynomial(reduced * reduced, exp2_pade<R, 0>);
  const T odd = reduced * evaluate_polynomial(reduced * reduced, exp2_pade<R, 1>);
  return {(even + odd) * T::from_bits(shifted.bits() << Ieee<R>::fraction_bits), even - odd};
}

} // namespace detail

/// Results within a factor of two of overflow become infinite, and subnormal ones may become zero.
template <RealBatch T>
NISICA_PRIMITIVE T exp(T x) {
  constexpr double limit = detail::Ieee<typename T::Real>::bias * std::numbers::ln2;
  return detail::exp_unchecked(at_most(at_least(x, -limit), limit + std::numbers::ln2));
}

/// Subnormal arguments are treated as zero.
template <RealBatch T>
NISICA_PRIMITIVE T log(T x) {
  using Limits = std::numeric_limits<typename T::Real>;
  const T underflow_result = select(x < 0, T(Limits::quiet_NaN()), -Limits::infinity());
  return select(x < Limits::min(), underflow_result,
                select(x <= Limits::max(), detail::log_unchecked(x), x));
}

template <RealBatch T>
NISICA_PRIMITIVE T log1p(T x) {
  const T sum = 1 + x; // the last term compensates for the rounding of this sum
  return log(sum) + select(abs(x) < 0.5, (x - (sum - 1)) / sum, 0.0);
}

namespace detail {

/// Returns a mask of the lanes in which `magnitude` ≥ 0 is an integer or infinite.
template <RealBatch T>
NISICA_PRIMITIVE typename T::Mask is_integer(T magnitude) {
  // Every number from `shift` on is an integer, so adding it rounds a smaller one.
  constexpr double shift = Ieee<typename T::Real>::integer_shift / 1.5;
  return magnitude >= shift || (magnitude + shift) - shift == magnitude;
}

} // namespace detail

/// Has the special cases of std::pow, negative bases and zero exponents included. The relative
/// error is a few ulp times max(1, |exponent · log |x||); the range limits of exp and log apply.
template <RealBatch T>
NISICA_PRIMITIVE T pow(T x, T exponent) {
  const T magnitude = select(exponent == 0 || abs(x) == 1, 1, exp(exponent * log(abs(x))));
  const auto is_integer = detail::is_integer(abs(exponent));
  const auto is_odd = is_integer && !detail::is_integer(0.5 * abs(exponent));
  return select(x < 0 && x > -detail::infinity && !is_integer,
                std::numeric_limits<double>::quiet_NaN(),
                select(is_odd, copysign(magnitude, x), magnitude));
}

/// A scalar argument matches exactly, so that std::pow for long double is never the better
/// overload.
template <RealBatch T, std::convertible_to<double> Scalar>
NISICA_PRIMITIVE T pow(T x, Scalar exponent) {
  return pow(x, T(static_cast<double>(exponent)));
}

template <std::convertible_to<double> Scalar, RealBatch T>
NISICA_PRIMITIVE T pow(Scalar x, T exponent) {
  return pow(T(static_cast<double>(x)), exponent);
}

/// The absolute error is below 2 ulp of 1, which suffices for a score; the relative error near zero
/// is larger.
template <RealBatch T>
NISICA_PRIMITIVE T tanh(T x) {
  const auto [numerator, denominator] = detail::exp_of_minus_twice(abs(x));
  return copysign((denominator - numerator) / (denominator + numerator), x);
}

/// Returns `function(x, more...)` for each lane, where `function` takes and returns doubles.
template <class Function, Number T, std::same_as<T>... More>
  requires std::invocable<Function, double, std::conditional_t<true, double, More>...>
NISICA_INLINE T lane_by_lane(const Function& function, T x, More... more) {
  if constexpr (RealBatch<T>) {
    for (int lane = 0; lane < T::size; ++lane) {
      x.set(lane, function(static_cast<double>(x[lane]), static_cast<double>(more[lane])...));
    }
    return x;
  } else {
    return function(x, more...);
  }
}

} // namespace nisica
