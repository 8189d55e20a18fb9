// A bounded function on the whole plane: a bicubic B-spline on a square grid, in coordinates that
// map each axis to an interval.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/marginal/planar/frame.hpp>
#include <nisica/simd/table_lookup.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace nisica::detail {

/// Node (i, j) has the index i + size · j.
struct PlanarGrid {
  static constexpr int size = 64;
  static constexpr int node_count = size * size;

  /// A fractional node index, and its first two derivatives.
  template <Number T>
  struct Coordinate {
    T position, rate, acceleration;
  };

  /// The position is linear in a / √(radius² + a²). The nodes are 0.08 apart at a = 0, and 0.14 at
  /// the corner of a square constellation.
  template <Number T>
  NISICA_INLINE static Coordinate<T> locate(T a) {
    constexpr double radius = 2.5;
    constexpr double center = (size - 1) / 2.0;
    constexpr double limit = 1000 * radius; // its position is below size − 1 in single precision
    const T clamped = at_most(select(a > -limit, a, T(-limit)), limit);
    const T inverse = 1 / sqrt(radius * radius + clamped * clamped);
    const T rate = ((center - 1e-3) * radius * radius) * inverse * inverse * inverse;
    return {center + (center - 1e-3) * clamped * inverse, rate,
            -3 * clamped * inverse * inverse * rate};
  }

  /// Divides `weight` bilinearly between the four nodes around the position (i, j).
  NISICA_INLINE static void add_sample(double* counts, double i, double j, double weight) {
    const auto column = static_cast<int>(i);
    const auto row = static_cast<int>(j);
    double* const node = counts + column + Index{size} * row;
    const double upper = weight * (j - row);
    const double lower = weight - upper;
    node[0] += lower - lower * (i - column);
    node[1] += lower * (i - column);
    node[size] += upper - upper * (i - column);
    node[size + 1] += upper * (i - column);
  }
};

class SplineSurface {
  /// The coefficients have a border of zeros, one node wide.
  static constexpr Index stride = PlanarGrid::size + 2;

public:
  /// The constant 0.
  SplineSurface() = default;

  /// `coefficients` has one value per node.
  explicit SplineSurface(std::span<const float> coefficients)
      : coefficients_(stride * stride + max_gather_overrun) {
    for (Index row = 0; row < PlanarGrid::size; ++row) {
      std::copy_n(coefficients.data() + row * PlanarGrid::size, PlanarGrid::size,
                  coefficients_.data() + (row + 1) * stride + 1);
    }
  }

  bool is_zero() const { return coefficients_.empty(); }

  float get_coefficient(int node) const {
    return coefficients_[(node / PlanarGrid::size + 1) * stride + node % PlanarGrid::size + 1];
  }

  /// No value exceeds this.
  double compute_upper_bound() const {
    return is_zero() ? 0 : *std::max_element(coefficients_.begin(), coefficients_.end());
  }

  /// Requires !is_zero().
  template <Number T>
  NISICA_INLINE PlanarJet<T> evaluate(T a, T b) const {
    const PlanarGrid::Coordinate<T> i = PlanarGrid::locate(a);
    const PlanarGrid::Coordinate<T> j = PlanarGrid::locate(b);
    const T column = round_small(i.position - 0.5);
    const T row = round_small(j.position - 0.5);
    const T offset = column + stride * row;
    std::array<T, 4> values, slopes, curvatures; // along a, in each of four rows
#pragma GCC unroll 4
    for (Index k = 0; k < 4; ++k) {
      const auto [value, slope, curvature] = evaluate_segment(
          gather_four(coefficients_.data() + k * stride, offset), i.position - column);
      values[k] = value, slopes[k] = slope, curvatures[k] = curvature;
    }
    const T t = j.position - row;
    const auto [f, f_j, f_jj] = evaluate_segment(values, t);
    const std::array<T, 3> f_i = evaluate_segment(slopes, t);
    return {f,
            f_i[0] * i.rate,
            f_j * j.rate,
            evaluate_segment(curvatures, t)[0] * i.rate * i.rate + f_i[0] * i.acceleration,
            f_i[1] * i.rate * j.rate,
            f_jj * j.rate * j.rate + f_j * j.acceleration};
  }

private:
  /// A uniform cubic B-spline with the coefficients `c`, and two derivatives, at t in [0, 1].
  template <Number T>
  NISICA_INLINE static std::array<T, 3> evaluate_segment(const std::array<T, 4>& c, T t) {
    const T first = 0.5 * (c[2] - c[0]);
    const T second = c[0] + c[2] - 2 * c[1];
    const T cubic = (c[3] - c[0] - 3 * (c[2] - c[1])) * t;
    return {c[1] + (1.0 / 6) * second + t * (first + t * (0.5 * second + (1.0 / 6) * cubic)),
            first + t * (second + 0.5 * cubic), second + cubic};
  }

  std::vector<float> coefficients_;
};

} // namespace nisica::detail
