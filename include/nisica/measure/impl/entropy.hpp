// The definitions for measure/entropy.hpp.
#pragma once

#include <nisica/measure/entropy.hpp>

#include <cmath>
#include <numbers>

namespace nisica {

NISICA_FUNCTION double GaussianEntropy::operator()(const Samples<>& samples) const {
  const double max_magnitude = detail::check_fit_samples<double>("GaussianEntropy", samples);
  const double mean = samples.mean();
  const double deviation = detail::compute_root_mean_square(
      detail::make_vector(samples.size(), [&](Index i) { return samples(i) - mean; }),
      max_magnitude);
  return std::log(deviation) + (1 + std::log(2 * std::numbers::pi)) / 2;
}

NISICA_FUNCTION double QuantisedEntropy::operator()(const Samples<>& samples) const {
  return detail::estimate_on_centered<double>("QuantisedEntropy", samples, [&](const Samples<>& y) {
    const double mean_magnitude =
        detail::measure_magnitudes(detail::get_reals(y)).sum / static_cast<double>(y.size());
    const double delta = width != 0 ? width : mean_magnitude / std::cbrt(y.size());
    double sum = 0;
    for (const double bin_width : {delta / 2, delta, 2 * delta})
      sum += discrete_entropy(y, bin_width, BiasCorrection::miller_madow) + std::log(bin_width);
    return sum / 3;
  });
}

NISICA_FUNCTION double SpacingEntropy::operator()(const Samples<>& samples) const {
  detail::check_fit_samples<double>("SpacingEntropy", samples);
  const Index n = samples.size();
  const Index m = spacing != 0 ? spacing : std::lround(std::cbrt(n) / 2);
  detail::check_argument(m > 0 && m < n, "SpacingEntropy: spacing = ", m, " must be between 1 and ",
                         n - 1);
  const Vector<double> sorted = detail::sort_samples(samples);
  const Vector<double> spacings =
      detail::make_vector(n - m, [&](Index i) { return sorted(i + m) - sorted(i); });
  detail::check_argument(detail::count_above(spacings, 0) == n - m,
                         "SpacingEntropy: at most spacing = ", m,
                         " samples may be tied at one value; dequantize the data");
  return detail::compute_sample_mean<double>(spacings, [](auto s) { return log(s); }) -
         detail::digamma(static_cast<double>(m)) + detail::digamma(static_cast<double>(n + 1));
}

NISICA_FUNCTION double CdfEntropy::operator()(const Samples<>& samples) const {
  return detail::estimate_on_centered<double>("CdfEntropy", samples, [](const Samples<>& y) {
    return ExponentialPower::fit_cdf(y).entropy();
  });
}

NISICA_FUNCTION double KurtosisEntropy::operator()(const Samples<>& samples) const {
  return detail::estimate_on_centered<double>("KurtosisEntropy", samples, [](const Samples<>& y) {
    return ExponentialPower::fit_kurtosis(y).entropy();
  });
}

} // namespace nisica
