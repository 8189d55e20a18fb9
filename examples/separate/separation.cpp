#include "separation.hpp"

#include "convolutive.hpp"
#include "files.hpp"
#include "fill_values.hpp"
#include "references.hpp"
#include "results.hpp"

#include <common/format.hpp>

#include <nisica/io/iva_model.hpp>
#include <nisica/io/model.hpp>
#include <nisica/transform/high_pass.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace separate {
namespace {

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
  Separator(Separation& result, Recording references, const Options& options,
            const example::OutputDirectory& output, example::ProgressLog& progress)
      : result_(result), recording_(result.recording), references_(std::move(references)),
        options_(options), output_(output), progress_(progress),
        is_excluded_(parse_skipped_samples(recording_, options.skipped_ranges)) {}

  void run_steps() {
    result_.is_complex = nisica::ComplexScalar<T>;
    result_.skipped_ranges = find_runs(is_excluded_, true, recording_.cols());
    if (!options_.model_path.empty()) exclude_samples(flag_missing_samples(recording_));
    compute_checked_mean();
    result_.signals = make_excerpt(get_values());
    if (options_.method == "iva" ||
        (!options_.model_path.empty() && nisica::is_iva_model_file(options_.model_path)))
      return separate_convolutive(result_, is_excluded_, options_, output_, progress_);
    is_copied_ = is_excluded_;
    const std::vector<bool> is_filled = flag_filled_samples(get_values());
    for (Index sample = 0; sample < recording_.cols(); ++sample) {
      if (is_filled[sample] && !is_excluded_[sample]) filled_samples_.push_back(sample);
      // Padding is zero in every channel.
      if (is_filled[sample] || get_values().col(sample).isZero(0)) is_copied_[sample] = true;
    }
    if (options_.keeps_outliers ||
        2 * std::ssize(filled_samples_) > std::ranges::count(is_excluded_, false))
      filled_samples_.clear();
    for (const Index sample : filled_samples_) is_excluded_[sample] = true;
    options_.model_path.empty() ? fit_model() : load_model();
    if (result_.convolutive_fit) return;
    check_removed_components(options_, model_.outputs());
    nisica::save_model(output_.get_staging_path("model.npy"), model_);
    result_.mixing = model_.mixing().template cast<nisica::Complex>();

    progress_.log_step("Summarizing the sources");
    result_.explained_variance = Fits<T>::compute_variance_fractions(
        model_, get_signals(), select_included_samples(is_excluded_, recording_.cols()),
        options_.thread_count);
    nisica::Matrix<T> sources = compute_sources();
    result_.sources = make_excerpt(sources);
    result_.reference_channels = references_.channels;
    result_.reference_correlations = correlate_references(
        sources, std::get<nisica::Matrix<float>>(references_.values), is_excluded_);
    result_.summaries = summarize_sources(sources, is_excluded_, recording_.get_epoch_length(),
                                          recording_.sample_rate);
    if (options_.high_pass_frequency > 0) {
      // The signals were filtered in place, and reading them again takes no further memory.
      sources = nisica::Matrix<T>();
      const Index sample_count = recording_.cols();
      recording_.values = {};
      Recording unfiltered = load_recording(options_);
      select_channels(unfiltered, options_.channel_list);
      check_input(std::holds_alternative<nisica::Matrix<T>>(unfiltered.values) &&
                      unfiltered.rows() == model_.inputs() && unfiltered.cols() == sample_count,
                  "'", options_.input_path.string(), "' must not change during the run");
      recording_.values = std::move(unfiltered.values);
      sources = compute_sources();
    }
    progress_.log_step("Writing the data files");
    write_sources(std::move(sources));
    if (!options_.removed_components.empty()) write_cleaned_signals();
  }

private:
  nisica::Matrix<T>& get_values() { return std::get<nisica::Matrix<T>>(recording_.values); }

  void exclude_samples(const std::vector<bool>& flags) {
    for (std::size_t index = 0; index < flags.size(); ++index)
      is_excluded_[index] = is_excluded_[index] || flags[index];
    check_input(std::ranges::count(is_excluded_, false) > 0,
                "a sample must be neither missing nor skipped");
  }

  SignalView<T> get_signals() {
    return {get_values().data(), recording_.rows(), recording_.cols()};
  }

  nisica::Matrix<T> copy_columns(const std::vector<Index>& indices) {
    nisica::Matrix<T> columns(recording_.rows(), std::ssize(indices));
    for (Index col = 0; const Index index : indices) columns.col(col++) = get_values().col(index);
    return columns;
  }

  nisica::Matrix<T> compute_sources() {
    return Fits<T>::compute_sources(model_, get_signals(), options_.thread_count);
  }

