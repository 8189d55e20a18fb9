// Evaluates a filter bank: log-loss, phase concentration, and modulus-phase dependence.
#pragma once

#include "distributions.hpp"
#include "fits.hpp"

#include <vector>

namespace complex_study {

/// A source counts as dependent if the p-value of the permutation test is at most this.
inline constexpr double significance_level = 0.01;

/// Log-losses and information are in bits per complex component.
struct Evaluation {
  std::vector<SourceDistribution> sources{};
  /// Over the sources, of the two-peaked phase.
  double mean_concentration = 0;
  double max_concentration = 0;
  /// The mean of √(a + |s|²).
  double contrast = 0;
  double held_out_contrast = 0;
  /// The sources' entropy under `sources`, minus the log-Jacobian. It differs from their
  /// multi-information on the training set by a constant.
  double marginal_entropy = 0;

  /// The remaining members use the test set. `losses` has one entry per patch, under `sources`.
  nisica::Vector<double> losses{};
  /// The same with a LogSpline in place of the Gamma modulus, and under the joint densities.
  nisica::Vector<double> spline_modulus_losses{};
  nisica::Vector<double> joint_losses{};
  double uniform_phase_loss = 0;
  double squared_modulus_loss = 0;
  /// Each source's mutual information between modulus and phase, minus the estimator's bias.
  nisica::Vector<double> dependence{};
  Index dependent_source_count = 0;

  /// Returns √(1 − 2^(−2I)) for each mutual information I of `dependence`: the correlation of two
  /// Gaussian variables with that information (Linfoot, Information and Control 1, 1957).
  nisica::Vector<double> compute_equivalent_correlations() const;
};

/// Sorts the sources by their term of the objective, lowest first. If the objective models the
/// phase, also rotates each source so that μ = 0, as in the paper.
FilterBank rank_sources(const FittedModel& fitted_model, const Dataset& data, int thread_count);

Evaluation evaluate_filter_bank(const FilterBank& filter_bank, const Dataset& data,
                                const Options& options);

struct Difference {
  double mean;
  double standard_error;
};

/// Returns the paired difference of the per-patch log-losses, `losses` minus `baseline`.
Difference compute_loss_difference(const nisica::Vector<double>& losses,
                                   const nisica::Vector<double>& baseline);

} // namespace complex_study
