// Separates a recording, and writes the data files.
#pragma once

#include "audio_page.hpp"
#include "options.hpp"
#include "selection.hpp"
#include "summary.hpp"

#include <common/output_directory.hpp>
#include <common/progress.hpp>

#include <nisica/iva/options.hpp>

#include <optional>
#include <string>
#include <vector>

namespace separate {

/// Consecutive samples of some signals, one signal per row. The imaginary part of real signals is
/// 0.
using Excerpt = nisica::Matrix<nisica::Complex>;

/// The result of `iva`, in place of an instantaneous mixing matrix.
struct ConvolutiveFit {
  /// Empty if a saved model was applied.
  std::optional<nisica::IvaReport> report{};
  Index frame_length = 0;
  /// Why the default method chose it, or empty.
  std::string reason{};
};

/// What the page shows. With --high-pass, the sources are those of the filtered signals.
struct Separation {
  /// Its values are the cleaned ones if sources were removed.
  Recording recording{};
  bool is_complex = false;
  std::vector<SampleRange> skipped_ranges{};
  /// Empty if a saved model was applied.
  std::optional<nisica::IcaReport> report{};
  std::optional<ConvolutiveFit> convolutive_fit{};
  /// For audio, of the first channel and then of each source.
  std::vector<Spectrogram> spectrograms{};
  /// Channels x sources; empty for a convolutive fit.
  nisica::Matrix<nisica::Complex> mixing{};
  /// Each source's fraction of the signals' variance.
  nisica::Vector<double> explained_variance{};
  /// Each source's stability, or empty; and how it was estimated, or why it was not.
  nisica::Vector<double> stability{};
  /// The same over new starts alone.
  nisica::Vector<double> restart_stability{};
  std::string stability_description{};
  std::vector<SourceSummary> summaries{};
  /// The EOG and ECG channels, whether or not they are selected, and each source's correlation with
  /// each of them.
  std::vector<Channel> reference_channels{};
  nisica::Matrix<double> reference_correlations{};
  /// The first sample of the excerpts.
  Index first_plotted_sample = 0;
  Excerpt signals{};
  Excerpt sources{};
  /// Empty unless sources were removed.
  Excerpt cleaned_signals{};
};

/// Rejects an index of --remove that is not below `source_count`.
void check_removed_components(const Options& options, Index source_count);

/// Reads the recording, fits or loads a model, and stages the data files in `output`.
Separation separate_recording(const Options& options, const example::OutputDirectory& output,
                              example::ProgressLog& progress);

} // namespace separate
