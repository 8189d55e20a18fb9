// Approximate inverse Hessians of the ICA objective. If the outputs are independent, the Hessian
// couples only the entries (i, j) and (j, i) of a direction (Ablin, Cardoso and Gramfort, Faster
// independent component analysis by preconditioning with Hessian approximations, 2018).
//
// `slope_covariance` corrects those entries for dependent outputs. It is empty, or holds
// Cov(ψ′ᵢ, yⱼ²) / E yⱼ², with the components' signs.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/ica/objective/evaluation.hpp>
#include <nisica/linalg/entries.hpp>

#include <algorithm>
#include <cmath>

namespace nisica::detail {

inline constexpr double min_curvature = 0.01;

/// Rotating the pair (i, j) by ω changes the value by h |ω|² + Re(ē ω²), where h = (κᵢ + κⱼ) / 2.
/// The second term is nonzero only for non-circular complex sources.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> precondition_rotation(const IcaEvaluation<S>& evaluation,
                                                  const Matrix<double>& slope_covariance,
                                                  Matrix<S> direction) {
  const Vector<double> kappa = make_vector(direction.rows(), [&](Index i) {
    return std::abs(evaluation.slope(i) - std::real(evaluation.gradient(i, i)));
  });
  for (Index j = 0; j < direction.cols(); ++j) {
    for (Index i = 0; i < direction.rows(); ++i) {
      double h = (kappa(i) + kappa(j)) / 2;
      if (slope_covariance.size() > 0)
        h = std::max(std::abs(h + (slope_covariance(i, j) + slope_covariance(j, i)) / 2), h / 5);
      S& entry = direction(i, j);
      if constexpr (ComplexScalar<S>) {
        const Complex e =
            (evaluation.conjugate_slope(i) * std::conj(evaluation.pseudo_covariance(j, j)) +
             std::conj(evaluation.conjugate_slope(j)) * evaluation.pseudo_covariance(i, i)) /
            2.0;
        const double e_magnitude = std::sqrt(std::norm(e));
        if (i != j && e_magnitude > 0) {
          const Complex reflected = e / e_magnitude * std::conj(entry);
          entry = (entry + reflected) / (2 * std::max(h + e_magnitude, min_curvature)) +
                  (entry - reflected) / (2 * std::max(std::abs(h - e_magnitude), min_curvature));
          continue;
        }
      }
      entry /= std::max(h, min_curvature);
    }
  }
  return direction;
}

/// The first entry of [h c; c other_h]⁻¹ (gradient, other_gradient), with the matrix's eigenvalues
/// raised to at least min_curvature.
template <class T>
T solve_pair(double h, double other_h, double c, T gradient, T other_gradient) {
  const double min_eigenvalue =
      (h + other_h) / 2 - std::sqrt((h - other_h) * (h - other_h) / 4 + c * c);
  const double shift = std::max(0.0, min_curvature - min_eigenvalue);
  return ((other_h + shift) * gradient - c * other_gradient) /
         ((h + shift) * (other_h + shift) - c * c);
}

/// The entries (Eᵢⱼ, Ēⱼᵢ) have the Hessian [hᵢⱼ c; c hⱼᵢ], with hᵢⱼ = E ψ′ᵢ · E |yⱼ|² and c from
/// the determinant. Non-circular sources add uᵢⱼ Ēᵢⱼ to the first row, with uᵢⱼ = E ∂ψᵢ/∂ȳᵢ · E
/// ȳⱼ². If each has a mirror symmetry, uᵢⱼ and ūⱼᵢ are parallel, and the two axes of the plane
/// decouple.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> precondition_general_step(const IcaEvaluation<S>& evaluation,
                                                      const Matrix<double>& slope_covariance,
                                                      const Matrix<S>& direction) {
  constexpr double c = reals_per_scalar<S>;
  const auto compute_curvature = [&](Index i, Index j) {
    const double excess = slope_covariance.size() > 0 && i != j ? slope_covariance(i, j) : 0;
    return (evaluation.slope(i) + excess) * evaluation.variance(j);
  };
  return make_matrix<S>(direction.rows(), direction.cols(), [&](Index i, Index j) -> S {
    const double h_ij = compute_curvature(i, j);
    const double h_ji = compute_curvature(j, i);
    if constexpr (RealScalar<S>) {
      return i == j ? direction(i, i) / (std::abs(h_ij) + c)
                    : solve_pair(h_ij, h_ji, c, direction(i, j), direction(j, i));
    } else {
      const Complex u = multiply_finite(evaluation.conjugate_slope(i),
                                        std::conj(evaluation.pseudo_covariance(j, j)));
      const Complex v = multiply_finite(std::conj(evaluation.conjugate_slope(j)),
                                        evaluation.pseudo_covariance(i, i));
      if (i == j) {
        return {direction(i, i).real() / (std::abs(h_ij + u.real()) + c),
                direction(i, i).imag() / (std::abs(h_ij - u.real()) + c)};
      }
      const double magnitude = std::sqrt(std::norm(u + v));
      Complex result = 0;
      for (const double sign : {1, -1}) {
        const Complex axis = magnitude > 0 ? sign / magnitude * (u + v) : sign;
        const auto project = [&](Complex z) {
          return (z + multiply_finite(axis, std::conj(z))) / 2.0;
        };
        result += solve_pair(h_ij + multiply_finite(u, std::conj(axis)).real(),
                             h_ji + multiply_finite(v, std::conj(axis)).real(), c,
                             project(direction(i, j)), project(std::conj(direction(j, i))));
      }
      return result;
    }
  });
}

NISICA_PRECOMPILE(precondition_rotation);
NISICA_PRECOMPILE(precondition_general_step);

} // namespace nisica::detail
