// One SIMD register as a number, built on the compiler's vector extensions.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/scalar.hpp>
#include <nisica/simd/integer_batch.hpp>
#include <nisica/simd/target.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace nisica {

/// As many T as fill a register, with element-wise arithmetic. A formula written as
/// `template <Number T> T f(T y)` accepts a double, or a batch of any target. Without a second
/// argument, the batch has the width of the compiler's flags for this source file.
template <RealScalar T, detail::SimdTarget SimdTarget = detail::NativeTarget>
class Batch : detail::Register<T, SimdTarget> {
public:
  using Real = T;
  using Target = SimdTarget;
  static constexpr int size = Target::register_bytes / sizeof(T);

private:
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Lanes = detail::LanesOf<T, Target>;
  using detail::Register<T, SimdTarget>::lanes;
  using LaneIndices = std::make_integer_sequence<int, size>;

public:
  using Bits = detail::IntegerBatch<Word, Target>;
  /// The result of a comparison, for `select`.
  using Mask = detail::IntegerBatch<std::make_signed_t<Word>, Target>;

  Batch() = default;
  /// The same value in every lane.
  NISICA_PRIMITIVE Batch(double value) { Target::broadcast(lanes, static_cast<T>(value)); }

#ifndef __clang__ // Clang would also consider it for the built-in operators
  /// Makes std::log and the like select their overload for long double, and so fail with one
  /// message that names the remedy. No other conversion results, as the type must match exactly.
  template <std::same_as<long double> Extended>
  operator Extended() const {
    return detail::reject_standard_function<Extended>();
  }
#endif

  /// Reads `size` values, which need not be aligned, and converts them to T.
  template <RealScalar From>
  NISICA_PRIMITIVE static Batch load(const From* values) {
    using Unaligned = typename detail::VectorTypes<From, size>::Unaligned;
    return from_lanes(__builtin_convertvector(*reinterpret_cast<const Unaligned*>(values), Lanes));
  }

  template <RealScalar To>
  NISICA_PRIMITIVE void store(To* values) const {
    using Types = detail::VectorTypes<To, size>;
    *reinterpret_cast<typename Types::Unaligned*>(values) =
        __builtin_convertvector(lanes, typename Types::Aligned);
  }

  NISICA_PRIMITIVE static Batch broadcast(T value) {
    Batch result;
    Target::broadcast(result.lanes, value);
    return result;
  }

  NISICA_PRIMITIVE static Batch from_bits(const Bits& bits) {
    return from_lanes(reinterpret_cast<Lanes>(bits.lanes));
  }

  NISICA_PRIMITIVE Bits bits() const { return Bits(reinterpret_cast<typename Bits::Lanes>(lanes)); }
  NISICA_PRIMITIVE T operator[](int lane) const { return lanes[lane]; }
  NISICA_PRIMITIVE void set(int lane, double value) { lanes[lane] = static_cast<T>(value); }

  /// Returns the sum of the lanes, added pairwise in precision T.
  NISICA_PRIMITIVE double sum() const { return add_lanes<size / 2>(LaneIndices{}); }

  NISICA_PRIMITIVE Batch operator+() const { return *this; }
  NISICA_PRIMITIVE Batch operator-() const { return from_lanes(-lanes); }
  NISICA_PRIMITIVE Batch& operator+=(const Batch& b) { return lanes += b.lanes, *this; }
  NISICA_PRIMITIVE Batch& operator-=(const Batch& b) { return lanes -= b.lanes, *this; }
  NISICA_PRIMITIVE Batch& operator*=(const Batch& b) { return lanes *= b.lanes, *this; }
  NISICA_PRIMITIVE Batch& operator/=(const Batch& b) { return lanes /= b.lanes, *this; }

  NISICA_PRIMITIVE friend Batch operator+(const Batch& a, const Batch& b) {
    return from_lanes(a.lanes + b.lanes);
  }

  NISICA_PRIMITIVE friend Batch operator-(const Batch& a, const Batch& b) {
    return from_lanes(a.lanes - b.lanes);
  }

  NISICA_PRIMITIVE friend Batch operator*(const Batch& a, const Batch& b) {
    return from_lanes(a.lanes * b.lanes);
  }

