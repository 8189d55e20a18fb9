// Least-squares fits of Gabor functions to filters.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/image/gabor.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <vector>

namespace nisica {

struct GaborFit {
  Gabor gabor{};
  /// 1 − ‖residual‖² / ‖patch‖². If it is small, the parameters are not meaningful.
  double explained = 0;
};

namespace detail {

class GaborProblem;

/// A template, so that the solver is instantiated only in programs that call fit_gabors.
/// Requires a nonzero `patch`.
template <class Problem = GaborProblem>
GaborFit fit_gabor(Vector<double> patch, Index rows, Index cols);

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

#ifndef NISICA_COMPILED
#include <nisica/image/impl/gabor_fit.hpp>
#endif
