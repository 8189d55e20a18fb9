// Cov(ψ′ᵢ, yⱼ²), the part of the Hessian's diagonal that vanishes for independent outputs. For
// those of image patches, it changes the curvature of a pair by a factor of up to ten.
#pragma once

#include <nisica/ica/objective/pass.hpp>
#include <nisica/ica/objective/subset.hpp>
#include <nisica/ica/whitened_data.hpp>
#include <nisica/kernel/outer_product.hpp>

#include <concepts>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace nisica::detail {

/// Any real contrast's score behind an indirect call, so that this pass is compiled only once.
class AnyScore {
public:
  /// Refers to `contrast`.
  template <Contrast<double> C>
  static AnyScore from_contrast(const C& contrast) {
    const auto evaluate = [&contrast](auto y, RowSums& sums) {
      contrast.template evaluate<Wanted{.slope = HasSlope<C>}>(y, sums);
    };
    AnyScore score;
    score.functions_ = {evaluate, evaluate};
    return score;
  }

  template <Wanted, RealScalar T>
  void evaluate(Tile<T> y, RowSums& sums) const {
    std::get<Function<T>>(functions_)(y, sums);
  }

private:
  template <RealScalar T>
  using Function = std::function<void(Tile<T>, RowSums&)>;

  std::tuple<Function<float>, Function<double>> functions_;
};

/// Sums (yⱼ² / E yⱼ² − 1) ψ′ᵢ.
template <RealScalar T>
class SlopeCovarianceAccumulator {
public:
  SlopeCovarianceAccumulator(const AnyScore& score, Vector<double> variances, Arithmetic arithmetic)
      : score_(score), variances_(std::move(variances)), squares_(variances_.size()),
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
    estimator_.evaluate_perturbed(y, score_);
    score_.evaluate<score_only>(y, discarded_sums_);
    estimator_.replace_by_slopes(y);
    outer_product_.pack_operand(y);
    outer_product_.accumulate(squares);
  }

  Matrix<double> extract_sum() {
    Matrix<double> sum(variances_.size(), variances_.size());
    outer_product_.extract_sum(sum.data());
    return sum;
  }

private:
  const AnyScore& score_;
  Vector<double> variances_;
  TileBuffer<T> squares_;
  HutchinsonEstimator<T> estimator_;
  RowSums discarded_sums_;
  OuterProduct<T> outer_product_;
};

/// Entry (i, j) is Cov(ψ′ᵢ, yⱼ²) / E yⱼ² for y = w z. It takes one pass.
template <std::same_as<double> S>
Matrix<S> estimate_slope_covariance(const WhitenedData<S>& data, const DataSubset<S>& subset,
                                    const AnyScore& score, const Matrix<S>& w) {
  const auto make_accumulator = [&]<class T>(std::type_identity<T> /*scalar_type*/) {
    return SlopeCovarianceAccumulator<T>(score, w.rowwise().squaredNorm(), subset.pass.arithmetic);
  };
  return data
      .reduce_outputs(subset.include_rewhitening(w), subset.pass, w.rows() + 100, make_accumulator)
      .compute_means();
}

} // namespace nisica::detail
