// Classification of an image file's gamma or ICC profile as sRGB or linear.
#pragma once

#include <nisica/image/image.hpp>

#include <cmath>
#include <cstdint>
#include <string_view>

namespace nisica::detail {

/// Classifies the transfer function intensity = value^gamma. sRGB is close to gamma = 2.2, and is
/// a far better approximation than linear of the other display gammas, 1.8 to 2.6.
inline Encoding classify_gamma(double gamma) {
  if (gamma > 0.9 && gamma < 1.1) return Encoding::linear;
  return gamma > 1.7 && gamma < 2.7 ? Encoding::srgb : Encoding::automatic;
}

/// Classifies the red or gray tone reproduction curve of an ICC profile (ICC.1, `curveType` and
/// `parametricCurveType`). Returns `automatic` if the profile has none.
inline Encoding classify_icc_profile(std::string_view profile) {
  // Reads a big-endian integer; bytes past the end count as zero.
  const auto read_integer = [&](std::uint64_t offset, std::uint64_t byte_count) {
    std::uint64_t value = 0;
    for (std::uint64_t i = offset; i < offset + byte_count; ++i)
      value = 256 * value + (i < profile.size() ? static_cast<unsigned char>(profile[i]) : 0);
    return value;
  };
  const auto read_real = [&](std::uint64_t offset, std::uint64_t byte_count, double unit) {
    return static_cast<double>(read_integer(offset, byte_count)) / unit;
  };
  const auto has_signature = [&](std::uint64_t offset, std::string_view signature) {
    return offset < profile.size() && profile.substr(offset).starts_with(signature);
  };
  constexpr std::uint64_t tag_table_offset = 132;
  constexpr std::uint64_t tag_size = 12;
  const std::uint64_t table_end = tag_table_offset + tag_size * read_integer(128, 4);
  for (auto tag = tag_table_offset; tag < table_end && tag < profile.size(); tag += tag_size) {
    if (!has_signature(tag, "rTRC") && !has_signature(tag, "kTRC")) continue;
    const std::uint64_t curve = read_integer(tag + 4, 4);
    if (curve + 12 > profile.size()) break;
    if (has_signature(curve, "para")) return classify_gamma(read_real(curve + 12, 4, 65536));
    if (!has_signature(curve, "curv")) break;
    const std::uint64_t entry_count = read_integer(curve + 8, 4);
    if (entry_count == 0) return Encoding::linear;
    if (entry_count == 1) return classify_gamma(read_real(curve + 12, 2, 256));
    // For a table, use the gamma that matches its value at 1/2.
    const double midpoint_value = (read_real(curve + 12 + 2 * ((entry_count - 1) / 2), 2, 65535) +
                                   read_real(curve + 12 + 2 * (entry_count / 2), 2, 65535)) /
                                  2;
    return classify_gamma(-std::log2(midpoint_value));
  }
  return Encoding::automatic;
}

} // namespace nisica::detail
