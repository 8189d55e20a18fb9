// The loop that runs a plan.
#pragma once

#include <nisica/ica/data/gaussianity.hpp>
#include <nisica/ica/driver/adaptation.hpp>
#include <nisica/ica/driver/plan.hpp>
#include <nisica/ica/driver/stage_controller.hpp>
#include <nisica/ica/search/block_deflation.hpp>
#include <nisica/ica/solver/any_solver.hpp>

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A contrast and a solver, with the state that their stages share.
template <ParameterScalar S>
struct Minimizer {
  IcaObjective<S> objective;
  std::unique_ptr<AnySolver<S>> solver;
  StageController<S> controller;

  NISICA_COLD Minimizer(const WhitenedData<S>& data, const AnyContrast<S>& contrast,
                        const AnySolver<S>& prototype)
      : objective(data, contrast, prototype.get_properties().is_unitary),
        solver(prototype.clone()) {}
};

/// The default contrast and solver.
template <ParameterScalar S>
NISICA_COLD std::unique_ptr<Minimizer<S>> make_initial_minimizer(const WhitenedData<S>& data) {
  static const Hybrid solver;
  return std::make_unique<Minimizer<S>>(data, *make_any_contrast<S>(AdaptiveContrast<S>{}),
                                        *make_any_solver<S>(solver));
}

/// The state that passes from one stage to the next.
template <ParameterScalar S>
struct Solution {
  /// The unmixing matrix of the white data.
  Matrix<S> w;
  ProgressMonitor monitor;
  /// That of Stage::Method::requested.
  std::unique_ptr<Minimizer<S>> minimizer;
  Status status = Status::converged;
  /// The outputs of the final `w`, on a subsample.
  std::vector<NonGaussianity> screening = {};
};

/// Runs a stage of kind `minimize` or `adapt`. Returns false, and does nothing, if its pass reads
/// an unrepresentative subsample.
template <ParameterScalar S>
NISICA_COLD bool run_minimization(const Stage& stage, Minimizer<S>& minimizer,
                                  Solution<S>& solution) {
  IcaObjective<S>& objective = minimizer.objective;
  StageController<S>& controller = minimizer.controller;
  const WhitenedData<S>& data = objective.get_data();
  std::optional<DataSubset<S>> subset = make_subset(data, stage.pass);
  if (!subset) return false;
  StoppingRule rule = stage.stopping_rule;
  if (!data.get_passes().reads_all_samples(stage.pass)) { // a smaller gradient is sampling noise
    rule.gradient_tolerance =
        std::max(rule.gradient_tolerance, 0.3 / std::sqrt(subset->sample_count));
  }
  objective.set_subset(std::move(*subset));
  controller.start_stage(stage.next_pass, rule.gradient_tolerance);
  if (stage.kind == Stage::Kind::adapt) {
    std::vector<Index> rows = search_pair_rotations(data, solution.w);
    if (!controller.start_adaptation(objective, solution.w, std::move(rows))) return true;
  }
  solution.status = minimizer.solver->solve(
      objective, solution.w, rule, solution.monitor,
      [&](Matrix<S>& w, const IcaEvaluation<S>& evaluation, bool is_stopping) {
        return controller.review_point(objective, w, evaluation, is_stopping);
      });
  return true;
}

/// Runs the stages in order. Once the callback cancels or `max_iterations` is reached, only the
/// final ones run.
template <ParameterScalar S>
NISICA_COLD void run_stages(const Plan& plan, int max_iterations, Solution<S>& solution) {
  using enum Stage::Kind;
  using enum Stage::Condition;
  const IcaObjective<S>& objective = solution.minimizer->objective;
  const WhitenedData<S>& data = objective.get_data();
  ProgressMonitor& monitor = solution.monitor;
  Matrix<S>& w = solution.w;
  std::unique_ptr<Minimizer<S>> initial_minimizer;
  bool has_skipped = false;
  for (const Stage& stage : plan) {
    const bool is_stopping =
        monitor.is_cancelled() || monitor.get_iteration_count() >= max_iterations;
    if ((is_stopping && !stage.is_final) ||
        (stage.condition == at_start && monitor.get_iteration_count() > 0) ||
        (stage.condition == after_skip && !has_skipped) ||
        (stage.condition == after_stall && solution.status != Status::stalled))
      continue;
    const bool is_initial = stage.method == Stage::Method::initial;
    if (is_initial && !initial_minimizer) initial_minimizer = make_initial_minimizer(data);
    switch (stage.kind) {
    case deflate_blocks: w = BlockDeflation<S>(data, std::move(w)).run(); break;
    case search_pairs: search_pair_rotations(data, w); break;
    case order_rows:
      w = select_rows(w, objective.get_contrast().order_rows(objective, w, data.get_seed()));
      break;
    case calibrate_values:
      if constexpr (RealScalar<S>) monitor.calibrate_values(-estimate_negentropy(data, w));
      break;
    case minimize:
    case adapt:
      has_skipped =
          !run_minimization(stage, is_initial ? *initial_minimizer : *solution.minimizer, solution);
    }
  }
  solution.screening = screen_outputs(data, w);
}

} // namespace nisica::detail
