// PNG decoding and encoding through libpng.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/image/image.hpp>
#include <nisica/image/preprocess.hpp>
#include <nisica/io/color_profile.hpp>
#include <nisica/io/file.hpp>
#include <nisica/io/plain_images.hpp>

#include <png.h>

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstring>
#include <filesystem>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <vector>

namespace nisica {
namespace detail {

/// Returns the stored codes, with palettes expanded and no gamma correction.
class PngDecoder {
public:
  explicit PngDecoder(std::string_view bytes)
      : remaining_bytes_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, handle_error, ignore_warning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, read_bytes);
  }

  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  RawImage decode() {
    call_libpng([&] { png_read_info(png_, info_); });
    const Encoding tagged_encoding = get_tagged_encoding();
    const bool has_palette = png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE;
    const int bit_depth = has_palette ? 8 : png_get_bit_depth(png_, info_);
    call_libpng([&] {
      has_palette ? png_set_palette_to_rgb(png_) : png_set_packing(png_);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const Index samples_per_pixel = png_get_channels(png_, info_);
    Image image(png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                samples_per_pixel < 3 ? 1 : 3);

    const std::size_t row_bytes = png_get_rowbytes(png_, info_);
    std::vector<png_bytep> rows(static_cast<std::size_t>(image.rows()));
    const auto pixels = std::make_unique_for_overwrite<png_byte[]>(rows.size() * row_bytes);
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row] = &pixels[row * row_bytes];
    call_libpng([&] {
      png_read_image(png_, rows.data());
      png_read_end(png_, nullptr);
    });
    for (Index row = 0; row < image.rows(); ++row) {
      deinterleave_row(image, row, {'u', bit_depth == 16 ? 2 : 1, true}, samples_per_pixel,
                       reinterpret_cast<const char*>(rows[static_cast<std::size_t>(row)]));
    }
    return {std::move(image), (std::uint64_t{1} << bit_depth) - 1, tagged_encoding};
  }

private:
  /// The sRGB and iCCP chunks take precedence over gAMA, as in the PNG specification.
  Encoding get_tagged_encoding() const {
    if (png_get_valid(png_, info_, PNG_INFO_sRGB) != 0) return Encoding::srgb;
    png_charp name = nullptr;
    int compression = 0;
    png_bytep profile = nullptr;
    png_uint_32 profile_size = 0;
    if (png_get_iCCP(png_, info_, &name, &compression, &profile, &profile_size) != 0) {
      const Encoding encoding =
          classify_icc_profile({reinterpret_cast<const char*>(profile), profile_size});
      if (encoding != Encoding::automatic) return encoding;
    }
    double inverse_gamma = 0;
    if (png_get_gAMA(png_, info_, &inverse_gamma) == 0) return Encoding::automatic;
    return classify_gamma(1 / inverse_gamma);
  }

  // libpng reports errors by longjmp, so `function` must not own any object with a destructor.
  template <class Function>
  [[gnu::noinline]] void call_libpng(const Function& function) {
    if (setjmp(png_jmpbuf(png_)) != 0)
      throw_invalid_input("the PNG file is corrupt: ", error_message_);
    function();
  }

  static void handle_error(png_structp png, png_const_charp message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->error_message_ = message;
    png_longjmp(png, 1);
  }

  static void ignore_warning(png_structp /*png*/, png_const_charp /*message*/) {}

  static void read_bytes(png_structp png, png_bytep target, std::size_t count) {
    std::string_view& source = static_cast<PngDecoder*>(png_get_io_ptr(png))->remaining_bytes_;
    if (count > source.size()) png_error(png, "the data is truncated");
    std::memcpy(target, source.data(), count);
    source.remove_prefix(count);
  }

  std::string_view remaining_bytes_;
  std::string error_message_;
  png_structp png_;
  png_infop info_;
};

} // namespace detail

/// Writes `image`, with 1 (gray) or 3 (RGB) channels and values v in [0, 1], to `path` through
/// write_file, as an 8-bit sRGB-tagged PNG with the codes round(255 v). Values in [−1, 2] saturate
/// at 0 and 1. Throws InvalidInput for any other channel count or value, or if the file cannot be
/// written.
inline void write_png(const std::filesystem::path& path, const Image& image) {
  // An overshoot of more than the whole range indicates another scale, not noise or ringing.
  constexpr float max_overshoot = 1;
  detail::check_value_range("write_png", image, -max_overshoot, 1 + max_overshoot,
                            "be in [0, 1], or finite and at most 1 outside it; rescale the image");
  const Index channels = image.channels();
  detail::check_argument(channels == 1 || channels == 3, "write_png: image.channels() = ", channels,
                         " must be 1 or 3");
  std::vector<png_byte> codes(static_cast<std::size_t>(image.size()));
  const Index pixel_count = image.rows() * image.cols();
  for (Index i = 0; i < image.size(); ++i) {
    const float value = image.data()[i % channels * pixel_count + i / channels];
    codes[static_cast<std::size_t>(i)] =
        static_cast<png_byte>(std::lround(255 * std::clamp(value, 0.0F, 1.0F)));
  }

  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = static_cast<png_uint_32>(image.cols());
  png.height = static_cast<png_uint_32>(image.rows());
  png.format = channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB;
  png_alloc_size_t byte_count = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<char> bytes(byte_count);
  if (png_image_write_to_memory(&png, bytes.data(), &byte_count, 0, codes.data(), 0, nullptr) == 0)
    detail::throw_invalid_input("write_png: ", path.c_str(), ": ", png.message);
  write_file(path, [&](std::ostream& stream) {
    stream.write(bytes.data(), static_cast<std::streamsize>(byte_count));
  });
}

} // namespace nisica
