// JPEG decoding through libjpeg-turbo's TurboJPEG API.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/image/image.hpp>
#include <nisica/io/plain_images.hpp>

#include <turbojpeg.h>

#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A JPEG file without the harmless irregularities of its marker segments. The decoder reports only
/// its first warning, so a warning about those would hide one about missing data.
struct NormalizedJpeg {
  std::string bytes = "\xff\xd8";
  int rows = 0;
  int cols = 0;
  int component_count = 0;
  bool is_sequential = false;
  /// The offset in `bytes` of the marker that follows each scan's data.
  std::vector<std::size_t> scan_ends{};
};

inline int read_jpeg_byte(std::string_view bytes, std::size_t offset) {
  check_argument(offset < bytes.size(), "the JPEG file is truncated");
  return static_cast<unsigned char>(bytes[offset]);
}

inline int read_jpeg_uint16(std::string_view bytes, std::size_t offset) {
  return 256 * read_jpeg_byte(bytes, offset) + read_jpeg_byte(bytes, offset + 1);
}

/// Returns the offset of the next marker from `offset`, other than TEM and RSTn, which begin no
/// segment. Throws InvalidInput if there is none.
inline std::size_t find_jpeg_segment(std::string_view bytes, std::size_t offset) {
  for (;; ++offset) {
    offset = std::min(bytes.find('\xff', offset), bytes.size());
    const int code = read_jpeg_byte(bytes, offset + 1);
    if (code > 0x01 && code != 0xff && (code < 0xd0 || code > 0xd7)) return offset;
  }
}

/// Whether `gap`, the bytes between two segments, is not the remains of a segment or a scan whose
/// marker is corrupt. Those have a plausible length field, or follow the first scan.
inline bool is_jpeg_padding(std::string_view gap, bool follows_first_scan) {
  if (follows_first_scan) return gap.find_first_not_of({"\0\xff", 2}) == std::string_view::npos;
  const int length = gap.size() < 4 ? 0 : read_jpeg_uint16(gap, 2);
  return length < 2 || length + 2 > std::ssize(gap);
}

/// Appends `segment`, which starts with its marker. Replaces each field about which the decoder
/// would warn with the value that it would then assume.
inline void append_jpeg_segment(NormalizedJpeg& jpeg, std::string segment) {
  const int marker = read_jpeg_byte(segment, 1);
  const std::string_view payload = std::string_view(segment).substr(4);
  const bool is_start_of_frame = marker >> 4 == 0xc && (marker == 0xc0 || marker % 4 != 0);
  if (is_start_of_frame) {
    jpeg.rows = read_jpeg_uint16(payload, 1);
    jpeg.cols = read_jpeg_uint16(payload, 3);
    jpeg.component_count = read_jpeg_byte(payload, 5);
    jpeg.is_sequential = marker % 4 < 2;
  } else if (marker == 0xe0 && payload.starts_with("JFIF") && payload.size() > 5) {
    segment[4 + 5] = 1; // the major version
  } else if (marker == 0xee && payload.starts_with("Adobe") && payload.size() > 11) {
    if (payload[11] != 0) segment[4 + 11] = 1; // the color transform: RGB or else YCbCr
  } else if (marker == 0xda && jpeg.is_sequential && payload.size() > 3) {
    // Ss = 0, Se = 63 and Ah = Al = 0, for which some phones write zeros.
    segment.replace(segment.size() - 3, 3, "\0\x3f\0", 3);
  }
  jpeg.bytes += segment;
}

