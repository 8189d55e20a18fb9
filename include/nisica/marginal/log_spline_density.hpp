// A normalized density whose logarithm is a piecewise cubic in u = asinh((y − location) / scale).
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/marginal/log_spline_histogram.hpp>
#include <nisica/marginal/log_spline_regression.hpp>
#include <nisica/simd/table_lookup.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

namespace nisica::detail {

/// Segment 0 is the left tail, segments 1 to K are the knots' intervals, and segment K + 1 is the
/// right tail. Each holds log(scale · p) as a polynomial in t, which is −1/2 and 1/2 at the
/// segment's knots. The tails are linear in u, and so are power laws in y.
class SplineDensity {
  using Polynomial = std::array<double, 4>;

public:
  /// Each tail's probability decays at least as fast as |y| to the minus this power.
  static constexpr double min_tail_index = 0.25;

  template <Number T>
  struct Derivatives {
    T log_density;
    T score;
    T slope;
  };

  /// Normalizes the B-spline with the given `coefficients`.
  SplineDensity(const AsinhFrame& frame, const SplineKnots& knots,
                const SplineCoefficients& coefficients)
      : frame_(frame), knots_(knots), log_scale_(std::log(frame.scale)) {
    const auto count = static_cast<std::size_t>(knots.interval_count);
    std::array<Polynomial, max_spline_intervals + 2> segments{};
    double peak = -infinity;
    for (std::size_t j = 0; j < count; ++j) {
      const double* c = &coefficients[j];
      segments[j + 1] = {(c[0] + c[3] + 23 * (c[1] + c[2])) / 48,
                         (c[3] - c[0] + 5 * (c[2] - c[1])) / 8, (c[0] + c[3] - c[1] - c[2]) / 4,
                         (c[3] - c[0] - 3 * (c[2] - c[1])) / 6};
      peak = std::max(peak, segments[j + 1][0]);
    }
    const auto make_tail = [&](const Polynomial& neighbor, double side) {
      const double rate = std::max(-side * evaluate_derivative(neighbor, side / 2),
                                   (1 + min_tail_index) * knots.spacing);
      return Polynomial{evaluate_value(neighbor, side / 2) - rate / 2, -side * rate, 0, 0};
    };
    segments[0] = make_tail(segments[1], -1);
    segments[count + 1] = make_tail(segments[count], 1);
    const auto store_segments = [&](double log_divisor) {
      for (std::size_t j = 0; j <= count + 1; ++j) {
        segments[j][0] -= log_divisor;
        table_.set_row(static_cast<int>(j), segments[j]);
      }
    };
    store_segments(peak);
    double total = 0;
    for (int j = 0; j <= get_last_segment(); ++j) total += masses_[j] = compute_mass(j);
    for (double& mass : masses_) mass /= total;
    store_segments(std::log(total));
  }

  const AsinhFrame& frame() const { return frame_; }
  const SplineKnots& knots() const { return knots_; }

  /// The constants of the per-sample formulas. A loop over a local copy keeps them in registers.
  class Evaluator {
  public:
    explicit Evaluator(const SplineDensity& density)
        : frame_(density.frame_), knots_(density.knots_), log_scale_(density.log_scale_),
          table_(density.table_) {}

    /// The segment index plus t, and dt/dy.
    template <Number T>
    NISICA_INLINE std::array<T, 2> locate(T y) const {
      const AsinhValue<T> value = frame_.transform(y);
      return {value.u * (1 / knots_.spacing) + (0.5 - knots_.first / knots_.spacing),
              (1 / (frame_.scale * knots_.spacing)) / value.cosh_u};
    }

    /// With f(t) = log p: ψ = −f′ dt/dy, and ψ′ = (f′ spacing tanh u − f″) (dt/dy)². `position` and
    /// `rate` are the result of locate(y).
    template <Number T>
    NISICA_INLINE Derivatives<T> evaluate(T y, T position, T rate) const {
      const auto [segment, c] = table_.find_nearest(position, knots_.interval_count + 1);
      const T t = position - segment;
      const T first = evaluate_derivative(c, t);
      const T second = 6 * c[3] * t + 2 * c[2];
      const T tanh_term = (y - frame_.location) * rate * (knots_.spacing * knots_.spacing);
      return {evaluate_value(c, t) - log_scale_, -first * rate,
              (first * tanh_term - second) * rate * rate};
    }

