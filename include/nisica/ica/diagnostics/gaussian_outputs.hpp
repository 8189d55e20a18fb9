// Finds the outputs that are not distinguishable from Gaussian. A fit seeks the least Gaussian
// directions, so it finds negentropy in noise too, and the more so the more dimensions that has.
#pragma once

#include <nisica/ica/diagnostics/output_blocks.hpp>
#include <nisica/linalg/sorting.hpp>
#include <nisica/statistics/gaussianity.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace nisica::detail {

/// What fits find in Gaussian sources, as simulated for 2 to 64 sources and 200 to 8,000 samples.
/// `./dev bench robustness` measures the error rates that result.
template <ParameterScalar S>
struct GaussianBaseline {
  double fitted_count;
  double tested_count;
  /// The contrast's parameters follow the outputs until the fit converges.
  bool is_refitted;

  /// About the 99th percentile of the mean χ² statistic of `count` Gaussian outputs.
  double compute_limit(Index count) const {
    constexpr bool is_complex = ComplexScalar<S>;
    constexpr double degrees_of_freedom = is_complex ? 12 : 4;
    const auto m = static_cast<double>(count);
    const double inflation = 1 + (is_complex ? 0.15 : 0.8) * m / std::sqrt(fitted_count);
    const double fitted_mean =
        (is_complex ? 9 + 3.6 * m : 2 + 1.3 * m) * inflation * (is_refitted ? 1.5 * inflation : 1);
    const double mean = std::lerp(degrees_of_freedom, fitted_mean, tested_count / fitted_count);
    return mean * (1 + 2.5 / reals_per_scalar<S> / std::sqrt(m));
  }

  /// The same for the largest of their statistics.
  double compute_row_limit(Index count) const { return 3 * compute_limit(count); }
};

/// The largest set among `rows` whose outputs `y` are together within the baseline.
template <ParameterScalar S>
NISICA_COLD std::vector<Index>
select_gaussian_rows(const ExecutionContext& context, const Matrix<S>& y,
                     const std::vector<Index>& rows, const GaussianBaseline<S>& baseline) {
  if (y.cols() < 2) return rows;
  Vector<double> statistics(std::ssize(rows));
  context.for_each(statistics.size(), [&](Index k) {
    statistics(k) = compute_gaussianity_statistic(copy_rows(y, rows[k], rows[k] + 1),
                                                  baseline.tested_count == baseline.fitted_count,
                                                  baseline.compute_row_limit(statistics.size()));
  });
  std::vector<Index> order = argsort_descending(statistics);
  auto first = order.begin();
  for (; first != order.end(); ++first) {
    const Index count = order.end() - first;
    double sum = 0;
    for (auto k = first; k != order.end(); ++k) sum += statistics(*k);
    if (statistics(*first) <= baseline.compute_row_limit(count) &&
        sum <= static_cast<double>(count) * baseline.compute_limit(count))
      break;
  }
  order.erase(order.begin(), first);
  for (Index& k : order) k = rows[k];
  return order;
}

/// The rows of `w` whose outputs may be Gaussian. `y` holds `sampled_count` outputs from
/// sample_output_blocks, less the constant ones.
template <ParameterScalar S>
NISICA_COLD std::vector<Index> find_gaussian_rows(const WhitenedData<S>& data, const Matrix<S>& w,
                                                  const Matrix<S>& y, Index sampled_count,
                                                  bool is_refitted) {
  constexpr Index quick_count = 2048; // enough for most sources
  const auto select_among = [&](const std::vector<Index>& rows, const Matrix<S>& outputs,
                                Index count) {
    return select_gaussian_rows(
        data.get_context(), outputs, rows,
        {static_cast<double>(data.get_sample_count()), static_cast<double>(count), is_refitted});
  };
  std::vector<Index> rows = list_indices(w.rows());
  if (y.cols() > quick_count)
    rows =
        select_among(rows, copy_block(y, 0, quick_count), quick_count * sampled_count / y.cols());
  const Index count = get_max_diagnostic_sample_count(data);
  if (rows.empty() || count <= sampled_count) return select_among(rows, y, sampled_count);
  const Matrix<S> more = sample_output_blocks(data, w, count);
  return select_among(rows, remove_constant_samples(data, w, more), more.cols());
}

} // namespace nisica::detail
