// Cov(ψ′ᵢ, yⱼ²), the part of the Hessian's diagonal that vanishes for independent outputs. For
// those of image patches, it changes the curvature of a pair by a factor of up to ten.
#pragma once

#include <nisica/ica/data/subset.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/objective/slope_estimator.hpp>
#include <nisica/kernel/outer_product.hpp>

#include <concepts>
#include <utility>

namespace nisica::detail {

/// Sums (yⱼ² / E yⱼ² − 1) ψ′ᵢ.
template <RealScalar T>
class SlopeCovarianceAccumulator {
public:
  SlopeCovarianceAccumulator(const AnyLoss<double>& loss, Vector<double> variances,
                             Arithmetic arithmetic)
      : loss_(loss), variances_(std::move(variances)), squares_(variances_.size()),
        estimator_(variances_.size()), discarded_sums_(variances_.size()),
        outer_product_(variances_.size(), variances_.size(), arithmetic) {}

  void add_tile(Tile<T> y, Index /*first*/) {
    const auto center_squares = [variances = variances_.data()](auto outputs, auto result) {
      for (Index row = 0; row < outputs.rows(); ++row) {
        const double factor = 1 / variances[row];
        for (Index index = 0; index < outputs.get_padded_sample_count(); index += outputs.step)
          result.store(row, index, factor * norm(outputs.load(row, index)) - 1);
      }
    };
    const Tile<T> squares = squares_.get_tile(y.samples());
    dispatch_tiles(center_squares, y, squares);
    estimator_.evaluate_perturbed(y, loss_);
    loss_.evaluate(y, discarded_sums_, /*is_score_only*/ true);
    estimator_.replace_by_slopes(y);
    if (y.has_weights()) apply_weights(y, y);
    outer_product_.pack_operand(y);
    outer_product_.accumulate(squares);
  }

  Matrix<double> extract_sum() {
    Matrix<double> sum(variances_.size(), variances_.size());
    outer_product_.extract_sum(sum.data());
    return sum;
  }

private:
  const AnyLoss<double>& loss_;
  Vector<double> variances_;
  TileBuffer<T> squares_;
  HutchinsonEstimator<T> estimator_;
  RowSums discarded_sums_;
  OuterProduct<T> outer_product_;
};

/// Entry (i, j) is Cov(ψ′ᵢ, yⱼ²) / E yⱼ² for y = w z. It takes one pass.
template <std::same_as<double> S>
Matrix<S> estimate_slope_covariance(const WhitenedData<S>& data, const DataSubset<S>& subset,
                                    const AnyLoss<double>& loss, const Matrix<S>& w) {
  const auto make_accumulator = [&] {
    return SlopeCovarianceAccumulator<float>(loss, compute_squared_row_norms(w),
                                             subset.pass.arithmetic);
  };
  return data
      .reduce_outputs(subset.include_rewhitening(w), subset.pass, w.rows() + 100, make_accumulator)
      .compute_means();
}

} // namespace nisica::detail
