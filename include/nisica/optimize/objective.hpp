// The concept of an objective function on a matrix group.
#pragma once

#include <nisica/core/matrix.hpp>

#include <concepts>

namespace nisica {

/// The result of an objective at one point. An objective may return any type with these members.
template <ParameterScalar S>
struct Evaluation {
  double value = 0;
  /// M = ∇f Wᴴ (n × n), before projection onto the group's Lie algebra; see group.hpp.
  Matrix<S> gradient;
};

/// A differentiable function of an n × n matrix, for example a lambda. Its optional members, which
/// traits.hpp reads, are
///
///     using Group = GeneralLinear;                          // the default is Unitary
///     Matrix<S> precondition(evaluation, direction) const;  // ≈ Hessian⁻¹ direction
///     double resolution(evaluation) const;                  // the rounding error of the value
///     Review review(w, evaluation, bool is_stopping);       // may modify the objective
template <class F, class S>
concept GroupObjective = ParameterScalar<S> && requires(F& objective, const Matrix<S>& w) {
  // The value and the gradient at w.
  { objective(w).value } -> std::convertible_to<double>;
  { objective(w).gradient } -> std::convertible_to<Matrix<S>>;
};

/// The result of an objective's `review`. That member is called at every accepted iterate, never at
/// a line-search trial, with `is_stopping` set if the optimizer would otherwise terminate there.
enum class Review {
  unchanged,
  /// The function is the same, but is now evaluated at a higher precision.
  refined,
  /// The function has changed, so the optimizer's curvature history is invalid.
  changed,
  /// Further iterations would decrease the value by a negligible amount.
  finished,
};

} // namespace nisica
