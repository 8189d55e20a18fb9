// Conversion of stored pixel codes to log intensities.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/random.hpp>
#include <nisica/image/image.hpp>
#include <nisica/parallel/execution_context.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/dispatch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace nisica {

struct PreprocessOptions {
  /// Whether to average the linear channels.
  bool gray = false;
  /// Overrides each image's own encoding, unless it is `automatic`.
  Encoding encoding = Encoding::automatic;
  /// The offset added before the logarithm, as a fraction of the image's mean intensity.
  double pedestal = 0.01;
  /// The seed of the dequantization noise.
  std::int64_t seed = 0;
  /// If false, the values are only dequantized, and keep their encoding. `gray` then applies the
  /// Rec. 601 weights to the codes.
  bool logarithm = true;
};

namespace detail {

/// Replaces each value v with function(v), one SIMD batch at a time.
template <class Function>
void transform_values(Image& image, const Function& function) {
  dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
    using FloatBatch = Batch<float, Target>;
    float* values = image.data();
    const Index tail_start = image.size() / FloatBatch::size * FloatBatch::size;
    for (Index i = 0; i < tail_start; i += FloatBatch::size)
      function(FloatBatch::load(values + i)).store(values + i);
    std::array<float, FloatBatch::size> tail{};
    std::copy(values + tail_start, values + image.size(), tail.begin());
    function(FloatBatch::load(tail.data())).store(tail.data());
    std::copy_n(tail.begin(), image.size() - tail_start, values + tail_start);
  });
}

inline void check_image_not_empty(const char* function_name, const Image& image) {
  check_argument(image.size() > 0, function_name, ": ", image.name.c_str(), " must not be empty");
}

/// Throws InvalidInput at the first value that is NaN or outside [min_value, max_value].
inline void check_value_range(const char* function_name, const Image& image, float min_value,
                              float max_value, const char* constraint) {
  check_image_not_empty(function_name, image);
  const float* const values = image.data();
  for (Index i = 0; i < image.size(); ++i) {
    if (values[i] >= min_value && values[i] <= max_value) continue;
    throw_invalid_input(function_name, ": the value ", values[i], " at row ",
                        i / image.cols() % image.rows(), ", column ", i % image.cols(),
                        ", channel ", i / image.cols() / image.rows(), " (zero-based) of ",
                        image.name.c_str(), " must ", constraint);
  }
}

inline void check_finite_image(const char* function_name, const Image& image) {
  check_value_range(function_name, image, -1e34F, 1e34F, "be finite and at most 1e34 in magnitude");
}

/// Throws InvalidInput if all pixels are equal: the patches would be pure dequantization noise.
inline void check_not_solid_color(const char* function_name, const Image& image) {
  check_image_not_empty(function_name, image);
  for (Index channel = 0; channel < image.channels(); ++channel) {
    const float* const plane = &image(0, 0, channel);
    if (!std::equal(plane + 1, plane + image.rows() * image.cols(), plane)) return;
  }
  throw_invalid_input(function_name, ": ", image.name,
                      " is a solid color, and must have pixels that differ; remove the image");
}

} // namespace detail

/// Throws InvalidInput if `image` is empty or all its pixels are equal, as preprocess does.
inline void check_not_solid_color(const Image& image) {
  detail::check_not_solid_color("check_not_solid_color", image);
}

/// Returns `requested` unless it is `automatic`; otherwise `raw.tagged_encoding` unless that is;
/// otherwise `srgb` for 8-bit codes and `linear` for all others. This is what preprocess applies.
inline Encoding resolve_encoding(const RawImage& raw, Encoding requested = Encoding::automatic) {
  if (requested != Encoding::automatic) return requested;
  if (raw.tagged_encoding != Encoding::automatic) return raw.tagged_encoding;
  return raw.largest_code == 255 ? Encoding::srgb : Encoding::linear;
}

