// The change in multi-information between the rows under a transform.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/source.hpp>
#include <nisica/measure/entropy.hpp>
#include <nisica/statistics/sort.hpp>
#include <nisica/transform/concepts.hpp>

#include <algorithm>
#include <cmath>

namespace nisica {
namespace detail {

/// mean log(N (y₍ᵢ₊ₘ₎ − y₍ᵢ₋ₘ₎) / 2m), with m = √N and the indices clamped to the sorted samples
/// (Vasicek, Journal of the Royal Statistical Society B 38, 1976).
struct WindowEntropy {
  double operator()(const Samples<>& samples) const {
    const Vector<double> sorted = sort_samples(samples);
    const Index n = sorted.size();
    const Index m = std::lround(std::sqrt(n));
    Vector<double> spacings(n);
    for (Index i = 0; i < n; ++i)
      spacings(i) = sorted(std::min(i + m, n - 1)) - sorted(std::max<Index>(i - m, 0));
    check_argument(spacings.minCoeff() > 0,
                   "mutual_information_reduction: too many samples are "
                   "tied for a window of ",
                   2 * m + 1, "; dequantize the data");
    return compute_sample_mean<double>(spacings, [](auto spacing) { return log(spacing); }) +
           std::log(static_cast<double>(n) / static_cast<double>(2 * m));
  }
};

} // namespace detail

/// Returns Σ h(yᵢ) − E log |det ∂y/∂x| for y = forward(x), in nats per sample: the
/// multi-information of y plus the joint entropy of `x` (n x N). The latter is constant, so this
/// ranks transforms of the same data. Throws InvalidInput if `x` is empty or not finite, if the
/// log-Jacobian is not finite, or if `estimator` rejects a row.
template <MatrixExpression X, TransformWithJacobian<typename X::Scalar> T,
          EntropyEstimator<DoublePrecision<OutputOf<T, typename X::Scalar>>> E = FittedEntropy<>>
double marginal_entropy_sum(const T& transform, const X& x, const E& estimator = {},
                            int threads = 0) {
  detail::check_not_empty("marginal_entropy_sum", x.rows(), x.cols());
  const double log_jacobian = detail::evaluate_log_jacobian(transform, x, threads).mean();
  const auto y = detail::apply_forward(transform, x, threads);
  if (!detail::is_finite(y.sum())) detail::check_finite("marginal_entropy_sum", x.derived());
  detail::check_argument(std::isfinite(log_jacobian),
                         "marginal_entropy_sum: the mean log-Jacobian = ", log_jacobian,
                         " must be finite; the transform must be invertible at every sample");
  return marginal_entropies(y, estimator, threads).sum() - log_jacobian;
}

/// Returns I(y) − I(x) for y = forward(x), in nats per sample; it is negative if the transform
/// removes dependence. Complex `x` (n x N) needs a complex estimator, such as
/// FittedEntropy<Polar<Gamma, VonMises>>. Throws as marginal_entropy_sum does.
template <MatrixExpression X, TransformWithJacobian<typename X::Scalar> T,
          EntropyEstimator<DoublePrecision<typename X::Scalar>> E = FittedEntropy<>>
double multi_information_change(const T& transform, const X& x, const E& estimator = {},
                                int threads = 0) {
  return marginal_entropy_sum(transform, x, estimator, threads) -
         marginal_entropies(x, estimator, threads).sum();
}

/// Returns the mutual information reduction Σ h(xᵢ) − Σ h(yᵢ) + log |det W| of the real, square
/// linear `model` on `x` (n x N), in nats per sample: the negative of multi_information_change. It
/// ranks separations without the true sources (Delorme et al., PLoS ONE 7, 2012). The entropies are
/// from spacings over √N samples on either side, which tolerates the ties of digitized signals.
/// Throws as marginal_entropy_sum does.
template <MatrixExpression X, TransformWithJacobian<typename X::Scalar> T>
  requires RealScalar<typename X::Scalar>
double mutual_information_reduction(const T& model, const X& x, int threads = 0) {
  return -multi_information_change(model, x, detail::WindowEntropy{}, threads);
}

} // namespace nisica
