// The command-line options of `separate`.
#pragma once

#include "recording.hpp"

#include <common/command_line.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace separate {

struct Options : example::CommonOptions {
  std::filesystem::path input_path;
  nisica::RecordingOptions reading;
  /// For the channels whose unit the file does not state.
  std::string unit;
  std::string positions_path;
  /// In hertz; 0 means the file's.
  double sample_rate = 0;
  /// The arguments of --channels and --skip, which refer to the recording's names and rate.
  std::string channel_list;
  std::string skipped_ranges;

  /// A saved model to apply instead of fitting one, or empty.
  std::string model_path;
  std::string method = "default";
  /// Whether an option is set that only an instantaneous method has.
  bool has_ica_options = false;
  /// Of iva, in samples; 0 means its default.
  Index frame_length = 0;
  Index lag_count = 12;
  /// 0 means the rank of the signals.
  Index component_count = 0;
  /// In place of a count: the fraction of the variance to keep, and "none", "minka" or "mdl".
  double variance_fraction = 1;
  std::string component_estimator = "none";
  /// In hertz; 0 means no filter.
  double high_pass_frequency = 0;
  /// Relative; 0 infers it from the values.
  double precision = 0;
  bool keeps_outliers = false;
  /// 0 means no stability estimate.
  Index stability_run_count = 8;

  /// Sorted, without duplicates.
  std::vector<Index> removed_components;
  /// The argument of --start.
  std::string plot_start;
  Index plotted_sample_count = 2500;
};

Options parse_options(example::CommandLine& command_line);

} // namespace separate
