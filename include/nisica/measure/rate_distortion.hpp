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

#include <atomic>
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
    Vector<double> column(y.rows());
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
  return quantise(y, Vector<double>::Constant(y.rows(), width), threads);
}

/// One point of a rate-distortion curve.
struct RateDistortion {
  /// Each coefficient's discrete entropy, in nats.
  Vector<double> rates;
  /// The root of the mean squared error, over all rows and samples of the reconstruction.
  double rms_error = 0;

  /// The mean rate, in nats per coefficient.
  double rate() const { return rates.mean(); }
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
inline Matrix<double> allocate_widths(const std::vector<double>& widths,
                                      const CodingOptions& options, Index coefficient_count) {
  const Vector<double> allocation =
      options.allocation.size() > 0 ? options.allocation : Vector<double>::Ones(coefficient_count);
  check_argument(allocation.size() == coefficient_count,
                 "rate_distortion: CodingOptions::allocation.size() = ", allocation.size(),
                 " must be 0 or the coefficient count, ", coefficient_count);
  return allocation.lazyProduct(Eigen::RowVectorXd::Map(widths.data(), std::ssize(widths)));
}

/// A rate-distortion curve whose rates are set one coefficient at a time, from any thread.
struct CurveBuilder {
  Matrix<double> widths;
  BiasCorrection correction;
  std::vector<RateDistortion> points{static_cast<std::size_t>(widths.cols()),
                                     {Vector<double>(widths.rows())}};

  void set_rates(Index row, const Samples<>& samples) {
    for (Index k = 0; RateDistortion & point : points)
      point.rates(row) = discrete_entropy(samples, widths(row, k++), correction);
  }

  /// `norms` are the Euclidean norms of disjoint parts of point k's `error_count` errors.
  void set_distortion(Index k, const Samples<>& norms, Index error_count) {
    check_argument(norms.allFinite(),
                   "rate_distortion: the reconstruction must be finite; rescale x");
    points[static_cast<std::size_t>(k)].rms_error = norms.stableNorm() / std::sqrt(error_count);
  }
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

/// A real tile as an array with one row per sample.
template <RealScalar T>
auto view_as_array(Tile<T> tile, Index sample_count) {
  return Eigen::Map<Eigen::ArrayXX<T>, Eigen::Unaligned, Eigen::OuterStride<tile_stride>>(
      tile.get_line(0), sample_count, tile.rows());
}

/// The curve of a linear map, which codes and reconstructs each tile while it is in cache.
template <class X, class T = typename X::Scalar>
std::vector<RateDistortion> compute_curve(const LinearMap<>& map, const X& x,
                                          const std::vector<double>& widths,
                                          const CodingOptions& options) {
  check_row_count("rate_distortion", map.inputs(), x.rows(), x.cols());
  const ExecutionContext context("rate_distortion", options.threads);
  CurveBuilder curve{allocate_widths(widths, options, map.outputs()), options.correction};
  const PackedMatrix<T> unmixing(map.unmixing().data(), map.outputs(), map.inputs());
  const PackedMatrix<T> mixing(map.mixing().data(), map.inputs(), map.outputs());
  Matrix<double> coefficients = allocate_matrix<double>(x.cols(), map.outputs());
  Matrix<double> error_norms(ceil_divide(x.cols(), tile_width), curve.widths.cols());
  std::atomic<bool> has_non_finite_value = false;
  const auto make_coder = [&] {
    return [&, forward = TileProduct<T>(unmixing), inverse = TileProduct<T>(mixing),
            buffer = TileBuffer<T>(map.outputs())](Tile<T> centered, Index first) mutable {
      const Index count = centered.samples();
      const Index padded_count = centered.get_padded_sample_count();
      const auto y = view_as_array(forward(centered), padded_count);
      coefficients.middleRows(first, count) = y.topRows(count).template cast<double>();
      // A non-finite input makes every coefficient of its sample non-finite.
      if (!is_finite(y.col(0).sum())) has_non_finite_value = true;
      const Tile<T> quantized = buffer.get_tile(count);
      for (Index k = 0; k < curve.widths.cols(); ++k) {
        for (Index row = 0; row < y.cols(); ++row) {
          view_as_array(quantized, padded_count).col(row) =
              round_to_multiples(y.col(row).template cast<double>(), curve.widths(row, k))
                  .template cast<T>();
        }
        auto error = view_as_array(inverse(quantized), count);
        error -= view_as_array(centered, count);
        error_norms(first / tile_width, k) = error.matrix().stableNorm();
      }
    };
  };
  map_tiles(context, AnySource(x).template get_tiles<T>(map.mean(), Vector<double>::Ones(x.rows())),
            (1 + curve.widths.cols()) * (map.mixing().size() + 20 * x.rows()), make_coder);
  if (has_non_finite_value) check_finite("rate_distortion", x.derived());
  context.for_each(map.outputs(), [&](Index row) {
    call_with_error_context([&] { curve.set_rates(row, coefficients.col(row)); },
                            "rate_distortion: channel ", row);
  });
  for (Index k = 0; k < error_norms.cols(); ++k)
    curve.set_distortion(k, error_norms.col(k), x.size());
  return std::move(curve.points);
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
