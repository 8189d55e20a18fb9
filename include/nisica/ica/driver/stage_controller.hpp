// What changes between the steps of a stage: the components' signs, the contrast's parameters, the
// preconditioner and the precision.
#pragma once

#include <nisica/ica/driver/adaptation.hpp>
#include <nisica/ica/driver/refit_schedule.hpp>
#include <nisica/ica/objective/ica_objective.hpp>
#include <nisica/ica/objective/slope_covariance.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/objective.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The approximate rounding error of the projected gradient's max-norm.
template <ParameterScalar S>
double estimate_gradient_error(const IcaObjective<S>& objective,
                               const IcaEvaluation<S>& evaluation) {
  const PassConfiguration pass = objective.get_subset().pass;
  // Rounding W changes the gradient in proportion to the curvature, which is large for a density
  // with narrow peaks.
  if (pass.arithmetic == Arithmetic::floating_point)
    return 3 * objective.get_data().get_passes().get_rounding_error(pass) *
           find_max(evaluation.slope);
  // Fixed point replaces W by (I + E) W, which adds about E ψ′ᵢ Eᵢⱼ + E[ψⱼ yⱼ] Eⱼᵢ to entry (i, j)
  // of the gradient. The projection cancels most of that between rows that are alike.
  double minimum = infinity;
  double maximum = -infinity;
  for (Index i = 0; i < evaluation.slope.size(); ++i) {
    const double sum = evaluation.slope(i) + std::real(evaluation.gradient(i, i));
    minimum = std::min(minimum, sum);
    maximum = std::max(maximum, sum);
  }
  return 2.5e-5 * (maximum - minimum + measure_magnitudes(get_reals(evaluation.stability)).maximum);
}

template <ParameterScalar S>
class StageController {
public:
  /// `next_pass` is that of the next stage, if it differs only in its higher precision.
  void start_stage(std::optional<PassConfiguration> next_pass, double gradient_tolerance) {
    next_pass_ = next_pass;
    gradient_tolerance_ = gradient_tolerance;
    previous_gradient_norm_ = 0;
    is_first_point_ = true;
    adapted_rows_.clear();
    refits_.restart_round();
  }

  /// Makes the current stage one that adapts `rows` of the default contrast, and that ends once
  /// they have settled. Returns false if there is nothing to adapt at `w`.
  bool start_adaptation(IcaObjective<S>& objective, const Matrix<S>& w, std::vector<Index> rows) {
    adapted_rows_ = std::move(rows);
    refits_ = {};
    return !adapted_rows_.empty() && refit_contrast(objective, w);
  }

  /// A PointReviewer for `objective`.
  NISICA_COLD Review review_point(IcaObjective<S>& objective, Matrix<S>& w,
                                  const IcaEvaluation<S>& evaluation, bool is_stopping) {
    // The default contrast's signs are fixed during a stage, so that it cannot cycle.
    const bool is_first_point = std::exchange(is_first_point_, false);
    if ((is_first_point || !objective.get_contrast().get_properties().is_adaptive) &&
        switch_signs(objective, evaluation))
      return Review::changed;
    const PassConfiguration pass = objective.get_subset().pass;
    if (pass == next_pass_) return Review::finished;

    const double gradient_norm = compute_max_norm(
        objective.is_unitary() ? Unitary::project(evaluation.gradient) : evaluation.gradient);
    const double gradient_error = estimate_gradient_error(objective, evaluation);
    const bool fits_parameters = objective.get_contrast().get_properties().fits_parameters;
    // Only in these two cases can the error exceed the tolerance. Where a line search has failed,
    // it is up to ten times its estimate.
    const bool is_at_precision_limit =
        (fits_parameters || pass.arithmetic == Arithmetic::fixed_point) &&
        gradient_norm <= (is_stopping ? 10 : 1) * gradient_error;
    if (fits_parameters || !adapted_rows_.empty()) {
      const Review review =
          review_parameters(objective, w, evaluation.value, is_stopping || is_at_precision_limit);
      if (review != Review::unchanged) return review;
    }
    if (is_at_precision_limit) return Review::finished;
    if (is_stopping) return Review::unchanged;

    update_slope_covariance(objective, w);
    // The next stage starts by evaluating the last point of this one again. If fast convergence
    // predicts that the next point is the last, it is evaluated in that stage's precision only.
    const double rate = gradient_norm / std::exchange(previous_gradient_norm_, gradient_norm);
    // At the limit of single precision, refits may follow, so that limit predicts no last point.
    const double limit = pass.arithmetic == Arithmetic::fixed_point ? gradient_error : 0;
    if (next_pass_ && rate < 0.25 && rate * gradient_norm < std::max(gradient_tolerance_, limit))
      objective.set_pass(*next_pass_);
    return Review::unchanged;
  }

private:
  /// Negates the contrast of each unstable component. Returns whether there was one.
  static bool switch_signs(IcaObjective<S>& objective, const IcaEvaluation<S>& evaluation) {
    bool has_switched = false;
    for (Index i = 0; i < evaluation.stability.size(); ++i) {
      if (!(evaluation.stability(i) < 0) || !objective.get_contrast().can_switch_sign(i)) continue;
      objective.negate_row(i);
      has_switched = true;
    }
    return has_switched;
  }

