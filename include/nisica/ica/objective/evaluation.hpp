// The value, gradient and curvature of the ICA objective at one point.
#pragma once

#include <nisica/core/matrix.hpp>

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
};

} // namespace nisica::detail
