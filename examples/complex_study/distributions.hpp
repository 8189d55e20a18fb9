// The distribution of one complex source, and how well the paper's densities describe it.
#pragma once

#include "dataset.hpp"

#include <nisica/marginal.hpp>
#include <nisica/measure.hpp>

namespace complex_study {

/// A Gamma modulus, and the two-peaked phase of the paper's Eq. 5.
using SourceModel = nisica::Polar<nisica::Gamma, nisica::VonMises>;

/// Returns the maximum-likelihood model of the samples `s`.
SourceModel fit_source(const nisica::Samples<Complex>& s);

/// The range of log₁₀ of the modulus that its histogram covers.
inline constexpr double min_log10_modulus = -3;
inline constexpr double max_log10_modulus = 1.3;

struct SourceDistribution {
  /// The models are fitted on the training set. The last is fitted after centering the source on
  /// the medians of its real and imaginary parts instead of on its mean.
  SourceModel model;
  nisica::LogSpline spline_modulus;
  nisica::ComplexLogSpline joint_model;
  nisica::VonMises one_peaked_phase;
  nisica::VonMises median_centered_phase;

  /// The Kolmogorov-Smirnov distance between the test set's moduli and the model's Gamma.
  double modulus_ks_distance;
  /// Histograms of the test set.
  nisica::Histogram log10_moduli;
  nisica::Histogram phases;
  /// Column m − 1 is the mean of cos m(φ − μₘ) in each bin of `log10_moduli`, or NaN if that has
  /// few samples. μ₁ and μ₂ are the means of the one-peaked and the two-peaked phase.
  Eigen::MatrixX2d alignments;

  /// Whether one peak has the higher likelihood, which increases with the fitted concentration.
  bool prefers_one_peak() const {
    return one_peaked_phase.concentration() > model.phase().concentration();
  }
};

SourceDistribution describe_source(const nisica::Vector<Complex>& train,
                                   const nisica::Vector<Complex>& test);

double compute_median(nisica::Vector<double> values);

} // namespace complex_study
