// Replaces tied samples, such as rounded measurements, by samples of a continuous variable.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/statistics/samples.hpp>
#include <nisica/statistics/sort.hpp>

#include <vector>

namespace nisica::detail {

/// Whether a stratified subsample of at most 1,024 samples has ties in more than 0.5% of them. This
/// spares continuous data a full sort.
NISICA_FUNCTION bool has_frequent_ties(const Samples<>& samples);

/// Adds uniform noise of its cell's width to each tied value of `samples`, which must be finite.
/// For data rounded to a step δ, the result's differential entropy is the discrete entropy plus
/// log δ. The noise is determined by `seed`. Throws InvalidInput at a point mass.
NISICA_FUNCTION void dequantize_ties(const char* function_name, Vector<double>& samples,
                                     int seed = 0);

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/statistics/impl/dequantize.hpp>
#endif
