// Newton's method on a group, with the Newton equation solved inexactly.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/line_search.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace nisica {

/// Solves H d = −g by preconditioned conjugate gradients, to a relative residual that decreases
/// with g. Each product with H is a finite difference of gradients, and costs one evaluation.
template <LineSearch Search = Armijo, Retraction Curve = Exponential>
struct TruncatedNewton {
  int max_inner_iterations = 50;
  Search line_search = {};

  void validate(detail::ValidationTag /*tag*/) const {
    detail::check_argument(max_inner_iterations >= 0,
                           "TruncatedNewton: max_inner_iterations = ", max_inner_iterations,
                           " must be at least 0");
    detail::validate_optimizer(line_search);
  }

  template <ParameterScalar S, class Objective>
  bool step(Walk<S, Objective>& walk) const {
    Matrix<S> residual = -walk.here().gradient;
    Matrix<S> search_direction = walk.precondition(residual);
    Matrix<S> newton_direction = Matrix<S>::Zero(residual.rows(), residual.cols());
    double squared_norm = detail::compute_inner_product(residual, search_direction);
    const double threshold = squared_norm * std::min(0.1, detail::compute_max_norm(residual));
    for (int iteration = 0;
         iteration < std::max(1, max_inner_iterations) && squared_norm > threshold; ++iteration) {
      const Matrix<S> hessian_product = multiply_by_hessian(walk, search_direction);
      const double curvature = detail::compute_inner_product(search_direction, hessian_product);
      if (!(curvature > 0)) { // negative curvature: keep the descent direction found so far
        if (iteration == 0) newton_direction = search_direction;
        break;
      }
      newton_direction += squared_norm / curvature * search_direction;
      residual -= squared_norm / curvature * hessian_product;
      const Matrix<S> preconditioned = walk.precondition(residual);
      const double previous =
          std::exchange(squared_norm, detail::compute_inner_product(residual, preconditioned));
      search_direction = preconditioned + squared_norm / previous * search_direction;
    }
    return walk.template descend<Curve>(newton_direction, line_search).has_value();
  }

private:
  template <ParameterScalar S, class Objective>
  static Matrix<S> multiply_by_hessian(Walk<S, Objective>& walk, const Matrix<S>& direction) {
    const auto& current = walk.here();
    const double relative_error = walk.resolution() / walk.estimate_value_magnitude();
    const double step =
        std::clamp(std::sqrt(relative_error), 1e-7, 1e-3) / detail::compute_max_norm(direction);
    const Matrix<S> difference =
        walk.template probe<Curve>(step * direction).gradient - current.gradient;
    // exp(A) exp(B) ≈ exp(A + B + [A, B] / 2) adds a commutator term, which is subtracted here.
    const Matrix<S> adjoint = direction.adjoint();
    const Matrix<S> commutator = detail::multiply_matrices(adjoint, current.gradient) -
                                 detail::multiply_matrices(current.gradient, adjoint);
    return difference / step + 0.5 * commutator;
  }
};

} // namespace nisica
