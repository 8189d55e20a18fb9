// Reads one record of a table per lane.
#pragma once

#include <nisica/simd/batch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>

namespace nisica::detail {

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
    const T clamped = at_most(select(position > 0, position, T(0)), last_row);
    if constexpr (RealBatch<T>) {
      using Real = typename T::Real;
      // Adding this rounds to an integer, and leaves that integer in the lowest bits.
      constexpr double shift = 1.5 / std::numeric_limits<Real>::epsilon();
      constexpr std::size_t values_per_block = std::min(T::size, 4);
      const T shifted = clamped + shift;
      const auto offsets = (shifted.bits() - T(shift).bits()) << 2;
      Record<T> record{shifted - shift, {}};
      // One load per lane and a transpose, whose unused outputs the compiler removes, are faster
      // than four gather instructions.
#pragma GCC unroll 4
      for (std::size_t first = 0; first < 4; first += T::size) {
        std::array<T, T::size> block;
#pragma GCC unroll 16
        for (std::size_t lane = 0; lane < T::size; ++lane)
          block[lane] = T::load(get_data<Real>() + offsets[lane] + first);
        T::transpose(block);
#pragma GCC unroll 4
        for (std::size_t k = 0; k < values_per_block; ++k) record.values[first + k] = block[k];
      }
      return record;
    } else {
      const double row = std::nearbyint(clamped);
      return {row, get_row(static_cast<int>(row))};
    }
  }

private:
  template <class Real>
  NISICA_INLINE const Real* get_data() const {
    if constexpr (sizeof(Real) == sizeof(float)) {
      return floats_.data();
    } else {
      return doubles_.data();
    }
  }

  // The padding allows a load of the widest batch from the last row.
  std::array<double, 4 * RowCount + 16> doubles_{};
  std::array<float, 4 * RowCount + 16> floats_{};
};

} // namespace nisica::detail
