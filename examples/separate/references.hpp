// Correlates the sources with the channels that record the eyes and the heart.
#pragma once

#include "recording.hpp"

#include <cmath>
#include <string>
#include <vector>

namespace separate {

/// A copy of the channels of a real `recording` whose names contain EOG, ECG or EKG.
inline Recording copy_reference_channels(const Recording& recording) {
  Recording references;
  std::vector<Index> indices;
  for (Index index = 0; !recording.is_complex() && index < recording.rows(); ++index) {
    const std::string name = to_lowercase(recording.channels[index].name);
    const auto has_part = [&](const char* part) { return name.find(part) != std::string::npos; };
    if (!has_part("eog") && !has_part("ecg") && !has_part("ekg")) continue;
    indices.push_back(index);
    references.channels.push_back(recording.channels[index]);
  }
  // If most channels are such, they are the signals, and no reference.
  if (2 * std::ssize(indices) > recording.rows()) return {};
  auto& values =
      references.values.emplace<nisica::Matrix<float>>(std::ssize(indices), recording.cols());
  const auto copy_rows = [&](const auto& x) {
    for (Index t = 0; t < x.cols(); ++t) {
      for (Index row = 0; const Index index : indices)
        values(row++, t) = static_cast<float>(std::real(x(index, t)));
    }
  };
  std::visit(copy_rows, recording.values);
  return references;
}

/// Pearson's correlations (sources x references), over the samples that are finite and not
/// excluded; 0 for a constant reference.
template <nisica::DataScalar T>
nisica::Matrix<double> correlate_references(const nisica::Matrix<T>& sources,
                                            const nisica::Matrix<float>& references,
                                            const std::vector<bool>& is_excluded) {
  nisica::Matrix<double> correlations(sources.rows(), references.rows());
  for (Index j = 0; j < references.rows(); ++j) {
    Eigen::ArrayXd y(sources.rows());
    Eigen::ArrayXXd sums = Eigen::ArrayXXd::Zero(sources.rows(), 3); // of y, y² and y r
    double count = 0;
    double sum = 0;
    double squared_sum = 0;
    double origin = 0;
    for (Index t = 0; t < sources.cols(); ++t) {
      if (is_excluded[t] || !std::isfinite(references(j, t))) continue;
      if (count++ == 0) origin = references(j, t);
      const double value = references(j, t) - origin;
      sum += value;
      squared_sum += value * value;
      y = sources.col(t).real().template cast<double>();
      sums.col(0) += y;
      sums.col(1) += y.square();
      sums.col(2) += value * y;
    }
    for (Index i = 0; i < sources.rows(); ++i) {
      const double variances =
          (count * sums(i, 1) - sums(i, 0) * sums(i, 0)) * (count * squared_sum - sum * sum);
      correlations(i, j) =
          variances > 0 ? (count * sums(i, 2) - sums(i, 0) * sum) / std::sqrt(variances) : 0;
    }
  }
  return correlations;
}

} // namespace separate
