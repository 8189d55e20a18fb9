// The samples that a fit's diagnostics read: blocks of consecutive outputs from the whole record.
#pragma once

#include <nisica/data/subsample.hpp>
#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/statistics/blocks.hpp>

#include <algorithm>
#include <vector>

namespace nisica::detail {

/// A fraction of the samples that keeps the diagnostics below a tenth of a fit's time.
template <ParameterScalar S>
Index get_diagnostic_sample_count(const WhitenedData<S>& data) {
  constexpr Index divisor = 16;
  constexpr Index max_sample_count = 65'536;
  return std::min(data.get_sample_count() / divisor, max_sample_count);
}

/// For a second test, where the first is inconclusive.
template <ParameterScalar S>
Index get_max_diagnostic_sample_count(const WhitenedData<S>& data) {
  constexpr Index max_value_count = Index{1} << 23; // limits the memory
  return std::min(data.get_sample_count(), max_value_count / data.get_component_count());
}

/// About `sample_count` outputs of `w` in target_block_count runs of whole tiles, or all
/// outputs if there are no more. They are in order, and the same on every rank.
template <ParameterScalar S>
NISICA_COLD Matrix<S> sample_output_blocks(const WhitenedData<S>& data, const Matrix<S>& w,
                                           Index sample_count) {
  if (data.get_passes().is_weighted) {
    return data.sample_outputs(w, std::min(std::max(sample_count, target_block_count * tile_width),
                                           data.get_sample_count()));
  }
  const Index run_length = std::max<Index>(sample_count / (target_block_count * tile_width), 1);
  // With two runs per rank, at least one rank has a whole run.
  const Index run_count = std::max<Index>(target_block_count, 2 * data.get_passes().rank_count);
  const double stride = sample_count >= data.get_sample_count()
                            ? 1
                            : static_cast<double>(data.get_sample_count()) /
                                  static_cast<double>((run_count + 1) * run_length * tile_width);
  return gather_columns(
      data.get_context(),
      collect_tiles(data.get_context(), subsample_tiles(data.get_exact_outputs(w),
                                                        std::max(stride, 1.0), 0, run_length)));
}

/// The outputs `y` of `w`, without the samples that repeat the previous one or are zero in every
/// channel. Padding and dropouts make all outputs look sparse and dependent.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> remove_constant_samples(const WhitenedData<S>& data, const Matrix<S>& w,
                                                    const Matrix<S>& y) {
  const Matrix<S> zero = make_zero_matrix<S>(data.get_source().rows(), 1);
  const Matrix<S> zero_image =
      data.get_whitener().compute_outputs(data.get_context(), w, AnySource(zero));
  const Index n = y.rows();
  std::vector<Index> samples;
  samples.reserve(static_cast<std::size_t>(y.cols()));
  for (Index t = 0; t < y.cols(); ++t) {
    const S* const sample = y.data() + t * n;
    if (!std::equal(sample, sample + n, zero_image.data()) &&
        (t == 0 || !std::equal(sample, sample + n, sample - n)))
      samples.push_back(t);
  }
  return std::ssize(samples) == y.cols() ? y : select_columns(y, samples);
}

} // namespace nisica::detail
