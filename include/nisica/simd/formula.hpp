// Applies a per-sample formula to a batch, whether or not the formula has a vector form.
#pragma once

#include <nisica/simd/batch.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/math.hpp>

#include <array>
#include <complex>
#include <concepts>
#include <type_traits>

namespace nisica::detail {

/// The lanes of a real or complex batch B in memory, from which narrower batches can be read.
template <class B>
struct LaneArrays {
  using Real = typename B::Real;

  std::array<Real, B::size> real;
  std::array<Real, B::size> imag;

  /// Returns the Value (a batch, a double or a Complex) that starts at `lane`.
  template <class Value>
  NISICA_INLINE Value load(int lane) const {
    if constexpr (std::same_as<Value, double>) {
      return real[lane];
    } else if constexpr (std::same_as<Value, Complex>) {
      return {real[lane], imag[lane]};
    } else if constexpr (RealBatch<Value>) {
      return Value::load(&real[lane]);
    } else {
      return {PartOf<Value>::load(&real[lane]), PartOf<Value>::load(&imag[lane])};
    }
  }

  template <class Value>
  NISICA_INLINE void store(int lane, const Value& value) {
    if constexpr (RealBatch<Value>) {
      value.store(&real[lane]);
    } else if constexpr (std::convertible_to<Value, Complex>) {
      real[lane] = static_cast<Real>(std::real(value));
      imag[lane] = static_cast<Real>(std::imag(value));
    } else {
      value.real().store(&real[lane]);
      value.imag().store(&imag[lane]);
    }
  }
};

/// A formula for long double only appears to accept a batch; see Batch's conversion operator.
template <class Formula, class B>
concept AcceptsBatch =
    std::invocable<Formula, B> && !std::same_as<std::invoke_result_t<Formula, B>, long double>;

/// Returns `formula(y)`. If `formula` does not accept the type of `y`, it is called on each native
/// batch of `y` or, failing that, on each lane as a double or a Complex. The result is then a real
/// batch if `formula` returns a real value, and otherwise a complex batch.
template <class Formula, class B>
  requires Number<B> || ComplexNumber<B>
NISICA_INLINE auto apply_to_batch(const Formula& formula, const B& y) {
  if constexpr (AcceptsBatch<Formula, B>) {
    if constexpr (Number<B>) {
      return B(formula(y));
    } else {
      return formula(y);
    }
  } else {
    using Scalar = std::conditional_t<Number<B>, typename B::Real, std::complex<typename B::Real>>;
    constexpr bool is_vectorized = AcceptsBatch<Formula, BatchOf<Scalar>>;
    using Argument = std::conditional_t<is_vectorized, BatchOf<Scalar>, DoublePrecision<Scalar>>;
    using Result = std::remove_cvref_t<std::invoke_result_t<Formula, Argument>>;
    LaneArrays<B> lanes;
    lanes.store(0, y);
    for (int lane = 0; lane < B::size; lane += is_vectorized ? BatchOf<Scalar>::size : 1)
      lanes.store(lane, formula(lanes.template load<Argument>(lane)));
    return lanes.template load<
        std::conditional_t<ComplexNumber<Result>, ComplexBatchLike<B>, RealBatchLike<B>>>(0);
  }
}

} // namespace nisica::detail

/// `object.member(batch)`, for a member function that may or may not be a template over Number.
#define NISICA_APPLY_TO_BATCH(object, member, batch)                                               \
  ::nisica::detail::apply_to_batch(                                                                \
      [&](const auto& argument) NISICA_INLINE_CALLS -> decltype((object).member(argument)) {       \
        return (object).member(argument);                                                          \
      },                                                                                           \
      batch)
