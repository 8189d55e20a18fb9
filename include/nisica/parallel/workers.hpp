// The worker threads that all thread pools borrow. They outlive a call, since starting a thread
// takes as long as a small call does. They end once unused, so that they never keep a process
// alive.
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/core/scalar.hpp>

#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <list>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

#if defined(__unix__) || defined(__APPLE__)
#define NISICA_HAS_PTHREADS
#include <pthread.h>
#include <signal.h> // NOLINT(modernize-deprecated-headers): for the POSIX functions
#endif
#ifdef __linux__
#include <sched.h>
#endif

namespace nisica::detail {

/// A function that must not throw, and the state that a new thread would inherit from its caller.
struct Job {
  FunctionRef<void()> function;
  std::fenv_t floating_point_environment{};
#ifdef __linux__
  cpu_set_t affinity_mask{};
#endif

  explicit Job(FunctionRef<void()> job_function) : function(job_function) {
    std::fegetenv(&floating_point_environment);
#ifdef __linux__
    sched_getaffinity(0, sizeof affinity_mask, &affinity_mask);
#endif
  }
};

/// A thread that runs one job at a time. Only one thread at a time may call its members.
class Worker {
public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  ~Worker() {
    set_state(State::stopping);
    // After `main` has called pthread_exit, the last worker to end runs the static destructors.
    if (thread_.get_id() == std::this_thread::get_id()) {
      thread_.detach();
    } else {
      thread_.join();
    }
  }

  /// Returns false if the thread has ended. A new worker is already reserved.
  bool try_reserve() { return !is_reserved_.exchange(true); }
  void release() { is_reserved_ = false; }

  /// `job` must stay valid until finish_job returns.
  void start_job(const Job& job) {
#ifdef __linux__
    if (!CPU_EQUAL(&affinity_mask_, &job.affinity_mask)) {
      affinity_mask_ = job.affinity_mask;
      pthread_setaffinity_np(thread_.native_handle(), sizeof affinity_mask_, &affinity_mask_);
    }
#endif
    job_ = &job;
    set_state(State::assigned);
  }

  /// Waits for the job, or cancels it if it has not begun, so that a slow wakeup delays no caller.
  void finish_job() {
    if (State expected = State::assigned; !state_.compare_exchange_strong(expected, State::idle))
      while (!wait_for_change(State::running)) {
      }
  }

private:
  enum class State : int { idle, assigned, running, stopping }; // NOLINT(*-enum-size): a futex word

  void run_jobs() {
    block_process_signals();
    for (State state = State::idle; state != State::stopping;) {
      if (!wait_for_change(State::idle) && try_reserve()) return;
      state = State::assigned;
      if (!state_.compare_exchange_strong(state, State::running)) continue;
      std::fesetenv(&job_->floating_point_environment);
      job_->function();
      set_state(State::idle);
    }
  }

  /// Leaves the signals that are sent to the whole process to the program's own threads, which may
  /// block them later in order to call sigwait.
  static void block_process_signals() {
#ifdef NISICA_HAS_PTHREADS
    sigset_t signals;
    sigfillset(&signals);
    for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP})
      sigdelset(&signals, signal);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
#endif
  }

  void set_state(State state) {
    const std::scoped_lock lock(mutex_);
    state_ = state;
    state_changed_.notify_all();
  }

  /// Returns false after a timeout. It polls before it blocks, since passes follow each other
  /// faster than a blocked thread wakes.
  bool wait_for_change(State old_state) {
    using Clock = std::chrono::steady_clock;
    const auto has_changed = [&] { return state_ != old_state; };
    const auto deadline = Clock::now() + std::chrono::milliseconds(1);
    while (!has_changed()) {
      if (Clock::now() > deadline) {
        std::unique_lock lock(mutex_);
        return state_changed_.wait_for(lock, std::chrono::milliseconds(250), has_changed);
      }
      std::this_thread::yield();
    }
    return true;
  }

  std::mutex mutex_;
  std::condition_variable state_changed_;
  std::atomic<bool> is_reserved_ = true;
  std::atomic<State> state_ = State::idle;
  const Job* job_ = nullptr;
#ifdef __linux__
  cpu_set_t affinity_mask_{};
#endif
  std::thread thread_{[this] { run_jobs(); }};
};

/// The workers that no call is using.
class WorkerCache {
public:
  /// Each shared library has its own instance, whose workers it joins before it is unloaded, as a
  /// program does at exit. They are also joined before a fork, since the child would have none of
  /// their threads. The instance is never destroyed, so that static destructors can use it.
  [[gnu::visibility("hidden")]] static WorkerCache& get_instance() {
    alignas(WorkerCache) static std::array<std::byte, sizeof(WorkerCache)> storage;
    static WorkerCache& cache = *new (storage.data()) WorkerCache;
    static const struct Registration {
      Registration() {
#ifdef NISICA_HAS_PTHREADS
        const auto unlock = [] { cache.mutex_.unlock(); };
        const auto lock_and_clear = [] {
          cache.mutex_.lock();
          cache.idle_workers_.clear();
        };
        cache.is_enabled_ = pthread_atfork(lock_and_clear, unlock, unlock) == 0;
#endif
      }

      ~Registration() {
        const std::scoped_lock lock(cache.mutex_);
        cache.is_enabled_ = false;
        cache.idle_workers_.clear();
      }
    } registration;
    return cache;
  }

  /// Returns `count` workers, and starts those that the cache lacks.
  std::list<Worker> acquire_workers(Index count) {
    std::list<Worker> workers;
    {
      const std::scoped_lock lock(mutex_);
      while (std::ssize(workers) < count && !idle_workers_.empty()) {
        workers.splice(workers.end(), idle_workers_, idle_workers_.begin());
        if (!workers.back().try_reserve()) workers.pop_back();
      }
    }
    while (std::ssize(workers) < count) workers.emplace_back();
    return workers;
  }

  /// The most recently used workers, which may still be polling, are the next to be acquired.
  void release_workers(std::list<Worker> workers) {
    for (Worker& worker : workers) worker.release();
    const std::scoped_lock lock(mutex_);
    if (is_enabled_) idle_workers_.splice(idle_workers_.begin(), workers);
  }

private:
  std::mutex mutex_;
  std::list<Worker> idle_workers_;
  bool is_enabled_ = true;
};

/// Runs `job` on the calling thread, and on those of `worker_count` workers that wake before it
/// returns there. Throws std::system_error, before it runs `job`, if a thread cannot be started.
inline void run_with_workers(Index worker_count, const Job& job) {
  WorkerCache& cache = WorkerCache::get_instance();
  std::list<Worker> workers = cache.acquire_workers(worker_count);
  for (Worker& worker : workers) worker.start_job(job);
  job.function();
  for (Worker& worker : workers) worker.finish_job();
  cache.release_workers(std::move(workers));
}

} // namespace nisica::detail

#undef NISICA_HAS_PTHREADS
