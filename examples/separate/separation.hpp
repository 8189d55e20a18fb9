// Separates a recording, and writes the data files.
#pragma once

#include "options.hpp"
#include "selection.hpp"
#include "summary.hpp"

#include <common/output_directory.hpp>
#include <common/progress.hpp>

#include <optional>
#include <string>
#include <vector>

namespace separate {

/// The first samples of some signals, one signal per row. The imaginary part of real signals is 0.
using Excerpt = nisica::Matrix<nisica::Complex>;

/// What the page shows. With --high-pass, the sources are those of the filtered signals.
struct Separation {
  /// The recording, without its values.
  Recording recording{};
  bool is_complex = false;
  std::vector<SampleRange> skipped_ranges{};
  /// Empty if a saved model was applied.
  std::optional<nisica::IcaReport> report{};
  /// Channels x sources.
  nisica::Matrix<nisica::Complex> mixing{};
  /// Each source's fraction of the signals' variance.
  nisica::Vector<double> explained_variance{};
  /// Each source's stability, or empty; and how it was estimated, or why it was not.
  nisica::Vector<double> stability{};
  std::string stability_description{};
  std::vector<SourceSummary> summaries{};
  Excerpt signals{};
  Excerpt sources{};
  /// Empty unless sources were removed.
  Excerpt cleaned_signals{};
};

/// Returns the names of the data files that a run writes, except those of the sources' WAV files.
example::FileNames list_data_files(const Options& options);

/// Reads the recording, fits or loads a model, and stages the data files in `output`.
Separation separate_recording(const Options& options, const example::OutputDirectory& output,
                              example::ProgressLog& progress);

} // namespace separate
