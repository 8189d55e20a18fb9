#include "selection.hpp"

#include <nisica/io/signals/text_cells.hpp>

#include <algorithm>
#include <cmath>
#include <sstream>

namespace separate {
namespace {

/// Returns -1 unless `text` is a nonnegative integer.
Index parse_index(const std::string& text) {
  const bool is_valid = !text.empty() && text.size() <= 18 &&
                        text.find_first_not_of("0123456789") == std::string::npos;
  return is_valid ? std::stoll(text) : -1;
}

} // namespace

std::vector<std::string> split_list(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream input(list);
  nisica::detail::tokenize_text(input, ',', [&](const nisica::detail::TextRow& row) {
    items.insert(items.end(), row.cells.begin(), row.cells.end());
  });
  return items;
}

Index parse_sample_index(const Recording& recording, const std::string& text, const char* option) {
  if (!text.ends_with('s')) return parse_index(text);
  check_input(recording.sample_rate > 0, option, ": '", text, "' requires --rate");
  const double seconds =
      nisica::detail::parse_plain_number(text.substr(0, text.size() - 1)).value_or(-1);
  return seconds < 0 ? -1 : std::llround(std::min(seconds * recording.sample_rate, 1e18));
}

std::vector<bool> flag_missing_samples(const Recording& recording) {
  std::vector<bool> flags(static_cast<std::size_t>(recording.cols()));
  const auto flag_samples = [&](const auto& x) {
    for (Index t = 0; t < x.cols(); ++t) flags[t] = x.col(t).hasNaN();
  };
  std::visit(flag_samples, recording.values);
  return flags;
}

void select_channels(Recording& recording, const std::string& list) {
  if (list.empty()) return;
  std::vector<Channel>& channels = recording.channels;
  std::vector<Index> indices;
  for (const std::string& item : split_list(list)) {
    const auto name_count = item.empty() ? 0 : std::ranges::count(channels, item, &Channel::name);
    check_input(name_count <= 1, "--channels: ", name_count, " channels are named '", item,
                "'; use indices");
    if (name_count == 1) {
      indices.push_back(std::ranges::find(channels, item, &Channel::name) - channels.begin());
      continue;
    }
    const Index first = parse_index(item.substr(0, item.find('-')));
    const Index last = parse_index(item.substr(item.find('-') + 1));
    check_input(first >= 0 && first <= last && last < std::ssize(channels), "--channels: '", item,
                "' must be a channel's name, or an index or a range within 0-", channels.size() - 1,
                "; a status channel, or one at another rate, cannot be selected");
    for (Index index = first; index <= last; ++index) indices.push_back(index);
  }
  std::ranges::sort(indices);
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  for (const Index index : indices) {
    if (channels[index].name.empty()) channels[index].name = std::to_string(index);
  }
  recording.notes.push_back(concatenate_text("--channels selects ", indices.size(), " of ",
                                             channels.size(), " channels."));
  recording.select_channels(indices);
}

std::vector<bool> parse_skipped_samples(const Recording& recording, const std::string& list) {
  std::vector<std::string> items = split_list(list);
  std::vector<bool> is_skipped =
      std::erase(items, "missing") > 0
          ? flag_missing_samples(recording)
          : std::vector<bool>(static_cast<std::size_t>(recording.cols()));
  const auto parse_position = [&](const std::string& text, Index default_position) {
    return text.empty() ? default_position : parse_sample_index(recording, text, "--skip");
  };
  for (const std::string& item : items) {
    const std::size_t colon = item.find(':');
    check_input(colon != std::string::npos && item.size() > 1, "--skip: '", item,
                "' must be a range such as 0:500 or 10s:12.5s");
    const Index begin = parse_position(item.substr(0, colon), 0);
    const Index end = parse_position(item.substr(colon + 1), recording.cols());
    check_input(item.front() == ':' || item.back() == ':' ||
                    (item[colon - 1] == 's') == (item.back() == 's'),
                "--skip: both ends of '", item, "' must have the same unit");
    check_input(begin >= 0 && begin < end && end <= recording.cols(), "--skip: '", item,
                "' must be a nonempty range within the ", recording.cols(), " samples");
    std::fill(is_skipped.begin() + begin, is_skipped.begin() + end, true);
  }
  check_input(std::ranges::count(is_skipped, false) > 0, "--skip must not cover every sample");
  return is_skipped;
}

std::vector<SampleRange> find_runs(const std::vector<bool>& flags, bool value, Index epoch_length) {
  std::vector<SampleRange> runs;
  for (Index index = 0; index < std::ssize(flags); ++index) {
    if (flags[index] != value) continue;
    if (runs.empty() || runs.back().end != index || index % epoch_length == 0)
      runs.push_back({index, index});
    ++runs.back().end;
  }
  return runs;
}

std::vector<Index> select_included_samples(const std::vector<bool>& is_excluded, Index max_count) {
  constexpr Index block_count = 64;
  const Index included_count = std::ranges::count(is_excluded, false);
  const Index period = included_count / block_count + 1;
  std::vector<Index> indices;
  for (Index index = 0, position = 0; index < std::ssize(is_excluded); ++index) {
    if (is_excluded[index]) continue;
    if (included_count <= max_count || position++ % period < max_count / block_count)
      indices.push_back(index);
  }
  return indices;
}

} // namespace separate
