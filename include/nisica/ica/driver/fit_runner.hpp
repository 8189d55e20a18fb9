// Runs the fits of one call of `ica`: the requested one, and the coarse ones that test for
// outliers.
#pragma once

#include <nisica/ica/driver/initialization.hpp>
#include <nisica/ica/driver/plan.hpp>
#include <nisica/ica/driver/stage_runner.hpp>
#include <nisica/ica/options.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

namespace nisica::detail {

/// All of its fits call one callback, have the same limits, and count on one clock.
template <ParameterScalar S>
class FitRunner {
public:
  FitRunner(const ExecutionContext& context, const IcaOptions& options)
      : options_(options), callback_(context.share_callback(options.callback)) {}

  const IcaOptions& get_options() const { return options_; }

  /// Set once a fit was cancelled, or a coarse one was cut short by IcaOptions::max_iterations. No
  /// conclusion may be drawn from such a fit, and later ones take no step.
  std::optional<Status> get_interruption() const { return interruption_; }

  NISICA_COLD Solution<S> fit(const WhitenedData<S>& data, const AnyContrast<S>& contrast,
                              const AnySolver<S>& solver) {
    const FitSettings settings{contrast.get_properties(), solver.get_properties(),
                               options_.start.is_empty(), options_.tolerance,
                               options_.max_iterations};
    auto minimizer = std::make_unique<Minimizer<S>>(data, contrast, solver);
    return run_plan(plan_fit(data.get_passes(), settings), std::move(minimizer),
                    make_initial_unmixing(data, options_, settings.solver.is_unitary));
  }

  /// An approximate fit, from a random start.
  NISICA_COLD Solution<S> fit_coarsely(const WhitenedData<S>& data) {
    Random random(options_.seed);
    return run_coarse_plan(plan_coarse_fit, PlanBuilder::max_coarse_iterations, data,
                           random_unitary<S>(data.get_component_count(), random));
  }

  /// The unitary `start` after a few steps on a subsample.
  Solution<S> refine_coarsely(const WhitenedData<S>& data, Matrix<S> start) {
    constexpr int step_count = 10;
    return run_coarse_plan(plan_refinement, step_count, data, std::move(start));
  }

private:
  NISICA_COLD Solution<S> run_plan(const Plan& plan, std::unique_ptr<Minimizer<S>> minimizer,
                                   Matrix<S> start) {
    Solution<S> solution{std::move(start), ProgressMonitor(callback_, start_time_),
                         std::move(minimizer)};
    run_stages(plan, interruption_ ? 0 : options_.max_iterations, solution);
    if (solution.monitor.is_cancelled()) interruption_ = Status::cancelled;
    return solution;
  }

  NISICA_COLD Solution<S> run_coarse_plan(Plan (*make_plan)(const PassSelector&, double, int),
                                          int step_count, const WhitenedData<S>& data,
                                          Matrix<S> start) {
    const int limit = std::min(step_count, options_.max_iterations);
    Solution<S> solution = run_plan(make_plan(data.get_passes(), options_.tolerance, limit),
                                    make_initial_minimizer(data), std::move(start));
    if (!interruption_ && limit < step_count && solution.monitor.get_iteration_count() >= limit)
      interruption_ = Status::iteration_limit;
    return solution;
  }

  const IcaOptions& options_;
  Callback callback_;
  ProgressMonitor::Clock::time_point start_time_ = ProgressMonitor::Clock::now();
  std::optional<Status> interruption_;
};

} // namespace nisica::detail
