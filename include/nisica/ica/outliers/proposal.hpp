// Samples that a rule proposes to exclude. search.hpp tests each proposal.
#pragma once

#include <nisica/data/any_source.hpp>

#include <algorithm>
#include <vector>

namespace nisica::detail {

/// Samples are isolated if a gap of this factor separates their distances from all others.
inline constexpr double isolation_ratio = 8;

/// Outliers that raise no direction's variance by this factor leave the sources separable.
inline constexpr double min_inflation = 2;

struct Proposal {
  /// This rank's, in ascending order.
  std::vector<Index> samples;
  /// They are further from the center than isolation_ratio times any other sample.
  bool is_isolated = false;
  /// No deep minimum of the histogram separates their distances from those of the other samples.
  bool is_tail = false;
  /// Every channel has an isolated fill value, so they hold no signal.
  bool is_missing = false;
  /// Each holds much of the variance in some direction, so they are too few to be a sparse source.
  bool is_influential = false;
  /// They dominate one output of the current fit, as the fault of one sensor does. Heartbeats and
  /// other dependent events dominate several.
  bool dominates_one_output = false;
};

/// The indices of the `levels` that are above `limit`.
[[gnu::noinline]] inline std::vector<Index> list_samples_above(const std::vector<char>& levels,
                                                               Index limit) {
  std::vector<Index> indices;
  for (Index t = 0; t < std::ssize(levels); ++t) {
    if (levels[t] > limit) indices.push_back(t);
  }
  return indices;
}

/// Calls `visit(x, first)` with the values of the `samples` from position `first` on, a block at a
/// time.
template <ParameterScalar S>
NISICA_COLD void visit_sample_blocks(const AnySource<S>& source, const std::vector<Index>& samples,
                                     FunctionRef<void(const Matrix<S>&, Index)> visit) {
  constexpr Index block_size = 4096;
  for (Index first = 0; first < std::ssize(samples); first += block_size)
    visit(
        source.read_samples({samples.begin() + first,
                             samples.begin() + std::min(first + block_size, std::ssize(samples))}),
        first);
}

} // namespace nisica::detail
