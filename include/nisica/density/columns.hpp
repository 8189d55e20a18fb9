// The parallel loops over samples that the densities share.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/random.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/batches.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/data/validation.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/parallel/execution_context.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace nisica::detail {

/// One value per sample, from `function(tile, index)`, which returns those of one batch. It must
/// not return a finite value for a sample that is not finite.
template <ParameterScalar S, class Function>
Vector<double> map_columns(const ExecutionContext& context, const AnySource<S>& source,
                           const Function& function) {
  Vector<double> values(round_up(source.cols(), max_batch_size));
  map_tiles(context, source.get_tiles(), 50 * source.rows(), [&] {
    return [&](Tile<S> tile, Index first) {
      const auto kernel = [&function,
                           results = &values(first)](auto target_tile) NISICA_INLINE_CALLS {
        for (Index index = 0; index < target_tile.samples(); index += target_tile.step)
          function(target_tile, index).store(results + index);
      };
      dispatch_tiles(kernel, tile);
    };
  });
  values.conservativeResize(source.cols());
  if (!are_all_finite(values)) check_finite_source(context, source);
  return values;
}

/// Calls `function(block, first)` with matrices of consecutive samples, in order. Throws
/// InvalidInput if a sample is not finite.
template <std::invocable<const Matrix<double>&, Index> Function>
void visit_column_blocks(const ExecutionContext& context, const AnySource<double>& source,
                         const Function& function) {
  check_finite_source(context, source);
  constexpr Index block_size = 256 * tile_width;
  for (Index first = 0; first < source.cols(); first += block_size)
    function(collect_tiles(context, slice_tiles(source.get_tiles(), first, block_size)), first);
}

/// One value per sample, from `function(block)`, which returns those of such a matrix.
template <std::invocable<const Matrix<double>&> Function>
Vector<double> map_column_blocks(const ExecutionContext& context, const AnySource<double>& source,
                                 const Function& function) {
  Vector<double> values(source.cols());
  visit_column_blocks(context, source, [&](const Matrix<double>& x, Index first) {
    values.segment(first, x.cols()) = function(x);
  });
  return values;
}

/// exp x for x ≤ 0, flushed to zero below e⁻⁶⁰, so that no later product is subnormal.
template <RealBatch B>
NISICA_INLINE B exp_or_zero(const B& x) {
  return select(x > -60, exp_unchecked(at_least(x, -60)), 0.0);
}

/// log(eᵃ + eᵇ).
inline double add_logarithms(double a, double b) {
  return b == -infinity ? a : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

inline void add_logarithms(Vector<double>& totals, const Vector<double>& terms) {
  for (Index j = 0; j < totals.size(); ++j) totals(j) = add_logarithms(totals(j), terms(j));
}

/// A function of batches, applied to every value. `cost` is as for a Partition.
template <std::invocable<Batch<double>> Function>
Vector<double> map_values(const ExecutionContext& context, const Vector<double>& values, Index cost,
                          const Function& function) {
  const Samples<> samples(values);
  Vector<double> results(round_up(values.size(), max_batch_size));
  context.for_each_range(values.size(), cost, [&](Range range) {
    map_sample_range(samples, range.first, range.last, function, results.data());
  });
  results.conservativeResize(values.size());
  return results;
}

/// `count` columns, each filled by `draw(column, random)` from its own random stream.
template <ParameterScalar S, class Draw>
Matrix<S> draw_columns(const ExecutionContext& context, Index row_count, Index count,
                       std::int64_t seed, const Draw& draw) {
  check_argument(count >= 0, context.get_function_name(), ": count = ", count,
                 " must not be negative");
  Matrix<S> result = allocate_matrix<S>(row_count, count);
  context.for_each_range(count, 500 * row_count, [&](Range range) {
    for (Index sample = range.first; sample < range.last; ++sample) {
      Random random(seed, sample);
      draw(result.col(sample), random);
    }
  });
  return result;
}

} // namespace nisica::detail
