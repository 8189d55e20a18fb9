#include "figures.hpp"

#include "results.hpp"

#include <common/format.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace separate {

using namespace example;

namespace {

constexpr Index max_trace_count = 64;

const char* get_time_label(double sample_rate) {
  return sample_rate > 0 ? "Time (s)" : "Time (samples)";
}

/// Truncates `label` to about 12 characters.
std::string truncate_label(const std::string& label) {
  std::size_t size = 12;
  while (size < label.size() && (label[size] & 0xC0) == 0x80) ++size; // a UTF-8 continuation byte
  return size + 1 < label.size() ? label.substr(0, size) + "…" : label;
}

/// gnuplot reads a tick label as a printf format, so each percent sign is doubled.
std::string make_tick_label(const std::string& label) {
  std::string format;
  for (const char character : truncate_label(label))
    format.append(character == '%' ? 2 : 1, character);
  return format;
}

/// Skipped samples may be NaN.
nisica::Complex compute_finite_mean(const Excerpt& excerpt, Index row) {
  nisica::Complex sum = 0;
  double count = 0;
  for (const nisica::Complex value : excerpt.row(row)) {
    if (!std::isfinite(std::abs(value))) continue;
    sum += value;
    ++count;
  }
  return sum / std::max(count, 1.0);
}

double find_peak_magnitude(const Eigen::ArrayXcd& values) {
  double peak_magnitude = 0;
  for (const nisica::Complex value : values) {
    if (std::isfinite(std::abs(value))) peak_magnitude = std::max(peak_magnitude, std::abs(value));
  }
  return peak_magnitude;
}

/// Returns a tick step of 1, 2 or 5 times a power of 10, which divides `range` into 2 to 5 parts.
double select_tick_step(double range) {
  if (!(range > 0)) return 1;
  const double power = std::pow(10, std::floor(std::log10(range / 2)));
  return power * (range >= 10 * power ? 5 : range >= 4 * power ? 2 : 1);
}

Plot make_envelope_plot(const Curve& envelope, const Recording& recording) {
  const double rate = recording.sample_rate > 0 ? recording.sample_rate : 1;
  const double duration = static_cast<double>(recording.cols()) / rate;
  return {.x = {.label = get_time_label(recording.sample_rate),
                .min = 0,
                .max = duration,
                .tick_step = select_tick_step(duration / 1.5)},
          .y = {.label = "Envelope (SD)",
                .tick_step =
                    select_tick_step(2 * find_peak_magnitude(envelope.y.cast<nisica::Complex>()))},
          .series = {{"", envelope.x / rate, envelope.y, Style::trace, Color::blue}}};
}

/// Labels the channels of the largest weights first, as far as the labels do not overlap.
Plot make_weight_plot(const Separation& separation, Index source,
                      const std::vector<std::string>& channel_labels) {
  constexpr double axis_character_count = 42;
  const std::vector<Channel>& channels = separation.recording.channels;
  std::vector<std::string> tick_labels(channels.size());
  std::vector<Index> labeled_channels;
  for (const Index channel : sort_channels_by_weight(separation, source)) {
    const std::string label = make_tick_label(channel_labels[channel]);
    const auto overlaps = [&](Index other) {
      return axis_character_count * double(std::abs(channel - other)) / double(channels.size()) <
             double(label.size() + tick_labels[other].size()) / 2 + 0.5;
    };
    if (std::ranges::any_of(labeled_channels, overlaps)) continue;
    tick_labels[channel] = label;
    labeled_channels.push_back(channel);
  }
  const std::string& unit = channels.front().unit;
  const bool has_unit =
      !unit.empty() && std::ranges::count(channels, unit, &Channel::unit) == std::ssize(channels);
  const Values weights = separation.is_complex ? Values(separation.mixing.col(source).cwiseAbs())
                                               : Values(separation.mixing.col(source).real());
  return {.x = {.label = "Channel", .categories = tick_labels},
          .y = {.label = std::string(separation.is_complex ? "|Weight|" : "Weight") +
                         (has_unit ? " (" + replace_invalid_utf8(unit) + ')' : ""),
                .tick_step = select_tick_step(std::max(weights.maxCoeff(), 0.0) -
                                              std::min(weights.minCoeff(), 0.0))},
          .series = {{"", {}, weights, Style::bars, Color::blue}}};
}

Plot make_spectrum_plot(const Curve& spectrum, double sample_rate, bool is_complex) {
  const double rate = sample_rate > 0 ? sample_rate : 1;
  const Values decibels =
      spectrum.y.unaryExpr([&](double power) { return 10 * std::log10(power / rate + 1e-30); });
  return {.x = {.label = sample_rate > 0 ? "Frequency (Hz)" : "Frequency (cycles per sample)",
                .min = spectrum.x(0) * rate,
                .max = rate / 2,
                .is_logarithmic = !is_complex},
          .y = {.label = "Power (dB)",
                .tick_step = select_tick_step(decibels.maxCoeff() - decibels.minCoeff())},
          .series = {{"", spectrum.x * rate, decibels, Style::trace, Color::blue}}};
}

/// The logarithmic axis shows the tails, which distinguish an artifact.
Plot make_histogram_plot(const SourceSummary& summary) {
  const Curve& histogram = summary.histogram;
  double min_density = histogram.y.maxCoeff();
  for (const double density : histogram.y) {
    if (density > 0) min_density = std::min(min_density, density);
  }
  const double axis_minimum = std::pow(10, std::floor(std::log10(min_density / 2)));
  Plot plot{.x = {.label = "Value (SD)"},
            .y = {.label = "Density",
                  .min = axis_minimum,
                  .max = 2 * histogram.y.maxCoeff(),
                  .is_logarithmic = true,
                  .tick_step = min_density < histogram.y.maxCoeff() / 100 ? 100 : 10},
            .series = {{"", histogram.x, histogram.y.cwiseMax(axis_minimum), Style::histogram,
                        Color::sky}}};
  if (summary.marginal_density.size() > 0) {
    plot.series.push_back({"", histogram.x, summary.marginal_density.cwiseMax(axis_minimum / 10),
                           Style::line, Color::vermilion});
  }
  return plot;
}

/// Traces that are drawn on the same rows.
struct TraceLayer {
  std::string name;
  /// One column per row of the plot, in units of the distance between rows.
  Eigen::ArrayXXd values;
  Color color;
};

Figure make_layered_figure(const std::string& name, const TraceRows& rows,
                           const std::string& caption, const std::vector<TraceLayer>& layers,
                           const Separation& separation) {
  const Index row_count = layers[0].values.cols();
  const Index first = separation.first_plotted_sample;
  const Index last = first + layers[0].values.rows() - 1;
  const double rate = separation.recording.sample_rate;
  const Values time =
      Values::LinSpaced(last - first + 1, double(first), double(last)) / (rate > 0 ? rate : 1);
  Plot plot{.x = {.label = get_time_label(rate), .min = time(0), .max = time.maxCoeff()},
            .y = {.label = rows.title},
            .legend_position = "above right"};
  for (Index row = row_count - 1; row >= 0; --row)
    plot.y.categories.push_back(make_tick_label(rows.labels[row]));
  for (const TraceLayer& layer : layers) {
    for (Index row = 0; row < row_count; ++row)
      plot.series.push_back({row == 0 ? layer.name : "", time,
                             double(row_count - 1 - row) + layer.values.col(row), Style::trace,
                             layer.color});
  }
  const std::string range_description =
      " Samples " + format_count(first) + " to " + format_count(last) +
      (row_count < std::ssize(rows.labels) ? " of the first " + format_count(row_count) + " rows."
                                           : ".");
  return {.name = name,
          .caption = caption + range_description,
          .panels = {plot},
          .row_height = 100 + row_count * (row_count > 16 ? 36 : 64)};
}

} // namespace

