#include "audio_page.hpp"

#include "files.hpp"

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
Spectrogram compute_spectrogram(const nisica::Matrix<double>& samples, const Recording& layout) {
  constexpr Index frame_count = 480;
  constexpr double max_frequency = 8000; // it covers speech
  const auto length = static_cast<Index>(std::bit_floor(
      static_cast<std::size_t>(std::clamp(0.045 * layout.sample_rate, 16.0, 8192.0))));
  nisica::Matrix<double> frames = nisica::Matrix<double>::Zero(length, frame_count);
  for (Index frame = 0; frame < frame_count; ++frame) {
    const Index first = (2 * frame + 1) * layout.cols() / (2 * frame_count) - length / 2;
    for (Index i = std::max<Index>(-first, 0); i < std::min(length, layout.cols() - first); ++i) {
      const double value = samples(0, first + i);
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
          static_cast<double>(layout.cols()) / layout.sample_rate,
          static_cast<double>(bin_count) * bin_width};
}

} // namespace

Index find_audible_channel(const Recording& recording) {
  constexpr double min_relative_level = 0.1;
  const Index channel_count = recording.rows();
  const auto find_channel = [&](const auto& values) -> Index {
    // Differences ignore an offset.
    std::vector<double> levels(static_cast<std::size_t>(channel_count));
    for (Index t = 1; t < values.cols(); ++t) {
      for (Index channel = 0; channel < channel_count; ++channel) {
        const double step = std::abs(values(channel, t) - values(channel, t - 1));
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
std::vector<Spectrogram> write_audio_sources(const nisica::Matrix<T>& sources,
                                             const Recording& recording,
                                             const example::OutputDirectory& output) {
  constexpr Index max_spectrogram_count = 17;
  std::vector<Spectrogram> spectrograms;
  const auto write_row = [&](const std::string& name, const nisica::Matrix<T>& values, Index row) {
    nisica::Matrix<double> samples = values.row(row).template cast<double>();
    if (std::ssize(spectrograms) < max_spectrogram_count)
      spectrograms.push_back(compute_spectrogram(samples, recording));
    write_normalized_wav(output.get_staging_path(name), std::move(samples), recording.sample_rate);
  };
  write_row(mixture_file_name, std::get<nisica::Matrix<T>>(recording.values),
            find_audible_channel(recording));
  for (Index row = 0; row < sources.rows(); ++row)
    write_row(format_source_file_name(row), sources, row);
  return spectrograms;
}

template std::vector<Spectrogram> write_audio_sources(const nisica::Matrix<float>&,
                                                      const Recording&,
                                                      const example::OutputDirectory&);
template std::vector<Spectrogram> write_audio_sources(const nisica::Matrix<double>&,
                                                      const Recording&,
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
