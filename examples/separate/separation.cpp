#include "separation.hpp"

#include "convolutive.hpp"
#include "high_pass.hpp"
#include "results.hpp"

#include <common/format.hpp>

#include <nisica/io/iva_model.hpp>
#include <nisica/io/model.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <span>

namespace separate {
namespace {

Recording load_selected_channels(const Options& options) {
  Recording recording = read_recording(options.input_path, options.reading);
  if (options.sample_rate > 0) recording.sample_rate = options.sample_rate;
  select_channels(recording, options.channel_list);
  return recording;
}

/// Returns why an instantaneous fit of audio calls for `iva`, or nothing if it has separated the
/// sources.
std::string describe_interference(const nisica::IcaReport& report, double duration) {
  constexpr double audible_error = 0.1; // −20 dB
  constexpr double min_duration =
      3; // in seconds; in a shorter clip, iva's sampling error is larger still
  if (report.model_violation == nisica::ModelViolation::convolution)
    return "the instantaneous fit shows delays or reverberation";
  if (duration >= min_duration && (report.separation_errors.array() > audible_error).any() &&
      report.separation_errors.size() > 1)
    return "the instantaneous fit leaves interference above −20 dB";
  return "";
}

/// The steps of a separation of values of type T. At most two arrays of the recording's size exist
/// at a time.
template <nisica::DataScalar T>
class Separator {
  using S = nisica::DoublePrecision<T>;

public:
  Separator(Separation& result, const Options& options, const example::OutputDirectory& output,
            example::ProgressLog& progress)
      : result_(result), recording_(result.recording), options_(options), output_(output),
        progress_(progress),
        is_excluded_(parse_skipped_samples(recording_, options.skipped_ranges)) {}

  void run_steps() {
    result_.is_complex = nisica::ComplexScalar<T>;
    result_.skipped_ranges = find_runs(is_excluded_, true, recording_.sample_count);
    const nisica::Vector<S> mean = compute_checked_mean();
    result_.signals = make_excerpt(get_signals().data(), recording_.get_channel_count());
    if (options_.method == "iva" ||
        (!options_.model_path.empty() && nisica::is_iva_model_file(options_.model_path)))
      return separate_convolutive(result_, is_excluded_, options_, output_, progress_);
    options_.model_path.empty() ? fit_model(mean) : load_model();
    if (result_.convolutive_fit) return;
    check_removed_components(options_, model_.outputs());
    nisica::save_model(output_.get_staging_path("model.npy"), model_);
    result_.mixing = model_.mixing().template cast<nisica::Complex>();

    progress_.log_step("Summarizing the sources");
    result_.explained_variance = Fits<T>::compute_variance_fractions(
        model_, get_signals(), select_included_samples(is_excluded_, recording_.sample_count),
        options_.thread_count);
    nisica::Matrix<T> sources = compute_sources();
    result_.sources = make_excerpt(sources.data(), sources.rows());
    result_.summaries = summarize_sources(sources, is_excluded_, recording_.get_epoch_length(),
                                          recording_.sample_rate);
    if (options_.high_pass_frequency > 0) {
      // The signals were filtered in place, and reading them again takes no further memory.
      sources = nisica::Matrix<T>();
      const std::size_t value_count = get_values().size();
      recording_.values = std::vector<T>();
      recording_.values = load_selected_channels(options_).values;
      check_input(std::holds_alternative<std::vector<T>>(recording_.values) &&
                      get_values().size() == value_count,
                  "'", options_.input_path.string(), "' must not change during the run");
      sources = compute_sources();
    }
    progress_.log_step("Writing the data files");
    write_sources(std::move(sources));
    if (!options_.removed_components.empty()) write_cleaned_signals();
  }

private:
  std::vector<T>& get_values() { return std::get<std::vector<T>>(recording_.values); }

  SignalView<T> get_signals() {
    return {get_values().data(), recording_.get_channel_count(), recording_.sample_count};
  }

  nisica::Matrix<T> compute_sources() {
    return Fits<T>::compute_sources(model_, get_signals(), options_.thread_count);
  }

  /// Returns the first samples of `row_count` interleaved rows.
  Excerpt make_excerpt(const T* values, Index row_count) const {
    Excerpt excerpt(row_count, std::min(options_.plotted_sample_count, recording_.sample_count));
    std::copy_n(values, excerpt.size(), excerpt.data());
    return excerpt;
  }

