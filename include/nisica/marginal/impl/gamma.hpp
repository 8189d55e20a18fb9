// The definitions for marginal/gamma.hpp.
#pragma once

#include <nisica/marginal/gamma.hpp>

#include <algorithm>
#include <cmath>

namespace nisica {

NISICA_FUNCTION Gamma Gamma::fit(const Samples<>& samples) {
  check_samples("Gamma::fit", samples);
  return Gamma().improved(
      detail::compute_sample_means<double>(samples, [](auto r) { return statistics(r); }));
}

NISICA_FUNCTION Gamma Gamma::fit_moments(const Samples<>& samples) {
  check_samples("Gamma::fit_moments", samples);
  const auto positive_count = static_cast<double>(std::count_if(
      samples.data(), samples.data() + samples.size(), [](double r) { return r > 0; }));
  const double mean = samples.sum() / positive_count;
  const double mean_square_deviation = detail::compute_sample_mean<double>(
      samples, [&](auto r) { return select(r > 0, norm(r * (1 / mean) - 1), 0.0); });
  const double shape = std::min(
      positive_count / (mean_square_deviation * static_cast<double>(samples.size())), max_shape);
  return {shape, mean / shape};
}

NISICA_FUNCTION double Gamma::quantile(double probability) const {
  detail::check_argument(probability >= 0 && probability <= 1,
                         "Gamma::quantile: probability = ", probability,
                         " must be between 0 and 1");
  const detail::LogTails<Batch<double>> target{std::log(probability), std::log1p(-probability)};
  return scale_ * std::exp(detail::IncompleteGamma(shape_).compute_log_quantile(target)[0]);
}

NISICA_FUNCTION double Gamma::cdf(double r) const {
  return std::exp(compute_log_tails(r).lower[0]);
}

NISICA_FUNCTION double Gamma::survival(double r) const {
  return std::exp(compute_log_tails(r).upper[0]);
}

} // namespace nisica
