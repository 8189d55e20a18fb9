// Approximate joint diagonalization on the orthogonal and unitary groups.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/joint_diagonalization.hpp>
#include <nisica/optimize/iteration.hpp>
#include <nisica/optimize/minimize.hpp>
#include <nisica/parallel/thread_count.hpp>

#include <utility>
#include <vector>

namespace nisica {
namespace detail {

/// Runs one sweep per iteration, and multiplies `w` by the resulting rotation. The largest Jacobi
/// angle takes the gradient's role, since it does not depend on the matrices' scale.
template <ParameterScalar S>
Status run_jacobi_sweeps(JointDiagonalizer<S> diagonalizer, Matrix<S>& w, StoppingRule rule,
                         ProgressMonitor& monitor) {
  struct JacobiIteration final : IterativeMethod {
    JointDiagonalizer<S>& state;
    int evaluation_count = 1;

    explicit JacobiIteration(JointDiagonalizer<S>& initial_state) : state(initial_state) {}

    Measurement measure_point() override {
      const auto [off_diagonal_sum, max_angle] = state.measure_residual();
      return {off_diagonal_sum, max_angle, std::exchange(evaluation_count, 0)};
    }

    bool take_step() override {
      state.run_sweep();
      evaluation_count = 1;
      return true;
    }
  };
  JacobiIteration iteration(diagonalizer);
  const Status status = iterate(iteration, rule, monitor);
  w = multiply_matrices(diagonalizer.get_rotation(), w);
  return status;
}

} // namespace detail

/// Finds the orthogonal or unitary W that minimizes the sum of the squared off-diagonal entries of
/// W A Wᴴ over all A in `matrices` (each n x n), by Jacobi sweeps from W = I. Only the symmetric
/// part of a real matrix counts. The report's value is that sum, and its `gradient_norm`, which
/// `options.tolerance` bounds, is the largest remaining rotation angle.
///
/// Throws InvalidInput if `matrices` is empty, if a matrix is not finite or has another shape, or
/// if an option is out of range.
template <ParameterScalar S>
Minimum<S> diagonalize_jointly(const std::vector<Matrix<S>>& matrices,
                               const MinimizeOptions& options = {}, ThreadCount threads = {}) {
  detail::validate_options("diagonalize_jointly", options);
  detail::check_argument(!matrices.empty() && matrices.front().rows() > 0,
                         "diagonalize_jointly: matrices and its first entry must not be empty");
  const Index n = matrices.front().rows();
  for (Index index = 0; const Matrix<S>& matrix : matrices) {
    detail::check_argument(matrix.rows() == n && matrix.cols() == n && matrix.allFinite(),
                           "diagonalize_jointly: matrices[", index++, "] is ", matrix.rows(), " x ",
                           matrix.cols(), ", and must be ", n, " x ", n, " and finite");
  }
  Matrix<S> w = Matrix<S>::Identity(n, n);
  detail::ProgressMonitor monitor(options.callback);
  const Status status = detail::run_jacobi_sweeps<S>(
      {{"diagonalize_jointly", threads.value()},
       n,
       std::ssize(matrices),
       [&](Index index) { return matrices[static_cast<std::size_t>(index)]; }},
      w, {options.tolerance, options.max_iterations}, monitor);
  return {std::move(w), std::move(monitor).finish_report(status)};
}

} // namespace nisica
