#include "audio_page.hpp"

#include <nisica/transform/stft.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

namespace separate {
namespace {

constexpr double dynamic_range = 70; // in decibels

std::string format_source_file_name(Index source) {
  return concatenate_text("source_", source, ".wav");
}

/// Transforms evenly spaced frames of about 30 ms, so the time does not grow with the recording.
template <class T>
Spectrogram compute_spectrogram(std::span<const T> values, Index row, const Recording& layout) {
  constexpr Index frame_count = 480;
  constexpr double max_frequency = 8000; // it covers speech
  const Index row_count = std::ssize(values) / layout.sample_count;
  const auto length = static_cast<Index>(std::bit_floor(
      static_cast<std::size_t>(std::clamp(0.045 * layout.sample_rate, 16.0, 8192.0))));
  nisica::Matrix<double> frames = nisica::Matrix<double>::Zero(length, frame_count);
  for (Index frame = 0; frame < frame_count; ++frame) {
    const Index first = (2 * frame + 1) * layout.sample_count / (2 * frame_count) - length / 2;
    for (Index i = std::max<Index>(-first, 0); i < std::min(length, layout.sample_count - first);
         ++i) {
      const double value = values[(first + i) * row_count + row];
      frames(i, frame) = std::isfinite(value) ? value : 0;
    }
  }
  const nisica::Stft stft(length, length, length / 2); // its second frame is the whole column
  const double bin_width = layout.sample_rate / static_cast<double>(length);
  const Index bin_count =
      std::clamp<Index>(std::lround(max_frequency / bin_width), 2, stft.get_bin_count());
  const Eigen::ArrayXXd magnitudes =
      stft.forward(frames).middleRows(stft.get_bin_count(), bin_count).cwiseAbs();
  const double peak = std::max(magnitudes.maxCoeff(), 1e-300);
  return {(20 * (magnitudes / peak).log10()).max(-dynamic_range).round(),
          static_cast<double>(layout.sample_count) / layout.sample_rate,
          static_cast<double>(bin_count) * bin_width};
}

} // namespace

Index find_audible_channel(const Recording& recording) {
  constexpr double min_relative_level = 0.1;
  const Index channel_count = recording.get_channel_count();
  const auto find_channel = [&](const auto& values) -> Index {
    // Differences ignore an offset.
    std::vector<double> levels(static_cast<std::size_t>(channel_count));
    for (Index first = channel_count; first < std::ssize(values); first += channel_count) {
      for (Index channel = 0; channel < channel_count; ++channel) {
        const double step =
            std::abs(values[first + channel] - values[first + channel - channel_count]);
        if (std::isfinite(step)) levels[channel] += step;
      }
    }
    const double min_level = min_relative_level * std::ranges::max(levels);
    return std::ranges::find_if(levels, [&](double level) { return level >= min_level; }) -
           levels.begin();
  };
  return std::visit(find_channel, recording.values);
}

template <class T>
std::vector<Spectrogram> write_audio_sources(std::span<const T> sources, const Recording& recording,
                                             const example::OutputDirectory& output) {
  constexpr Index max_spectrogram_count = 17;
  std::vector<Spectrogram> spectrograms;
  const auto write_row = [&](const std::string& name, std::span<const T> values, Index row) {
    write_normalized_wav(output.get_staging_path(name), values, row, recording);
    if (std::ssize(spectrograms) < max_spectrogram_count)
      spectrograms.push_back(compute_spectrogram(values, row, recording));
  };
  write_row(mixture_file_name, std::get<std::vector<T>>(recording.values),
            find_audible_channel(recording));
  for (Index row = 0; row < std::ssize(sources) / recording.sample_count; ++row)
    write_row(format_source_file_name(row), sources, row);
  return spectrograms;
}

template std::vector<Spectrogram> write_audio_sources(std::span<const float>, const Recording&,
                                                      const example::OutputDirectory&);
template std::vector<Spectrogram> write_audio_sources(std::span<const double>, const Recording&,
                                                      const example::OutputDirectory&);

void add_audio_section(example::Page& page, const std::vector<Spectrogram>& spectrograms,
                       const Options& options) {
  if (spectrograms.empty()) return;
  page.add_heading("Sound");
  for (Index source = -1; const auto& [levels, duration, max_frequency] : spectrograms) {
    page.add_heatmap(
        {.name = source < 0 ? "mixture_spectrogram"
                            : concatenate_text("source_", source, "_spectrogram"),
         .caption = source < 0 ? "The recording." : concatenate_text("Source ", source, '.'),
         .values = levels,
         .x = {.label = "Time (s)", .min = 0, .max = duration},
         .y = {.label = "Frequency (kHz)", .min = 0, .max = max_frequency / 1000},
         .color = {.label = "Level (dB)", .min = -dynamic_range, .max = 0}});
    page.add_audio(source < 0 ? mixture_file_name : format_source_file_name(source));
    ++source;
  }
  if (options.removed_components.empty()) return;
  page.add_paragraph("The recording without the removed sources:");
  page.add_audio("cleaned.wav");
}

} // namespace separate