  NISICA_PRIMITIVE friend Batch operator/(const Batch& a, const Batch& b) {
    return from_lanes(a.lanes / b.lanes);
  }

  NISICA_PRIMITIVE friend Mask operator<(const Batch& a, const Batch& b) {
    Mask result;
    Target::compare_less(result.lanes, a.lanes, b.lanes);
    return result;
  }

  NISICA_PRIMITIVE friend Mask operator<=(const Batch& a, const Batch& b) {
    Mask result;
    Target::compare_less_equal(result.lanes, a.lanes, b.lanes);
    return result;
  }

  NISICA_PRIMITIVE friend Mask operator==(const Batch& a, const Batch& b) {
    Mask result;
    Target::compare_equal(result.lanes, a.lanes, b.lanes);
    return result;
  }

  NISICA_PRIMITIVE friend Mask operator>(const Batch& a, const Batch& b) { return b < a; }
  NISICA_PRIMITIVE friend Mask operator>=(const Batch& a, const Batch& b) { return b <= a; }
  NISICA_PRIMITIVE friend Mask operator!=(const Batch& a, const Batch& b) { return !(a == b); }

  /// Returns `mask ? a : b` in each lane.
  NISICA_PRIMITIVE static Batch select(const Mask& mask, const Batch& a, const Batch& b) {
    Batch result;
    Target::select(result.lanes, mask.lanes, a.lanes, b.lanes);
    return result;
  }

  /// Returns this · factor + addend, fused if the target has FMA.
  NISICA_PRIMITIVE Batch multiply_add(const Batch& factor, const Batch& addend) const {
    Batch result;
    Target::multiply_add(result.lanes, lanes, factor.lanes, addend.lanes);
    return result;
  }

  /// Adds a · b, keeping all three in registers; for the inner loop of a matrix product.
  NISICA_PRIMITIVE void add_product(const Batch& a, const Batch& b) {
    if constexpr (requires { Target::add_product(lanes, a.lanes, b.lanes); }) {
      Target::add_product(lanes, a.lanes, b.lanes);
    } else {
      lanes = a.multiply_add(b, *this).lanes;
    }
  }

  NISICA_PRIMITIVE Batch sqrt() const {
    Batch result;
    Target::compute_sqrt(result.lanes, lanes);
    return result;
  }

  /// Transposes a size x size block, by recursively swapping its off-diagonal blocks.
  template <int BlockSize = size / 2>
  NISICA_PRIMITIVE static void transpose(std::array<Batch, size>& rows) {
    if constexpr (BlockSize > 0) {
#pragma GCC unroll 16
      for (std::size_t i = 0; i < size; ++i) {
        if ((i & BlockSize) == 0)
          swap_blocks<BlockSize>(rows[i], rows[i + BlockSize], LaneIndices{});
      }
      transpose<BlockSize / 2>(rows);
    }
  }

private:
  NISICA_PRIMITIVE static Batch from_lanes(const Lanes& values) {
    Batch result;
    result.lanes = values;
    return result;
  }

  template <int Distance, int... Lane>
  NISICA_PRIMITIVE T add_lanes(std::integer_sequence<int, Lane...> lane_indices) const {
    if constexpr (Distance == 0) {
      return lanes[0];
    } else {
      return from_lanes(lanes + __builtin_shufflevector(lanes, lanes, (Lane ^ Distance)...))
          .template add_lanes<Distance / 2>(lane_indices);
    }
  }

  template <int BlockSize, int... Lane>
  NISICA_PRIMITIVE static void swap_blocks(Batch& upper, Batch& lower,
                                           std::integer_sequence<int, Lane...> /*lane_indices*/) {
    const Lanes a = upper.lanes;
    const Lanes b = lower.lanes;
    upper.lanes =
        __builtin_shufflevector(a, b, (Lane & BlockSize ? size + Lane - BlockSize : Lane)...);
    lower.lanes =
        __builtin_shufflevector(a, b, (Lane & BlockSize ? size + Lane : Lane + BlockSize)...);
  }
};

template <class T>
concept RealBatch = std::same_as<T, Batch<typename T::Real, typename T::Target>>;

/// The argument of a per-sample formula: one double, or a batch.
template <class T>
concept Number = std::same_as<T, double> || RealBatch<T>;

} // namespace nisica
