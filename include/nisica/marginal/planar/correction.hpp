// Estimates the ratio of a density on the plane to a circular one, as the ratio of two smoothed
// histograms: the observed and the expected (Hjort and Glad, Annals of Statistics 23, 1995). Where
// the circular density is right, or the samples are few, the ratio is 1.
#pragma once

#include <nisica/marginal/planar/radial_spline.hpp>
#include <nisica/marginal/planar/surface.hpp>
#include <nisica/simd/dispatch.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

namespace nisica::detail {

/// One value per node of the PlanarGrid.
using GridValues = std::vector<float>;

/// Returns `counts`, without the two outermost nodes on each side. Those cover an infinite area.
inline GridValues trim_grid(std::span<const double> counts, double factor) {
  constexpr int margin = 2;
  GridValues values(PlanarGrid::node_count);
  for (int row = margin; row < PlanarGrid::size - margin; ++row) {
    for (int i = margin + row * PlanarGrid::size; i < (row + 1) * PlanarGrid::size - margin; ++i)
      values[i] = static_cast<float>(factor * counts[i]);
  }
  return values;
}

/// The expected histogram of `sample_count` samples of `radial`. Each bin of the radius is spread
/// over a circle, so a ring may be narrower than the grid's spacing.
inline GridValues compute_expected_counts(const RadialSpline& radial, double sample_count) {
  constexpr int size = PlanarGrid::size;
  constexpr int angle_count = 64; // per quadrant; at least one per node up to a radius of 3
  static const std::array<double, angle_count> cosines = [] {
    std::array<double, angle_count> values{};
    for (int k = 0; k < angle_count; ++k)
      values[k] = std::cos(std::numbers::pi / 2 * (k + 0.5) / angle_count);
    return values;
  }();
  const BinCounts masses = radial.compute_bin_masses();
  std::vector<double> counts(PlanarGrid::node_count);
  const auto add_circle = [&](double t, double mass) {
    std::array<double, angle_count> positions;
    for (int k = 0; k < angle_count; k += Batch<double>::size)
      PlanarGrid::locate(std::sqrt(t) * Batch<double>::load(&cosines[k]))
          .position.store(&positions[k]);
    for (int k = 0; k < angle_count; ++k)
      PlanarGrid::add_sample(counts.data(), positions[k], positions[angle_count - 1 - k], mass);
  };
  const auto& centers = get_asinh_grid().sinh_u;
  for (std::size_t bin = AsinhGrid::center; bin + 1 < masses.size(); ++bin) {
    if (masses[bin] * sample_count < 1e-3) continue;
    const double lower = std::max(radial_frame.scale * (centers[bin - 1] + centers[bin]) / 2, 0.0);
    const double upper = radial_frame.scale * (centers[bin] + centers[bin + 1]) / 2;
    // The first bins are wider than the grid's spacing.
    const auto circle_count = static_cast<int>(1 + 8 / (1 + bin - AsinhGrid::center));
    for (int k = 0; k < circle_count; ++k)
      add_circle(std::lerp(lower, upper, (k + 0.5) / circle_count), masses[bin] / circle_count);
  }
  for (int row = 0; row < size / 2; ++row) { // add the quadrant's three reflections
    for (int column = 0; column < size / 2; ++column) {
      const std::array nodes{column + size * row, size - 1 - column + size * row,
                             column + size * (size - 1 - row), size * (size - row) - 1 - column};
      const double sum = counts[nodes[0]] + counts[nodes[1]] + counts[nodes[2]] + counts[nodes[3]];
      for (const int node : nodes) counts[node] = sum;
    }
  }
  return trim_grid(counts, sample_count / (4 * angle_count));
}

/// A Gaussian kernel with a peak of 1.
class GridKernel {
  static constexpr int max_radius = PlanarGrid::size / 2;

public:
  /// The standard deviation along each axis, in nodes.
  std::array<double, 2> bandwidths;

  NISICA_LAZY GridValues smooth(const GridValues& values) const {
    constexpr int size = PlanarGrid::size;
    constexpr int stride = size + max_radius; // zeros separate the rows
    std::vector<float> padded(size * stride + max_radius);
    for (Index row = 0; row < size; ++row)
      std::copy_n(&values[row * size], size, &padded[max_radius + row * stride]);
    std::vector<float> rows(std::size_t{size + 2 * max_radius} * size);
    float* const first_row = &rows[std::size_t{max_radius} * size];
    convolve(bandwidths[0], &padded[max_radius], stride, 1, first_row);
    GridValues result(values.size());
    convolve(bandwidths[1], first_row, size, size, result.data());
    return result;
  }

