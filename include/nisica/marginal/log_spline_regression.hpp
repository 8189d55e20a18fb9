// Fits a log-density to a histogram by Poisson regression on cubic B-splines, with a penalty on the
// coefficients' third differences (Eilers and Marx, Statistical Science 11, 1996, section 8).
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/linalg/banded.hpp>
#include <nisica/marginal/log_spline_histogram.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <span>
#include <utility>

namespace nisica::detail {

inline constexpr int max_spline_intervals = 61;

using SplineCoefficients = std::array<double, max_spline_intervals + 3>;

/// Equally spaced knots in u. Beyond them the spline is linear.
struct SplineKnots {
  double first = 0;
  double spacing = 1;
  int interval_count = 0;

  bool operator==(const SplineKnots&) const = default;
  double last() const { return first + spacing * interval_count; }
};

/// Returns knots that cover the histogram's `range` with a margin of 15% on each side, within
/// |u| ≤ 5. They are `previous` if its margins are close to that.
inline SplineKnots select_knots(const BinRange& range, const SplineKnots& previous,
                                int min_interval_count) {
  constexpr double limit = 5;
  constexpr double max_spacing = 0.17;
  constexpr double min_spacing = 3 * AsinhGrid::width;
  const double lower = std::clamp(get_asinh_grid().u[range.first], -limit, limit - 1);
  const double upper = std::clamp(get_asinh_grid().u[range.last], 1 - limit, limit);
  const double margin = std::clamp(0.15 * (upper - lower), 2 * min_spacing, 0.5);
  const double first = std::max(lower - margin, -limit);
  const double last = std::min(upper + margin, limit);
  if (previous.interval_count > 0 && std::abs(previous.first - first) < 0.6 * margin &&
      std::abs(previous.last() - last) < 0.6 * margin) {
    return previous;
  }
  const double spacing = std::clamp((last - first) / min_interval_count, min_spacing, max_spacing);
  const int count =
      std::min(static_cast<int>(std::lround((last - first) / spacing)), max_spline_intervals);
  return {first, (last - first) / count, count};
}

struct SplineFit {
  /// Of log(N · scale · p(y)), as a function of u.
  SplineCoefficients coefficients{};
  /// The penalty's weight is 10^(penalty_level / 2).
  int penalty_level = 0;
  /// The trace of the hat matrix.
  double degrees_of_freedom = 0;
  /// The Poisson deviance, up to a constant of the histogram.
  double deviance = infinity;
};

/// Returns the quasi-interpolant of `function(u)`, whose error is of fourth order in the spacing.
template <class Function>
SplineCoefficients interpolate_spline(const SplineKnots& knots, const Function& function) {
  const auto evaluate = [&](int knot) { return function(knots.first + knot * knots.spacing); };
  SplineCoefficients coefficients{};
  for (int j = 0; j < knots.interval_count + 3; ++j)
    coefficients[j] = (8 * evaluate(j - 1) - evaluate(j - 2) - evaluate(j)) / 6;
  return coefficients;
}

/// Returns the coefficients for which u is Gaussian with the mean and variance of the histogram.
inline SplineCoefficients make_gaussian_start(std::span<const double> counts,
                                              const SplineKnots& knots) {
  std::array<double, 3> sums{};
  for (std::size_t bin = 0; bin < counts.size(); ++bin) {
    const double u = get_asinh_grid().u[bin];
    sums = {sums[0] + counts[bin], sums[1] + counts[bin] * u, sums[2] + counts[bin] * u * u};
  }
  const double mean = sums[1] / sums[0];
  const double variance = sums[2] / sums[0] - mean * mean + knots.spacing * knots.spacing;
  const double log_peak = std::log(sums[0] / std::sqrt(2 * std::numbers::pi * variance));
  SplineCoefficients coefficients{};
  for (int j = 0; j < knots.interval_count + 3; ++j) {
    const double u = knots.first + (j - 1) * knots.spacing;
    coefficients[j] = log_peak - (u - mean) * (u - mean) / (2 * variance) - std::abs(u);
  }
  return coefficients;
}

/// The regression problem of one histogram.
class SplineRegression {
  using Band = std::array<BandColumn, max_spline_intervals + 3>;
  using BinValues = std::array<double, AsinhGrid::bin_count + 16>;

public:
  /// If `is_nonnegative`, the variable's support starts in the middle of the central bin.
  SplineRegression(std::span<const double> counts, const BinRange& range, const SplineKnots& knots,
                   bool is_nonnegative = false)
      : size_(static_cast<std::size_t>(knots.interval_count) + 3) {
    const AsinhGrid& grid = get_asinh_grid();
    // The empty bins beyond the knots penalize mass in the tails. They are merged in groups.
    constexpr std::size_t group_size = 8;
    std::size_t first = range.first;
    std::size_t last = range.last;
    while (grid.u[first] > knots.first) --first;
    while (grid.u[last] < knots.last()) ++last;
    for (std::size_t bin = is_nonnegative ? AsinhGrid::center : 0; bin < counts.size(); ++bin) {
      const std::size_t distance = bin < first ? first - bin : bin - std::min(bin, last);
      if (distance > 0 && distance % group_size != group_size / 2) continue;
      const double position = (grid.u[bin] - knots.first) / knots.spacing;
      const int interval = std::clamp(static_cast<int>(position), 0, knots.interval_count - 1);
      basis_[bin_count_] = evaluate_basis(position - interval);
      intervals_[bin_count_] = static_cast<unsigned char>(interval);
      counts_[bin_count_] = counts[bin];
      offsets_[bin_count_++] = grid.log_width[bin] + (distance > 0 ? std::log(group_size) : 0);
    }
    if (is_nonnegative) offsets_[0] -= std::numbers::ln2;
    constexpr BandColumn difference{-1, 3, -3, 1};
    for (std::size_t j = 0; j + 3 < size_; ++j) add_outer_product(&penalty_[j], difference, 1);
  }

