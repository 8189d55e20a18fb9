// The definitions for marginal/complex_log_spline.hpp.
#pragma once

#include <nisica/marginal/complex_log_spline.hpp>
#include <nisica/marginal/direction.hpp>
#include <nisica/marginal/planar/correction.hpp>
#include <nisica/marginal/samples.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

namespace nisica {

NISICA_LAZY_DEFINITION ComplexLogSpline::ComplexLogSpline()
    : ComplexLogSpline([]() -> const ComplexLogSpline& {
        const detail::PlanarFrame frame;
        static const ComplexLogSpline model(
            frame,
            detail::make_radial_power({detail::first_radial_knot, 0.25, 24},
                                      1 / std::pow(frame.major_scale, 2), 1),
            {});
        return model;
      }()) {}

NISICA_LAZY_DEFINITION ComplexLogSpline::ComplexLogSpline(const detail::PlanarFrame& frame,
                                                          const detail::RadialSpline& radial,
                                                          detail::SplineSurface correction)
    : frame_(frame), radial_(radial), correction_(std::move(correction)), histogram_frame_(frame) {
  // Gauss-Legendre rules in the radius, and the trapezoid rule on each circle.
  const double max_correction = correction_.compute_upper_bound();
  const double ratio = frame.minor_scale / frame.major_scale;
  double mass = 0;
  double log_density_sum = 0;
  double information = 0; // times minor_scale²
  radial.density.visit_nodes([&](double t, double weight) {
    constexpr double min_log_weight = -18;
    constexpr double points_per_radius = 56; // about one per node of the grid
    if (std::log(weight) + max_correction < min_log_weight) return;
    const auto derivatives = radial.density.evaluate(t);
    const double radius = std::sqrt(std::min(t, 1e30));
    const Index point_count = detail::round_up(
        is_elliptical() ? 1 : static_cast<Index>(points_per_radius * std::clamp(radius, 0.5, 6.0)),
        detail::max_batch_size);
    const double step = 2 * std::numbers::pi / static_cast<double>(point_count);
    const std::array sums = detail::dispatch_simd([&]<class Target>(Target) {
      using B = Batch<float, Target>;
      B angle = 0;
      for (int lane = 0; lane < B::size; ++lane) angle.set(lane, step * (lane + 0.5));
      auto point = B(radius) * detail::to_direction(angle);
      const auto rotation = detail::to_direction(B(step * B::size));
      std::array<B, 3> totals{0, 0, 0};
      for (Index k = 0; k < point_count; k += B::size, point = point * rotation) {
        const detail::PlanarJet<B> f = add_correction(point, derivatives);
        const B factor = exp(f.value - derivatives.log_density);
        totals[0] += factor;
        totals[1] += factor * f.value;
        totals[2] += factor * (ratio * ratio * f.a * f.a + f.b * f.b);
      }
      return std::array{totals[0].sum(), totals[1].sum(), totals[2].sum()};
    });
    const double point_weight = std::numbers::pi * weight / static_cast<double>(point_count);
    mass += point_weight * sums[0];
    log_density_sum += point_weight * sums[1];
    information += point_weight * sums[2];
  });
  log_divisor_ = std::log(mass) + std::log(frame.major_scale) + std::log(frame.minor_scale);
  entropy_ = log_divisor_ - log_density_sum / mass;
  fisher_information_ = information / mass / frame.minor_scale / frame.minor_scale;
}

NISICA_FUNCTION Complex ComplexLogSpline::sample(Random& random) const {
  // Rejection sampling from the circular density.
  const double max_correction = correction_.compute_upper_bound();
  const double radial_mass = radial_.density.compute_tail_probability(0, 1);
  for (;;) {
    const double tail = radial_mass * (1 - random.uniform());
    const double t = tail <= 0.5 ? radial_.density.compute_quantile(tail, 1)
                                 : radial_.density.compute_quantile(1 - tail, -1);
    const Complex v =
        std::polar(std::sqrt(std::max(t, 0.0)), 2 * std::numbers::pi * random.uniform());
    if (is_elliptical() ||
        random.uniform() <
            std::exp(correction_.evaluate(v.real(), v.imag()).value - max_correction))
      return frame_.restore(v);
  }
}

NISICA_FUNCTION void ComplexLogSplineEstimator::validate() const {
  detail::check_spline_options("ComplexLogSplineEstimator", complexity_cost, min_scale);
  detail::check_argument(bandwidth_factor >= 1 && bandwidth_factor <= 4,
                         "ComplexLogSplineEstimator: bandwidth_factor = ", bandwidth_factor,
                         " must be from 1 to 4");
}

NISICA_LAZY_DEFINITION void ComplexLogSplineEstimator::accumulate(const ComplexLogSpline& model,
                                                                  std::span<const Complex> samples,
                                                                  std::span<double> sums,
                                                                  std::span<const double> weights) {
  detail::check_argument(std::ssize(sums) == statistic_count(),
                         "ComplexLogSplineEstimator::accumulate: sums.size() = ", sums.size(),
                         " must be statistic_count(), ", statistic_count());
  detail::check_weight_count("ComplexLogSplineEstimator::accumulate", weights.size(),
                             samples.size());
  using detail::PlanarGrid;
  constexpr Index block_size = 256;
  // Gaussian quantiles, by Tukey's lambda distribution, in an order whose every prefix is even.
  static const std::array<double, block_size> noise = [] {
    std::array<double, block_size> values{};
    for (Index i = 0; i < block_size; ++i) {
      const double p = std::fmod(0.5 + std::numbers::phi * static_cast<double>(i), 1);
      values[i] = 4.91 * (std::pow(p, 0.14) - std::pow(1 - p, 0.14));
    }
    return values;
  }();
  const detail::PlanarFrame frame = model.histogram_frame_;
  std::array<double, block_size> columns; // first the real parts
  std::array<double, block_size> rows;    // first the imaginary parts
  std::array<double, block_size> squares;
  for (Index first = 0; first < std::ssize(samples); first += block_size) {
    const Index count = std::min(block_size, std::ssize(samples) - first);
    const std::span<const double> block_weights =
        weights.empty() ? weights : weights.subspan(first, count);
    for (Index i = 0; i < detail::round_up(count, detail::max_batch_size); ++i) {
      columns[i] = samples[first + std::min(i, count - 1)].real();
      rows[i] = samples[first + std::min(i, count - 1)].imag();
    }
    detail::dispatch_simd([&, frame]<class Target>(Target) {
      using B = Batch<double, Target>;
      std::array<B, radial_offset> totals;
      totals.fill(0);
      for (Index i = 0; i < count; i += B::size) {
        const auto v = frame.standardize(
            ComplexBatch<double, Target>(B::load(&columns[i]), B::load(&rows[i])));
        const auto terms = detail::PlanarFrame::compute_statistics(v.real(), v.imag());
        const B weight = detail::make_leading_lane_weights<double, Target>(count - i) *
                         detail::load_weights<Target>(block_weights, i);
#pragma GCC unroll 8
        for (std::size_t k = 0; k < totals.size(); ++k) totals[k] += weight * terms[k];
        const B b = v.imag() + frame.dither * B::load(&noise[i]);
        PlanarGrid::locate(v.real()).position.store(&columns[i]);
        PlanarGrid::locate(b).position.store(&rows[i]);
        (norm(v.real()) + b * b).store(&squares[i]);
      }
      for (std::size_t k = 0; k < totals.size(); ++k) sums[k] += totals[k].sum();
    });
    detail::accumulate_histogram(detail::radial_frame,
                                 std::span<const double>(squares).first(count),
                                 &sums[radial_offset], block_weights);
    for (Index i = 0; i < count; ++i)
      PlanarGrid::add_sample(&sums[grid_offset], columns[i], rows[i],
                             weights.empty() ? 1 : block_weights[i]);
  }
}

NISICA_LAZY_DEFINITION ComplexLogSpline ComplexLogSplineEstimator::fit_density(
    const ComplexLogSpline& previous, std::span<const double> sums, double factor,
    double sample_count) const {
  using namespace detail;
  // The log-likelihood that the spline on the plane must add. Chance rarely adds 3 nats, and the
  // error of the binning adds less than 1e-4 per sample.
  const double min_correction_gain = 3 + 1e-4 * sample_count;
  constexpr double frame_parameter_count = 4; // the radial spline includes the scale
  BinCounts counts{};
  for (std::size_t bin = 0; bin < counts.size(); ++bin)
    counts[bin] = factor * sums[radial_offset + bin];
  const SplineKnots knots = select_radial_knots(counts, previous.previous_knots_);
  const SplineRegression regression(counts, BinRange(counts), knots, /*is_nonnegative*/ true);
  const SplineFit fit =
      fit_spline(regression, counts, knots, complexity_cost, sample_count,
                 knots == previous.previous_knots_ ? &previous.previous_fit_ : nullptr);
  const auto compute_criterion = [&](const RadialSpline& radial) {
    return complexity_cost * radial.fit.degrees_of_freedom -
           2 * radial.compute_log_likelihood(counts);
  };
  // The rings that fit parallel lines best are of no use in describing them, and a Gaussian is.
  const std::array radials{std::ranges::min(RadialSpline{knots, fit},
                                            fit_radial_power(counts, knots), {}, compute_criterion),
                           make_radial_power(knots, compute_radial_moment(counts, 1), 1)};
  const auto make_base = [&](const RadialSpline& radial) -> CorrectionSearch::Base {
    return {compute_expected_counts(radial, sample_count),
            radial.compute_log_likelihood(counts) - radial.fit.degrees_of_freedom};
  };
  const CorrectionSearch search{trim_grid(sums.subspan(grid_offset), factor),
                                {make_base(radials[0]), make_base(radials[1])},
                                sample_count,
                                previous.histogram_frame_.dither > 0};
  CorrectionSearch::Result best;
  if (previous.is_elliptical()) {
    best = search.scan_levels();
  } else {
    search.try_smoothing({previous.smoothing_levels_}, best);
  }
  const double elliptical_value = search.bases[0].log_likelihood;
  if (best.log_likelihood > elliptical_value || !previous.is_elliptical())
    best = search.search_locally(best);
  const bool is_elliptical = !(best.log_likelihood > elliptical_value + min_correction_gain);
  const RadialSpline& radial = radials[is_elliptical ? 0 : best.smoothing.get_base_index()];
  auto [log_ratio, degrees_of_freedom] = is_elliptical
                                             ? CorrectionSearch::Correction{}
                                             : search.make_correction(best, bandwidth_factor);
  ComplexLogSpline model(previous.histogram_frame_, radial, std::move(log_ratio));
  model.degrees_of_freedom_ =
      frame_parameter_count + std::max(radial.fit.degrees_of_freedom - 1, 0.0) + degrees_of_freedom;
  model.previous_knots_ = knots;
  model.previous_fit_ = fit;
  model.smoothing_levels_ = best.smoothing.levels;
  return model;
}

NISICA_LAZY_DEFINITION ComplexLogSpline ComplexLogSplineEstimator::estimate(
    const ComplexLogSpline& previous, std::span<const double> sums, double sample_count) const {
  validate();
  detail::check_argument(std::ssize(sums) == statistic_count(),
                         "ComplexLogSplineEstimator::estimate: sums.size() = ", sums.size(),
                         " must be statistic_count(), ", statistic_count());
  const double total = std::accumulate(&sums[radial_offset], &sums[grid_offset], 0.0);
  detail::check_argument(
      total > 0 && sample_count > 0 && std::isfinite(total + sample_count + sums[3] + sums[5]),
      "ComplexLogSplineEstimator::estimate: sample_count = ", sample_count,
      " and the count in sums, ", total, ", must be positive, and every sample must be finite");
  const detail::PlanarFrame& frame = previous.histogram_frame_;
  const detail::PlanarFrame next_frame = frame.improve(sums, total, min_scale);
  const double distortion = frame.compute_distortion(next_frame);
  ComplexLogSpline model = fit_density(previous, sums, sample_count / total, sample_count);
  // The frame's own standard error is about 1/√N.
  if (distortion > 0.3 / std::sqrt(sample_count)) model.histogram_frame_ = next_frame;
  return model;
}

NISICA_FUNCTION ComplexLogSpline
ComplexLogSplineEstimator::align_bins(ComplexLogSpline model, Complex pseudo_variance) const {
  const auto compute_scale = [&](double sign) {
    const double variance = std::max(1 + sign * std::abs(pseudo_variance), 1e-12);
    return detail::PlanarFrame{}.major_scale * std::sqrt(variance);
  };
  model.histogram_frame_ = detail::PlanarFrame{0, std::polar(1.0, std::arg(pseudo_variance) / 2),
                                               compute_scale(1), compute_scale(-1)}
                               .limit_resolution(min_scale);
  return model;
}

NISICA_LAZY_DEFINITION ComplexLogSpline
ComplexLogSplineEstimator::fit(const Samples<Complex>& samples) const {
  constexpr int max_iterations = 200; // most fits take 3 to 10
  validate();
  detail::check_fit_samples<Complex>("ComplexLogSpline::fit", samples);
  const std::span values(samples.data(), static_cast<std::size_t>(samples.size()));
  const auto sample_count = static_cast<double>(samples.size());
  const std::span<const double> parts(detail::as_reals(samples.data()), 2 * values.size());
  const detail::AsinhFrame real = detail::make_initial_frame(parts, min_scale, 2);
  const detail::AsinhFrame imag = detail::make_initial_frame(parts.subspan(1), min_scale, 2);
  const double scale = std::max(real.scale, imag.scale);
  ComplexLogSpline model;
  detail::PlanarFrame& frame = model.histogram_frame_;
  frame = {{real.location, imag.location}, 1, scale, scale};
  std::vector<double> sums;
  for (int iteration = 0;; ++iteration) {
    sums.assign(statistic_count(), 0);
    accumulate(model, values, sums);
    const detail::PlanarFrame next = frame.improve(sums, sample_count, min_scale);
    if (frame.compute_distortion(next) < 0.3 / std::sqrt(sample_count) ||
        iteration == max_iterations)
      break;
    frame = next;
  }
  return fit_density(model, sums, 1, sample_count);
}

} // namespace nisica
