// What changes between the steps of a stage: the components' signs, the contrast's parameters, the
// preconditioner and the precision.
#pragma once

#include <nisica/ica/driver/adaptation.hpp>
#include <nisica/ica/driver/plan.hpp>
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
  constexpr double max_entry_error = 2.5e-5; // of E: about one step of 16 bits
  return max_entry_error *
         (maximum - minimum + measure_magnitudes(get_reals(evaluation.stability)).maximum);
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

  /// Makes the current stage one that adapts `rows` of the default contrast, starting at `w`.
  void start_adaptation(IcaObjective<S>& objective, const Matrix<S>& w, std::vector<Index> rows) {
    adapted_rows_ = std::move(rows);
    refits_ = {};
    if (!adapted_rows_.empty()) refit_contrast(objective, w);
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
    // Until this stage has a rate of its own, that of the previous one applies.
    constexpr double max_rate = 0.25; // slower convergence is too irregular to predict
    if (previous_gradient_norm_ > 0) rate_ = gradient_norm / previous_gradient_norm_;
    previous_gradient_norm_ = gradient_norm;
    // At the limit of single precision, refits may follow, so that limit predicts no last point.
    const double limit = pass.arithmetic == Arithmetic::fixed_point ? gradient_error : 0;
    if (next_pass_ && rate_ < max_rate &&
        rate_ * gradient_norm < std::max(gradient_tolerance_, limit))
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

  RefitRule select_refit_rule(const IcaObjective<S>& objective) const {
    if (!adapted_rows_.empty()) {
      // A density that is blurred by this much separates as accurately as a sharper one. Rows
      // move by up to twice that merely because their start has seen only a subsample.
      const bool is_subsampled = select_start_pass(objective.get_data().get_passes()).stride > 1;
      constexpr double max_blur = 0.05;
      return {.min_round_length = 1, .min_displacement = (is_subsampled ? 2 : 1) * max_blur};
    }
    const AnyContrast<S>& contrast = objective.get_contrast();
    // √(n / N) is the approximate statistical error of a row of W.
    const double row_error = std::sqrt(static_cast<double>(objective.get_signs().size()) /
                                       static_cast<double>(objective.get_subset().sample_count));
    RefitRule rule{.min_displacement = 0.02 * row_error,
                   .is_iterative = contrast.get_properties().fits_from_sums,
                   .has_cusp = contrast.has_cusp()};
    // A refit to a subsample is expensive, and a short round cannot show a lack of progress.
    if (!rule.is_iterative || rule.has_cusp) rule.min_round_length = max_round_length;
    return rule;
  }

  /// The rows of `w` whose outputs a refit reads.
  Matrix<S> select_fitted_rows(const Matrix<S>& w) const {
    return adapted_rows_.empty() ? w : select_rows(w, adapted_rows_);
  }

  NISICA_COLD Review review_parameters(IcaObjective<S>& objective, Matrix<S>& w, double value,
                                       bool is_stopping) {
    const AnyContrast<S>& contrast = objective.get_contrast();
    // If the parameters include each row's scale, they are fitted to outputs of unit variance.
    // Otherwise an unconstrained W would drift to zero or infinity: the optimizer rescales the rows
    // to suit the smoothed loss, and each refit absorbs that change.
    Matrix<S> point = contrast.get_properties().fits_row_scales ? normalize_rows(w) : w;
    const RefitDecision decision = refits_.review_point(
        select_refit_rule(objective), select_fitted_rows(point), value, is_stopping);
    if (decision == RefitDecision::value_settled) return Review::finished;
    if (decision != RefitDecision::refit) return Review::unchanged;
    refit_contrast(objective, point);
    w = std::move(point);
    // A later refit changes the curvature only slightly, so the optimizer keeps its history.
    return refits_.get_refit_count() == 1 ? Review::changed : Review::refined;
  }

  NISICA_COLD void refit_contrast(IcaObjective<S>& objective, const Matrix<S>& w) {
    objective.modify_contrast([&](AnyContrast<S>& contrast) {
      if (!adapted_rows_.empty()) {
        return adapt_contrast(static_cast<ContrastAdapter<S, BasicAdaptive<S>>&>(contrast).contrast,
                              objective.get_data(), objective.get_subset(), w, adapted_rows_);
      }
      // The first fit starts from default parameters, so it takes several updates.
      contrast.refit(objective, w, refits_.get_refit_count() == 0 ? 4 : 1);
      return true;
    });
    refits_.record_refit(select_fitted_rows(w));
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
  double rate_ = 1;
  bool is_first_point_ = true;
  Index step_count_ = 0;
  RefitSchedule<S> refits_;
  /// Empty unless the stage adapts the default contrast.
  std::vector<Index> adapted_rows_;
};

} // namespace nisica::detail
