// The radial profiles of the elliptical densities. Each is a scale mixture of Gaussians, and so a
// function of the squared Mahalanobis distance q. A profile provides:
//
//     make_coefficients(n)     the constants of the next two functions, for n dimensions
//     evaluate(q, c)           log p + (n / 2) log 2π + ½ log det scatter
//     add_statistics(...)      a batch's terms of the E step; returns u = E[1 / scale | q]
//     update(means, step)      the M step, a fraction `step` of the way
//     draw_scale(random)       the variance factor of one sample
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/random.hpp>
#include <nisica/density/columns.hpp>
#include <nisica/marginal/special.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Weighted means over the samples of one component.
struct RadialMeans {
  double dimensions;
  double sample_count;
  /// E u and E u q.
  double precision;
  double scaled_squared_distance;
  /// The means of the terms of add_statistics.
  const double* statistics;
};

/// The new scatter matrix is `factor` · E[u (x − mean)(x − mean)ᵀ] / `denominator`. An infinite
/// denominator leaves the mean and the shape unchanged.
struct ScatterScaling {
  double denominator = 1;
  double factor = 1;
};

/// Throws InvalidInput unless `weights` has `count` nonnegative entries whose sum is 1.
inline void check_mixing_weights(const char* function_name, std::span<const double> weights,
                                 std::size_t count) {
  check_argument(count > 0 && weights.size() == count, function_name,
                 ": weights.size() = ", weights.size(), " must be positive and equal the ", count,
                 " terms of the mixture");
  double sum = 0;
  for (const double weight : weights) {
    check_argument(weight >= 0, function_name, ": the weight ", weight, " must be nonnegative");
    sum += weight;
  }
  check_argument(std::abs(sum - 1) <= 1e-9, function_name, ": the sum of the weights, 1 + ",
                 sum - 1, ", must be 1; divide them by their sum");
}

/// Returns index i with probability weights[i].
inline std::size_t draw_category(std::span<const double> weights, Random& random) {
  double remainder = random.uniform();
  std::size_t category = 0;
  for (std::size_t i = 0; i < weights.size() && remainder >= 0; ++i) {
    if (weights[i] > 0) category = i;
    remainder -= weights[i];
  }
  return category;
}

struct GaussianProfile {
  static constexpr const char* name = "MultivariateGaussian";
  static constexpr const char* fit_name = "MultivariateGaussian::fit";
  static constexpr const char* log_density_name = "MultivariateGaussian::log_density";
  static constexpr const char* sample_name = "MultivariateGaussian::sample";

  static GaussianProfile make_initial(std::span<const double> /*sorted_scales*/,
                                      Index /*scale_count*/) {
    return {};
  }

  static Index get_parameter_count() { return 0; }
  static Index get_statistic_count() { return 0; }
  static std::vector<double> make_coefficients(double /*n*/) { return {}; }
  static double draw_scale(Random& /*random*/) { return 1; }
  static ScatterScaling update(const RadialMeans& /*means*/, double /*step*/) { return {}; }

  template <RealBatch B>
  NISICA_INLINE static B evaluate(const B& q, std::span<const double> /*coefficients*/) {
    return -0.5 * q;
  }

  template <RealBatch B>
  NISICA_INLINE static B add_statistics(const B& /*q*/, const B& /*weight*/,
                                        std::span<const double> /*coefficients*/,
                                        double* /*sums*/) {
    return 1;
  }
};

class StudentTProfile {
public:
  static constexpr const char* name = "MultivariateStudentT";
  static constexpr const char* fit_name = "MultivariateStudentT::fit";
  static constexpr const char* log_density_name = "MultivariateStudentT::log_density";
  static constexpr const char* sample_name = "MultivariateStudentT::sample";

  StudentTProfile(double degrees_of_freedom) : nu_(degrees_of_freedom) {
    check_argument(nu_ >= 0.1 && nu_ <= 1e6, name, ": degrees_of_freedom = ", nu_,
                   " must be in [0.1, 1e6]");
  }

  static StudentTProfile make_initial(std::span<const double> /*sorted_scales*/,
                                      Index /*scale_count*/) {
    return 4;
  }

