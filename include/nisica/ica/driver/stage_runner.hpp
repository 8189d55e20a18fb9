// The loop that runs a plan.
#pragma once

#include <nisica/ica/data/screening.hpp>
#include <nisica/ica/diagnostics/output_blocks.hpp>
#include <nisica/ica/driver/adaptation.hpp>
#include <nisica/ica/driver/plan.hpp>
#include <nisica/ica/driver/stage_controller.hpp>
#include <nisica/ica/search/block_deflation.hpp>
#include <nisica/ica/search/lag_decorrelation.hpp>
#include <nisica/ica/search/negentropy_ascent.hpp>
#include <nisica/ica/search/pair_search.hpp>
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
        solver(prototype.clone()) {
    objective.fix_fitted_phases();
  }
};

/// The state that passes from one stage to the next.
template <ParameterScalar S>
struct Solution {
  /// The unmixing matrix of the white data.
  Matrix<S> w;
  ProgressMonitor monitor;
  /// Null in a coarse fit.
  std::unique_ptr<Minimizer<S>> minimizer;
  Status status = Status::converged;
  /// The outputs of `w`, on a subsample; or empty if `w` has changed since they were measured.
  std::vector<NonGaussianity> screening = {};
  /// Whether the last search of pairs found dependent outputs.
  bool has_dependent_pairs = false;

  const std::vector<NonGaussianity>& update_screening(const WhitenedData<S>& data) {
    if (screening.empty()) screening = screen_outputs(data, w);
    return screening;
  }
};

/// Runs a stage of kind `ascend`. Returns false, and does nothing, if its pass reads an
/// unrepresentative subsample.
template <ParameterScalar S>
NISICA_COLD bool run_ascent(const Stage& stage, const WhitenedData<S>& data,
                            Solution<S>& solution) {
  const std::optional<DataSubset<S>> subset = make_subset(data, stage.pass);
  if (!subset) return false;
  solution.screening.clear();
  NegentropyAscent<S> ascent(data, *subset, solution.w);
  iterate(ascent, stage.stopping_rule, solution.monitor);
  return true;
}

/// Runs a stage of kind `search_pairs` or `check_pairs`. Returns whether another ascent is needed.
template <ParameterScalar S>
NISICA_COLD bool run_pair_search(const WhitenedData<S>& data, bool is_warm_start,
                                 bool is_first_search, Solution<S>& solution) {
  const std::vector<NonGaussianity>& shapes = solution.update_screening(data);
  // Between symmetric super-Gaussian sources, a minimization that follows has no wrong optimum, and
  // between sparse ones the negentropy is no guide.
  std::vector<bool> is_suspect(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i)
    is_suspect[i] = shapes[i].get_mean_kernel() < sparse_kernel &&
                    !(solution.minimizer && is_symmetric_super_gaussian(shapes[i]));
  solution.has_dependent_pairs = false;
  if (std::count(is_suspect.begin(), is_suspect.end(), true) == 0) return false;
  const Matrix<S> y = sample_varying_outputs(data, solution.w, shapes[0].get_ignored_fraction());
  const std::vector<Index> pairs = list_dependent_pairs(y, is_suspect);
  solution.has_dependent_pairs = !pairs.empty();
  // At an optimum of the likelihood, a rotation gains less than this fraction of the negentropy.
  constexpr double warm_start_gain = 0.25;
  if (rotate_dependent_pairs(data.get_context(), y, pairs, is_warm_start ? warm_start_gain : 0,
                             solution.w)) {
    solution.screening.clear();
    return true;
  }
  if (is_warm_start || !is_first_search) return false;
  // The first ascent may have stopped where outputs are still mixtures of many sources. Those are
  // almost Gaussian, and almost independent of each other. Without another ascent, 3 of 20 fits of
  // 16 ternary sources fail.
  const PassSelector& passes = data.get_passes();
  const double threshold = get_significance_threshold<S>(
      y.rows(),
      std::min(select_start_pass(passes).stride / passes.select_screening_pass().stride, 1.0));
  return std::count_if(shapes.begin(), shapes.end(), [&](const NonGaussianity& shape) {
           return !shape.is_significant(threshold);
         }) > 1;
}