  Excerpt make_excerpt(const nisica::Matrix<T>& values) const {
    const Index first = result_.first_plotted_sample;
    Excerpt excerpt(values.rows(), std::min(options_.plotted_sample_count, values.cols() - first));
    std::copy_n(&values(0, first), excerpt.size(), excerpt.data());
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
                    ", --skip missing or --channels");
      }
    }
    return mean;
  }

  /// Filters each epoch around the excluded samples, so that artifacts do not spread.
  void filter_signals() {
    if (options_.high_pass_frequency == 0) return;
    const nisica::HighPass filter(options_.high_pass_frequency, recording_.sample_rate);
    const Index length = recording_.get_epoch_length();
    for (Index first = 0; first < recording_.cols(); first += length) {
      const std::vector<bool> skip(is_excluded_.begin() + first,
                                   is_excluded_.begin() + first + length);
      filter.filter_channels<T>(get_values().middleCols(first, length), skip);
      if (references_.rows() > 0)
        filter.filter_channels<float>(
            std::get<nisica::Matrix<float>>(references_.values).middleCols(first, length), skip);
    }
  }

  void load_model() {
    model_ = nisica::load_model<S>(options_.model_path);
    check_input(model_.inputs() == recording_.rows(), "--model: the model's ", model_.inputs(),
                " channels must equal the recording's ", recording_.rows(),
                "; select them with --channels");
    check_model_channels(options_.model_path, recording_.channels);
    nisica::Vector<double> factors =
        find_model_unit_factors(options_.model_path, recording_.channels);
    const bool has_units = (factors.array() > 0).all();
    factors = (factors.array() > 0).select(factors, 1);
    model_ = {
        nisica::detail::scale_columns(model_.unmixing(), factors),
        nisica::detail::scale_rows(nisica::Vector<double>(factors.cwiseInverse()), model_.mixing()),
        model_.mean().cwiseQuotient(factors.cast<S>())};
    if (!factors.isOnes(0))
      progress_.log_step(
          recording_.notes.emplace_back("The model was converted to the recording's units."));
    if (!has_units && !is_audio_input(options_)) check_model_scale();
    filter_signals();
  }

  /// A model's sources had a deviation of 1, and the next metric prefix is a factor of 1,000 away.
  void check_model_scale() {
    constexpr double max_factor = 100;
    const std::vector<Index> indices = select_included_samples(is_excluded_, 10'000);
    const nisica::Matrix<T> samples = copy_columns(indices);
    const nisica::Matrix<T> sources = Fits<T>::compute_sources(
        model_, {samples.data(), samples.rows(), samples.cols()}, options_.thread_count);
    const auto find_median = [](std::vector<double> values) {
      std::ranges::sort(values);
      return values[values.size() / 2];
    };
    // Medians, so that no outlier counts.
    std::vector<double> deviations(static_cast<std::size_t>(sources.rows()));
    for (Index row = 0; row < sources.rows(); ++row) {
      std::vector<double> values(indices.size());
      for (Index t = 0; double& value : values) value = std::real(sources(row, t++));
      const double center = find_median(values);
      for (double& value : values) value = std::abs(value - center);
      deviations[row] = find_median(std::move(values));
    }
    const double median = find_median(deviations);
    check_input(median == 0 || (median < max_factor && median > 1 / max_factor),
                "--model: the sources' deviation, ", median, ", must be within a factor of ",
                max_factor,
                " of the model's, 1; if the units differ, state them in both runs with --unit");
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

  void fit_model() {
    FitSettings settings{options_.method,
                         options_.lag_count,
                         {.components = options_.component_count,
                          .seed = options_.seed,
                          .threads = options_.thread_count,
                          .skip = is_excluded_,
                          .epsilon = options_.precision}};
    settings.ica.exclude_outliers = !options_.keeps_outliers;
    const Index epoch_length = recording_.get_epoch_length();
    for (Index index = epoch_length; index < recording_.cols(); index += epoch_length) {
      if (options_.method == "sobi") settings.ica.skip[index] = true;
    }
    if (std::ranges::count(settings.ica.skip, true) == 0) settings.ica.skip.clear();

    std::optional<nisica::IcaReport> unfiltered_report;
    nisica::Vector<S> unfiltered_mean;
    if (options_.high_pass_frequency > 0) {
      unfiltered_report = probe_unfiltered_signals(settings.ica);
      if (!unfiltered_report->left_out.empty()) {
        settings.ica.skip.resize(is_excluded_.size());
        for (const Index index : unfiltered_report->left_out)
          is_excluded_[index] = settings.ica.skip[index] = true;
      }
      unfiltered_mean = compute_checked_mean();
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
    std::vector<Index>& outliers = fit.report.left_out;
    outliers.insert(outliers.end(), filled_samples_.begin(), filled_samples_.end());
    if (unfiltered_report) {
      fit.report.rank = std::min(fit.report.rank, unfiltered_report->rank);
      outliers.insert(outliers.end(), unfiltered_report->left_out.begin(),
                      unfiltered_report->left_out.end());
      model_ = nisica::LinearMap<S>(model_.unmixing(), model_.mixing(), unfiltered_mean);
    }
    std::ranges::sort(outliers);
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
        report, static_cast<double>(recording_.cols()) / recording_.sample_rate);
    if (reason.empty() || options_.method != "default" || options_.has_ica_options ||
        !is_audio_input(options_))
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
      const auto estimate = [&](Index size) {
        return Fits<T>::estimate_stability(model_, get_signals(), indices, settings,
                                           static_cast<int>(options_.stability_run_count), size);
      };
      result_.restart_stability = estimate(0);
      result_.stability = estimate(block_size);
      result_.stability_description = concatenate_text(
          "Stability is the agreement, up to 1, of a source with ", options_.stability_run_count,
          " refits from new starts: on the same ", example::format_count(sample_count),
          " samples, and on bootstrap resamples of them in blocks of ",
          example::format_count(block_size), ". Above 0.9 a source is reproducible.");
    } catch (const nisica::InvalidInput& error) {
      // A resample of a short recording can be too short to fit. The fit itself is still valid.
      result_.stability_description =
          concatenate_text("Stability could not be estimated: ", error.what(), '.');
      progress_.log_step(result_.stability_description);
    }
  }

  /// Takes ownership, so that the sources are freed before the cleaned signals are allocated.
  void write_sources(nisica::Matrix<T>&& source_matrix) const {
    const nisica::Matrix<T> sources = std::move(source_matrix);
    write_npy(output_.get_staging_path("sources.npy"), sources, recording_);
    if constexpr (nisica::RealScalar<T>) {
      if (is_audio_input(options_))
        result_.spectrograms = write_audio_sources(sources, recording_, output_);
    }
  }

  /// Removing a source would spread one channel's invalid value over all channels, so such samples
  /// are copied.
  void write_cleaned_signals() {
    nisica::Matrix<T> cleaned = Fits<T>::remove_sources(
        model_, get_signals(), options_.removed_components, options_.thread_count);
    for (Index sample = 0; sample < cleaned.cols(); ++sample) {
      if (is_copied_[sample]) cleaned.col(sample) = get_values().col(sample);
    }
    result_.cleaned_signals = make_excerpt(cleaned);
    recording_.values = std::move(cleaned);
    write_cleaned_files(recording_, options_, output_);
  }

  Separation& result_;
  Recording& recording_;
  Recording references_;
  const Options& options_;
  const example::OutputDirectory& output_;
  example::ProgressLog& progress_;
  /// The samples that are skipped, missing or filled, and after the fit also the outliers.
  std::vector<bool> is_excluded_;
  /// The samples that --remove leaves unchanged: those that are skipped, missing or filled.
  std::vector<bool> is_copied_;
  /// Those with a fill value that the fit excludes for that reason.
  std::vector<Index> filled_samples_;
  nisica::LinearMap<S> model_;
};

} // namespace

