// From a pass's means to the objective's value, gradient and curvature.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/ica/objective/pass.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/lu.hpp>

namespace nisica::detail {

/// The ICA objective at one W, where y = W z. Every member includes the components' signs.
template <ParameterScalar S>
struct IcaEvaluation {
  double value = 0;
  /// M = E[ψ(y) yᴴ], minus the determinant's gradient when W is unconstrained.
  Matrix<S> gradient;
  /// E ∂ψᵢ/∂yᵢ and E ∂ψᵢ/∂ȳᵢ.
  Vector<double> slope;
  Vector<S> conjugate_slope;
  /// E |yᵢ|².
  Vector<double> variance;
  /// E[y yᵀ]; complex data only.
  Matrix<S> pseudo_covariance;
  /// κᵢ = E ψ′ᵢ · E |yᵢ|² − Re E ψᵢ ȳᵢ, for the contrast's per-sample term. It is zero for a
  /// Gaussian component, and negative where the contrast has the wrong sign.
  Vector<double> stability;
  /// The sum of the magnitudes of the terms in `value`, which determines its rounding error.
  double magnitude = 0;
  /// The relative rounding error of the pass's outputs.
  double relative_error = 0;

  IcaEvaluation(const PassSums<S>& means, const Vector<double>& signs, const Matrix<S>& w)
      : value(signs.dot(means.rows.loss)),
        gradient(signs.asDiagonal() * means.gradient_adjoint.adjoint()),
        slope(signs.cwiseProduct(means.rows.slope)), variance(w.rowwise().squaredNorm()),
        stability(slope.cwiseProduct(variance) - gradient.diagonal().real()),
        magnitude(means.rows.loss.cwiseAbs().sum() + gradient.diagonal().cwiseAbs().sum()) {
    if constexpr (ComplexScalar<S>)
      conjugate_slope = signs.asDiagonal() * means.rows.conjugate_slope;
  }

  /// Adds −weight Σ |E yᵢ²|² / σᵢ⁴. The numerator's score is −4 weight E[yᵢ²] ȳᵢ / σᵢ⁴. The
  /// variances vary only off the unitary group, where they keep the term bounded.
  void add_noncircularity_term(double weight, const Matrix<S>& w, bool is_unitary) {
    const Vector<S> circularity =
        variance.cwiseInverse().asDiagonal() * pseudo_covariance.diagonal();
    const Vector<double> gradient_weights = 4 * weight * variance.cwiseInverse();
    value -= weight * circularity.squaredNorm();
    conjugate_slope -= gradient_weights.asDiagonal() * circularity;
    gradient -=
        (gradient_weights.asDiagonal() * circularity).asDiagonal() * pseudo_covariance.conjugate();
    if (is_unitary) return;
    gradient +=
        gradient_weights.cwiseProduct(circularity.cwiseAbs2()).asDiagonal() * compute_gram(w);
  }

  /// Adds the loss of a standard Gaussian, which keeps a contrast of either sign bounded below when
  /// W is unconstrained (Lee, Girolami and Sejnowski 1999, extended Infomax).
  void add_gaussian_term(const Matrix<S>& w) {
    constexpr double real_count = reals_per_scalar<S>;
    value += real_count / 2 * variance.sum();
    magnitude += variance.sum();
    gradient += real_count * compute_gram(w);
    slope.array() += real_count;
  }

  /// Subtracts the log-Jacobian of W, which is zero on the unitary group.
  void subtract_log_jacobian(const Matrix<S>& w) {
    value -= compute_log_jacobian(w);
    gradient = add_to_diagonal(gradient, -reals_per_scalar<S>);
  }
};

} // namespace nisica::detail
