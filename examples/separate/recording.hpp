// A multichannel recording in memory, independent of its file format.
#pragma once

#include <complex>
#include <cstddef>
#include <sstream>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace separate {

using Index = std::ptrdiff_t;

inline constexpr Index max_channel_count = 4096;
/// The limit on channels times samples.
inline constexpr Index max_value_count = Index{1} << 32;

struct Channel {
  /// Empty if the file has none, as is `unit`.
  std::string name{};
  std::string unit{};
};

/// A column of a text file that is not a signal, such as the time.
struct TextColumn {
  std::string name{};
  /// One per sample.
  std::vector<std::string> cells{};
};

struct Recording {
  /// Channel c of sample t is at index t * channels.size() + c. Epochs are concatenated.
  std::variant<std::vector<float>, std::vector<double>, std::vector<std::complex<float>>,
               std::vector<std::complex<double>>>
      values{};
  std::vector<Channel> channels{};
  Index sample_count = 0;
  /// 0 for a continuous recording.
  Index epoch_count = 0;
  /// In hertz; 0 if unknown.
  double sample_rate = 0;
  /// The time axis of a matrix in the file, which the .npy outputs keep.
  Index time_axis = 1;
  std::vector<TextColumn> text_columns{};
  /// The delimiter and the decimal mark of a text file.
  char delimiter = ',';
  char decimal_mark = '.';
  /// What the reader inferred or excluded, as sentences for the log and the page.
  std::vector<std::string> notes{};

  Index get_channel_count() const { return std::ssize(channels); }
  /// The sample count of one epoch, or of a continuous recording.
  Index get_epoch_length() const { return sample_count / (epoch_count > 0 ? epoch_count : 1); }
};

/// Concatenates `parts` as a stream formats them.
template <class... Parts>
std::string concatenate_text(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// Throws std::runtime_error with the concatenated `parts` unless `condition` holds.
template <class... Parts>
void check_input(bool condition, const Parts&... parts) {
  if (!condition) throw std::runtime_error(concatenate_text(parts...));
}

/// Throws unless a recording of this shape is nonempty and within the limits.
void check_recording_size(Index channel_count, Index sample_count);

/// Converts ASCII letters to lowercase.
std::string to_lowercase(std::string text);

/// Whether a channel of this name holds status, trigger or annotation codes.
bool is_status_channel(const std::string& name);

/// Returns the time axis of a matrix: `requested_axis`, or the longer one if that is negative.
/// Sets it in `recording`, with a note.
Index select_time_axis(Recording& recording, Index row_count, Index column_count,
                       Index requested_axis);

/// Keeps the channels `indices`, which must be increasing.
void keep_channels(Recording& recording, const std::vector<Index>& indices);

/// Removes the channels for which is_status_channel holds, with a note.
void remove_status_channels(Recording& recording);

} // namespace separate
