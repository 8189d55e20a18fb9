// Denoising and inpainting of whole images, with a prior of their patches.
#pragma once

#include <nisica/image/image.hpp>
#include <nisica/restoration/options.hpp>

#include <optional>

namespace nisica {
namespace detail {

NISICA_LAZY_DECLARATION Image denoise_image(const Image& noisy, const AnyPrior& prior,
                                            std::optional<double> noise_deviation,
                                            const RestorationOptions& options);
NISICA_LAZY_DECLARATION Image inpaint_image(const Image& image, const Image& mask,
                                            const AnyPrior& prior,
                                            const RestorationOptions& options);

/// Returns `restore(any_prior, options)`, with the patch size of a Symmetrized prior filled in.
template <PatchPrior P, class Restore>
Image call_with_prior(const P& prior, RestorationOptions options, const Restore& restore) {
  if constexpr (requires { prior.get_patch_size(); }) {
    if (options.height == 0) options.height = options.width = prior.get_patch_size();
  }
  const auto make = [&](const Matrix<double>& noise_covariance) {
    return make_denoiser(prior, noise_covariance, {options.beam_width, options.threads});
  };
  AnyPrior any_prior{prior.dimensions(), make};
  if constexpr (SampleableDensity<P>) any_prior.samples = sample_density(prior, 256, 0, 1);
  return restore(any_prior, options);
}

} // namespace detail

/// Returns `noisy` without its white Gaussian noise, by EPLL (Zoran and Weiss 2011). The image must
/// be in the units of the patches that `prior` describes. These are gray or have the image's
/// channels, and are whole or as center_patches gives them. Without a `noise_deviation`, it uses
/// estimate_noise_deviation. Any thread count gives the same bits. Throws InvalidInput for a value
/// that is not finite, an option out of range, or a prior that does not match the image.
template <PatchPrior P>
Image denoise(const Image& noisy, const P& prior, std::optional<double> noise_deviation = {},
              const RestorationOptions& options = {}) {
  return detail::call_with_prior(prior, options, [&](const auto& any_prior, const auto& resolved) {
    return detail::denoise_image(noisy, any_prior, noise_deviation, resolved);
  });
}

/// Returns `image` with estimates of the values at which `mask` is nonzero; those of `image` are
/// ignored, and may be NaN. `mask` has the image's size, and one channel or the image's. The other
/// values are unchanged. Throws InvalidInput as denoise does, for another shape of `mask`, or if a
/// channel has no known value.
template <PatchPrior P>
Image inpaint(const Image& image, const Image& mask, const P& prior,
              const RestorationOptions& options = {}) {
  return detail::call_with_prior(prior, options, [&](const auto& any_prior, const auto& resolved) {
    return detail::inpaint_image(image, mask, any_prior, resolved);
  });
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/restoration/impl/restore.hpp>
#endif
