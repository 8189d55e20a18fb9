// The definitions for ica/solver/deflation.hpp.
#pragma once

#include <nisica/ica/objective/partial_step.hpp>
#include <nisica/ica/solver/deflation.hpp>
#include <nisica/ica/solver/direct_solver.hpp>
#include <nisica/optimize/iteration.hpp>

#include <algorithm>
#include <climits>
#include <cmath>

namespace nisica::detail {

/// The iteration for one row of W, on the sphere orthogonal to the rows above it.
template <ParameterScalar S>
class OneUnitIteration final : public IterativeMethod {
public:
  /// `value_offset` is the loss of the rows above.
  OneUnitIteration(const IcaObjective<S>& objective, Matrix<S>& w, Index row_index,
                   double value_offset)
      : objective_(objective), w_(w), row_index_(row_index), value_offset_(value_offset) {
    move_to(copy_rows(w, row_index, row_index + 1));
  }

  Measurement measure_point() override {
    Measurement measurement = measurement_;
    measurement_.evaluation_count = 0;
    return measurement;
  }

  bool take_step() override {
    move_to(next_row_);
    return true;
  }

private:
  void move_to(Matrix<S> row) {
    // The second projection removes the rounding error of the first.
    for (int repeat = 0; repeat < 2; ++repeat)
      row = normalize_rows(project_out(w_, row_index_, row));
    overwrite_rows(w_, row_index_, row);
    const PartialStep<S> step = compute_partial_step(
        objective_.get_data(), objective_.get_subset().pass, objective_.get_contrast(), row);
    const Matrix<S>& gradient = step.gradient;
    const double loss = step.means.loss(0);
    const double slope = step.means.slope(0);
    check_argument(are_all_finite(gradient) && std::isfinite(loss + slope),
                   "ica: the contrast is NaN or infinite at component ", row_index_);
    const double sign = slope < compute_inner_product(gradient, row) ? -1 : 1;
    // The norm bounds the entries of the projected gradient, whatever the later rows will be.
    measurement_ = {
        value_offset_ + sign * loss - objective_.get_gaussian_value(sign),
        compute_row_norms(project_out(w_, row_index_ + 1, gradient))(0) / 2, 1,
        objective_.get_data().get_passes().get_rounding_error(objective_.get_subset().pass)};
    next_row_ = step.update;
  }

  const IcaObjective<S>& objective_;
  Matrix<S>& w_;
  Index row_index_;
  double value_offset_;
  Measurement measurement_{};
  Matrix<S> next_row_;
};

template <ParameterScalar S>
class DirectSolver<S, DeflationFastIca> final : public DirectSolverBase<S, DeflationFastIca> {
public:
  using DirectSolverBase<S, DeflationFastIca>::DirectSolverBase;

  Status solve(AnyObjective<S>& objective, Matrix<S>& w, StoppingRule rule,
               ProgressMonitor& monitor, IcaReviewer<S> /*review*/) override {
    const int max_iterations_per_row = rule.max_iterations;
    Status status = Status::converged;
    double value = 0;
    double max_gradient_norm = 0;
    for (Index row_index = 0; row_index < w.rows(); ++row_index) {
      OneUnitIteration<S> iteration(get_implementation(objective), w, row_index, value);
      rule.max_iterations = static_cast<int>(
          std::min<Index>(Index{monitor.get_iteration_count()} + max_iterations_per_row, INT_MAX));
      const Status row_status = iterate(iteration, rule, monitor);
      if (row_status != Status::converged) status = row_status;
      const auto measurement = iteration.measure_point();
      value = measurement.value;
      max_gradient_norm = std::max(max_gradient_norm, measurement.gradient_norm);
    }
    monitor.record_point(value, max_gradient_norm, 0);
    return status;
  }
};

} // namespace nisica::detail
