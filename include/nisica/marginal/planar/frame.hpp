// The affine map that standardizes a complex variable, and the derivatives of a function on the
// plane.
#pragma once

#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <span>

namespace nisica::detail {

/// A function of (a, b), and its partial derivatives up to the second order.
template <Number T>
struct PlanarJet {
  T value, a, b, aa, ab, bb;

  NISICA_INLINE PlanarJet operator+(const PlanarJet& other) const {
    return {value + other.value, a + other.a,   b + other.b,
            aa + other.aa,       ab + other.ab, bb + other.bb};
  }
};

/// log p(y), ψ = −∂ log p / ∂ Re y − i ∂ log p / ∂ Im y, the real ∂ψ/∂y, and ∂ψ/∂ȳ.
template <ComplexNumber Z>
struct ComplexDerivatives {
  PartOf<Z> log_density;
  Z score;
  PartOf<Z> slope;
  Z conjugate_slope;
};

/// y = location + direction · (a · major_scale + i b · minor_scale).
///
/// It is fitted as the location and scatter of a Student-t distribution, by iterated reweighting.
/// Unlike the covariance, that exists for any tails; and unlike the spatial median, it is unique
/// for two clusters.
struct PlanarFrame {
  Complex location = 0;
  Complex direction = 1;
  /// These suit a circular variable of unit variance.
  double major_scale = 0.6;
  double minor_scale = 0.6;
  /// The deviation of Gaussian noise that the histograms add to b, if the samples are narrower than
  /// the minor axis. A circular spline would otherwise describe a line by a pole at its center.
  double dither = 0;

  static constexpr std::size_t statistic_count = 7;

  bool operator==(const PlanarFrame&) const = default;

  /// Returns a + i b.
  template <ComplexNumber Z>
  NISICA_INLINE Z standardize(Z y) const {
    const Z aligned = (y - Z(location)) * Z(std::conj(direction));
    return {aligned.real() * (1 / major_scale), aligned.imag() * (1 / minor_scale)};
  }

  Complex restore(Complex standardized) const {
    return location + direction * Complex(standardized.real() * major_scale,
                                          standardized.imag() * minor_scale);
  }

  /// The derivatives by y of a log-density `f` of (a, b). The Jacobian is not added.
  template <ComplexNumber Z>
  NISICA_INLINE ComplexDerivatives<Z> pull_back(const PlanarJet<PartOf<Z>>& f) const {
    const double p = 1 / major_scale;
    const double q = 1 / minor_scale;
    const PartOf<Z> aa = (-p * p / 2) * f.aa;
    const PartOf<Z> bb = (-q * q / 2) * f.bb;
    return {f.value, Z(direction) * Z(-p * f.a, -q * f.b), aa + bb,
            Z(direction * direction) * Z(aa - bb, -p * q * f.ab)};
  }

  /// The terms whose sums `improve` takes, for one standardized sample.
  template <Number T>
  NISICA_INLINE static std::array<T, statistic_count> compute_statistics(T a, T b) {
    constexpr double degrees_of_freedom = 4; // it tolerates a sixth of outliers
    constexpr double limit = 1e100;          // so that no square overflows
    a = at_most(at_least(a, -limit), limit);
    b = at_most(at_least(b, -limit), limit);
    const T weight = 1 / (degrees_of_freedom + a * a + b * b);
    return {weight,         weight * a,     weight * b,     weight * a * a,
            weight * a * b, weight * b * b, abs(a) + abs(b)};
  }

  /// One iteration, given the `sums` of the statistics of `sample_count` samples.
  PlanarFrame improve(std::span<const double> sums, double sample_count, double min_scale) const {
    constexpr double min_axis_ratio = 1e-6; // for real data; near a float's precision
    // Where two thirds of the samples are tied, the scatter tends to zero. It stops shrinking at
    // this fraction of the mean distance, which keeps the other samples within the knots.
    constexpr double min_relative_scale = 0.2;
    const Complex shift(sums[1] / sums[0], sums[2] / sums[0]);
    const double ratio = minor_scale / major_scale; // the rest is in units of major_scale
    const double aa = sums[3] / sums[0] - shift.real() * shift.real();
    const double ab = (sums[4] / sums[0] - shift.real() * shift.imag()) * ratio;
    const double bb = (sums[5] / sums[0] - shift.imag() * shift.imag()) * ratio * ratio;
    const Complex pseudo_variance(aa - bb, 2 * ab);
    const double major_variance = std::max((aa + bb + std::abs(pseudo_variance)) / 2, 1e-24);
    const double axis_ratio = std::sqrt(std::max(aa * bb - ab * ab, 0.0)) / major_variance;
    const double mean_distance = sums[6] / sample_count;
    const double scale = major_scale * std::max(std::sqrt(major_variance),
                                                std::min(min_relative_scale * mean_distance, 1.0));
    return PlanarFrame{restore(shift), direction * std::polar(1.0, std::arg(pseudo_variance) / 2),
                       scale, scale * std::max(axis_ratio, min_axis_ratio)}
        .limit_resolution(min_scale);
  }

  /// Returns this frame, which has no dither, with both axes at least `min_scale`.
  PlanarFrame limit_resolution(double min_scale) const {
    constexpr double gaussian_deviation = 1.18; // in units of its Student-t scale
    const double major = std::max(major_scale, min_scale);
    const double minor = std::max(minor_scale, min_scale);
    const double filled_fraction = std::min((minor_scale / minor) / (major_scale / major), 1.0);
    return {location, direction, major, minor,
            gaussian_deviation * std::sqrt(1 - filled_fraction * filled_fraction)};
  }

  /// The largest relative difference between the two frames' distances, over the points at a
  /// distance of 1 in `other`.
  double compute_distortion(const PlanarFrame& other) const {
    const Complex shift = standardize(other.location);
    const Complex first = standardize(other.restore(1)) - shift;
    const Complex second = standardize(other.restore({0, 1})) - shift;
    // The singular values of a map z ↦ α z + β z̄ are |α| ± |β|.
    const double alpha = std::abs(first - Complex(0, 1) * second) / 2;
    const double beta = std::abs(first + Complex(0, 1) * second) / 2;
    return std::abs(shift) + std::abs(alpha - 1) + beta;
  }
};

} // namespace nisica::detail
