// Adapts the default fit to its sources: finds the outputs that its fixed loss suits badly, and
// learns a loss for each.
#pragma once

#include <nisica/ica/contrast/adaptive.hpp>
#include <nisica/ica/data/screening.hpp>
#include <nisica/ica/data/subset.hpp>
#include <nisica/ica/objective/pass.hpp>
#include <nisica/marginal/log_spline.hpp>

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

/// One histogram per row, as a column, in the bins of that row's model.
struct HistogramAccumulator {
  const std::vector<const LogSpline*>& models;
  Matrix<double> counts =
      make_zero_matrix<double>(LogSplineEstimator::statistic_count(), std::ssize(models));

  void add_tile(Tile<float> y, Index /*first*/) {
    for (Index row = 0; row < y.rows(); ++row) {
      LogSplineEstimator::accumulate(*models[row],
                                     std::span<const float>(y.get_line(row), y.samples()),
                                     get_column(counts, row));
    }
  }

  Matrix<double> extract_sum() {
    return std::exchange(counts, make_zero_matrix<double>(counts.rows(), counts.cols()));
  }
};

template <std::same_as<double> S>
[[gnu::noinline]] Reduction<Matrix<S>>
compute_histograms(const WhitenedData<S>& data, PassConfiguration pass, const Matrix<S>& w,
                   const std::vector<const LogSpline*>& models) {
  return data.reduce_outputs(w, pass, 100, [&] { return HistogramAccumulator{models}; });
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

/// Fits a LogSpline to each of `rows`. A row that has none yet gets one only if that is
/// significantly better than a Gaussian, and is otherwise removed from `rows`. Returns whether any
/// is left.
template <std::same_as<double> S>
NISICA_COLD bool adapt_contrast(Adaptive& contrast, const WhitenedData<S>& data,
                                const DataSubset<S>& subset, const Matrix<S>& w,
                                std::vector<Index>& rows) {
  // In nats times the sample count, after Akaike's correction.
  constexpr double min_gain = 3;
  static const LogSpline standard;
  std::vector<const LogSpline*> models;
  models.reserve(rows.size());
  for (const Index row : rows)
    models.push_back(contrast.marginals[row] ? &*contrast.marginals[row] : &standard);
  const Reduction<Matrix<S>> histograms = compute_histograms<S>(
      data, subset.pass, select_rows(subset.include_rewhitening(w), rows), models);
  const auto sample_count = static_cast<double>(histograms.sample_count);
  data.get_context().for_each(std::ssize(rows), [&](Index k) {
    const std::span<const double> counts = get_column(histograms.sums, k);
    const LogSpline model = LogSplineEstimator{}.estimate(*models[k], counts, sample_count);
    if (contrast.marginals[rows[k]] ||
        sample_count * LogSplineEstimator::compute_gain(standard, counts, sample_count, model,
                                                        compute_gaussian_log_density) >
            min_gain)
      contrast.set_marginal(rows[k], model);
  });
  std::erase_if(rows, [&](Index row) { return !contrast.marginals[row]; });
  return !rows.empty();
}

/// Gives each of `rows` the tangent of its output's negentropy.
template <std::same_as<Complex> S>
NISICA_COLD bool adapt_contrast(AdaptiveNoncircular& contrast, const WhitenedData<S>& data,
                                const DataSubset<S>& subset, const Matrix<S>& w,
                                const std::vector<Index>& rows) {
  LossAdapter<S, NegentropyLoss<S>> adapted(NegentropyLoss<S>(std::ssize(rows)));
  adapted.contrast.update(run_pass(data, subset.pass, adapted,
                                   select_rows(subset.include_rewhitening(w), rows),
                                   PassOperand::outputs, NegentropyLoss<S>::statistic_count)
                              .rows.statistics);
  for (Index k = 0; const Index row : rows)
    contrast.loss.tangents[row] = adapted.contrast.tangents[k++];
  return true;
}

} // namespace nisica::detail
