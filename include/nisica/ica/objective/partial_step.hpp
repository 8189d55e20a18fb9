// The FastICA step for some rows of W.
#pragma once

#include <nisica/ica/objective/pass.hpp>
#include <nisica/ica/solver/fast_ica.hpp>
#include <nisica/linalg/algebra.hpp>

namespace nisica::detail {

template <ParameterScalar S>
struct PartialStep {
  /// Each row's mean loss and slope.
  RowSums means;
  /// E[ψ(y) zᴴ].
  Matrix<S> gradient;
  /// The next rows, before they are made orthonormal.
  Matrix<S> update;
};

/// One pass for y = rows · z, where `rows` is k x n.
template <ParameterScalar S>
PartialStep<S> compute_partial_step(const WhitenedData<S>& data, PassConfiguration pass,
                                    const AnyLoss<S>& loss, const Matrix<S>& rows,
                                    Index statistic_count = 0) {
  const PassSums<S> means = run_pass(data, pass, loss, rows, PassOperand::inputs, statistic_count);
  const Matrix<S> gradient = compute_adjoint(means.gradient_adjoint);
  return {means.rows, gradient, compute_fixed_point_update(gradient, means.rows.slope, rows)};
}

/// `rows` without their components along the first `count` rows of `w`, which are orthonormal.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> project_out(const Matrix<S>& w, Index count, const Matrix<S>& rows) {
  const Matrix<S> basis = copy_rows(w, 0, count);
  return add_scaled(rows, -1,
                    multiply_matrices(multiply_matrices(rows, compute_adjoint(basis)), basis));
}

} // namespace nisica::detail
