// The optional members of a GroupObjective and of an Optimizer, each with its default. A member
// function that has the name of an optional member but not its signature is a compile error.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/optional_member.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/objective.hpp>

#include <concepts>
#include <type_traits>
#include <utility>

namespace nisica {
namespace detail {

template <class F>
struct GroupTrait {
  using Type = Unitary;
};

template <class F>
  requires requires { typename F::Group; }
struct GroupTrait<F> {
  using Type = typename F::Group;
  static_assert(MatrixGroup<Type>,
                "an objective's Group must be nisica::Unitary or nisica::GeneralLinear");
};

/// Returns `objective.precondition(evaluation, direction)`, or `direction` without that member.
template <class F, class E, ParameterScalar S>
Matrix<S> apply_preconditioner(F& objective, const E& evaluation, const Matrix<S>& direction) {
  if constexpr (requires { objective.precondition(evaluation, direction); }) {
    return objective.precondition(evaluation, direction);
  } else {
    static_assert(
        !requires { requires FunctionPointer<decltype(&F::precondition)>; },
        "an objective's precondition must be callable as precondition(evaluation, direction)");
    return direction;
  }
}

/// Returns `objective.resolution(evaluation)`, or `default_resolution` without that member.
template <class F, class E>
double get_resolution(F& objective, const E& evaluation, double default_resolution) {
  if constexpr (requires { objective.resolution(evaluation); }) {
    return objective.resolution(evaluation);
  } else {
    static_assert(
        !requires { requires FunctionPointer<decltype(&F::resolution)>; },
        "an objective's resolution must be callable as resolution(evaluation)");
    return default_resolution;
  }
}

/// Returns `objective.review(w, evaluation, is_stopping)`, or Review::unchanged without that
/// member. That of `ica_objective` may rescale the rows of `w`.
template <class F, class E, ParameterScalar S>
Review review_objective(F& objective, Matrix<S>& w, const E& evaluation, bool is_stopping) {
  if constexpr (requires { objective.review(w, evaluation, is_stopping); }) {
    static_assert(std::convertible_to<decltype(objective.review(w, evaluation, true)), Review>,
                  "an objective's review must return nisica::Review");
    return objective.review(w, evaluation, is_stopping);
  } else {
    static_assert(
        !requires { requires FunctionPointer<decltype(&F::review)>; },
        "an objective's review must be callable as review(w, evaluation, is_stopping)");
    return Review::unchanged;
  }
}

/// An optimizer with a nested `template <class S> struct Memory`, which `step` takes by reference.
template <class O, class W>
concept OptimizerWithMemory =
    requires(const O& optimizer, W& walk, typename O::template Memory<typename W::Scalar> memory) {
      { optimizer.step(walk, memory) } -> std::convertible_to<bool>;
    };

/// An optimizer with its Memory, if it has one, for the Walk W.
template <class O, class W>
class OptimizerState {
  static_assert(
      !requires { typename O::template Memory<typename W::Scalar>; },
      "an optimizer with a Memory<S> must have `bool step(Walk&, Memory<S>&) const`");

public:
  explicit OptimizerState(const O& optimizer) : optimizer_(optimizer) {}

  bool step(W& walk) { return optimizer_.step(walk); }
  void reset_memory() {}

private:
  const O& optimizer_;
};

template <class O, class W>
  requires OptimizerWithMemory<O, W>
class OptimizerState<O, W> {
public:
  explicit OptimizerState(const O& optimizer) : optimizer_(optimizer) {}

  /// Takes one step. A step that fails with a non-empty memory is retried once with an empty one.
  bool step(W& walk) {
    const bool was_empty = std::exchange(is_empty_, false);
    if (optimizer_.step(walk, memory_)) return true;
    reset_memory();
    return !was_empty && step(walk);
  }

  /// Calls the memory's `clear()`, or assigns an empty memory without that member.
  void reset_memory() {
    if constexpr (requires { memory_.clear(); }) {
      memory_.clear();
    } else {
      memory_ = {};
    }
    is_empty_ = true;
  }

private:
  const O& optimizer_;
  typename O::template Memory<typename W::Scalar> memory_ = {};
  bool is_empty_ = true;
};

/// The parameter of `validate`, so that a user's unrelated member of that name is never called.
struct ValidationTag {};

/// Throws InvalidInput if a parameter of one of the library's optimizers or line searches is out of
/// range. Does nothing for a user's type.
template <class O>
void validate_optimizer(const O& optimizer) {
  if constexpr (requires { optimizer.validate(ValidationTag{}); }) {
    optimizer.validate(ValidationTag{});
  }
}

} // namespace detail

/// The group of the objective F: `F::Group`, or Unitary without that member.
template <class F>
using GroupOf = typename detail::GroupTrait<F>::Type;

/// A step rule for the Walk W. `step` moves to the next iterate, or returns false if it cannot. An
/// optimizer's Memory is reset whenever the objective changes or a step fails.
template <class O, class W>
concept Optimizer = detail::OptimizerWithMemory<O, W> || requires(const O& optimizer, W& walk) {
  { optimizer.step(walk) } -> std::convertible_to<bool>;
};

} // namespace nisica
