#include "options.hpp"

#include <algorithm>

namespace separate {

Options parse_options(example::CommandLine& command_line) {
  Options options;
  command_line.add_required_path(
      "signals", options.input_path,
      "A .npy, WAV, FLAC, EDF, BDF, BrainVision, MAT or delimited text file");
  command_line.add_common_options(options);
  command_line.add_integer(
      "--time-axis", options.reading.time_axis, 0, 1,
      "0 if each row of a matrix is one sample, 1 if each column is; by default the longer axis");
  command_line.add_text("--variable", options.reading.variable,
                        "The MAT variable of the signals, such as x or EEG.data");
  command_line.add_choice("--decimal", options.reading.decimal, {"point", "comma"},
                          "The decimal mark of text; by default inferred");
  command_line.add_integer("--first-line", options.reading.first_line, 1, 1'000'000,
                           "Ignore the lines of text before this one");
  command_line.add_text("--unit", options.unit,
                        "The unit of the values, such as uV, if the file states none");
  command_line.add_text("--positions", options.positions_path,
                        "A table of the electrodes' names and positions, for the scalp maps");
  command_line.add_real("--rate", options.sample_rate, 1e-9, 1e15,
                        "The sample rate in hertz; by default the file's");
  command_line.add_text("--channels", options.channel_list,
                        "The channels to use, by name or index, such as Fp1,Fp2 or 0-15,20");
  command_line.add_text(
      "--skip", options.skipped_ranges,
      "Ranges to exclude from the fit, in samples or seconds: 0:500,10s:12.5s,missing");

  command_line.add_choice(
      "--method", options.method, {"default", "ica", "iva", "jade", "sobi"},
      "The separation method; the default is ica, or iva for audio that ica leaves mixed");
  command_line.add_integer("--lags", options.lag_count, 1, 2000, "SOBI's lag count");
  command_line.add_integer("--frame-length", options.frame_length, 4, 1 << 18,
                           "The frame length of iva, in samples; by default about half a second");
  command_line.add_integer("--components", options.component_count, 1, 100'000,
                           "The number of sources; by default the rank of the signals");
  command_line.add_real(
      "--variance", options.variance_fraction, 1e-6, 1,
      "Keep the fewest principal components that hold this fraction of the variance");
  command_line.add_choice("--estimator", options.component_estimator, {"none", "minka", "mdl"},
                          "Estimate the number of sources above white noise");
  command_line.add_real("--high-pass", options.high_pass_frequency, 1e-9, 1e15,
                        "Filter the signals above this frequency in hertz, for the fit only");
  command_line.add_real(
      "--precision", options.precision, 1e-300, 0.5,
      "The data's relative precision, which decides its rank; by default inferred");
  command_line.add_flag("--keep-outliers", options.keeps_outliers,
                        "Exclude no sample from the fit as an outlier");
  command_line.add_integer("--stability-runs", options.stability_run_count, 0, 1000,
                           "The number of refits that estimate stability; 0 for none");
  command_line.add_text("--model", options.model_path,
                        "Apply this model.npy of an earlier run instead of fitting");

  command_line.add_integer_list("--remove", options.removed_components,
                                "Write the signals without these sources, such as 0,3");
  command_line.add_integer("--show", options.plotted_sample_count, 2, 20'000,
                           "The number of samples to plot");
  command_line.add_text("--start", options.plot_start,
                        "The first sample to plot, such as 5000 or 20s");
  command_line.parse_arguments();

  check_input(options.stability_run_count != 1, "--stability-runs = 1 must be 0, or at least 2");
  check_input(options.method == "sobi" || !command_line.has_option("--lags"),
              "--lags requires --method sobi");
  check_input(options.method == "iva" || options.frame_length == 0,
              "--frame-length requires --method iva");
  check_input(options.component_count == 0 ||
                  (options.variance_fraction == 1 && options.component_estimator == "none"),
              "--components must not be combined with --variance or --estimator");
  for (const char* name : {"--method", "--components", "--variance", "--estimator", "--precision",
                           "--keep-outliers", "--stability-runs"}) {
    check_input(options.model_path.empty() || !command_line.has_option(name), name,
                " configures a fit, and must not be combined with --model");
  }
  for (const char* name :
       {"--variance", "--estimator", "--high-pass", "--precision", "--keep-outliers"}) {
    if (!command_line.has_option(name)) continue;
    check_input(options.method != "iva", name, " must not be combined with --method iva");
    options.has_ica_options = true;
  }
  std::vector<Index>& removed = options.removed_components;
  std::ranges::sort(removed);
  removed.erase(std::unique(removed.begin(), removed.end()), removed.end());
  return options;
}

} // namespace separate
