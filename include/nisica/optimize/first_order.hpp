// Steepest descent and conjugate gradients.
#pragma once

#include <nisica/linalg/algebra.hpp>
#include <nisica/optimize/group.hpp>
#include <nisica/optimize/line_search.hpp>

#include <algorithm>
#include <concepts>
#include <optional>

namespace nisica {
namespace detail {

/// Conjugacy of the directions requires an accurate minimum along each line.
template <LineSearch Search>
constexpr Search make_accurate_search() {
  Search search;
  if constexpr (std::same_as<Search, Wolfe>) search.slope_fraction = 0.3;
  return search;
}

} // namespace detail

/// Steps along the negative gradient, without preconditioning. With its defaults, this is the
/// geodesic descent of Eichhorn et al.
template <LineSearch Search = Brent, Retraction Curve = Exponential>
struct SteepestDescent {
  Search line_search = {};

  void validate(detail::ValidationTag /*tag*/) const { detail::validate_optimizer(line_search); }

  template <ParameterScalar S>
  struct Memory {
    double step = 0.5;
  };

  template <ParameterScalar S, class Objective>
  bool step(Walk<S, Objective>& walk, Memory<S>& previous) const {
    const auto step_size =
        walk.template descend<Curve>(-walk.here().gradient, line_search, 2 * previous.step);
    previous.step = step_size.value_or(previous.step);
    return step_size.has_value();
  }
};

/// Preconditioned Polak-Ribière conjugate gradients, restarted whenever β would be negative.
template <LineSearch Search = Wolfe, Retraction Curve = Exponential>
struct ConjugateGradient {
  Search line_search = detail::make_accurate_search<Search>();

  void validate(detail::ValidationTag /*tag*/) const { detail::validate_optimizer(line_search); }

  template <ParameterScalar S>
  struct Memory {
    Matrix<S> gradient;
    Matrix<S> direction;
    double squared_norm = 0; // ⟨gradient, preconditioned gradient⟩
    double step = 1;
  };

  template <ParameterScalar S, class Objective>
  bool step(Walk<S, Objective>& walk, Memory<S>& previous) const {
    const Matrix<S> gradient = walk.here().gradient;
    const Matrix<S> preconditioned = walk.precondition(gradient);
    const double squared_norm = detail::compute_inner_product(gradient, preconditioned);
    Matrix<S> direction = -preconditioned;
    if (previous.squared_norm > 0) {
      direction += std::max(0.0, (squared_norm - detail::compute_inner_product(previous.gradient,
                                                                               preconditioned)) /
                                     previous.squared_norm) *
                   previous.direction;
    }
    const auto step_size =
        walk.template descend<Curve>(direction, line_search, 1.5 * previous.step);
    if (step_size) previous = {gradient, direction, squared_norm, *step_size};
    return step_size.has_value();
  }
};

} // namespace nisica
