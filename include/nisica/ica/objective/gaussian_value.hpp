// The value that a sign-switching contrast gives a Gaussian component. With it subtracted, a switch
// of sign does not change the objective's value, and fits with different signs are comparable.
#pragma once

#include <nisica/ica/contrast/any_contrast.hpp>
#include <nisica/kernel/tile.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace nisica::detail {

/// The trapezoid rule in s = log |y|². For a Gaussian of variance exp(t), with k = 1/2 if it is
/// real and 1 if it is complex, s has a density proportional to exp(k (s − t) − k exp(s − t)).
template <ParameterScalar S>
struct GaussianQuadrature {
  static constexpr Index node_count = 44;
  static constexpr double spacing = 0.5;
  static constexpr double k = reals_per_scalar<S> / 2.0;
  using Values = std::array<double, node_count>;

  static double get_node(Index index) { return -15 + spacing * static_cast<double>(index); }

  static Values compute_weights(double t) {
    Values weights;
    for (Index i = 0; i < node_count; ++i)
      weights[i] = std::exp(k * (get_node(i) - t - std::exp(get_node(i) - t)));
    weights[0] /= 1 - std::exp(-k * spacing); // all the nodes below the first
    return weights;
  }

  static double integrate(const Values& weights, const Values& values) {
    double sum = 0;
    double total_weight = 0;
    for (Index i = 0; i < node_count; ++i) {
      // A loss may overflow where the weight is negligible.
      if (weights[i] > 1e-20) sum += weights[i] * values[i];
      total_weight += weights[i];
    }
    return sum / total_weight;
  }
};

/// The values for the signs + and −. On the general linear group they are at the best scale, and
/// include the objective's Gaussian and determinant terms.
template <ParameterScalar S>
[[gnu::noinline]] std::array<double, 2> compute_gaussian_values(const AnyLoss<S>& loss,
                                                                Index row_count, bool is_unitary) {
  using Quadrature = GaussianQuadrature<S>;
  // The contrast returns one sum per row, so each row of a tile of two samples holds ± one node.
  typename Quadrature::Values losses{};
  TileBuffer<S> buffer(row_count);
  const Tile<S> y = buffer.get_tile(2);
  RowSums sums(row_count);
  for (Index first = 0; first < Quadrature::node_count; first += row_count) {
    for (Index line = 0; line < y.get_line_count(); ++line) {
      const Index index = std::min(first + line / reals_per_scalar<S>, Quadrature::node_count - 1);
      const double node =
          line % reals_per_scalar<S> == 0 ? std::exp(Quadrature::get_node(index) / 2) : 0.0;
      std::fill_n(y.get_line(line), y.get_padded_sample_count(), node);
      y.get_line(line)[0] = -node;
    }
    std::fill_n(sums.loss.data(), row_count, 0.0);
    loss.evaluate(y, sums, /*is_score_only*/ false);
    for (Index row = 0; row < std::min(row_count, Quadrature::node_count - first); ++row)
      losses[first + row] = sums.loss(row) / 2;
  }
  if (is_unitary) {
    static const typename Quadrature::Values weights = Quadrature::compute_weights(0);
    const double mean = Quadrature::integrate(weights, losses);
    return {mean, -mean};
  }
  std::array<double, 2> minima{infinity, infinity};
  for (int step = -50; step <= 50; ++step) {
    const double t = step / 40.0;
    const double mean = Quadrature::integrate(Quadrature::compute_weights(t), losses);
    const double rest = Quadrature::k * (std::exp(t) - t);
    minima = {std::min(minima[0], rest + mean), std::min(minima[1], rest - mean)};
  }
  return minima;
}

} // namespace nisica::detail
