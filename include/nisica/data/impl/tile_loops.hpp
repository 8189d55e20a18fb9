// The definitions for data/tile_loops.hpp.
#pragma once

#include <nisica/data/tile_loops.hpp>
#include <nisica/parallel/partition.hpp>

#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Calls `finish_range(worker, index)` after the last tile of each range.
[[gnu::noinline]] inline void
process_ranges(const ExecutionContext& context, const std::vector<Range>& ranges,
               MakeTileWorker make_worker,
               FunctionRef<void(TileWorker&, std::size_t)> finish_range) {
  context.for_each_with_workspace(std::ssize(ranges), [&] {
    return [&, worker = make_worker()](std::size_t index) {
      for (Index first = ranges[index].first; first < ranges[index].last; first += tile_width)
        worker->process_tile(first);
      finish_range(*worker, index);
    };
  });
}

NISICA_FUNCTION void run_tile_workers(const ExecutionContext& context, Index sample_count,
                                      Index cost, MakeTileWorker make_worker) {
  const Partition partition(sample_count, cost);
  const int thread_count = partition.size() > 1 ? resolve_thread_count(context.get_threads()) : 1;
  process_ranges(context, partition.merge_ranges(thread_count), make_worker,
                 [](TileWorker& /*worker*/, std::size_t /*index*/) {});
}

NISICA_FUNCTION Reduction<std::unique_ptr<AnySums>>
reduce_tile_workers(const ExecutionContext& context, Index sample_count, Index cost,
                    MakeTileWorker make_worker) {
  return context.get_communicator().call_with_error_propagation([&] {
    const std::vector<Range> ranges = Partition(sample_count, cost).list_ranges();
    std::vector<std::unique_ptr<AnySums>> terms(ranges.size());
    std::size_t next_index = 1;
    std::mutex mutex;
    // A term is merged as soon as all earlier ones have been, so only a few are in memory at once.
    process_ranges(context, ranges, make_worker, [&](TileWorker& worker, std::size_t index) {
      std::unique_ptr<AnySums> term = worker.extract_sums();
      const std::scoped_lock lock(mutex);
      terms[index] = std::move(term);
      for (; terms[0] && next_index < terms.size() && terms[next_index]; ++next_index) {
        terms[0]->list_fields().merge(terms[next_index]->list_fields());
        terms[next_index].reset();
      }
    });
    const Index total_count =
        terms[0]->list_fields().reduce_over_ranks(context.get_communicator(), sample_count);
    return Reduction<std::unique_ptr<AnySums>>{std::move(terms[0]), total_count};
  });
}

} // namespace nisica::detail