  private:
    AsinhFrame frame_;
    SplineKnots knots_;
    double log_scale_;
    const LookupTable<max_spline_intervals + 2>& table_;
  };

  template <Number T>
  NISICA_INLINE Derivatives<T> evaluate(T y) const {
    const Evaluator evaluator(*this);
    const auto [position, rate] = evaluator.locate(y);
    return evaluator.evaluate(y, position, rate);
  }

  /// Returns log p(y), given the u of y.
  double evaluate_at_u(double u) const {
    const double position = (u - knots_.first) / knots_.spacing + 0.5;
    const auto [segment, c] = table_.find_nearest(position, get_last_segment());
    return evaluate_value(c, position - segment) - log_scale_;
  }

  /// Calls `visit(y, weight)` for each node of a quadrature rule for the mean, from the first knot.
  void visit_nodes(FunctionRef<void(double y, double weight)> visit) const {
    for (int j = 1; j <= get_last_segment(); ++j) {
      visit_nodes(j, -0.5, 1, [&](const Polynomial& /*c*/, double t, double weight) {
        visit(frame_.location + frame_.scale * std::sinh(compute_u(j, t)), weight);
      });
    }
  }

  /// Returns P(Y ≤ y) if `side` is −1, and P(Y > y) if it is 1.
  double compute_tail_probability(double y, int side) const {
    if (std::isnan(y)) return y;
    const double position = (frame_.transform(y).u - knots_.first) / knots_.spacing + 0.5;
    const auto segment = static_cast<int>(table_.find_nearest(position, get_last_segment()).row);
    double probability = compute_partial_mass(segment, position - segment, side);
    for (int j = segment + side; j >= 0 && j <= get_last_segment(); j += side)
      probability += masses_[j];
    return std::min(probability, 1.0);
  }

  /// Returns the y at which compute_tail_probability(y, side) = `probability`, for a probability in
  /// (0, 1/2], by Newton's method on the logarithm of the mass, safeguarded by bisection.
  double compute_quantile(double probability, int side) const {
    int segment = side < 0 ? 0 : get_last_segment();
    for (; probability > masses_[segment]; segment -= side) probability -= masses_[segment];
    double inner = -0.5 * side;
    double outer = is_tail(segment, side) ? side * 600 / knots_.spacing : 0.5 * side;
    if (is_tail(segment, -side)) inner = -side * 600 / knots_.spacing;
    double t = 0;
    for (int iteration = 0; iteration < 100; ++iteration) {
      const double mass = compute_partial_mass(segment, t, side);
      const double residual = std::log(mass / probability);
      if (std::abs(residual) < 1e-12) break;
      (residual > 0 ? inner : outer) = t;
      t += side * residual * mass / compute_integrand(table_.get_row(segment), segment, t);
      if (!((t - inner) * (t - outer) < 0)) t = (inner + outer) / 2;
    }
    return frame_.location + frame_.scale * std::sinh(compute_u(segment, t));
  }

  /// Returns −E log p.
  double compute_entropy() const {
    return log_scale_ - compute_expectation([](const Polynomial& c, double t, double /*u*/) {
             return evaluate_value(c, t);
           });
  }

  /// Returns E ψ².
  double compute_fisher_information() const {
    return compute_expectation([&](const Polynomial& c, double t, double u) {
      return std::pow(evaluate_derivative(c, t) / (knots_.spacing * frame_.scale * std::cosh(u)),
                      2);
    });
  }

private:
  template <Number T>
  NISICA_INLINE static T evaluate_value(const std::array<T, 4>& c, T t) {
    return ((c[3] * t + c[2]) * t + c[1]) * t + c[0];
  }

  template <Number T>
  NISICA_INLINE static T evaluate_derivative(const std::array<T, 4>& c, T t) {
    return (3 * c[3] * t + 2 * c[2]) * t + c[1];
  }