  /// Returns the mean of the included samples. Throws if one of them is not finite.
  nisica::Vector<S> compute_checked_mean() {
    const SignalView<T> signals = get_signals();
    const double weight = 1 / static_cast<double>(std::ranges::count(is_excluded_, false));
    nisica::Vector<S> mean = nisica::Vector<S>::Zero(signals.rows());
    for (Index sample = 0; sample < signals.cols(); ++sample) {
      if (is_excluded_[sample]) continue;
      for (Index channel = 0; channel < signals.rows(); ++channel) {
        const S value = signals(channel, sample);
        mean(channel) += weight * value;
        if (std::isfinite(std::real(value)) && std::isfinite(std::imag(value))) continue;
        const std::string& name = recording_.channels[channel].name;
        check_input(false, "channel ", channel, ", sample ", sample, " (zero-based",
                    name.empty() ? "" : "; '" + name + "'", ") = ", value,
                    " must be finite; exclude it with --skip ", sample, ':', sample + 1,
                    " or --channels");
      }
    }
    return mean;
  }

  /// Filters each run of included samples separately, so that skipped artifacts do not spread.
  void filter_signals() {
    const double frequency = options_.high_pass_frequency;
    if (frequency == 0) return;
    const Index channel_count = recording_.get_channel_count();
    for (const auto [begin, end] : find_runs(is_excluded_, false, recording_.get_epoch_length())) {
      apply_high_pass(
          std::span(get_values()).subspan(begin * channel_count, (end - begin) * channel_count),
          channel_count, frequency / recording_.sample_rate);
    }
  }

  void load_model() {
    model_ = nisica::load_model<S>(options_.model_path);
    check_input(model_.inputs() == recording_.get_channel_count(), "--model: the model's ",
                model_.inputs(), " channels must equal the recording's ",
                recording_.get_channel_count(), "; select them with --channels");
    check_model_channels(options_.model_path, recording_.channels);
    filter_signals();
  }

  /// Returns IcaOptions::skip for the given samples. SOBI's lags do not span a skipped sample, so
  /// for SOBI the sample after each discontinuity is skipped.
  std::vector<bool> flag_discontinuities(const std::vector<Index>& indices) const {
    std::vector<bool> flags(indices.size());
    for (std::size_t i = 1; options_.method == "sobi" && i < indices.size(); ++i)
      flags[i] =
          indices[i] != indices[i - 1] + 1 || indices[i] % recording_.get_epoch_length() == 0;
    return flags;
  }

  /// Returns the report of a preliminary fit, for the rank and the outliers of the unfiltered
  /// signals. The rounding noise is relative to the offsets that the filter removes, and the filter
  /// would spread an outlier over its neighbors.
  nisica::IcaReport probe_unfiltered_signals(const nisica::IcaOptions& ica_options) {
    FitSettings probe{"default", 0, ica_options};
    probe.ica.tolerance = 1e-3;
    probe.ica.max_iterations = 100;
    // A fit that is canceled at once reports the rank, but no outliers.
    probe.ica.callback = [&](const nisica::Progress& /*state*/) {
      return ica_options.exclude_outliers;
    };
    if (ica_options.exclude_outliers) progress_.log_step("Finding outliers before filtering");
    return Fits<T>::fit_model(get_signals(), probe).report;
  }

