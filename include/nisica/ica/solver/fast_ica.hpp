// Symmetric FastICA, real and complex.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/ica/objective/evaluation.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/unitary.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/traits.hpp>
#include <nisica/optimize/walk.hpp>

#include <cmath>
#include <concepts>
#include <optional>
#include <utility>

namespace nisica {
namespace detail {

/// The fixed-point update w ← E[ψ zᴴ] − E ψ′ w − E[∂ψ/∂ȳ] E[ȳ zᴴ], as a matrix that multiplies W
/// (Hyvärinen 1999; the last term is from Novey and Adalı 2008).
template <ParameterScalar S>
Matrix<S> compute_fixed_point_update(const IcaEvaluation<S>& evaluation,
                                     bool use_pseudo_covariance) {
  Matrix<S> update = -evaluation.gradient;
  update.diagonal() += evaluation.slope;
  if constexpr (ComplexScalar<S>) {
    if (use_pseudo_covariance)
      update += evaluation.conjugate_slope.asDiagonal() * evaluation.pseudo_covariance.conjugate();
  }
  // A row's sign or phase is arbitrary. Preserving it makes W converge, not only its directions.
  for (Index i = 0; i < update.rows(); ++i) {
    const S diagonal_entry = update(i, i);
    if (diagonal_entry == S{}) {
      update(i, i) = 1e-8;
    } else {
      update.row(i) *= std::abs(diagonal_entry) / diagonal_entry;
    }
  }
  return update;
}

/// The point after one FastICA step; or nothing if the update no longer rotates W although the
/// gradient has not vanished, which only the pseudo-covariance term causes.
template <ParameterScalar S, class Objective>
auto evaluate_fixed_point_step(Walk<S, Objective>& walk, bool use_pseudo_covariance)
    -> std::optional<typename Walk<S, Objective>::Point> {
  const auto& point = walk.here();
  const Matrix<S> update = compute_fixed_point_update(point.evaluation, use_pseudo_covariance);
  if (ComplexScalar<S> && use_pseudo_covariance &&
      4 * compute_max_norm(Unitary::project(update)) < compute_max_norm(point.gradient))
    return std::nullopt;
  return walk.evaluate(nearest_unitary(multiply_matrices(update, point.w)));
}

} // namespace detail

/// The symmetric fixed-point iteration of Hyvärinen (1999), and of Bingham and Hyvärinen (2000) for
/// complex data. It has no line search, so the loss may rise.
struct FastIca {
  /// Adds the term of Novey and Adalı (2008) for non-circular complex sources.
  ///
  /// In a finite sample that term moves the fixed point about 1/√N from where the gradient
  /// vanishes. From there, Newton steps with the same curvature close the gap.
  bool pseudo_covariance = true;

  template <ParameterScalar S>
  struct Memory {
    bool is_past_fixed_point = false;
  };

  template <ParameterScalar S, class Objective>
    requires std::same_as<GroupOf<Objective>, Unitary>
  bool step(Walk<S, Objective>& walk, Memory<S>& memory) const {
    std::optional<typename Walk<S, Objective>::Point> next;
    if (!memory.is_past_fixed_point)
      next = detail::evaluate_fixed_point_step(walk, pseudo_covariance);
    memory.is_past_fixed_point = !next;
    if (!next) next = walk.probe(-walk.precondition(walk.here().gradient));
    if (!next->is_finite()) return false;
    walk.move_to(std::move(*next));
    return true;
  }
};

} // namespace nisica
