// Benchmarks of complex ICA: constellations under noise, and generalized Gaussian sources. The
// sources' scores are known, which gives the Cramér-Rao bound.
#pragma once

#include <support/mixtures.hpp>

#include <Eigen/LU>

#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

namespace support {

enum class ComplexProblemKind : char { qam_orders, modulations, generalized_gaussians };

/// Points of unit variance on a grid of 2^`real_bits` x 2^`imaginary_bits`.
inline std::vector<Complex> make_grid_constellation(int real_bits, int imaginary_bits) {
  const int width = 1 << real_bits;
  const int height = 1 << imaginary_bits;
  const double deviation = std::sqrt((width * width + height * height - 2) / 3.0);
  std::vector<Complex> points;
  for (int a = 0; a < width; ++a) {
    for (int b = 0; b < height; ++b)
      points.push_back(Complex(2 * a - width + 1, 2 * b - height + 1) / deviation);
  }
  return points;
}

inline std::vector<Complex> make_ring_constellation(int order) {
  std::vector<Complex> points(static_cast<std::size_t>(order));
  for (int k = 0; k < order; ++k) points[k] = std::polar(1.0, 2 * std::numbers::pi * k / order);
  return points;
}

class ComplexProblem {
public:
  Matrix<Complex> sources;
  Matrix<Complex> mixing;
  Matrix<Complex> x;

  ComplexProblem(ComplexProblemKind kind, std::int64_t seed) : random_(seed, 23) {
    using enum ComplexProblemKind;
    const Index n = kind == qam_orders ? 10 : 8;
    sources.resize(n, kind == qam_orders ? 500 : kind == modulations ? 1000 : 2000);
    scores_ = sources;
    const std::array modulation_points{
        make_grid_constellation(1, 0), make_grid_constellation(1, 1), make_grid_constellation(2, 2),
        make_grid_constellation(3, 3), make_ring_constellation(8),    make_ring_constellation(16),
        make_ring_constellation(256),  make_grid_constellation(2, 0)};
    for (int i = 0; i < n; ++i) {
      if (kind == qam_orders) draw_symbols(i, make_grid_constellation((i + 2) / 2, (i + 1) / 2));
      if (kind == modulations) draw_symbols(i, modulation_points[i]);
      if (kind == generalized_gaussians) draw_generalized_gaussian(i);
    }
    mixing = random_.gaussian<Complex>(n, n);
    x = compute_product(mixing, sources);
  }

  /// The mean over the outputs of the other sources' power, relative to the strongest source's.
  double compute_interference(const Matrix<Complex>& unmixing) const {
    const Eigen::ArrayXXd powers = compute_product(unmixing, mixing).cwiseAbs2();
    return (powers.rowwise().sum() / powers.rowwise().maxCoeff() - 1).mean();
  }

  /// The same for an efficient estimator. With φ = −∂ log p / ∂s̄, the Fisher information of a
  /// pair's gains depends on κ = E |φ|², β = E φ² and γ = E s², for sources of unit variance.
  double compute_bound() const {
    const Eigen::ArrayXd variances = sources.cwiseAbs2().rowwise().mean();
    const Eigen::ArrayXd kappa = scores_.cwiseAbs2().rowwise().mean().array() * variances;
    const Eigen::ArrayXcd beta = scores_.array().square().rowwise().mean() * variances;
    const Eigen::ArrayXcd gamma = sources.array().square().rowwise().mean() / variances;
    double sum = 0;
    for (Index i = 0; i < sources.rows(); ++i) {
      for (Index j = 0; j < sources.rows(); ++j) {
        if (i == j) continue;
        const Complex u = std::conj(beta(i)) * gamma(j);
        const Complex v = beta(j) * std::conj(gamma(i));
        const Eigen::Matrix4cd information{{kappa(i), 1, u, 0},
                                           {1, kappa(j), 0, v},
                                           {std::conj(u), 0, kappa(i), 1},
                                           {0, std::conj(v), 1, kappa(j)}};
        sum += information.inverse()(0, 0).real();
      }
    }
    return sum / static_cast<double>(sources.size());
  }

private:
  Complex draw_noise() { return random_.gaussian<Complex>(1, 1)(0); }

  void draw_symbols(Index row, const std::vector<Complex>& points) {
    constexpr double noise_variance = 0.01;
    for (Index t = 0; t < sources.cols(); ++t) {
      const Complex symbol = points[random_.below(std::ssize(points))];
      const Complex value = sources(row, t) = symbol + std::sqrt(noise_variance) * draw_noise();
      Complex offset = 0;
      double total_weight = 0;
      for (const Complex point : points) {
        const double weight = std::exp(-std::norm(value - point) / noise_variance);
        offset += weight * (value - point);
        total_weight += weight;
      }
      scores_(row, t) = offset / (total_weight * noise_variance);
    }
  }

  /// The density is proportional to exp(−|z|^(2 shape)), where z is the source with its axes
  /// scaled.
  void draw_generalized_gaussian(Index row) {
    const double shape = std::array{0.25, 0.5, 2.0, 4.0, 8.0}[random_.below(5)];
    const double noncircularity = std::array{0.0, 0.5, 0.9}[random_.below(3)];
    const double variance = std::exp(std::lgamma(2 / shape) - std::lgamma(1 / shape));
    const double real_scale = std::sqrt((1 + noncircularity) / variance);
    const double imaginary_scale = std::sqrt((1 - noncircularity) / variance);
    for (Index t = 0; t < sources.cols(); ++t) {
      const double power = random_.gamma(1 / shape);
      const Complex z =
          std::polar(std::pow(power, 0.5 / shape), 2 * std::numbers::pi * random_.uniform());
      sources(row, t) = {z.real() * real_scale, z.imag() * imaginary_scale};
      scores_(row, t) =
          shape * power / std::norm(z) * Complex(z.real() / real_scale, z.imag() / imaginary_scale);
    }
  }

  Random random_;
  Matrix<Complex> scores_;
};

} // namespace support
