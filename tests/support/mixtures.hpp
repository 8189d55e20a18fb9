// Synthetic linear mixtures with known sources, for the tests and the benchmarks.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/linalg/unitary.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

namespace support {

using nisica::Complex;
using nisica::Index;
using nisica::Matrix;
using nisica::Random;

/// Returns `left * right` by Eigen's coefficient-based product, which is independent of the
/// library's kernels and compiles much faster than Eigen's blocked product.
template <class S>
Matrix<S> compute_product(const Matrix<S>& left, const Matrix<S>& right) {
  return left.lazyProduct(right);
}

/// Returns E[left rightᴴ], the mean over the columns of two matrices with equal column counts.
template <class S>
Matrix<S> compute_cross_moment(const Matrix<S>& left, const Matrix<S>& right) {
  return compute_product<S>(left, right.adjoint()) / static_cast<nisica::RealOf<S>>(left.cols());
}

enum class Distribution : char { laplace, uniform, binary, student_3, gaussian };

/// A Poisson variate with mean 1, by Knuth's method.
inline double draw_poisson(Random& random) {
  double count = 0;
  double product = random.uniform();
  while (product > std::exp(-1.0)) {
    product *= random.uniform();
    ++count;
  }
  return count;
}

/// Draws one real variate with zero mean and unit variance.
inline double draw_variate(Distribution distribution, Random& random) {
  const double sign = random.sign();
  switch (distribution) {
  case Distribution::laplace: return sign * std::log(random.uniform()) / std::numbers::sqrt2;
  case Distribution::uniform: return sign * std::numbers::sqrt3 * random.uniform();
  case Distribution::binary: return sign;
  case Distribution::student_3: {
    const double chi_square = 2 * random.gamma(1.5);
    return random.normal() / std::sqrt(chi_square);
  }
  case Distribution::gaussian: break;
  }
  return random.normal();
}

/// Draws independent sources (source_count x sample_count); row i follows
/// `distributions[i % distributions.size()]`. A complex Laplace or Student source is circular, a
/// complex binary source is BPSK, and the others have independent real and imaginary parts.
template <nisica::ParameterScalar S>
Matrix<S> draw_sources(Index source_count, Index sample_count,
                       const std::vector<Distribution>& distributions, Random& random) {
  Matrix<S> sources(source_count, sample_count);
  for (Index t = 0; t < sample_count; ++t) {
    for (Index i = 0; i < source_count; ++i) {
      const Distribution distribution =
          distributions[static_cast<std::size_t>(i) % distributions.size()];
      const double value = draw_variate(distribution, random);
      sources(i, t) = value;
      if constexpr (nisica::ComplexScalar<S>) {
        if (distribution == Distribution::laplace || distribution == Distribution::student_3) {
          sources(i, t) *= std::polar(1.0, 2 * std::numbers::pi * random.uniform());
        } else if (distribution != Distribution::binary) {
          sources(i, t) = Complex(value, draw_variate(distribution, random)) / std::numbers::sqrt2;
        }
      }
    }
  }
  return sources;
}

/// Draws an n x n matrix whose singular values decrease geometrically from `max_singular_value` to
/// `max_singular_value / condition_number`.
template <nisica::ParameterScalar S>
Matrix<S> draw_mixing_matrix(Index n, double condition_number, Random& random,
                             double max_singular_value = 1) {
  Matrix<S> left = nisica::random_unitary<S>(n, random);
  const double ratio = std::pow(condition_number, -1 / std::max(static_cast<double>(n) - 1, 1.0));
  for (Index i = 0; i < n; ++i) {
    left.col(i) *= max_singular_value * std::pow(ratio, static_cast<double>(i));
  }
  return compute_product(left, nisica::random_unitary<S>(n, random));
}

/// The observations `x = mixing * sources`, with their ground truth.
template <nisica::ParameterScalar S>
struct LinearMixture {
  Matrix<S> sources;
  Matrix<S> mixing;
  Matrix<S> x;

  LinearMixture(Matrix<S> source_matrix, Matrix<S> mixing_matrix)
      : sources(std::move(source_matrix)), mixing(std::move(mixing_matrix)),
        x(compute_product(mixing, sources)) {}
};

struct MixtureOptions {
  Index source_count = 8;
  Index sample_count = 10000;
  std::vector<Distribution> distributions = {Distribution::laplace};
  double condition_number = 3; ///< Of the mixing matrix.
  std::int64_t seed = 0;
};

/// Draws sources and a square mixing matrix. The result is determined by `options`.
template <nisica::ParameterScalar S>
LinearMixture<S> make_mixture(const MixtureOptions& options = {}) {
  Random random(options.seed, 1);
  Matrix<S> sources =
      draw_sources<S>(options.source_count, options.sample_count, options.distributions, random);
  return {std::move(sources),
          draw_mixing_matrix<S>(options.source_count, options.condition_number, random, 3)};
}

} // namespace support
