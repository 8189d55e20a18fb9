// The statistics of each source that the page plots.
#pragma once

#include "fits.hpp"

#include <vector>

namespace separate {

struct Curve {
  nisica::Vector<double> x{};
  nisica::Vector<double> y{};
};

/// All but the spectrum describe the real part of a complex source, centered.
struct SourceSummary {
  /// The minimum and the maximum of each interval, alternately, against the sample index.
  Curve envelope{};
  /// Welch's estimate of the power spectral density, against cycles per sample. It is empty if no
  /// run of included samples is long enough.
  Curve spectrum{};
  /// Densities at the same bin centers. The marginal is empty if none can be fitted.
  Curve histogram{};
  nisica::Vector<double> marginal_density{};
  double skewness = 0;
  double excess_kurtosis = 0;
};

/// Summarizes the rows of `sources` over the samples that are not excluded. `sample_rate` sets the
/// spectrum's resolution, and may be 0.
template <nisica::DataScalar T>
std::vector<SourceSummary> summarize_sources(const nisica::Matrix<T>& sources,
                                             const std::vector<bool>& is_excluded,
                                             Index epoch_length, double sample_rate);

} // namespace separate
