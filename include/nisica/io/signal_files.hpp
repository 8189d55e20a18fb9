// Recordings in .npy, audio, EDF, BDF, BrainVision, MAT and text files. Link nisica::signal_files.
#pragma once

#include <nisica/io/npy.hpp>
#include <nisica/io/recording.hpp>
#include <nisica/io/signals/audio.hpp>
#include <nisica/io/signals/brain_vision.hpp>
#include <nisica/io/signals/edf.hpp>
#include <nisica/io/signals/mat.hpp>
#include <nisica/io/signals/positions.hpp>
#include <nisica/io/signals/text.hpp>

#include <filesystem>
#include <string>
#include <variant>

namespace nisica {

enum class RecordingFormat { npy, audio, edf, brain_vision, mat, text };

namespace detail {

inline RecordingFormat get_format_of_extension(const std::filesystem::path& path) {
  using enum RecordingFormat;
  const std::string extension = to_lowercase(path.extension());
  if (extension == ".npy" || extension == ".npz") return npy;
  if (extension == ".edf" || extension == ".bdf") return edf;
  if (extension == ".vhdr") return brain_vision;
  if (extension == ".mat" || extension == ".set") return mat;
  return find_audio_container(extension) != 0 ? audio : text;
}

inline Recording read_npy_recording(const std::filesystem::path& path,
                                    const RecordingOptions& options) {
  const NpyInfo info = npy_info(path);
  const std::vector<Index>& shape = info.shape;
  Recording recording{.time_axis = options.time_axis == 0 ? 0 : 1};
  if (shape.size() == 2) select_time_axis(recording, shape[0], shape[1], options.time_axis);
  if (shape.size() == 3) {
    check_argument(options.time_axis < 0,
                   "RecordingOptions::time_axis applies to a matrix; an array of 3 dimensions must "
                   "be epochs x channels x samples");
    recording.epoch_count = shape[0];
    recording.notes.push_back(concatenate_text("The array is read as ", shape[0], " epochs x ",
                                               shape[1], " channels x ", shape[2], " samples."));
  }
  const NpyOptions layout{.transposed = recording.time_axis == 0};
  const NpySource<Complex> source(path, layout);
  check_recording_size(source.rows(), source.cols());
  recording.channels = make_channels(source.rows());
  const auto read_as = [&]<class T>(T /*type*/) { recording.values = load_npy<T>(path, layout); };
  if (info.complex) {
    info.single_precision ? read_as(std::complex<float>{}) : read_as(Complex{});
  } else {
    info.single_precision ? read_as(float{}) : read_as(double{});
  }
  return recording;
}

} // namespace detail

/// Identifies an existing .npy file by its contents, and any other by its extension. The default is
/// text. Throws InvalidInput if the file cannot be read.
inline RecordingFormat identify_recording_format(const std::filesystem::path& path) {
  return detail::call_with_file_context("identify_recording_format", path, [&] {
    return detail::InputFile(path).read_prefix(6) == detail::npy_magic
               ? RecordingFormat::npy
               : detail::get_format_of_extension(path);
  });
}

/// Reads the signals of a file, without its status channels, counters and clocks. Throws
/// InvalidInput, with the cause, if the file is unreadable, invalid or ambiguous.
inline Recording read_recording(const std::filesystem::path& path,
                                const RecordingOptions& options = {}) {
  using enum RecordingFormat;
  const RecordingFormat format = identify_recording_format(path);
  return detail::call_with_file_context("read_recording", path, [&] {
    detail::check_argument(options.time_axis >= -1 && options.time_axis <= 1,
                           "RecordingOptions::time_axis = ", options.time_axis,
                           " must be -1, 0 or 1");
    Recording recording = format == npy            ? detail::read_npy_recording(path, options)
                          : format == audio        ? detail::read_audio(path)
                          : format == edf          ? detail::read_edf(path, options)
                          : format == brain_vision ? detail::read_brain_vision(path)
                          : format == mat          ? detail::read_mat(path, options)
                                                   : detail::read_text(path, options);
    if (format != npy && format != mat && options.time_axis >= 0)
      recording.time_axis = options.time_axis;
    recording.path = absolute(path);
    recording.options = options;
    if (format != audio) detail::remove_auxiliary_channels(recording);
    detail::assign_standard_positions(recording.channels);
    return recording;
  });
}

/// Writes `recording` in the format of the extension of `path`, through a rename. If that is the
/// format of `recording.path`, the result is a copy of that file with new values for
/// `recording.channels`: its other channels, events and annotations are unchanged. BrainVision and
/// MAT files can only be such copies, and a .npy file is never one.
///
/// Throws InvalidInput if the format cannot hold the recording, or if the file cannot be written.
inline void write_recording(const std::filesystem::path& path, const Recording& recording) {
  using enum RecordingFormat;
  detail::call_with_file_context("write_recording", path, [&] {
    detail::check_recording_size(recording.rows(), recording.cols());
    detail::check_argument(std::ssize(recording.channels) == recording.rows(),
                           "channels.size() = ", recording.channels.size(),
                           " must be the row count of the values, ", recording.rows());
    const RecordingFormat format = detail::get_format_of_extension(path);
    const auto write_npy = [&](const auto& values) {
      save_npy(path, values,
               {.transposed = recording.time_axis == 0 && recording.epoch_count == 0,
                .epoch_count = recording.epoch_count});
    };
    if (format == npy) return std::visit(write_npy, recording.values);
    detail::check_argument(!recording.is_complex(), "complex values need a .npy file");
    const bool is_copy =
        !recording.path.empty() && identify_recording_format(recording.path) == format;
    if (format == audio) return detail::write_audio(path, recording, is_copy);
    if (format == text)
      return is_copy ? detail::copy_text(path, recording) : detail::write_text(path, recording);
    if (format == edf) {
      const bool is_bdf = detail::to_lowercase(path.extension()) == ".bdf";
      if (!is_copy) return detail::write_edf(path, recording, nullptr, is_bdf);
      const detail::InputFile original(recording.path);
      const bool has_same_type = detail::to_lowercase(recording.path.extension()) ==
                                 detail::to_lowercase(path.extension());
      return detail::write_edf(path, recording, has_same_type ? &original : nullptr, is_bdf);
    }
    detail::check_argument(
        is_copy,
        "Recording::path must be a file of this format; otherwise write EDF, BDF, .npy or text");
    format == mat ? detail::write_mat(path, recording)
                  : detail::write_brain_vision(path, recording);
  });
}

/// Sets each channel's position to that of its name in a table, or to none. The rows are "name x y
/// z", as in BIDS; or in a .loc or .locs file, EEGLAB's "index azimuth radius name". Throws
/// InvalidInput if the file is unreadable, or names none of the channels.
inline void read_positions(const std::filesystem::path& path, std::vector<Channel>& channels) {
  detail::call_with_file_context("read_positions", path, [&] {
    const auto positions = detail::read_position_table(path);
    std::vector<Channel> located = channels;
    for (Index index = 0; Channel & channel : located) {
      std::string name =
          channel.name.empty() ? std::to_string(index) : detail::to_lowercase(channel.name);
      const auto entry = positions.find(name.erase(name.find_last_not_of('.') + 1));
      channel.position = entry == positions.end() ? std::nullopt : std::optional(entry->second);
      ++index;
    }
    detail::check_argument(
        std::ranges::any_of(located,
                            [](const Channel& channel) { return channel.position.has_value(); }),
        "a row must have a channel's name and its x, y and z");
    channels = std::move(located);
  });
}

} // namespace nisica
