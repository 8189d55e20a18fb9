// Each elliptical density as a finite mixture of Gaussians that differ only in scale. Adding
// Gaussian noise to such a mixture gives another.
#pragma once

#include <nisica/density/symmetrized.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace nisica::detail {

struct ScaleDistribution {
  /// The number of points that stand for a continuous distribution. More gain under 0.01 dB.
  static constexpr int point_count = 12;

  struct Point {
    double scale;
    /// Includes the weight of the term in its mixture.
    double weight;
  };
  std::vector<Point> points;

  double compute_total_weight() const {
    double sum = 0;
    for (const Point& point : points) sum += point.weight;
    return sum;
  }

  /// Returns the geometric means in at most point_count bins of equal width in log scale.
  NISICA_COLD ScaleDistribution merge_into_bins() const {
    const auto [low, high] = std::ranges::minmax(points, {}, &Point::scale);
    const double width = std::log(2 * high.scale / low.scale) / point_count;
    std::vector<Point> bins(point_count, Point{0, 0});
    for (const auto [scale, weight] : points) {
      Point& bin = bins[static_cast<std::size_t>(std::log(scale / low.scale) / width)];
      bin = {bin.scale + weight * std::log(scale), bin.weight + weight};
    }
    std::erase_if(bins, [](const Point& bin) { return bin.weight == 0; });
    for (Point& bin : bins) bin.scale = std::exp(bin.scale / bin.weight);
    return {bins};
  }
};

inline ScaleDistribution discretize_scales(const GaussianProfile& /*profile*/) {
  return {{{1, 1}}};
}

inline ScaleDistribution discretize_scales(const ScaleMixtureProfile& profile) {
  ScaleDistribution result;
  for (std::size_t j = 0; j < profile.get_scales().size(); ++j)
    result.points.push_back({profile.get_scales()[j], profile.get_weights()[j]});
  return result;
}

/// The trapezoidal rule for t = log scale, whose log-density is −(ν / 2)(t + exp(−t) − 1) relative
/// to its mode. The range is where that exceeds −9, up to a scale of e⁹.
NISICA_COLD inline ScaleDistribution discretize_scales(const StudentTProfile& profile) {
  constexpr double limit = 9;
  const auto compute_log_density = [&](double t) {
    return -profile.get_degrees_of_freedom() / 2 * (t + std::expm1(-t));
  };
  const auto find_end = [&](double t) {
    while (compute_log_density(t) < -limit) t *= 0.98;
    return t;
  };
  const double low = find_end(-limit);
  const double step = (find_end(limit) - low) / (ScaleDistribution::point_count - 1);
  ScaleDistribution result;
  for (int j = 0; j < ScaleDistribution::point_count; ++j) {
    const double t = low + j * step;
    result.points.push_back({std::exp(t), std::exp(compute_log_density(t))});
  }
  const double total_weight = result.compute_total_weight();
  for (ScaleDistribution::Point& point : result.points) point.weight /= total_weight;
  return result;
}

/// Σ weight · N(mean, scale · scatter), over the points of `scales`.
struct ScaleMixtureTerm {
  Vector<double> mean;
  Matrix<double> scatter;
  ScaleDistribution scales;
};

template <RadialProfile Profile>
std::vector<ScaleMixtureTerm> list_terms(const Elliptical<Profile>& density) {
  return {{density.mean(), density.scatter(), discretize_scales(density.get_parameters().profile)}};
}

/// Omits whatever has no weight.
template <RadialProfile Profile>
std::vector<ScaleMixtureTerm> list_terms(const Mixture<Elliptical<Profile>>& mixture) {
  std::vector<ScaleMixtureTerm> terms;
  for (std::size_t k = 0; k < mixture.weights().size(); ++k) {
    if (mixture.weights()[k] == 0) continue;
    terms.push_back(std::move(list_terms(mixture.components()[k]).front()));
    for (ScaleDistribution::Point& point : terms.back().scales.points)
      point.weight *= mixture.weights()[k];
  }
  return terms;
}

template <class D>
concept EllipticalPrior = requires(const D& density) { list_terms(density); };

} // namespace nisica::detail
