// Selects channels and samples of a recording.
#pragma once

#include "recording.hpp"

#include <string>
#include <vector>

namespace separate {

/// The samples from `begin` up to, but excluding, `end`.
struct SampleRange {
  Index begin = 0;
  Index end = 0;
};

/// The items of a comma-separated list.
std::vector<std::string> split_list(const std::string& list);

/// Returns the sample index of `text`, such as "500" or "12.5s", or a negative number if it is
/// neither. Errors name `option`.
Index parse_sample_index(const Recording& recording, const std::string& text, const char* option);

/// Flags the samples that are NaN in any channel.
std::vector<bool> flag_missing_samples(const Recording& recording);

/// Keeps the channels in `list`, such as "Fp1,3,8-15", in the file's order. A name takes precedence
/// over an index. An empty list keeps all. An unnamed channel is then named by its former index.
void select_channels(Recording& recording, const std::string& list);

/// Returns one flag per sample, set within the ranges of `list`, such as "0:500,10s:12.5s,60s:".
/// The item "missing" stands for the missing samples.
std::vector<bool> parse_skipped_samples(const Recording& recording, const std::string& list);

/// Returns the maximal runs of `flags` that equal `value` and do not cross a multiple of
/// `epoch_length`.
std::vector<SampleRange> find_runs(const std::vector<bool>& flags, bool value, Index epoch_length);

/// Returns the indices of the unset flags. If there are more than `max_count`, returns about that
/// many, in 64 evenly spaced blocks.
std::vector<Index> select_included_samples(const std::vector<bool>& is_excluded, Index max_count);

} // namespace separate
