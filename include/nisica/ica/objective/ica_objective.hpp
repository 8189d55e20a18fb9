// The function that ICA minimizes.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/ica/contrast/any_contrast.hpp>
#include <nisica/ica/data/subset.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/objective/any_objective.hpp>
#include <nisica/ica/objective/gaussian_value.hpp>
#include <nisica/ica/objective/pass.hpp>

#include <array>
#include <cmath>
#include <memory>
#include <utility>

namespace nisica::detail {

/// Adds −weight Σ |E yᵢ²|² / σᵢ⁴. The numerator's score is −4 weight E[yᵢ²] ȳᵢ / σᵢ⁴. The variances
/// vary only off the unitary group, where they keep the term bounded.
template <std::same_as<Complex> S>
void add_noncircularity_term(IcaEvaluation<S>& evaluation, double weight, const Matrix<S>& w,
                             bool is_unitary) {
  Vector<S> factors(w.rows());
  Vector<double> variance_factors(w.rows());
  for (Index i = 0; i < w.rows(); ++i) {
    const S circularity = evaluation.pseudo_covariance(i, i) / evaluation.variance(i);
    factors(i) = 4 * weight / evaluation.variance(i) * circularity;
    variance_factors(i) = 4 * weight / evaluation.variance(i) * std::norm(circularity);
    evaluation.value -= weight * std::norm(circularity);
    evaluation.conjugate_slope(i) -= factors(i);
  }
  Matrix<S>& gradient = evaluation.gradient;
  gradient = add_scaled(std::move(gradient), -1,
                        scale_rows(factors, compute_adjoint(evaluation.pseudo_covariance)));
  if (!is_unitary)
    gradient = add_scaled(std::move(gradient), 1, scale_rows(variance_factors, compute_gram(w)));
}

/// Adds the loss of a standard Gaussian, which keeps a contrast of either sign bounded below when W
/// is unconstrained (Lee, Girolami and Sejnowski 1999, extended Infomax).
template <ParameterScalar S>
void add_gaussian_term(IcaEvaluation<S>& evaluation, const Matrix<S>& w) {
  constexpr double real_count = reals_per_scalar<S>;
  evaluation.value += real_count / 2 * compute_sum(evaluation.variance);
  evaluation.magnitude += compute_sum(evaluation.variance);
  evaluation.gradient = add_scaled(std::move(evaluation.gradient), real_count, compute_gram(w));
  for (double& slope : get_reals(evaluation.slope)) slope += real_count;
}

/// Σᵢ E loss(yᵢ) for y = W z, where z is white. It only evaluates; a StageController changes its
/// signs, parameters and samples. Copies are independent, and may be used on different threads.
template <ParameterScalar S>
class IcaObjective final : public AnyObjective<S> {
public:
  /// Copies and prepares `contrast`.
  NISICA_COLD IcaObjective(const WhitenedData<S>& data, const AnyContrast<S>& contrast,
                           bool is_unitary)
      : data_(data), contrast_(contrast), is_unitary_(is_unitary),
        signs_(make_constant_vector(data.get_component_count(), 1)) {
    contrast_.pointer->prepare(signs_.size());
    if (contrast.get_properties().switches_sign)
      gaussian_values_ = compute_gaussian_values(get_contrast(), signs_.size(), is_unitary);
  }

  IcaObjective(const IcaObjective&) = default;
  [[gnu::noinline]] ~IcaObjective() override = default;

  const AnyContrast<S>& get_contrast() const override { return *contrast_.pointer; }
  const Vector<double>& get_signs() const override { return signs_; }
  const Matrix<double>& get_slope_covariance() const override { return slope_covariance_; }
  double get_pass_count() const override { return pass_count_; }
  int get_threads() const override { return data_.get_context().get_threads(); }
  const WhitenedData<S>& get_data() const { return data_; }
  const DataSubset<S>& get_subset() const { return subset_; }
  bool is_unitary() const { return is_unitary_; }

  /// The value of a Gaussian component with this sign, which is subtracted from that of each row.
  double get_gaussian_value(double sign) const { return gaussian_values_[sign < 0 ? 1 : 0]; }

  Matrix<S> sample_outputs(const Matrix<S>& w) const override {
    constexpr Index max_sample_count = 20'000;
    return data_.sample_outputs(w, max_sample_count);
  }

  IcaEvaluation<S> evaluate(const Matrix<S>& w) override {
    const Index n = signs_.size();
    check_argument(w.rows() == n && w.cols() == n, "ica_objective: w is ", w.rows(), " x ",
                   w.cols(), ", and must be ", n, " x ", n);
    if (!has_last_pass_ || !are_equal(last_w_, w)) {
      has_last_pass_ = false;
      count_pass();
      last_means_ = run_pass(data_, subset_.pass, get_contrast(), subset_.include_rewhitening(w),
                             PassOperand::outputs);
      last_w_ = w;
      has_last_pass_ = true;
    }
    IcaEvaluation<S> evaluation = apply_signs(last_means_, w);
    if constexpr (ComplexScalar<S>) {
      evaluation.conjugate_slope = make_vector<S>(
          n, [&](Index i) { return signs_(i) * last_means_.rows.conjugate_slope(i); });
      evaluation.pseudo_covariance = apply_congruence(w, subset_.pseudo_covariance);
      if (const double weight = get_contrast().get_noncircularity(); weight != 0)
        add_noncircularity_term(evaluation, weight, w, is_unitary_);
      for (Index i = 0; has_fixed_phases_ && i < n; ++i) evaluation.gradient(i, i).imag(0);
    }
    if (!is_unitary_ && get_contrast().get_properties().switches_sign)
      add_gaussian_term(evaluation, w);
    return evaluation;
  }