  void fit_model(nisica::Vector<S> unfiltered_mean) {
    FitSettings settings{options_.method,
                         options_.lag_count,
                         {.components = options_.component_count,
                          .seed = options_.seed,
                          .threads = options_.thread_count,
                          .skip = is_excluded_,
                          .epsilon = options_.precision}};
    settings.ica.exclude_outliers = !options_.keeps_outliers;
    const Index epoch_length = recording_.get_epoch_length();
    for (Index index = epoch_length; index < recording_.sample_count; index += epoch_length) {
      if (options_.method == "sobi") settings.ica.skip[index] = true;
    }
    if (std::ranges::count(settings.ica.skip, true) == 0) settings.ica.skip.clear();

    std::optional<nisica::IcaReport> unfiltered_report;
    if (options_.high_pass_frequency > 0) {
      unfiltered_report = probe_unfiltered_signals(settings.ica);
      if (!unfiltered_report->left_out.empty()) {
        settings.ica.skip.resize(is_excluded_.size());
        for (const Index index : unfiltered_report->left_out)
          is_excluded_[index] = settings.ica.skip[index] = true;
        unfiltered_mean = compute_checked_mean();
      }
      if (options_.component_count == 0) settings.ica.max_components = unfiltered_report->rank;
      filter_signals();
    }
    settings.ica.variance_fraction = options_.variance_fraction;
    if (options_.component_estimator != "none") {
      using enum nisica::ComponentEstimator;
      settings.ica.component_estimator = options_.component_estimator == "minka" ? minka : mdl;
    }
    progress_.log_step("Fitting");
    settings.ica.callback = progress_.make_fit_callback();
    nisica::IcaFit<S> fit = Fits<T>::fit_model(get_signals(), settings);
    model_ = std::move(fit.model);
    if (unfiltered_report) {
      fit.report.rank = std::min(fit.report.rank, unfiltered_report->rank);
      std::vector<Index>& outliers = fit.report.left_out;
      outliers.insert(outliers.end(), unfiltered_report->left_out.begin(),
                      unfiltered_report->left_out.end());
      std::ranges::sort(outliers);
      model_ = nisica::LinearMap<S>(model_.unmixing(), model_.mixing(), unfiltered_mean);
    }
    if (try_convolutive_fit(fit.report)) return;
    std::cout << fit.report << std::flush;
    for (const Index index : fit.report.left_out) is_excluded_[index] = true;
    result_.report = std::move(fit.report);
    check_removed_components(options_, model_.outputs());
    if (options_.stability_run_count > 0) estimate_stability(std::move(settings));
  }

  /// Under the default method, separates audio by `iva` if `report` calls for that and the
  /// recording is long enough. Returns whether it has.
  bool try_convolutive_fit(const nisica::IcaReport& report) {
    const std::string reason = describe_interference(
        report, static_cast<double>(recording_.sample_count) / recording_.sample_rate);
    if (reason.empty() || options_.method != "default" || options_.has_ica_options ||
        identify_format(options_.input_path) != FileFormat::audio)
      return false;
    progress_.log_step("Using --method iva, since " + reason + "; --method ica prevents this");
    try {
      separate_convolutive(result_, is_excluded_, options_, output_, progress_);
    } catch (const nisica::InvalidInput& error) {
      if (result_.convolutive_fit) throw; // it is not an error of the fit
      progress_.log_step(recording_.notes.emplace_back(
          concatenate_text("Kept the instantaneous fit, since ", error.what(), '.')));
      return false;
    }
    result_.convolutive_fit->reason = reason;
    return true;
  }

  /// The refits use a bounded number of samples, so their time does not grow with the recording.
  void estimate_stability(FitSettings settings) {
    const Index source_count = model_.outputs();
    const std::vector<Index> indices = select_included_samples(
        is_excluded_, std::clamp<Index>(25 * source_count * source_count, 100'000, 200'000));
    const Index sample_count = std::ssize(indices);
    const Index min_block_size = options_.method == "sobi" ? 4 * options_.lag_count : 1;
    const Index block_size =
        std::min(std::max(sample_count / 200, min_block_size), sample_count / 2);
    settings.ica = {.components = source_count,
                    .tolerance = 1e-4,
                    .max_iterations = 500,
                    .seed = options_.seed,
                    .threads = options_.thread_count,
                    .skip = flag_discontinuities(indices),
                    .callback = settings.ica.callback,
                    .epsilon = options_.precision};
    settings.ica.exclude_outliers = false; // `indices` has none
    progress_.log_step(concatenate_text("Estimating stability from ", options_.stability_run_count,
                                        " refits; --stability-runs 0 omits this"));
    try {
      result_.stability =
          Fits<T>::estimate_stability(model_, get_signals(), indices, settings,
                                      static_cast<int>(options_.stability_run_count), block_size);
      result_.stability_description = concatenate_text(
          "Stability is the agreement, up to 1, of a source with ", options_.stability_run_count,
          " refits from new starts, on bootstrap resamples of ",
          example::format_count(sample_count), " samples in blocks of ",
          example::format_count(block_size), ". Above 0.9 a source is reproducible.");
    } catch (const nisica::InvalidInput& error) {
      // A resample of a short or sparse recording can lose rank. The fit itself is still valid.
      result_.stability_description =
          concatenate_text("Stability could not be estimated: ", error.what(), '.');
      progress_.log_step(result_.stability_description);
    }
  }

