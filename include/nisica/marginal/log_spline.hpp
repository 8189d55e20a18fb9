// A learned density of any shape, and its estimator.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/random.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/log_spline_density.hpp>
#include <nisica/marginal/log_spline_histogram.hpp>
#include <nisica/marginal/log_spline_regression.hpp>
#include <nisica/statistics/samples.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace nisica {

struct LogSplineEstimator;

namespace detail {
template <class Model>
struct ModelCodec;
} // namespace detail

/// log p(y) is a penalized cubic spline in asinh((y − location) / scale), so p may be skewed,
/// multimodal or heavy-tailed. It is normalized on the whole line, with power-law tails beyond the
/// range of the data. Ties become peaks of finite width.
class LogSpline {
public:
  using Estimator = LogSplineEstimator;

  /// Approximately the hyperbolic secant distribution of unit variance, 1 / (2 cosh(π y / 2)).
  LogSpline() : LogSpline(get_default()) {}

  /// Returns the fit of a default LogSplineEstimator; see LogSplineEstimator::fit.
  static LogSpline fit(const Samples<>& samples);

  template <Number T>
  NISICA_INLINE T log_density(T y) const {
    return density_.evaluate(y).log_density;
  }

  /// ψ(y) = −d log p / dy.
  template <Number T>
  NISICA_INLINE T score(T y) const {
    return density_.evaluate(y).score;
  }

  /// dψ / dy.
  template <Number T>
  NISICA_INLINE T slope(T y) const {
    return density_.evaluate(y).slope;
  }

  /// For the library's loops over tiles.
  const detail::SplineDensity& get_density() const { return density_; }

  /// P(Y ≤ y).
  double cdf(double y) const { return density_.compute_tail_probability(y, -1); }
  /// P(Y > y), with a small relative error in the upper tail.
  double survival(double y) const { return density_.compute_tail_probability(y, 1); }

  /// Returns the y with cdf(y) = `probability`. Throws InvalidInput unless that is in [0, 1].
  double quantile(double probability) const {
    detail::check_argument(probability >= 0 && probability <= 1,
                           "LogSpline::quantile: probability = ", probability,
                           " must be from 0 to 1");
    const int side = probability < 0.5 ? -1 : 1;
    const double tail = std::min(probability, 1 - probability);
    return tail == 0 ? side * detail::infinity : density_.compute_quantile(tail, side);
  }

  double sample(Random& random) const { return quantile(random.uniform()); }
  /// −E log p, in nats.
  double entropy() const { return density_.compute_entropy(); }
  /// E ψ², the Fisher information for location.
  double fisher_information() const { return density_.compute_fisher_information(); }
  /// The effective number of fitted parameters, which the penalty determines.
  double degrees_of_freedom() const { return std::max(fit_.degrees_of_freedom - 1, 0.0); }
  /// degrees_of_freedom(), rounded.
  Index parameter_count() const { return std::lround(degrees_of_freedom()); }

  /// Returns the model of −Y if `sign` is negative, and otherwise this model.
  LogSpline rotated(double sign) const {
    if (!(sign < 0)) return *this;
    const detail::SplineKnots& knots = density_.knots();
    detail::SplineFit fit = fit_;
    std::reverse(fit.coefficients.begin(), fit.coefficients.begin() + knots.interval_count + 3);
    return {{-density_.frame().location, density_.frame().scale},
            {-knots.last(), knots.spacing, knots.interval_count},
            fit,
            {-histogram_frame_.location, histogram_frame_.scale},
            bandwidth_};
  }

private:
  friend LogSplineEstimator;
  friend detail::ModelCodec<LogSpline>;

  LogSpline(const detail::AsinhFrame& frame, const detail::SplineKnots& knots,
            const detail::SplineFit& fit, const detail::AsinhFrame& histogram_frame,
            double bandwidth)
      : density_(frame, knots, fit.coefficients), fit_(fit), histogram_frame_(histogram_frame),
        bandwidth_(bandwidth) {}

  bool is_fitted() const { return fit_.degrees_of_freedom > 0; }

  static const LogSpline& get_default() {
    static const LogSpline model = [] {
      const detail::AsinhFrame frame;
      const detail::SplineKnots knots{-3, 0.125, 48};
      const auto log_density = [&](double u) {
        return -std::log(std::cosh(std::numbers::pi / 2 * frame.scale * std::sinh(u)));
      };
      return LogSpline(frame, knots, {detail::interpolate_spline(knots, log_density)}, frame, 0);
    }();
    return model;
  }

  detail::SplineDensity density_;
  detail::SplineFit fit_;
  /// The frame of the next histogram. It differs from the density's until the fit has converged.
  detail::AsinhFrame histogram_frame_;
  /// Of the kernel that smoothed the last histogram.
  double bandwidth_;
};

/// The MarginalEstimator of LogSpline. Its statistics are a histogram, whose bins follow the
/// location and scale of the current model; those of a default model suit standardized data.
struct LogSplineEstimator {
  /// The minimum number of intervals between knots, from 4 to 61. A long tail adds more.
  int interval_count = 25;
  /// The penalty's weight minimizes deviance + `complexity_cost` · degrees of freedom. 2 is AIC.
  double complexity_cost = 3;
  /// A lower limit on the scale of the bins, in the units of y. It limits the resolution of ties.
  double min_scale = 0;
  /// If positive, `estimate` smooths the histogram of a default model with a Gaussian kernel of
  /// this standard deviation, relative to the scale of the bins, and halves that at each warm
  /// start.
  /// From 0 to 0.25.
  double initial_bandwidth = 0;

