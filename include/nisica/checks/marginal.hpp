// Checks of a MarginalModel.
#pragma once

#include <nisica/checks/result.hpp>
#include <nisica/core/error.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/quadrature.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/simd/formula.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <string_view>

namespace nisica {

/// The support of a real variable, or of the modulus of a complex one.
struct Support {
  double lower = -HUGE_VAL;
  double upper = HUGE_VAL;
};

namespace detail {

/// Compares `formula` on batches of `points` with `formula` on each point as a double.
template <class Formula>
void compare_batch_with_scalar(CheckResult& result, std::string_view claim, const Formula& formula,
                               const Samples<>& points) {
  const Vector<double> expected =
      make_vector(points.size(), [&](Index i) { return formula(points(i)); });
  const double scale = measure_magnitudes(get_reals(expected)).maximum;
  for (Index first = 0; first < points.size(); first += Batch<double>::size) {
    const Batch<double> actual = formula(load_padded_batch<double>(points, first));
    for (int lane = 0; lane < Batch<double>::size && first + lane < points.size(); ++lane)
      record_comparison(result, claim, actual[lane], {expected(first + lane), scale});
  }
}

} // namespace detail

/// Checks that the density of `model` integrates to 1 over `support`, within `tolerance`.
template <MarginalModel M>
CheckResult check_normalised(const M& model, const Support& support = {}, double tolerance = 1e-4) {
  const auto density = [&](ValueOf<M> y) -> double { return std::exp(model.log_density(y)); };
  double integral = 0;
  if constexpr (ComplexScalar<ValueOf<M>>) {
    constexpr int angle_count = 256;
    constexpr double angle_step = 2 * std::numbers::pi / angle_count;
    for (int k = 0; k < angle_count; ++k) {
      const Complex direction = std::polar(1.0, k * angle_step - std::numbers::pi);
      const auto integrand = [&](double r) { return r * angle_step * density(r * direction); };
      integral += detail::integrate_on_log_scale(integrand, support.lower, support.upper, 0.5);
    }
  } else {
    constexpr double panel_width = 1.0 / 128;
    const auto reflected = [&](double y) { return density(-y); };
    integral =
        detail::integrate_on_log_scale(density, support.lower, support.upper, panel_width) +
        detail::integrate_on_log_scale(reflected, -support.upper, -support.lower, panel_width);
  }
  CheckResult result{tolerance};
  detail::record_comparison(result, "the density integrates to one", integral, {1});
  return result;
}

/// Checks at each of `points` that the score is −d log p / dy, that the slope (if declared) is its
/// derivative, and that each formula gives the same result on a batch as on a double. `tolerance`
/// is relative. The points must lie inside the support and away from any cusp. Throws InvalidInput
/// if they are empty or not finite.
template <ScoredMarginal M>
CheckResult check_score(const M& model, const Samples<>& points, double tolerance = 1e-6) {
  detail::check_finite_samples<double>("check_score", points);
  constexpr bool has_slope = detail::MarginalTraits<M>::has_slope;
  const double max_magnitude = detail::measure_magnitudes(detail::get_reals(points)).maximum;
  const double unit_at_zero = max_magnitude > 0 ? std::min(max_magnitude, 1.0) : 1.0;
  CheckResult result{tolerance};
  for (const double y : points) {
    const double unit = y == 0 ? unit_at_zero : std::abs(y);
    const auto loss = [&](double offset) -> double { return -model.log_density(y + offset); };
    // A log-density near 0 is still a sum of terms of order 1.
    detail::record_comparison(result, "the score matches finite differences", model.score(y),
                              detail::estimate_derivative(loss, 1e-5 * unit, 1e-2 * unit, 1));
    if constexpr (has_slope) {
      const auto score = [&](double offset) -> double { return model.score(y + offset); };
      detail::record_comparison(result, "the slope matches finite differences", model.slope(y),
                                detail::estimate_derivative(score, 1e-5 * unit, 1e-2 * unit));
    }
  }
  detail::compare_batch_with_scalar(
      result, "the log-density of a batch matches that of a double",
      [&](auto y) { return NISICA_APPLY_TO_BATCH(model, log_density, y); }, points);
  detail::compare_batch_with_scalar(
      result, "the score of a batch matches that of a double",
      [&](auto y) { return NISICA_APPLY_TO_BATCH(model, score, y); }, points);
  if constexpr (has_slope) {
    detail::compare_batch_with_scalar(
        result, "the slope of a batch matches that of a double",
        [&](auto y) { return NISICA_APPLY_TO_BATCH(model, slope, y); }, points);
  }
  return result;
}

/// The same for a complex variable, whose score is −∂ log p / ∂ Re y − i ∂ log p / ∂ Im y.
template <MarginalModel M>
  requires std::same_as<ValueOf<M>, Complex> && detail::MarginalTraits<M>::has_score
CheckResult check_score(const M& model, const Samples<Complex>& points, double tolerance = 1e-6) {
  detail::check_finite_samples<Complex>("check_score", points);
  CheckResult result{tolerance};
  for (const Complex y : points) {
    const double unit = y == Complex{} ? 1 : std::abs(y);
    const Complex score = model.score(y);
    for (const Complex direction : {Complex(1, 0), Complex(0, 1)}) {
      const auto loss = [&](double offset) -> double {
        return -model.log_density(y + offset * direction);
      };
      detail::record_comparison(result, "the score matches finite differences",
                                std::real(score * std::conj(direction)),
                                detail::estimate_derivative(loss, 1e-5 * unit, 1e-2 * unit, 1));
    }
    const ComplexBatch<double> batch(y);
    const ComplexBatch<double> batch_score = NISICA_APPLY_TO_BATCH(model, score, batch);
    detail::record_comparison(result, "the log-density of a batch matches that of a complex number",
                              NISICA_APPLY_TO_BATCH(model, log_density, batch)[0],
                              {model.log_density(y), 1});
    detail::record_comparison(
        result, "the score of a batch matches that of a complex number",
        std::abs(Complex(batch_score.real()[0], batch_score.imag()[0]) - score),
        {0, std::abs(score)});
  }
  return result;
}

} // namespace nisica
