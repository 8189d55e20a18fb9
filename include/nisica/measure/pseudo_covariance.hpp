// A measure of the noncircularity of complex data that is invariant under unitary maps.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/validation.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/statistics/moments.hpp>

#include <cmath>

namespace nisica {

/// Returns the n singular values of E[z zᵀ] for `z` (n x N) in descending order, accurate to 1e-8
/// of the largest. For white data they range from 0 (circular) to 1 (real-valued). Throws
/// InvalidInput if `z` is empty or not finite, or if E ‖z‖² is outside [1e-290, 1e290].
template <MatrixExpression Z, class C = typename Z::Scalar>
  requires ComplexScalar<C>
Vector<double> pseudo_covariance_spectrum(const Z& z, int threads = 0) {
  using V = DoublePrecision<C>;
  detail::check_not_empty("pseudo_covariance_spectrum", z.rows(), z.cols());
  const detail::ExecutionContext context("pseudo_covariance_spectrum", threads);
  const detail::AnySource source(z);
  const detail::Moments<V> moments = detail::compute_moments(context, source.get_tiles());
  const double power = moments.covariance.real().trace() + moments.mean.squaredNorm();
  if (!std::isfinite(power)) detail::check_finite_source(context, source);
  detail::check_argument(power > 1e-290 && power < 1e290,
                         "pseudo_covariance_spectrum: the mean squared norm of z = ", power,
                         " must be between 1e-290 and 1e290; whiten the data first");
  const Matrix<V> pseudo_moment =
      moments.pseudo_covariance +
      detail::multiply_matrices<V>(moments.mean, moments.mean.transpose());
  const auto gram = detail::decompose_hermitian(
      detail::compute_gram(detail::scale_matrix(pseudo_moment, 1 / power)));
  return gram.values.cwiseMax(0).cwiseSqrt() * power;
}

} // namespace nisica
