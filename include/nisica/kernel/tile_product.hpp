// The product of a matrix and a tile.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/core/scalar.hpp>
#include <nisica/kernel/fixed_point.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/kernel/tile.hpp>

#include <complex>
#include <concepts>
#include <vector>

namespace nisica::detail {

/// A complex product takes three real products, by Gauss's (3M) algorithm.
template <DataScalar S>
inline constexpr Index real_product_count = ComplexScalar<S> ? 3 : 1;

/// Writes Re + sign · Im of each complex row into a real tile.
template <ComplexScalar S>
void combine_parts(Tile<S> from, double sign, Tile<RealOf<S>> to) {
  const auto combine_rows = [sign](auto source, auto destination) {
    for (Index row = 0; row < source.rows(); ++row) {
      for (Index sample = 0; sample < source.get_padded_sample_count(); sample += source.step) {
        const auto z = source.load(row, sample);
        destination.store(row, sample, z.imag().multiply_add(sign, z.real()));
      }
    }
  };
  dispatch_tiles(combine_rows, from, to);
}

/// A matrix W, packed once for products with tiles of S. Threads may share it.
template <DataScalar S>
class PackedMatrix {
public:
  using Real = RealOf<S>;

  PackedMatrix(const DoublePrecision<S>* column_major, Index rows, Index cols,
               Arithmetic arithmetic = Arithmetic::floating_point)
      : row_count_(rows), column_count_(cols), factors_(real_product_count<S> * rows * cols) {
    for (Index i = 0; i < rows; ++i) {
      for (Index k = 0; k < cols; ++k) {
        const DoublePrecision<S> entry = column_major[k * rows + i];
        Real* const packed = &factors_[i * cols + k];
        packed[0] = static_cast<Real>(std::real(entry));
        if constexpr (ComplexScalar<S>) {
          packed[rows * cols] = static_cast<Real>(-entry.real() - entry.imag());
          packed[2 * rows * cols] = static_cast<Real>(entry.imag() - entry.real());
        }
      }
    }
    if constexpr (std::same_as<Real, float>) {
      for (Index index = 0; arithmetic == Arithmetic::fixed_point && index < real_product_count<S>;
           ++index)
        fixed_point_factors_.emplace_back(get_factor(index), rows, cols);
    }
  }

  /// Empty for floating-point arithmetic.
  const std::vector<FixedPointRows>& get_fixed_point_factors() const {
    return fixed_point_factors_;
  }

  Index rows() const { return row_count_; }
  Index cols() const { return column_count_; }

  /// For W = A + iB, factors 0, 1 and 2 are A, −A − B and B − A.
  RowMajorView<const Real> get_factor(Index index) const {
    return {factors_.data() + index * row_count_ * column_count_, column_count_};
  }

private:
  Index row_count_;
  Index column_count_;
  AlignedArray<Real> factors_;
  std::vector<FixedPointRows> fixed_point_factors_;
};

/// Computes y = W x for one tile x at a time. Each thread needs its own copy.
template <DataScalar S>
class TileProduct {
  using Real = RealOf<S>;

public:
  /// `matrix` must outlive this object.
  explicit TileProduct(const PackedMatrix<S>& matrix)
      : matrix_(&matrix), result_(matrix.rows()), part_sums_(ComplexScalar<S> ? matrix.cols() : 0) {
    if (!matrix.get_fixed_point_factors().empty())
      quantized_input_ = {ceil_divide(matrix.cols(), 2), tile_stride};
  }

  /// The result is valid until the next call.
  Tile<S> operator()(Tile<S> x) {
    const Tile<S> y = result_.get_tile(x.samples());
    constexpr Index stride = reals_per_scalar<S> * tile_stride;
    const auto multiply_factor = [&](Index index, RowMajorView<const Real> input, Real* output,
                                     const Real* addend) {
      const PrefetchRange range = index == 0 ? x.get_prefetch_range() : PrefetchRange{};
      if constexpr (std::same_as<Real, float>) {
        if (const auto& factors = matrix_->get_fixed_point_factors(); !factors.empty()) {
          quantized_input_.quantize_samples(input, matrix_->cols(), x.get_padded_sample_count());
          return run_fixed_point_gemm(factors[index], quantized_input_, {output, stride}, addend,
                                      range);
        }
      }
      run_gemm<Real>(
          {matrix_->get_factor(index), input, {output, stride}, addend, matrix_->cols(), range},
          matrix_->rows(), x.get_padded_sample_count());
    };
    if constexpr (ComplexScalar<S>) {
      // With K = A (Re x + Im x):  Re y = K − (A + B) Im x  and  Im y = K + (B − A) Re x.
      const Tile<Real> part_sum = part_sums_.get_tile(x.samples());
      combine_parts(x, 1, part_sum);
      multiply_factor(0, {part_sum.get_line(0), tile_stride}, y.get_line(1), nullptr);
      multiply_factor(1, {x.get_line(1), stride}, y.get_line(0), y.get_line(1));
      multiply_factor(2, {x.get_line(0), stride}, y.get_line(1), y.get_line(1));
    } else {
      multiply_factor(0, {x.get_line(0), stride}, y.get_line(0), nullptr);
    }
    return y.attach_weights(x.get_weights());
  }

private:
  const PackedMatrix<S>* matrix_;
  TileBuffer<S> result_;
  TileBuffer<Real> part_sums_;
  FixedPointColumns quantized_input_;
};

} // namespace nisica::detail
