// Figures 2, 3, 5 and 12: histograms of single sources, with their fitted densities.
#include "figures.hpp"

#include <algorithm>
#include <numbers>

namespace complex_study {
namespace {

using example::Color;
using example::format_fixed;
using example::Plot;
using example::Series;
using example::Style;
using example::Values;

/// Returns eight regular sources evenly spaced by rank, then the four others with the largest k.
std::vector<Index> select_plotted_ranks(const ModelResult& model) {
  std::vector<Index> candidates = model.partition.regular_ranks;
  std::vector<Index> ranks;
  for (std::size_t i = 0; i < candidates.size(); i += (candidates.size() + 7) / 8)
    ranks.push_back(candidates[i]);
  std::ranges::sort(candidates, {}, [&](Index rank) {
    return -model.evaluation.sources[rank].model.phase().concentration();
  });
  for (const Index rank : candidates) {
    if (ranks.size() < 12 && std::ranges::count(ranks, rank) == 0) ranks.push_back(rank);
  }
  return ranks;
}

example::Figure make_source_figure(const ModelResult& model, const std::string& name_suffix,
                                   const std::string& caption,
                                   Plot (*make_panel)(const SourceDistribution&)) {
  example::Figure figure{
      .name = model.key + name_suffix,
      .caption = caption +
                 " Sources are numbered by rank: first some evenly spaced ones, then the others "
                 "with the largest two-peaked concentration k. Wrap-around artifacts are excluded.",
      .column_count = 4,
      .row_height = 220};
  for (const Index rank : select_plotted_ranks(model)) {
    Plot& panel = figure.panels.emplace_back(make_panel(model.evaluation.sources[rank]));
    panel.title = std::to_string(rank + 1) + ": " + panel.title;
  }
  return figure;
}

template <class Density>
Values evaluate_density(const Density& density, const Values& points) {
  return points.unaryExpr([&](double point) { return std::exp(density.log_density(point)); });
}

Plot make_modulus_panel(const SourceDistribution& source) {
  const nisica::Gamma& fit = source.model.modulus();
  const Values grid = pow(10, Eigen::ArrayXd::LinSpaced(200, min_log10_modulus, max_log10_modulus));
  const Values centers = pow(10, source.log10_moduli.centres.array());
  // p(r) = p(log₁₀ r) / (r ln 10).
  const Eigen::ArrayXd densities =
      source.log10_moduli.densities.array() / (centers.array() * std::numbers::ln10);
  return {
      .title = "shape " + format_fixed(fit.shape(), 2),
      .x = {.label = "Modulus (RMS = 1)",
            .min = grid.minCoeff(),
            .max = grid.maxCoeff(),
            .is_logarithmic = true,
            .tick_step = 100},
      .y = {.label = "Density", .min = 1e-5, .max = 100, .is_logarithmic = true, .tick_step = 100},
      .series = {{"", centers, (densities > 0).select(densities, NAN), Style::points, Color::blue},
                 {"", grid, evaluate_density(fit, grid), Style::line, Color::black}}};
}

Plot make_phase_panel(const SourceDistribution& source) {
  using std::numbers::pi;
  const Values grid = Values::LinSpaced(200, -1, 1);
  const nisica::VonMises& fit = source.model.phase();
  Plot plot{.title = "k = " + format_fixed(fit.concentration(), 2),
            .x = {.label = "Phase (π rad)", .min = -1, .max = 1, .tick_step = 1},
            .y = {.label = "Density (1/rad)", .min = 0},
            .series = {{"", source.phases.centres / pi, source.phases.densities, Style::histogram,
                        Color::blue},
                       {"", grid, evaluate_density(fit, pi * grid), Style::line, Color::black}}};
  if (source.prefers_one_peak()) {
    plot.series.push_back({"", grid, evaluate_density(source.one_peaked_phase, pi * grid),
                           Style::dashed, Color::vermilion});
  }
  double max_density = 0;
  for (const Series& series : plot.series) max_density = std::max(max_density, series.y.maxCoeff());
  plot.y.max = 1.2 * max_density;
  plot.y.tick_step = 0.1 * std::ceil(max_density / 0.4);
  return plot;
}

/// E[cos m(φ − μ) | r] under `density`, by the midpoint rule, where m and μ are those of `phase`.
double compute_model_alignment(const nisica::ComplexLogSpline& density, double modulus,
                               const nisica::VonMises& phase) {
  constexpr int angle_count = 128;
  double sum = 0;
  double mass = 0;
  for (int k = 0; k < angle_count; ++k) {
    const double angle = 2 * std::numbers::pi * (k + 0.5) / angle_count;
    const double weight = std::exp(density.log_density(std::polar(modulus, phase.mean() + angle)));
    sum += weight * std::cos(phase.peaks() * angle);
    mass += weight;
  }
  return sum / mass;
}

Plot make_alignment_panel(const SourceDistribution& source) {
  const Values moduli = pow(10, source.log10_moduli.centres.array());
  Plot plot{.title = "k = " + format_fixed(source.model.phase().concentration(), 2),
            .x = {.label = "Modulus (RMS = 1)", .min = 0.01, .max = 10, .is_logarithmic = true},
            .y = {.label = "Alignment", .min = -0.25, .max = 1, .tick_step = 0.25}};
  for (const nisica::VonMises& phase : {source.one_peaked_phase, source.model.phase()}) {
    const Values observed = source.alignments.col(phase.peaks() - 1);
    const Values fitted = moduli.binaryExpr(observed, [&](double modulus, double value) {
      return std::isnan(value) ? value
                               : compute_model_alignment(source.joint_model, modulus, phase);
    });
    const Color color = phase.peaks() == 1 ? Color::vermilion : Color::blue;
    plot.series.push_back({"", moduli, observed, Style::points, color});
    plot.series.push_back({"", moduli, fitted, Style::line, color});
  }
  return plot;
}

} // namespace

example::Figure make_alignment_figure(const ModelResult& model, const std::string& title) {
  return make_source_figure(
      model, "_alignments",
      title +
          ": how closely the phase follows one peak (red) and two peaks (blue) at each modulus, as "
          "the "
          "mean of cos m(φ − μ) for m peaks. The points are from the test set, and the lines are "
          "the "
          "joint density, fitted on the training set. If modulus and phase were independent, as in "
          "the paper's model, they would be horizontal.",
      make_alignment_panel);
}

example::Figure make_modulus_figure(const ModelResult& model, const std::string& title) {
  return make_source_figure(model, "_moduli",
                            title + ": moduli on the test set (points), and the Gamma densities "
                                    "fitted on the training set (lines), on logarithmic axes.",
                            make_modulus_panel);
}

example::Figure make_phase_figure(const ModelResult& model, const std::string& title) {
  return make_source_figure(
      model, "_phases",
      title +
          ": phases on the test set (bars), and the paper's two-peaked von Mises density (solid). "
          "Where a one-peaked von Mises density has the higher likelihood, it is shown too "
          "(dashed). Both are fitted on the training set. A uniform phase has density 0.16.",
      make_phase_panel);
}

} // namespace complex_study
