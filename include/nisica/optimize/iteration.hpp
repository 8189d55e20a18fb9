// The loop that every iterative solver shares: the stopping rule, the callback and the report.
#pragma once

#include <nisica/optimize/objective.hpp>
#include <nisica/optimize/report.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace nisica::detail {

/// Builds one Report over any number of consecutive runs of `iterate`.
class ProgressMonitor {
public:
  using Clock = std::chrono::steady_clock;

  explicit ProgressMonitor(Callback callback, Clock::time_point start_time = Clock::now())
      : start_time_(start_time), callback_(std::move(callback)) {}

  int get_iteration_count() const { return report_.iterations; }
  bool is_cancelled() const { return is_cancelled_; }

  void record_point(double value, double gradient_norm, int evaluation_count) {
    report_.value = value;
    report_.gradient_norm = gradient_norm;
    report_.evaluations += evaluation_count;
    record_time();
  }

  void record_time() {
    report_.seconds = std::chrono::duration<double>(Clock::now() - start_time_).count();
  }

  /// Calls the callback with the last recorded point. Returns whether a step may follow.
  bool request_step() {
    is_cancelled_ = is_cancelled_ || (callback_ && !callback_(report_));
    return !is_cancelled_;
  }

  /// Counts a step away from the last recorded point.
  void record_step() {
    report_.history.push_back(report_);
    ++report_.iterations;
  }

  /// Adds a constant to every recorded value, so that the last one is `value`.
  void calibrate_values(double value) {
    for (Progress& progress : report_.history) progress.value += value - report_.value;
    report_.value = value;
  }

  Report finish_report(Status status) && {
    report_.status = status;
    report_.history.push_back(report_);
    return std::move(report_);
  }

private:
  Clock::time_point start_time_;
  Callback callback_;
  Report report_;
  bool is_cancelled_ = false;
};

struct StoppingRule {
  /// For the max-norm of the projected gradient.
  double gradient_tolerance;
  /// For the monitor's iteration count, which includes earlier runs.
  int max_iterations;
  /// A run has stalled after this many consecutive steps without progress, or after as many as it
  /// took to make its last progress, if that is more.
  int max_stagnant_steps = 100;
};

/// The state of an iterative solver.
struct IterativeMethod {
  struct Measurement {
    double value;
    double gradient_norm;
    /// Since the previous measurement.
    int evaluation_count;
    /// The rounding error of the value.
    double resolution = 0;
  };

  virtual ~IterativeMethod() = default;
  virtual Measurement measure_point() = 0;
  /// Returns false if no step is possible.
  virtual bool take_step() = 0;
  /// Lets an adaptive objective change at the current point, and evaluates it again if it does.
  virtual Review review_point(bool /*is_stopping*/) { return Review::unchanged; }
};

/// Detects a run in which neither the value nor the gradient reaches a new minimum.
class StagnationDetector {
public:
  void record_point(const IterativeMethod::Measurement& point, bool follows_step) {
    step_count_ += follows_step ? 1 : 0;
    const bool is_lower = point.value < min_value_ - point.resolution;
    const bool is_flatter = point.gradient_norm < 0.9 * min_gradient_norm_;
    if (follows_step && (is_lower || is_flatter)) progress_step_count_ = step_count_;
    // Without a step the objective has changed, and the earlier minima no longer apply.
    if (is_lower || !follows_step) min_value_ = point.value;
    if (is_flatter || !follows_step) min_gradient_norm_ = point.gradient_norm;
  }

  bool is_stagnant(int max_stagnant_steps) const {
    return step_count_ - progress_step_count_ >= std::max(max_stagnant_steps, progress_step_count_);
  }

private:
  double min_value_ = 0;
  double min_gradient_norm_ = 0;
  int step_count_ = 0;
  int progress_step_count_ = 0;
};

/// Detects a return to an earlier point, after the value has moved away from it (Brent 1980).
class CycleDetector {
public:
  /// Call this after each step. Returns whether a cycle has been found.
  bool record_point(const IterativeMethod::Measurement& point) {
    constexpr int max_period = 32;
    // Of the distance from the checkpoint. Both measures coincide by chance once in a million
    // steps.
    constexpr double tolerance = 1e-3;
    const double value_change = std::abs(point.value - checkpoint_.value);
    const double gradient_change = std::abs(point.gradient_norm - checkpoint_.gradient_norm);
    const bool is_cycle = value_change + point.resolution < tolerance * max_value_change_ &&
                          gradient_change < tolerance * point.gradient_norm;
    max_value_change_ = std::max(max_value_change_, value_change);
    if (step_count_++ % max_period == 0) {
      checkpoint_ = point;
      max_value_change_ = 0;
    }
    return is_cycle;
  }

private:
  IterativeMethod::Measurement checkpoint_{};
  double max_value_change_ = 0;
  int step_count_ = 0;
};

/// Takes steps until the rule holds, the run stalls, or the callback cancels.
[[gnu::noinline]] inline Status iterate(IterativeMethod& method, const StoppingRule& rule,
                                        ProgressMonitor& monitor) {
  StagnationDetector stagnation;
  CycleDetector cycles;
  bool is_cycle = false;
  for (bool is_stalled = false, has_stepped = false;;) {
    const IterativeMethod::Measurement point = method.measure_point();
    monitor.record_point(point.value, point.gradient_norm, point.evaluation_count);
    if (has_stepped) is_cycle = cycles.record_point(point);
    stagnation.record_point(point, std::exchange(has_stepped, false));
    is_stalled = is_stalled || is_cycle || stagnation.is_stagnant(rule.max_stagnant_steps);
    const bool is_converged = point.gradient_norm <= rule.gradient_tolerance;
    const bool is_at_limit = monitor.get_iteration_count() >= rule.max_iterations;
    const Review review =
        method.review_point(is_converged || is_at_limit || is_stalled || monitor.is_cancelled());
    if (review == Review::changed || review == Review::refined) {
      is_stalled = false;
      continue;
    }
    if (is_converged) return Status::converged;
    if (is_at_limit) return Status::iteration_limit;
    if (monitor.is_cancelled()) return Status::cancelled;
    if (review == Review::finished) return Status::stopped_improving;
    if (is_stalled) return Status::stalled;
    if (!monitor.request_step()) continue;
    has_stepped = method.take_step();
    is_stalled = !has_stepped;
    if (has_stepped) monitor.record_step();
  }
}

} // namespace nisica::detail
