// Reads one record of a table per lane.
#pragma once

#include <nisica/simd/batch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>

namespace nisica::detail {

/// gather_four reads up to this many values beyond the four that it returns.
inline constexpr std::size_t max_gather_overrun = 12;

/// Rounds to the nearest integer a number whose magnitude is below 2²².
template <Number T>
NISICA_INLINE T round_small(T x) {
  if constexpr (RealBatch<T>) {
    constexpr double shift = Ieee<typename T::Real>::integer_shift;
    return (x + shift) - shift;
  } else {
    return std::nearbyint(x);
  }
}

/// Returns the four values from data[offset] on, for the integer `offset` of each lane.
template <Number T, RealScalar Stored>
NISICA_INLINE std::array<T, 4> gather_four(const Stored* data, T offset) {
  if constexpr (RealBatch<T>) {
    constexpr double shift = Ieee<typename T::Real>::integer_shift;
    constexpr std::size_t values_per_block = std::min(T::size, 4);
    const auto offsets = (offset + shift).bits() - T(shift).bits();
    std::array<T, 4> values;
    // One load per lane and a transpose, whose unused outputs the compiler removes, are faster than
    // four gather instructions.
#pragma GCC unroll 4
    for (std::size_t first = 0; first < 4; first += T::size) {
      std::array<T, T::size> block;
#pragma GCC unroll 16
      for (std::size_t lane = 0; lane < T::size; ++lane)
        block[lane] = T::load(data + offsets[lane] + first);
      T::transpose(block);
#pragma GCC unroll 4
      for (std::size_t k = 0; k < values_per_block; ++k) values[first + k] = block[k];
    }
    return values;
  } else {
    const Stored* const values = data + static_cast<std::ptrdiff_t>(offset);
    return {values[0], values[1], values[2], values[3]};
  }
}

/// RowCount records of four numbers, stored in both precisions.
template <std::size_t RowCount>
class LookupTable {
public:
  template <Number T>
  struct Record {
    T row;
    std::array<T, 4> values;
  };

  std::array<double, 4> get_row(int row) const {
    const double* values = &doubles_[4 * static_cast<std::size_t>(row)];
    return {values[0], values[1], values[2], values[3]};
  }

  void set_row(int row, const std::array<double, 4>& values) {
    for (std::size_t k = 0; k < 4; ++k) {
      doubles_[4 * static_cast<std::size_t>(row) + k] = values[k];
      floats_[4 * static_cast<std::size_t>(row) + k] = static_cast<float>(values[k]);
    }
  }

  /// Returns the row from 0 to `last_row` that is nearest to `position`, or row 0 for NaN.
  template <Number T>
  NISICA_INLINE Record<T> find_nearest(T position, int last_row) const {
    const T row = round_small(at_most(select(position > 0, position, T(0)), last_row));
    if constexpr (requires { requires std::same_as<typename T::Real, float>; }) {
      return {row, gather_four(floats_.data(), 4 * row)};
    } else {
      return {row, gather_four(doubles_.data(), 4 * row)};
    }
  }

private:
  std::array<double, 4 * RowCount + max_gather_overrun> doubles_{};
  std::array<float, 4 * RowCount + max_gather_overrun> floats_{};
};

} // namespace nisica::detail
