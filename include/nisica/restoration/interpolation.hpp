// A smooth first estimate of missing pixels.
#pragma once

#include <nisica/image/image.hpp>

#include <algorithm>
#include <cmath>

namespace nisica::detail {

/// Replaces each NaN of one channel, which must also have a number. It takes the mean of the
/// numbers in each 2 x 2 block, fills that smaller image likewise, and interpolates it bilinearly
/// (the pull-push method of Gortler et al. 1996).
inline void interpolate_missing_values(Image& image, Index channel) { // NOLINT(misc-no-recursion)
  if (image.rows() * image.cols() == 1) return;
  Image coarse(ceil_divide(image.rows(), 2), ceil_divide(image.cols(), 2));
  for (Index i = 0; i < coarse.size(); ++i) {
    float sum = 0;
    float count = 0;
    for (Index corner = 0; corner < 4; ++corner) {
      const float value =
          image(std::min(i / coarse.cols() * 2 + corner / 2, image.rows() - 1),
                std::min(i % coarse.cols() * 2 + corner % 2, image.cols() - 1), channel);
      if (std::isnan(value)) continue;
      sum += value;
      ++count;
    }
    coarse.data()[i] = count > 0 ? sum / count : NAN;
  }
  interpolate_missing_values(coarse, 0);
  const auto find_neighbor = [](Index index, Index size) {
    return std::clamp<Index>(index / 2 + 2 * (index % 2) - 1, 0, size - 1);
  };
  for (Index row = 0; row < image.rows(); ++row) {
    for (Index col = 0; col < image.cols(); ++col) {
      if (!std::isnan(image(row, col, channel))) continue;
      const auto interpolate_row = [&](Index i) {
        return std::lerp(coarse(i, col / 2), coarse(i, find_neighbor(col, coarse.cols())), 0.25F);
      };
      image(row, col, channel) = std::lerp(
          interpolate_row(row / 2), interpolate_row(find_neighbor(row, coarse.rows())), 0.25F);
    }
  }
}

} // namespace nisica::detail
