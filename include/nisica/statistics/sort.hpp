// A radix sort for samples.
#pragma once

#include <nisica/statistics/samples.hpp>

#include <algorithm>

namespace nisica::detail {

/// Returns the samples, which must not be NaN, in ascending order. A radix sort orders the leading
/// 33 bits, and std::sort orders each run of values that share them.
NISICA_FUNCTION Vector<double> sort_samples(const Samples<>& samples);

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/statistics/impl/sort.hpp>
#endif