  double get_degrees_of_freedom() const { return nu_; }
  static Index get_parameter_count() { return 1; }
  static Index get_statistic_count() { return 1; }
  double draw_scale(Random& random) const { return nu_ / (2 * random.gamma(nu_ / 2)); }

  std::vector<double> make_coefficients(double n) const {
    return {log_gamma((nu_ + n) / 2) - log_gamma(nu_ / 2) - n / 2 * std::log(nu_ / 2),
            (nu_ + n) / 2, 1 / nu_};
  }

  template <RealBatch B>
  NISICA_INLINE static B evaluate(const B& q, std::span<const double> coefficients) {
    return coefficients[0] - coefficients[1] * log1p(q * coefficients[2]);
  }

  template <RealBatch B>
  NISICA_INLINE static B add_statistics(const B& q, const B& weight,
                                        std::span<const double> coefficients, double* sums) {
    const B ratio = 1 + q * coefficients[2];
    sums[0] += (weight * log_unchecked(ratio)).sum();
    return 2 * coefficients[1] * coefficients[2] / ratio;
  }

  /// Dividing the scatter by E u is the parameter-expanded EM step (Kent, Tyler and Vardi 1994). EM
  /// is slow for ν, so 1 / ν takes a Fisher scoring step, jointly with s = log of the scatter's
  /// scale. Lange, Little and Taylor (1989, appendix B) give the information matrix.
  ScatterScaling update(const RadialMeans& means, double step) {
    constexpr double min_fitted_nu = 0.5;
    constexpr double max_fitted_nu = 1000;
    const double n = means.dimensions;
    const double sum = nu_ + n;
    const double nu_score =
        (digamma(sum / 2) - digamma(nu_ / 2) - means.statistics[0] + 1 - means.precision) / 2;
    const double s_score = nu_ * (1 - means.precision) / 2;
    const double s_per_nu = 2 / (nu_ * sum); // −I(s, ν) / I(s, s)
    const double information = (trigamma(nu_ / 2) - trigamma(sum / 2)) / 4 -
                               n * ((sum + 4) / (2 * nu_) + s_per_nu) / (sum * (sum + 2));
    const double relative_change = (nu_score + s_per_nu * s_score) / (information * nu_);
    const double previous_nu = nu_;
    nu_ = std::clamp(nu_ / (1 - step * std::clamp(relative_change, -1.0, 0.5)), min_fitted_nu,
                     max_fitted_nu);
    // The integral of ds/dν over the step.
    return {means.precision, std::pow(nu_ * sum / (previous_nu * (nu_ + n)), 2 / n)};
  }

private:
  double nu_;
};

class ScaleMixtureProfile {
public:
  static constexpr const char* name = "GaussianScaleMixture";
  static constexpr const char* fit_name = "GaussianScaleMixture::fit";
  static constexpr const char* log_density_name = "GaussianScaleMixture::log_density";
  static constexpr const char* sample_name = "GaussianScaleMixture::sample";
  static constexpr Index max_scale_count = 64;

  ScaleMixtureProfile(std::vector<double> scales, std::vector<double> weights)
      : scales_(std::move(scales)), weights_(std::move(weights)) {
    check_argument(std::ssize(scales_) <= max_scale_count, name,
                   ": scales.size() = ", scales_.size(), " must be at most ", max_scale_count);
    check_mixing_weights(name, weights_, scales_.size());
    for (const double scale : scales_) {
      check_argument(scale >= 1e-30 && scale <= 1e30, name, ": the scale ", scale,
                     " must be in [1e-30, 1e30]");
    }
  }

  /// Equally weighted quantiles of `sorted_scales`, the samples' q / n, kept distinct.
  static ScaleMixtureProfile make_initial(std::span<const double> sorted_scales,
                                          Index scale_count) {
    const auto count = static_cast<std::size_t>(scale_count);
    std::vector<double> scales;
    for (std::size_t j = 0; j < count; ++j) {
      const double quantile = sorted_scales[(2 * j + 1) * sorted_scales.size() / (2 * count)];
      scales.push_back(std::max(std::min(quantile, 1e6), j == 0 ? 1e-6 : 1.1 * scales.back()));
    }
    return {std::move(scales), std::vector(count, 1 / static_cast<double>(count))};
  }

