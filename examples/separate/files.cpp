#include "files.hpp"

#include "results.hpp"
#include "selection.hpp"

#include <nisica/io/signal_files.hpp>

#include <algorithm>
#include <iostream>
#include <string>

namespace separate {
namespace {

using Format = nisica::RecordingFormat;

/// Replaces the names of the library's options by the program's, as in "--time-axis".
std::string translate_option_names(std::string text) {
  const std::string prefix = "RecordingOptions::";
  for (std::size_t index = 0; (index = text.find(prefix)) != std::string::npos;) {
    text.replace(index, prefix.size(), "--");
    if (const std::size_t end = text.find_first_of("_ ", index);
        end < text.size() && text[end] == '_')
      text[end] = '-';
  }
  return text;
}

/// The name of the cleaned file in the input's format; empty for .npy.
std::string get_cleaned_file_name(const Options& options) {
  const Format format = nisica::identify_recording_format(options.input_path);
  if (format == Format::npy) return "";
  if (format == Format::audio) return "cleaned.wav";
  return format == Format::text ? "cleaned.csv"
                                : "cleaned" + to_lowercase(options.input_path.extension());
}

} // namespace

bool is_audio_input(const Options& options) {
  return nisica::identify_recording_format(options.input_path) == Format::audio;
}

Recording load_recording(const Options& options) try {
  nisica::RecordingOptions reading = options.reading;
  reading.kept_channels = read_model_channel_names(options.model_path);
  for (std::string& name : split_list(options.channel_list))
    reading.kept_channels.push_back(std::move(name));
  Recording recording = nisica::read_recording(options.input_path, reading);
  std::ranges::transform(recording.notes, recording.notes.begin(), translate_option_names);
  if (options.sample_rate > 0) recording.sample_rate = options.sample_rate;
  for (Channel& channel : recording.channels) {
    if (channel.unit.empty()) channel.unit = options.unit;
  }
  if (!options.positions_path.empty())
    nisica::read_positions(options.positions_path, recording.channels);
  return recording;
} catch (const nisica::InvalidInput& error) {
  throw std::runtime_error(translate_option_names(error.what()));
}

example::FileNames list_data_files(const Options& options) {
  example::FileNames names = {"sources.npy", "model.npy"};
  if (is_audio_input(options)) names.insert(mixture_file_name);
  if (options.removed_components.empty()) return names;
  names.insert("cleaned.npy");
  const std::string name = get_cleaned_file_name(options);
  if (!name.empty()) names.insert(name);
  if (name == "cleaned.vhdr") names.insert({"cleaned.eeg", "cleaned.vmrk"});
  if (name == "cleaned.set") names.insert("cleaned.fdt");
  return names;
}

void write_normalized_wav(const std::filesystem::path& path, nisica::Matrix<double> samples,
                          double sample_rate) {
  for (double& sample : samples.reshaped())
    sample = std::isfinite(sample) ? sample : 0; // as skipped ones may be
  samples.array() -= samples.mean();
  if (const double peak = samples.cwiseAbs().maxCoeff(); peak > 0) samples *= 0.9 / peak;
  nisica::detail::write_audio_frames(
      path, {.values = std::move(samples), .sample_rate = std::clamp(sample_rate, 1.0, 1e9)},
      SF_FORMAT_PCM_16);
}

void write_cleaned_files(Recording& recording, const Options& options,
                         const example::OutputDirectory& output) {
  nisica::write_recording(output.get_staging_path("cleaned.npy"), recording);
  const std::string name = get_cleaned_file_name(options);
  if (name.empty()) return;
  try {
    nisica::write_recording(output.get_staging_path(name), recording);
  } catch (const nisica::InvalidInput& error) {
    // Only a MAT file can hold what cannot be copied, such as an object or complex signals.
    if (nisica::identify_recording_format(options.input_path) != Format::mat) throw;
    std::filesystem::remove(output.get_staging_path("cleaned.fdt"));
    const std::string message = error.what();
    std::cerr << recording.notes.emplace_back("Wrote cleaned.npy, but not " + name +
                                              message.substr(message.rfind(": ")) + '.')
              << '\n';
  }
}

} // namespace separate
