// FastICA by deflation: one component at a time.
#pragma once

#include <nisica/ica/contrast/traits.hpp>
#include <nisica/ica/objective/objective.hpp>
#include <nisica/ica/objective/partial_pass.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/optimize/iteration.hpp>

#include <algorithm>
#include <climits>
#include <utility>

namespace nisica {
namespace detail {

/// The iteration for one row of W, on the sphere orthogonal to the rows above it.
template <ParameterScalar S, class C>
class OneUnitIteration final : public IterativeMethod {
public:
  /// `value_offset` is the loss of the rows above.
  OneUnitIteration(const IcaObjective<S, C>& objective, Matrix<S>& w, Index row_index,
                   double value_offset)
      : objective_(objective), w_(w), row_index_(row_index), value_offset_(value_offset) {
    move_to(w.row(row_index));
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
      row = project_out<S>(w_.topRows(row_index_), row).normalized();
    w_.row(row_index_) = row;
    const PassSums<S> means = run_partial_pass(objective_.get_data(), objective_.get_subset().pass,
                                               objective_.contrast(), row);
    const Matrix<S> gradient = means.gradient_adjoint.adjoint();
    const double loss = means.rows.loss(0);
    const double slope = means.rows.slope(0);
    check_argument(gradient.allFinite() && std::isfinite(loss + slope),
                   "ica: the contrast is NaN or infinite at component ", row_index_);
    const double sign = slope < compute_inner_product(gradient, row) ? -1 : 1;
    // The norm bounds the entries of the projected gradient, whatever the later rows will be.
    measurement_ = {value_offset_ + sign * loss - objective_.get_gaussian_value(sign),
                    project_out<S>(w_.topRows(row_index_ + 1), gradient).norm() / 2, 1,
                    objective_.get_data().get_rounding_error(objective_.get_subset().pass)};
    next_row_ = gradient - slope * row;
  }

  const IcaObjective<S, C>& objective_;
  Matrix<S>& w_;
  Index row_index_;
  double value_offset_;
  Measurement measurement_{};
  Matrix<S> next_row_;
};

} // namespace detail

/// The one-unit fixed-point iteration of Hyvärinen (1999), with each row kept orthogonal to those
/// above it. It needs an elementwise contrast, and treats complex sources as circular.
///
/// Earlier rows are never revised, so the tolerance and the reported gradient are those of each row
/// on its own sphere, and `max_iterations` applies to each row.
struct DeflationFastIca {
  template <ParameterScalar S, detail::SwitchesSign C>
  static Status solve(detail::IcaObjective<S, C>& objective, Matrix<S>& w,
                      detail::StoppingRule rule, detail::ProgressMonitor& monitor) {
    const int max_iterations_per_row = rule.max_iterations;
    Status status = Status::converged;
    double value = 0;
    double max_gradient_norm = 0;
    for (Index row_index = 0; row_index < w.rows(); ++row_index) {
      detail::OneUnitIteration<S, C> iteration(objective, w, row_index, value);
      rule.max_iterations = static_cast<int>(
          std::min<Index>(Index{monitor.get_iteration_count()} + max_iterations_per_row, INT_MAX));
      const Status row_status = detail::iterate(iteration, rule, monitor);
      if (row_status != Status::converged) status = row_status;
      const auto measurement = iteration.measure_point();
      value = measurement.value;
      max_gradient_norm = std::max(max_gradient_norm, measurement.gradient_norm);
    }
    monitor.record_point(value, max_gradient_norm, 0);
    return status;
  }
};

} // namespace nisica
