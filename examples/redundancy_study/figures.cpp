#include "figures.hpp"

#include "published.hpp"

#include <algorithm>
#include <cmath>

namespace redundancy {

using example::Color;
using example::Figure;
using example::Mosaic;
using example::Plot;
using example::Series;
using example::Style;

constexpr const char* reduction_label = "Reduction (bits per component)";

void add_bases(example::Page& page, const Analyses& analyses, const Options& options) {
  page.add_paragraph(
      "Figure 1. Basis functions of the AC components, each scaled to its own largest magnitude, "
      "with zero as mid-gray. In whitened space they are multiplied by the covariance's inverse "
      "square root. PCA and ICA are ordered by explained variance.");
  for (const Analysis& analysis : analyses) {
    const auto add_mosaics = [&](const std::string& space, const std::vector<NamedPatches>& bases) {
      for (const auto& [name, patches] : bases) {
        page.add_mosaic(
            Mosaic{.name = "figure1-" + analysis.get_key() + '-' + space + '-' + name,
                   .caption = analysis.get_title() + ": " + name + " in " + space + " space.",
                   .patches = patches,
                   .height = options.patch_size,
                   .max_width = 312});
      }
    };
    add_mosaics("pixel", analysis.figure_data.pixel_bases);
    add_mosaics("whitened", analysis.figure_data.whitened_bases);
  }
}

void add_reduction_figure(example::Page& page, const Analyses& analyses, const Options& options) {
  const auto make_panel = [&](const Analysis& analysis) {
    const auto get_entropies = [&](const std::string& name) {
      return analysis[options.estimator + '/' + name + "/entropy"];
    };
    const std::vector<std::string> names{"DCS", "RND", "SYM", "PCA", "ICA", "RF"};
    Series bars{.y = Values(names.size()), .style = Style::bars};
    Values standard_deviations(names.size());
    for (Index k = 0; const std::string& name : names) {
      const RepeatStatistics reduction(get_entropies("PIX") - get_entropies(name));
      bars.y(k) = reduction.mean;
      standard_deviations(k++) = reduction.standard_deviation;
    }
    if (options.repeat_count > 1) bars.error = standard_deviations;
    const Series random_level{"", Values::LinSpaced(2, -1, double(names.size())),
                              Values::Constant(2, bars.y(1)), Style::dashed, Color::orange};
    return Plot{.x = {.label = "Representation", .categories = names},
                .y = {.label = reduction_label},
                .series = {bars, random_level}};
  };
  page.add_figure(
      {.name = "figure2-entropy",
       .caption = "Figure 2. The multi-information that each representation removes from the "
                  "pixels: the mean marginal entropy of PIX minus its own, at determinant one. For "
                  "RF the mean log-Jacobian is included. The dashed line is RND, which removes "
                  "only second-order correlations. Any error bars are standard deviations.",
       .panels = make_panels(analyses, make_panel)});
}

void add_patch_size_figure(example::Page& page, const Analyses& analyses) {
  const example::Axis side_axis{.label = "Side length of a patch (pixels)", .tick_step = 1};
  const auto make_reduction_panel = [&](const Analysis& analysis) {
    const PatchSizeSweep& sweep = analysis.sweep;
    return Plot{.x = side_axis,
                .y = {.label = reduction_label, .min = std::min(0.0, -sweep.random.maxCoeff())},
                .series = {{"RND", sweep.sides, -sweep.random, Style::line_points},
                           {"ICA", sweep.sides, -sweep.ica, Style::line_points}},
                .legend_position = "bottom right"};
  };
  const auto make_gain_panel = [&](const Analysis& analysis) {
    const PublishedValue published = published_values.at("entropy ICA gain (%)");
    const Values& sides = analysis.sweep.sides;
    const Values gains = analysis.sweep.compute_gain_percent();
    const Values published_gains =
        Values::Constant(sides.size(), analysis.is_gray ? published.gray : published.color);
    return Plot{.x = side_axis,
                .y = {.label = "ICA's gain over RND (%)", .min = std::min(0.0, gains.minCoeff())},
                .series = {{"This run", sides, gains, Style::line_points, Color::black},
                           {"Paper, 7 × 7", sides, published_gains, Style::dashed, Color::gray}},
                .legend_position = "bottom right"};
  };
  page.add_figure(
      {.name = "figure3-patch-size",
       .caption = "Figure 3. The multi-information that RND and ICA remove from the pixels, and "
                  "ICA's gain, against the patch size. One repeat at each size.",
       .panels = make_panels(analyses, make_reduction_panel, make_gain_panel),
       .column_count = std::ssize(analyses),
       .row_height = 300});
}

void add_shuffle_figure(example::Page& page, const Analyses& analyses) {
  const auto make_series = [](const std::string& name, const nisica::Histogram& histogram) {
    const auto densities = histogram.densities.array();
    return Series{name, histogram.centres, (densities > 0).select(densities, NAN)};
  };
  const auto make_panel = [&](const Analysis& analysis) {
    return Plot{.x = {.label = "RND coefficient (standard deviations)",
                      .min = -12,
                      .max = 12,
                      .tick_step = 4},
                .y = {.label = "Probability density", .is_logarithmic = true},
                .series = {make_series("Natural", analysis.figure_data.original),
                           make_series("Shuffled", analysis.figure_data.shuffled)}};
  };
  std::string caption = "Figure 4. All RND coefficients, before and after each ICA coefficient is "
                        "shuffled across the patches. Were the ICA coefficients independent, the "
                        "curves would agree. Entropy minus a Gaussian's, natural and shuffled:";
  for (const Analysis& analysis : analyses) {
    caption += ' ' + analysis.get_title() + ' ' +
               example::format_fixed(analysis["entropy_minus_gaussian/RND"].mean()) + " and " +
               example::format_fixed(analysis["entropy_minus_gaussian/shuffled"].mean()) + " bits.";
  }
  page.add_figure(Figure{
      .name = "figure4-shuffle", .caption = caption, .panels = make_panels(analyses, make_panel)});
}

void add_samples(example::Page& page, const Analyses& analyses, const Options& options) {
  for (const Analysis& analysis : analyses) {
    const std::vector<PatchQuantiles>& samples = analysis.figure_data.samples;
    // Every mosaic attains this magnitude, so after clipping they all have the same scale.
    double limit = 2 * std::sqrt(samples[0].contrasts.array().square().mean());
    for (const PatchQuantiles& sample : samples)
      limit = std::min(limit, sample.patches.cwiseAbs().maxCoeff());
    page.add_paragraph(
        "Figure 9, " + analysis.get_title() +
        ". Natural patches, and patches drawn from each fitted model, at 64 evenly spaced "
        "quantiles of contrast. DC is removed. All patches share one scale, which saturates at ±" +
        example::format_general(limit, 2) + " in log intensity.");
    for (const PatchQuantiles& sample : samples) {
      page.add_mosaic({.name = "figure9-" + analysis.get_key() + '-' + sample.name,
                       .caption = sample.name == "natural" ? "Natural patches."
                                                           : "The " + sample.name + " model.",
                       .patches = sample.patches.cwiseMax(-limit).cwiseMin(limit),
                       .height = options.patch_size,
                       .has_common_scale = true,
                       .max_width = 312});
    }
  }

  const auto make_contrast_panel = [](const Analysis& analysis) {
    Plot plot{.x = {.label = "Percentile", .min = 0, .max = 100, .tick_step = 25},
              .y = {.label = "RMS contrast (log intensity)", .is_logarithmic = true},
              .legend_position = "bottom right"};
    for (const PatchQuantiles& sample : analysis.figure_data.samples) {
      const Index count = sample.contrasts.size();
      const bool is_natural = sample.name == "natural";
      plot.series.push_back({is_natural ? "Natural" : sample.name,
                             Values::LinSpaced(count, 50 / double(count), 100 - 50 / double(count)),
                             sample.contrasts, is_natural ? Style::points : Style::line,
                             is_natural ? Color::black : Color::automatic});
    }
    return plot;
  };
  page.add_figure({.name = "figure9-contrast",
                   .caption = "Figure 9, continued. The contrast of each patch above.",
                   .panels = make_panels(analyses, make_contrast_panel)});
}

} // namespace redundancy