  const std::vector<double>& get_scales() const { return scales_; }
  const std::vector<double>& get_weights() const { return weights_; }
  /// The weights sum to 1, and the scatter matrix absorbs a common factor of the scales.
  Index get_parameter_count() const { return 2 * std::ssize(scales_) - 2; }
  Index get_statistic_count() const { return 2 * std::ssize(scales_); }
  double draw_scale(Random& random) const { return scales_[draw_category(weights_, random)]; }

  /// The intercept and the slope in q of each term's logarithm.
  std::vector<double> make_coefficients(double n) const {
    std::vector<double> coefficients;
    for (std::size_t j = 0; j < scales_.size(); ++j) {
      coefficients.push_back(std::log(weights_[j]) - n / 2 * std::log(scales_[j]));
      coefficients.push_back(-0.5 / scales_[j]);
    }
    return coefficients;
  }

  template <RealBatch B>
  NISICA_INLINE static B evaluate(const B& q, std::span<const double> coefficients) {
    B maximum = -infinity;
    for (std::size_t j = 0; j < coefficients.size(); j += 2)
      maximum = at_least(maximum, q.multiply_add(coefficients[j + 1], coefficients[j]));
    B sum = 0;
    for (std::size_t j = 0; j < coefficients.size(); j += 2)
      sum += exp_or_zero(q.multiply_add(coefficients[j + 1], coefficients[j]) - maximum);
    return maximum + log(sum);
  }

  /// Adds each scale's posterior probability, and that times q.
  template <RealBatch B>
  NISICA_INLINE static B add_statistics(const B& q, const B& weight,
                                        std::span<const double> coefficients, double* sums) {
    const B total = evaluate(q, coefficients);
    B precision = 0;
    for (std::size_t j = 0; j < coefficients.size(); j += 2) {
      const B posterior = exp_or_zero(q.multiply_add(coefficients[j + 1], coefficients[j]) - total);
      sums[j] += (weight * posterior).sum();
      sums[j + 1] += (weight * posterior * q).sum();
      precision -= 2 * coefficients[j + 1] * posterior;
    }
    return precision;
  }

  /// The EM step of the scales and weights. The scatter matrix then changes only in shape, and by
  /// the factor that keeps the scales' weighted geometric mean at 1. While a scale more than
  /// doubles, the shape waits: that term has samples so distant that they would dominate it.
  ScatterScaling update(const RadialMeans& means, double step) {
    constexpr double min_scale = 1e-10;
    double mean_log_scale = 0;
    bool has_outlier = false;
    for (std::size_t j = 0; j < scales_.size(); ++j) {
      const double weight = means.statistics[2 * j];
      // One pseudo-sample at the current scale keeps a term without samples unchanged.
      const double target = means.statistics[2 * j + 1] / means.dimensions;
      has_outlier = has_outlier || target > (2 * weight + 1 / means.sample_count) * scales_[j];
      scales_[j] += step * (target - weight * scales_[j]) / (weight + 1 / means.sample_count);
      weights_[j] += step * (weight - weights_[j]);
      mean_log_scale += weights_[j] * std::log(scales_[j]);
    }
    const double factor = std::exp(mean_log_scale);
    for (double& scale : scales_) scale = std::clamp(scale / factor, min_scale, 1 / min_scale);
    return {has_outlier ? infinity
                        : std::max(means.scaled_squared_distance / means.dimensions, min_scale),
            factor};
  }

private:
  std::vector<double> scales_;
  std::vector<double> weights_;
};

/// The parameters of an elliptical density. `whitening` is the lower triangular W with a positive
/// diagonal for which Wᵀ W is the inverse of the scatter matrix.
template <class Profile>
struct EllipticalParameters {
  Vector<double> mean;
  Matrix<double> whitening;
  Profile profile;
};

} // namespace nisica::detail