  /// From now on the gradient omits the derivatives by the phases that the contrast fits.
  void fix_fitted_phases() { has_fixed_phases_ = get_contrast().get_properties().fits_row_phases; }

  void set_subset(DataSubset<S> subset) {
    set_pass(subset.pass);
    subset_ = std::move(subset);
  }

  /// `pass` reads the same samples as the current one.
  void set_pass(PassConfiguration pass) {
    has_last_pass_ = has_last_pass_ && pass == subset_.pass;
    subset_.pass = pass;
  }

  void negate_row(Index row) {
    signs_(row) = -signs_(row);
    for (Index j = 0; j < slope_covariance_.cols(); ++j) slope_covariance_(row, j) *= -1;
  }

  /// `covariance` is without signs, and has cost one pass.
  void set_slope_covariance(const Matrix<double>& covariance) {
    count_pass();
    if (are_all_finite(covariance)) slope_covariance_ = scale_rows(signs_, covariance);
  }

  /// Calls `modify(contrast)`, which returns whether it has changed anything.
  void modify_contrast(FunctionRef<bool(AnyContrast<S>&)> modify) {
    if (!modify(*contrast_.pointer)) return;
    has_last_pass_ = false;
    for (Index i = 0; i < signs_.size(); ++i) {
      if (!get_contrast().can_switch_sign(i)) signs_(i) = 1;
    }
  }

private:
  struct ClonedContrast {
    std::unique_ptr<AnyContrast<S>> pointer;

    explicit ClonedContrast(const AnyContrast<S>& contrast) : pointer(contrast.clone()) {}
    ClonedContrast(const ClonedContrast& other) : ClonedContrast(*other.pointer) {}
  };

  IcaEvaluation<S> apply_signs(const PassSums<S>& means, const Matrix<S>& w) const {
    IcaEvaluation<S> evaluation;
    evaluation.gradient = scale_rows(signs_, compute_adjoint(means.gradient_adjoint));
    evaluation.slope = multiply_entries(signs_, means.rows.slope);
    evaluation.variance = compute_squared_row_norms(w);
    evaluation.stability = multiply_entries(evaluation.slope, evaluation.variance);
    evaluation.relative_error = data_.get_passes().get_rounding_error(subset_.pass) + 1e-14;
    for (Index i = 0; i < signs_.size(); ++i) {
      const S diagonal_entry = evaluation.gradient(i, i);
      evaluation.stability(i) -= std::real(diagonal_entry);
      evaluation.magnitude += std::abs(means.rows.loss(i)) + std::abs(diagonal_entry);
      evaluation.value += signs_(i) * means.rows.loss(i) -
                          (get_contrast().can_switch_sign(i) ? get_gaussian_value(signs_(i)) : 0);
    }
    return evaluation;
  }

  void count_pass() {
    pass_count_ +=
        static_cast<double>(subset_.sample_count) / static_cast<double>(data_.get_sample_count());
  }

  WhitenedData<S> data_;
  DataSubset<S> subset_{};
  ClonedContrast contrast_;
  bool is_unitary_;
  bool has_fixed_phases_ = false;
  Vector<double> signs_;
  std::array<double, 2> gaussian_values_{};
  Matrix<double> slope_covariance_;
  double pass_count_ = 0;
  // The last pass, which a change of signs or of stage does not repeat.
  bool has_last_pass_ = false;
  Matrix<S> last_w_;
  PassSums<S> last_means_{{}, RowSums(0)};
};

/// Every AnyObjective is an IcaObjective.
template <ParameterScalar S>
const IcaObjective<S>& get_implementation(const AnyObjective<S>& objective) {
  return static_cast<const IcaObjective<S>&>(objective);
}

template <ParameterScalar S>
struct StatisticsAccumulator {
  const StatisticsFunction<S>& statistics;
  Matrix<double> sums;

  void add_tile(Tile<S> y, Index /*first*/) { statistics.gather_double(y, sums); }
  void add_tile(Tile<SinglePrecision<S>> y, Index /*first*/) { statistics.gather_single(y, sums); }

  Matrix<double> extract_sum() {
    return std::exchange(sums, make_zero_matrix<double>(sums.rows(), sums.cols()));
  }
};

template <ParameterScalar S>
StatisticMeans compute_statistic_means(const AnyObjective<S>& objective, const Matrix<S>& w,
                                       const StatisticsFunction<S>& statistics) {
  const WhitenedData<S>& data = get_implementation(objective).get_data();
  const DataSubset<S>& subset = get_implementation(objective).get_subset();
  Reduction<Matrix<double>> sums =
      data.visit_outputs(subset.include_rewhitening(w), subset.pass, [&](const auto& y) {
        return reduce_tiles(data.get_context(), y, 60 * w.rows(), [&] {
          return StatisticsAccumulator<S>{
              statistics, make_zero_matrix<double>(statistics.statistic_count, w.rows())};
        });
      });
  data.count_read_samples(sums.sample_count);
  return {std::move(sums).compute_means(), subset.sample_count};
}

NISICA_PRECOMPILE(compute_statistic_means);

} // namespace nisica::detail
