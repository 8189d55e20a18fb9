// Checks of a Transform, at given samples.
#pragma once

#include <nisica/checks/result.hpp>
#include <nisica/core/error.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/lu.hpp>
#include <nisica/transform/concepts.hpp>

#include <cmath>

namespace nisica {

/// Checks that inverse(forward(x)) = x for `samples` (n x N), relative to the maximum magnitude of
/// each row. Throws InvalidInput if `samples` is empty.
template <MatrixExpression X, class S = DoublePrecision<typename X::Scalar>,
          InvertibleTransform<S> T>
CheckResult check_round_trip(const T& transform, const X& samples, double tolerance = 1e-9) {
  detail::check_not_empty("check_round_trip", samples.rows(), samples.cols());
  const Matrix<S> x = samples.matrix().template cast<S>();
  const auto restored = detail::apply_inverse(transform, detail::apply_forward(transform, x, 0), 0);
  CheckResult result{tolerance};
  detail::record_comparison(result, "the inverse restores the number of rows",
                            static_cast<double>(restored.rows()), {static_cast<double>(x.rows())});
  for (Index i = 0; restored.rows() == x.rows() && i < x.rows(); ++i) {
    const double error =
        (restored.row(i) - x.row(i)).cwiseAbs().template maxCoeff<Eigen::PropagateNaN>();
    const double magnitude = x.row(i).cwiseAbs().maxCoeff();
    detail::record_comparison(result, "the inverse restores the input",
                              magnitude > 0 ? error / magnitude : error, {0});
  }
  return result;
}

/// Checks log_jacobian against log |det| of the finite-difference Jacobian, in which a complex
/// number counts as two real dimensions. Each column of `samples` (n x N) costs one determinant.
/// Throws InvalidInput if `samples` is empty or the transform changes the dimension.
template <MatrixExpression X, class S = DoublePrecision<typename X::Scalar>,
          TransformWithJacobian<S> T>
CheckResult check_log_jacobian(const T& transform, const X& samples, double tolerance = 1e-5) {
  detail::check_not_empty("check_log_jacobian", samples.rows(), samples.cols());
  const Matrix<S> x = samples.matrix().template cast<S>();
  const Index n = detail::reals_per_scalar<S> * x.rows();
  const Vector<double> actual = detail::evaluate_log_jacobian(transform, x, 0);
  CheckResult result{tolerance};
  for (Index sample = 0; sample < x.cols(); ++sample) {
    const auto perturb_each_axis = [&](double offset) -> Matrix<double> {
      Matrix<S> perturbed = x.col(sample).replicate(1, n);
      for (Index axis = 0; axis < n; ++axis)
        detail::as_reals(perturbed.data())[axis * (n + 1)] += offset;
      const auto y = detail::apply_forward(transform, perturbed, 0);
      detail::check_argument(
          y.size() * detail::reals_per_scalar<OutputOf<T, S>> == n * n,
          "check_log_jacobian: the transform must preserve the number of real dimensions, ", n);
      return Eigen::Map<const Matrix<double>>(detail::as_reals(y.data()), n, n);
    };
    const double magnitude = x.col(sample).cwiseAbs().maxCoeff();
    const Matrix<double> jacobian = detail::compute_central_difference(
        perturb_each_axis, 1e-6 * (magnitude > 0 ? magnitude : 1));
    detail::record_comparison(result, "the log-Jacobian matches finite differences", actual(sample),
                              {detail::compute_log_jacobian(jacobian)});
  }
  return result;
}

} // namespace nisica