  /// Maximizes the penalized likelihood by damped Newton steps from `start`.
  SplineFit solve(const SplineCoefficients& start, int penalty_level) const {
    constexpr int max_iterations = 50;
    const double penalty = get_penalty(penalty_level);
    SplineFit fit{start, penalty_level};
    BinValues means{};
    double objective = evaluate(fit, penalty, means);
    for (int iteration = 0; iteration < max_iterations; ++iteration) {
      BinValues residuals;
      for (std::size_t bin = 0; bin < bin_count_; ++bin) residuals[bin] = counts_[bin] - means[bin];
      SplineCoefficients descent{}; // minus half the objective's gradient
      Band information{};
      accumulate_normal_equations(means, residuals, information, descent);
      for (std::size_t j = 0; j + 3 < size_; ++j) {
        const double penalty_gradient = penalty * compute_third_difference(fit.coefficients, j);
        descent[j] += penalty_gradient;
        descent[j + 1] -= 3 * penalty_gradient;
        descent[j + 2] += 3 * penalty_gradient;
        descent[j + 3] -= penalty_gradient;
      }
      Band factor = information;
      if (!factorize_penalized(factor, penalty)) break;
      SplineCoefficients step = descent;
      solve_banded({factor.data(), size_}, step);
      double decrement = 0;
      for (std::size_t j = 0; j < size_; ++j) decrement += step[j] * descent[j];
      const bool has_decreased = search_line(fit, objective, step, penalty, means);
      if (has_decreased && decrement > 0.02 && iteration + 1 < max_iterations) continue;
      fit.degrees_of_freedom =
          compute_banded_trace({factor.data(), size_}, {information.data(), size_});
      break;
    }
    return fit;
  }

private:
  static double get_penalty(int penalty_level) { return std::pow(10.0, penalty_level / 2.0); }

