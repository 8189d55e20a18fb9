// The definitions for marginal/log_spline.hpp.
#pragma once

#include <nisica/marginal/log_spline.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace nisica {

NISICA_FUNCTION LogSpline LogSplineEstimator::estimate(const LogSpline& previous,
                                                       std::span<const double> histogram,
                                                       double sample_count) const {
  validate();
  const double factor = sample_count / compute_total("LogSplineEstimator::estimate", histogram);
  detail::check_argument(sample_count > 0 && std::isfinite(sample_count),
                         "LogSplineEstimator::estimate: sample_count = ", sample_count,
                         " must be positive and finite");
  detail::BinCounts counts{};
  for (std::size_t bin = 0; bin < counts.size(); ++bin) counts[bin] = factor * histogram[bin];

  const detail::AsinhFrame& frame = previous.histogram_frame_;
  const bool is_warm = previous.is_fitted() && previous.density_.frame() == frame;
  const detail::SplineKnots old_knots = is_warm ? previous.density_.knots() : detail::SplineKnots{};
  const detail::BinRange range(counts);
  const detail::SplineKnots knots = detail::select_knots(range, old_knots, interval_count);
  const double bandwidth = previous.is_fitted() ? previous.bandwidth_ / 2 : initial_bandwidth;
  const detail::BinCounts smoothed = detail::smooth_histogram(counts, bandwidth);
  const detail::SplineRegression regression(smoothed, detail::BinRange(smoothed), knots);
  const detail::SplineFit fit =
      detail::fit_spline(regression, counts, knots, complexity_cost, sample_count,
                         knots == old_knots ? &previous.fit_ : nullptr);
  return {frame, knots, fit, detail::select_frame(frame, counts, sample_count, min_scale),
          bandwidth};
}

NISICA_FUNCTION LogSpline LogSplineEstimator::fit(const Samples<>& samples) const {
  detail::check_fit_samples<double>("LogSpline::fit", samples);
  const std::span values(samples.data(), static_cast<std::size_t>(samples.size()));
  const auto sample_count = static_cast<double>(samples.size());
  LogSpline model;
  model.histogram_frame_ = detail::make_initial_frame(values, min_scale);
  std::vector<double> histogram;
  for (int iteration = 0;; ++iteration) {
    histogram.assign(statistic_count(), 0);
    accumulate(model, values, histogram);
    const detail::AsinhFrame frame =
        detail::select_frame(model.histogram_frame_, histogram, sample_count, min_scale);
    if (frame == model.histogram_frame_ || iteration == max_frame_iterations) break;
    model.histogram_frame_ = frame;
  }
  LogSplineEstimator unsmoothed = *this;
  unsmoothed.initial_bandwidth = 0;
  return unsmoothed.estimate(model, histogram, sample_count);
}

} // namespace nisica
