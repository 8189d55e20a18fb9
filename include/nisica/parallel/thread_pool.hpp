// A fork-join thread pool for indexed tasks.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/function.hpp>
#include <nisica/core/matrix.hpp>

#include <atomic>
#include <concepts>

namespace nisica {
namespace detail {

inline void check_thread_count(const char* function_name, int threads) {
  constexpr int max_thread_count = 4096;
  check_argument(threads >= 0 && threads <= max_thread_count, function_name,
                 ": threads = ", threads, " must be 0 (one per core) to ", max_thread_count);
}

/// Returns `threads`, or the number of available CPUs if it is 0.
NISICA_FUNCTION int resolve_thread_count(int threads);

} // namespace detail

/// Runs indexed tasks on the calling thread and on workers that it borrows for each call. A call
/// made while the pool is busy, from a task or from another thread, runs on its calling thread
/// alone.
class ThreadPool {
public:
  /// `threads` includes the calling thread; 0 means one per available core. Throws InvalidInput
  /// unless it is 0 to 4,096.
  explicit ThreadPool(int threads = 0) : thread_count_(threads) {
    detail::check_thread_count("ThreadPool", threads);
  }

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// Calls `task(i)` for each i in [0, count). If tasks throw, rethrows the exception of the one
  /// with the lowest index, as a serial loop would.
  template <std::invocable<Index> Task>
  void for_each(Index count, const Task& task) {
    run_tasks(count, [&](Index& index, std::atomic<Index>& next_index) {
      for (; index < count; index = next_index++) task(index);
    });
  }

  /// As for_each, but each thread calls `make_task()` once, so that its task can own buffers.
  template <std::invocable MakeTask>
  void for_each_with_workspace(Index count, const MakeTask& make_task) {
    run_tasks(count, [&](Index& index, std::atomic<Index>& next_index) {
      for (auto task = make_task(); index < count; index = next_index++) task(index);
    });
  }

private:
  /// Runs task `index`, then claims further tasks from `next_index`, updating `index` each time.
  using TaskLoop = detail::FunctionRef<void(Index& index, std::atomic<Index>& next_index)>;

  NISICA_FUNCTION void run_tasks(Index count, TaskLoop task_loop);
  /// Runs `job`, which must not throw, on up to `task_count` threads.
  NISICA_FUNCTION void run_job(Index task_count, detail::FunctionRef<void()> job);

  int thread_count_;
  std::atomic<bool> is_in_use_ = false;
};

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/parallel/impl/thread_pool.hpp>
#endif