/// Reads the marker segments (ITU-T T.81, B.2). This also replaces tjDecompressHeader3, which
/// rejects sampling factors that the decoder supports, such as 4x2.
inline NormalizedJpeg normalize_jpeg(std::string_view bytes) {
  NormalizedJpeg jpeg;
  jpeg.bytes.reserve(bytes.size());
  for (std::size_t offset = 2;;) {
    const std::size_t start = find_jpeg_segment(bytes, offset);
    check_argument(is_jpeg_padding(bytes.substr(offset, start - offset), !jpeg.scan_ends.empty()),
                   "the JPEG file is corrupt: no marker at offset ", offset);
    const int marker = read_jpeg_byte(bytes, start + 1);
    if (marker == 0xd9) break; // EOI
    // The length includes its own two bytes, but some writers give an empty segment the length 0.
    offset = start + 2 + static_cast<std::size_t>(std::max(read_jpeg_uint16(bytes, start + 2), 2));
    append_jpeg_segment(jpeg, std::string(bytes.substr(start, offset - start)));
    if (marker != 0xda) continue; // not SOS
    const std::size_t end = find_jpeg_segment(bytes, offset);
    jpeg.bytes += bytes.substr(offset, end - offset);
    jpeg.scan_ends.push_back(jpeg.bytes.size());
    offset = end;
  }
  check_argument(!jpeg.scan_ends.empty(), "the JPEG file is corrupt: it has no image data");
  jpeg.bytes += "\xff\xd9";
  return jpeg;
}

/// Only the decoder can tell where a scan's data ends. If `warning` reports surplus bytes, and a
/// scan ends in that many zeros, turns them into fill bytes (T.81, B.1.1.2) and returns true.
inline bool replace_scan_padding(NormalizedJpeg& jpeg, const std::string& warning) {
  const std::size_t suffix = warning.find(" extraneous bytes before marker 0x");
  if (suffix == std::string::npos) return false;
  const std::size_t count = std::stoul(warning.substr(warning.rfind(' ', suffix - 1)));
  const int marker = std::stoi(warning.substr(warning.rfind(' ')), nullptr, 16);
  for (const std::size_t end : jpeg.scan_ends) {
    const std::size_t last_nonzero = jpeg.bytes.find_last_not_of('\0', end - 1);
    // A zero that follows 0xff is data.
    const std::size_t data_end = last_nonzero + (jpeg.bytes[last_nonzero] == '\xff' ? 2 : 1);
    if (count == 0 || data_end + count > end || read_jpeg_byte(jpeg.bytes, end + 1) != marker)
      continue;
    jpeg.bytes.replace(end - count, count, count, '\xff');
    return true;
  }
  return false;
}

inline RawImage decode_jpeg(std::string_view bytes) {
  NormalizedJpeg jpeg = normalize_jpeg(bytes);
  check_argument(jpeg.component_count != 4, "the color space is CMYK; convert the image to RGB");
  Image image(jpeg.rows, jpeg.cols, jpeg.component_count == 1 ? 1 : 3);

  const auto pixels =
      std::make_unique_for_overwrite<char[]>(static_cast<std::size_t>(image.size()));
  // Returns the first warning or error, or an empty string.
  const auto decompress = [&](int flags) -> std::string {
    const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
    if (!decoder) throw std::bad_alloc();
    const int status =
        tjDecompress2(decoder.get(), reinterpret_cast<const unsigned char*>(jpeg.bytes.data()),
                      jpeg.bytes.size(), reinterpret_cast<unsigned char*>(pixels.get()), jpeg.cols,
                      0, jpeg.rows, image.channels() == 1 ? TJPF_GRAY : TJPF_RGB,
                      flags | TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS);
    return status == 0 ? "" : tjGetErrorStr2(decoder.get());
  };
  // Padding before the EOI marker follows all image data. Any other warning, unless it is about
  // zeros after a scan, means missing or corrupt data, which the decoder would replace with gray.
  for (int flags = TJFLAG_STOPONWARNING;;) {
    const std::string message = decompress(flags);
    if (message.empty()) break;
    if (message.ends_with("extraneous bytes before marker 0xd9")) {
      if (flags == 0) break;
      flags = 0;
    } else {
      check_argument(replace_scan_padding(jpeg, message),
                     "the JPEG file is corrupt or truncated: ", message);
    }
  }

  for (Index row = 0; row < image.rows(); ++row) {
    deinterleave_row(image, row, {'u', 1}, image.channels(),
                     pixels.get() + row * image.cols() * image.channels());
  }
  return {std::move(image), 255};
}

} // namespace nisica::detail
