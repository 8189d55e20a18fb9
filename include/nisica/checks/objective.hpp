// The check of a GroupObjective, and therefore, through ica_objective, of a Contrast.
#pragma once

#include <nisica/checks/result.hpp>
#include <nisica/core/random.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/objective.hpp>
#include <nisica/optimize/traits.hpp>

#include <type_traits>

namespace nisica {

/// Checks the gradient at `w` (n x n) against finite differences of the value, along four random
/// directions of the objective's group. `tolerance` is relative, whatever the objective's
/// magnitude.
template <class Objective, MatrixExpression W, class S = DoublePrecision<typename W::Scalar>>
  requires GroupObjective<std::remove_reference_t<Objective>, S>
CheckResult check_gradient(Objective&& objective, const W& w, double tolerance = 1e-6) {
  const Matrix<S> point = w.matrix().template cast<S>();
  const Matrix<S> gradient = objective(point).gradient;
  Random random;
  CheckResult result{tolerance};
  for (int trial = 0; trial < 4; ++trial) {
    const Matrix<S> direction =
        GroupOf<std::remove_cvref_t<Objective>>::project(random.gaussian<S>(w.rows(), w.rows()));
    const auto evaluate = [&](double t) -> double {
      return objective(detail::multiply_matrices(Exponential::at(direction, t).factor, point))
          .value;
    };
    detail::record_comparison(result, "the gradient matches finite differences",
                              detail::compute_inner_product(gradient, direction),
                              detail::estimate_derivative(evaluate, 1e-6, 0.1));
  }
  return result;
}

} // namespace nisica
