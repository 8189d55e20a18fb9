// The definitions for transform/linear.hpp.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/kernel/affine_product.hpp>
#include <nisica/transform/linear.hpp>

#include <algorithm>

namespace nisica::detail {

/// For samples in any layout, which are transposed into tiles and back.
template <DataScalar S>
Matrix<S> apply_affine_to_tiles(const ExecutionContext& context,
                                const AffineMap<DoublePrecision<S>>& map,
                                const AnySource<DoublePrecision<S>>& source) {
  const Index row_count = map.matrix.rows();
  const bool has_output_offset = measure_magnitudes(get_reals(map.output_offset)).sum > 0;
  Matrix<S> result = allocate_matrix<S>(row_count, source.cols());
  const auto add_output_offset = [offsets =
                                      map.output_offset.data()]<class Target>(Tile<S, Target> y) {
    for (Index row = 0; row < y.rows(); ++row) {
      const BatchOf<S, Target> offset = offsets[row];
      for (Index sample = 0; sample < y.samples(); sample += y.step)
        y.store(row, sample, y.load(row, sample) + offset);
    }
  };
  const auto store_outputs = [&](Tile<S> y, Index first) {
    if (has_output_offset) dispatch_tiles(add_output_offset, y);
    store_tile(y, result.data() + first * row_count);
  };
  const Vector<double> scale = make_constant_vector(source.rows(), 1);
  map_tiles(context,
            multiply_tiles(map.matrix, source.template get_tiles<S>(map.input_offset, scale)),
            10 * row_count, [&] { return store_outputs; });
  return result;
}

/// For real samples whose channels are adjacent, without transposing them.
template <RealScalar T>
Matrix<T> apply_affine_to_columns(const ExecutionContext& context, const AffineMap<double>& map,
                                  const AnySource<double>& source) {
  const Matrix<double>& w = map.matrix;
  const AffineProduct<T> product(w.data(), w.rows(), w.cols(), map.input_offset.data(),
                                 map.output_offset.data());
  Matrix<T> result = allocate_matrix<T>(w.rows(), source.cols());
  map_sample_blocks<T>(context, source.get_access(), w.size() + 10 * (w.rows() + w.cols()), [&] {
    return [&, buffer = AlignedArray<T>(product.get_buffer_size())](
               StridedView<T> samples, Index count, Index first) mutable {
      product.apply(samples, count, result.data() + first * w.rows(), buffer.data());
    };
  });
  return result;
}

template <DataScalar S>
[[gnu::noinline]] Matrix<S> apply_affine(const ExecutionContext& context,
                                         const AffineMap<DoublePrecision<S>>& map,
                                         const AnySource<DoublePrecision<S>>& source) {
  if constexpr (RealScalar<S>) {
    // With few outputs, most lanes of a batch of channels would be padding.
    if (source.get_access().channel_stride == 1 &&
        map.matrix.rows() >= std::min(map.matrix.cols(), max_batch_size))
      return apply_affine_to_columns<S>(context, map, source);
  }
  return apply_affine_to_tiles<S>(context, map, source);
}

NISICA_PRECOMPILE_FOR_DATA(apply_affine);

} // namespace nisica::detail
