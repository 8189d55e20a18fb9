// Least-squares fits of Gabor functions to filters.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/image/compressed_problem.hpp>
#include <nisica/image/gabor.hpp>
#include <nisica/image/gabor_problem.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <unsupported/Eigen/NonLinearOptimization>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace nisica {

struct GaborFit {
  Gabor gabor{};
  /// 1 − ‖residual‖² / ‖patch‖². If it is small, the parameters are not meaningful.
  double explained = 0;
};

namespace detail {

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

/// A template, so that the solver is instantiated only in programs that call fit_gabors.
/// Requires a nonzero `patch`.
template <class Problem = GaborProblem>
GaborFit fit_gabor(Vector<double> patch, Index rows, Index cols) {
  const double max_magnitude = patch.cwiseAbs().maxCoeff();
  patch /= max_magnitude;
  const double norm = patch.norm();
  patch /= norm;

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
  best_fit.gabor.amplitude *= max_magnitude * norm;
  return best_fit;
}

} // namespace detail

/// Returns the least-squares fit to each column of `patches` ((height × width) × count, one
/// channel, row-major). A model's filters are `model.unmixing().transpose()`. The center is
/// constrained to the patch, and the envelope's standard deviations to [0.3, max(height, width)].
/// `threads` = 0 uses one thread per core. Throws InvalidInput if `height` or `width` is outside
/// [3, 256], the row count differs, or a patch is zero or not finite.
template <MatrixExpression X>
  requires RealScalar<typename X::Scalar>
std::vector<GaborFit> fit_gabors(const X& patches, Index height, Index width, int threads = 0) {
  detail::check_argument(height >= 3 && width >= 3 && height <= 256 && width <= 256,
                         "fit_gabors: height x width = ", height, " x ", width,
                         " must each be in [3, 256]");
  detail::check_row_count("fit_gabors", height * width, patches.rows(), patches.cols());
  const Matrix<double> values = patches.matrix().template cast<double>();
  detail::check_finite("fit_gabors", values);
  for (Index i = 0; i < values.cols(); ++i)
    detail::check_argument(!values.col(i).isZero(0), "fit_gabors: patches.col(", i,
                           ") must not be zero");
  std::vector<GaborFit> fits(static_cast<std::size_t>(values.cols()));
  detail::ExecutionContext("fit_gabors", threads).for_each(values.cols(), [&](auto i) {
    fits[static_cast<std::size_t>(i)] = detail::fit_gabor(values.col(i), height, width);
  });
  return fits;
}

} // namespace nisica