  /// What a sample adds to the smoothed count at its own position. It is divided between two nodes
  /// along each axis, so on average a third of it is one node away.
  double compute_own_count() const {
    return (2 + compute_weight(bandwidths[0], 1)) * (2 + compute_weight(bandwidths[1], 1)) / 9;
  }

private:
  static double compute_weight(double bandwidth, int distance) {
    return std::exp(-distance * distance / (2 * bandwidth * bandwidth));
  }

  /// The rows of `input` are `row_stride` apart, and the kernel's taps `tap_stride`.
  NISICA_LAZY static void convolve(double bandwidth, const float* input, Index row_stride,
                                   Index tap_stride, float* output) {
    const int radius = std::min(static_cast<int>(std::lround(3 * bandwidth)), max_radius);
    std::array<float, max_radius + 1> weights{};
    for (int k = 0; k <= radius; ++k) weights[k] = static_cast<float>(compute_weight(bandwidth, k));
    dispatch_simd([&]<class Target>(Target) {
      using B = Batch<float, Target>;
      constexpr Index block_size = std::min(8, PlanarGrid::size / B::size);
      for (Index node = 0; node < PlanarGrid::node_count; node += block_size * B::size) {
        const float* const center =
            input + node / PlanarGrid::size * row_stride + node % PlanarGrid::size;
        std::array<B, block_size> sums;
        sums.fill(0);
        for (int k = -radius; k <= radius; ++k) {
          const B weight = B::broadcast(weights[std::abs(k)]);
#pragma GCC unroll 8
          for (Index i = 0; i < block_size; ++i)
            sums[i].add_product(weight, B::load(center + k * tap_stride + i * B::size));
        }
#pragma GCC unroll 8
        for (Index i = 0; i < block_size; ++i) sums[i].store(output + node + i * B::size);
      }
    });
  }
};

/// Returns the mean of `values` and of its rotations by multiples of 2π / `order`, which is 1, 2
/// or 4.
inline GridValues symmetrize(GridValues values, int order) {
  constexpr int size = PlanarGrid::size;
  for (int node = 0; order >= 2 && node < PlanarGrid::node_count / 2; ++node) {
    float& opposite = values[PlanarGrid::node_count - 1 - node];
    opposite = values[node] = (values[node] + opposite) / 2;
  }
  for (int row = 0; order == 4 && row < size / 2; ++row) {
    for (int column = 0; column < size / 2; ++column) {
      const int node = column + size * row;
      const int rotated = size - 1 - row + size * column;
      values[PlanarGrid::node_count - 1 - node] = values[PlanarGrid::node_count - 1 - rotated] =
          values[rotated] = values[node] = (values[node] + values[rotated]) / 2;
    }
  }
  return values;
}

/// The choices of an estimate, as levels: the bandwidths along the two axes, the rotational
/// symmetry that is assumed, and which circular density is corrected.
struct Smoothing {
  static constexpr std::array max_levels{9, 9, 2, 1};

  std::array<int, 4> levels{};

  GridKernel make_kernel(double bandwidth_factor) const {
    const double min_bandwidth = 0.75 * bandwidth_factor;
    return {
        {min_bandwidth * std::exp2(levels[0] / 2.0), min_bandwidth * std::exp2(levels[1] / 2.0)}};
  }

  int get_symmetry_order() const { return 1 << levels[2]; }
  int get_base_index() const { return levels[3]; }
};

/// Selects a Smoothing by cross-validation.
class CorrectionSearch {
public:
  struct Base {
    GridValues expected;
    /// Penalized, and of all samples.
    double log_likelihood;
  };

  struct Result {
    Smoothing smoothing = {};
    double log_likelihood = -infinity;
  };

  GridValues observed;
  std::array<Base, 2> bases;
  double sample_count;
  /// The minor axis has dither, so it gets the widest kernel. The samples lie on a line, where any
  /// ripple of that noise would determine the curvature.
  bool is_dithered;

