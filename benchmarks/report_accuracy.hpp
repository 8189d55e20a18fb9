// How well a fit's report matches the truth: its separation errors, the violation that it names,
// and its verdict on identifiability.
#pragma once

#include <nisica/parallel/thread_pool.hpp>

#include <support/report_problems.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

namespace report_accuracy {

using namespace nisica;

/// Draws 2 to 8 sources of 5,000 to 100,000 samples, and mixes them by `mix`.
inline void
print_error_row(const char* name, double correlation, Index count, Index first_seed,
                const std::function<support::SourceImages(const Matrix<double>&, Random&)>& mix) {
  std::vector<support::ErrorComparison> results(count);
  ThreadPool(0).for_each(count, [&](Index index) {
    Random random(first_seed + index, 22);
    const Index n = 2 + random.below(7);
    const auto sample_count = static_cast<Index>(5000 * std::pow(20, random.uniform()));
    results[index] = support::compare_errors(
        mix(support::draw_autocorrelated_sources(n, sample_count, correlation, random), random));
  });
  std::vector<double> ratios;
  std::array<int, 4> violation_counts{};
  double true_error = 0;
  for (const support::ErrorComparison& result : results) {
    if (result.report.converged()) ratios.push_back(result.reported_error / result.true_error);
    ++violation_counts[static_cast<int>(result.report.model_violation)];
    true_error += result.true_error / static_cast<double>(count);
  }
  std::ranges::sort(ratios);
  std::printf("| %s | %.3f | %.2f | %.2f to %.2f | %d, %d, %d, %d |\n", name, true_error,
              ratios[ratios.size() / 2], ratios[ratios.size() / 10], ratios[ratios.size() * 9 / 10],
              violation_counts[0], violation_counts[1], violation_counts[2], violation_counts[3]);
}

inline void print_errors(Index count, Index first_seed) {
  std::printf(
      "\n| Model, %td draws | True error | Reported / true: median | 10th to 90th percentile "
      "| None, convolution, drift, dependence |\n|---|---|---|---|---|\n",
      count);
  const auto print_drift = [&](const char* name, double correlation, double drift) {
    print_error_row(name, correlation, count, first_seed, [=](const auto& sources, Random& random) {
      return support::mix_with_drift(sources, drift, random);
    });
  };
  const auto print_delays = [&](const char* name, double correlation, double reverberation) {
    print_error_row(name, correlation, count, first_seed, [=](const auto& sources, Random& random) {
      return support::mix_with_delays(sources, 1 + random.below(10), reverberation, random);
    });
  };
  print_drift("Valid", 0, 0);
  print_drift("Valid, autocorrelation 0.9", 0.9, 0);
  print_drift("Valid, autocorrelation 0.99", 0.99, 0);
  print_delays("Delays", 0, 0);
  print_delays("Delays, autocorrelation 0.9", 0.9, 0);
  print_delays("Reverberation", 0, 0.5);
  print_delays("Reverberation, autocorrelation 0.9", 0.9, 0.5);
  print_drift("Drift by 0.2", 0, 0.2);
  print_drift("Drift by 0.5", 0, 0.5);
  print_drift("Drift by 0.5, autocorrelation 0.9", 0.9, 0.5);
  print_drift("Drift by 1", 0, 1);
  print_drift("Drift by 1, autocorrelation 0.9", 0.9, 1);
}

/// With `is_gaussian` all fits count, and otherwise those that separate their sources.
template <class DrawSources>
void print_identifiable_row(const char* name, bool is_gaussian, Index count, Index first_seed,
                            const DrawSources& draw_sources) {
  Matrix<double> outcomes(2, count);
  ThreadPool(0).for_each(count, [&](Index index) {
    Random random(first_seed + index, 23);
    const auto sources = draw_sources(random);
    using S = decltype(sources)::Scalar;
    const support::LinearMixture<S> mixture(
        sources, support::draw_mixing_matrix<S>(sources.rows(), 3, random));
    const IcaFit<S> fit = ica(mixture.x, {.threads = 1});
    const Matrix<S> standardized =
        std::sqrt(sources.cols()) * detail::normalize_rows(detail::center_rows(sources));
    const Matrix<double> correlations =
        support::compute_cross_moment<S>(standardized, fit.model.forward(mixture.x, 1)).cwiseAbs();
    const bool is_counted = is_gaussian || correlations.rowwise().maxCoeff().minCoeff() > 0.95;
    outcomes(0, index) = is_counted ? 1 : 0;
    outcomes(1, index) = is_counted && fit.report.identifiable() ? 1 : 0;
  });
  std::printf("| %s | %.0f of %.0f |\n", name, outcomes.row(1).sum(), outcomes.row(0).sum());
}

inline void print_identifiability(Index count, Index first_seed) {
  std::printf("\n| Sources | Identifiable |\n|---|---|\n");
  const auto print_row = [&](const char* name, bool is_gaussian, const auto& draw_sources) {
    print_identifiable_row(name, is_gaussian, count, first_seed, draw_sources);
  };
  print_row("Separated: 4 x 200 uniform", false, [](Random& random) {
    return support::draw_sources<double>(4, 200, {support::Distribution::uniform}, random);
  });
  print_row("Separated: 4 x 300 of 16-QAM", false,
            [](Random& random) { return support::draw_qam_sources(4, 300, random); });
  print_row("Separated: 2 to 8 periods of a sine, a square and a sawtooth", false,
            [](Random& random) { return support::draw_periodic_sources(2000, random); });
  const auto draw_gaussian = []<class S>(S /*scalar*/, Random& random) {
    const auto n = static_cast<Index>(2 * std::pow(8.5, random.uniform()));
    return random.gaussian<S>(n, static_cast<Index>(200 * std::pow(100, random.uniform())));
  };
  print_row("Gaussian, 2 to 16 x 200 to 20,000", true,
            [&](Random& random) { return draw_gaussian(0.0, random); });
  print_row("The same, complex", true,
            [&](Random& random) { return draw_gaussian(Complex{}, random); });
  print_row("The same, autocorrelation 0.9 to 0.999", true, [&](Random& random) {
    const Matrix<double> noise = draw_gaussian(0.0, random);
    return support::apply_autoregression(noise, 1 - 0.1 * std::pow(0.01, random.uniform()));
  });
  print_row("Two Gaussian sources among six Laplace ones", true, [](Random& random) {
    Matrix<double> sources =
        support::draw_sources<double>(8, 5000, {support::Distribution::laplace}, random);
    sources.topRows(2) = random.gaussian(2, 5000);
    return sources;
  });
}

} // namespace report_accuracy
