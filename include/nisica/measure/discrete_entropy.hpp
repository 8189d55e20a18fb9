// The entropy of a variable that is rounded to multiples of a width.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/statistics/samples.hpp>
#include <nisica/statistics/sort.hpp>

#include <cmath>
#include <vector>

namespace nisica {

enum class BiasCorrection {
  none,        ///< The plug-in estimate, which is biased low when bins have few samples.
  miller_madow ///< Adds (occupied bins − 1) / 2N.
};

namespace detail {

inline void check_bin_width(const char* function_name, double width, double max_magnitude) {
  check_argument(width > 0 && std::isfinite(width), function_name, ": width = ", width,
                 " must be positive and finite");
  check_argument(max_magnitude / width < 0x1p52, function_name, ": width = ", width,
                 " must exceed the precision of max |sample| = ", max_magnitude);
}

/// Returns the number of samples that round to each multiple of `width`. Empty bins may be omitted.
NISICA_FUNCTION std::vector<Index> count_bins(const Samples<>& samples, double width);

} // namespace detail

/// Returns the entropy, in nats, of `samples` (N values) rounded to multiples of `width`; use 1 for
/// integers. Throws InvalidInput if they are empty or not finite, or if `width` is not positive or
/// is below their precision.
NISICA_FUNCTION double discrete_entropy(const Samples<>& samples, double width,
                                        BiasCorrection correction = BiasCorrection::none);

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/measure/impl/discrete_entropy.hpp>
#endif
