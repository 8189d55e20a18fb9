// Chooses which samples a pass reads, and in which precision.
#pragma once

#include <nisica/core/scalar.hpp>
#include <nisica/kernel/fixed_point.hpp>
#include <nisica/kernel/tile.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

namespace nisica::detail {

/// Which samples a pass reads, and in which precision.
struct PassConfiguration {
  enum class Input : char {
    /// The white copy in single precision.
    cache,
    /// The source itself, with the whitening folded into W.
    source_in_single_precision,
    source_in_double_precision,
  };
  Input input = Input::source_in_double_precision;
  /// The pass reads one tile in this many.
  double stride = 1;
  /// Fixed point applies only to the cache.
  Arithmetic arithmetic = Arithmetic::floating_point;

  bool operator==(const PassConfiguration&) const = default;
};

/// A fit to this many samples per component is within about 0.07 of the fit to all.
inline constexpr Index min_samples_per_component = 200;

/// What the choice of a pass needs to know of the data.
struct PassSelector {
  using Input = PassConfiguration::Input;

  Index component_count = 0;
  /// Over all ranks.
  Index sample_count = 0;
  int rank_count = 1;
  bool is_single_precision = false;
  /// The factor by which whitening amplifies relative rounding errors.
  double error_amplification = 1;
  /// A few tiles need not represent weighted data, so every pass reads all of it.
  bool is_weighted = false;
  bool has_cache = false;
  /// The cache holds one tile in this many.
  Index cache_stride = 1;

  /// All samples, in the caller's precision if that can reach the gradient tolerance.
  PassConfiguration select_exact_pass(double gradient_tolerance) const {
    if (!is_single_precision) return {};
    if (has_cache && cache_stride == 1) return {Input::cache};
    const PassConfiguration single{Input::source_in_single_precision};
    return get_rounding_error(single) < gradient_tolerance ? single : PassConfiguration{};
  }

  /// All samples, as cheaply as possible.
  PassConfiguration select_full_pass() const {
    constexpr double max_rounding_error = 1e-4; // below the sampling noise of 10⁸ samples
    return has_cache && cache_stride == 1 ? PassConfiguration{Input::cache}
                                          : select_exact_pass(max_rounding_error);
  }

  /// The cheapest pass over about `subsample_size` samples, or over all that are cached.
  PassConfiguration select_subsample_pass(Index subsample_size) const {
    if (is_weighted) return select_full_pass();
    constexpr Index min_tile_count = 8; // per rank, so that they come from all parts of a recording
    subsample_size = std::max(subsample_size, min_tile_count * tile_width * rank_count);
    const Index cached_count = sample_count / cache_stride;
    return {has_cache ? Input::cache : Input::source_in_double_precision,
            std::max(1.0, static_cast<double>(cached_count) / static_cast<double>(subsample_size))};
  }

  /// The same with a whole stride, and so with up to twice as many samples.
  PassConfiguration select_cheapest_pass(Index min_sample_count) const {
    PassConfiguration pass = select_subsample_pass(min_sample_count);
    pass.stride = std::floor(pass.stride);
    return pass;
  }

  /// `pass` in fixed point, if that is faster.
  PassConfiguration lower_precision(PassConfiguration pass) const {
    constexpr Index min_component_count = 96; // with fewer, quantizing costs what it saves
    if (pass.input == Input::cache && component_count >= min_component_count &&
        is_fixed_point_available())
      pass.arithmetic = Arithmetic::fixed_point;
    return pass;
  }

  /// Enough samples for the diagnostics of a typical source.
  PassConfiguration select_screening_pass() const {
    constexpr Index min_sample_count = 3000;
    return select_cheapest_pass(min_sample_count);
  }

  bool reads_all_samples(PassConfiguration pass) const {
    return pass.stride == 1 && (pass.input != Input::cache || cache_stride == 1);
  }

  /// The approximate rounding error of a pass's outputs.
  double get_rounding_error(PassConfiguration pass) const {
    if (pass.arithmetic == Arithmetic::fixed_point) return 1e-5;
    if (pass.input == Input::cache) return std::numeric_limits<float>::epsilon();
    return error_amplification *
           (pass.input == Input::source_in_double_precision ? 0x1p-52 : 0x1p-23);
  }
};

} // namespace nisica::detail
