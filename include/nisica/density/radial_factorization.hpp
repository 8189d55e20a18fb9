// The rescaling of each sample that makes an Lp-spherical variable's rows independent.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/density/columns.hpp>
#include <nisica/density/lp_spherical.hpp>
#include <nisica/marginal/exponential_power.hpp>
#include <nisica/marginal/gamma.hpp>
#include <nisica/marginal/incomplete_gamma.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/simd/formula.hpp>
#include <nisica/simd/math.hpp>

#include <cmath>
#include <utility>

namespace nisica {
namespace detail {

/// Returns the tails of `radial` at r = exp(log_r).
template <RealBatch B>
NISICA_INLINE LogTails<B> compute_radial_tails(const Gamma& radial, B log_r) {
  return IncompleteGamma(radial.shape()).compute_log_tails(log_r - std::log(radial.scale()));
}

template <MarginalWithCdf Radial, RealBatch B>
NISICA_INLINE LogTails<B> compute_radial_tails(const Radial& radial, B log_r) {
  const B r = exp(log_r);
  const B cdf = NISICA_APPLY_TO_BATCH(radial, cdf, r);
  if constexpr (MarginalTraits<Radial>::has_survival) {
    return {log(cdf), log(NISICA_APPLY_TO_BATCH(radial, survival, r))};
  } else {
    return {log(cdf), log(1 - cdf)};
  }
}

/// Returns the log r at which `radial` has the `target` tails.
template <RealBatch B>
NISICA_INLINE B compute_log_radius(const Gamma& radial, LogTails<B> target) {
  return IncompleteGamma(radial.shape()).compute_log_quantile(target) + std::log(radial.scale());
}

/// The same for any model, by bisection on the smaller tail.
template <MarginalWithCdf Radial, RealBatch B>
NISICA_INLINE B compute_log_radius(const Radial& radial, LogTails<B> target) {
  const auto use_lower = target.lower < target.upper;
  B log_r = 0;
  for (int iteration = 0; iteration < 60; ++iteration) {
    const LogTails<B> current = compute_radial_tails(radial, log_r);
    const auto residual =
        select(use_lower, target.lower - current.lower, current.upper - target.upper);
    log_r += copysign(B(std::ldexp(350, -iteration)), residual);
  }
  return log_r;
}

} // namespace detail

/// y → y r′/r, where r′ = F_target⁻¹(F_source(‖y‖ₚ)). If y follows the source density, the outputs
/// are independent and follow marginal(). With p = 2 this is radial Gaussianization.
/// The origin is a fixed point, with a log-Jacobian of −∞.
///
/// Each member takes a matrix of source().dimensions() x N. It throws InvalidInput for another row
/// count, for a non-finite value, or if the radial CDF of a sample rounds to 0 or 1.
template <MarginalWithCdf Radial = Gamma>
class RadialFactorisation {
public:
  explicit RadialFactorisation(LpSpherical<Radial> source)
      : source_(std::move(source)),
        target_(static_cast<double>(source_.dimensions()) / source_.p()),
        log_scale_(std::log(marginal().scale())) {}

  const LpSpherical<Radial>& source() const& { return source_; }
  LpSpherical<Radial> source() const&& { return source_; }
  /// The distribution of each output: exponent p and unit variance.
  ExponentialPower marginal() const { return ExponentialPower::with_deviation(source_.p()); }

  template <MatrixExpression X>
    requires detail::RealData<X>
  Matrix<typename X::Scalar> forward(const X& x, ThreadCount threads = {}) const {
    const auto map_log_radius = [&](auto log_r) {
      return compute_log_target(log_r) / source_.p() + log_scale_;
    };
    return rescale_columns(as_source(x).get_view(0, x.cols()), map_log_radius, threads.value());
  }

  template <MatrixExpression Y>
    requires detail::RealData<Y>
  Matrix<typename Y::Scalar> inverse(const Y& y, ThreadCount threads = {}) const {
    const auto map_log_radius = [&](auto log_r) {
      return detail::compute_log_radius(
          source_.radial(), target_.compute_log_tails(source_.p() * (log_r - log_scale_)));
    };
    return rescale_columns(as_source(y).get_view(0, y.cols()), map_log_radius, threads.value());
  }

  /// (m − 1) log(r′/r) + log ρ_source(r) − log ρ_target(r′).
  template <detail::RealData X>
  Vector<double> log_jacobian(const X& x, ThreadCount threads = {}) const {
    const double p = source_.p();
    return map_radii(x, -detail::infinity, threads.value(), [&]<class B>(B r) {
      const B t = compute_log_target(log(r));
      const B new_log_r = t / p + log_scale_;
      const B log_target_density = target_.compute_log_density(t) + std::log(p) - new_log_r;
      return static_cast<double>(source_.dimensions() - 1) * (new_log_r - log(r)) +
             NISICA_APPLY_TO_BATCH(source_.radial(), log_density, r) - log_target_density;
    });
  }

private:
  /// log (r′/s)ᵖ, which is the logarithm of a Gamma(m/p) variable.
  template <RealBatch B>
  NISICA_INLINE B compute_log_target(B log_r) const {
    return target_.compute_log_quantile(detail::compute_radial_tails(source_.radial(), log_r));
  }

  /// Returns function(r) for the norm r of each sample, or `origin_value` where r = 0.
  template <detail::RealData X, class Function>
  Vector<double> map_radii(const X& x, double origin_value, int threads,
                           const Function& function) const {
    detail::check_row_count("RadialFactorisation", source_.dimensions(), x.rows(), x.cols());
    const auto evaluate_batch = [&]<class B>(B r) NISICA_INLINE_CALLS {
      const B value = function(select(r == 0, 1.0, r));
      detail::check_argument(
          !detail::is_any_lane_set(r != 0 && !(abs(value) < detail::infinity)),
          "RadialFactorisation: the radial CDF of a sample rounds to 0 or 1, and must lie strictly "
          "between them; declare survival() on the radial model to extend the upper tail");
      return select(r == 0, origin_value, value);
    };
    return detail::map_values({"RadialFactorisation", threads}, lp_norms(x, source_.p(), threads),
                              3000, evaluate_batch);
  }

  template <RealScalar T, class Function>
  Matrix<T> rescale_columns(const detail::View<T>& x, const Function& map_log_radius,
                            int threads) const {
    const Vector<double> log_factors = map_radii(
        x, 0, threads, [&](auto r) NISICA_INLINE_CALLS { return map_log_radius(log(r)) - log(r); });
    Matrix<T> result = detail::allocate_matrix<T>(x.rows(), x.cols());
    const detail::ExecutionContext context("RadialFactorisation", threads);
    context.for_each_range(x.cols(), 10 * x.rows(), [&](detail::Range range) {
      for (Index i = range.first; i < range.last; ++i)
        result.col(i) =
            (x.col(i).template cast<double>() * std::exp(log_factors(i))).template cast<T>();
    });
    return result;
  }

  LpSpherical<Radial> source_;
  detail::IncompleteGamma target_;
  double log_scale_;
};

} // namespace nisica
