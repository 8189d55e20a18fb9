// The definitions for parallel/thread_pool.hpp.
#pragma once

#include <nisica/parallel/cpu_count.hpp>
#include <nisica/parallel/thread_pool.hpp>
#include <nisica/parallel/workers.hpp>

#include <algorithm>
#include <atomic>
#include <exception>
#include <limits>
#include <mutex>

namespace nisica {

NISICA_FUNCTION int detail::resolve_thread_count(int threads) {
  return threads > 0 ? threads : count_available_cpus();
}

NISICA_FUNCTION void ThreadPool::run_tasks(Index count, TaskLoop task_loop) {
  std::atomic<Index> next_index = 0;
  std::mutex error_mutex;
  Index error_index = std::numeric_limits<Index>::max();
  std::exception_ptr error;
  run_job(count, [&] {
    Index index = next_index++;
    try {
      if (index < count) task_loop(index, next_index);
    } catch (...) {
      next_index = count;
      const std::scoped_lock lock(error_mutex);
      if (index > error_index) return;
      error_index = index;
      error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

NISICA_FUNCTION void ThreadPool::run_job(Index task_count, detail::FunctionRef<void()> job) {
  if (task_count <= 1 || thread_count_ == 1) return job();
  const int thread_count = detail::resolve_thread_count(thread_count_);
  if (is_in_use_.exchange(true)) return job();
  try {
    detail::run_with_workers(std::min<Index>(thread_count, task_count) - 1, detail::Job(job));
  } catch (...) {
    is_in_use_ = false;
    throw;
  }
  is_in_use_ = false;
}

} // namespace nisica
