// The Gabor function: a plane wave multiplied by a Gaussian envelope.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>

#include <cmath>
#include <numbers>

namespace nisica {

/// amplitude · exp(−u² / 2 width² − v² / 2 length²) · cos(2π frequency u + phase), where (u, v) is
/// the offset from the center, rotated so that u is along the wave vector (Jones and Palmer 1987).
/// Lengths are in pixels, and angles in radians.
struct Gabor {
  /// The center's column and row.
  double x = 0;
  double y = 0;
  /// The angle of the wave vector, from the x axis toward y. At 0 the stripes are vertical.
  double orientation = 0;
  /// In cycles per pixel.
  double frequency = 0;
  double phase = 0;
  /// The envelope's standard deviations along u and v.
  double width = 1;
  double length = 1;
  double amplitude = 1;

  /// Returns the envelope's aspect ratio, length / width.
  double elongation() const { return length / width; }

  /// Returns the function's value at the point (col, row).
  double operator()(double col, double row) const;

  /// Returns the rows × cols values at integer coordinates, in row-major order. Throws InvalidInput
  /// unless both extents are positive.
  Vector<double> patch(Index rows, Index cols) const {
    detail::check_argument(rows > 0 && cols > 0, "Gabor::patch: rows x cols = ", rows, " x ", cols,
                           " must be positive");
    Vector<double> values(rows * cols);
    for (Index row = 0; row < rows; ++row) {
      for (Index col = 0; col < cols; ++col)
        values(row * cols + col) = (*this)(static_cast<double>(col), static_cast<double>(row));
    }
    return values;
  }
};

namespace detail {

/// A point in the rotated frame of a Gabor function, and the cosine's argument there.
struct GaborCoordinates {
  double u;
  double v;
  double carrier_phase;
};

inline GaborCoordinates compute_gabor_coordinates(const Gabor& gabor, double col, double row) {
  const double cos = std::cos(gabor.orientation);
  const double sin = std::sin(gabor.orientation);
  const double u = (col - gabor.x) * cos + (row - gabor.y) * sin;
  const double v = (row - gabor.y) * cos - (col - gabor.x) * sin;
  return {u, v, 2 * std::numbers::pi * gabor.frequency * u + gabor.phase};
}

} // namespace detail

inline double Gabor::operator()(double col, double row) const {
  const detail::GaborCoordinates point = detail::compute_gabor_coordinates(*this, col, row);
  const double u = point.u / width;
  const double v = point.v / length;
  return amplitude * std::exp(-(u * u + v * v) / 2) * std::cos(point.carrier_phase);
}

/// Returns the angle between the stripes of `a` and `b`, in [0, π/2].
inline double orientation_difference(const Gabor& a, const Gabor& b) {
  return std::abs(std::remainder(a.orientation - b.orientation, std::numbers::pi));
}

/// Returns the absolute difference of the carrier phases of `a` and `b` at the midpoint of their
/// centers, in [0, π]. Quadrature is π/2.
inline double phase_difference(const Gabor& a, const Gabor& b) {
  const auto compute_midpoint_phase = [&](const Gabor& gabor) {
    return detail::compute_gabor_coordinates(gabor, (a.x + b.x) / 2, (a.y + b.y) / 2).carrier_phase;
  };
  // Rotating the wave vector by π and negating the phase gives the same function.
  const double sign = std::cos(a.orientation - b.orientation) < 0 ? -1 : 1;
  return std::abs(std::remainder(compute_midpoint_phase(a) - sign * compute_midpoint_phase(b),
                                 2 * std::numbers::pi));
}

} // namespace nisica
