// The nonlinear least-squares problem of fitting a Gabor function to a patch.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/image/gabor.hpp>
#include <nisica/linalg/entries.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

namespace nisica::detail {

/// Residuals and their Jacobian, as a functor for Eigen::LevenbergMarquardt, which requires the
/// names `values` and `df`. The carrier is a cos + b sin. Each bounded parameter is the sine of an
/// unconstrained variable, scaled to its interval.
class GaborProblem {
public:
  /// `patch` has rows × cols values in row-major order.
  GaborProblem(Vector<double> patch, Index rows, Index cols)
      : patch_(std::move(patch)), rows_(rows), cols_(cols) {
    const auto max_extent = static_cast<double>(std::max(rows, cols));
    bounds_ = {{{-0.5, static_cast<double>(cols) - 0.5},
                {-0.5, static_cast<double>(rows) - 0.5},
                {0.25 / max_extent, std::sqrt(0.5)},
                {0.3, max_extent},
                {0.3, max_extent}}};
  }

  Index values() const { return patch_.size(); }

  int operator()(const Vector<double>& variables, Vector<double>& residuals) const {
    const Parameters p = compute_parameters(variables);
    const PixelTerms terms = compute_pixel_terms(p);
    residuals = make_vector(
        values(), [&](Index i) { return p[a] * terms.even(i) + p[b] * terms.odd(i) - patch_(i); });
    return 0;
  }

  int df(const Vector<double>& variables, Matrix<double>& jacobian) const {
    const Parameters p = compute_parameters(variables);
    const double cos = std::cos(p[orientation]);
    const double sin = std::sin(p[orientation]);
    const double inverse_width = 1 / p[width];
    const double inverse_length = 1 / p[length];
    const PixelTerms terms = compute_pixel_terms(p);
    for (Index i = 0; i < values(); ++i) {
      const double u = terms.u(i);
      const double v = terms.v(i);
      const double value = p[a] * terms.even(i) + p[b] * terms.odd(i);
      // These are partial derivatives of `value`; the second is through the envelope only.
      const double d_phase = p[b] * terms.even(i) - p[a] * terms.odd(i);
      const double d_envelope_u = -value * u * (inverse_width * inverse_width);
      const double d_u = two_pi * p[frequency] * d_phase + d_envelope_u;
      const double d_v = -value * v * (inverse_length * inverse_length);
      jacobian(i, x) = d_v * sin - d_u * cos;
      jacobian(i, y) = -d_u * sin - d_v * cos;
      jacobian(i, frequency) = two_pi * u * d_phase;
      jacobian(i, width) = -d_envelope_u * u * inverse_width;
      jacobian(i, length) = -d_v * v * inverse_length;
      jacobian(i, orientation) = d_u * v - d_v * u;
      jacobian(i, a) = terms.even(i);
      jacobian(i, b) = terms.odd(i);
    }
    for (int k = 0; k < bounded_count; ++k)
      scale_values(get_column(jacobian, k), bounds_[k].get_half_width() * std::cos(variables(k)));
    return 0;
  }

  /// Converts unconstrained variables to a Gabor function with its orientation in [0, π].
  Gabor make_gabor(const Vector<double>& variables) const {
    const Parameters p = compute_parameters(variables);
    const double angle = std::remainder(p[orientation], two_pi);
    const double phase = std::atan2(-p[b], p[a]);
    return {.x = p[x],
            .y = p[y],
            .orientation = angle < 0 ? angle + std::numbers::pi : angle,
            .frequency = p[frequency],
            .phase = angle < 0 ? -phase : phase,
            .width = p[width],
            .length = p[length],
            .amplitude = std::hypot(p[a], p[b])};
  }

  /// Returns the variables for the envelope and wave vector of `estimate`, with a and b obtained by
  /// projecting the patch on the carrier.
  Vector<double> make_initial_variables(const Gabor& estimate) const {
    const Parameters p = {estimate.x,     estimate.y,      estimate.frequency,
                          estimate.width, estimate.length, estimate.orientation};
    Vector<double> variables = make_vector(std::ssize(p), [&](Index k) { return p[k]; });
    for (int k = 0; k < bounded_count; ++k)
      variables(k) = std::asin(std::clamp(
          (p[k] - bounds_[k].get_midpoint()) / bounds_[k].get_half_width(), -0.99, 0.99));
    const PixelTerms terms = compute_pixel_terms(compute_parameters(variables));
    const auto project = [](const Vector<double>& first, const Vector<double>& second) {
      return compute_dot_product(get_reals(first), second.data());
    };
    const double energy = (project(terms.even, terms.even) + project(terms.odd, terms.odd)) / 2;
    variables(a) = project(terms.even, patch_) / energy;
    variables(b) = project(terms.odd, patch_) / energy;
    return variables;
  }

