// Sweeps of the default fit over seeds, judged by the correlation with the true sources.
#pragma once

#include <nisica/ica/fit.hpp>

#include <support/checks.hpp>
#include <support/mixtures.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <string>
#include <vector>

namespace sweep {

using nisica::Complex;
using nisica::IcaFit;
using nisica::Index;
using nisica::Matrix;
using nisica::Random;

inline constexpr int seed_count = 20;

template <class S>
using Sampler = std::function<S(Random&)>;

inline double draw_laplace(Random& random) {
  return support::draw_variate(support::Distribution::laplace, random);
}

inline double draw_cauchy(Random& random) { return std::tan(std::numbers::pi * random.uniform()); }

inline Sampler<double> make_bernoulli(double probability) {
  return [probability](Random& random) { return random.uniform() < probability ? 1.0 : 0.0; };
}

template <class S = double>
Matrix<S> draw_matrix(Index rows, Index cols, const Sampler<S>& draw, Random& random) {
  Matrix<S> values(rows, cols);
  for (S& value : values.reshaped()) value = draw(random);
  return values;
}

/// The base case: 8 Laplace sources of 20,000 samples.
inline Matrix<double> draw_base_sources(Random& random) {
  return draw_matrix<double>(8, 20000, draw_laplace, random);
}

template <class S>
support::LinearMixture<S> mix(Matrix<S> sources, Random& random, double condition_number = 3) {
  const Index n = sources.rows();
  return {std::move(sources), support::draw_mixing_matrix<S>(n, condition_number, random, 3)};
}

/// The lowest, over the sources, of the highest correlation with an output on the clean data.
template <class S>
double compute_min_correlation(const Matrix<S>& unmixing,
                               const support::LinearMixture<S>& mixture) {
  const Matrix<S> sources = mixture.sources.colwise() - mixture.sources.rowwise().mean();
  const Matrix<S> covariance = support::compute_cross_moment(sources, sources);
  const Matrix<S> gains = support::compute_product(unmixing, mixture.mixing);
  const Matrix<S> cross = support::compute_product(gains, covariance);
  double min_correlation = 1;
  for (Index j = 0; j < cross.cols(); ++j) {
    double best = 0;
    for (Index i = 0; i < cross.rows(); ++i) {
      const double variance = std::abs(gains.row(i).dot(cross.row(i)));
      best =
          std::max(best, std::abs(cross(i, j)) / std::sqrt(variance * std::abs(covariance(j, j))));
    }
    min_correlation = std::min(min_correlation, best);
  }
  return min_correlation;
}

/// Checks that the fit has converged, with one output per source, correlated above 0.95.
template <class S>
void check_sources(const IcaFit<S>& fit, const support::LinearMixture<S>& mixture) {
  CHECK(fit.report.converged());
  CHECK(fit.model.outputs() == mixture.sources.rows());
  CHECK(compute_min_correlation(fit.model.unmixing(), mixture) > 0.95);
}

/// Calls `run_case(random)` once per seed. `name` identifies the case in a failure.
inline void for_each_seed(const std::string& name, const std::function<void(Random&)>& run_case,
                          int count = seed_count) {
  for (int seed = 0; seed < count; ++seed) {
    INFO(name, ", seed ", seed);
    Random random(seed, 7);
    run_case(random);
  }
}

} // namespace sweep
