// A histogram with bins of equal width.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/statistics/samples.hpp>

#include <cmath>

namespace nisica {

struct HistogramOptions {
  Index bins = 50;
  /// The closed range [low, high]. If both are zero, the range of the samples is used.
  double low = 0;
  double high = 0;
};

/// Each vector has one entry per bin.
struct Histogram {
  Vector<double> centres;
  Vector<double> counts;
  /// counts / (width · N). N includes the samples outside the range, so this estimates the density.
  Vector<double> densities;
  double width = 0;
};

/// Returns the histogram of `samples` (N values). Throws InvalidInput if they are empty or not
/// finite, if `options.bins` is outside [1, 1e7], or if the range is empty.
NISICA_FUNCTION Histogram histogram(const Samples<>& samples, HistogramOptions options = {});

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/statistics/impl/histogram.hpp>
#endif
