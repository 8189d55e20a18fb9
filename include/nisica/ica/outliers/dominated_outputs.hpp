// Recognizes proposed samples that the current fit already explains as the events of its sources.
#pragma once

#include <nisica/data/context.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/ica/outliers/proposal.hpp>

#include <algorithm>
#include <span>
#include <vector>

namespace nisica::detail {

/// The numbers of outputs in which proposed samples hold most of the variance.
struct DominatedOutputs {
  /// The samples are several and differ, reach more than one channel, and lie along the output's
  /// axis. An isolated outlier, a fill value, a faulty sensor and a burst of noise each lack one of
  /// these. Sources that overlap share axes, so it is enough if most outputs have the last.
  Index source_count = 0;
  Index other_count = 0;
  /// Those of the others that lack only the axis.
  Index oblique_count = 0;
  /// The samples that do not lie along one of those sources.
  std::vector<Index> other_samples = {};
};

template <ParameterScalar S>
NISICA_COLD DominatedOutputs count_dominated_outputs(const WhitenedData<S>& data,
                                                     const Matrix<S>& w,
                                                     const std::vector<Index>& samples) {
  // A fraction of an energy. Isotropic noise has it along one of two axes in 59% of its samples.
  constexpr double majority = 0.8;
  enum Sum : Index { energy, squared_energy, event_energy, sum_count };
  const Index n = w.rows();
  const Whitener<S>& whitener = data.get_whitener();
  const Matrix<S> filters = normalize_rows(w);
  Matrix<double> sums = make_zero_matrix<double>(sum_count, n);
  // For each sample, the output along which it lies, or −1.
  std::vector<Index> axes(samples.size(), -1);
  visit_sample_blocks<S>(data.get_source(), samples, [&](const Matrix<S>& x, Index first) {
    const Matrix<S> y = whitener.compute_outputs(data.get_context(), filters, AnySource(x));
    const Vector<double> totals = compute_squared_column_norms(y);
    for (Index t = 0; t < y.cols(); ++t) {
      const bool is_repeat = t > 0 && std::equal(&x(0, t), &x(0, t) + x.rows(), &x(0, t - 1));
      const double weight = data.get_source().get_access().get_weight(samples[first + t]);
      for (Index i = 0; const S value : get_column(y, t)) {
        const std::span<double> row_sums = get_column(sums, i++);
        const double square = std::norm(value);
        row_sums[energy] += weight * square;
        row_sums[squared_energy] += weight * square * square;
        if (square > majority * totals(t)) axes[first + t] = i - 1;
        if (!is_repeat && square > majority * (totals(t) - static_cast<double>(n)))
          row_sums[event_energy] += weight * square;
      }
    }
  });
  sums = reduce_local_sums(data.get_context(), std::move(sums), 0).sums;
  // Between each output and each channel.
  const Matrix<S> correlations = normalize_rows(multiply_matrices(
      filters, compute_adjoint(scale_rows(invert_positive(compute_row_norms(whitener.coloring)),
                                          whitener.coloring))));
  Index dominated_count = 0;
  std::vector<bool> is_candidate(static_cast<std::size_t>(n));
  std::vector<bool> is_on_axis = is_candidate;
  for (Index i = 0; i < n; ++i) {
    const std::span<const double> row_sums = get_column(sums, i);
    if (2 * row_sums[energy] < static_cast<double>(data.get_sample_count())) continue;
    ++dominated_count;
    const double effective_count = row_sums[energy] * row_sums[energy] / row_sums[squared_energy];
    is_candidate[i] = effective_count >= 2 &&
                      std::pow(compute_max_norm(copy_rows(correlations, i, i + 1)), 2) < majority;
    is_on_axis[i] = is_candidate[i] && row_sums[event_energy] > majority * row_sums[energy];
  }
  const auto count_flags = [](const std::vector<bool>& flags) {
    return std::count(flags.begin(), flags.end(), true);
  };
  const std::vector<bool>& is_source =
      2 * count_flags(is_on_axis) > count_flags(is_candidate) ? is_candidate : is_on_axis;
  DominatedOutputs dominated{count_flags(is_source), dominated_count - count_flags(is_source),
                             count_flags(is_candidate) - count_flags(is_source)};
  for (std::size_t k = 0; k < samples.size(); ++k) {
    if (axes[k] < 0 || !is_source[axes[k]]) dominated.other_samples.push_back(samples[k]);
  }
  return dominated;
}

} // namespace nisica::detail
