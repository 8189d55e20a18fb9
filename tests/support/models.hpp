// Fixtures and numerical references for the tests of marginals, transforms, densities and measures.
#pragma once

#include <nisica/data/source.hpp>
#include <nisica/marginal/concepts.hpp>

#include <support/checks.hpp>
#include <support/streamed_source.hpp>

#include <Eigen/LU>

#include <cmath>
#include <cstdint>

namespace support {

/// Compares equal to values within `relative_tolerance` of `expected`.
inline doctest::Approx approx_relative(double expected, double relative_tolerance) {
  return doctest::Approx(expected).epsilon(relative_tolerance).scale(1e-300);
}

template <class M>
nisica::Vector<nisica::ValueOf<M>> draw_samples(const M& model, nisica::Index count,
                                                std::int64_t seed = 1) {
  nisica::Random random(seed);
  nisica::Vector<nisica::ValueOf<M>> samples(count);
  for (auto& y : samples) y = model.sample(random);
  return samples;
}

/// Integrates over [low, high] by the midpoint rule.
template <class Function>
double integrate_midpoint(const Function& function, double low, double high, int steps = 20'000) {
  const double width = (high - low) / steps;
  double sum = 0;
  for (int i = 0; i < steps; ++i) sum += function(low + (i + 0.5) * width);
  return sum * width;
}

/// A user-defined model of a magnitude, whose only optional member is `cdf`.
struct MinimalExponential {
  double mean = 1;

  static MinimalExponential fit(const nisica::Samples<>& samples) { return {samples.mean()}; }
  double log_density(double r) const { return -r / mean - std::log(mean); }
  double cdf(double r) const { return -std::expm1(-r / mean); }
};

/// A user-defined transform whose members take no thread count and return expressions.
struct Sinh {
  auto forward(const Eigen::MatrixXd& x) const { return x.array().sinh(); }
  auto inverse(const Eigen::MatrixXd& y) const { return y.array().asinh(); }
  auto log_jacobian(const Eigen::MatrixXd& x) const {
    return x.array().cosh().log().colwise().sum();
  }
};

/// Returns log |det| of a transform's Jacobian at one sample, by central differences.
template <class T>
double estimate_log_jacobian(const T& transform, const Eigen::VectorXd& x) {
  constexpr double h = 1e-6;
  const Eigen::MatrixXd center = x.replicate(1, x.size());
  const Eigen::MatrixXd steps = h * Eigen::MatrixXd::Identity(x.size(), x.size());
  const Eigen::MatrixXd derivative = (transform.forward(Eigen::MatrixXd(center + steps)) -
                                      transform.forward(Eigen::MatrixXd(center - steps))) /
                                     (2 * h);
  return std::log(std::abs(derivative.determinant()));
}

} // namespace support
