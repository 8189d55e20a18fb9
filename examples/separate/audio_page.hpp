// The audio files of a separation, and their players and spectrograms on the page.
#pragma once

#include "options.hpp"

#include <common/page.hpp>

#include <span>
#include <vector>

namespace separate {

inline constexpr const char* mixture_file_name = "mixture.wav";

struct Spectrogram {
  /// Frequencies x times, in decibels below the peak.
  nisica::Matrix<double> levels{};
  double duration = 0;
  double max_frequency = 0;
};

/// Returns the index of the first channel that is within 20 dB of the loudest.
Index find_audible_channel(const Recording& recording);

/// Stages that channel of `recording`, and each row of `sources`, as normalized WAV files. Returns
/// their spectrograms in that order, for at most 16 sources.
template <class T>
std::vector<Spectrogram> write_audio_sources(const nisica::Matrix<T>& sources,
                                             const Recording& recording,
                                             const example::OutputDirectory& output);

/// Adds nothing if there are no `spectrograms`.
void add_audio_section(example::Page& page, const std::vector<Spectrogram>& spectrograms,
                       const Options& options);

} // namespace separate
