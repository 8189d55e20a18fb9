// Limited-memory BFGS on a group.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/line_search.hpp>

#include <utility>
#include <vector>

namespace nisica {
namespace detail {

template <ParameterScalar S>
struct SecantPair {
  Matrix<S> displacement;
  Matrix<S> gradient_change;
  double curvature;       // ⟨displacement, gradient_change⟩
  double coefficient = 0; // α of the two-loop recursion
};

} // namespace detail

/// L-BFGS, with the objective's preconditioner as the initial inverse Hessian. All directions lie
/// in the group's Lie algebra, so the history needs no vector transport.
template <LineSearch Search = Wolfe, Retraction Curve = Exponential>
struct Lbfgs {
  /// The number of secant pairs in the history.
  int memory = 20;
  Search line_search = {};

  void validate(detail::ValidationTag /*tag*/) const {
    detail::check_argument(memory > 0, "Lbfgs: memory = ", memory, " must be at least 1");
    detail::validate_optimizer(line_search);
  }

  template <ParameterScalar S>
  using Memory = std::vector<detail::SecantPair<S>>;

  template <ParameterScalar S, class Objective>
  bool step(Walk<S, Objective>& walk, Memory<S>& history) const {
    const Matrix<S> gradient = walk.here().gradient;
    const Matrix<S> direction = compute_direction(walk, history);
    const auto step_size = walk.template descend<Curve>(direction, line_search);
    if (!step_size) return false;
    detail::SecantPair<S> secant{detail::scale_matrix(direction, *step_size),
                                 detail::add_scaled(walk.here().gradient, -1, gradient), 0};
    secant.curvature = detail::compute_inner_product(secant.displacement, secant.gradient_change);
    if (secant.curvature > 0) {
      if (std::ssize(history) == memory) history.erase(history.begin());
      history.push_back(std::move(secant));
    }
    return true;
  }

private:
  /// The two-loop recursion: Nocedal and Wright, Numerical Optimization, 2006, algorithm 7.4.
  template <ParameterScalar S, class Objective>
  static Matrix<S> compute_direction(const Walk<S, Objective>& walk, Memory<S>& history) {
    Matrix<S> direction = detail::scale_matrix(walk.here().gradient, -1);
    for (auto secant = history.rbegin(); secant != history.rend(); ++secant) {
      secant->coefficient =
          detail::compute_inner_product(secant->displacement, direction) / secant->curvature;
      direction =
          detail::add_scaled(std::move(direction), -secant->coefficient, secant->gradient_change);
    }
    direction = walk.precondition(direction);
    if (!history.empty()) { // scale the preconditioner to the curvature of the latest pair
      const Matrix<S>& change = history.back().gradient_change;
      const double curvature = detail::compute_inner_product(change, walk.precondition(change));
      direction = detail::scale_matrix(std::move(direction), history.back().curvature / curvature);
    }
    for (const detail::SecantPair<S>& secant : history) {
      const double beta =
          detail::compute_inner_product(secant.gradient_change, direction) / secant.curvature;
      direction =
          detail::add_scaled(std::move(direction), secant.coefficient - beta, secant.displacement);
    }
    return direction;
  }
};

} // namespace nisica
