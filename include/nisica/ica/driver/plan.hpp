// The stages of a fit, as data. ica/driver/stage_runner.hpp runs them.
#pragma once

#include <nisica/ica/contrast/any_contrast.hpp>
#include <nisica/ica/data/pass_selector.hpp>
#include <nisica/ica/solver/any_solver.hpp>
#include <nisica/optimize/iteration.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <ostream>
#include <utility>
#include <vector>

namespace nisica::detail {

struct Stage {
  enum class Kind : char {
    /// Replaces a random start by the result of BlockDeflation.
    deflate_blocks,
    /// Maximizes the outputs' negentropy, whatever the contrast.
    ascend,
    /// Separates the sparse outputs from each other.
    separate_sparse,
    /// Rotates dependent pairs of outputs out of wrong optima.
    search_pairs,
    /// The same for a warm start, which it changes only where that is clearly wrong.
    check_pairs,
    /// Rotates outputs that are still dependent, if that removes their lagged correlations.
    decorrelate_lags,
    minimize,
    /// Minimizes while it adapts the default contrast to the outputs.
    adapt,
    /// Permutes the rows to suit a contrast that couples them.
    order_rows,
    /// Shifts the reported values to estimates of entropy. Fits may learn different marginals, so
    /// their own values would not be comparable.
    calibrate_values,
  };

  /// When the stage runs.
  enum class Condition : char {
    always,
    /// The last search of pairs rotated one, or the first ascent may have been incomplete.
    after_incomplete_search,
    /// The previous stage was skipped, since its subsample was not representative.
    after_skip,
    after_stall,
  };

  Kind kind;
  PassConfiguration pass = {};
  StoppingRule stopping_rule = {};
  Condition condition = Condition::always;
  /// The pass of the next stage, if that differs only in its higher precision.
  std::optional<PassConfiguration> next_pass = {};
  /// It runs even after a cancellation or at the iteration limit, to evaluate the result.
  bool is_final = false;
};

using Plan = std::vector<Stage>;

/// Writes one line per stage.
inline std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  constexpr std::array kinds{"deflate blocks",  "ascend",      "separate sparse outputs",
                             "search pairs",    "check pairs", "decorrelate lags",
                             "minimize",        "adapt",       "order rows",
                             "calibrate values"};
  constexpr std::array inputs{"cache", "float", "double"};
  constexpr std::array conditions{"", ", after an incomplete search", ", after a skip",
                                  ", after a stall"};
  for (const Stage& stage : plan) {
    out << kinds[static_cast<int>(stage.kind)];
    if (stage.stopping_rule.max_iterations > 0) {
      out << " on " << inputs[static_cast<int>(stage.pass.input)] << " / " << stage.pass.stride
          << (stage.pass.arithmetic == Arithmetic::fixed_point ? " in fixed point" : "");
    }
    if (stage.stopping_rule.gradient_tolerance > 0)
      out << " to " << stage.stopping_rule.gradient_tolerance;
    out << conditions[static_cast<int>(stage.condition)] << '\n';
  }
  return out;
}

/// The pass on which a fit starts: a subsample, unless that would save little.
inline PassConfiguration select_start_pass(const PassSelector& passes) {
  constexpr double min_stride = 4; // a smaller one saves less than whitening the subsample costs
  const Index n = passes.component_count;
  // With fewer than about 4 n² samples, FastICA needs many more steps to find n² unknowns.
  const PassConfiguration small =
      passes.select_cheapest_pass(n * std::max(4 * n, min_samples_per_component));
  return small.stride >= min_stride ? small : passes.select_cheapest_pass(passes.sample_count);
}

/// Appends stages to a plan.
class PlanBuilder {
  using enum Stage::Kind;
  using enum Stage::Condition;

public:
  /// A `tolerance` of 0 selects the default for the data's precision.
  PlanBuilder(const PassSelector& passes, double tolerance, int max_iterations)
      : passes_(passes), cached_(passes.select_cheapest_pass(passes.sample_count)),
        rule_{tolerance != 0               ? tolerance
              : passes.is_single_precision ? 1e-5
                                           : 1e-6,
              max_iterations} {}

  NISICA_COLD void add_stage(const Stage& stage) { plan_.push_back(stage); }

  /// For a random start.
  void add_block_deflation() {
    constexpr Index min_component_count = 40; // with fewer, it saves nothing
    if (passes_.component_count >= min_component_count) add_stage({deflate_blocks});
  }

  /// Subsamples of increasing size.
  void add_subsample_stages() {
    if (const PassConfiguration small = select_start_pass(passes_); small != cached_)
      add_stage({minimize, passes_.lower_precision(small), rule_});
    if (!passes_.reads_all_samples(cached_))
      add_stage({minimize, passes_.lower_precision(cached_), rule_});
  }

