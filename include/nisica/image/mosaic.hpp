// Filters or samples arranged in a grid, as one image for display.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/image/image.hpp>
#include <nisica/kernel/vector_operations.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace nisica {

struct MosaicOptions {
  /// The patch size in pixels. `height` is required.
  Index height = 0;
  Index width = height;
  /// The number of groups per grid row; 0 makes the mosaic approximately square.
  Index column_count = 0;
  /// The number of consecutive patches that are adjacent and scaled together, such as 2 for real
  /// and imaginary parts.
  Index group_size = 1;
  /// Whether all patches are scaled together, which preserves their relative contrast.
  bool common_scale = false;
  /// Each pixel, including those between the patches, becomes a square with this side length.
  Index magnification = 1;
};

namespace detail {

inline void check_mosaic_options(const MosaicOptions& options, Index patch_size,
                                 Index patch_count) {
  check_argument(options.height > 0 && options.width > 0 && patch_size % options.height == 0 &&
                     patch_size / options.height % options.width == 0,
                 "make_mosaic: MosaicOptions::height x width = ", options.height, " x ",
                 options.width, " must be positive and divide patches.rows() = ", patch_size,
                 "; each column is one patch");
  check_argument(options.group_size > 0 && patch_count % options.group_size == 0,
                 "make_mosaic: MosaicOptions::group_size = ", options.group_size,
                 " must be positive and divide patches.cols() = ", patch_count);
  check_argument(options.column_count >= 0 && options.column_count <= max_image_size,
                 "make_mosaic: MosaicOptions::column_count = ", options.column_count,
                 " must be in [0, 2^29]");
  check_argument(options.magnification > 0 && options.magnification <= max_image_size,
                 "make_mosaic: MosaicOptions::magnification = ", options.magnification,
                 " must be in [1, 2^29]");
}

/// Enlarges `image` by nearest-neighbor interpolation.
inline Image magnify_image(const Image& image, Index factor) {
  Image result(factor * image.rows(), factor * image.cols(), image.channels());
  for (Index channel = 0; channel < result.channels(); ++channel) {
    for (Index row = 0; row < result.rows(); ++row) {
      for (Index col = 0; col < result.cols(); ++col)
        result(row, col, channel) = image(row / factor, col / factor, channel);
    }
  }
  return result;
}

inline Image render_mosaic(const Matrix<double>& patches, const MosaicOptions& options) {
  const auto [height, width, requested_column_count, group_size, common_scale, magnification] =
      options;
  const Index last_channel = patches.rows() / (height * width) - 1;
  const auto source_channels = last_channel == 2
                                   ? std::array<Index, 3>{0, 1, 2}
                                   : std::array<Index, 3>{last_channel, last_channel / 2, 0};
  const Index spacing = group_size > 1 ? 3 : 1;
  const Index cell_height = height + spacing;
  const Index cell_width = group_size * (width + 1) - 1 + spacing;
  const Index group_count = patches.cols() / group_size;
  const auto square_column_count = static_cast<Index>(std::ceil(
      std::sqrt(static_cast<double>(group_count * cell_height) / static_cast<double>(cell_width))));
  const Index column_count = requested_column_count > 0
                                 ? requested_column_count
                                 : std::min(square_column_count, group_count);
  Image mosaic(ceil_divide(group_count, column_count) * cell_height - spacing,
               column_count * cell_width - spacing, last_channel == 0 ? 1 : 3);
  std::fill_n(mosaic.data(), mosaic.size(), 1.0F);

  const double overall_magnitude = measure_magnitudes(get_reals(patches)).maximum;
  for (Index group = 0; group < group_count; ++group) {
    const std::span members = get_reals(patches).subspan(group * group_size * patches.rows(),
                                                         group_size * patches.rows());
    const double magnitude = common_scale ? overall_magnitude : measure_magnitudes(members).maximum;
    const double scale = magnitude > 0 ? magnitude : 1;
    for (Index member = 0; member < group_size; ++member) {
      const Index top = group / column_count * cell_height;
      const Index left = group % column_count * cell_width + member * (width + 1);
      for (Index channel = 0; channel < mosaic.channels(); ++channel) {
        const Index offset = source_channels[static_cast<std::size_t>(channel)] * height * width;
        for (Index i = 0; i < height * width; ++i) {
          mosaic(top + i / width, left + i % width, channel) =
              static_cast<float>((1 + members[member * patches.rows() + offset + i] / scale) / 2);
        }
      }
    }
  }
  if (magnification > 1) return magnify_image(mosaic, magnification);
  return mosaic;
}

} // namespace detail

/// Arranges the columns of `patches` ((channels × height × width) × count, planar and row-major) in
/// a grid on a white background. Returns an image with values in [0, 1]: zero maps to 0.5, and the
/// largest magnitude in each group, or in all with `common_scale`, to 0 or 1. One channel gives a
/// gray image and three give RGB; of any other number, the last, middle and first become RGB.
/// Throws InvalidInput if `patches` is empty or not finite, or does not match `options`, or if the
/// result would exceed 2²⁹ values.
template <MatrixExpression X>
  requires RealScalar<typename X::Scalar>
Image make_mosaic(const X& patches, const MosaicOptions& options) {
  detail::check_not_empty("make_mosaic", patches.rows(), patches.cols());
  detail::check_mosaic_options(options, patches.rows(), patches.cols());
  const Matrix<double> values = patches.matrix().template cast<double>();
  detail::check_finite("make_mosaic", values);
  return detail::render_mosaic(values, options);
}

} // namespace nisica
