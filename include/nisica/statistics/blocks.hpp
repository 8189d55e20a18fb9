// Blocks of consecutive samples. Unlike single samples, they are almost independent of each other.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/kernel/tile.hpp>

#include <algorithm>

namespace nisica::detail {

/// With this many blocks, a variance between blocks is known to about a quarter.
inline constexpr Index target_block_count = 32;

/// The length of about target_block_count blocks. Long ones are whole tiles.
inline Index get_block_length(Index sample_count) {
  constexpr Index min_length = 8; // for a covariance within a block
  const Index length = std::min(std::max(sample_count / target_block_count, min_length),
                                std::max<Index>(sample_count / 2, 1));
  return length < tile_width ? length : length / tile_width * tile_width;
}

/// The `length` columns of `a` from `index * length` on.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> copy_block(const Matrix<S>& a, Index index, Index length) {
  Matrix<S> block(a.rows(), length);
  std::copy_n(a.data() + index * block.size(), block.size(), block.data());
  return block;
}

} // namespace nisica::detail
