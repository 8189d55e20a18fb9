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

/// The fixed-point update E[ψ zᴴ] − E ψ′ w of each of the `rows` w (Hyvärinen 1999), given the
/// first term as `gradient`.
template <ParameterScalar S>
Matrix<S> compute_fixed_point_update(Matrix<S> gradient, const Vector<double>& slopes,
                                     Matrix<S> rows) {
  return add_scaled(std::move(gradient), -1, scale_rows(slopes, std::move(rows)));
}

/// The update of all rows, as a matrix that multiplies W. With `use_pseudo_covariance` it has the
/// term −E[∂ψ/∂ȳ] E[ȳ zᴴ] of Novey and Adalı (2008).
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> compute_symmetric_update(const IcaEvaluation<S>& evaluation,
                                                     [[maybe_unused]] bool use_pseudo_covariance) {
  const Index n = evaluation.gradient.rows();
  Matrix<S> update =
      compute_fixed_point_update(evaluation.gradient, evaluation.slope, make_identity<S>(n));
  if constexpr (ComplexScalar<S>) {
    if (use_pseudo_covariance) { // the pseudo-covariance is symmetric
      update = add_scaled(
          std::move(update), -1,
          scale_rows(evaluation.conjugate_slope, compute_adjoint(evaluation.pseudo_covariance)));
    }
  }
  // A row's sign or phase is arbitrary. Preserving it makes W converge, not only its directions.
  const Vector<S> phases = make_vector<S>(n, [&](Index i) {
    if (update(i, i) == S{}) update(i, i) = -1e-8;
    return std::abs(update(i, i)) / update(i, i);
  });
  return scale_rows(phases, std::move(update));
}

NISICA_PRECOMPILE(compute_symmetric_update);

/// The point after one FastICA step; or nothing if the update no longer rotates W although the
/// gradient has not vanished, which only the pseudo-covariance term causes.
template <ParameterScalar S, class Objective>
auto evaluate_fixed_point_step(Walk<S, Objective>& walk, bool use_pseudo_covariance)
    -> std::optional<typename Walk<S, Objective>::Point> {
  const auto& point = walk.here();
  const Matrix<S> update = compute_symmetric_update(point.evaluation, use_pseudo_covariance);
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
    if (!next) next = walk.probe(detail::scale_matrix(walk.precondition(walk.here().gradient), -1));
    if (!next->is_finite()) return false;
    walk.move_to(std::move(*next));
    return true;
  }
};

} // namespace nisica