/// Returns (code + u) / (raw.largest_code + 1) for each value, with u drawn uniformly on (0, 1)
/// from `random`. Without u, constant regions give patches of exactly zero and infinite entropies.
/// Floating-point pixels are returned unchanged. Throws InvalidInput if a code is out of range.
inline Image dequantize(RawImage raw, Random& random) {
  if (raw.largest_code == 0) return std::move(raw.pixels);
  const auto max_code = static_cast<float>(raw.largest_code);
  detail::check_value_range("dequantize", raw.pixels, -max_code - 1, max_code,
                            "be in [-largest_code - 1, largest_code]");
  const float bin_width = 1 / (max_code + 1);
  float* values = raw.pixels.data();
  const Index value_count = raw.pixels.size();
  const auto add_noise = [&](Index i, std::uint64_t bits) {
    const float u = (static_cast<float>(static_cast<int>(bits & 0x7fffff)) + 0.5F) * 0x1p-23F;
    values[i] = std::min((values[i] + u) * bin_width, 1.0F);
  };
  for (Index i = 0; i < value_count; i += 2) {
    const std::uint64_t bits = random.bits();
    add_noise(i, bits);
    if (i + 1 < value_count) add_noise(i + 1, bits >> 32);
  }
  return std::move(raw.pixels);
}

/// Returns `image` with the sRGB transfer function (IEC 61966-2-1) inverted. Throws InvalidInput if
/// a value is outside [0, 1].
inline Image srgb_to_linear(Image image) {
  detail::check_value_range("srgb_to_linear", image, 0, 1,
                            "be in [0, 1]; use Encoding::linear for a linear image");
  detail::transform_values(image, [](auto v) {
    return select(v <= 0.04045, v * (1 / 12.92), pow((v + 0.055) * (1 / 1.055), 2.4));
  });
  return image;
}

/// Returns the mean of the channels as a one-channel image. Throws InvalidInput if it is empty.
inline Image to_gray(Image image) {
  if (image.channels() == 1) return image;
  Image gray(image.rows(), image.cols());
  gray.name = image.name;
  const float weight = 1 / static_cast<float>(image.channels());
  for (Index channel = 0; channel < image.channels(); ++channel) {
    const float* const plane = &image(0, 0, channel);
    for (Index i = 0; i < gray.size(); ++i) gray.data()[i] += weight * plane[i];
  }
  return gray;
}

/// Returns log(v + pedestal × mean) for each linear intensity v, with the mean over the whole
/// image. Throws InvalidInput if `pedestal` is outside [0, 1000], a value is not finite, or the
/// mean or an argument of the logarithm is not positive.
inline Image log_intensity(Image image, double pedestal = 0.01) {
  detail::check_argument(pedestal >= 0 && pedestal <= 1e3, "log_intensity: pedestal = ", pedestal,
                         " must be in [0, 1000]");
  detail::check_finite_image("log_intensity", image);
  const double mean =
      std::reduce(image.data(), image.data() + image.size(), 0.0, std::plus<double>()) /
      static_cast<double>(image.size());
  detail::check_argument(mean > 1e-30, "log_intensity: the mean intensity ", mean, " of ",
                         image.name, " must exceed 1e-30");
  const auto offset = static_cast<float>(pedestal * mean);
  const float min_value =
      std::max(std::nextafter(-offset, 1.0F), std::numeric_limits<float>::min() - offset);
  detail::check_value_range("log_intensity", image, min_value, std::numeric_limits<float>::max(),
                            "exceed -pedestal * mean; increase the pedestal");
  detail::transform_values(image, [&](auto v) { return log(v + offset); });
  return image;
}

