// Denoising under independent marginals: sparse code shrinkage (Hyvärinen 1999), iterated because
// the noise in the sources is correlated.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/linalg/eigendecomposition.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace nisica::detail {

/// The log-density of one row's marginal, at 1 x N points.
using MarginalLogDensity = FunctionRef<Vector<double>(Index row, const Matrix<double>& points)>;

/// A marginal's log-density on a grid, after subtracting its median and dividing by its scale.
struct TabulatedMarginal {
  double median = 0;
  /// The standard deviation of the Gaussian with the same interquartile range.
  double scale = 1;
  Vector<double> points;
  Vector<double> log_densities;

  /// `count` points from −`limit` to `limit`, whose spacing is proportional to the larger of their
  /// magnitude and `resolution`.
  static Vector<double> make_grid(Index count, double resolution, double limit) {
    const double step = 2 * std::asinh(limit / resolution) / static_cast<double>(count - 1);
    return make_vector(count, [&](Index j) {
      return resolution * std::sinh(step * static_cast<double>(2 * j + 1 - count) / 2);
    });
  }

  NISICA_COLD TabulatedMarginal(const MarginalLogDensity& evaluate, Index row) {
    // The second search is relative to the first, and so resolves a peak far from zero.
    for (const double limit : {1e15, 1e6}) {
      tabulate(evaluate, row, make_grid(4097, 1 / limit, limit));
      const double peak = find_max(log_densities);
      std::vector<double> masses{0};
      for (Index j = 1; j + 1 < points.size(); ++j)
        masses.push_back(masses.back() +
                         std::exp(log_densities(j) - peak) * (points(j + 1) - points(j - 1)));
      check_argument(masses.back() > 0, "make_denoiser: marginal ", row,
                     " must have a positive density on the scale of its mean");
      const auto find_quantile = [&](double fraction) {
        return std::ranges::lower_bound(masses, fraction * masses.back()) - masses.begin();
      };
      median += scale * points(find_quantile(0.5));
      scale *= (points(find_quantile(0.75) + 1) - points(find_quantile(0.25))) / 1.349;
    }
    tabulate(evaluate, row, make_grid(256, 0.02, 1e4));
  }

  /// E[s | s + noise = r]. The trapezoidal rule uses `points`, which resolve the density, together
  /// with points around r, which resolve the noise.
  double compute_posterior_mean(double r, double noise_variance) const {
    const double step = std::sqrt(noise_variance) / 3;
    std::vector<std::array<double, 2>> nodes; // s and its log-posterior
    double maximum = -infinity;
    const auto add_node = [&](double s, double log_density) {
      nodes.push_back({s, log_density - (s - r) * (s - r) / (2 * noise_variance)});
      maximum = std::max(maximum, nodes.back()[1]);
    };
    for (Index j = 1, offset = -24; j < points.size(); ++j) {
      for (; offset <= 24; ++offset) {
        const double next = r + static_cast<double>(offset) * step;
        if (!(next < points(j))) break;
        const double fraction = (next - points(j - 1)) / (points(j) - points(j - 1));
        if (fraction >= 0)
          add_node(next, std::lerp(log_densities(j - 1), log_densities(j), fraction));
      }
      add_node(points(j), log_densities(j));
    }
    double sum = 0;
    double total_weight = 0;
    for (std::size_t j = 1; j + 1 < nodes.size(); ++j) {
      if (nodes[j][1] < maximum - 30) continue;
      const double weight = std::exp(nodes[j][1] - maximum) * (nodes[j + 1][0] - nodes[j - 1][0]);
      sum += weight * nodes[j][0];
      total_weight += weight;
    }
    return total_weight > 0 ? sum / total_weight : r;
  }

private:
  void tabulate(const MarginalLogDensity& evaluate, Index row, Vector<double> grid) {
    points = std::move(grid);
    log_densities = evaluate(row, make_matrix<double>(1, points.size(), [&](Index, Index j) {
                               return median + scale * points(j);
                             }));
    // Finite values can be interpolated; this one also stands for NaN outside the support.
    for (double& value : log_densities) value = std::isfinite(value) ? value : -1e100;
  }
};

/// r − E[s | r], as a table over u = r / (|r| + width) of its product with 1 − |u|. That product is
/// bounded, and linear in u for a Gaussian.
class ShrinkageTable {
public:
  ShrinkageTable() = default;

  ShrinkageTable(const TabulatedMarginal& marginal, double noise_variance)
      : width_(static_cast<float>(3 * std::sqrt(1 + noise_variance))) {
    for (std::size_t j = 1; j < interval_count; ++j) {
      const double u = 2 * static_cast<double>(j) / interval_count - 1;
      const double r = width_ * u / (1 - std::abs(u));
      values_[j] = static_cast<float>((r - marginal.compute_posterior_mean(r, noise_variance)) *
                                      (1 - std::abs(u)));
    }
    values_[0] = 2 * values_[1] - values_[2];
    for (std::size_t j = interval_count; j < values_.size(); ++j)
      values_[j] = 2 * values_[j - 1] - values_[j - 2];
  }

