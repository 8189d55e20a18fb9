// The iteration of EM that all mixtures share: initializations, step sizes, stopping and reporting.
#pragma once

#include <nisica/density/mixture_options.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <optional>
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

/// Runs EM from the best of `start_count` states `make_state(start_index)`. `iterate(state)` takes
/// one iteration, and returns the log-loss before it. `batch_count` is the number of mini-batches.
template <class MakeState, class Iterate>
auto run_em(const ExecutionContext& context, const MixtureOptions& options, Index dimensions,
            Index batch_count, int start_count, const MakeState& make_state,
            const Iterate& iterate) {
  constexpr int trial_iteration_count = 5;
  using State = decltype(make_state(0));
  const auto start_time = std::chrono::steady_clock::now();
  const Callback callback = context.share_callback(options.callback);
  int evaluation_count = 0;
  const auto advance = [&](State& state) {
    MixtureReport& report = state.report;
    report.value = iterate(state);
    check_argument(std::isfinite(report.value), context.get_function_name(), ": the log-loss ",
                   report.value, " in iteration ", report.iterations,
                   " must be finite; every sample must have a positive, finite density");
    report.gradient_norm = std::numeric_limits<double>::quiet_NaN();
    ++report.iterations;
    report.evaluations = ++evaluation_count;
    report.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count();
    report.history.push_back(report);
  };

  std::optional<State> best;
  for (int start_index = 0; start_index < start_count; ++start_index) {
    State state = make_state(start_index);
    while (start_count > 1 &&
           state.report.iterations < std::min(trial_iteration_count, options.max_iterations))
      advance(state);
    if (!best || state.report.value < best->report.value) best = std::move(state);
  }

  MixtureReport& report = best->report;
  report.algorithm = batch_count > 1 ? EmAlgorithm::stepwise : EmAlgorithm::batch;
  // Compares with the previous iteration on the same samples.
  const auto has_stopped_improving = [&] {
    return report.iterations > batch_count &&
           std::abs(report.history.end()[-1 - batch_count].value - report.value) <=
               options.tolerance * static_cast<double>(dimensions * batch_count);
  };
  while (report.iterations < options.max_iterations &&
         (batch_count > 1 || !has_stopped_improving())) {
    advance(*best);
    if (callback && !callback(report)) {
      report.status = Status::cancelled;
      return std::move(*best);
    }
  }
  report.evaluations = evaluation_count;
  if (batch_count > 1) report.status = Status::completed;
  if (has_stopped_improving()) report.status = Status::stopped_improving;
  return std::move(*best);
}

} // namespace nisica::detail
