// Transform coding: uniform quantization of each coefficient, and its rate and distortion.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/density/lp_norm.hpp>
#include <nisica/marginal/rows.hpp>
#include <nisica/measure/discrete_entropy.hpp>
#include <nisica/transform/concepts.hpp>
#include <nisica/transform/linear.hpp>

#include <cmath>
#include <utility>
#include <vector>

namespace nisica {

namespace detail {

template <class X>
concept RealMatrix = MatrixExpression<X> && RealData<X>;

/// The expression that rounds the array `values` to multiples of `width`, an array or a double.
template <class Values, class Width>
auto round_to_multiples(const Values& values, const Width& width) {
  return (values / width).rint() * width;
}

} // namespace detail

/// Returns `y` (n x N) with row i rounded to multiples of `widths(i)`. Throws InvalidInput unless
/// `widths` has n positive, finite entries.
template <detail::RealMatrix Y, class T = typename Y::Scalar>
Matrix<T> quantise(const Y& y, const Vector<double>& widths, int threads = 0) {
  detail::check_row_count("quantise", widths.size(), y.rows(), y.cols());
  for (const double width : widths) detail::check_bin_width("quantise", width, 0);
  const auto& source = as_source(y);
  Matrix<T> result = detail::allocate_matrix<T>(y.rows(), y.cols());
  const detail::ExecutionContext context("quantise", threads);
  context.for_each_range(y.cols(), 10 * y.rows(), [&](detail::Range range) {
    Vector<DoublePrecision<T>> column(y.rows());
    for (Index i = range.first; i < range.last; ++i) {
      column << source.get_view(i, 1).template cast<double>();
      result.col(i) = detail::round_to_multiples(column.array(), widths.array()).template cast<T>();
    }
  });
  return result;
}

/// As above, with the same `width` for every row.
template <detail::RealMatrix Y>
Matrix<typename Y::Scalar> quantise(const Y& y, double width, int threads = 0) {
  return quantise(y, detail::make_constant_vector(y.rows(), width), threads);
}

/// One point of a rate-distortion curve.
struct RateDistortion {
  /// Each coefficient's discrete entropy, in nats.
  Vector<double> rates;
  /// The root of the mean squared error, over all rows and samples of the reconstruction.
  double rms_error = 0;

  /// The mean rate, in nats per coefficient.
  double rate() const { return detail::compute_sum(rates) / static_cast<double>(rates.size()); }
  /// The mean squared error.
  double distortion() const { return rms_error * rms_error; }
};

struct CodingOptions {
  /// The bit allocation: coefficient i has the width δ · allocation(i). Empty means all ones.
  Vector<double> allocation{}; // NOLINT(readability-redundant-member-init): may be omitted
  BiasCorrection correction = BiasCorrection::none;
  int threads = 0;
};

namespace detail {

/// Returns the bin width of each coefficient (rows) at each point of the curve (columns).
NISICA_FUNCTION Matrix<double> allocate_widths(const std::vector<double>& widths,
                                               const CodingOptions& options,
                                               Index coefficient_count);

/// A rate-distortion curve whose rates are set one coefficient at a time, from any thread.
struct CurveBuilder {
  Matrix<double> widths;
  BiasCorrection correction;
  std::vector<RateDistortion> points{static_cast<std::size_t>(widths.cols()),
                                     {Vector<double>(widths.rows())}};

  NISICA_FUNCTION void set_rates(Index row, const Samples<>& samples);

  /// `norms` are the Euclidean norms of disjoint parts of point k's `error_count` errors.
  NISICA_FUNCTION void set_distortion(Index k, const Samples<>& norms, Index error_count);
};

/// The curve of any transform, through its `forward` and `inverse`.
template <class T, class X>
std::vector<RateDistortion> compute_curve(const T& transform, const X& x,
                                          const std::vector<double>& widths,
                                          const CodingOptions& options) {
  const auto y = apply_forward(transform, x, options.threads);
  if (!is_finite(y.sum())) check_finite("rate_distortion", x.derived());
  CurveBuilder curve{allocate_widths(widths, options, y.rows()), options.correction};
  map_rows({"rate_distortion", options.threads}, make_view(y),
           [&](Index row, const Samples<>& samples) {
             curve.set_rates(row, samples);
             return row;
           });
  for (Index k = 0; k < curve.widths.cols(); ++k) {
    auto error = apply_inverse(transform, quantise(y, curve.widths.col(k), options.threads),
                               options.threads);
    check_row_count("rate_distortion: inverse", x.rows(), error.rows(), error.cols());
    error -= x.matrix();
    curve.set_distortion(k, lp_norms(error, 2, options.threads), error.size());
  }
  return std::move(curve.points);
}

/// The curve of a linear map, for a source of scalar type T.
template <RealScalar T>
std::vector<RateDistortion> compute_linear_curve(const LinearMap<>& map, const AnySource<double>& x,
                                                 const std::vector<double>& widths,
                                                 const CodingOptions& options);

template <class X>
std::vector<RateDistortion> compute_curve(const LinearMap<>& map, const X& x,
                                          const std::vector<double>& widths,
                                          const CodingOptions& options) {
  return compute_linear_curve<typename X::Scalar>(map, AnySource(x), widths, options);
}

} // namespace detail

/// Returns one point per bin width δ in `widths`, for `x` (n x N) coded as transform.forward(x).
/// Throws InvalidInput if `x` is empty or not finite, if a width is not positive, or if
/// `options.allocation` is neither empty nor of one entry per coefficient.
template <detail::RealMatrix X, InvertibleTransform<typename X::Scalar> T>
std::vector<RateDistortion> rate_distortion_curve(const T& transform, const X& x,
                                                  const std::vector<double>& widths,
                                                  const CodingOptions& options = {}) {
  detail::check_not_empty("rate_distortion", x.rows(), x.cols());
  return detail::compute_curve(transform, x, widths, options);
}

/// Returns the point of rate_distortion_curve for one `width`.
template <detail::RealMatrix X, InvertibleTransform<typename X::Scalar> T>
RateDistortion rate_distortion(const T& transform, const X& x, double width,
                               const CodingOptions& options = {}) {
  return rate_distortion_curve(transform, x, {width}, options).front();
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/measure/impl/rate_distortion.hpp>
#endif