  float operator()(float r) const {
    const float expansion = std::abs(r) / width_ + 1; // 1 / (1 − |u|)
    const float position = (r / (expansion * width_) + 1) * (interval_count / 2.0F);
    const auto j =
        static_cast<std::size_t>(std::clamp(static_cast<int>(position), 0, int{interval_count}));
    return expansion *
           (values_[j] + (position - static_cast<float>(j)) * (values_[j + 1] - values_[j]));
  }

private:
  static constexpr std::size_t interval_count = 96;

  float width_ = 1;
  std::array<float, interval_count + 2> values_{};
};

/// Douglas-Rachford iterations between the marginals' posterior means for independent noise of
/// variance τ, and the Gaussian likelihood of the samples y. For standardized sources with noise of
/// covariance N, d = r − E[s | r] and G = N (N + τ)⁻¹, they are
///
///     t = y + G (r − 2 d − y)   and   r ← t + d.
///
/// The result t is the exact posterior mean if N = τ I, or if the marginals are Gaussian.
template <std::same_as<float> T>
class Shrinkage {
public:
  Shrinkage(const MarginalLogDensity& evaluate, const Matrix<double>& noise_covariance, int threads)
      : threads_(threads), n_(noise_covariance.rows()), medians_(n_), inverse_scales_(n_) {
    for (Index i = 0; i < n_; ++i) {
      marginals_.emplace_back(evaluate, i);
      medians_(i) = marginals_.back().median;
      inverse_scales_(i) = 1 / marginals_.back().scale;
    }
    noise_ = decompose_hermitian(
        scale_columns(scale_rows(inverse_scales_, noise_covariance), inverse_scales_));
  }

  Matrix<T> operator()(const Matrix<T>& noisy, double noise_deviation) const {
    const Vector<double> variances = noise_deviation * noise_deviation * noise_.values;
    // Gaussian sources have the same mean posterior variance with this τ as with N.
    double error = 0;
    double remainder = 0;
    for (const double variance : variances) {
      error += variance / (1 + variance);
      remainder += 1 / (1 + variance);
    }
    const double tau = error / remainder;
    const ExecutionContext context("Denoiser", threads_);
    std::vector<ShrinkageTable> tables(marginals_.size());
    context.for_each(n_, [&](Index i) { tables.data()[i] = {marginals_.data()[i], tau}; });
    const Matrix<double> gain = compute_gram(
        scale_columns(noise_.vectors, make_vector(n_, [&](Index i) {
                        return std::sqrt(std::max(variances(i) / (variances(i) + tau), 0.0));
                      })));
    const PackedMatrix<T> packed_gain(gain.data(), n_, n_);
    Matrix<T> results = allocate_matrix<T>(n_, noisy.cols());
    const AnySource<double> source(noisy);
    map_tiles(context, source.get_tiles<T>(medians_, inverse_scales_), iteration_count * n_ * n_,
              [&] {
                return [&, multiply = TileProduct<T>(packed_gain),
                        buffer = TileBuffer<T>(n_, 3)](Tile<T> y, Index first) mutable {
                  store_tile(solve_tile(y, tables, multiply, buffer), &results(0, first));
                };
              });
    return results;
  }

private:
  /// More gain under 0.01 dB on images.
  static constexpr int iteration_count = 10;

  Tile<T> solve_tile(Tile<T> y, const std::vector<ShrinkageTable>& tables, TileProduct<T>& multiply,
                     TileBuffer<T>& buffer) const {
    const Index count = y.get_padded_sample_count();
    const Tile<T> t = buffer.get_tile(y.samples(), 0);
    const Tile<T> d = buffer.get_tile(y.samples(), 1);
    const Tile<T> residuals = buffer.get_tile(y.samples(), 2);
    copy_tile(y, t);
    for (Index i = 0; i < n_; ++i) std::fill_n(d.get_line(i), count, T{0});
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
      for (Index i = 0; i < n_; ++i) {
        for (Index j = 0; j < count; ++j) {
          const T r = t(i, j) + d(i, j);
          d.get_line(i)[j] = tables.data()[i](r);
          residuals.get_line(i)[j] = r - 2 * d(i, j) - y(i, j);
        }
      }
      const Tile<T> steps = multiply(residuals);
      for (Index i = 0; i < n_; ++i) {
        for (Index j = 0; j < count; ++j) t.get_line(i)[j] = y(i, j) + steps(i, j);
      }
    }
    for (Index i = 0; i < n_; ++i) {
      for (T& value : std::span(t.get_line(i), static_cast<std::size_t>(count)))
        value = static_cast<T>(medians_(i) + marginals_.data()[i].scale * value);
    }
    return t;
  }

  int threads_;
  Index n_;
  std::vector<TabulatedMarginal> marginals_;
  Vector<double> medians_;
  Vector<double> inverse_scales_;
  HermitianEigendecomposition<double> noise_;
};

} // namespace nisica::detail
