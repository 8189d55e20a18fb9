// Estimates the interference in each output: the sampling error, and what a violation of the model
// adds to it. docs/mathematics.md gives the formulas.
#pragma once

#include <nisica/ica/diagnostics/block_gains.hpp>
#include <nisica/ica/result.hpp>
#include <nisica/statistics/coherence.hpp>
#include <nisica/statistics/shared_power.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace nisica::detail {

struct SeparationErrors {
  Vector<double> errors;
  ModelViolation violation = ModelViolation::none;
  /// More samples could show a violation.
  bool is_inconclusive = false;
};

/// `y` holds the outputs of a stationary point `w` on blocks of samples, and `varying` the same
/// without the constant samples.
template <ParameterScalar S>
NISICA_COLD SeparationErrors estimate_errors_from_blocks(IcaObjective<S>& objective,
                                                         const Matrix<S>& w, const Matrix<S>& y,
                                                         const Matrix<S>& varying) {
  const WhitenedData<S>& data = objective.get_data();
  const IcaEvaluation<S> evaluation = objective.evaluate(w);
  GainErrors gains;
  Vector<double> coherence;
  Vector<double> dependence;
  data.get_context().for_each(3, [&](Index task) {
    if (task == 0) {
      coherence = measure_coherence(y);
    } else if (task == 1) {
      dependence = measure_dependence(y);
      // Constant samples are either a gap in the recording, or a state of discrete sources.
      if (varying.cols() == y.cols() || !(compute_sum(dependence) > 0)) return;
      Vector<double> other = measure_dependence(varying);
      if (compute_sum(other) < compute_sum(dependence)) dependence = std::move(other);
    } else {
      gains = estimate_gain_errors(objective, evaluation, y);
    }
  });

  // In the order of ModelViolation. Each also causes some of those that follow it.
  const std::array powers{&coherence, &gains.drift_power, &dependence};
  Vector<double> totals = make_constant_vector(powers.size(), 0);
  SeparationErrors result{.errors = gains.sampling_power, .is_inconclusive = gains.is_inconclusive};
  for (Index i = 0; i < w.rows(); ++i) {
    double excess = 0;
    for (Index cause = 0; const Vector<double>* const power : powers) {
      // An error in the gains makes outputs coherent and dependent too.
      constexpr double min_ratio = 4;
      if ((*power)(i) > min_ratio * gains.sampling_power(i)) {
        totals(cause) += (*power)(i);
        excess += (*power)(i);
      }
      ++cause;
    }
    result.errors(i) = std::fmin(std::sqrt(gains.sampling_power(i) + excess), 1.0);
  }
  constexpr double min_fraction = 0.1; // of the largest, for the cause of the others
  for (Index cause = totals.size(); cause-- > 0;) {
    if (totals(cause) > min_fraction * find_max(totals))
      result.violation = static_cast<ModelViolation>(cause + 1);
  }
  return result;
}

/// The same, and again on more samples if `y` is inconclusive.
template <ParameterScalar S>
NISICA_COLD SeparationErrors estimate_separation_errors(IcaObjective<S>& objective,
                                                        const Matrix<S>& w, const Matrix<S>& y,
                                                        const Matrix<S>& varying) {
  constexpr Index max_sample_count = 131'072; // enough for 8 s of speech
  const WhitenedData<S>& data = objective.get_data();
  const Index count = std::min(get_max_diagnostic_sample_count(data), max_sample_count);
  SeparationErrors result = estimate_errors_from_blocks(objective, w, y, varying);
  if (!result.is_inconclusive || count <= y.cols()) return result;
  const Matrix<S> filters = normalize_rows(w);
  const Matrix<S> more = sample_output_blocks(data, filters, count);
  return estimate_errors_from_blocks(objective, w, more,
                                     remove_constant_samples(data, filters, more));
}

} // namespace nisica::detail
