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
    minimize,
    /// Rotates pairs of outputs out of wrong optima.
    search_pairs,
    /// The same, and then minimizes while it adapts the default contrast to the outputs.
    adapt,
    /// Permutes the rows to suit a contrast that couples them.
    order_rows,
    /// Shifts the reported values to estimates of entropy. Fits may learn different marginals, so
    /// their own values would not be comparable.
    calibrate_values,
  };

  enum class Method : bool {
    /// The caller's contrast and solver.
    requested,
    /// The default ones, as a start for those.
    initial,
  };

  /// When the stage runs.
  enum class Condition : char {
    always,
    /// The fit has taken no step yet.
    at_start,
    /// The previous stage was skipped, since its subsample was not representative.
    after_skip,
    after_stall,
  };

  Kind kind;
  /// Stages of one method share its signs, its fitted parameters and its solver's memory.
  Method method = Method::requested;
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
  constexpr std::array kinds{"deflate blocks", "minimize",   "search pairs",
                             "adapt",          "order rows", "calibrate values"};
  constexpr std::array inputs{"cache", "float", "double"};
  constexpr std::array conditions{"", ", at the start", ", after a skip", ", after a stall"};
  for (const Stage& stage : plan) {
    out << kinds[static_cast<int>(stage.kind)];
    if (stage.kind == Stage::Kind::minimize || stage.kind == Stage::Kind::adapt) {
      out << (stage.method == Stage::Method::initial ? " the initial contrast" : "") << " on "
          << inputs[static_cast<int>(stage.pass.input)] << " / " << stage.pass.stride
          << (stage.pass.arithmetic == Arithmetic::fixed_point ? " in fixed point" : "") << " to "
          << stage.stopping_rule.gradient_tolerance;
    }
    out << conditions[static_cast<int>(stage.condition)] << '\n';
  }
  return out;
}

/// Appends stages to a plan.
class PlanBuilder {
  using enum Stage::Kind;
  using enum Stage::Method;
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

  /// With fewer than about 4 n² samples, FastICA needs many more steps to find n² unknowns.
  Index get_subsample_size() const {
    return passes_.component_count * std::max<Index>(4 * passes_.component_count, 200);
  }

  /// For a random start: block deflation, and then subsamples of increasing size.
  void add_subsample_stages(Stage::Method method, StoppingRule rule) {
    constexpr Index min_block_deflation_size = 40; // with fewer components, it saves nothing
    if (passes_.component_count >= min_block_deflation_size) add_stage({deflate_blocks});
    const PassConfiguration small = passes_.select_cheapest_pass(get_subsample_size());
    if (small.stride >= 4) add_stage({minimize, method, passes_.lower_precision(small), rule});
    if (!passes_.reads_all_samples(cached_))
      add_stage({minimize, method, passes_.lower_precision(cached_), rule});
  }

  void add_subsample_stages() { add_subsample_stages(requested, rule_); }

  /// A fit to coarse_tolerance, as the start of another.
  void add_coarse_stages(Stage::Method method, bool is_cold_start, int max_iterations) {
    StoppingRule rule{std::max(rule_.gradient_tolerance, coarse_tolerance),
                      std::min(max_iterations, max_coarse_iterations)};
    if (is_cold_start) add_subsample_stages(method, rule);
    if (!passes_.reads_all_samples(cached_)) return;
    add_stage({minimize, method, passes_.lower_precision(cached_), rule});
    // A random start with a small gradient is more likely near a saddle point than a minimum.
    rule.gradient_tolerance /= 1000;
    if (is_cold_start)
      add_stage({minimize, method, passes_.lower_precision(cached_), rule, at_start});
  }

  /// A stage on about `min_sample_count` cached samples, or on all if those are not representative.
  void add_cheapest_stage(Stage::Kind kind, Index min_sample_count) {
    const PassConfiguration pass = passes_.select_cheapest_pass(min_sample_count);
    add_stage({kind, requested, passes_.lower_precision(pass), rule_});
    if (!passes_.reads_all_samples(pass))
      add_stage({kind, requested, passes_.select_full_pass(), rule_, after_skip});
  }

  /// All samples, if they are cached: in fixed point, and then in single precision unless the exact
  /// stage is the same.
  void add_cached_stages() {
    if (!passes_.reads_all_samples(cached_)) return;
    const auto [tolerance, max_iterations, max_stagnant_steps] = rule_;
    if (const PassConfiguration fast = passes_.lower_precision(cached_); fast != cached_)
      add_stage({minimize, requested, fast, {tolerance, max_iterations, 10}, always, cached_});
    const PassConfiguration exact = passes_.select_exact_pass(tolerance);
    if (cached_ == exact) return;
    // Slightly below the tolerance, so that one pass in double confirms it. Floats reach 2e-7.
    add_stage({minimize,
               requested,
               cached_,
               {std::max(0.8 * tolerance, 2e-7), max_iterations, 20},
               always,
               exact});
  }

  /// All samples in the caller's precision; and in double, if single precision stalls.
  void add_exact_stages() {
    const PassConfiguration exact = passes_.select_exact_pass(rule_.gradient_tolerance);
    add_stage({.kind = minimize, .pass = exact, .stopping_rule = rule_, .is_final = true});
    if (exact != PassConfiguration{}) add_stage({minimize, requested, {}, rule_, after_stall});
  }

  Plan extract_plan() { return std::move(plan_); }

  static constexpr double coarse_tolerance = 1e-3;
  static constexpr int max_coarse_iterations = 50;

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
  using enum Stage::Method;
  const auto& [contrast, solver, is_cold_start, tolerance, max_iterations] = settings;
  PlanBuilder builder(passes, tolerance, max_iterations);
  if (contrast.is_adaptive) {
    // A warm start may already be better than the unadapted contrast's optimum.
    if (!is_cold_start) builder.add_cheapest_stage(adapt, passes.sample_count);
    builder.add_coarse_stages(requested, is_cold_start, max_iterations / 2);
    builder.add_cheapest_stage(adapt, passes.sample_count);
  } else if (solver.is_staged && is_cold_start) {
    // Random mixtures are almost Gaussian, so a model fitted to them has almost no gradient;
    // descent cannot move a row to another subspace; and the unconstrained likelihood has more
    // local minima.
    if (contrast.fits_parameters || contrast.couples_rows || !solver.is_unitary) {
      builder.add_coarse_stages(initial, true, max_iterations / 2);
      builder.add_stage({search_pairs});
    } else {
      builder.add_subsample_stages();
    }
    if (contrast.couples_rows) builder.add_stage({order_rows});
  }
  if (solver.is_staged) builder.add_cached_stages();
  builder.add_exact_stages();
  if (contrast.is_adaptive) builder.add_stage({.kind = calibrate_values, .is_final = true});
  return builder.extract_plan();
}

/// An approximate fit from a random start.
NISICA_COLD inline Plan plan_coarse_fit(const PassSelector& passes, double tolerance,
                                        int max_iterations) {
  PlanBuilder builder(passes, tolerance, max_iterations);
  builder.add_coarse_stages(Stage::Method::requested, true, max_iterations);
  builder.add_stage({Stage::Kind::search_pairs});
  return builder.extract_plan();
}

/// Steps on a subsample, from a good start.
NISICA_COLD inline Plan plan_refinement(const PassSelector& passes, double tolerance,
                                        int max_iterations) {
  PlanBuilder builder(passes, std::max(tolerance, PlanBuilder::coarse_tolerance), max_iterations);
  builder.add_cheapest_stage(Stage::Kind::minimize, builder.get_subsample_size());
  return builder.extract_plan();
}

} // namespace nisica::detail
