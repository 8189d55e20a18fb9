// JPEG decoding through libjpeg-turbo's TurboJPEG API.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/image/image.hpp>
#include <nisica/io/plain_images.hpp>

#include <turbojpeg.h>

#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>

namespace nisica::detail {

struct JpegHeader {
  int rows = 0;
  int cols = 0;
  int component_count = 0;
  bool is_sequential = false;
  /// The offset just past the first scan header.
  std::size_t scan_data_offset = 0;
};

/// Reads the marker segments up to the first scan (ITU-T T.81, B.2). This replaces
/// tjDecompressHeader3, which rejects sampling factors that the decoder supports, such as 4x2.
inline JpegHeader parse_jpeg_header(std::string_view bytes) {
  const auto read_byte = [&](std::size_t offset) -> int {
    check_argument(offset < bytes.size(), "the JPEG file is truncated before its image data");
    return static_cast<unsigned char>(bytes[offset]);
  };
  const auto read_uint16 = [&](std::size_t offset) {
    return 256 * read_byte(offset) + read_byte(offset + 1);
  };
  JpegHeader header;
  for (std::size_t offset = 2;;) {
    check_argument(read_byte(offset) == 0xff, "the JPEG file is corrupt: no marker at offset ",
                   offset);
    while (read_byte(offset) == 0xff) ++offset;
    const int marker = read_byte(offset++);
    if (marker == 0x01 || (marker >= 0xd0 && marker <= 0xd7)) continue; // TEM, RSTn: no segment
    const bool is_start_of_frame = marker >> 4 == 0xc && (marker == 0xc0 || marker % 4 != 0);
    if (is_start_of_frame) {
      header = {read_uint16(offset + 3), read_uint16(offset + 5), read_byte(offset + 7),
                marker % 4 < 2};
    }
    offset += static_cast<std::size_t>(read_uint16(offset));
    if (marker != 0xda) continue; // not SOS
    read_byte(offset);
    header.scan_data_offset = offset;
    return header;
  }
}

inline RawImage decode_jpeg(std::string bytes) {
  const JpegHeader header = parse_jpeg_header(bytes);
  check_argument(header.component_count != 4, "the color space is CMYK; convert the image to RGB");
  Image image(header.rows, header.cols, header.component_count == 1 ? 1 : 3);
  // A sequential scan must have Ss = 0, Se = 63 and Ah = Al = 0, but some phones write zeros. The
  // decoder ignores these fields except to warn, which would hide later warnings of missing data.
  if (header.is_sequential) bytes.replace(header.scan_data_offset - 3, 3, "\0\x3f\0", 3);

  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  if (!decoder) throw std::bad_alloc();
  const auto pixels =
      std::make_unique_for_overwrite<char[]>(static_cast<std::size_t>(image.size()));
  // Returns false on a warning of padding before the EOI marker, which follows all image data.
  // Any other warning means missing or corrupt data, which the decoder would replace with gray.
  const auto try_decompress = [&](int flags) {
    const int status =
        tjDecompress2(decoder.get(), reinterpret_cast<const unsigned char*>(bytes.data()),
                      bytes.size(), reinterpret_cast<unsigned char*>(pixels.get()), header.cols, 0,
                      header.rows, image.channels() == 1 ? TJPF_GRAY : TJPF_RGB,
                      flags | TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS);
    if (status == 0) return true;
    const std::string_view message = tjGetErrorStr2(decoder.get());
    check_argument(message.ends_with("extraneous bytes before marker 0xd9"),
                   "the JPEG file is corrupt or truncated: ", message);
    return false;
  };
  if (!try_decompress(TJFLAG_STOPONWARNING)) try_decompress(0);

  for (Index row = 0; row < image.rows(); ++row) {
    deinterleave_row(image, row, {'u', 1}, image.channels(),
                     pixels.get() + row * image.cols() * image.channels());
  }
  return {std::move(image), 255};
}

} // namespace nisica::detail
