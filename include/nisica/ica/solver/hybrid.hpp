// The default solver.
#pragma once

#include <nisica/ica/solver/fast_ica.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/optimize/lbfgs.hpp>
#include <nisica/optimize/traits.hpp>
#include <nisica/optimize/walk.hpp>

#include <concepts>
#include <utility>

namespace nisica {

/// FastICA steps while they converge quickly, which with independent sources is to the end, and
/// L-BFGS from then on. Under `ica` it also starts on a subsample in single precision, and finishes
/// on all samples in the caller's precision.
struct Hybrid {
  /// The number of FastICA steps that may fail to halve the gradient. With independent sources
  /// about ten do, before convergence becomes cubic.
  int patience = 15;
  Lbfgs<> lbfgs = {};

  void validate(detail::ValidationTag /*tag*/) const { detail::validate_optimizer(lbfgs); }

  template <ParameterScalar S>
  struct Memory {
    int slow_step_count = 0;
    Lbfgs<>::Memory<S> lbfgs_history = {};

    /// Keeps the count: a change of signs or parameters does not make FastICA converge faster.
    void clear() { lbfgs_history.clear(); }
  };

  template <ParameterScalar S, class Objective>
  bool step(Walk<S, Objective>& walk, Memory<S>& memory) const {
    if constexpr (std::same_as<GroupOf<Objective>, Unitary>) {
      if (memory.slow_step_count < patience && try_fixed_point_step(walk, memory)) return true;
    }
    return lbfgs.step(walk, memory.lbfgs_history);
  }

private:
  /// Unlike FastIca::step, this rejects a step that raises the value.
  template <ParameterScalar S, class Objective>
  bool try_fixed_point_step(Walk<S, Objective>& walk, Memory<S>& memory) const {
    const auto& point = walk.here();
    auto next = detail::evaluate_fixed_point_step(walk, true);
    if (!next) {
      memory.slow_step_count = patience;
      return false;
    }
    if (!next->is_finite() || next->evaluation.value > point.evaluation.value + walk.resolution()) {
      memory.slow_step_count += 1 + patience / 4;
      return false;
    }
    if (4 * detail::compute_inner_product(next->gradient, next->gradient) >
        detail::compute_inner_product(point.gradient, point.gradient))
      ++memory.slow_step_count;
    memory.clear();
    walk.move_to(std::move(*next));
    return true;
  }
};

} // namespace nisica