Figure make_trace_figure(const std::string& name, const TraceRows& rows, const std::string& caption,
                         const Excerpt& excerpt, const Separation& separation) {
  Eigen::ArrayXXcd traces(excerpt.cols(), std::min(excerpt.rows(), max_trace_count));
  for (Index row = 0; row < traces.cols(); ++row) {
    const Eigen::ArrayXcd trace =
        excerpt.row(row).transpose().array() - compute_finite_mean(excerpt, row);
    const double peak_magnitude = find_peak_magnitude(trace);
    traces.col(row) = trace * (peak_magnitude > 0 ? 0.48 / peak_magnitude : 0);
  }
  std::vector<TraceLayer> layers{
      {separation.is_complex ? "Real part" : "", traces.real(), Color::blue}};
  if (separation.is_complex) layers.push_back({"Imaginary part", traces.imag(), Color::orange});
  return make_layered_figure(name, rows, caption, layers, separation);
}

Figure make_cleaning_figure(const TraceRows& rows, const std::string& caption,
                            const Separation& separation) {
  constexpr double max_excursion = 2; // in rows; a fill value would hide all others
  const std::vector<Channel>& channels = separation.recording.channels;
  const Index row_count = std::min(separation.signals.rows(), max_trace_count);
  std::vector<TraceLayer> layers{
      {"Before", separation.signals.topRows(row_count).transpose().real(), Color::orange},
      {"After", separation.cleaned_signals.topRows(row_count).transpose().real(), Color::blue}};
  std::map<std::string, std::vector<Index>> unit_rows;
  for (Index row = 0; row < row_count; ++row) unit_rows[channels[row].unit].push_back(row);
  std::vector<std::string> spacings;
  for (const auto& [unit, members] : unit_rows) {
    // Medians, so that neither an artifact nor a fill value sets the scale.
    std::vector<double> ranges;
    for (const Index row : members) {
      std::vector<double> values(layers[0].values.col(row).begin(),
                                 layers[0].values.col(row).end());
      std::erase_if(values, [](double value) { return !std::isfinite(value); });
      if (values.empty()) continue;
      std::ranges::sort(values);
      ranges.push_back(values[9 * values.size() / 10] - values[values.size() / 10]);
      for (TraceLayer& layer : layers) layer.values.col(row) -= values[values.size() / 2];
    }
    std::ranges::sort(ranges);
    const double spacing = select_tick_step(ranges.empty() ? 0 : 8 * ranges[ranges.size() / 2]);
    spacings.push_back(format_general(spacing) +
                       (unit.empty() ? "" : ' ' + replace_invalid_utf8(unit)));
    for (TraceLayer& layer : layers) {
      for (const Index row : members) {
        for (double& value : layer.values.col(row))
          value = std::clamp(value / spacing, -max_excursion, max_excursion);
      }
    }
  }
  return make_layered_figure(
      "cleaned", {rows.title + " (rows are " + join_strings(spacings) + " apart)", rows.labels},
      caption + (separation.is_complex ? " These are the real parts." : ""), layers, separation);
}

