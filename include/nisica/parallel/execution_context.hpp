// Where one library call runs: its threads and its MPI ranks.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/parallel/communicator.hpp>
#include <nisica/parallel/partition.hpp>
#include <nisica/parallel/thread_pool.hpp>
#include <nisica/simd/dispatch.hpp>

#include <concepts>
#include <functional>
#include <initializer_list>
#include <type_traits>
#include <utility>

namespace nisica::detail {

/// A value that must be equal on all ranks, which would otherwise make different collective calls
/// or return different results.
struct SharedSetting {
  const char* name;
  double value;
};

/// A handle to a thread pool and a communicator; copies share both. Only parallel/ and data/ use
/// the communicator.
class ExecutionContext {
public:
  /// `function_name` is the public function that error messages name. Throws InvalidInput, on all
  /// ranks, if `threads` is out of range on any.
  NISICA_FUNCTION ExecutionContext(const char* function_name, int threads,
                                   Communicator communicator = {});

  const char* get_function_name() const { return function_name_; }
  /// The caller's thread count, where 0 means one per core.
  int get_threads() const { return threads_; }
  int get_rank_count() const { return state_->communicator.get_rank_count(); }
  Communicator& get_communicator() const { return state_->communicator; }

  /// Returns `function()`. If it throws on any rank, this throws on all ranks.
  template <std::invocable Function>
  std::invoke_result_t<Function> run(const Function& function) const {
    return get_communicator().call_with_error_propagation([&] {
      if constexpr (std::is_void_v<std::invoke_result_t<Function>>) {
        function();
        get_communicator().sum({});
      } else {
        auto result = function();
        get_communicator().sum({});
        return result;
      }
    });
  }

  /// Calls `task(i)` for each i in [0, count), on this rank's threads.
  template <std::invocable<Index> Task>
  void for_each(Index count, const Task& task) const {
    state_->pool.for_each(count, task);
  }

  /// As for_each, with one `make_task()` per thread.
  template <std::invocable MakeTask>
  void for_each_with_workspace(Index count, const MakeTask& make_task) const {
    state_->pool.for_each_with_workspace(count, make_task);
  }

  /// Calls `task(range)` for each range of `Partition(sample_count, cost)`.
  template <std::invocable<Range> Task>
  void for_each_range(Index sample_count, Index cost, const Task& task) const {
    const Partition partition(sample_count, cost);
    for_each(partition.size(), [&](Index index) { task(partition[index]); });
  }

  /// Throws InvalidInput on all ranks unless each setting is equal on all of them.
  NISICA_FUNCTION void check_shared_settings(std::initializer_list<SharedSetting> settings) const;

  /// Switches this process to the narrowest instruction set that is active on any rank. Each rank
  /// repeats the n x n algebra, and their results must have the same bits. Throws InvalidInput if
  /// this rank does not support it; call it inside `run`.
  NISICA_FUNCTION void select_common_instruction_set() const;

  /// A callback that returns false on all ranks if `callback`, which may be empty on some ranks,
  /// returns false on any.
  template <class Argument>
  std::function<bool(Argument)>
  share_callback(const std::function<bool(Argument)>& callback) const {
    if (get_rank_count() == 1) return callback;
    if (!is_true_on_any_rank(static_cast<bool>(callback))) return {};
    return [*this, callback](Argument argument) {
      return !is_true_on_any_rank(callback && !callback(argument));
    };
  }

private:
  struct State {
    ThreadPool pool;
    Communicator communicator;

    State(int threads, const Communicator& ranks) : pool(threads), communicator(ranks) {}
  };

  bool is_true_on_any_rank(bool condition) const {
    double count = condition ? 1 : 0;
    get_communicator().sum({&count, 1});
    return count > 0;
  }

  const char* function_name_;
  int threads_;
  SharedPointer<State> state_;
};

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/parallel/impl/execution_context.hpp>
#endif
