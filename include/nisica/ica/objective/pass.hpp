// The fused pass. For each tile, while it is in cache: compute the outputs y, evaluate the
// contrast, and add ψ(y) yᴴ. Every solver gets its loss, gradient and curvature from this one
// accumulator.
#pragma once

#include <nisica/data/tile_loops.hpp>
#include <nisica/ica/contrast/any_contrast.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/objective/slope_estimator.hpp>
#include <nisica/kernel/outer_product.hpp>
#include <nisica/kernel/tile_product.hpp>

#include <algorithm>
#include <span>
#include <utility>

namespace nisica::detail {

/// The result of a pass, as sums or as means.
template <ParameterScalar S>
struct PassSums {
  /// v ψ(y)ᴴ, the layout that the kernel produces.
  Matrix<S> gradient_adjoint;
  RowSums rows;

  void list_fields(FieldList& fields) {
    fields.add(gradient_adjoint, rows.loss, rows.slope, rows.conjugate_slope, rows.statistics);
  }
};

/// The v of a pass.
enum class PassOperand : bool {
  outputs,
  /// The white data, so that k rows of W cost O(k n) per sample.
  inputs,
};

template <DataScalar T>
class PassAccumulator {
  using S = DoublePrecision<T>;

public:
  [[gnu::noinline]] PassAccumulator(const AnyLoss<S>& loss, const PackedMatrix<T>& filters,
                                    PassOperand operand, Arithmetic arithmetic,
                                    Index statistic_count)
      : loss_(loss), operand_(operand),
        operand_row_count_(operand == PassOperand::inputs ? filters.cols() : filters.rows()),
        estimates_slope_(!loss.has_slope()), apply_filters_(filters),
        outer_product_(filters.rows(), operand_row_count_, arithmetic),
        sums_(filters.rows(), statistic_count),
        slope_estimator_(estimates_slope_ ? filters.rows() : 0) {}

  void add_tile(Tile<T> x, Index /*first*/) {
    const Tile<T> y = apply_filters_(x);
    outer_product_.pack_operand(operand_ == PassOperand::inputs ? x : y);
    if (estimates_slope_) slope_estimator_.evaluate_perturbed(y, loss_);
    loss_.evaluate(y, sums_, /*is_score_only*/ false);
    if (estimates_slope_) slope_estimator_.add_slopes(y, sums_);
    if (y.has_weights()) apply_weights(y, y);
    outer_product_.accumulate(y);
  }

  PassSums<S> extract_sum() {
    PassSums<S> result{Matrix<S>(operand_row_count_, sums_.loss.size()), sums_};
    outer_product_.extract_sum(result.gradient_adjoint.data());
    // Reusing the buffers keeps them from sharing a cache line with another thread's.
    for (const std::span<double> sums :
         {get_reals(sums_.loss), get_reals(sums_.slope), get_reals(sums_.conjugate_slope),
          get_reals(sums_.statistics)})
      std::fill(sums.begin(), sums.end(), 0.0);
    return result;
  }

private:
  const AnyLoss<S>& loss_;
  PassOperand operand_;
  Index operand_row_count_;
  bool estimates_slope_;
  TileProduct<T> apply_filters_;
  OuterProduct<T> outer_product_;
  RowSums sums_;
  HutchinsonEstimator<T> slope_estimator_;
};

/// The means for y = w z, where `w` is k x n.
template <ParameterScalar S>
[[gnu::noinline]] PassSums<S> run_pass(const WhitenedData<S>& data, PassConfiguration pass,
                                       const AnyLoss<S>& loss, const Matrix<S>& w,
                                       PassOperand operand, Index statistic_count = 0) {
  const Matrix<S> filters = data.include_whitening(w, pass);
  const Index cost = real_product_count<S> * w.rows() * (filters.cols() + w.cols() + 50);
  Reduction<PassSums<S>> sums = data.visit_inputs(pass, [&]<class T>(const TileSource<T>& x) {
    const PackedMatrix<T> packed(filters.data(), filters.rows(), filters.cols(), pass.arithmetic);
    return reduce_tiles(data.get_context(), x, cost, [&] {
      return PassAccumulator<T>(loss, packed, operand, pass.arithmetic, statistic_count);
    });
  });
  data.count_read_samples(sums.sample_count);
  PassSums<S> means = std::move(sums).compute_means();
  if (operand == PassOperand::inputs)
    means.gradient_adjoint = data.whiten_inputs(means.gradient_adjoint, pass);
  return means;
}

} // namespace nisica::detail