  static std::span<const T> get_span(const nisica::Matrix<T>& matrix) {
    return {matrix.data(), static_cast<std::size_t>(matrix.size())};
  }

  /// Takes ownership, so that the sources are freed before the cleaned signals are allocated.
  void write_sources(nisica::Matrix<T>&& source_matrix) const {
    const nisica::Matrix<T> sources = std::move(source_matrix);
    write_npy(output_.get_staging_path("sources.npy"), get_span(sources), recording_);
    if constexpr (nisica::RealScalar<T>) {
      if (identify_format(options_.input_path) == FileFormat::audio)
        result_.spectrograms = write_audio_sources(get_span(sources), recording_, output_);
    }
  }

  /// Copies the outliers and the non-finite samples of the signals to `cleaned`, since removing a
  /// source spreads one channel's invalid value over all channels.
  void restore_invalid_samples(nisica::Matrix<T>& cleaned) {
    const SignalView<T> signals = get_signals();
    for (Index sample = 0; sample < signals.cols(); ++sample) {
      if (is_excluded_[sample] && !signals.col(sample).allFinite())
        cleaned.col(sample) = signals.col(sample);
    }
    if (!result_.report) return;
    for (const Index sample : result_.report->left_out) cleaned.col(sample) = signals.col(sample);
  }

  void write_cleaned_signals() {
    nisica::Matrix<T> cleaned = Fits<T>::remove_sources(
        model_, get_signals(), options_.removed_components, options_.thread_count);
    restore_invalid_samples(cleaned);
    result_.cleaned_signals = make_excerpt(cleaned.data(), cleaned.rows());
    write_cleaned_files(get_span(cleaned), recording_, options_, output_);
  }

  Separation& result_;
  Recording& recording_;
  const Options& options_;
  const example::OutputDirectory& output_;
  example::ProgressLog& progress_;
  /// The samples of --skip, and after the fit also the outliers.
  std::vector<bool> is_excluded_;
  nisica::LinearMap<S> model_;
};

} // namespace

void check_removed_components(const Options& options, Index source_count) {
  for (const Index component : options.removed_components) {
    check_input(component >= 0 && component < source_count, "--remove: component ", component,
                " must be between 0 and ", source_count - 1);
  }
}

example::FileNames list_data_files(const Options& options) {
  const FileFormat format = identify_format(options.input_path);
  example::FileNames names = {"sources.npy", "model.npy"};
  if (format == FileFormat::audio) names.insert(mixture_file_name);
  if (options.removed_components.empty()) return names;
  names.insert("cleaned.npy");
  if (format == FileFormat::audio) names.insert("cleaned.wav");
  if (format == FileFormat::text) names.insert("cleaned.csv");
  return names;
}

Separation separate_recording(const Options& options, const example::OutputDirectory& output,
                              example::ProgressLog& progress) {
  Separation result{.recording = load_selected_channels(options)};
  Recording& recording = result.recording;
  check_removed_components(options, options.component_count > 0 ? options.component_count
                                                                : recording.get_channel_count());
  progress.log_step(example::format_count(recording.get_channel_count()) + " channels of " +
                    example::format_count(recording.sample_count) + " samples");
  for (const std::string& note : recording.notes) progress.log_step(note);
  if (options.high_pass_frequency > 0) {
    check_input(recording.sample_rate > 0, "--high-pass requires --rate, since the file has none");
    check_input(options.high_pass_frequency < recording.sample_rate / 2,
                "--high-pass = ", options.high_pass_frequency,
                " must be below half the sample rate, ", recording.sample_rate / 2, " Hz");
  }
  std::visit(
      [&]<class T>(const std::vector<T>& /*values*/) {
        Separator<T>(result, options, output, progress).run_steps();
      },
      recording.values);
  recording.values = std::vector<float>();
  return result;
}

} // namespace separate
