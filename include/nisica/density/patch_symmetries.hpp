// The flips and rotations of a square patch, as matrices.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/entries.hpp>

#include <utility>
#include <vector>

namespace nisica::detail {

/// Linear maps that form a group with the identity, which is not listed.
using Symmetries = std::vector<Matrix<double>>;

inline void check_patch_size(const char* function_name, Index patch_size) {
  check_argument(patch_size >= 2 && patch_size <= 90, function_name, ": patch_size = ", patch_size,
                 " must be in [2, 90]"); // 91² exceeds the limit on channels
}

inline void check_patch_dimensions(const char* function_name, Index n, Index patch_size) {
  const Index area = patch_size * patch_size;
  check_argument(n > 0 && (n % area == 0 || (n + 1) % area == 0), function_name,
                 ": the dimension count, ", n, ", must be a multiple of the ", area,
                 " pixels for patch_size = ", patch_size, ", or one less");
}

/// The seven other flips and rotations of patches of n values. If n is one less than a whole number
/// of channels, the patches have a mean of zero, and their last value is dropped.
NISICA_COLD inline Symmetries make_patch_symmetries(const char* function_name, Index n,
                                                    Index patch_size) {
  check_patch_dimensions(function_name, n, patch_size);
  const Index area = patch_size * patch_size;
  Symmetries symmetries;
  for (int bits = 1; bits < 8; ++bits) {
    symmetries.push_back(make_matrix<double>(n, n, [&](Index target, Index source) {
      Index row = target % area / patch_size;
      Index col = target % patch_size;
      if ((bits & 1) != 0) col = patch_size - 1 - col;
      if ((bits & 2) != 0) row = patch_size - 1 - row;
      if ((bits & 4) != 0) std::swap(row, col);
      const Index index = target / area * area + row * patch_size + col;
      // The dropped value is minus the sum of the others.
      return index == n ? -1 : static_cast<int>(index == source);
    }));
  }
  return symmetries;
}

} // namespace nisica::detail
