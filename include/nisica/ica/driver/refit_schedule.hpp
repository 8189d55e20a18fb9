// Decides when to fit a contrast's parameters to the current outputs.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/entries.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace nisica::detail {

/// Returns the maximum distance between corresponding rows of `a` and `b` (n x n), ignoring each
/// row's phase. The phase drifts as the scale does: the smoothed loss and a fitted phase
/// distribution have slightly different modes.
template <ParameterScalar S>
double compute_row_displacement(const Matrix<S>& a, const Matrix<S>& b) {
  const Vector<double> a_squares = compute_squared_row_norms(a);
  const Vector<double> b_squares = compute_squared_row_norms(b);
  const Vector<S> overlaps = compute_row_overlaps(a, b);
  double max_square = 0;
  for (Index i = 0; i < a.rows(); ++i)
    max_square = std::max(max_square, a_squares(i) + b_squares(i) - 2 * std::abs(overlaps(i)));
  return std::sqrt(max_square);
}

inline constexpr int max_round_length = 25;

struct RefitRule {
  /// The first round has this many steps, and each later one has one more, up to the maximum.
  int min_round_length = 3;
  /// The displacement of a row of W that calls for a refit.
  double min_displacement;
  /// A refit is one step of an iteration, which may need more at the same point.
  bool is_iterative = false;
  /// The loss has a cusp, so a round that gains almost nothing ends the stage.
  bool has_cusp = false;
};

enum class RefitDecision : char { keep_parameters, refit, value_settled };

/// Alternates rounds of optimizer steps with refits, until the outputs barely move between
/// two refits. From then on the contrast is one fixed function,
/// which the optimizer minimizes to the tolerance. The refits cannot be iterated to that tolerance
/// themselves: a smoothed or penalized fit does not minimize the same loss as the optimizer.
template <ParameterScalar S>
class RefitSchedule {
  /// Each refit raises the thresholds by this factor, so the refits end even if they cycle.
  static constexpr double threshold_growth = 1.15;
  /// In nats per component. With a cusp, a round that gains less has stopped improving.
  static constexpr double min_gain = 1e-5;

public:
  int get_refit_count() const { return refit_count_; }

  /// Call this when the objective's values stop being comparable with earlier ones.
  void restart_round() {
    step_count_ = 0;
    round_start_value_ = infinity;
  }

  /// Call this at each accepted point, and again after each refit. A refit would be to the outputs
  /// of `w`.
  NISICA_COLD RefitDecision review_point(const RefitRule& rule, const Matrix<S>& w, double value,
                                         bool is_stopping) {
    using enum RefitDecision;
    if (std::exchange(has_just_refitted_, false)) {
      refit_change_ = std::abs(value - std::exchange(refitted_value_, value));
      round_start_value_ = value;
    } else {
      ++step_count_;
    }
    const int round_length = std::min(rule.min_round_length + refit_count_, max_round_length);
    if (refit_count_ > 0 && !is_stopping && step_count_ < round_length) return keep_parameters;

    const auto n = static_cast<double>(w.rows());
    const double gain = std::exchange(round_start_value_, value) - value;
    if (std::exchange(step_count_, 0) > 0 && rule.has_cusp && gain < min_gain * n)
      return value_settled;
    if (refit_count_ == 0) return refit;
    const double threshold = rule.min_displacement * std::pow(threshold_growth, refit_count_);
    const bool needs_refit = !(compute_row_displacement(w, fitted_point_) < threshold) ||
                             (rule.is_iterative && refit_change_ > 25 * threshold * threshold);
    return needs_refit ? refit : keep_parameters;
  }

  void record_refit(const Matrix<S>& w) {
    fitted_point_ = w;
    has_just_refitted_ = true;
    ++refit_count_;
  }

private:
  int refit_count_ = 0;
  int step_count_ = 0;
  bool has_just_refitted_ = false;
  double round_start_value_ = infinity;
  /// The objective's value after the last refit, and its distance from that after the one before.
  double refitted_value_ = infinity;
  double refit_change_ = 0;
  Matrix<S> fitted_point_;
};

} // namespace nisica::detail