  RefitRule select_refit_rule(const AnyContrast<S>& contrast) const {
    // The later stages converge with the default contrast fixed, so its rounds are short and few.
    if (!adapted_rows_.empty())
      return {.max_round_length = 3, .max_refit_count = 6, .min_displacement = 0.03};
    RefitRule rule{.is_iterative = contrast.get_properties().fits_from_sums,
                   .has_cusp = contrast.has_cusp()};
    // A refit to a subsample is expensive, and a short round cannot show a lack of progress.
    if (!rule.is_iterative || rule.has_cusp) rule.min_round_length = rule.max_round_length;
    return rule;
  }

  NISICA_COLD Review review_parameters(IcaObjective<S>& objective, Matrix<S>& w, double value,
                                       bool is_stopping) {
    const AnyContrast<S>& contrast = objective.get_contrast();
    // If the parameters include each row's scale, they are fitted to outputs of unit variance.
    // Otherwise an unconstrained W would drift to zero or infinity: the optimizer rescales the rows
    // to suit the smoothed loss, and each refit absorbs that change.
    Matrix<S> point = contrast.get_properties().fits_row_scales ? normalize_rows(w) : w;
    const RefitDecision decision =
        refits_.review_point(select_refit_rule(contrast), point,
                             objective.get_subset().sample_count, value, is_stopping);
    if (decision == RefitDecision::continue_round) return Review::unchanged;
    if (decision == RefitDecision::parameters_settled && adapted_rows_.empty())
      return Review::unchanged;
    if (decision != RefitDecision::refit || !refit_contrast(objective, point))
      return Review::finished;
    w = std::move(point);
    // A later refit changes the curvature only slightly, so the optimizer keeps its history.
    return refits_.get_refit_count() == 1 ? Review::changed : Review::refined;
  }

  /// Returns whether the contrast has changed.
  NISICA_COLD bool refit_contrast(IcaObjective<S>& objective, const Matrix<S>& w) {
    const bool has_changed = objective.modify_contrast([&](AnyContrast<S>& contrast) {
      if (!adapted_rows_.empty()) {
        return adapt_contrast(
            static_cast<ContrastAdapter<S, AdaptiveContrast<S>>&>(contrast).contrast,
            objective.get_data(), objective.get_subset(), w, adapted_rows_);
      }
      // The first fit starts from default parameters, so it takes several updates.
      contrast.refit(objective, w, refits_.get_refit_count() == 0 ? 4 : 1);
      return true;
    });
    refits_.record_refit(w);
    return has_changed;
  }

  /// Called before each step. A fit of independent sources ends before the first update.
  void update_slope_covariance([[maybe_unused]] IcaObjective<S>& objective,
                               [[maybe_unused]] const Matrix<S>& w) {
    constexpr Index interval = 15;
    constexpr Index min_component_count = 40; // with fewer, it costs the passes that it saves
    if constexpr (RealScalar<S>) {
      if (++step_count_ % interval != 0 || w.rows() < min_component_count) return;
      objective.set_slope_covariance(estimate_slope_covariance(
          objective.get_data(), objective.get_subset(), objective.get_contrast(), w));
    }
  }

  std::optional<PassConfiguration> next_pass_;
  double gradient_tolerance_ = 0;
  double previous_gradient_norm_ = 0;
  bool is_first_point_ = true;
  Index step_count_ = 0;
  RefitSchedule<S> refits_;
  /// Empty unless the stage adapts the default contrast.
  std::vector<Index> adapted_rows_;
};

} // namespace nisica::detail