  /// Replaces `best` if `smoothing` is better, and returns whether it is.
  NISICA_LAZY bool try_smoothing(Smoothing smoothing, Result& best) const {
    if (is_dithered) smoothing.levels[1] = Smoothing::max_levels[1];
    const double log_likelihood =
        bases[smoothing.get_base_index()].log_likelihood + compute_gain(smoothing);
    if (!(log_likelihood > best.log_likelihood)) return false;
    best = {smoothing, log_likelihood};
    return true;
  }

  /// Tries a fine and a coarse kernel, with no symmetry and with the most; and the choice for
  /// real symbols under noise.
  NISICA_LAZY Result scan_levels() const {
    Result best;
    for (const int level : {1, 5}) {
      for (const int symmetry : {0, 2}) try_smoothing({{level, level, symmetry, 0}}, best);
    }
    try_smoothing({{0, Smoothing::max_levels[1], 0, 1}}, best);
    return best;
  }

  /// Changes one level at a time, until no such change is better.
  NISICA_LAZY Result search_locally(Result best) const {
    constexpr int level_count = Smoothing::max_levels.size();
    for (int index = 0, settled_count = 0; settled_count < level_count;
         index = (index + 1) % level_count) {
      const int start_level = best.smoothing.levels[index];
      for (const int step : {1, -1}) {
        Smoothing trial = best.smoothing;
        int& level = trial.levels[index];
        do level += step;
        while (level >= 0 && level <= Smoothing::max_levels[index] && try_smoothing(trial, best));
        if (best.smoothing.levels[index] != start_level) break;
      }
      settled_count = best.smoothing.levels[index] == start_level ? settled_count + 1 : 1;
    }
    return best;
  }

  struct Correction {
    SplineSurface log_ratio = {};
    /// The trace of the smoother: the sum over the samples of their fractions of their own counts.
    double degrees_of_freedom = 0;
  };

  /// The log-ratio for `result`, with its bandwidths times `bandwidth_factor`.
  NISICA_LAZY Correction make_correction(const Result& result, double bandwidth_factor) const {
    const GridKernel kernel = result.smoothing.make_kernel(bandwidth_factor);
    const int order = result.smoothing.get_symmetry_order();
    const GridValues smoothed = kernel.smooth(symmetrize(observed, order));
    GridValues values = kernel.smooth(bases[result.smoothing.get_base_index()].expected);
    using B = Batch<float>;
    B trace = 0;
    for (std::size_t node = 0; node < values.size(); node += B::size) {
      const B count = B::load(&smoothed[node]) + prior_count / order;
      log_unchecked(count / (B::load(&values[node]) + prior_count / order)).store(&values[node]);
      trace += B::load(&observed[node]) / count;
    }
    return {SplineSurface(values), trace.sum() * kernel.compute_own_count() / order};
  }

private:
  /// It is added to both counts under the kernel: Jeffreys's prior for a Poisson mean.
  static constexpr double prior_count = 0.5;

  /// The log-likelihood that the ratio adds, when each sample is left out of its own count.
  NISICA_LAZY double compute_gain(const Smoothing& smoothing) const {
    const GridKernel kernel = smoothing.make_kernel(1);
    const int order = smoothing.get_symmetry_order();
    const GridValues& expected = bases[smoothing.get_base_index()].expected;
    const GridValues smoothed = kernel.smooth(symmetrize(observed, order));
    const GridValues smoothed_expected = kernel.smooth(expected);
    const double own_count = kernel.compute_own_count() / order;
    const double prior = prior_count / order;
    return dispatch_simd([&]<class Target>(Target) {
      using B = Batch<float, Target>;
      B log_likelihood = 0;
      B added_count = 0;
      for (std::size_t node = 0; node < smoothed.size(); node += B::size) {
        const B inverse = 1 / (B::load(&smoothed_expected[node]) + prior);
        const B count = B::load(&smoothed[node]);
        const B ratio_of_others = (at_least(count - own_count, 0) + prior) * inverse;
        log_likelihood += B::load(&observed[node]) * log_unchecked(ratio_of_others);
        added_count += B::load(&expected[node]) * ((count + prior) * inverse - 1);
      }
      return log_likelihood.sum() - sample_count * std::log1p(added_count.sum() / sample_count);
    });
  }
};

} // namespace nisica::detail
