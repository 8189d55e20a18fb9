// The definitions for marginal/exponential_power.hpp.
#pragma once

#include <nisica/marginal/exponential_power.hpp>
#include <nisica/marginal/folded_cdf.hpp>
#include <nisica/marginal/iterative_fit.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace nisica {

NISICA_FUNCTION ExponentialPower ExponentialPower::fit(const Samples<>& samples) {
  const double max_magnitude = detail::check_fit_samples<double>("ExponentialPower::fit", samples);
  // The logarithms are computed once, for all iterations.
  Vector<double> logs(detail::round_up(samples.size(), detail::max_batch_size));
  const auto compute_log = [scale = 1 / max_magnitude](auto y) { return log(abs(y) * scale); };
  detail::map_sample_range(samples, 0, samples.size(), compute_log, logs.data());
  logs.conservativeResize(samples.size());
  const auto [mean_magnitude, zero_fraction] = detail::compute_sample_means<double>(
      samples, []<class B>(B y) { return std::array{abs(y), select(y == 0, B(1), 0.0)}; });

  // The initial α approximately matches (E |y|)² / E y², which is 1/2 at α = 1 and tends to 3/4.
  const double ratio =
      std::pow(mean_magnitude / detail::compute_root_mean_square(samples, max_magnitude), 2);
  const double exponent = std::clamp(0.4 / std::log(0.76 / std::min(ratio, 0.72)), 0.3, 4.0);
  const double unit_scale_magnitude =
      std::exp(detail::log_gamma(2 / exponent) - detail::log_gamma(1 / exponent));
  detail::IterativeFit<ExponentialPower> fit({exponent, mean_magnitude / unit_scale_magnitude});
  while (!fit.has_converged()) {
    const ExponentialPower& model = fit.model();
    const double offset = std::log(max_magnitude * model.rate_);
    const auto compute_terms = [&, magnitude = mean_magnitude * model.rate_,
                                zeros = zero_fraction]<class B>(B log_y) {
      return compute_statistics<B>(magnitude, model.exponent_ * (log_y + offset), zeros);
    };
    fit.update_model(detail::compute_sample_means<double>(logs, compute_terms));
  }
  return fit.model();
}

NISICA_FUNCTION ExponentialPower ExponentialPower::fit_cdf(const Samples<>& samples) {
  const double rms = detail::compute_root_mean_square(
      samples, detail::check_fit_samples<double>("ExponentialPower::fit_cdf", samples));
  const detail::FoldedCdf empirical(samples, rms);
  const auto compute_error = [&](double exponent) {
    const double log_scale = std::log(with_deviation(exponent).scale());
    const detail::IncompleteGamma gamma(1 / exponent);
    return empirical.compute_squared_error([&](auto log_y) {
      return exp(gamma.compute_log_tails(exponent * (log_y - log_scale)).upper);
    });
  };
  return with_deviation(
      detail::minimize_on_log_scale(compute_error, min_exponent, max_exponent, 14), rms);
}

NISICA_FUNCTION ExponentialPower ExponentialPower::fit_kurtosis(const Samples<>& samples) {
  const double rms = detail::compute_root_mean_square(
      samples, detail::check_fit_samples<double>("ExponentialPower::fit_kurtosis", samples));
  double sum = 0;
  for (const double y : samples) sum += std::pow(y / rms * (y / rms), 2);
  const double log_kurtosis = std::log(sum / static_cast<double>(samples.size()));
  const auto compute_error = [&](double exponent) {
    return std::pow(detail::log_gamma(5 / exponent) + detail::log_gamma(1 / exponent) -
                        2 * detail::log_gamma(3 / exponent) - log_kurtosis,
                    2);
  };
  return with_deviation(
      detail::minimize_on_log_scale(compute_error, min_exponent, max_exponent, 24), rms);
}

} // namespace nisica