  /// The four uniform cubic B-splines of an interval at t, continued linearly outside [0, 1].
  static BandColumn evaluate_basis(double t) {
    if (t < 0) return {1.0 / 6 - t / 2, 2.0 / 3, 1.0 / 6 + t / 2, 0};
    if (t > 1) return {0, 1.0 / 6 - (t - 1) / 2, 2.0 / 3, 1.0 / 6 + (t - 1) / 2};
    const double s = 1 - t;
    return {s * s * s * (1.0 / 6), 2.0 / 3 - t * t * (1 - t / 2), 2.0 / 3 - s * s * (1 - s / 2),
            t * t * t * (1.0 / 6)};
  }

  static double compute_third_difference(const SplineCoefficients& c, std::size_t j) {
    return c[j + 3] - c[j] - 3 * (c[j + 2] - c[j + 1]);
  }

  NISICA_INLINE static void add_outer_product(BandColumn* columns, BandColumn b, double weight) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 4; ++i) {
#pragma GCC unroll 4
      for (std::size_t k = i; k < 4; ++k) columns[i][k - i] += weight * b[i] * b[k];
    }
  }

  /// Adds Bᵀ diag(weights) B to `matrix` and Bᵀ responses to `vector`, for the basis matrix B.
  void accumulate_normal_equations(const BinValues& weights, const BinValues& responses,
                                   Band& matrix, SplineCoefficients& vector) const {
    for (std::size_t bin = 0; bin < bin_count_;) {
      const std::size_t interval = intervals_[bin];
      std::array<BandColumn, 4> block{};
      BandColumn segment{};
      for (; bin < bin_count_ && intervals_[bin] == interval; ++bin) {
        add_outer_product(block.data(), basis_[bin], weights[bin]);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < 4; ++i) segment[i] += responses[bin] * basis_[bin][i];
      }
#pragma GCC unroll 4
      for (std::size_t i = 0; i < 4; ++i) {
        vector[interval + i] += segment[i];
#pragma GCC unroll 4
        for (std::size_t k = 0; k < 4; ++k) matrix[interval + i][k] += block[i][k];
      }
    }
  }

  /// Adds the penalty's Hessian to `matrix`, and factorizes the sum. The ridge keeps it positive
  /// definite if the samples occupy fewer than three bins.
  bool factorize_penalized(Band& matrix, double penalty) const {
    for (std::size_t j = 0; j < size_; ++j) {
      for (std::size_t k = 0; k < 4; ++k) matrix[j][k] += penalty * penalty_[j][k];
      matrix[j][0] += 1e-12 * matrix[j][0] + 1e-9;
    }
    return factorize_banded({matrix.data(), size_});
  }

  /// Sets `fit.deviance` and the expected counts `means`, and returns the penalized deviance.
  double evaluate(SplineFit& fit, double penalty, BinValues& means) const {
    double log_likelihood = 0;
    for (std::size_t bin = 0; bin < bin_count_; ++bin) {
      const double* c = &fit.coefficients[intervals_[bin]];
      const BandColumn& b = basis_[bin];
      means[bin] = offsets_[bin] + (b[0] * c[0] + b[1] * c[1]) + (b[2] * c[2] + b[3] * c[3]);
      log_likelihood += counts_[bin] * means[bin];
    }
    std::fill_n(&means[bin_count_], Batch<double>::size, -infinity);
    Batch<double> total = 0;
    for (std::size_t bin = 0; bin < bin_count_; bin += Batch<double>::size) {
      // The lower limit avoids subnormal numbers.
      const Batch<double> mean =
          exp_unchecked(at_most(at_least(Batch<double>::load(&means[bin]), -200), 200));
      mean.store(&means[bin]);
      total += mean;
    }
    fit.deviance = 2 * (total.sum() - log_likelihood);
    double roughness = 0;
    for (std::size_t j = 0; j + 3 < size_; ++j)
      roughness += std::pow(compute_third_difference(fit.coefficients, j), 2);
    return fit.deviance + penalty * roughness;
  }

  /// Moves `fit` by the first of step, step/2, ... that decreases `objective`, if there is one.
  bool search_line(SplineFit& fit, double& objective, const SplineCoefficients& step,
                   double penalty, BinValues& means) const {
    SplineFit trial = fit;
    for (int halvings = 0; halvings < 24; ++halvings) {
      const double step_size = std::ldexp(1.0, -halvings);
      for (std::size_t j = 0; j < size_; ++j)
        trial.coefficients[j] = fit.coefficients[j] + step_size * step[j];
      const double value = evaluate(trial, penalty, means);
      if (value <= objective + 1e-13 * std::abs(objective)) {
        fit = trial;
        objective = value;
        return true;
      }
    }
    return false;
  }

  std::size_t size_; // the coefficient count
  std::size_t bin_count_ = 0;
  std::array<BandColumn, AsinhGrid::bin_count> basis_{};
  std::array<unsigned char, AsinhGrid::bin_count> intervals_{};
  BinValues counts_{};
  BinValues offsets_{};
  Band penalty_{};
};

