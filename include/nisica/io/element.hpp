// The element types stored in files, and their conversion to the library's scalar types.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace nisica::detail {

inline constexpr bool is_big_endian_host = std::endian::native == std::endian::big;

/// An element type, described like a NumPy dtype.
struct ElementType {
  /// 'b'oolean, 'i'nteger, 'u'nsigned, 'f'loating point or 'c'omplex.
  char kind = 'f';
  Index byte_count = 8;
  bool is_big_endian = is_big_endian_host;

  bool operator==(const ElementType&) const = default;

  template <DataScalar S>
  static ElementType from_scalar() {
    return {ComplexScalar<S> ? 'c' : 'f', sizeof(S)};
  }

  bool is_supported() const {
    const auto has_size_in = [&](Index min_size, Index max_size) {
      return byte_count >= min_size && byte_count <= max_size &&
             (byte_count & (byte_count - 1)) == 0;
    };
    if (kind == 'i' || kind == 'u') return has_size_in(1, 8);
    return (kind == 'b' && byte_count == 1) || (kind == 'f' && has_size_in(2, 8)) ||
           (kind == 'c' && has_size_in(8, 16));
  }

  /// Returns the maximum integer value, or 0 for floating point.
  std::uint64_t get_largest_code() const {
    if (kind != 'i' && kind != 'u') return kind == 'b' ? 1 : 0;
    return ~std::uint64_t{0} >> (64 - 8 * byte_count + (kind == 'i' ? 1 : 0));
  }
};

template <class Stored, RealScalar T>
void convert_strided(const char* source, Index stride_bytes, bool needs_byte_swap, Index count,
                     T* target, Index target_stride) {
  const auto convert_all = [&](auto swap_bytes) {
    for (Index i = 0; i < count; ++i) {
      std::array<char, sizeof(Stored)> buffer;
      std::memcpy(buffer.data(), source + i * stride_bytes, sizeof(Stored));
      if constexpr (swap_bytes) std::reverse(buffer.begin(), buffer.end());
      Stored value;
      std::memcpy(static_cast<void*>(&value), buffer.data(), sizeof(Stored));
      target[i * target_stride] = static_cast<T>(value);
    }
  };
  needs_byte_swap ? convert_all(std::true_type{}) : convert_all(std::false_type{});
}

/// Converts `count` real elements. `stride_bytes` is in bytes, and `target_stride` in values.
template <RealScalar T>
void convert_reals(ElementType type, const char* source, Index stride_bytes, Index count, T* target,
                   Index target_stride = 1) {
  const auto convert_as = [&]<class Stored>(Stored /*type*/) {
    convert_strided<Stored>(source, stride_bytes, type.is_big_endian != is_big_endian_host, count,
                            target, target_stride);
  };
  const bool is_signed = type.kind == 'i';
  if (type.kind == 'f') {
    return type.byte_count == 2   ? convert_as(Eigen::half{})
           : type.byte_count == 4 ? convert_as(0.0F)
                                  : convert_as(0.0);
  }
  switch (type.byte_count) {
  case 1: return is_signed ? convert_as(std::int8_t{}) : convert_as(std::uint8_t{});
  case 2: return is_signed ? convert_as(std::int16_t{}) : convert_as(std::uint16_t{});
  case 4: return is_signed ? convert_as(std::int32_t{}) : convert_as(std::uint32_t{});
  default: return is_signed ? convert_as(std::int64_t{}) : convert_as(std::uint64_t{});
  }
}

/// Converts `count` contiguous elements. Complex elements require a complex S.
template <DataScalar S>
void convert_elements(ElementType type, const char* source, Index count, S* target) {
  if (type.kind == 'c') {
    const ElementType component{'f', type.byte_count / 2, type.is_big_endian};
    return convert_reals(component, source, component.byte_count, 2 * count, as_reals(target));
  }
  if constexpr (ComplexScalar<S>) std::fill_n(target, count, S{});
  convert_reals(type, source, type.byte_count, count, as_reals(target), reals_per_scalar<S>);
}

} // namespace nisica::detail
