// The vector types under Batch, and batches of integers: bit patterns and comparison masks.
#pragma once

#include <nisica/simd/target.hpp>

#include <concepts>
#include <type_traits>

namespace nisica::detail {

template <class T, int Size>
struct VectorTypes {
  typedef T Aligned __attribute__((vector_size(sizeof(T) * Size)));
  typedef T Unaligned __attribute__((vector_size(sizeof(T) * Size), aligned(sizeof(T)), may_alias));
};

template <class T, SimdTarget Target>
using LanesOf = typename VectorTypes<T, Target::register_bytes / sizeof(T)>::Aligned;

/// The storage of every batch. For a dispatched target its copy constructor is user-provided, which
/// makes functions pass the batch in memory. Otherwise a caller compiled for AVX2 would pass a
/// register that a callee compiled for SSE2, if it is not inlined, does not read.
template <class T, SimdTarget Target>
struct Register {
  alignas(Target::register_bytes) LanesOf<T, Target> lanes;

  Register() = default;
  // NOLINTNEXTLINE(modernize-use-equals-default)
  NISICA_PRIMITIVE Register(const Register& other) : lanes(other.lanes) {}
  Register& operator=(const Register&) = default;
  ~Register() = default;
};

template <class T>
struct Register<T, NativeTarget> {
  LanesOf<T, NativeTarget> lanes;
};

/// One register of integers. With a signed Word it is a mask: each lane is 0 or −1.
template <std::integral Word, SimdTarget Target>
class IntegerBatch : Register<Word, Target> {
  using Self = IntegerBatch;

public:
  using Lanes = LanesOf<Word, Target>;
  using Register<Word, Target>::lanes;

  IntegerBatch() = default;
  NISICA_PRIMITIVE explicit IntegerBatch(const Lanes& values) { lanes = values; }

  NISICA_PRIMITIVE Word operator[](int lane) const { return lanes[lane]; }
  NISICA_PRIMITIVE Self operator~() const { return Self(~lanes); }
  NISICA_PRIMITIVE Self operator<<(int count) const { return Self(lanes << count); }
  NISICA_PRIMITIVE Self operator>>(int count) const { return Self(lanes >> count); }
  NISICA_PRIMITIVE Self operator+(const Self& b) const { return Self(lanes + b.lanes); }
  NISICA_PRIMITIVE Self operator-(const Self& b) const { return Self(lanes - b.lanes); }
  NISICA_PRIMITIVE Self operator&(const Self& b) const { return Self(lanes & b.lanes); }
  NISICA_PRIMITIVE Self operator|(const Self& b) const { return Self(lanes | b.lanes); }
  NISICA_PRIMITIVE Self operator^(const Self& b) const { return Self(lanes ^ b.lanes); }

  // The logical operators of a mask, so that a condition reads the same for a double and a batch.
  NISICA_PRIMITIVE Self operator!() const
    requires std::is_signed_v<Word>
  {
    return ~*this;
  }

  NISICA_PRIMITIVE Self operator&&(const Self& b) const
    requires std::is_signed_v<Word>
  {
    return *this & b;
  }

  NISICA_PRIMITIVE Self operator||(const Self& b) const
    requires std::is_signed_v<Word>
  {
    return *this | b;
  }

  // A scalar condition, such as a test of a parameter, applies to every lane.
  NISICA_PRIMITIVE Self operator&&(bool b) const { return b ? *this : *this ^ *this; }
  NISICA_PRIMITIVE Self operator||(bool b) const { return b ? *this | ~*this : *this; }
  NISICA_PRIMITIVE friend Self operator&&(bool a, const Self& b) { return b && a; }
  NISICA_PRIMITIVE friend Self operator||(bool a, const Self& b) { return b || a; }
};

template <std::signed_integral Word, SimdTarget Target>
NISICA_PRIMITIVE bool is_any_lane_set(const IntegerBatch<Word, Target>& mask) {
  Word combined = 0;
#pragma GCC unroll 16
  for (int lane = 0; lane < Target::register_bytes / int{sizeof(Word)}; ++lane)
    combined |= mask[lane];
  return combined != 0;
}

} // namespace nisica::detail
