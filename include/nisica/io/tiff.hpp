// TIFF decoding through libtiff: strips or tiles, interleaved or planar, integer or floating point.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/image/image.hpp>
#include <nisica/io/color_profile.hpp>
#include <nisica/io/element.hpp>
#include <nisica/io/tiff_file.hpp>

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <utility>
#include <vector>

namespace nisica::detail {

class TiffDecoder {
public:
  explicit TiffDecoder(const std::filesystem::path& path) : file_(path) {}

  RawImage decode() {
    read_pixel_format();
    const std::vector<Index> samples = list_data_samples();
    RawImage raw{Image(get_long_tag(TIFFTAG_IMAGELENGTH), get_long_tag(TIFFTAG_IMAGEWIDTH),
                       std::ssize(samples)),
                 is_bit_packed() ? (std::uint64_t{1} << bit_depth_) - 1 : type_.get_largest_code()};
    read_blocks(samples, raw.pixels);
    if (photometric_ == PHOTOMETRIC_RGB) remove_untagged_alpha(raw);
    if (photometric_ == PHOTOMETRIC_MINISWHITE) invert_intensities(raw);
    if (photometric_ == PHOTOMETRIC_PALETTE) raw = expand_palette(raw.pixels);
    // Programs attach their working profile to floating-point and 32-bit data of any scale.
    if (raw.largest_code > 0 && raw.largest_code <= 65535)
      raw.tagged_encoding = get_tagged_encoding();
    return raw;
  }

private:
  Index get_short_tag(std::uint32_t tag) const { return file_.get_tag<std::uint16_t>(tag); }
  Index get_long_tag(std::uint32_t tag) const { return file_.get_tag<std::uint32_t>(tag); }
  bool is_bit_packed() const { return bit_depth_ % 8 != 0; }

