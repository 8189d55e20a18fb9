// Any ICA solver behind one indirect call per stage.
#pragma once

#include <nisica/ica/contrast/traits.hpp>
#include <nisica/ica/objective/any_objective.hpp>
#include <nisica/ica/solver/traits.hpp>
#include <nisica/optimize/iteration.hpp>
#include <nisica/optimize/minimize.hpp>

#include <concepts>
#include <memory>
#include <vector>

namespace nisica::detail {

struct SolverProperties {
  bool is_unitary = true;
  /// It runs in stages of increasing cost.
  bool is_staged = false;
  /// It ends at a stationary point of the objective, whose sampling error can then be estimated.
  bool minimizes_objective = false;
  bool separates_gaussian_sources = false;
};

template <ParameterScalar S>
using IcaReviewer = PointReviewer<S, IcaEvaluation<S>>;

template <ParameterScalar S>
class AnySolver {
public:
  virtual ~AnySolver() = default;
  /// The same solver, with an empty memory.
  virtual std::unique_ptr<AnySolver> clone() const = 0;
  virtual SolverProperties get_properties() const = 0;

  /// Moves `w`, and records its progress in `monitor`. The memory lasts from one call to the next.
  virtual Status solve(AnyObjective<S>& objective, Matrix<S>& w, StoppingRule rule,
                       ProgressMonitor& monitor, IcaReviewer<S> review) = 0;

  /// The inverse of a result of `solve`, in the solver's group.
  virtual Matrix<S> invert(const Matrix<S>& w) const { return compute_adjoint(w); }

  /// Throws InvalidInput if a parameter is out of range, or if the solver cannot find this many
  /// components. It is called before whitening, with 0 if the data will decide the count.
  virtual void validate(Index /*component_count*/) const {}

  /// For each row of `w`, whether the solver's own criterion cannot distinguish its output from
  /// another; or an empty list.
  virtual std::vector<bool> find_ambiguous_rows(const AnyObjective<S>& /*objective*/,
                                                const Matrix<S>& /*w*/) const {
    return {};
  }
};

template <class Solver, class S>
using ObjectiveOf = ObjectiveOnGroup<DoublePrecision<S>, typename SolverTraits<Solver>::Group>;

/// An Optimizer, or one wrapped in Unconstrained, as an AnySolver.
template <ParameterScalar S, class Solver>
class OptimizerSolver final : public AnySolver<S> {
  using Objective = ObjectiveOf<Solver, S>;
  static constexpr bool is_unitary = std::same_as<typename Objective::Group, Unitary>;

public:
  /// Refers to `solver`. Throws InvalidInput if one of its parameters is out of range.
  explicit OptimizerSolver(const Solver& solver)
      : solver_(solver), state_(SolverTraits<Solver>::get_algorithm(solver)) {}

  std::unique_ptr<AnySolver<S>> clone() const override {
    return std::unique_ptr<AnySolver<S>>(new OptimizerSolver(solver_));
  }

  SolverProperties get_properties() const override {
    return {.is_unitary = is_unitary,
            .is_staged = enables_staging<Solver>,
            .minimizes_objective = true};
  }

  Status solve(AnyObjective<S>& objective, Matrix<S>& w, StoppingRule rule,
               ProgressMonitor& monitor, IcaReviewer<S> review) override {
    Objective on_group{objective};
    return state_.solve(on_group, w, rule, monitor, review);
  }

  Matrix<S> invert(const Matrix<S>& w) const override {
    if constexpr (!is_unitary) return invert_matrix(w);
    return compute_adjoint(w);
  }

private:
  const Solver& solver_;
  StepRuleSolver<typename SolverTraits<Solver>::Algorithm, S, Objective> state_;
};

/// The AnySolver of a direct solver, which is constructed from it.
template <ParameterScalar S, class Solver>
class DirectSolver;

/// The contrast of a solver with its own criterion: the loss is zero.
struct NoContrast {
  static constexpr bool has_slope = true;

  template <Wanted requested, DataScalar S>
  void evaluate(Tile<S> y, RowSums& /*sums*/) const {
    for (Index row = 0; row < y.rows(); ++row) {
      for (Index sample = 0; sample < y.samples(); sample += y.step)
        y.store(row, sample, DoublePrecision<S>{});
    }
  }
};

/// A solver for the contrast C, on data of scalar type S.
template <class Solver, class S, class C>
concept IcaSolver = (has_own_criterion<Solver> && std::same_as<C, NoContrast>) ||
                    (is_direct_solver<Solver> && !has_own_criterion<Solver> && SwitchesSign<C>) ||
                    Optimizer<typename SolverTraits<Solver>::Algorithm,
                              Walk<DoublePrecision<S>, ObjectiveOf<Solver, S>>>;

/// The result may refer to `solver`.
template <ParameterScalar S, class Solver>
[[gnu::noinline]] std::unique_ptr<AnySolver<S>> make_any_solver(const Solver& solver) {
  if constexpr (is_direct_solver<Solver>) {
    return std::unique_ptr<AnySolver<S>>(new DirectSolver<S, Solver>(solver));
  } else {
    return std::unique_ptr<AnySolver<S>>(new OptimizerSolver<S, Solver>(solver));
  }
}

NISICA_PRECOMPILE_WITH(make_any_solver, Hybrid);

} // namespace nisica::detail
