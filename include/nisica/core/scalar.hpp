// Scalar types, their concepts and traits, and index arithmetic. Independent of Eigen.
#pragma once

#include <nisica/core/linkage.hpp>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "nisica needs IEEE arithmetic to detect NaN and to round: add -fno-fast-math to this file"
#endif

#include <complex>
#include <concepts>
#include <cstddef>
#include <limits>
#include <type_traits>

namespace nisica {

/// The type of sizes and indices; the same as Eigen::Index.
using Index = std::ptrdiff_t;
using Complex = std::complex<double>;

template <class S>
concept RealScalar = std::same_as<S, float> || std::same_as<S, double>;

template <class S>
concept ComplexScalar = std::same_as<S, std::complex<float>> || std::same_as<S, Complex>;

/// The four element types that data may have.
template <class S>
concept DataScalar = RealScalar<S> || ComplexScalar<S>;

/// The two element types of model parameters, which are in double precision for any data.
template <class S>
concept ParameterScalar = std::same_as<S, double> || std::same_as<S, Complex>;

namespace detail {

template <class S>
struct RealType : std::type_identity<S> {};

template <class T>
struct RealType<std::complex<T>> : std::type_identity<T> {};

} // namespace detail

/// The type of the real part of S.
template <DataScalar S>
using RealOf = typename detail::RealType<S>::type;

/// S in double precision.
template <DataScalar S>
using DoublePrecision = std::conditional_t<ComplexScalar<S>, Complex, double>;

/// S in single precision.
template <DataScalar S>
using SinglePrecision = std::conditional_t<ComplexScalar<S>, std::complex<float>, float>;

namespace detail {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

constexpr Index ceil_divide(Index count, Index divisor) { return (count + divisor - 1) / divisor; }

constexpr Index round_up(Index count, Index multiple) {
  return ceil_divide(count, multiple) * multiple;
}

template <DataScalar S>
inline constexpr Index reals_per_scalar = ComplexScalar<S> ? 2 : 1;

/// Unlike operator*, this does not branch on NaN.
inline Complex multiply_finite(Complex x, Complex y) {
  return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
}

/// Views an array of S as an array of reals, which [complex.numbers] permits.
template <DataScalar S>
RealOf<S>* as_reals(S* values) {
  return reinterpret_cast<RealOf<S>*>(values);
}

template <DataScalar S>
const RealOf<S>* as_reals(const S* values) {
  return reinterpret_cast<const RealOf<S>*>(values);
}

} // namespace detail
} // namespace nisica
