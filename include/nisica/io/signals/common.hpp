// What the readers and writers of recordings share.
#pragma once

#include <nisica/io/input_file.hpp>
#include <nisica/io/recording.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

namespace nisica::detail {

inline constexpr Index max_recorded_channel_count = 4096;

/// Concatenates `parts` as a stream formats them.
template <class... Parts>
std::string concatenate_text(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// Converts ASCII letters to lowercase.
inline std::string to_lowercase(std::string text) {
  for (char& character : text) {
    if (character >= 'A' && character <= 'Z') character = static_cast<char>(character - 'A' + 'a');
  }
  return text;
}

/// Without leading and trailing white space and null characters.
inline std::string trim_text(std::string_view text) {
  constexpr std::string_view blanks(" \t\r\n\0", 5);
  text = text.substr(0, text.find_last_not_of(blanks) + 1);
  return std::string(text.substr(std::min(text.find_first_not_of(blanks), text.size())));
}

/// Returns `bytes` if they are valid UTF-8, and otherwise reads them as Latin-1.
inline std::string convert_to_utf8(const std::string& bytes) {
  try {
    return std::filesystem::path(std::filesystem::path(bytes).u32string()).string();
  } catch (const std::filesystem::filesystem_error&) {
    const auto* const codes = reinterpret_cast<const unsigned char*>(bytes.data());
    return std::filesystem::path(std::u32string(codes, codes + bytes.size())).string();
  }
}

/// Parses all of `text` as a finite number in the C locale.
inline std::optional<double> parse_plain_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) return {};
  return value;
}

/// Throws InvalidInput unless a recording of this shape is nonempty and within the limits.
inline void check_recording_size(Index channel_count, Index sample_count) {
  constexpr Index max_value_count = Index{1} << 32;
  check_argument(channel_count > 0 && sample_count > 0, "the recording of ", channel_count,
                 " channels and ", sample_count, " samples must not be empty");
  check_argument(channel_count <= max_recorded_channel_count, "the channel count, ", channel_count,
                 ", must be at most ", max_recorded_channel_count, "; the data may be transposed");
  check_argument(sample_count <= max_value_count / channel_count, channel_count, " channels times ",
                 sample_count, " samples must be at most ", max_value_count,
                 " values; split or downsample the recording");
}

/// `count` unnamed channels, in the file's order.
inline std::vector<Channel> make_channels(Index count) {
  std::vector<Channel> channels(static_cast<std::size_t>(count));
  for (Index index = 0; Channel & channel : channels) channel.file_index = index++;
  return channels;
}

/// Sets `recording.time_axis` for a matrix, with a note: to `requested_axis`, or if that is
/// negative to the axis whose length is not `name_count`, or else to the longer one.
inline void select_time_axis(Recording& recording, Index row_count, Index column_count,
                             Index requested_axis, Index name_count = 0) {
  const bool has_names = (row_count == name_count) != (column_count == name_count);
  const bool are_rows_samples = has_names ? column_count == name_count : row_count > column_count;
  recording.time_axis = requested_axis >= 0 ? requested_axis : are_rows_samples ? 0 : 1;
  recording.notes.push_back(
      concatenate_text("The matrix is read with axis ", recording.time_axis, " as time",
                       requested_axis < 0 && !has_names
                           ? " (the longer axis; RecordingOptions::time_axis overrides this)."
                           : "."));
}

/// The file that a header at `path` names. It must be in the same directory.
inline std::filesystem::path find_companion_file(const std::filesystem::path& path,
                                                 std::string name) {
  name.erase(0, name.find_last_of("/\\") + 1);
  std::filesystem::path named = path.parent_path() / name;
  if (is_regular_file(named)) return named;
  // The files were renamed together.
  std::filesystem::path renamed = std::filesystem::path(path).replace_extension(named.extension());
  check_argument(renamed != path && is_regular_file(renamed), "the file '", name,
                 "' must be in the same directory");
  return renamed;
}

/// Throws InvalidInput unless `recording` fits its file, which has this many signals and samples.
inline void check_template_shape(const Recording& recording, Index signal_count,
                                 Index sample_count) {
  check_argument(recording.cols() == sample_count, "the sample count, ", recording.cols(),
                 ", must be that of ", recording.path, ", ", sample_count,
                 "; clear Recording::path to write a new file");
  for (const Channel& channel : recording.channels) {
    check_argument(channel.file_index >= 0 && channel.file_index < signal_count, "channel '",
                   channel.name, "' must be one of ", recording.path,
                   "; clear Recording::path to write a new file");
  }
}

/// `count` samples of a real recording, from index `first` on.
inline Matrix<double> read_block(const Recording& recording, Index first, Index count) {
  Matrix<double> block(recording.rows(), count);
  recording.read(first, block);
  return block;
}

} // namespace nisica::detail
