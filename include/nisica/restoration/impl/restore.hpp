// The definitions for restoration/restore.hpp.
#pragma once

#include <nisica/image/preprocess.hpp>
#include <nisica/restoration/interpolation.hpp>
#include <nisica/restoration/noise_level.hpp>
#include <nisica/restoration/patch_filter.hpp>
#include <nisica/restoration/restore.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

namespace nisica::detail {

struct ValueMoments {
  double deviation;
  double root_mean_square;
};

inline ValueMoments compute_value_moments(const Image& image) {
  const std::span<const float> values(image.data(), static_cast<std::size_t>(image.size()));
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double variance = 0;
  for (const float value : values) variance += (value - mean) * (value - mean);
  return {std::sqrt(variance / count), std::sqrt(variance / count + mean * mean)};
}

/// Throws InvalidInput if the image is plainly not in the prior's units, as codes up to 255 are not
/// for a prior of values up to 1. The prior's contrast is the 90th percentile of the differences of
/// adjacent values. A photograph's standard deviation is about 3 times that, and its root mean
/// square 6 times. Both limits detect a factor of 255, and the lower one admits a black image with
/// noise of two codes.
inline void check_units(const char* function_name, const ValueMoments& image,
                        const AnyPrior& prior) {
  std::vector<double> differences;
  for (Index j = 0; j < prior.samples.cols(); ++j) {
    for (Index i = 1; i < prior.samples.rows(); ++i)
      differences.push_back(std::abs(prior.samples(i, j) - prior.samples(i - 1, j)));
  }
  if (differences.empty()) return;
  const auto percentile = differences.begin() + std::ssize(differences) * 9 / 10;
  std::nth_element(differences.begin(), percentile, differences.end());
  check_argument(image.deviation <= 50 * *percentile && image.root_mean_square >= *percentile / 20,
                 function_name, ": the image has a root mean square of ", image.root_mean_square,
                 ", and must be in the units of the prior, whose adjacent values differ by about ",
                 *percentile,
                 "; preprocess it as the prior's training images, and inpaint any extreme pixels");
}

/// Half-quadratic splitting alternates between denoising the patches and returning a fraction of
/// the way to the noisy image. These values maximize the PSNR of photographs at one noise level;
/// they are also near the best at 0.6 and 2 times that level.
struct DenoisingRound {
  /// The deviation that the prior removes, relative to the image's noise.
  double relative_deviation;
  float noisy_fraction;
};
inline constexpr std::array<DenoisingRound, 4> denoising_rounds{
    {{1, 0.5F}, {0.55, 0.2F}, {0.38, 0.1F}, {0.28, 0.02F}}};

NISICA_LAZY_DEFINITION Image denoise_image(const Image& noisy, const AnyPrior& prior,
                                           std::optional<double> noise_deviation,
                                           const RestorationOptions& options) {
  check_finite_image("denoise", noisy);
  const double deviation = noise_deviation ? *noise_deviation : estimate_noise_deviation(noisy);
  check_argument(deviation >= 0 && deviation < infinity, "denoise: noise_deviation = ", deviation,
                 " must be nonnegative and finite");
  const PatchFilter<float> filter("denoise", noisy, prior, options);
  Image estimate = noisy;
  const ValueMoments moments = compute_value_moments(noisy);
  if (deviation == 0 || moments.deviation == 0) return estimate;
  check_units("denoise", moments, prior);
  // Smaller noise is below the resolution of the values.
  if (deviation <= 1e-7 * moments.root_mean_square) return estimate;
  for (Index round = 0; const auto [relative_deviation, noisy_fraction] : denoising_rounds) {
    estimate = filter.apply(estimate, deviation * relative_deviation, round++,
                            [](const PatchPosition& /*position*/) { return true; });
    for (Index i = 0; i < noisy.size(); ++i)
      estimate.data()[i] += noisy_fraction * (noisy.data()[i] - estimate.data()[i]);
  }
  return estimate;
}

NISICA_LAZY_DEFINITION Image inpaint_image(const Image& image, const Image& mask,
                                           const AnyPrior& prior,
                                           const RestorationOptions& options) {
  check_finite_image("inpaint: mask", mask);
  check_argument(mask.rows() == image.rows() && mask.cols() == image.cols() &&
                     (mask.channels() == 1 || mask.channels() == image.channels()),
                 "inpaint: mask is ", mask.rows(), " x ", mask.cols(), " x ", mask.channels(),
                 ", and must be ", image.rows(), " x ", image.cols(),
                 " with one channel or the image's ", image.channels());
  const auto for_each_missing_value = [&](const auto& function) {
    for (Index first = 0; first < image.size(); first += mask.size()) {
      for (Index i = 0; i < mask.size(); ++i) {
        if (mask.data()[i] != 0) function(first + i);
      }
    }
  };
  Image estimate = image;
  for_each_missing_value([&](Index i) { estimate.data()[i] = 0; });
  check_finite_image("inpaint", estimate);
  for_each_missing_value([&](Index i) { estimate.data()[i] = NAN; });
  for (Index channel = 0; channel < image.channels(); ++channel) {
    interpolate_missing_values(estimate, channel);
    check_argument(!std::isnan(estimate(0, 0, channel)),
                   "inpaint: mask must be zero at some pixel ", "of channel ", channel,
                   "; it is nonzero where a value is missing, and so must not be preprocessed");
  }
  const PatchFilter<float> filter("inpaint", image, prior, options);
  const auto has_missing_value = [&](const PatchPosition& position) {
    for (Index i = 0; i < mask.channels() * filter.get_grid().height; ++i) {
      const float* const row =
          &mask(position.row + i / mask.channels(), position.col, i % mask.channels());
      if (std::any_of(row, row + filter.get_grid().width, [](float value) { return value != 0; }))
        return true;
    }
    return false;
  };
  const ValueMoments moments = compute_value_moments(estimate);
  if (moments.deviation == 0) return estimate;
  check_units("inpaint", moments, prior);
  // Each round denoises, and restores the known values. Strong noise lets edges extend across a
  // hole, and weak noise adds detail. Twelve rounds lose about 0.4 dB.
  constexpr Index round_count = 30;
  constexpr double first_deviation = 0.7; // relative to the image's
  constexpr double last_deviation = 0.04;
  for (Index round = 0; round < round_count; ++round) {
    const double progress = static_cast<double>(round) / (round_count - 1);
    const double deviation = first_deviation * std::pow(last_deviation / first_deviation, progress);
    const Image average =
        filter.apply(estimate, deviation * moments.deviation, round, has_missing_value);
    const float step = round + 1 < round_count ? 1.9F : 1; // over-relaxation, stable below 2
    for_each_missing_value(
        [&](Index i) { estimate.data()[i] += step * (average.data()[i] - estimate.data()[i]); });
  }
  return estimate;
}

} // namespace nisica::detail
