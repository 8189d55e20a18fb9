// The samples of a source that a fit uses.
#pragma once

#include <nisica/core/matrix.hpp>

#include <algorithm>
#include <iterator>
#include <limits>
#include <vector>

namespace nisica::detail {

/// Maps the consecutive indices of the retained samples to their indices in the source.
class SampleMask {
public:
  SampleMask() = default;

  /// Excludes each sample for which `is_excluded` is true.
  explicit SampleMask(const std::vector<bool>& is_excluded) {
    for (Index index = 0; const bool flag : is_excluded) {
      if (flag) gaps_.push_back(index - get_excluded_count());
      ++index;
    }
  }

  Index get_excluded_count() const { return std::ssize(gaps_); }

  Index get_source_index(Index index) const {
    return index + (find_next_gap(index) - gaps_.begin());
  }

  /// The source indices of the excluded samples, in ascending order.
  std::vector<Index> list_excluded_samples() const {
    std::vector<Index> indices = gaps_;
    for (Index rank = 0; Index & index : indices) index += rank++;
    return indices;
  }

  /// How many retained samples from `index` on are adjacent in the source; unbounded after the last
  /// excluded sample.
  Index count_contiguous_samples(Index index) const {
    const auto gap = find_next_gap(index);
    return (gap == gaps_.end() ? std::numeric_limits<Index>::max() : *gap) - index;
  }

  /// This mask without the retained samples `indices`, which are in ascending order.
  NISICA_COLD SampleMask exclude_samples(const std::vector<Index>& indices) const {
    SampleMask mask;
    mask.gaps_ = std::vector<Index>(gaps_.size() + indices.size());
    std::merge(gaps_.begin(), gaps_.end(), indices.begin(), indices.end(), mask.gaps_.begin());
    for (Index& gap : mask.gaps_)
      gap -= std::lower_bound(indices.begin(), indices.end(), gap) - indices.begin();
    return mask;
  }

private:
  [[gnu::noinline]] std::vector<Index>::const_iterator find_next_gap(Index index) const {
    return std::upper_bound(gaps_.begin(), gaps_.end(), index);
  }

  /// For each excluded sample, the number of retained samples before it.
  std::vector<Index> gaps_;
};

} // namespace nisica::detail
