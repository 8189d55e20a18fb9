// A tile as an Eigen matrix, for statistics that arrange their own GEMM operands.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/kernel/tile.hpp>

namespace nisica::detail {

/// The number of doubles in the widest batch. A GEMM's column count must be a multiple of it.
inline constexpr Index max_double_batch_size = max_batch_size / 2;

/// The tile's real lines, one per column: samples x lines.
template <ParameterScalar S>
auto view_lines(Tile<S> tile) {
  return Eigen::Map<const Matrix<double>, Eigen::Unaligned, Eigen::OuterStride<tile_stride>>(
      tile.get_line(0), tile.samples(), tile.get_line_count());
}

} // namespace nisica::detail
