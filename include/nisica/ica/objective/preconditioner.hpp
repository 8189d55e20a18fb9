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

/// Each pair has the Hessian [hᵢⱼ c; c hⱼᵢ], with hᵢⱼ = E ψ′ᵢ · E |yⱼ|² and c from the determinant.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> precondition_general_step(const IcaEvaluation<S>& evaluation,
                                                      const Matrix<double>& slope_covariance,
                                                      const Matrix<S>& direction) {
  constexpr double c = reals_per_scalar<S>;
  const auto compute_curvature = [&](Index i, Index j) {
    const double excess = slope_covariance.size() > 0 && i != j ? slope_covariance(i, j) : 0;
    return (evaluation.slope(i) + excess) * evaluation.variance(j);
  };
  Matrix<S> result(direction.rows(), direction.cols());
  for (Index j = 0; j < direction.cols(); ++j) {
    for (Index i = 0; i < direction.rows(); ++i) {
      const double h_ij = compute_curvature(i, j);
      const double h_ji = compute_curvature(j, i);
      const double min_eigenvalue =
          (h_ij + h_ji) / 2 - std::sqrt((h_ij - h_ji) * (h_ij - h_ji) / 4 + c * c);
      const double regularization = std::max(0.0, min_curvature - min_eigenvalue);
      result(i, j) = i == j ? direction(i, i) / (std::abs(h_ij) + c)
                            : ((h_ji + regularization) * direction(i, j) -
                               c * Eigen::numext::conj(direction(j, i))) /
                                  ((h_ij + regularization) * (h_ji + regularization) - c * c);
    }
  }
  return result;
}

NISICA_PRECOMPILE(precondition_rotation);
NISICA_PRECOMPILE(precondition_general_step);

} // namespace nisica::detail
