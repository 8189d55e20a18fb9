// A circular density on the plane whose logarithm is a spline in asinh(r² / scale).
//
// t = r² has the density π p(r), so p needs no factor 1/r, and is smooth at the origin.
#pragma once

#include <nisica/marginal/log_spline_density.hpp>
#include <nisica/marginal/planar/frame.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace nisica::detail {

/// About a tenth of the mean of t in a PlanarFrame. The knots are then dense enough at a cusp, and
/// uniform in log t elsewhere.
inline constexpr AsinhFrame radial_frame{0, 0.25};

/// Just below 0, so that no t is rounded into the left tail.
inline constexpr double first_radial_knot = -1e-5;

struct RadialSpline {
  SplineKnots knots;
  SplineFit fit;
  /// Of t. Its mass below the first knot is not used.
  SplineDensity density{radial_frame, knots, fit.coefficients};
  /// log p(r) = log density(t) − log_divisor.
  double log_divisor = std::log(std::numbers::pi * density.compute_tail_probability(0, 1));

  /// The function f(a² + b²), given the derivatives of f.
  template <Number T, Number U>
  NISICA_INLINE static PlanarJet<T> make_jet(T a, T b, const SplineDensity::Derivatives<U>& f) {
    const T first = -2 * f.score;
    const T second = -4 * f.slope;
    return {f.log_density,          first * a,      first * b,
            first + second * a * a, second * a * b, first + second * b * b};
  }

  /// The probability of each bin of t. The sum is 1.
  BinCounts compute_bin_masses() const {
    const AsinhGrid& grid = get_asinh_grid();
    BinCounts masses{};
    double total = 0;
    for (std::size_t bin = AsinhGrid::center; bin < masses.size(); ++bin) {
      const double log_mass = density.evaluate_at_u(grid.u[bin]) + grid.log_width[bin];
      total += masses[bin] = std::exp(log_mass) / (bin == AsinhGrid::center ? 2 : 1);
    }
    for (double& mass : masses) mass /= total;
    return masses;
  }

  /// The log-likelihood of the samples whose t have these `counts`.
  double compute_log_likelihood(const BinCounts& counts) const {
    double sum = 0;
    for (std::size_t bin = AsinhGrid::center; bin < counts.size(); ++bin)
      sum += counts[bin] * (density.evaluate_at_u(get_asinh_grid().u[bin]) - log_divisor);
    return sum;
  }
};

/// Returns knots from t = 0 to beyond the largest t. They are `previous` if that is close.
inline SplineKnots select_radial_knots(const BinCounts& counts, const SplineKnots& previous) {
  constexpr int interval_count = 24;
  constexpr double margin = 0.5;
  constexpr double limit = 12; // a radius of 140 scales; the bins beyond are too wide
  const double last = std::clamp(get_asinh_grid().u[BinRange(counts).last] + margin, 2.0, limit);
  if (std::abs(previous.last() - last) < 0.6 * margin) return previous;
  return {first_radial_knot, last / interval_count, interval_count};
}

/// The Gaussian with E t = `mean`, up to the last of the `knots`.
inline RadialSpline make_radial_gaussian(const SplineKnots& knots, double mean) {
  constexpr double max_exponent = 30; // the decay beyond is linear in u, which bounds its rate
  const double max_u = std::asinh(max_exponent * mean / radial_frame.scale);
  const SplineKnots covered{knots.first, std::min(knots.spacing, max_u / knots.interval_count),
                            knots.interval_count};
  return {covered,
          {.coefficients = interpolate_spline(
               covered, [&](double u) { return -radial_frame.scale * std::sinh(u) / mean; }),
           .degrees_of_freedom = 2}};
}

} // namespace nisica::detail
