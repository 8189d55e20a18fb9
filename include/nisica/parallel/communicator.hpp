// Collective operations over MPI ranks, built on one primitive that io/mpi.hpp supplies: an
// elementwise sum whose result has the same bits on every rank.
#pragma once

#include <nisica/core/matrix.hpp>

#include <array>
#include <concepts>
#include <exception>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Every message travels in a frame that starts with an error flag, and whose length all ranks
/// already know. So a rank that fails at any point can join the next collective, whichever that is,
/// and make it throw on the other ranks. A message that fits the frame costs one collective.
class Communicator {
public:
  using AllReduce = std::function<void(std::span<double>)>;

  /// A single process, for which every operation is local.
  Communicator() = default;

  Communicator(int rank, int rank_count, AllReduce all_reduce)
      : rank_(rank), rank_count_(rank_count), all_reduce_(std::move(all_reduce)) {}

  int get_rank() const { return rank_; }
  int get_rank_count() const { return rank_count_; }

  /// Replaces `values` by their sums over all ranks. Throws InvalidInput if another rank has
  /// failed.
  NISICA_FUNCTION void sum(std::span<double> values);

  /// Every rank's values, concatenated in rank order. The lengths may differ.
  NISICA_FUNCTION std::vector<double> gather(std::span<const double> values);

  /// Returns `function()`. If that throws, the other ranks' next collective throws too.
  template <std::invocable Function>
  decltype(auto) call_with_error_propagation(const Function& function) {
    if (rank_count_ > 1) has_reported_error_ = false; // a single process shares no state
    try {
      return function();
    } catch (const std::exception& error) {
      propagate_error(error.what());
      throw;
    } catch (...) {
      propagate_error("an exception of unknown type");
      throw;
    }
  }

private:
  static constexpr std::size_t min_frame_length = 64;

  struct RankError {
    int rank;
    std::array<double, 512> characters;
  };

  std::span<double> get_frame() {
    return long_frame_.empty() ? std::span<double>(short_frame_) : long_frame_;
  }

  NISICA_FUNCTION void exchange_frame(std::span<double> values);
  /// Allocates nothing, since the error may be a failed allocation.
  NISICA_FUNCTION void propagate_error(std::string_view message);
  /// The lowest rank that has failed, found by bisection, and its message.
  NISICA_FUNCTION RankError exchange_error(bool has_failed, std::string_view message);

  int rank_ = 0;
  int rank_count_ = 1;
  AllReduce all_reduce_;
  std::array<double, min_frame_length> short_frame_{};
  std::vector<double> long_frame_;
  int short_message_count_ = 0;
  bool has_reported_error_ = false;
};

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/parallel/impl/communicator.hpp>
#endif
