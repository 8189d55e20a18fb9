// The definitions for statistics/dequantize.hpp.
#pragma once

#include <nisica/linalg/sorting.hpp>
#include <nisica/statistics/dequantize.hpp>

#include <algorithm>
#include <vector>

namespace nisica::detail {

/// A value that occurs more than once, and the width of the interval that was rounded to it.
struct QuantizationCell {
  double center;
  double width;
};

/// Returns the cells of the tied values, in ascending order. A cell's width is the smallest of the
/// two gaps between distinct values on each side, which on a uniform grid is the step.
///
/// Throws InvalidInput at a point mass: a value in over 1% of the samples, at least 16 times as
/// frequent as the median value, whose cell would have over 40 times the density of its
/// neighborhood. Resampled data, in which all values repeat, has none.
inline std::vector<QuantizationCell> find_quantization_cells(const char* function_name,
                                                             const Samples<>& samples) {
  constexpr double max_density_ratio = 40;
  const Vector<double> sorted = sort_samples(samples);
  const Index n = sorted.size();
  std::vector<double> values;
  std::vector<Index> counts;
  for (const double y : sorted) {
    if (values.empty() || y != values.back()) {
      values.push_back(y);
      counts.push_back(0);
    }
    ++counts.back();
  }
  std::vector<double> ordered_counts(counts.begin(), counts.end());
  const auto median_count = static_cast<Index>(select_percentile(ordered_counts, 50));

  std::vector<QuantizationCell> cells;
  if (values.size() == 1) return cells;
  Index end = 0;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const Index begin = end;
    const Index count = counts[k];
    end += count;
    if (count == 1) continue;
    double width = infinity;
    for (std::size_t j = std::max<std::size_t>(k, 2) - 1; j < std::min(k + 3, values.size()); ++j)
      width = std::min(width, values[j] - values[j - 1]);
    cells.push_back({values[k], width});
    if (count < 16 * median_count || 100 * count <= n) continue;
    // The distance that contains count / 4 further samples, on the sparser side.
    const double radius = std::max(values[k] - sorted(std::max<Index>(begin - count / 4, 0)),
                                   sorted(std::min(end - 1 + count / 4, n - 1)) - values[k]);
    check_argument(4 * radius <= max_density_ratio * width, function_name, ": ", count, " of ", n,
                   " samples are tied at ", values[k],
                   ", and a point mass has no differential entropy; remove those samples");
  }
  return cells;
}

NISICA_FUNCTION bool has_frequent_ties(const Samples<>& samples) {
  const Index count = std::min<Index>(samples.size(), 1024);
  Vector<double> subsample(count);
  Random random;
  for (Index i = 0; i < count; ++i) {
    const Index first = i * samples.size() / count;
    subsample(i) = samples(first + random.below((i + 1) * samples.size() / count - first));
  }
  subsample = sort_samples(subsample);
  Index tie_count = 0;
  for (Index i = 1; i < count; ++i) tie_count += subsample(i) == subsample(i - 1) ? 1 : 0;
  return 200 * tie_count > count;
}

NISICA_FUNCTION void dequantize_ties(const char* function_name, Vector<double>& samples, int seed) {
  if (!has_frequent_ties(samples)) return;
  const std::vector<QuantizationCell> cells = find_quantization_cells(function_name, samples);
  // A stream of its own, since the samples may have been drawn from Random(seed).
  Random random(seed, -1);
  for (double& y : samples) {
    const auto cell = std::ranges::lower_bound(cells, y, {}, &QuantizationCell::center);
    if (cell != cells.end() && cell->center == y) y += cell->width * (random.uniform() - 0.5);
  }
}

} // namespace nisica::detail
