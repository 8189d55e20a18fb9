// The definitions for parallel/communicator.hpp.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/parallel/communicator.hpp>

#include <algorithm>
#include <numeric>
#include <string>

namespace nisica::detail {

NISICA_FUNCTION void Communicator::sum(std::span<double> values) {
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

[[gnu::cold]] NISICA_FUNCTION std::vector<double>
Communicator::gather(std::span<const double> values) {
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

NISICA_FUNCTION void Communicator::exchange_frame(std::span<double> values) {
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

[[gnu::cold]] NISICA_FUNCTION void Communicator::propagate_error(std::string_view message) {
  if (rank_count_ == 1 || has_reported_error_) return;
  const std::span<double> frame = get_frame();
  std::fill(frame.begin(), frame.end(), 1.0);
  all_reduce_(frame);
  exchange_error(true, message);
}

[[gnu::cold]] NISICA_FUNCTION Communicator::RankError
Communicator::exchange_error(bool has_failed, std::string_view message) {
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

} // namespace nisica::detail