  int get_last_segment() const { return knots_.interval_count + 1; }
  bool is_tail(int segment, int side) const {
    return segment == (side < 0 ? 0 : get_last_segment());
  }
  double compute_u(int segment, double t) const {
    return knots_.first + knots_.spacing * (segment + t - 0.5);
  }

  /// The density of t: p(y) dy/dt.
  double compute_integrand(const Polynomial& c, int segment, double t) const {
    const double f = evaluate_value(c, t);
    const double u = compute_u(segment, t);
    return knots_.spacing / 2 * (std::exp(f + u) + std::exp(f - u));
  }

  /// Calls `visit(c, t, weight)` for each node of a quadrature rule whose weights include the
  /// density of t, from `t` to the segment's end on the given `side`. Gauss-Legendre rules of 8
  /// points cover subintervals in which the exponent changes by a few units.
  template <class Visit>
  void visit_nodes(int segment, double t, int side, const Visit& visit) const {
    constexpr std::array nodes{0.1834346424956498, 0.5255324099163290, 0.7966664774136267,
                               0.9602898564975363};
    constexpr std::array weights{0.3626837833783620, 0.3137066458778873, 0.2223810344533745,
                                 0.1012285362903763};
    const Polynomial c = table_.get_row(segment);
    const double length =
        is_tail(segment, side) ? 36 / (std::abs(c[1]) - knots_.spacing) : std::abs(0.5 * side - t);
    const double rate = std::abs(c[1]) + std::abs(c[2]) + std::abs(c[3]) + knots_.spacing;
    const bool is_negligible = c[0] + rate + std::abs(compute_u(segment, t)) < -100;
    const int piece_count =
        is_negligible ? 1 : static_cast<int>(std::min(length * rate / 6, 99.0)) + 1;
    const double half_width = length / (2 * piece_count);
    for (int piece = 0; piece < piece_count; ++piece) {
      for (std::size_t k = 0; k < 8; ++k) {
        const double offset = 2 * piece + 1 + (k < 4 ? nodes[k] : -nodes[k - 4]);
        const double node = t + side * half_width * offset;
        visit(c, node, half_width * weights[k % 4] * compute_integrand(c, segment, node));
      }
    }
  }

  /// Returns the integral of function(c, t, u) times the density of t, over the same interval.
  template <class Function>
  double integrate(int segment, double t, int side, const Function& function) const {
    double sum = 0;
    visit_nodes(segment, t, side, [&](const Polynomial& c, double node, double weight) {
      sum += weight * function(c, node, compute_u(segment, node));
    });
    return sum;
  }

  /// Returns the probability from `t` to the segment's end on the given `side`.
  double compute_partial_mass(int segment, double t, int side) const {
    if (is_tail(segment, -side)) return masses_[segment] - compute_tail_mass(segment, t, -side);
    if (is_tail(segment, side)) return compute_tail_mass(segment, t, side);
    return integrate(segment, t, side, [](const Polynomial&, double, double) { return 1.0; });
  }

  double compute_tail_mass(int segment, double t, int side) const {
    const Polynomial c = table_.get_row(segment);
    const double rate = std::abs(c[1]) / knots_.spacing;
    const double f = evaluate_value(c, t);
    const double u = side * compute_u(segment, t);
    return (std::exp(f + u) / (rate - 1) + std::exp(f - u) / (rate + 1)) / 2;
  }

  double compute_mass(int segment) const {
    const int side = segment == 0 ? -1 : 1;
    return compute_partial_mass(segment, -0.5 * side, side);
  }

  template <class Function>
  double compute_expectation(const Function& function) const {
    double sum = integrate(0, 0.5, -1, function);
    for (int j = 1; j <= get_last_segment(); ++j) sum += integrate(j, -0.5, 1, function);
    return sum;
  }

  AsinhFrame frame_;
  SplineKnots knots_;
  double log_scale_;
  LookupTable<max_spline_intervals + 2> table_;
  std::array<double, max_spline_intervals + 2> masses_{};
};

} // namespace nisica::detail
