#include "page.hpp"

#include "figures.hpp"
#include "files.hpp"
#include "results.hpp"
#include "scalp_maps.hpp"

#include <common/fit_status.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace separate {
namespace {

using namespace example;

constexpr Index max_source_figure_count = 256;

/// Joins the first 50 of `items`, each formatted by `format_item`.
template <class Item, class Format>
std::string format_abridged_list(const std::vector<Item>& items, const Format& format_item) {
  std::vector<std::string> texts(std::min<std::size_t>(items.size(), 50));
  std::transform(items.begin(), items.begin() + std::ssize(texts), texts.begin(), format_item);
  if (texts.size() < items.size())
    texts.push_back("… (" + format_count(std::ssize(items)) + " in all)");
  return join_strings(texts);
}

std::string format_indices(const std::vector<Index>& indices) {
  return format_abridged_list(indices, [](Index index) { return std::to_string(index); });
}

std::string describe_recording(const Recording& recording) {
  std::string text = format_count(recording.rows()) + " channels of " +
                     format_count(recording.cols()) + " samples";
  if (recording.sample_rate > 0) {
    text += ": " + format_general(double(recording.cols()) / recording.sample_rate, 4) + " s at " +
            format_general(recording.sample_rate) + " Hz";
  }
  return replace_invalid_utf8(text + ". " + join_strings(recording.notes, " "));
}

std::string describe_rank(const Separation& separation, const Options& options) {
  const nisica::IcaReport& report = *separation.report;
  const Index deficit = separation.recording.rows() - report.rank;
  const std::string noise = options.precision > 0
                                ? "the noise of --precision " + format_general(options.precision)
                                : "the rounding noise of the stored values";
  std::string text = "The rank is " + format_count(report.rank);
  text += deficit == 0 ? ", the channel count: every combination of channels exceeds " + noise + "."
                       : concatenate_text(", since ", deficit,
                                          deficit == 1 ? " combination of channels is"
                                                       : " combinations of channels are",
                                          " within ", noise,
                                          ". An average reference, or a constant, duplicated or "
                                          "interpolated channel, has this effect.");
  if (report.rank_is_uncertain)
    text += " One combination is close to that noise; --precision or --components decides it.";
  if (separation.mixing.cols() < report.rank)
    text += concatenate_text(" The fit uses the ", separation.mixing.cols(),
                             " largest principal components.");
  return text;
}

std::string describe_excluded_samples(const Separation& separation) {
  std::vector<std::string> sentences;
  if (!separation.skipped_ranges.empty()) {
    const auto format_range = [](SampleRange range) {
      return concatenate_text(range.begin, " to ", range.end - 1);
    };
    sentences.push_back("--skip excluded samples " +
                        format_abridged_list(separation.skipped_ranges, format_range) + '.');
  }
  if (separation.report && !separation.report->left_out.empty()) {
    sentences.push_back("These samples were excluded from the fit as outliers, since they hold a "
                        "fill value, or dominate "
                        "a combination of channels without belonging to one source: " +
                        format_indices(separation.report->left_out) + '.');
  }
  if (sentences.empty()) return "No sample was excluded.";
  return join_strings(sentences, " ") + " The traces and the output files include them.";
}

/// Adds nothing if the report shows neither a violation of the model nor a large error.
void add_interference_paragraph(Page& page, const nisica::IcaReport& report) {
  std::vector<std::string> sentences;
  if (report.model_violation != nisica::ModelViolation::none)
    sentences.emplace_back(describe_violation(report.model_violation));
  if (const std::vector<Index> sources = report.list_unseparated_components(); !sources.empty()) {
    sentences.push_back(
        "These sources may not be separated, since their estimated interference is above " +
        format_fixed(20 * std::log10(nisica::max_separation_error), 0) +
        " dB: " + format_indices(sources) + '.');
  }
  if (!sentences.empty()) page.add_paragraph(join_strings(sentences, " "));
}

void add_fit_paragraphs(Page& page, const Separation& separation, const Options& options) {
  const nisica::IcaReport& report = *separation.report;
  page.add_paragraph(describe_rank(separation, options));
  page.add_paragraph("After " + format_count(report.iterations) + " iterations the gradient was " +
                     format_general(report.gradient_norm, 2) + " (" + format_fit_status(report) +
                     "). " + separation.stability_description);
  if (report.gaussian_components.size() >= 2) {
    page.add_paragraph("Sources " + format_indices(report.gaussian_components) +
                       " are not distinguishable from Gaussian with these samples, so they may be "
                       "mixtures of one another.");
  }
  if (!report.ambiguous_components.empty()) {
    page.add_paragraph("The method " + options.method + " cannot distinguish sources " +
                       format_indices(report.ambiguous_components) + " from one another.");
  }
}

/// The strongest correlation of `source` with an EOG channel, or else with an ECG channel, and that
/// channel's name. Empty if there is no such channel.
std::string format_reference_correlation(const Separation& separation, Index source, bool is_eog) {
  std::string text;
  double largest = -1;
  for (Index index = 0; const Channel& channel : separation.reference_channels) {
    const double correlation = separation.reference_correlations(source, index++);
    if ((to_lowercase(channel.name).find("eog") != std::string::npos) != is_eog ||
        std::abs(correlation) <= largest)
      continue;
    largest = std::abs(correlation);
    text = format_fixed(correlation, 2) + " (" + replace_invalid_utf8(channel.name) + ')';
  }
  return text;
}

Table make_source_table(const Separation& separation, const Options& options,
                        const std::vector<std::string>& channel_labels) {
  Table table{separation.spectrograms.empty()
                  ? "Blinks and heartbeats are brief and one-sided, so their skewness and kurtosis "
                    "are far from 0."
                  : "Speech has pauses, so its kurtosis is far above 0.",
              {"Source", "Variance (%)", "Stability: restarts", "Stability: resamples",
               "Interference (dB)", "Strongest channels", "Skewness", "Excess kurtosis",
               "Looks Gaussian", "Removed"}};
  const bool has_errors = separation.report && separation.report->separation_errors.size() > 1;
  // SOBI separates Gaussian sources, and so does not test for them.
  const bool has_gaussianity =
      separation.report && separation.report->is_tested && options.method != "sobi";
  for (Index source = 0; source < separation.mixing.cols(); ++source) {
    const auto format_membership = [&](const std::vector<Index>& indices) {
      return std::ranges::count(indices, source) > 0 ? "yes" : "";
    };
    table.rows.push_back(
        {std::to_string(source), format_general(100 * separation.explained_variance(source), 3),
         separation.restart_stability.size() > 0
             ? format_fixed(separation.restart_stability(source), 2)
             : "–",
         separation.stability.size() > 0 ? format_fixed(separation.stability(source), 2) : "–",
         has_errors ? format_fixed(20 * std::log10(separation.report->separation_errors(source)), 0)
                    : "–",
         format_strongest_channels(separation, source, channel_labels),
         format_fixed(separation.summaries[source].skewness, 1),
         format_fixed(separation.summaries[source].excess_kurtosis, 1),
         has_gaussianity ? format_membership(separation.report->gaussian_components) : "–",
         format_membership(options.removed_components)});
  }
  for (const bool is_eog : {true, false}) {
    if (format_reference_correlation(separation, 0, is_eog).empty()) continue;
    table.header.emplace_back(is_eog ? "Correlation with EOG" : "Correlation with ECG");
    for (Index source = 0; std::vector<std::string> & row : table.rows)
      row.push_back(format_reference_correlation(separation, source++, is_eog));
  }
  return table;
}

void add_convolutive_sections(Page& page, const Separation& separation, const Options& options) {
  const ConvolutiveFit& fit = *separation.convolutive_fit;
  if (!fit.reason.empty())
    page.add_paragraph("The default method chose independent vector analysis, since " + fit.reason +
                       '.');
  constexpr double min_frame_duration = 0.1; // in seconds; a room's reflections last longer
  if (static_cast<double>(fit.frame_length) <
      min_frame_duration * separation.recording.sample_rate) {
    page.add_paragraph(
        "The frames are shorter than 0.1 s, so in a reverberant room the sources may not be "
        "separated. A longer recording, or fewer --components, allows longer frames.");
  }
  page.add_paragraph(describe_recording(separation.recording));
  if (!separation.skipped_ranges.empty()) page.add_paragraph(describe_excluded_samples(separation));
  page.add_paragraph("Each frequency has its own filters, in frames of " +
                     format_count(fit.frame_length) +
                     " samples. The sources are as they sound in the first channel that is within "
                     "20 dB of the loudest.");
  Table table{"Each source's power, relative to that channel's.",
              {"Source", "Power (%)", "Removed"}};
  for (Index source = 0; source < separation.explained_variance.size(); ++source) {
    table.rows.push_back({std::to_string(source),
                          format_general(100 * separation.explained_variance(source), 3),
                          std::ranges::count(options.removed_components, source) > 0 ? "yes" : ""});
  }
  page.add_table(table);
  add_audio_section(page, separation.spectrograms, options);
}

void add_instantaneous_sections(Page& page, const Separation& separation, const Options& options,
                                const OutputDirectory& output) {
  const Recording& recording = separation.recording;
  const Index source_count = separation.mixing.cols();
  const TraceRows channel_rows{"Channel", get_channel_labels(recording.channels)};
  const TraceRows source_rows{"Source", get_channel_labels(std::vector<Channel>(source_count))};

  std::vector<std::string> captions;
  captions.reserve(static_cast<std::size_t>(source_count));
  for (Index source = 0; source < std::min(source_count, max_source_figure_count); ++source)
    captions.push_back(concatenate_text(
        source, ": ", format_general(100 * separation.explained_variance(source), 2), '%'));
  add_scalp_maps(page, separation, captions, output);
  if (separation.report) add_interference_paragraph(page, *separation.report);
  page.add_paragraph(describe_recording(recording));
  page.add_paragraph(describe_excluded_samples(separation));
  if (options.high_pass_frequency > 0) {
    page.add_paragraph("The sources on this page are those of the signals above " +
                       format_general(options.high_pass_frequency) +
                       " Hz. The output files are not filtered.");
  }
  if (separation.report) add_fit_paragraphs(page, separation, options);
  add_audio_section(page, separation.spectrograms, options);

  page.add_heading("Sources");
  page.add_table(make_source_table(separation, options, channel_rows.labels));
  page.add_figure(make_trace_figure("sources", source_rows, "The sources, each scaled to its peak.",
                                    separation.sources, separation));
  if (separation.is_complex) page.add_figure(make_complex_plane_figure(separation.sources));

  page.add_heading("Each source");
  page.add_paragraph(concatenate_text(
      "The envelope of the whole time course, in standard deviations (SD) of the fitted data; the "
      "mixing weight in each channel; the spectrum; and the histogram, with a fitted log-spline "
      "density as a line.",
      separation.is_complex ? " The envelope and the histogram show the real part." : "",
      source_count > max_source_figure_count
          ? concatenate_text(" Only the first ", max_source_figure_count, " sources are shown.")
          : ""));
  for (Index source = 0; source < std::min(source_count, max_source_figure_count); ++source)
    page.add_figure(make_source_figure(separation, source, channel_rows.labels));

  page.add_heading("Signals");
  page.add_figure(make_trace_figure("signals", channel_rows,
                                    "The signals as given, each centered and scaled to its peak.",
                                    separation.signals, separation));
  if (!options.removed_components.empty()) {
    page.add_figure(make_cleaning_figure(
        channel_rows,
        "The signals before and after removing sources " +
            format_indices(options.removed_components) +
            ". Samples that are skipped, or have a missing or fill value, are unchanged.",
        separation));
  }
}

} // namespace

void write_page(const Separation& separation, const Options& options,
                const OutputDirectory& output) {
  Page page(output, "Independent sources of " + options.input_path.filename().string());
  if (separation.convolutive_fit) {
    add_convolutive_sections(page, separation, options);
  } else {
    add_instantaneous_sections(page, separation, options, output);
  }
  FileNames data_files = list_data_files(options);
  std::erase_if(data_files,
                [&](const std::string& name) { return !exists(output.get_staging_path(name)); });
  const bool is_audio = is_audio_input(options);
  page.add_settings(
      {{"Signals", options.input_path.string()},
       options.model_path.empty()
           ? Setting{"Method", separation.convolutive_fit ? "iva" : options.method}
           : Setting{"Model", options.model_path},
       {"Seed", std::to_string(options.seed)},
       {"Output files", join_strings({data_files.begin(), data_files.end()}) +
                            (is_audio ? ", and source_K.wav for each source K" : "")}});
  page.write_files(make_results_json(separation, options));
}

} // namespace separate
