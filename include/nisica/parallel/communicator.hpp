// Collective operations over MPI ranks, built on one primitive that io/mpi.hpp supplies: an
// elementwise sum whose result has the same bits on every rank.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>

#include <algorithm>
#include <array>
#include <exception>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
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
  void sum(std::span<double> values) {
    if (rank_count_ == 1) return;
    has_reported_error_ = false;
    const std::size_t length = std::max(values.size() + 1, min_frame_length);
    if (length > get_frame().size()) {
      std::vector<double> longer_frame(length); // may throw, so it precedes the agreement
      exchange_frame({});
      long_frame_.swap(longer_frame);
    }
    exchange_frame(values);
    // One short message between two passes does not shrink the frame.
    short_message_count_ = length < get_frame().size() ? short_message_count_ + 1 : 0;
    if (short_message_count_ > 1) long_frame_.resize(length);
  }

  /// Every rank's values, concatenated in rank order. The lengths may differ.
  std::vector<double> gather(std::span<const double> values) {
    std::vector<double> lengths(static_cast<std::size_t>(rank_count_));
    lengths[static_cast<std::size_t>(rank_)] = static_cast<double>(values.size());
    sum(lengths);
    const auto get_offset = [&](int rank) {
      return static_cast<Index>(std::accumulate(lengths.begin(), lengths.begin() + rank, 0.0));
    };
    std::vector<double> gathered(static_cast<std::size_t>(get_offset(rank_count_)));
    std::copy(values.begin(), values.end(), gathered.begin() + get_offset(rank_));
    sum(gathered);
    return gathered;
  }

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

  void exchange_frame(std::span<double> values) {
    const std::span<double> frame = get_frame();
    frame[0] = 0;
    std::fill(std::copy(values.begin(), values.end(), frame.begin() + 1), frame.end(), 0.0);
    all_reduce_(frame);
    if (frame[0] != 0) {
      const auto [rank, characters] = exchange_error(false, {});
      throw_invalid_input(
          "MPI rank ", rank, " failed: ",
          std::string(characters.begin(), std::find(characters.begin(), characters.end(), 0.0)));
    }
    std::copy_n(frame.begin() + 1, values.size(), values.begin());
  }

  /// Allocates nothing, since the error may be a failed allocation.
  void propagate_error(std::string_view message) {
    if (rank_count_ == 1 || has_reported_error_) return;
    const std::span<double> frame = get_frame();
    std::fill(frame.begin(), frame.end(), 1.0);
    all_reduce_(frame);
    exchange_error(true, message);
  }

  /// The lowest rank that has failed, found by bisection, and its message.
  RankError exchange_error(bool has_failed, std::string_view message) {
    has_reported_error_ = true;
    int low = 0;
    for (int high = rank_count_ - 1; low < high;) {
      const int middle = std::midpoint(low, high);
      double failure_count = has_failed && rank_ <= middle ? 1 : 0;
      all_reduce_({&failure_count, 1});
      if (failure_count > 0) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    RankError error{low, {}};
    if (rank_ == low)
      std::copy_n(message.begin(), std::min(message.size(), error.characters.size()),
                  error.characters.begin());
    all_reduce_(error.characters);
    return error;
  }

  int rank_ = 0;
  int rank_count_ = 1;
  AllReduce all_reduce_;
  std::array<double, min_frame_length> short_frame_{};
  std::vector<double> long_frame_;
  int short_message_count_ = 0;
  bool has_reported_error_ = false;
};

} // namespace nisica::detail
