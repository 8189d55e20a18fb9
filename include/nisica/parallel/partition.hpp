// Splits samples into tasks. A reduction's split depends on the data's size alone, never on the
// thread count.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/kernel/tile.hpp>

#include <algorithm>
#include <bit>
#include <vector>

namespace nisica::detail {

/// The sample indices in [first, last).
struct Range {
  Index first;
  Index last;

  Index size() const { return last - first; }
};

/// At most 256 ranges of whole tiles, each with enough work to pay for a task.
class Partition {
public:
  /// `cost` is the approximate number of multiply-adds per sample; an exp or a log counts as 30.
  Partition(Index sample_count, Index cost)
      : sample_count_(sample_count), tile_count_(ceil_divide(sample_count, tile_width)) {
    constexpr Index task_cost = 1 << 20;
    constexpr Index min_task_count = 4;
    constexpr Index min_tiles_per_task = 4;
    const Index total_cost = sample_count * cost;
    // Merging a task's sums has a cost, so beyond 64 tasks they first grow longer.
    const Index max_task_count =
        std::min(tile_count_ / min_tiles_per_task, std::max<Index>(64, tile_count_ / 32));
    const Index task_count =
        total_cost < task_cost
            ? 1
            : std::min(std::max(total_cost / task_cost, min_task_count), max_task_count);
    size_ = static_cast<Index>(
        std::bit_floor(static_cast<std::size_t>(std::clamp<Index>(task_count, 1, 256))));
  }

  Index size() const { return size_; }
  Range operator[](Index index) const { return {get_boundary(index), get_boundary(index + 1)}; }

  std::vector<Range> list_ranges() const { return merge_ranges(size_); }

  /// Merges the ranges into ones of decreasing length, for work whose result does not depend on
  /// them (guided self-scheduling). Threads then seldom fault in the same huge page of a result,
  /// which each of them would zero.
  std::vector<Range> merge_ranges(Index thread_count) const {
    std::vector<Range> ranges;
    for (Index first = 0, last = 0; first < size_; first = last) {
      last += std::max<Index>(1, (size_ - first) / (2 * thread_count));
      ranges.push_back({get_boundary(first), get_boundary(last)});
    }
    return ranges;
  }

private:
  Index get_boundary(Index index) const {
    return std::min(sample_count_, index * tile_count_ / size_ * tile_width);
  }

  Index sample_count_;
  Index tile_count_;
  Index size_;
};

} // namespace nisica::detail
