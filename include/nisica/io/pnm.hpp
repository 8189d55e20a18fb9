// The Netpbm formats PGM and PPM, binary and plain.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/image/image.hpp>
#include <nisica/io/plain_images.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <utility>

namespace nisica::detail {

inline constexpr std::string_view pnm_whitespace = " \t\r\n\v\f";

/// Returns the offset just past the newline-terminated comments at the start of `text`, which
/// whitespace may precede and separate. Returns 0 if there is none.
inline std::size_t find_pnm_comment_end(std::string_view text) {
  for (std::size_t end = 0;;) {
    const std::size_t start = text.find_first_not_of(pnm_whitespace, end);
    if (start == text.npos || text[start] != '#') return end;
    const std::size_t newline = text.find_first_of("\r\n", start);
    if (newline == text.npos) return end;
    end = newline + 1;
  }
}

inline void skip_pnm_separators(std::string_view& text) {
  text.remove_prefix(
      std::min(text.find_first_not_of(pnm_whitespace, find_pnm_comment_end(text)), text.size()));
  if (text.starts_with('#')) text = {}; // a final comment without a newline
}

/// Removes the next integer from `text`, with the whitespace and comments before it.
inline Index consume_pnm_integer(std::string_view& text, const char* field_name) {
  skip_pnm_separators(text);
  check_argument(!text.empty(), "the file is truncated");
  Index value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  const bool is_delimited =
      text.empty() || text[0] == '#' || pnm_whitespace.find(text[0]) != text.npos;
  check_argument(error == std::errc{} && value >= 0 && is_delimited, "the PGM or PPM ", field_name,
                 " must be a nonnegative integer followed by whitespace");
  return value;
}

/// Returns the offset of the binary raster in `bytes`, which follow maxval and exceed the raster by
/// `excess_size` >= 1. The format specifies one whitespace character there, but writers also emit
/// comments and CRLF. Pixels can have the same byte values, so only the excess is examined.
inline std::size_t find_pnm_raster(std::string_view bytes, std::size_t excess_size) {
  const std::string_view excess = bytes.substr(0, excess_size);
  std::size_t offset = find_pnm_comment_end(excess);
  if (bytes[0] == '#') {
    check_argument(offset > 0, "the file is truncated");
  } else if (offset == 0 || excess_size - offset > std::string_view("\n\r\n").size()) {
    offset = 1; // more than line terminators remains, so any '#' was a pixel
  }
  if (excess.substr(offset - 1).starts_with("\r\n")) ++offset;
  // Further whitespace precedes the raster, unless a final newline accounts for the excess.
  const bool is_whitespace = excess.find_first_not_of(pnm_whitespace, offset) == excess.npos;
  return is_whitespace && !bytes.ends_with('\n') ? excess_size : offset;
}

/// Decodes a file that starts with P2 or P3 (plain), or P5 or P6 (binary).
inline RawImage decode_pnm(std::string_view bytes) {
  const bool is_binary = bytes[1] >= '5';
  const Index channels = bytes[1] == '3' || bytes[1] == '6' ? 3 : 1;
  bytes.remove_prefix(2);
  const Index cols = consume_pnm_integer(bytes, "width");
  const Index rows = consume_pnm_integer(bytes, "height");
  const Index maxval = consume_pnm_integer(bytes, "maxval");
  check_argument(maxval >= 1 && maxval <= 65535, "maxval = ", maxval, " must be in [1, 65535]");
  check_image_size(rows, cols, channels);

  // A plain sample takes at least two bytes, including the separator before it.
  const ElementType type{'u', maxval < 256 && is_binary ? 1 : 2, true};
  const Index row_bytes = cols * channels * type.byte_count;
  const Index excess_size = std::ssize(bytes) - rows * row_bytes;
  check_argument(excess_size >= (is_binary ? 1 : 0), "the file is truncated: it is too short for ",
                 rows, " x ", cols, " pixels");

  Image image(rows, cols, channels);
  if (is_binary) {
    bytes.remove_prefix(find_pnm_raster(bytes, static_cast<std::size_t>(excess_size)));
    for (Index row = 0; row < rows; ++row)
      deinterleave_row(image, row, type, channels, bytes.data() + row * row_bytes);
  } else {
    for (Index i = 0; i < image.size(); ++i) {
      image(i / channels / cols, i / channels % cols, i % channels) =
          static_cast<float>(consume_pnm_integer(bytes, "sample"));
    }
    skip_pnm_separators(bytes);
    check_argument(bytes.empty() || bytes[0] < '0' || bytes[0] > '9',
                   "the file has more samples than its header's ", rows, " x ", cols, " pixels");
  }
  const float max_value = *std::max_element(image.data(), image.data() + image.size());
  check_argument(max_value <= static_cast<float>(maxval), "the sample ", max_value,
                 " must be at most maxval = ", maxval);
  return {std::move(image), static_cast<std::uint64_t>(maxval)};
}

} // namespace nisica::detail