/// Runs a stage of kind `decorrelate_lags`.
template <ParameterScalar S>
NISICA_COLD void run_lag_decorrelation(const WhitenedData<S>& data, Solution<S>& solution) {
  if (!solution.has_dependent_pairs) return;
  const Matrix<S> y = sample_output_blocks(data, solution.w, 0);
  if (decorrelate_lagged_outputs(y, solution.w)) solution.screening.clear();
}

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
  if (!data.get_passes().reads_all_samples(stage.pass)) {
    constexpr double sampling_noise = 0.3; // of log cosh's gradient, times √N
    rule.gradient_tolerance =
        std::max(rule.gradient_tolerance, sampling_noise / std::sqrt(subset->sample_count));
  }
  objective.set_subset(std::move(*subset));
  controller.start_stage(stage.next_pass, rule.gradient_tolerance);
  if (stage.kind == Stage::Kind::adapt) {
    std::vector<Index> rows =
        list_outputs(solution.update_screening(data), [](const NonGaussianity& shape) {
          return !is_symmetric_super_gaussian(shape);
        });
    controller.start_adaptation(objective, solution.w, std::move(rows));
  }
  solution.screening.clear();
  solution.status = minimizer.solver->solve(
      objective, solution.w, rule, solution.monitor,
      [&](Matrix<S>& w, const IcaEvaluation<S>& evaluation, bool is_stopping) {
        return controller.review_point(objective, w, evaluation, is_stopping);
      });
  return true;
}

/// Runs a stage of kind `separate_sparse`: minimizes the default's fixed loss within the span of
/// the sparse outputs. The negentropy's functions vanish at their rare events, and that loss does
/// not.
template <ParameterScalar S>
NISICA_COLD void separate_sparse_outputs(const StoppingRule& stopping_rule,
                                         const WhitenedData<S>& data, Solution<S>& solution) {
  constexpr int max_step_count = 50; // dependent sources would take hundreds
  const std::vector<Index> rows = list_outputs(solution.update_screening(data), is_sparse);
  if (rows.size() < 2) return;
  const bool is_subspace = std::ssize(rows) < solution.w.rows();
  const Matrix<S> axes = select_rows(solution.w, rows);
  const WhitenedData<S> subspace = is_subspace ? data.restrict_to_rows(axes) : data;
  static const Hybrid solver;
  Minimizer<S> minimizer(subspace, *make_any_contrast<S>(BasicAdaptive<S>{}),
                         *make_any_solver<S>(solver));
  Matrix<S> w = std::exchange(solution.w, is_subspace ? make_identity<S>(axes.rows()) : axes);
  const PassSelector& passes = subspace.get_passes();
  StoppingRule rule = stopping_rule;
  rule.max_iterations =
      std::min(rule.max_iterations, solution.monitor.get_iteration_count() + max_step_count);
  run_minimization({Stage::Kind::minimize, passes.lower_precision(passes.select_full_pass()), rule},
                   minimizer, solution);
  const Matrix<S> rotated = is_subspace ? multiply_matrices(solution.w, axes) : solution.w;
  for (Index k = 0; k < rotated.rows(); ++k)
    overwrite_rows(w, rows[k], copy_rows(rotated, k, k + 1));
  solution.w = std::move(w);
}

/// Runs the stages in order. Once the callback cancels or `max_iterations` is reached, only the
/// final ones run.
template <ParameterScalar S>
NISICA_COLD void run_stages(const Plan& plan, const WhitenedData<S>& data, int max_iterations,
                            Solution<S>& solution) {
  using enum Stage::Kind;
  using enum Stage::Condition;
  ProgressMonitor& monitor = solution.monitor;
  Matrix<S>& w = solution.w;
  bool is_search_incomplete = false;
  bool has_skipped = false;
  for (const Stage& stage : plan) {
    const bool is_stopping =
        monitor.is_cancelled() || monitor.get_iteration_count() >= max_iterations;
    if ((is_stopping && !stage.is_final) ||
        (stage.condition == after_incomplete_search && !is_search_incomplete) ||
        (stage.condition == after_skip && !has_skipped) ||
        (stage.condition == after_stall && solution.status != Status::stalled))
      continue;
    switch (stage.kind) {
    case deflate_blocks: w = BlockDeflation<S>(data, std::move(w)).run(); break;
    case ascend: has_skipped = !run_ascent(stage, data, solution); break;
    case separate_sparse: separate_sparse_outputs(stage.stopping_rule, data, solution); break;
    case search_pairs:
    case check_pairs:
      is_search_incomplete =
          run_pair_search(data, stage.kind == check_pairs, !is_search_incomplete, solution);
      break;
    case decorrelate_lags: run_lag_decorrelation(data, solution); break;
    case order_rows: {
      const IcaObjective<S>& objective = solution.minimizer->objective;
      w = select_rows(w, objective.get_contrast().order_rows(objective, w, data.get_seed()));
      break;
    }
    case calibrate_values:
      if constexpr (RealScalar<S>) monitor.calibrate_values(-estimate_negentropy(data, w));
      break;
    case minimize:
    case adapt: has_skipped = !run_minimization(stage, *solution.minimizer, solution);
    }
  }
  solution.update_screening(data);
}

} // namespace nisica::detail
