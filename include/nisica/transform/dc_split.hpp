// The orthonormal basis that separates each channel's mean (DC) from the rest of a patch (AC).
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/transform/linear.hpp>

#include <cmath>

namespace nisica {
namespace detail {

/// Returns Qᵀ, up to each row's sign, where QR is the identity with its first column set to ones.
/// The DC rows of all channels come first.
inline Matrix<double> make_dc_split_matrix(const char* function_name, Index pixels,
                                           Index channels) {
  constexpr Index max_dimensions = 16'384;
  check_argument(pixels > 1 && channels > 0 && pixels <= max_dimensions / channels, function_name,
                 ": pixels = ", pixels, " must be at least 2, channels = ", channels,
                 " at least 1, and their product at most ", max_dimensions);
  Matrix<double> rows = make_zero_matrix<double>(pixels * channels, pixels * channels);
  for (Index channel = 0; channel < channels; ++channel) {
    const Index first = channel * pixels;
    for (Index j = 0; j < pixels; ++j)
      rows(channel, first + j) = 1 / std::sqrt(static_cast<double>(pixels));
    // Gram-Schmidt yields pixel k minus the mean of pixel 0 and the pixels after k.
    for (Index k = 1; k < pixels; ++k) {
      const Index row = channels + channel * (pixels - 1) + k - 1;
      const auto other_count = static_cast<double>(pixels - k);
      const double weight = 1 / std::sqrt(other_count * (other_count + 1));
      for (Index j = k + 1; j < pixels; ++j) rows(row, first + j) = -weight;
      rows(row, first) = -weight;
      rows(row, first + k) = other_count * weight;
    }
  }
  return rows;
}

inline LinearMap<> make_orthonormal_map(const Matrix<double>& rows) {
  return {rows, transpose_matrix(rows), make_constant_vector(rows.cols(), 0)};
}

} // namespace detail

/// Returns the orthonormal map from patches of `channels` consecutive planes of `pixels` values to
/// `channels` DC components followed by the AC components. Throws InvalidInput unless pixels ≥ 2,
/// channels ≥ 1 and pixels · channels ≤ 16,384.
inline LinearMap<> dc_split(Index pixels, Index channels = 1) {
  return detail::make_orthonormal_map(detail::make_dc_split_matrix("dc_split", pixels, channels));
}

/// As dc_split, without the DC components. The inverse returns patches whose channels have mean
/// zero.
inline LinearMap<> ac_basis(Index pixels, Index channels = 1) {
  const Matrix<double> basis = detail::make_dc_split_matrix("ac_basis", pixels, channels);
  return detail::make_orthonormal_map(detail::copy_rows(basis, channels, basis.rows()));
}

} // namespace nisica
