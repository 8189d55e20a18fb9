// Reads the input, and writes the files that hold signals.
#pragma once

#include "options.hpp"

#include <common/output_directory.hpp>

#include <nisica/io/npy.hpp>

#include <filesystem>

namespace separate {

bool is_audio_input(const Options& options);

/// Returns all channels of the input, with the options' rate, unit and positions.
Recording load_recording(const Options& options);

/// Returns the names of the data files that a run may write, except those of the sources' WAV
/// files.
example::FileNames list_data_files(const Options& options);

/// Writes rows with the samples of `layout`: with time on its axis, or as epochs x rows x samples.
template <nisica::DataScalar T>
void write_npy(const std::filesystem::path& path, const nisica::Matrix<T>& values,
               const Recording& layout) {
  nisica::save_npy(path, values,
                   {.transposed = layout.time_axis == 0 && layout.epoch_count == 0,
                    .epoch_count = layout.epoch_count});
}

/// Writes `samples` as 16-bit mono audio, centered and with the peak just below full scale.
void write_normalized_wav(const std::filesystem::path& path, nisica::Matrix<double> samples,
                          double sample_rate);

/// Stages cleaned.npy, and a copy of the input with the values of `recording`. If the copy cannot
/// be made, a note says why.
void write_cleaned_files(Recording& recording, const Options& options,
                         const example::OutputDirectory& output);

} // namespace separate
