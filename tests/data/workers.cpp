#include <nisica/parallel/cpu_count.hpp>
#include <nisica/parallel/thread_pool.hpp>

#include <support/checks.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <latch>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

using namespace nisica;

namespace {

/// Returns the number of threads of a new pool on which `predicate()` is true. Each calls it once.
template <class Predicate>
int count_threads_where(int thread_count, const Predicate& predicate) {
  std::latch all_started(thread_count);
  std::atomic<int> count = 0;
  ThreadPool(thread_count).for_each(thread_count, [&](Index) {
    all_started.arrive_and_wait();
    if (predicate()) ++count;
  });
  return count;
}

int count_threads(int thread_count) {
  return count_threads_where(thread_count, [] { return true; });
}

} // namespace

TEST_CASE("a pool reuses the workers of earlier pools, up to its own thread count") {
  thread_local bool has_run = false;
  int reused_count = 0;
  // The workers end if the process is suspended between the two pools.
  for (int attempt = 0; attempt < 10 && reused_count != 6; ++attempt) {
    count_threads_where(6, [] { return has_run = true; });
    reused_count = count_threads_where(6, [] { return has_run; });
  }
  CHECK(reused_count == 6);

  std::mutex mutex;
  std::set<std::thread::id> ids;
  ThreadPool(2).for_each(1000, [&](Index) {
    std::this_thread::yield();
    const std::scoped_lock lock(mutex);
    ids.insert(std::this_thread::get_id());
  });
  CHECK(ids.size() <= 2);
}

TEST_CASE("unused workers end, and are replaced by the next pool") {
  const auto token = std::make_shared<int>();
  count_threads_where(3, [&, caller = std::this_thread::get_id()] {
    thread_local std::shared_ptr<int> reference;
    if (std::this_thread::get_id() != caller) reference = token;
    return true;
  });
  for (int poll = 0; poll < 6000 && token.use_count() > 1; ++poll)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  CHECK(token.use_count() == 1);
  CHECK(count_threads(3) == 3);
}

TEST_CASE("concurrent pools each get their own workers") {
  std::latch all_started(9);
  const auto wait_for_all = [&] { return all_started.arrive_and_wait(), true; };
  CHECK(count_threads_where(3, [&] { return count_threads_where(3, wait_for_all) == 3; }) == 3);
}

TEST_CASE("a reused worker has the caller's rounding mode, and blocks process signals") {
  count_threads(3);
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    CHECK(count_threads_where(3, [&] { return std::fegetround() == mode; }) == 3);
  }
  const auto is_blocked_on_worker = [caller = std::this_thread::get_id()] {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return std::this_thread::get_id() != caller && sigismember(&blocked, SIGTERM) == 1;
  };
  CHECK(count_threads_where(3, is_blocked_on_worker) == 2);
}

TEST_CASE("a pool runs on all of its threads in both processes after a fork") {
  count_threads(3);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(60); // ends a deadlock
    _exit(count_threads(3));
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WEXITSTATUS(status) == 3);
  CHECK(count_threads(3) == 3);
}

#ifdef __linux__
TEST_CASE("the default thread count and reused workers follow the affinity mask") {
  count_threads(3);
  cpu_set_t original;
  REQUIRE(sched_getaffinity(0, sizeof original, &original) == 0);
  cpu_set_t single;
  CPU_ZERO(&single);
  CPU_SET(sched_getcpu(), &single);
  REQUIRE(sched_setaffinity(0, sizeof single, &single) == 0);
  CHECK(detail::count_available_cpus() == 1);
  CHECK(count_threads_where(3, [] { return detail::count_available_cpus() == 1; }) == 3);
  sched_setaffinity(0, sizeof original, &original);
  const int cpu_count = detail::count_available_cpus();
  CHECK(count_threads_where(3, [&] { return detail::count_available_cpus() == cpu_count; }) == 3);
}
#endif
