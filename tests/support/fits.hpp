// Checks of a fitted ICA model, with plain Eigen as the oracle.
#pragma once

#include <nisica/measure/amari.hpp>
#include <nisica/transform/linear.hpp>

#include <support/checks.hpp>
#include <support/mixtures.hpp>
#include <support/streamed_source.hpp>

#include <cmath>

namespace support {

/// Returns max |inverse(forward(x)) - x| over all entries, in units of each channel's standard
/// deviation. The result is NaN if the reconstruction contains NaN.
template <class S>
double compute_round_trip_error(const nisica::LinearMap<nisica::DoublePrecision<S>>& model,
                                const Matrix<S>& x) {
  using Scalar = nisica::DoublePrecision<S>;
  const Matrix<S> reconstruction = model.inverse(model.forward(x));
  double max_error = 0;
  for (Index i = 0; i < x.rows(); ++i) {
    const nisica::Vector<Scalar> channel = x.row(i).template cast<Scalar>();
    const double standard_deviation =
        (channel.array() - channel.mean()).matrix().stableNorm() / std::sqrt(channel.size());
    const double error = compute_max_abs_difference(reconstruction.row(i), x.row(i));
    // An exactly reconstructed constant channel would give 0 / 0.
    if (error != 0) update_max_error(max_error, error / standard_deviation);
  }
  return max_error;
}

/// Returns the max-norm of the projected gradient of the sign-switching log cosh loss at the real
/// sources `y` (components x samples): the skew-symmetric part of diag(signs) E[tanh(y) yᵀ].
inline double compute_log_cosh_gradient_norm(const Matrix<double>& y) {
  const Matrix<double> score = y.array().tanh();
  Matrix<double> gradient = compute_cross_moment<double>(score, y);
  for (Index i = 0; i < y.rows(); ++i) {
    const double mean_slope = 1 - score.row(i).array().square().mean();
    if (mean_slope < gradient(i, i)) gradient.row(i) *= -1;
  }
  return compute_max_abs_difference(gradient, gradient.transpose()) / 2;
}

} // namespace support