namespace detail {

/// The luma of an RGB image, rounded if its values are codes; the mean of any other channels.
inline RawImage compute_luma(RawImage raw) {
  if (raw.pixels.channels() == 3) {
    const std::array weights{0.299F, 0.587F, 0.114F};
    for (Index channel = 0; channel < 3; ++channel) {
      for (float& value : std::span(&raw.pixels(0, 0, channel), raw.pixels.size() / 3))
        value *= 3 * weights.data()[channel];
    }
  }
  raw.pixels = to_gray(std::move(raw.pixels));
  for (Index i = 0; raw.largest_code > 0 && i < raw.pixels.size(); ++i)
    raw.pixels.data()[i] = std::round(raw.pixels.data()[i]);
  return raw;
}

/// Preprocesses the image at `image_index` of a set. The index selects the noise stream.
inline Image preprocess_image(RawImage raw, Index image_index, const PreprocessOptions& options) {
  check_not_solid_color("preprocess", raw.pixels);
  Random random(options.seed, -1 - image_index); // patch positions use the nonnegative streams
  if (!options.logarithm) {
    Image image = dequantize(options.gray ? compute_luma(std::move(raw)) : std::move(raw), random);
    check_finite_image("preprocess", image);
    return image;
  }
  const bool is_srgb = resolve_encoding(raw, options.encoding) == Encoding::srgb;
  check_argument(!is_srgb || raw.largest_code <= 65535,
                 "preprocess: largest_code = ", raw.largest_code, " of ", raw.pixels.name,
                 " must be at most 65535 for sRGB; use Encoding::linear");
  Image image = dequantize(std::move(raw), random);
  if (is_srgb) image = srgb_to_linear(std::move(image));
  if (options.gray) image = to_gray(std::move(image));
  return log_intensity(std::move(image), options.pedestal);
}

} // namespace detail

/// Returns the log intensities of `raw_images`, in order: dequantize, srgb_to_linear if
/// resolve_encoding gives sRGB, to_gray if `options.gray` is set, and log_intensity. Gray and color
/// results of one seed have the same noise. `threads` = 0 uses one thread per core. Throws
/// InvalidInput if an image is a solid color, or if one of those steps does.
inline std::vector<Image> preprocess(std::vector<RawImage> raw_images,
                                     const PreprocessOptions& options = {}, int threads = 0) {
  std::vector<Image> images(raw_images.size());
  detail::ExecutionContext("preprocess", threads)
      .for_each(std::ssize(images), [&](Index image_index) {
        const auto i = static_cast<std::size_t>(image_index);
        images[i] = detail::preprocess_image(std::move(raw_images[i]), image_index, options);
      });
  return images;
}

/// Inverts preprocess, except for `options.gray`, for an image whose RawImage had `largest_code`.
/// Returns codes divided by `largest_code`, as write_png takes them, or unrounded values if that is
/// 0. An `automatic` encoding is that of an untagged file. Throws InvalidInput for a value that is
/// not finite.
inline Image invert_preprocess(Image image, const PreprocessOptions& options = {},
                               std::uint64_t largest_code = 255) {
  detail::check_finite_image("invert_preprocess", image);
  const std::span<float> values(image.data(), static_cast<std::size_t>(image.size()));
  if (options.logarithm) {
    detail::check_value_range("invert_preprocess", image, -1e34F, 80, "be a logarithm, at most 80");
    double sum = 0;
    for (float& value : values) sum += value = std::exp(value);
    // The mean of v + pedestal × mean is (1 + pedestal) × mean.
    const double offset =
        options.pedestal / (1 + options.pedestal) * sum / static_cast<double>(image.size());
    const bool is_srgb =
        resolve_encoding({.largest_code = largest_code}, options.encoding) == Encoding::srgb;
    for (float& value : values) {
      const double v = value - offset;
      const double encoded =
          v <= 0.04045 / 12.92 ? 12.92 * v : 1.055 * std::pow(v, 1 / 2.4) - 0.055;
      value = static_cast<float>(is_srgb ? encoded : v);
    }
  }
  if (largest_code == 0) return image;
  const auto max_code = static_cast<float>(largest_code);
  for (float& value : values)
    value = std::clamp(std::floor(value * (max_code + 1)), 0.0F, max_code) / max_code;
  return image;
}

} // namespace nisica
