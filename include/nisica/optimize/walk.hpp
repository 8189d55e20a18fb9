// The state that a step rule operates on: the current iterate, and the objective along curves
// from it.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/objective.hpp>
#include <nisica/optimize/traits.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

namespace nisica {

/// One evaluation of a line search.
struct Trial {
  /// The step size t.
  double step = 0;
  /// f(t) − f(0); infinite where the objective is not finite.
  double change = 0;
  /// f′(t).
  double slope = 0;
};

/// The current iterate of an optimization, and the operations that update it.
template <ParameterScalar S, GroupObjective<S> Objective>
class Walk {
public:
  using Scalar = S;
  using Group = GroupOf<Objective>;

  /// An n × n matrix with the objective's evaluation there.
  struct Point {
    Matrix<S> w;
    std::invoke_result_t<Objective&, const Matrix<S>&> evaluation;
    /// The evaluation's gradient, projected onto the group's Lie algebra.
    Matrix<S> gradient;

    bool is_finite() const {
      return std::isfinite(evaluation.value + detail::compute_inner_product(gradient, gradient));
    }
  };

  /// Evaluates `objective`, which must outlive this object, at `start` (n × n).
  Walk(Objective& objective, Matrix<S> start)
      : objective_(objective), current_(evaluate(std::move(start))) {}

  /// The current iterate.
  const Point& here() const { return current_; }
  /// The number of calls of the objective so far.
  int evaluation_count() const { return evaluation_count_; }
  /// Makes `point` the current iterate, whether or not its value is lower.
  void move_to(Point point) { current_ = std::move(point); }

  /// Returns the point at `w` (n × n), and leaves the current iterate unchanged. Throws
  /// InvalidInput if the objective's gradient has another shape.
  Point evaluate(Matrix<S> w) {
    ++evaluation_count_;
    auto evaluation = objective_(std::as_const(w));
    const Matrix<S>& m = evaluation.gradient;
    detail::check_argument(m.rows() == w.rows() && m.cols() == w.cols(),
                           "minimize: the objective's gradient is ", m.rows(), " x ", m.cols(),
                           ", and must have the shape of w, ", w.rows(), " x ", w.cols());
    Matrix<S> gradient = Group::project(m);
    return {std::move(w), std::move(evaluation), std::move(gradient)};
  }

  /// Returns the point at step size 1 along `direction` (n × n), and leaves the current iterate
  /// unchanged.
  template <Retraction Curve = Exponential>
  Point probe(const Matrix<S>& direction) {
    return evaluate(detail::multiply_matrices(Curve::at(direction, 1).factor, current_.w));
  }

  /// Returns the objective's approximate inverse Hessian times `direction` (n × n), or `direction`
  /// if the objective has no preconditioner.
  Matrix<S> precondition(const Matrix<S>& direction) const {
    return detail::apply_preconditioner(objective_, current_.evaluation, direction);
  }

  /// Returns the magnitude of the value's terms, which exceeds that of the value if they cancel.
  double estimate_value_magnitude() const {
    return std::max({start_magnitude_, std::abs(current_.evaluation.value),
                     detail::compute_max_norm<S>(current_.evaluation.gradient)});
  }

  /// Returns the rounding error of the current value.
  double resolution() const {
    return detail::get_resolution(objective_, current_.evaluation,
                                  64 * std::numeric_limits<double>::epsilon() *
                                      estimate_value_magnitude());
  }

  /// Runs the line search `search` along `direction` (n × n), starting at step size `first_step`,
  /// and moves to the trial with the lowest value. Returns its step size, or std::nullopt, without
  /// moving, if no trial decreased the value.
  template <Retraction Curve = Exponential, class Search>
  std::optional<double> descend(const Matrix<S>& direction, const Search& search,
                                double first_step = 1) {
    const Trial origin{.slope = detail::compute_inner_product(current_.gradient, direction)};
    if (!(origin.slope < 0)) return std::nullopt;
    Trial best_trial = origin;
    std::optional<Point> best_point;
    bool has_increased = false;
    const auto evaluate_trial = [&](double step) {
      const CurvePoint<S> curve = Curve::at(direction, step);
      Point point = evaluate(detail::multiply_matrices(curve.factor, current_.w));
      const Trial trial = make_trial(point, origin, has_increased, step,
                                     detail::compute_inner_product(point.gradient, curve.velocity));
      has_increased = has_increased || trial.change > resolution();
      if (trial.change < best_trial.change) {
        best_trial = trial;
        best_point = std::move(point);
      }
      return trial;
    };
    // The objective is periodic in each rotation angle, so the first trial is limited to 1 radian.
    search(evaluate_trial, origin, std::min(first_step, 1 / detail::compute_max_norm(direction)));
    if (!best_point) return std::nullopt;
    move_to(std::move(*best_point));
    return best_trial.step;
  }

private:
  Trial make_trial(const Point& point, const Trial& origin, bool has_increased, double step,
                   double slope) const {
    if (!point.is_finite()) return {step, detail::infinity, detail::infinity};
    // Near a minimum the change falls below the value's rounding error while the slopes are still
    // accurate, so the trapezoid rule on the slopes replaces it: the approximate Wolfe conditions
    // of Hager and Zhang, SIAM Journal on Optimization 16, 2005.
    const double measured_change = point.evaluation.value - current_.evaluation.value;
    const double integrated_change = step * (origin.slope + slope) / 2;
    const double rounding_error = resolution();
    const bool is_below_rounding_error = std::abs(measured_change) <= rounding_error &&
                                         std::abs(integrated_change) <= 2 * rounding_error;
    if (!is_below_rounding_error) return {step, measured_change, slope};
    // If a longer step increased the value, and backtracking reached the rounding error with the
    // slope unchanged, then the gradient is inconsistent with the value, and no decrease is known.
    const bool is_inconsistent = has_increased && slope < 0.999 * origin.slope;
    return {step, is_inconsistent ? 0 : integrated_change, slope};
  }

  Objective& objective_;
  int evaluation_count_ = 0;
  Point current_;
  double start_magnitude_ = std::abs(current_.evaluation.value);
};

} // namespace nisica
