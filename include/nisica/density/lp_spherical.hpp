// Densities that depend only on a sample's norm.
#pragma once

#include <nisica/data/source.hpp>
#include <nisica/density/columns.hpp>
#include <nisica/density/lp_norm.hpp>
#include <nisica/marginal/exponential_power.hpp>
#include <nisica/marginal/fit.hpp>
#include <nisica/marginal/gamma.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/simd/formula.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <utility>

namespace nisica {

/// p(y) = ρ(r) / S(r), where r = ‖y‖ₚ has the radial density ρ and S is the Lp sphere's surface.
/// The origin has no direction: fits exclude it, and its density is zero.
template <RealMarginal Radial = Gamma>
class LpSpherical {
public:
  /// The bounds on a fitted p.
  static constexpr double min_p = 0.2;
  static constexpr double max_p = 20;

  /// Throws InvalidInput unless `dimensions` is positive and `p` is in [0.1, 100].
  LpSpherical(Index dimensions, double p, Radial radial)
      : dimensions_(dimensions), p_(p), radial_(std::move(radial)),
        log_surface_(log_unit_surface(dimensions, p)) {}

  /// Fits p and the radial model to `x` (n x N) by maximum likelihood; streamed data is subsampled.
  /// Throws InvalidInput if `x` is empty, all zero or not finite.
  template <detail::RealData X>
  static LpSpherical fit(const X& x, const FitOptions& options = {}) {
    return detail::fit_to_resident_samples(
        "LpSpherical::fit", x, options, [&](const auto& /*context*/, const auto& y) {
          const auto compute_loss = [&](double p) {
            const Vector<double> radii = compute_positive_radii(y, p, options.threads);
            const LpSpherical model(y.rows(), p, Radial::fit(radii));
            return -detail::compute_sample_mean<double>(
                radii, [&](auto r) { return model.evaluate_at_radius(r); });
          };
          return fit(
              y, y.rows() == 1 ? 2 : detail::minimize_on_log_scale(compute_loss, min_p, max_p, 11),
              options);
        });
  }

  /// Fits only the radial model, for the given `p`. Its type is deduced so that `fit(x, {})`
  /// selects the overload above, rather than p = 0.
  template <detail::RealData X, std::convertible_to<double> P>
  static LpSpherical fit(const X& x, P p, const FitOptions& options = {}) {
    return detail::fit_to_resident_samples(
        "LpSpherical::fit", x, options, [&](const auto& /*context*/, const auto& y) {
          return LpSpherical(y.rows(), p,
                             Radial::fit(compute_positive_radii(y, p, options.threads)));
        });
  }

  Index dimensions() const { return dimensions_; }
  double p() const { return p_; }
  const Radial& radial() const& { return radial_; }
  Radial radial() const&& { return radial_; }

  /// Returns log p of each column of `x` (dimensions() x N), in nats. Throws InvalidInput for
  /// another row count or a non-finite value.
  template <detail::RealData X>
  Vector<double> log_density(const X& x, ThreadCount threads = {}) const {
    detail::check_row_count("LpSpherical::log_density", dimensions_, x.rows(), x.cols());
    const auto evaluate_batch = [&](auto r) { return evaluate_at_radius(r); };
    return detail::map_values({"LpSpherical::log_density", threads.value()},
                              lp_norms(x, p_, threads.value()), 100, evaluate_batch);
  }

  double entropy() const
    requires MarginalWithEntropy<Radial> && detail::MarginalTraits<Radial>::has_mean_log
  {
    return radial_.entropy() + log_surface_ +
           static_cast<double>(dimensions_ - 1) * radial_.mean_log();
  }

  /// Returns dimensions() x `count` samples, determined by `seed`. Throws InvalidInput if count <
  /// 0. The direction is that of independent exponential power variates of exponent p.
  Matrix<double> sample(Index count, std::int64_t seed = 0, ThreadCount threads = {}) const
    requires SampleableMarginal<Radial>
  {
    const ExponentialPower marginal(p_, 1);
    const auto draw_column = [&](auto column, Random& random) {
      double sum = 0;
      for (double& y : column) {
        y = marginal.sample(random);
        sum += std::pow(std::abs(y), p_);
      }
      column *= radial_.sample(random) / std::pow(sum, 1 / p_);
    };
    return detail::draw_columns<double>({"LpSpherical::sample", threads.value()}, dimensions_,
                                        count, seed, draw_column);
  }

  Index parameter_count() const
    requires detail::MarginalTraits<Radial>::has_parameter_count
  {
    return radial_.parameter_count() + 1;
  }

private:
  template <RealScalar T>
  static Vector<double> compute_positive_radii(const detail::View<T>& y, double p, int threads) {
    detail::check_not_empty("LpSpherical::fit", y.rows(), y.cols());
    Vector<double> radii = lp_norms(y, p, threads);
    radii.conservativeResize(std::remove(radii.begin(), radii.end(), 0.0) - radii.begin());
    detail::check_argument(
        radii.size() > 0,
        "LpSpherical::fit: every sample is zero, and x must have a nonzero column");
    return radii;
  }

  template <RealBatch B>
  NISICA_INLINE B evaluate_at_radius(B r) const {
    const auto log_surface = log_surface_ + static_cast<double>(dimensions_ - 1) * log(r);
    return select(r == 0, -detail::infinity,
                  NISICA_APPLY_TO_BATCH(radial_, log_density, r) - log_surface);
  }

  Index dimensions_;
  double p_;
  Radial radial_;
  double log_surface_;
};

/// The spherically symmetric density: p = 2, which is invariant under rotation.
template <RealMarginal Radial = Gamma>
class Spherical : public LpSpherical<Radial> {
public:
  Spherical(Index dimensions, Radial radial)
      : LpSpherical<Radial>(dimensions, 2, std::move(radial)) {}

  /// Fits the radial model to `x` (n x N). Throws as LpSpherical::fit does.
  template <detail::RealData X>
  static Spherical fit(const X& x, const FitOptions& options = {}) {
    return {x.rows(), LpSpherical<Radial>::fit(x, 2, options).radial()};
  }

  Index parameter_count() const
    requires detail::MarginalTraits<Radial>::has_parameter_count
  {
    return this->radial().parameter_count();
  }
};

} // namespace nisica
