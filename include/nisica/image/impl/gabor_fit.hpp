// The definitions for image/gabor_fit.hpp.
#pragma once

#include <nisica/image/compressed_problem.hpp>
#include <nisica/image/gabor_fit.hpp>
#include <nisica/image/gabor_problem.hpp>

#include <unsupported/Eigen/NonLinearOptimization>

#include <algorithm>
#include <array>
#include <cmath>

namespace nisica::detail {

/// Returns three starting points for a unit-norm patch, with the wave vector of `carrier`: an
/// envelope with the energy's centroid and RMS radius, then a small and an elongated envelope at
/// the pixel of largest magnitude.
inline std::array<Gabor, 3> make_initial_estimates(const Vector<double>& patch, Index cols,
                                                   const Gabor& carrier) {
  const auto get_position = [&](Index i) {
    const Index row = i / cols;
    return Complex(static_cast<double>(i % cols), static_cast<double>(row));
  };
  Complex centroid = 0;
  double second_moment = 0;
  Index peak_index = 0;
  for (Index i = 0; i < patch.size(); ++i) {
    centroid += patch(i) * patch(i) * get_position(i);
    second_moment += patch(i) * patch(i) * std::norm(get_position(i));
    if (std::abs(patch(i)) > std::abs(patch(peak_index))) peak_index = i;
  }
  const double rms_radius = std::sqrt(std::max(second_moment - std::norm(centroid), 0.25));
  const auto make_estimate = [&](Complex center, double width, double length) {
    return Gabor{center.real(), center.imag(), carrier.orientation, carrier.frequency, 0,
                 width,         length};
  };
  return {make_estimate(centroid, rms_radius, rms_radius),
          make_estimate(get_position(peak_index), 1.2, 1.2),
          make_estimate(get_position(peak_index), rms_radius / 3, rms_radius)};
}

template <class Problem>
GaborFit fit_gabor(Vector<double> patch, Index rows, Index cols) {
  const double norm = compute_stable_norm(get_reals(patch));
  for (double& value : get_reals(patch)) value /= norm;

  const Problem problem(patch, rows, cols);
  GaborFit best_fit{.explained = -infinity};
  for (const Gabor& estimate : make_initial_estimates(patch, cols, problem.find_spectral_peak())) {
    Vector<double> variables = problem.make_initial_variables(estimate);
    CompressedProblem<Problem> compressed(problem, variables.size());
    Eigen::LevenbergMarquardt<CompressedProblem<Problem>> solver(compressed);
    solver.parameters.maxfev = 100;
    solver.parameters.ftol = 1e-6;
    solver.parameters.factor = 0.3; // limits the first step, to stay near the estimate
    solver.minimize(variables);
    const double explained = 1 - solver.fnorm * solver.fnorm;
    if (explained > best_fit.explained) best_fit = {problem.make_gabor(variables), explained};
  }
  best_fit.gabor.amplitude *= norm;
  return best_fit;
}

NISICA_PRECOMPILE_COMMON(fit_gabor<GaborProblem>);

} // namespace nisica::detail
