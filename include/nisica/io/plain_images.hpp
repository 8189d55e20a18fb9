// The image formats that store an uncompressed array: van Hateren's .iml and .imc, and .npy.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/image/image.hpp>
#include <nisica/io/element.hpp>
#include <nisica/io/input_file.hpp>
#include <nisica/io/npy_header.hpp>

#include <algorithm>
#include <string>
#include <utility>

namespace nisica::detail {

/// Fills `row` of every channel from interleaved pixels. Samples past image.channels() are skipped.
inline void deinterleave_row(Image& image, Index row, ElementType type, Index samples_per_pixel,
                             const char* pixels) {
  for (Index channel = 0; channel < image.channels(); ++channel) {
    convert_reals(type, pixels + channel * type.byte_count, samples_per_pixel * type.byte_count,
                  image.cols(), &image(row, 0, channel));
  }
}

/// Decodes 1024 × 1536 big-endian 16-bit values, and crops the two padding columns on each side.
inline RawImage decode_van_hateren(const InputFile& file) {
  constexpr Index rows = 1024;
  constexpr Index cols = 1536;
  constexpr Index padding = 2;
  check_argument(file.size() == 2 * rows * cols, "the file size ", file.size(), " must be ",
                 2 * rows * cols, " bytes for a van Hateren image");
  const std::string bytes = file.read_prefix(file.size());
  Image image(rows, cols - 2 * padding);
  for (Index row = 0; row < rows; ++row)
    deinterleave_row(image, row, {'u', 2, true}, 1, bytes.data() + 2 * (row * cols + padding));
  return {std::move(image), 65535};
}

/// Decodes an array of shape (rows, columns) or (rows, columns, channels).
inline RawImage decode_npy_image(const InputFile& file) {
  const NpyHeader header(file);
  const StoredArray array(file, header.descr, header.shape, header.offset);
  const Shape& shape = array.shape;
  check_argument(array.type.kind != 'c', "the array is complex, and an image must be real");
  check_argument(shape.size() == 2 || shape.size() == 3, "the array shape ", format_shape(shape),
                 " must be (rows, columns) or (rows, columns, channels)");
  Image image(shape[0], shape[1], shape.size() == 3 ? shape[2] : 1);
  check_argument(2 * image.rows() >= std::min(image.cols(), image.channels()), "the array shape ",
                 format_shape(shape), " appears to have the channels first; move them last");

  // Read one slice of the outermost storage axis at a time.
  const bool is_planar = header.fortran_order;
  Matrix<float> slice(is_planar ? image.rows() : image.channels(), image.cols());
  for (Index i = 0; i < array.element_count / slice.size(); ++i) {
    array.read(file, i * slice.size(), slice.size(), slice.data());
    if (is_planar) image.plane(i) = slice;
    for (Index channel = 0; !is_planar && channel < image.channels(); ++channel)
      image.plane(channel).row(i) = slice.row(channel);
  }
  return {std::move(image), array.type.get_largest_code()};
}

} // namespace nisica::detail