/// Selects the penalty level that minimizes deviance + `complexity_cost` · degrees of freedom.
struct PenaltySearch {
  static constexpr int max_level = 8;

  const SplineRegression& regression;
  double complexity_cost;
  int min_level;

  double compute_criterion(const SplineFit& fit) const {
    return fit.deviance + complexity_cost * fit.degrees_of_freedom;
  }

  /// Returns the nearest local minimum of the criterion. A change must lower it by `min_decrease`,
  /// so that nearly equal histograms do not alternate between two levels.
  SplineFit search_locally(SplineFit best, double min_decrease) const {
    const int start_level = best.penalty_level;
    for (const int direction : {-1, 1}) {
      for (int level = start_level + direction; level >= min_level && level <= max_level;
           level += direction) {
        const SplineFit fit = regression.solve(best.coefficients, level);
        if (!(compute_criterion(fit) < compute_criterion(best) - min_decrease)) break;
        best = fit;
      }
      if (best.penalty_level != start_level) break;
    }
    return best;
  }

  /// Scans every second level, from the smoothest, and then refines the best.
  SplineFit search_globally(const SplineCoefficients& start) const {
    SplineFit fit = regression.solve(start, max_level);
    SplineFit best = fit;
    for (int level = max_level - 2; level >= min_level; level -= 2) {
      fit = regression.solve(fit.coefficients, level);
      if (compute_criterion(fit) < compute_criterion(best)) best = fit;
    }
    return search_locally(best, 0);
  }
};

/// Returns the fit of `regression`, for `counts` that sum to `sample_count`. `warm_start` is null,
/// or an earlier result for the same `knots`. The result's coefficients do not include the count.
inline SplineFit fit_spline(const SplineRegression& regression, std::span<const double> counts,
                            const SplineKnots& knots, double complexity_cost, double sample_count,
                            const SplineFit* warm_start) {
  // A minimum weight proportional to the sample count bounds the curvature at ties and edges.
  const int min_level =
      static_cast<int>(std::clamp(2 * std::log10(sample_count * 1e-6), -4.0, 8.0));
  const PenaltySearch search{regression, complexity_cost, min_level};
  const double log_count = std::log(sample_count);
  SplineFit fit;
  if (warm_start != nullptr) {
    fit = *warm_start;
    for (double& coefficient : fit.coefficients) coefficient += log_count;
    fit = search.search_locally(
        regression.solve(fit.coefficients, std::max(fit.penalty_level, min_level)), 0.5);
  } else {
    fit = search.search_globally(make_gaussian_start(counts, knots));
  }
  for (double& coefficient : fit.coefficients) coefficient -= log_count;
  return fit;
}

inline void check_spline_options(const char* type_name, double complexity_cost, double min_scale) {
  for (const auto& [name, value] :
       {std::pair{"complexity_cost", complexity_cost}, {"min_scale", min_scale}}) {
    check_argument(value >= 0 && std::isfinite(value), type_name, ": ", name, " = ", value,
                   " must be finite and at least 0");
  }
}

} // namespace nisica::detail