  /// Returns the orientation and frequency of the peak of the power spectrum, oversampled by 2.
  Gabor find_spectral_peak() const {
    Gabor peak{.amplitude = -1};
    Vector<Complex> row_sums(rows_);
    for (Index i = 0; i <= cols_; ++i) {
      const double frequency_x = static_cast<double>(i) / static_cast<double>(2 * cols_);
      const Complex phasor_x = std::polar(1.0, two_pi * frequency_x);
      for (Index row = 0; row < rows_; ++row)
        row_sums(row) = evaluate_polynomial(&patch_(row * cols_), cols_, phasor_x);
      for (Index j = -rows_; j <= rows_; ++j) {
        const double frequency_y = static_cast<double>(j) / static_cast<double>(2 * rows_);
        const double power = std::norm(
            evaluate_polynomial(row_sums.data(), rows_, std::polar(1.0, two_pi * frequency_y)));
        if (power <= peak.amplitude) continue;
        peak = {.orientation = std::atan2(frequency_y, frequency_x),
                .frequency = std::hypot(frequency_x, frequency_y),
                .amplitude = power};
      }
    }
    return peak;
  }

private:
  enum ParameterIndex { x, y, frequency, width, length, orientation, a, b };
  static constexpr int bounded_count = orientation;
  static constexpr double two_pi = 2 * std::numbers::pi;
  using Parameters = std::array<double, 8>;

  struct Interval {
    double lower;
    double upper;
    double get_midpoint() const { return (lower + upper) / 2; }
    double get_half_width() const { return (upper - lower) / 2; }
  };

  /// One entry per pixel. `even` and `odd` are the envelope times the cosine and the sine.
  struct PixelTerms {
    Vector<double> u, v, even, odd;
  };

  /// Horner's method.
  template <class Coefficient>
  static Complex evaluate_polynomial(const Coefficient* coefficients, Index count, Complex z) {
    Complex sum = 0;
    while (count-- > 0) sum = sum * z + coefficients[count];
    return sum;
  }

  Parameters compute_parameters(const Vector<double>& variables) const {
    Parameters p{};
    std::copy_n(variables.data(), p.size(), p.begin());
    for (int k = 0; k < bounded_count; ++k)
      p[k] = bounds_[k].get_midpoint() + bounds_[k].get_half_width() * std::sin(p[k]);
    return p;
  }

  PixelTerms compute_pixel_terms(const Parameters& p) const {
    const double cos = std::cos(p[orientation]);
    const double sin = std::sin(p[orientation]);
    const double wave_number = two_pi * p[frequency];
    PixelTerms terms;
    auto& [u, v, even, odd] = terms;
    for (Vector<double>* field : {&u, &v, &even, &odd}) field->resize(values());
    // The carrier changes by a constant factor from one column, or row, to the next.
    const Complex column_phasor = std::polar(1.0, wave_number * cos);
    Complex carrier = std::polar(1.0, -wave_number * (p[x] * cos + p[y] * sin));
    for (Index col = 0; col < cols_; ++col, carrier *= column_phasor) {
      const double dx = static_cast<double>(col) - p[x];
      u(col) = dx * cos - p[y] * sin;
      v(col) = -dx * sin - p[y] * cos;
      even(col) = carrier.real();
      odd(col) = carrier.imag();
    }
    const Complex row_phasor = std::polar(1.0, wave_number * sin);
    for (Index i = cols_; i < values(); ++i) {
      u(i) = u(i - cols_) + sin;
      v(i) = v(i - cols_) + cos;
      even(i) = even(i - cols_) * row_phasor.real() - odd(i - cols_) * row_phasor.imag();
      odd(i) = even(i - cols_) * row_phasor.imag() + odd(i - cols_) * row_phasor.real();
    }
    const double u_factor = -0.5 / (p[width] * p[width]);
    const double v_factor = -0.5 / (p[length] * p[length]);
    Vector<double> envelope = make_vector(values(), [&](Index i) { // the limit avoids subnormals
      return std::max(u_factor * terms.u(i) * terms.u(i) + v_factor * terms.v(i) * terms.v(i),
                      -100.0);
    });
    envelope = envelope.array().exp();
    even = multiply_entries(std::move(even), envelope);
    odd = multiply_entries(std::move(odd), envelope);
    return terms;
  }

  Vector<double> patch_;
  Index rows_;
  Index cols_;
  std::array<Interval, bounded_count> bounds_{};
};

} // namespace nisica::detail
