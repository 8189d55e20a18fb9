// A circular density on the plane whose logarithm is a spline in asinh(r² / scale).
//
// t = r² has the density π p(r), so p needs no factor 1/r, and is smooth at the origin.
#pragma once

#include <nisica/marginal/log_spline_density.hpp>
#include <nisica/marginal/planar/frame.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

namespace nisica::detail {

/// About half the mean of t in a PlanarFrame. With a smaller scale, the knots near the origin have
/// too few samples for a useful score; with a larger one, they cannot resolve a cusp.
inline constexpr AsinhFrame radial_frame{0, 1.5};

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
  constexpr double limit = 12; // a radius of 350 scales; the bins beyond are too wide
  const double last = std::clamp(get_asinh_grid().u[BinRange(counts).last] + margin, 1.0, limit);
  if (std::abs(previous.last() - last) < 0.6 * margin) return previous;
  return {first_radial_knot, last / interval_count, interval_count};
}

/// log p = −(t / scale)^exponent, up to the last of the `knots`. An exponent of 1 is a Gaussian.
inline RadialSpline make_radial_power(const SplineKnots& knots, double scale, double exponent) {
  constexpr double max_decay = 30; // beyond this it is linear in u, which bounds the score
  const double max_u = std::asinh(std::pow(max_decay, 1 / exponent) * scale / radial_frame.scale);
  const SplineKnots covered{knots.first, std::min(knots.spacing, max_u / knots.interval_count),
                            knots.interval_count};
  const auto compute_decay = [&](double u) {
    return std::pow(radial_frame.scale * std::sinh(std::abs(u)) / scale, exponent);
  };
  return {covered,
          {.coefficients = interpolate_spline(
               covered, [&](double u) { return -std::copysign(compute_decay(u), u); }),
           .degrees_of_freedom = 3}};
}

/// E t^`exponent`, for the t with these `counts`. The first bin counts as a third of its width.
inline double compute_radial_moment(const BinCounts& counts, double exponent) {
  double sum = 0;
  double total = 0;
  for (std::size_t bin = AsinhGrid::center; bin < counts.size(); ++bin) {
    if (counts[bin] == 0) continue;
    const double t =
        radial_frame.scale * std::max(get_asinh_grid().sinh_u[bin], AsinhGrid::width / 3);
    sum += counts[bin] * std::pow(t, exponent);
    total += counts[bin];
  }
  return sum / total;
}

/// The maximum-likelihood generalized Gaussian, by a search that halves its step in log exponent.
inline RadialSpline fit_radial_power(const BinCounts& counts, const SplineKnots& knots) {
  const auto compute_log_likelihood = [&](double exponent) {
    return -std::log(std::tgamma(1 + 1 / exponent)) -
           (std::log(exponent * compute_radial_moment(counts, exponent)) + 1) / exponent;
  };
  double exponent = 1.5;
  double best = compute_log_likelihood(exponent);
  for (int halving = 0; halving < 6; ++halving) { // from 0.14 to 16, within 2%
    const double factor = std::exp(std::ldexp(1.2, -halving));
    for (const double trial : {exponent * factor, exponent / factor}) {
      const double value = compute_log_likelihood(trial);
      if (!(value > best)) continue;
      std::tie(best, exponent) = std::pair(value, trial);
      break;
    }
  }
  return make_radial_power(
      knots, std::pow(exponent * compute_radial_moment(counts, exponent), 1 / exponent), exponent);
}

} // namespace nisica::detail
