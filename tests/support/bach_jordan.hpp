// The separation benchmark of Bach and Jordan, Kernel independent component analysis, JMLR 3, 2002.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/linalg/unitary.hpp>
#include <nisica/measure/amari.hpp>

#include <support/mixtures.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

namespace support {

/// The distributions are named 'a' to 'r'.
inline constexpr int bach_jordan_count = 18;

/// A mixture of up to four Gaussians, scaled to zero mean and unit variance.
class GaussianMixture {
  using Parameters = std::array<double, 4>;

public:
  GaussianMixture(Parameters weights, Parameters means, Parameters deviations)
      : weights_(weights), means_(means), deviations_(deviations) {
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights_) weight /= total;
    const double mean = std::inner_product(weights_.begin(), weights_.end(), means.begin(), 0.0);
    double variance = 0;
    for (std::size_t k = 0; k < 4; ++k)
      variance += weights_[k] * (std::pow(means[k] - mean, 2) + std::pow(deviations[k], 2));
    for (double& value : means_) value = (value - mean) / std::sqrt(variance);
    for (double& value : deviations_) value /= std::sqrt(variance);
  }

  double draw_variate(Random& random) const {
    std::size_t k = 0;
    for (double u = random.uniform(); k < 3 && weights_[k + 1] > 0 && u > weights_[k]; ++k)
      u -= weights_[k];
    return means_[k] + deviations_[k] * random.normal();
  }

  double compute_density(double y) const {
    double sum = 0;
    for (std::size_t k = 0; k < 4 && weights_[k] > 0; ++k) {
      sum += weights_[k] / deviations_[k] *
             std::exp(-std::pow((y - means_[k]) / deviations_[k], 2) / 2);
    }
    return sum / std::sqrt(2 * std::numbers::pi);
  }

private:
  Parameters weights_;
  Parameters means_;
  Parameters deviations_;
};

/// Returns the distribution `name`, from 'g' to 'r'.
inline const GaussianMixture& get_bach_jordan_mixture(char name) {
  static const std::vector<GaussianMixture> mixtures{
      {{1, 1}, {-.5, .5}, {.15, .15}},
      {{1, 1}, {-.5, .5}, {.4, .4}},
      {{1, 1}, {-.5, .5}, {.5, .5}},
      {{1, 3}, {-.5, .5}, {.15, .15}},
      {{1, 2}, {-.7, .5}, {.4, .4}},
      {{1, 2}, {-.7, .5}, {.5, .5}},
      {{1, 2, 2, 1}, {-1, -.33, .33, 1}, {.16, .16, .16, .16}},
      {{1, 2, 2, 1}, {-1, -.2, .2, 1}, {.2, .3, .3, .2}},
      {{1, 2, 2, 1}, {-.7, -.2, .2, .7}, {.2, .3, .3, .2}},
      {{1, 1, 2, 1}, {-1, .3, -.3, 1.1}, {.2, .2, .2, .2}},
      {{1, 3, 2, .5}, {-1, -.2, .3, 1}, {.2, .3, .2, .2}},
      {{1, 2, 2, 1}, {-.8, -.2, .2, .5}, {.22, .3, .3, .2}}};
  return mixtures.at(static_cast<std::size_t>(name - 'g'));
}

/// Draws one variate of the distribution `name`, with zero mean and unit variance.
inline double draw_bach_jordan_variate(char name, Random& random) {
  switch (name) {
  case 'a': return draw_variate(Distribution::student_3, random);
  case 'b': return draw_variate(Distribution::laplace, random);
  case 'c': return draw_variate(Distribution::uniform, random);
  case 'd': {
    const double chi_square = 2 * random.gamma(2.5);
    return random.normal() * std::sqrt(3 / chi_square);
  }
  case 'e': return -std::log(random.uniform()) - 1;
  case 'f': {
    const double center = random.sign();
    return (center + 0.5 * draw_variate(Distribution::laplace, random)) / std::sqrt(1.25);
  }
  default: return get_bach_jordan_mixture(name).draw_variate(random);
  }
}

/// Returns the density of the distribution `name` at `y`.
inline double compute_bach_jordan_density(char name, double y) {
  using std::numbers::pi;
  using std::numbers::sqrt2;
  using std::numbers::sqrt3;
  const auto laplace = [](double x) { return std::exp(-sqrt2 * std::abs(x)) / sqrt2; };
  const double deviation = std::sqrt(1.25);
  switch (name) {
  case 'a': return 2 / (pi * std::pow(1 + y * y, 2));
  case 'b': return laplace(y);
  case 'c': return std::abs(y) < sqrt3 ? 0.5 / sqrt3 : 0;
  case 'd': return 8 / (3 * pi * sqrt3 * std::pow(1 + y * y / 3, 3));
  case 'e': return y > -1 ? std::exp(-y - 1) : 0;
  case 'f':
    return deviation * (laplace(2 * (deviation * y - 1)) + laplace(2 * (deviation * y + 1)));
  default: return get_bach_jordan_mixture(name).compute_density(y);
  }
}

struct BachJordanProblem {
  /// The distribution of each source.
  std::vector<char> names;
  LinearMixture<double> mixture;

  /// Returns the benchmark's error of `unmixing` (n × n): 100 (n − 1) times the Amari distance.
  double compute_error(const Matrix<double>& unmixing) const {
    return 100 * static_cast<double>(unmixing.rows() - 1) *
           nisica::amari_distance(unmixing, mixture.mixing);
  }
};

/// Returns problem number `seed`. Two sources share distribution `seed` mod 18; more are drawn
/// independently. The mixing matrix has random singular vectors, and singular values in [1, 2].
inline BachJordanProblem make_bach_jordan_problem(Index source_count, Index sample_count,
                                                  std::int64_t seed) {
  Random random(seed, source_count);
  std::vector<char> names;
  Matrix<double> sources(source_count, sample_count);
  for (Index i = 0; i < source_count; ++i) {
    const Index index =
        source_count == 2 ? seed % bach_jordan_count : random.below(bach_jordan_count);
    names.push_back(static_cast<char>('a' + index));
    for (Index t = 0; t < sample_count; ++t)
      sources(i, t) = draw_bach_jordan_variate(names.back(), random);
  }
  Matrix<double> left = nisica::random_unitary<double>(source_count, random);
  for (Index i = 0; i < source_count; ++i) left.col(i) *= 1 + random.uniform();
  Matrix<double> mixing =
      compute_product(left, nisica::random_unitary<double>(source_count, random));
  return {std::move(names), {std::move(sources), std::move(mixing)}};
}

} // namespace support