void check_removed_components(const Options& options, Index source_count) {
  for (const Index component : options.removed_components) {
    check_input(component >= 0 && component < source_count, "--remove: component ", component,
                " must be between 0 and ", source_count - 1);
  }
}

Separation separate_recording(const Options& options, const example::OutputDirectory& output,
                              example::ProgressLog& progress) {
  Separation result{.recording = load_recording(options)};
  Recording& recording = result.recording;
  Recording references = copy_reference_channels(recording);
  select_channels(recording, options.channel_list);
  if (!options.plot_start.empty()) {
    result.first_plotted_sample = parse_sample_index(recording, options.plot_start, "--start");
    check_input(result.first_plotted_sample >= 0 &&
                    result.first_plotted_sample + 1 < recording.cols(),
                "--start: '", options.plot_start,
                "' must be a sample index or a time such as 20s, before the last of the ",
                recording.cols(), " samples");
  }
  check_removed_components(options, options.component_count > 0 ? options.component_count
                                                                : recording.rows());
  progress.log_step(example::format_count(recording.rows()) + " channels of " +
                    example::format_count(recording.cols()) + " samples");
  for (const std::string& note : recording.notes) progress.log_step(note);
  if (options.high_pass_frequency > 0) {
    check_input(recording.sample_rate > 0, "--high-pass requires --rate, since the file has none");
    check_input(options.high_pass_frequency < recording.sample_rate / 2,
                "--high-pass = ", options.high_pass_frequency,
                " must be below half the sample rate, ", recording.sample_rate / 2, " Hz");
  }
  std::visit(
      [&]<class T>(const nisica::Matrix<T>& /*values*/) {
        Separator<T>(result, std::move(references), options, output, progress).run_steps();
      },
      recording.values);
  return result;
}

} // namespace separate
