#include "figures.hpp"

#include <nisica/core.hpp>
#include <nisica/measure.hpp>
#include <nisica/transform.hpp>

#include <array>

namespace redundancy {
namespace {

using example::Color;
using example::Plot;
using example::Series;
using example::Style;

const example::Axis resolution_axis{.label = "−log₂ of the bin width δ", .tick_step = 1};
const example::Axis rate_axis{.label = "Discrete entropy (bits per component)"};
const example::Axis error_axis{.label = "log₂ of the mean squared error"};
constexpr std::array code_colors{Color::blue, Color::orange, Color::green, Color::vermilion};

/// Returns one series per code. wICA is dashed, since it often coincides with wPCA.
template <class X, class Y>
std::vector<Series> make_code_series(const FigureData& figure_data, const X& x, const Y& y) {
  std::vector<Series> series;
  series.reserve(figure_data.codes.size());
  for (const CodingCurve& code : figure_data.codes) {
    series.push_back({code.name, x(code), y(code),
                      code.name == "wICA" ? Style::dashed : Style::line,
                      code_colors.at(series.size())});
  }
  return series;
}

/// Plots the samples and the boundaries of a code's quantization cells.
Plot make_cell_panel(const std::string& name, const LinearMap& code, const RealMatrix& x) {
  const auto point = nisica::rate_distortion(code, x, 0.01);
  Plot plot{.title = name + ": " + example::format_fixed(nisica::to_bits(point.rate()), 2) +
                     " bits, error " + example::format_general(point.distortion(), 3),
            .x = {.label = "x₁", .min = -5, .max = 5},
            .y = {.label = "x₂", .min = -5, .max = 5},
            .series = {{"", x.row(0).head(2000), x.row(1).head(2000), Style::dots, Color::gray}},
            .has_equal_scales = true};
  for (Index axis = 0; axis < 2; ++axis) {
    for (int boundary = -14; boundary < 14; ++boundary) {
      RealMatrix endpoints(2, 2);
      endpoints.row(axis).setConstant(boundary + 0.5);
      endpoints.row(1 - axis) << -30, 30;
      endpoints = code.inverse(endpoints);
      plot.series.push_back({"", endpoints.row(0), endpoints.row(1), Style::trace, Color::blue});
    }
  }
  return plot;
}

example::Figure make_cell_figure(const Options& options) {
  const LinearMap mixture(RealMatrix{{1.3, 0}, {1.1, 0.6}});
  const RealMatrix x = mixture.forward(nisica::Random(options.seed).gaussian(2, 50'000));
  const LinearMap white = nisica::whiten(x, {.threads = options.thread_count});
  return {.name = "figure6-cells",
          .caption = "Figure 6. The shape of the cells, for 50,000 samples of a Gaussian (2,000 "
                     "are shown). Both codes decorrelate it, with cells of equal area at δ = 0.01; "
                     "every hundredth boundary is drawn. Each title gives the rate per component "
                     "and the mean squared error, which for square cells is δ²/12 = 8.33e-06.",
          .panels = {make_cell_panel("Orthonormal", nisica::orthonormal_pca(white), x),
                     make_cell_panel(
                         "Oblique", nisica::at_unit_determinant(nisica::symmetric_whitening(white)),
                         x)},
          .row_height = 420};
}

/// Plots oPCA's discrete entropy H, its asymptote h − log₂ δ, and the convergence of H + log₂ δ to
/// the differential entropy h.
Plot make_asymptote_panel(const Analysis& analysis) {
  const FigureData& figure_data = analysis.figure_data;
  const Values resolutions = -figure_data.log2_widths;
  constexpr double legend_margin = 5;
  const CodingCurve& code = figure_data.codes.front();
  const Values entropy = Values::Constant(resolutions.size(), code.entropy);
  return {
      .title = ": " + code.name,
      .x = resolution_axis,
      .y = {.label = "Entropy (bits per component)",
            .max = figure_data.dc.rates.maxCoeff() + legend_margin},
      .series = {{"H", resolutions, code.rates, Style::line_points, Color::blue},
                 {"Asymptote", resolutions, entropy + resolutions, Style::trace, Color::black},
                 {"H + log₂ δ", resolutions, code.rates - resolutions, Style::dashed, Color::blue},
                 {"Intercept h", resolutions, entropy, Style::line, Color::gray},
                 {"H of DC", resolutions, figure_data.dc.rates, Style::line, Color::purple}},
      .legend_position = "top left Left reverse"};
}

/// Plots each code's discrete entropy minus oPCA's, and the asymptotes of those differences.
Plot make_entropy_difference_panel(const Analysis& analysis) {
  const FigureData& figure_data = analysis.figure_data;
  const Values resolutions = -figure_data.log2_widths;
  const CodingCurve& baseline = figure_data.codes.front();
  Plot plot{.title = ": all codes",
            .x = resolution_axis,
            .y = {.label = "H minus " + baseline.name + "'s (bits per component)"},
            .series = make_code_series(
                figure_data, [&](const CodingCurve&) { return Values(resolutions); },
                [&](const CodingCurve& code) -> Values { return code.rates - baseline.rates; }),
            .legend_position = "center right"};
  for (const CodingCurve& code : figure_data.codes) {
    const Values asymptote = Values::Constant(resolutions.size(), code.entropy - baseline.entropy);
    plot.series.insert(plot.series.begin(),
                       {"", resolutions, asymptote, Style::trace, Color::gray});
  }
  return plot;
}

} // namespace

void add_coding_figures(example::Page& page, const Analyses& analyses, const Options& options) {
  using example::Figure;
  const auto get_rates = [](const CodingCurve& code) { return code.rates; };
  const auto get_errors = [](const CodingCurve& code) { return code.log2_errors; };

  const auto make_rate_distortion_panel = [&](const Analysis& analysis) {
    return Plot{.x = error_axis,
                .y = rate_axis,
                .series = make_code_series(analysis.figure_data, get_errors, get_rates)};
  };
  page.add_figure(Figure{
      .name = "figure5-rate-distortion",
      .caption =
          "Figure 5. Rate against distortion for the AC part of the test set, with every "
          "coefficient rounded to the same width; lower is better. The error is in log intensity.",
      .panels = make_panels(analyses, make_rate_distortion_panel)});
  page.add_figure(make_cell_figure(options));

  page.add_figure(
      {.name = "figure7-entropy-by-width",
       .caption =
           "Figure 7. Discrete entropy H against the bin width. Top: for fine bins H follows the "
           "asymptote h − log₂ δ, whose intercept h is the differential entropy, until the bins "
           "outnumber the samples. Bottom: the differences between the codes, with their "
           "asymptotes in gray. DC is the same for all codes, and is not part of their mean.",
       .panels = make_panels(analyses, make_asymptote_panel, make_entropy_difference_panel),
       .column_count = std::ssize(analyses),
       .row_height = 380});

  const auto make_distortion_panel = [&](const Analysis& analysis) {
    const auto get_resolutions = [&](const CodingCurve&) -> Values {
      return -analysis.figure_data.log2_widths;
    };
    return Plot{.x = resolution_axis,
                .y = error_axis,
                .series = make_code_series(analysis.figure_data, get_resolutions, get_errors)};
  };
  page.add_figure(Figure{.name = "figure8-error-by-width",
                         .caption =
                             "Figure 8. Reconstruction error against the bin width. wPCA and wICA "
                             "differ by a rotation, so their cells have the same shape.",
                         .panels = make_panels(analyses, make_distortion_panel)});
}

} // namespace redundancy
