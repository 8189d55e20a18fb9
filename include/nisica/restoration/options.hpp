// The options of denoise and inpaint, and their view of a prior.
#pragma once

#include <nisica/restoration/denoiser.hpp>

namespace nisica {

struct RestorationOptions {
  /// The prior's patch size in pixels. If it is 0, the patches are square, and the size follows
  /// from the prior's dimensions.
  Index height = 0;
  Index width = height;
  /// The distance between adjacent patches; 0 means a third of the shorter side, rounded up. The
  /// time is proportional to its inverse square.
  Index stride = 0;
  /// As in DenoiserOptions.
  Index beam_width = DenoiserOptions{}.beam_width;
  /// 0 means one per core.
  int threads = 0;
};

namespace detail {

struct AnyPrior {
  Index dimensions;
  MakeDenoiser make_denoiser;
  /// Draws from the prior, which show its units; empty if it cannot be sampled.
  Matrix<double> samples{};
};

} // namespace detail
} // namespace nisica
