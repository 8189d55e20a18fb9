// Adapts the default fit to its sources: finds the outputs that its fixed loss suits badly, and
// learns a loss for each.
#pragma once

#include <nisica/ica/contrast/adaptive.hpp>
#include <nisica/ica/data/screening.hpp>
#include <nisica/ica/data/subset.hpp>
#include <nisica/marginal/estimator.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Whether an output is clearly super-Gaussian, and its skew is insignificant or small beside that.
/// Log cosh is then about as accurate as the source's own density.
inline bool is_symmetric_super_gaussian(const NonGaussianity& shape) {
  // In standard errors. Chance exceeds each in about one of a thousand tests or fewer.
  constexpr double even_significance = 4;
  constexpr double odd_significance = 3.5;
  constexpr double max_relative_skew = 0.6; // that of an exponential variable is several times this
  const double even = shape.get_even_excess();
  return even > even_significance * shape.compute_even_error() &&
         shape.get_odd_excess() <
             std::max(odd_significance * shape.compute_odd_error(), max_relative_skew * even);
}

/// The statistics of M's estimator for each row, as a column, in the bins of that row's model.
template <SplineMarginal M>
struct HistogramAccumulator {
  const std::vector<const M*>& models;
  Matrix<double> counts =
      make_zero_matrix<double>(M::Estimator::statistic_count(), std::ssize(models));

  void add_tile(Tile<SinglePrecision<ValueOf<M>>> y, Index /*first*/) {
    for (Index row = 0; row < y.rows(); ++row)
      accumulate_tile_row(typename M::Estimator{}, *models[row], y, row, get_column(counts, row));
  }

  Matrix<double> extract_sum() {
    return std::exchange(counts, make_zero_matrix<double>(counts.rows(), counts.cols()));
  }
};

template <SplineMarginal M, class S = ValueOf<M>>
[[gnu::noinline]] Reduction<Matrix<double>>
compute_histograms(const WhitenedData<S>& data, PassConfiguration pass, const Matrix<S>& w,
                   const std::vector<const M*>& models) {
  return data.reduce_outputs(w, pass, 100, [&] { return HistogramAccumulator<M>{models}; });
}

inline double compute_gaussian_log_density(double y) {
  return -(y * y + std::log(2 * std::numbers::pi)) / 2;
}

/// Σᵢ (the entropy of a standard Gaussian − that of output i), in nats, from histograms of all
/// samples. It depends on `w` alone, and rises as the outputs' mutual information falls.
template <std::same_as<double> S>
NISICA_COLD double estimate_negentropy(const WhitenedData<S>& data, const Matrix<S>& w) {
  static const LogSpline standard;
  const Matrix<S> counts =
      compute_histograms(data, data.get_passes().select_full_pass(), w,
                         std::vector(static_cast<std::size_t>(w.rows()), &standard))
          .sums;
  double negentropy = 0;
  for (Index row = 0; row < w.rows(); ++row) {
    negentropy +=
        -compute_gaussian_log_density(1) - estimate_histogram_entropy(get_column(counts, row));
  }
  return negentropy;
}

/// The log-likelihood per sample that a model gains over a standard Gaussian, after Akaike's
/// correction. `statistics` are those that it was estimated from.
inline double compute_gain(const LogSpline& previous, std::span<const double> statistics,
                           double sample_count, const LogSpline& model) {
  return LogSplineEstimator::compute_gain(previous, statistics, sample_count, model,
                                          compute_gaussian_log_density);
}

inline double compute_gain(const ComplexLogSpline& /*previous*/,
                           std::span<const double> /*statistics*/, double sample_count,
                           const ComplexLogSpline& model) {
  return std::log(std::numbers::pi * std::numbers::e) - model.entropy() -
         static_cast<double>(model.parameter_count()) / sample_count;
}

/// Fits a density to each of `rows`. A row that has none yet gets one only if that is significantly
/// better than a Gaussian, and is otherwise removed from `rows`. Returns whether any is left.
template <ParameterScalar S, class M = typename BasicAdaptive<S>::Marginal>
NISICA_COLD bool adapt_contrast(BasicAdaptive<S>& contrast, const WhitenedData<S>& data,
                                const DataSubset<S>& subset, const Matrix<S>& w,
                                std::vector<Index>& rows) {
  constexpr double min_gain = 3; // in nats times the sample count
  typename M::Estimator estimator;
  if constexpr (ComplexScalar<S>) {
    estimator = make_ica_estimator(estimator);
    // A unitary fit gains nothing from a sharper minor axis. Its curvature would dominate a real
    // source's weight, and leave almost none for rotations between two such sources.
    estimator.min_scale = 0.2;
  }
  std::vector<M> models;
  std::vector<const M*> pointers;
  models.reserve(rows.size());
  pointers.reserve(rows.size());
  for (const Index row : rows)
    pointers.push_back(&models.emplace_back(contrast.marginals[row].value_or(M{})));
  if constexpr (ComplexScalar<S>) {
    const Matrix<S> pseudo_covariance = apply_congruence(w, subset.pseudo_covariance);
    for (std::size_t k = 0; k < rows.size(); ++k)
      models[k] = estimator.align_bins(models[k], pseudo_covariance(rows[k], rows[k]));
  }
  const Reduction<Matrix<double>> histograms = compute_histograms(
      data, subset.pass, select_rows(subset.include_rewhitening(w), rows), pointers);
  const auto sample_count = static_cast<double>(histograms.sample_count);
  data.get_context().for_each(std::ssize(rows), [&](Index k) {
    const std::span<const double> counts = get_column(histograms.sums, k);
    const M model = estimator.estimate(models[k], counts, sample_count);
    if (contrast.marginals[rows[k]] ||
        sample_count * compute_gain(models[k], counts, sample_count, model) > min_gain)
      contrast.set_marginal(rows[k], model);
  });
  std::erase_if(rows, [&](Index row) { return !contrast.marginals[row]; });
  return !rows.empty();
}

} // namespace nisica::detail
