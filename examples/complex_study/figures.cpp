#include "figures.hpp"

#include <algorithm>
#include <utility>

namespace complex_study {
namespace {

using example::Color;
using example::Figure;
using example::Plot;
using example::Series;
using example::Style;
using example::Values;

Values sort_values(Values values) {
  std::sort(values.begin(), values.end());
  return values;
}

/// Returns one line for the control and one per kind of fit, with fixed colors.
template <class MakeLine>
std::vector<Series> make_model_lines(const Results& results, bool has_legend,
                                     const MakeLine& make_line) {
  std::vector<Series> lines;
  for (const auto& [index, color] : {std::pair{random_basis, Color::gray},
                                     {circular, Color::blue},
                                     {phase_model, Color::orange},
                                     {full_likelihood, Color::black},
                                     {subspaces, Color::purple}}) {
    if (!results.has_model(index)) continue;
    Series& line = lines.emplace_back(make_line(results.models[index]));
    line.name = has_legend ? results.models[index].name : "";
    line.color = color;
    line.style = index == random_basis ? Style::dashed : Style::line;
  }
  return lines;
}

/// Adds a mosaic of the pairs with the first `leading_count` of `ranks`.
void add_pair_mosaic(const std::string& name, const std::string& caption, const RealMatrix& pairs,
                     const std::vector<Index>& ranks, Index patch_size, example::Page& page) {
  const Index count = std::min(leading_count, Index{std::ssize(ranks)});
  page.add_mosaic({.name = name,
                   .caption = caption,
                   .patches = select_pairs(pairs, ranks).leftCols(2 * count),
                   .height = patch_size,
                   .column_count = 6,
                   .group_size = 2});
}

} // namespace

void add_mosaics(const ModelResult& model, const std::string& name, const std::string& title,
                 Index patch_size, example::Page& page) {
  const auto& [ranks, artifact_ranks] = model.partition;
  add_pair_mosaic(name + "_filters",
                  title +
                      ": the filters with the lowest terms of the objective, row by row, each " +
                      "with its real part on the left and its imaginary part on the right. Of " +
                      std::to_string(ranks.size() + artifact_ranks.size()) + " filters, " +
                      std::to_string(artifact_ranks.size()) +
                      " are wrap-around artifacts and are excluded (Table 6).",
                  model.filters, ranks, patch_size, page);
  add_pair_mosaic(name + "_features",
                  title + ": the features, or basis functions, of those filters.", model.features,
                  ranks, patch_size, page);
}

void add_artifact_mosaic(const ModelResult& model, const std::string& title, Index patch_size,
                         example::Page& page) {
  const std::vector<Index>& ranks = model.partition.artifact_ranks;
  if (ranks.empty()) return;
  std::vector<std::string> labels(ranks.size());
  std::ranges::transform(ranks, labels.begin(),
                         [](Index rank) { return std::to_string(rank + 1); });
  add_pair_mosaic(model.key + "_artifacts",
                  title + ": the wrap-around artifacts, whose ranks are " +
                      example::join_strings(labels) + '.',
                  model.filters, ranks, patch_size, page);
}

Figure make_noncircularity_figure(const Analyses& analyses, const std::string& title) {
  const auto make_ranks = [](const Results& results) -> Values {
    return Values::LinSpaced(results.get_component_count(), 1,
                             double(results.get_component_count()));
  };
  const Values ranks = make_ranks(analyses[0]);
  const example::Axis rank_axis{
      .label = "Rank", .min = 1, .max = ranks.maxCoeff(), .is_logarithmic = true};
  Plot spectra{.x = rank_axis, .y = {.label = "Singular value", .min = 0, .max = 1}};
  for (const Results& results : analyses) {
    spectra.series.push_back({results.title, make_ranks(results), results.pseudo_covariance,
                              Style::line_points,
                              spectra.series.empty() ? Color::black : Color::green});
  }
  const Plot dependence{
      .x = rank_axis,
      .y = {.label = "Information (bits)", .min = 0},
      .series = make_model_lines(analyses[0], true, [&](const ModelResult& model) {
        return Series{"", ranks, sort_values(model.evaluation.dependence).reverse()};
      })};
  return {.name = "noncircularity",
          .caption =
              title +
              " Left: the singular values of the white coefficients' pseudo-covariance, 0 in a "
              "circular direction and 1 in a real-valued one. Right: each source's mutual "
              "information between modulus and phase, largest first, for the plain DFT.",
          .panels = {spectra, dependence}};
}

Figure make_gabor_figure(const Results& results, const std::string& title) {
  const auto make_panel = [&](example::Axis axis, Values Shapes::* member, bool has_legend) {
    return Plot{.x = std::move(axis),
                .y = {.label = "Sources at or below (%)", .min = 0, .max = 100, .tick_step = 25},
                .series = make_model_lines(
                    results, has_legend,
                    [&](const ModelResult& model) {
                      const Values& values = model.filter_shapes.*member;
                      return Series{
                          "", sort_values(values),
                          Values::LinSpaced(values.size(), 100 / double(values.size()), 100)};
                    }),
                .legend_position = "bottom right"};
  };
  return {.name = "gabor_fits",
          .caption = title +
                     " Cumulative distributions of the filters' Gabor fits, without the artifacts.",
          .panels = {make_panel({.label = "Fraction of energy explained", .min = 0, .max = 1},
                                &Shapes::explained, false),
                     make_panel({.label = "Phase difference of the two parts (°)",
                                 .min = 0,
                                 .max = 180,
                                 .tick_step = 45},
                                &Shapes::phase_difference, false),
                     make_panel({.label = "Elongation (length / width)", .min = 0, .max = 6},
                                &Shapes::elongation, true),
                     make_panel({.label = "Extent (pixels)", .min = 0}, &Shapes::extent, false)},
          .column_count = 2,
          .row_height = 300};
}

} // namespace complex_study