Figure make_complex_plane_figure(const Excerpt& sources) {
  Figure figure{.name = "complex_plane", .column_count = 4, .row_height = 240};
  for (Index row = 0; row < std::min<Index>(sources.rows(), 16); ++row) {
    const double axis_limit = 1.1 * find_peak_magnitude(sources.row(row)) + 0.1;
    const auto make_axis = [&](const char* label) {
      return Axis{.label = label,
                  .min = -axis_limit,
                  .max = axis_limit,
                  .tick_step = std::ceil(axis_limit / 2)};
    };
    figure.panels.push_back(
        {.title = "Source " + std::to_string(row),
         .x = make_axis("Real part"),
         .y = make_axis("Imaginary part"),
         .series = {{"", sources.row(row).real(), sources.row(row).imag(), Style::dots}},
         .has_equal_scales = true});
  }
  figure.caption = "The same samples of the first " + std::to_string(figure.panels.size()) +
                   " sources in the complex plane, in standard deviations.";
  return figure;
}

Figure make_source_figure(const Separation& separation, Index source,
                          const std::vector<std::string>& channel_labels) {
  const SourceSummary& summary = separation.summaries[source];
  Figure figure{.name = concatenate_text("source_", source),
                .caption = concatenate_text("Source ", source, '.'),
                .panels = {make_envelope_plot(summary.envelope, separation.recording),
                           make_weight_plot(separation, source, channel_labels),
                           make_histogram_plot(summary)},
                .column_count = 2,
                .row_height = 220};
  if (summary.spectrum.x.size() > 0) {
    figure.panels.insert(figure.panels.begin() + 2,
                         make_spectrum_plot(summary.spectrum, separation.recording.sample_rate,
                                            separation.is_complex));
  }
  figure.panels[0].title = concatenate_text(
      "Source ", source, ": ", format_general(100 * separation.explained_variance(source), 3),
      "% of variance",
      separation.stability.size() > 0
          ? ", stability " + format_fixed(separation.stability(source), 2)
          : "");
  figure.panels[1].title =
      "Strongest in " + format_strongest_channels(separation, source, channel_labels);
  return figure;
}

std::vector<Index> sort_channels_by_weight(const Separation& separation, Index source) {
  std::vector<Index> channels(separation.recording.channels.size());
  std::iota(channels.begin(), channels.end(), Index{0});
  std::ranges::sort(channels, {}, [&](Index channel) {
    return std::pair(-std::abs(separation.mixing(channel, source)), channel);
  });
  return channels;
}

std::string format_strongest_channels(const Separation& separation, Index source,
                                      const std::vector<std::string>& channel_labels) {
  std::vector<std::string> labels;
  for (const Index channel : sort_channels_by_weight(separation, source)) {
    if (labels.size() < 3) labels.push_back(truncate_label(channel_labels[channel]));
  }
  return join_strings(labels);
}

} // namespace separate
