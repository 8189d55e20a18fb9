// The peak signal-to-noise ratio of an image.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/image/image.hpp>

#include <cmath>

namespace nisica {

/// Returns 10 log₁₀(peak² / mean squared error) in dB, over all channels; +∞ for equal images.
/// Throws InvalidInput if the shapes differ, a value is not finite, or `peak` is not positive.
inline double compute_psnr(const Image& image, const Image& reference, double peak = 1) {
  detail::check_argument(image.size() > 0 && image.rows() == reference.rows() &&
                             image.cols() == reference.cols() && image.size() == reference.size(),
                         "compute_psnr: image is ", image.rows(), " x ", image.cols(), " x ",
                         image.channels(), ", and must be nonempty and match reference, ",
                         reference.rows(), " x ", reference.cols(), " x ", reference.channels());
  detail::check_argument(peak > 0, "compute_psnr: peak = ", peak, " must be positive");
  double sum = 0;
  for (Index i = 0; i < image.size(); ++i) {
    const double error = double{image.data()[i]} - reference.data()[i];
    sum += error * error;
  }
  detail::check_argument(std::isfinite(sum), "compute_psnr: image and reference must be finite");
  return 10 * std::log10(peak * peak * static_cast<double>(image.size()) / sum);
}

} // namespace nisica