  static constexpr Index statistic_count() { return detail::AsinhGrid::bin_count; }

  /// Adds `samples` to `histogram` (statistic_count()), in the bins of `model`. `weights` is
  /// empty, or has one entry per sample.
  static void accumulate(const LogSpline& model, std::span<const double> samples,
                         std::span<double> histogram, std::span<const double> weights = {}) {
    check_size("LogSplineEstimator::accumulate", histogram.size());
    detail::check_weight_count("LogSplineEstimator::accumulate", weights.size(), samples.size());
    detail::accumulate_histogram(model.histogram_frame_, samples, histogram.data(), weights);
  }

  static void accumulate(const LogSpline& model, std::span<const float> samples,
                         std::span<double> histogram, std::span<const double> weights = {}) {
    check_size("LogSplineEstimator::accumulate", histogram.size());
    detail::check_weight_count("LogSplineEstimator::accumulate", weights.size(), samples.size());
    detail::accumulate_histogram(model.histogram_frame_, samples, histogram.data(), weights);
  }

  /// Returns the fit to a `histogram` of `sample_count` samples, accumulated with `previous`, which
  /// is also the warm start. The histogram may hold counts or fractions. Throws InvalidInput if an
  /// option is out of range, or if the histogram is empty or includes a NaN sample.
  NISICA_FUNCTION LogSpline estimate(const LogSpline& previous, std::span<const double> histogram,
                                     double sample_count) const;

  /// Returns whether the histogram that `next` was estimated from had suitable bins, in which case
  /// another histogram of the same samples would give the same model.
  static bool is_converged(const LogSpline& /*previous*/, const LogSpline& next) {
    return next.density_.frame() == next.histogram_frame_;
  }

  /// Returns the fit to `samples`, of any location and scale. Throws InvalidInput if they are
  /// empty, constant or not finite.
  NISICA_FUNCTION LogSpline fit(const Samples<>& samples) const;

  /// Returns the mean of `function(y)` over a `histogram` that was accumulated with `model`, with
  /// one call per non-empty bin. Throws as `estimate` does.
  template <std::invocable<double> Function>
  static double compute_mean(const LogSpline& model, std::span<const double> histogram,
                             const Function& function) {
    const double total = compute_total("LogSplineEstimator::compute_mean", histogram);
    const detail::AsinhFrame& frame = model.histogram_frame_;
    const detail::AsinhGrid& grid = detail::get_asinh_grid();
    double sum = 0;
    for (std::size_t bin = 0; bin < histogram.size(); ++bin) {
      if (histogram[bin] > 0)
        sum += histogram[bin] * function(frame.location + frame.scale * grid.sinh_u[bin]);
    }
    return sum / total;
  }

  /// Returns the log-likelihood that `fitted` = estimate(previous, histogram, sample_count) gains
  /// over the normalized `log_density(y)`, in nats per sample. Akaike's correction for overfitting
  /// is subtracted, so the result is near or below 0 if `log_density` is the true one.
  template <std::invocable<double> Function>
  static double compute_gain(const LogSpline& previous, std::span<const double> histogram,
                             double sample_count, const LogSpline& fitted,
                             const Function& log_density) {
    const auto log_ratio = [&](double y) { return fitted.log_density(y) - log_density(y); };
    return compute_mean(previous, histogram, log_ratio) -
           fitted.degrees_of_freedom() / sample_count;
  }

  /// Throws InvalidInput if an option is out of range.
  void validate() const {
    detail::check_argument(interval_count >= 4 && interval_count <= detail::max_spline_intervals,
                           "LogSplineEstimator: interval_count = ", interval_count,
                           " must be from 4 to ", detail::max_spline_intervals);
    detail::check_argument(initial_bandwidth >= 0 && initial_bandwidth <= 0.25,
                           "LogSplineEstimator: initial_bandwidth = ", initial_bandwidth,
                           " must be from 0 to 0.25");
    detail::check_spline_options("LogSplineEstimator", complexity_cost, min_scale);
  }

private:
  /// An iteration shrinks the scale by up to 64, and doubles span 560 decades.
  static constexpr int max_frame_iterations = 400;

  static void check_size(const char* function_name, std::size_t size) {
    detail::check_argument(size == detail::AsinhGrid::bin_count, function_name,
                           ": histogram.size() = ", size, " must be statistic_count(), ",
                           statistic_count());
  }

  static double compute_total(const char* function_name, std::span<const double> histogram) {
    check_size(function_name, histogram.size());
    const double total = std::accumulate(histogram.begin(), histogram.end(), 0.0);
    detail::check_argument(total > 0 && std::isfinite(total), function_name,
                           ": the sum of histogram = ", total,
                           " must be positive and finite; no sample may be NaN");
    return total;
  }
};

inline LogSpline LogSpline::fit(const Samples<>& samples) { return Estimator{}.fit(samples); }

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/marginal/impl/log_spline.hpp>
#endif
