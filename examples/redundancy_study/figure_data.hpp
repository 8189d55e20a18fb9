// The data of the figures, computed from the first repeat.
#pragma once

#include "repeat.hpp"

#include <nisica/measure.hpp>

#include <string>
#include <vector>

namespace redundancy {

using Values = nisica::Vector<double>;

struct NamedPatches {
  std::string name;
  RealMatrix patches;
};

/// The patches at evenly spaced quantiles of RMS contrast, in ascending order.
struct PatchQuantiles {
  std::string name;
  RealMatrix patches;
  Values contrasts;
};

/// One value per bin width, in bits per component and as log₂ of the mean squared error.
struct CodingCurve {
  std::string name;
  Values rates;
  Values log2_errors;
  /// The differential entropy, from the intercept estimator.
  double entropy = 0;
};

/// Entropy minus RND's, in bits per AC component.
struct EstimatorRow {
  std::string name;
  double pca = 0;
  double ica = 0;
};

struct FigureData {
  std::vector<NamedPatches> pixel_bases;
  std::vector<NamedPatches> whitened_bases;
  /// Natural patches first, then those of each model.
  std::vector<PatchQuantiles> samples;
  nisica::Histogram original;
  nisica::Histogram shuffled;
  /// In ascending order.
  Values log2_widths;
  std::vector<CodingCurve> codes;
  CodingCurve dc;
  std::vector<EstimatorRow> estimators;
};

FigureData compute_figure_data(const Repeat& repeat, const LinearMap& lp_filters);

} // namespace redundancy
