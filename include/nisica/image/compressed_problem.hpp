// Reduces a least-squares problem with many residuals to an equivalent one with few.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/cholesky.hpp>
#include <nisica/linalg/entries.hpp>

#include <cmath>
#include <limits>

namespace nisica::detail {

/// A functor for Eigen::LevenbergMarquardt with k + 1 residuals for k variables, whose iterates are
/// those of `Problem`. They depend on the residuals r and the Jacobian J only through the Gram
/// matrix of [r J], so its Cholesky factor, whose first column is (‖r‖, 0, …, 0), can replace
/// [r J]. This saves the solver a QR decomposition of J at each iteration.
template <class Problem>
class CompressedProblem {
public:
  /// Refers to `problem`.
  CompressedProblem(const Problem& problem, Index variable_count)
      : problem_(problem), variable_count_(variable_count), residuals_(problem.values()),
        jacobian_(problem.values(), variable_count) {}

  Index values() const { return variable_count_ + 1; }

  int operator()(const Vector<double>& variables, Vector<double>& residuals) {
    const int status = problem_(variables, residuals_);
    residuals = make_constant_vector(values(), 0);
    residuals(0) = std::sqrt(compute_dot_product(get_reals(residuals_), residuals_.data()));
    return status;
  }

  /// Returns −1, which stops the solver, if the problem is not finite at `variables`.
  int df(const Vector<double>& variables, Matrix<double>& jacobian) {
    problem_(variables, residuals_);
    problem_.df(variables, jacobian_);
    Matrix<double> gram = make_zero_matrix<double>(values(), values());
    const auto get_line = [&](Index i) {
      return i == 0 ? get_reals(residuals_) : get_column(jacobian_, i - 1);
    };
    for (Index i = 0; i < values(); ++i) {
      for (Index j = 0; j <= i; ++j)
        gram(i, j) = compute_dot_product(get_line(i), get_line(j).data());
    }
    // This ridge exceeds the rounding error, so that dependent or zero columns have a factor too.
    for (Index i = 0; i < values(); ++i)
      gram(i, i) += 1e-12 * gram(i, i) + std::numeric_limits<double>::min();
    const auto lower = compute_cholesky_factor(gram);
    if (!lower) return -1;
    jacobian = transpose_matrix(copy_rows(*lower, 1, values()));
    return 0;
  }

private:
  const Problem& problem_;
  Index variable_count_;
  Vector<double> residuals_;
  Matrix<double> jacobian_;
};

} // namespace nisica::detail
