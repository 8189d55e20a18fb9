// The common part of the solvers that are not optimizers.
#pragma once

#include <nisica/ica/objective/ica_objective.hpp>
#include <nisica/ica/solver/any_solver.hpp>

#include <memory>
#include <utility>

namespace nisica::detail {

/// The base of DirectSolver<S, Solver>, which ignores the reviewer.
template <ParameterScalar S, class Solver>
class DirectSolverBase : public AnySolver<S> {
public:
  explicit DirectSolverBase(Solver solver) : parameters_(std::move(solver)) {}

  std::unique_ptr<AnySolver<S>> clone() const override {
    return std::unique_ptr<AnySolver<S>>(new DirectSolver<S, Solver>(parameters_));
  }

  SolverProperties get_properties() const override { return {}; }

protected:
  const Solver& get_parameters() const { return parameters_; }

private:
  Solver parameters_;
};

} // namespace nisica::detail