  void read_pixel_format() {
    photometric_ = get_short_tag(TIFFTAG_PHOTOMETRIC);
    if (photometric_ == PHOTOMETRIC_YCBCR &&
        get_short_tag(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG) {
      TIFFSetField(file_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      photometric_ = PHOTOMETRIC_RGB;
    }
    constexpr Index photometric_linear_raw = 34892; // from the DNG specification
    const bool is_raw = photometric_ == PHOTOMETRIC_CFA || photometric_ == photometric_linear_raw;
    check_argument(photometric_ <= PHOTOMETRIC_PALETTE,
                   "PhotometricInterpretation = ", photometric_,
                   photometric_ == PHOTOMETRIC_SEPARATED ? " (CMYK)"
                   : is_raw                              ? " (camera raw data)"
                                                         : "",
                   " must be gray, RGB or a palette; convert the image to RGB");
    bit_depth_ = get_short_tag(TIFFTAG_BITSPERSAMPLE);
    const Index format = get_short_tag(TIFFTAG_SAMPLEFORMAT);
    type_ = {format <= SAMPLEFORMAT_VOID ? "?uifu"[format] : '?', bit_depth_ / 8};
    check_argument(is_bit_packed() ? type_.kind == 'u' && bit_depth_ < 16 : type_.is_supported(),
                   "BitsPerSample = ", bit_depth_, " with SampleFormat = ", format,
                   " is not supported");
  }

  /// Returns the indices within a pixel of the samples that are not alpha.
  std::vector<Index> list_data_samples() const {
    const Index sample_count = get_short_tag(TIFFTAG_SAMPLESPERPIXEL);
    const Index color_count = photometric_ == PHOTOMETRIC_RGB ? 3 : 1;
    check_argument(sample_count >= color_count, "SamplesPerPixel = ", sample_count,
                   " must be at least ", color_count);
    if (photometric_ == PHOTOMETRIC_PALETTE) return {0};
    std::uint16_t extra_count = 0;
    const std::uint16_t* extra_types = nullptr;
    TIFFGetField(file_.get(), TIFFTAG_EXTRASAMPLES, &extra_count, &extra_types);
    const Index first_extra = sample_count - extra_count;
    std::vector<Index> samples;
    for (Index sample = 0; sample < sample_count; ++sample) {
      if (sample < std::max(color_count, first_extra) ||
          extra_types[sample - first_extra] == EXTRASAMPLE_UNSPECIFIED)
        samples.push_back(sample);
    }
    return samples;
  }

  /// Reads sample `samples[c]` of each pixel into channel c, one strip or tile at a time.
  void read_blocks(const std::vector<Index>& samples, Image& image) {
    const bool is_tiled = TIFFIsTiled(file_.get()) != 0;
    const bool is_planar = get_short_tag(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    const Index sample_stride = is_planar ? 1 : get_short_tag(TIFFTAG_SAMPLESPERPIXEL);
    const Index width = is_tiled ? get_long_tag(TIFFTAG_TILEWIDTH) : image.cols();
    const Index height = is_tiled ? get_long_tag(TIFFTAG_TILELENGTH)
                                  : std::min(get_long_tag(TIFFTAG_ROWSPERSTRIP), image.rows());
    check_image_size(height, width, sample_stride);
    const Index row_bytes = ceil_divide(width * sample_stride * bit_depth_, 8);
    const auto buffer =
        std::make_unique_for_overwrite<char[]>(static_cast<std::size_t>(height * row_bytes));

    const Index blocks_per_row = ceil_divide(image.cols(), width);
    const Index blocks_per_plane = ceil_divide(image.rows(), height) * blocks_per_row;
    for (Index block = 0; block < blocks_per_plane; ++block) {
      const Index top = block / blocks_per_row * height;
      const Index left = block % blocks_per_row * width;
      const Index row_count = std::min(height, image.rows() - top);
      for (Index channel = 0; channel < image.channels(); ++channel) {
        const Index sample = samples[static_cast<std::size_t>(channel)];
        if (is_planar || channel == 0) {
          read_block(static_cast<std::uint32_t>(sample * blocks_per_plane + block), buffer.get(),
                     height * row_bytes, row_count * row_bytes);
        }
        for (Index row = 0; row < row_count; ++row) {
          unpack_row(buffer.get() + row * row_bytes, is_planar ? 0 : sample, sample_stride,
                     std::min(width, image.cols() - left), &image(top + row, left, channel));
        }
      }
    }
  }

  /// Decodes a strip or tile into `buffer`. One that was never written has offset 0, and is zero.
  void read_block(std::uint32_t block_index, char* buffer, Index capacity, Index required_size) {
    TIFF* tiff = file_.get();
    int offset_error = 0;
    if (TIFFGetStrileOffsetWithErr(tiff, block_index, &offset_error) == 0 && offset_error == 0) {
      std::fill_n(buffer, required_size, '\0');
      return;
    }
    const auto read = TIFFIsTiled(tiff) != 0 ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    const Index decoded_size = read(tiff, block_index, buffer, capacity);
    file_.check_success(decoded_size >= required_size && !file_.has_error());
  }

  /// Converts samples `sample`, `sample + sample_stride`, ... of a row to `pixel_count` floats.
  void unpack_row(const char* source, Index sample, Index sample_stride, Index pixel_count,
                  float* target) const {
    if (!is_bit_packed()) {
      return convert_reals(type_, source + sample * type_.byte_count,
                           sample_stride * type_.byte_count, pixel_count, target);
    }
    for (Index pixel = 0; pixel < pixel_count; ++pixel) {
      const Index first_bit = (pixel * sample_stride + sample) * bit_depth_;
      int code = 0;
      for (Index bit = first_bit; bit < first_bit + bit_depth_; ++bit)
        code = 2 * code + (static_cast<unsigned char>(source[bit / 8]) >> (7 - bit % 8) & 1);
      target[pixel] = static_cast<float>(code);
    }
  }

  /// Some writers omit ExtraSamples from RGBA files. A saturated fourth band is opaque alpha.
  static void remove_untagged_alpha(RawImage& raw) {
    const auto opaque = static_cast<float>(std::max<std::uint64_t>(raw.largest_code, 1));
    if (raw.pixels.channels() != 4 || (raw.pixels.plane(3).array() != opaque).any()) return;
    Image rgb(raw.pixels.rows(), raw.pixels.cols(), 3);
    std::copy_n(raw.pixels.data(), rgb.size(), rgb.data());
    raw.pixels = std::move(rgb);
  }

  void invert_intensities(RawImage& raw) const {
    check_argument(type_.kind == 'u', "a WhiteIsZero TIFF image must have unsigned samples");
    raw.pixels.plane(0) = static_cast<float>(raw.largest_code) - raw.pixels.plane(0).array();
  }

  /// Returns the 8-bit RGB image that the palette `indices` denote.
  RawImage expand_palette(const Image& indices) const {
    std::array<const std::uint16_t*, 3> tables{};
    check_argument(
        type_.kind == 'u' && bit_depth_ <= 16 &&
            TIFFGetField(file_.get(), TIFFTAG_COLORMAP, tables.data(), &tables[1], &tables[2]) != 0,
        "the TIFF file lacks a valid ColorMap");
    // The specification requires 16-bit entries, but some programs write 8-bit ones.
    const bool is_16_bit = std::ranges::any_of(tables, [&](const std::uint16_t* table) {
      return *std::max_element(table, table + (1 << bit_depth_)) > 255;
    });
    Image image(indices.rows(), indices.cols(), 3);
    float* target = image.data();
    for (const std::uint16_t* table : tables) {
      target =
          std::transform(indices.data(), indices.data() + indices.size(), target, [&](float i) {
            return static_cast<float>(table[static_cast<int>(i)] >> (is_16_bit ? 8 : 0));
          });
    }
    return {std::move(image), 255};
  }

  Encoding get_tagged_encoding() const {
    std::uint32_t profile_size = 0;
    const char* profile = nullptr;
    TIFFGetField(file_.get(), TIFFTAG_ICCPROFILE, &profile_size, &profile);
    return classify_icc_profile({profile, profile_size});
  }

  TiffFile file_;
  Index photometric_ = 0;
  Index bit_depth_ = 0;
  ElementType type_;
};

} // namespace nisica::detail
