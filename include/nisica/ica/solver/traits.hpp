// The properties of an ICA solver that decide its group and its schedule.
#pragma once

#include <nisica/ica/solver/hybrid.hpp>
#include <nisica/optimize/group.hpp>

#include <concepts>
#include <functional>

namespace nisica {

/// Maximum likelihood over all invertible matrices, so the sources may be correlated. A contrast
/// that switches sign becomes y²/2 ± loss, as in extended Infomax.
template <class O = Hybrid>
struct Unconstrained {
  O optimizer = {};
};

namespace detail {

template <class Solver>
struct SolverTraits {
  using Group = Unitary;
  using Algorithm = Solver;
  static std::reference_wrapper<const Algorithm> get_algorithm(const Solver& solver) {
    return solver;
  }
};

template <class O>
struct SolverTraits<Unconstrained<O>> {
  using Group = GeneralLinear;
  using Algorithm = O;
  static std::reference_wrapper<const Algorithm> get_algorithm(const Unconstrained<O>& solver) {
    return solver.optimizer;
  }
};

/// A solver that is not an Optimizer specializes this and DirectSolver.
template <class Solver>
inline constexpr bool is_direct_solver = false;

/// A direct solver that optimizes a criterion of its own, and so takes no contrast.
template <class Solver>
inline constexpr bool has_own_criterion = false;

/// Only the default solver runs in stages of increasing cost. Any other runs as published.
template <class Solver>
inline constexpr bool enables_staging =
    std::same_as<typename SolverTraits<Solver>::Algorithm, Hybrid>;

} // namespace detail
} // namespace nisica
