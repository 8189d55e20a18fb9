// The definitions for measure/rate_distortion.hpp.
#pragma once

#include <nisica/data/validation.hpp>
#include <nisica/measure/rate_distortion.hpp>

#include <atomic>
#include <cmath>
#include <vector>

namespace nisica::detail {

/// A real tile as an array with one row per sample.
template <RealScalar T>
auto view_as_array(Tile<T> tile, Index sample_count) {
  return Eigen::Map<Eigen::ArrayXX<T>, Eigen::Unaligned, Eigen::OuterStride<tile_stride>>(
      tile.get_line(0), sample_count, tile.rows());
}

/// Codes and reconstructs each tile while it is in cache.
template <RealScalar T>
std::vector<RateDistortion> compute_linear_curve(const LinearMap<>& map, const AnySource<double>& x,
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
  map_tiles(context, x.template get_tiles<T>(map.mean(), make_constant_vector(x.rows(), 1)),
            (1 + curve.widths.cols()) * (map.mixing().size() + 20 * x.rows()), make_coder);
  if (has_non_finite_value) check_finite_source(context, x);
  context.for_each(map.outputs(), [&](Index row) {
    call_with_error_context([&] { curve.set_rates(row, coefficients.col(row)); },
                            "rate_distortion: channel ", row);
  });
  for (Index k = 0; k < error_norms.cols(); ++k)
    curve.set_distortion(k, error_norms.col(k), x.rows() * x.cols());
  return std::move(curve.points);
}

NISICA_PRECOMPILE_COMMON(compute_linear_curve<double>);
NISICA_PRECOMPILE_COMMON(compute_linear_curve<float>);

NISICA_FUNCTION Matrix<double> allocate_widths(const std::vector<double>& widths,
                                               const CodingOptions& options,
                                               Index coefficient_count) {
  const Vector<double> allocation = options.allocation.size() > 0
                                        ? options.allocation
                                        : make_constant_vector(coefficient_count, 1);
  check_argument(allocation.size() == coefficient_count,
                 "rate_distortion: CodingOptions::allocation.size() = ", allocation.size(),
                 " must be 0 or the coefficient count, ", coefficient_count);
  return make_matrix<double>(coefficient_count, std::ssize(widths),
                             [&](Index row, Index k) { return allocation(row) * widths[k]; });
}

NISICA_FUNCTION void CurveBuilder::set_rates(Index row, const Samples<>& samples) {
  for (Index k = 0; RateDistortion & point : points)
    point.rates(row) = discrete_entropy(samples, widths(row, k++), correction);
}

NISICA_FUNCTION void CurveBuilder::set_distortion(Index k, const Samples<>& norms,
                                                  Index error_count) {
  check_argument(are_all_finite(norms),
                 "rate_distortion: the reconstruction must be finite; rescale x");
  points[static_cast<std::size_t>(k)].rms_error =
      compute_stable_norm(get_reals(norms)) / std::sqrt(error_count);
}

} // namespace nisica::detail
