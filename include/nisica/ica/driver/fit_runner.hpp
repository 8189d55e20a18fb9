// Runs the fits of one call of `ica`: the requested one, and the coarse ones that test for
// outliers.
#pragma once

#include <nisica/ica/driver/initialization.hpp>
#include <nisica/ica/driver/plan.hpp>
#include <nisica/ica/driver/stage_runner.hpp>
#include <nisica/ica/options.hpp>

#include <memory>
#include <utility>

namespace nisica::detail {

/// All of its fits call one callback, and count on one clock.
template <ParameterScalar S>
class FitRunner {
public:
  FitRunner(const ExecutionContext& context, const IcaOptions& options)
      : options_(options), callback_(context.share_callback(options.callback)) {}

  const IcaOptions& get_options() const { return options_; }

  /// No conclusion may be drawn from a cancelled fit, and later ones take no step.
  bool is_cancelled() const { return is_cancelled_; }

  NISICA_COLD Solution<S> fit(const WhitenedData<S>& data, const AnyContrast<S>& contrast,
                              const AnySolver<S>& solver) {
    const FitSettings settings{contrast.get_properties(), solver.get_properties(),
                               options_.start.is_empty(), options_.tolerance,
                               options_.max_iterations};
    auto minimizer = std::make_unique<Minimizer<S>>(data, contrast, solver);
    return run_plan(plan_fit(data.get_passes(), settings), options_.max_iterations, data,
                    std::move(minimizer),
                    make_initial_unmixing(data, options_, settings.solver.is_unitary));
  }

  /// An approximate fit, from a random start. It cannot be resumed, so it has its own iteration
  /// limit: under a lower one, a call that is resumed again and again would never test its
  /// outliers.
  NISICA_COLD Solution<S> fit_coarsely(const WhitenedData<S>& data) {
    constexpr int max_iterations = 100;
    Random random(options_.seed);
    return run_plan(plan_coarse_fit(data.get_passes(), max_iterations), max_iterations, data,
                    nullptr, random_unitary<S>(data.get_component_count(), random));
  }

private:
  NISICA_COLD Solution<S> run_plan(const Plan& plan, int max_iterations,
                                   const WhitenedData<S>& data,
                                   std::unique_ptr<Minimizer<S>> minimizer, Matrix<S> start) {
    Solution<S> solution{std::move(start), ProgressMonitor(callback_, start_time_),
                         std::move(minimizer)};
    run_stages(plan, data, is_cancelled_ ? 0 : max_iterations, solution);
    is_cancelled_ = is_cancelled_ || solution.monitor.is_cancelled();
    return solution;
  }

  const IcaOptions& options_;
  Callback callback_;
  ProgressMonitor::Clock::time_point start_time_ = ProgressMonitor::Clock::now();
  bool is_cancelled_ = false;
};

} // namespace nisica::detail
