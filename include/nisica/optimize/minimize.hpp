// Runs an Optimizer on a GroupObjective.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/function.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/optimize/iteration.hpp>
#include <nisica/optimize/objective.hpp>
#include <nisica/optimize/report.hpp>
#include <nisica/optimize/traits.hpp>
#include <nisica/optimize/walk.hpp>

#include <concepts>
#include <type_traits>
#include <utility>

namespace nisica {

struct MinimizeOptions {
  /// For the max-norm of the projected gradient.
  double tolerance = 1e-6;
  int max_iterations = 10000;
  /// Called before each step; return false to stop.
  Callback callback = {};
};

template <ParameterScalar S>
struct Minimum {
  Matrix<S> w;
  Report report;
};

namespace detail {

inline void validate_options(const char* function_name, const MinimizeOptions& options) {
  check_argument(options.tolerance >= 0, function_name, ": tolerance = ", options.tolerance,
                 " must not be negative");
  check_argument(options.max_iterations >= 0, function_name,
                 ": max_iterations = ", options.max_iterations, " must not be negative");
}

/// Sees each accepted point, as an objective's `review` does. If it changes the objective, it may
/// also replace `w`.
template <ParameterScalar S, class Evaluation>
using PointReviewer = FunctionRef<Review(Matrix<S>& w, const Evaluation&, bool is_stopping)>;

/// An optimizer together with its memory, which lasts from one call of `solve` to the next.
template <class O, ParameterScalar S, class Objective>
class StepRuleSolver final : IterativeMethod {
  using WalkType = Walk<S, Objective>;

public:
  using Reviewer = PointReviewer<S, decltype(WalkType::Point::evaluation)>;

  /// Refers to `optimizer`. Throws InvalidInput if one of its parameters is out of range.
  explicit StepRuleSolver(const O& optimizer) : state_(optimizer) { validate_optimizer(optimizer); }

  /// Moves `w`, which must be in the objective's group.
  Status solve(Objective& objective, Matrix<S>& w, StoppingRule rule, ProgressMonitor& monitor,
               Reviewer review) {
    WalkType walk(objective, w);
    walk_ = &walk;
    review_ = &review;
    counted_evaluations_ = 0;
    const Status status = iterate(*this, rule, monitor);
    w = walk.here().w;
    return status;
  }

private:
  Measurement measure_point() override {
    const auto& point = walk_->here();
    check_argument(point.is_finite(), "minimize: the objective or its gradient is NaN or infinite");
    const int previous_count = std::exchange(counted_evaluations_, walk_->evaluation_count());
    return {point.evaluation.value, compute_max_norm(point.gradient),
            counted_evaluations_ - previous_count, walk_->resolution()};
  }

  bool take_step() override { return state_.step(*walk_); }

  Review review_point(bool is_stopping) override {
    Matrix<S> w = walk_->here().w;
    const Review review = (*review_)(w, walk_->here().evaluation, is_stopping);
    if (review == Review::changed) state_.reset_memory();
    if (review == Review::changed || review == Review::refined)
      walk_->move_to(walk_->evaluate(std::move(w)));
    return review;
  }

  OptimizerState<O, WalkType> state_;
  // Valid during `solve`.
  WalkType* walk_ = nullptr;
  const Reviewer* review_ = nullptr;
  int counted_evaluations_ = 0;
};

} // namespace detail

/// Minimizes `objective` from `start` (n x n) over its group: by default SO(n) if `start` is real,
/// and U(n) if it is complex. Returns the final point and a report; failure to converge is a status
/// in the report.
///
/// Throws InvalidInput if `start` is not in the group, if an option or a parameter of `optimizer`
/// is out of range, or if the objective is not finite at an accepted point.
template <class Objective, MatrixExpression Start, class O,
          class S = DoublePrecision<typename Start::Scalar>,
          class F = std::remove_reference_t<Objective>>
  requires GroupObjective<F, S> && Optimizer<O, Walk<S, F>>
Minimum<S> minimize(Objective&& objective, const Start& start, const O& optimizer,
                    const MinimizeOptions& options = {}) {
  detail::validate_options("minimize", options);
  detail::check_argument(start.rows() == start.cols() && start.size() > 0, "minimize: start is ",
                         start.rows(), " x ", start.cols(), ", and must be square and not empty");
  Matrix<S> w = GroupOf<F>::template validate_start<S>(start.matrix().template cast<S>());
  detail::ProgressMonitor monitor(options.callback);
  const Status status = detail::StepRuleSolver<O, S, F>(optimizer).solve(
      objective, w, {options.tolerance, options.max_iterations}, monitor,
      [&](Matrix<S>& point, const auto& evaluation, bool is_stopping) {
        return detail::review_objective(objective, point, evaluation, is_stopping);
      });
  return {std::move(w), std::move(monitor).finish_report(status)};
}

} // namespace nisica
