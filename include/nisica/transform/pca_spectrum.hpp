// Scores for the number of principal components above an isotropic noise floor.
#pragma once

#include <nisica/core/matrix.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace nisica::detail {

/// A model with k principal components and isotropic noise, for data with `reals` real numbers per
/// entry and the positive, decreasing `variances`.
struct PcaSpectrum {
  Vector<double> variances;
  double sample_count;
  double reals;

  double compute_noise_variance(Index k) const {
    return std::accumulate(variances.data() + k, variances.data() + variances.size(), 0.0) /
           static_cast<double>(variances.size() - k);
  }

  /// The maximum of the log-likelihood, up to a constant.
  double compute_log_likelihood(Index k) const {
    double sum = static_cast<double>(variances.size() - k) * std::log(compute_noise_variance(k));
    for (Index i = 0; i < k; ++i) sum += std::log(variances(i));
    return -reals * sample_count / 2 * sum;
  }

  /// Entry k − 1 is minus the description length with k components, for k from 1 to d − 1.
  NISICA_COLD Vector<double> compute_mdl_scores() const {
    Vector<double> scores(variances.size() - 1);
    double parameter_count = 0;
    for (Index k = 1; k < variances.size(); ++k) {
      parameter_count += 1 + reals * static_cast<double>(variances.size() - k);
      scores(k - 1) = compute_log_likelihood(k) - parameter_count / 2 * std::log(sample_count);
    }
    return scores;
  }

  /// Entry k − 1 is the log-evidence for k components. Each pair of a component i and a later axis
  /// j adds `reals` angles of curvature reals · N (λᵢ − λⱼ) (1 / λ̂ⱼ − 1 / λᵢ), where λ̂ⱼ is the
  /// model's variance. For real data this is Minka's formula.
  NISICA_COLD Vector<double> compute_minka_scores() const {
    constexpr double pi = std::numbers::pi;
    const Index d = variances.size();
    // Equal variances would give an infinite evidence.
    const auto log_gap = [](double a, double b) { return std::log(std::max(a - b, 1e-12 * a)); };
    Vector<double> scores(d - 1);
    double shared_terms = 0; // those that every larger k has too
    for (Index k = 1; k < d; ++k) {
      const double lambda = variances(k - 1);
      const auto later_count = static_cast<double>(d - k);
      double log_curvatures = later_count * std::log(reals * sample_count / (2 * pi));
      for (Index j = k; j < d; ++j) log_curvatures += log_gap(lambda, variances(j));
      double noise_log_curvatures = 0;
      const double noise_variance = compute_noise_variance(k);
      for (Index i = 0; i < k; ++i) {
        if (i < k - 1) log_curvatures += log_gap(1 / lambda, 1 / variances(i));
        noise_log_curvatures += later_count * log_gap(1 / noise_variance, 1 / variances(i));
      }
      shared_terms += std::log(2 * pi / sample_count) / 2 - std::numbers::ln2 -
                      compute_log_axis_volume(d - k) - reals / 2 * log_curvatures;
      scores(k - 1) = compute_log_likelihood(k) + shared_terms - reals / 2 * noise_log_curvatures;
    }
    return scores;
  }

  /// The log-volume of the real or complex lines through the origin in m + 1 dimensions:
  /// π^(m/2) Γ(1/2) / Γ((m + 1)/2), or πᵐ / m!.
  double compute_log_axis_volume(Index m) const {
    double log_volume = reals == 1 && m % 2 == 1 ? std::log(std::numbers::pi) : 0;
    for (double x = reals * static_cast<double>(m + 1) / 2 - 1; x > 0;
         x -= 1) // NOLINT(*-loop-counter)
      log_volume += std::log(std::numbers::pi / x);
    return log_volume;
  }
};

} // namespace nisica::detail
