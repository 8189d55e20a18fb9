// The iteration of EM that all mixtures share: initializations, step sizes, stopping and reporting.
#pragma once

#include <nisica/density/mixture_options.hpp>
#include <nisica/density/posterior.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A mixture during its fit.
template <class Component>
struct MixtureState {
  std::vector<Component> components;
  std::vector<double> weights;
  MixtureReport report = {};

  std::size_t find_heaviest_component() const {
    return static_cast<std::size_t>(std::max_element(weights.begin(), weights.end()) -
                                    weights.begin());
  }

  /// Whether a collapsed or empty component may be replaced. Replacements are limited in number,
  /// and to the first half of the iterations, so that the fit can converge.
  bool can_replace_component(const MixtureOptions& options) const {
    return components.size() > 1 && report.replacement_count < 2 * std::ssize(components) &&
           2 * report.iterations < options.max_iterations;
  }

  /// Records that `target` has been replaced by one half of `source`.
  void record_replacement(std::size_t source, std::size_t target) {
    weights[source] = weights[target] = (weights[source] + weights[target]) / 2;
    ++report.replacement_count;
  }
};

/// The large steps of stepwise EM make progress, and the small ones at the end average out the
/// mini-batches' noise.
inline double get_step_size(const MixtureOptions& options, Index batch_count, int iteration) {
  if (batch_count == 1) return 1;
  const double remainder = 1 - iteration / static_cast<double>(options.max_iterations);
  return 0.015 + 0.8 * remainder * remainder;
}

/// Its runs are about as long as a block.
inline MiniBatch make_mini_batch(const MixtureOptions& options, Index index, Index count) {
  return {index, count, options.seed, round_up(options.block_size, tile_width)};
}

/// What run_em needs to know of a fit.
struct EmSchedule {
  Index dimensions;
  /// The number of mini-batches; 1 for batch EM.
  Index batch_count;
  int run_count;
  /// This many initializations are always tried, and become the first runs, the best one first.
  int ranked_count = 1;
};

/// Runs EM from the states `make_state(start_index)`. `iterate(state)` takes one iteration, and
/// returns the log-loss before it. Returns each run that ends better than all earlier ones, so the
/// last is the best, and a higher run count only appends to the result.
template <class MakeState, class Iterate, class State = std::invoke_result_t<MakeState, int>>
std::vector<State> run_em(const ExecutionContext& context, const MixtureOptions& options,
                          const EmSchedule& schedule, const MakeState& make_state,
                          const Iterate& iterate) {
  const Index batch_count = schedule.batch_count;
  const double tolerance = options.tolerance * static_cast<double>(schedule.dimensions);
  const int trial_iteration_count =
      schedule.ranked_count > 1 ? std::min(5, options.max_iterations) : 0;
  const auto start_time = std::chrono::steady_clock::now();
  const Callback callback = context.share_callback(options.callback);
  int evaluation_count = 0;
  const auto advance = [&](State& state) {
    MixtureReport& report = state.report;
    report.value = iterate(state);
    check_argument(std::isfinite(report.value), context.get_function_name(), ": the log-loss ",
                   report.value, " in iteration ", report.iterations,
                   " must be finite; every sample must have a positive, finite density");
    report.algorithm = batch_count > 1 ? EmAlgorithm::stepwise : EmAlgorithm::batch;
    report.gradient_norm = std::numeric_limits<double>::quiet_NaN();
    ++report.iterations;
    report.evaluations = ++evaluation_count;
    report.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count();
    report.history.push_back(report);
  };
  const auto run_trial = [&](int start_index) {
    State state = make_state(start_index);
    while (state.report.iterations < trial_iteration_count) advance(state);
    return state;
  };
  // The change since the previous iteration on the same samples, per iteration.
  const auto get_progress = [&](const Report& report) {
    return report.iterations > batch_count
               ? std::abs(report.history.end()[-1 - batch_count].value - report.value) /
                     static_cast<double>(batch_count)
               : infinity;
  };
  // If progress decays as 1 / t², what remains is t times the last one; twice that allows for
  // uneven steps. Stepwise EM has no such
  // measure, and is compared with the best run on the last mini-batch of their trials.
  const auto can_catch_up = [&](const Report& report, const Report& best) {
    if (batch_count == 1)
      return report.value - 2 * report.iterations * get_progress(report) < best.value;
    return report.iterations == 0 || report.iterations != trial_iteration_count ||
           report.value < best.history[report.history.size() - 1].value;
  };

  std::vector<State> trials;
  for (int start_index = 0; start_index < schedule.ranked_count; ++start_index) {
    State state = run_trial(start_index);
    const auto is_worse = [&](const State& other) {
      return other.report.value > state.report.value;
    };
    trials.insert(std::find_if(trials.begin(), trials.end(), is_worse), std::move(state));
  }
  std::vector<State> records;
  bool is_cancelled = false;
  for (int run = 0; run < schedule.run_count && !is_cancelled; ++run) {
    State state = run < schedule.ranked_count ? std::move(trials[run]) : run_trial(run);
    MixtureReport& report = state.report;
    const auto is_abandoned = [&] {
      return run > 0 && report.iterations > 0 && !can_catch_up(report, records.back().report);
    };
    while (report.iterations < options.max_iterations && !is_cancelled && !is_abandoned() &&
           (batch_count > 1 || get_progress(report) > tolerance)) {
      advance(state);
      is_cancelled = callback && !callback(report);
    }
    if (batch_count > 1) report.status = Status::completed;
    if (get_progress(report) <= tolerance) report.status = Status::stopped_improving;
    // Two runs that reach the same optimum differ by what their stopping rule leaves.
    const auto is_record = [&](const Report& best) {
      const double margin =
          batch_count > 1 ? 0 : std::min(get_progress(best), 1.0) * best.iterations;
      return !is_cancelled && !is_abandoned() &&
             report.value < best.value - std::max(margin, tolerance);
    };
    if (run == 0 || is_record(records.back().report)) records.push_back(std::move(state));
  }
  records.back().report.evaluations = evaluation_count;
  if (is_cancelled) records.back().report.status = Status::cancelled;
  return records;
}

} // namespace nisica::detail