  /// An approximate separation of sources of any kind, as a start or for a comparison.
  void add_start_stages() {
    constexpr double coarse_tolerance = 1e-3;
    const StoppingRule rule{0, rule_.max_iterations};
    add_block_deflation();
    add_stage({ascend, passes_.lower_precision(select_start_pass(passes_)), rule});
    add_stage({ascend, passes_.select_full_pass(), rule, after_skip});
    add_stage(
        {separate_sparse, passes_.select_full_pass(), {coarse_tolerance, rule_.max_iterations}});
    add_pair_stages(search_pairs);
  }

  /// A stage of `kind`, and then ascents and searches while those find more.
  void add_pair_stages(Stage::Kind kind) {
    // A round repairs every output once, and few are in a wrong optimum twice.
    constexpr int round_count = 3;
    add_stage({kind});
    for (int round = 0; round < round_count; ++round) {
      add_stage({ascend,
                 passes_.lower_precision(cached_),
                 {0, rule_.max_iterations},
                 after_incomplete_search});
      add_stage({.kind = search_pairs, .condition = after_incomplete_search});
    }
    add_stage({decorrelate_lags});
  }

  /// The cached samples: in fixed point, and then in single precision unless the exact stage is the
  /// same. The first stage is of `kind`, and one of kind `adapt` is never omitted.
  void add_cached_stages(Stage::Kind kind) {
    const PassConfiguration fast = passes_.lower_precision(cached_);
    if (!passes_.reads_all_samples(cached_)) {
      if (kind != adapt) return;
      add_stage({adapt, fast, rule_});
      return add_stage({adapt, passes_.select_full_pass(), rule_, after_skip});
    }
    // A stage in low precision stagnates at its rounding error, and the next one continues.
    constexpr int max_stagnant_steps = 10;
    constexpr double float_limit = 2e-7;
    constexpr double margin = 0.8; // so that one pass in double confirms the tolerance
    const double tolerance = rule_.gradient_tolerance;
    const int max_iterations = rule_.max_iterations;
    if (fast != cached_)
      add_stage({std::exchange(kind, minimize),
                 fast,
                 {tolerance, max_iterations, max_stagnant_steps},
                 always,
                 cached_});
    const PassConfiguration exact = passes_.select_exact_pass(tolerance);
    if (cached_ != exact)
      add_stage(
          {kind,
           cached_,
           {std::max(margin * tolerance, float_limit), max_iterations, 2 * max_stagnant_steps},
           always,
           exact});
    else if (kind == adapt)
      add_stage({adapt, cached_, rule_});
  }

  /// All samples in the caller's precision; and in double, if single precision stalls.
  void add_exact_stages() {
    const PassConfiguration exact = passes_.select_exact_pass(rule_.gradient_tolerance);
    add_stage({.kind = minimize, .pass = exact, .stopping_rule = rule_, .is_final = true});
    if (exact != PassConfiguration{}) add_stage({minimize, {}, rule_, after_stall});
  }

  Plan extract_plan() { return std::move(plan_); }

private:
  const PassSelector& passes_;
  PassConfiguration cached_;
  StoppingRule rule_;
  Plan plan_;
};

/// What a plan depends on, beside the data.
struct FitSettings {
  ContrastProperties contrast = {};
  SolverProperties solver = {};
  bool is_cold_start = true;
  double tolerance = 0;
  int max_iterations = 0;
};

/// The stages of a whole fit. It ends on all samples in the caller's precision, and has no other
/// stage unless the solver is staged.
NISICA_COLD inline Plan plan_fit(const PassSelector& passes, const FitSettings& settings) {
  using enum Stage::Kind;
  const auto& [contrast, solver, is_cold_start, tolerance, max_iterations] = settings;
  PlanBuilder builder(passes, tolerance, max_iterations);
  if (contrast.is_adaptive) {
    if (is_cold_start) {
      builder.add_start_stages();
    } else {
      builder.add_pair_stages(check_pairs);
    }
  } else if (solver.is_staged && is_cold_start) {
    // Random mixtures are almost Gaussian, so a model fitted to them has almost no gradient;
    // descent cannot move a row to another subspace; and the unconstrained likelihood has more
    // local minima.
    if (contrast.fits_parameters || contrast.couples_rows || !solver.is_unitary) {
      builder.add_start_stages();
    } else {
      builder.add_block_deflation();
      builder.add_subsample_stages();
    }
    if (contrast.couples_rows) builder.add_stage({order_rows});
  }
  if (solver.is_staged || contrast.is_adaptive)
    builder.add_cached_stages(contrast.is_adaptive ? adapt : minimize);
  builder.add_exact_stages();
  if (contrast.is_adaptive) builder.add_stage({.kind = calibrate_values, .is_final = true});
  return builder.extract_plan();
}

/// An approximate fit, for a comparison.
NISICA_COLD inline Plan plan_coarse_fit(const PassSelector& passes, int max_iterations) {
  PlanBuilder builder(passes, 0, max_iterations);
  builder.add_start_stages();
  return builder.extract_plan();
}

} // namespace nisica::detail
