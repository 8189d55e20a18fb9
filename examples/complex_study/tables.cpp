#include "tables.hpp"

#include <common/fit_status.hpp>

#include <algorithm>

namespace complex_study {
namespace {

using example::format_fixed;
using example::Page;
using example::Table;

Table make_gabor_table(const Results& results, const std::string& caption,
                       Shapes ModelResult::* member) {
  const std::string leading_label = "first " + std::to_string(leading_count);
  Table table{caption,
              {"Filters from", "Spectral quadrature error (°)", "Energy explained (%)",
               "Gabor quadrature error (°)", "Orientation difference (°)", "Elongation",
               "Elongation, " + leading_label, "Extent (pixels)", "Extent, " + leading_label}};
  for (const ModelResult& model : results.models) {
    const ShapeMedians medians = compute_medians(model.*member);
    table.rows.push_back(
        {model.name, format_fixed(medians.spectral_quadrature_error, 1),
         format_fixed(100 * medians.explained, 0), format_fixed(medians.quadrature_error, 1),
         format_fixed(medians.orientation_difference, 1), format_fixed(medians.elongation, 2),
         format_fixed(medians.leading_elongation, 2), format_fixed(medians.extent, 2),
         format_fixed(medians.leading_extent, 2)});
  }
  return table;
}

Table make_phase_shape_table(const Results& results) {
  Table table{"Table 2A. The concentration k of the von Mises phase. The last three columns "
              "exclude the artifacts. A source with many samples near its mode has a one-peaked "
              "phase if its mean, which whitening subtracts, lies off that mode; the last column "
              "tests for this by subtracting the median instead.",
              {"Filters from", "Two peaks: mean k", "Two peaks: largest k",
               "One peak is likelier (%)", "One peak: median k", "The same, median-centered"}};
  for (const ModelResult& model : results.models) {
    const auto format_median_concentration = [&](nisica::VonMises SourceDistribution::* phase) {
      return format_fixed(compute_median(model.map_regular_sources(
          [&](const SourceDistribution& source) { return (source.*phase).concentration(); })));
    };
    table.rows.push_back(
        {model.name, format_fixed(model.evaluation.mean_concentration),
         format_fixed(model.evaluation.max_concentration),
         format_fixed(100 * model.map_regular_sources(&SourceDistribution::prefers_one_peak).mean(),
                      0),
         format_median_concentration(&SourceDistribution::one_peaked_phase),
         format_median_concentration(&SourceDistribution::median_centered_phase)});
  }
  return table;
}

Table make_dependence_table(const Results& results) {
  Table table{"Table 2B. The dependence between modulus and phase: their mutual information on the "
              "test set, in 8 by 12 bins and minus its bias. The effect size ρ is the correlation "
              "of two Gaussian variables with the same information. The p-value is from 199 "
              "permutations; with this many samples it also detects a negligible dependence.",
              {"Filters from", "Mean information (bits)", "Median ρ", "Largest ρ",
               "Sources with ρ > 0.3", "Sources with p ≤ " + format_fixed(significance_level, 2)}};
  for (const ModelResult& model : results.models) {
    const Evaluation& evaluation = model.evaluation;
    const example::Values correlations = evaluation.compute_equivalent_correlations();
    table.rows.push_back({model.name, format_fixed(evaluation.dependence.mean(), 4),
                          format_fixed(compute_median(correlations), 2),
                          format_fixed(correlations.maxCoeff(), 2),
                          std::to_string((correlations.array() > 0.3).count()),
                          std::to_string(evaluation.dependent_source_count) + " of " +
                              std::to_string(results.get_component_count())});
  }
  return table;
}

} // namespace

void add_likelihood_table(const Results& results, Page& page) {
  Table table{"Table 1. Held-out log-loss in bits per complex component, at E|s|² = 1; lower is "
              "better. The modulus r is Gamma, except in the first column, where r² is, as in the "
              "paper's Eq. 4. The difference from the circular model is of the von Mises column, "
              "with its standard error over the test patches. The change in mutual information is "
              "from the whitened data, on the training set.",
              {"Filters from", "Gamma r², uniform phase", "Uniform phase", "Von Mises phase",
               "Minus circular", "Mutual information change"}};
  for (const ModelResult& model : results.models) {
    const Evaluation& evaluation = model.evaluation;
    const auto [difference, error] =
        compute_loss_difference(evaluation.losses, results.models[circular].evaluation.losses);
    table.rows.push_back(
        {model.name, format_fixed(evaluation.squared_modulus_loss, 4),
         format_fixed(evaluation.uniform_phase_loss, 4), format_fixed(evaluation.losses.mean(), 4),
         model.index == circular ? "" : example::format_with_error(difference, error, 4),
         format_fixed(results.compute_information_change(model), 4)});
  }
  const ModelResult& best = *std::min_element(
      &results.models[circular],
      &results.models[results.has_model(joint_density) ? joint_density : full_likelihood] + 1,
      [](const ModelResult& a, const ModelResult& b) {
        return a.evaluation.losses.mean() < b.evaluation.losses.mean();
      });
  page.add_paragraph(
      "Of the complex models, the lowest held-out log-loss in this run is in the row “" +
      best.name +
      "”. Fits from different starts end in different local optima, which the standard errors do "
      "not include.");
  page.add_table(table);
}

void add_joint_density_table(const Results& results, Page& page) {
  const auto format_gain = [](const example::Values& losses, const example::Values& baseline) {
    const auto [gain, error] = compute_loss_difference(baseline, losses);
    return example::format_with_error(gain, error, 4);
  };
  const Evaluation& polar = results.models[full_likelihood].evaluation;
  page.add_paragraph(
      "The paper closes by asking for a model in which modulus and phase depend on each other. The "
      "joint density is such a model: a spline on the complex plane. On the full likelihood's "
      "filters it gains " +
      format_gain(polar.joint_losses, polar.losses) +
      " bits per component over that model's own Gamma modulus and von Mises phase. Of that, " +
      format_gain(polar.spline_modulus_losses, polar.losses) +
      " needs only a more flexible modulus. Filters of its own gain another " +
      format_gain(results.models[joint_density].evaluation.joint_losses, polar.joint_losses) + ".");
  Table table{
      "Table 8. Held-out log-loss in bits per complex component, with an independent von "
      "Mises phase and with the joint density. The gains are on the same filters, with their "
      "standard errors over the test patches.",
      {"Filters from", "Gamma modulus", "Spline modulus", "Joint density", "Gain over Gamma",
       "Gain over spline"}};
  for (const ModelResult& model : results.models) {
    const Evaluation& evaluation = model.evaluation;
    table.rows.push_back({model.name, format_fixed(evaluation.losses.mean(), 4),
                          format_fixed(evaluation.spline_modulus_losses.mean(), 4),
                          format_fixed(evaluation.joint_losses.mean(), 4),
                          format_gain(evaluation.joint_losses, evaluation.losses),
                          format_gain(evaluation.joint_losses, evaluation.spline_modulus_losses)});
  }
  page.add_table(table);
}

void add_phase_tables(const Results& results, Page& page) {
  page.add_paragraph(
      "The paper assumes that the white coefficients z have E[z zᵀ] = 0, which no complex linear "
      "map can enforce. Here that matrix's largest singular value is " +
      format_fixed(results.pseudo_covariance(0), 2) + ", and " +
      std::to_string((results.pseudo_covariance.array() > 0.5).count()) + " of " +
      std::to_string(results.get_component_count()) +
      " exceed 0.5. A source along such a direction has a two-peaked phase even if it is Gaussian, "
      "and its phase then depends on its modulus, so compare the learned rows with the random "
      "one.");
  page.add_table(make_phase_shape_table(results));
  page.add_table(make_dependence_table(results));
}

void add_gabor_tables(const Results& results, Page& page) {
  page.add_paragraph(
      "The imaginary part of any complex filter on one Fourier half-plane is the Hilbert transform "
      "of its real part, so the two are in quadrature at every frequency, learned or not: the "
      "spectral error is zero by construction, except in subspace analysis. What a model can learn "
      "is that each part is a single Gabor function. The Gabor columns are meaningful only where "
      "the fits explain most of the energy; for the random filters they explain " +
      format_fixed(100 * compute_medians(results.models[random_basis].filter_shapes).explained, 0) +
      "%.");
  page.add_table(make_gabor_table(
      results,
      "Table 3. Medians over the filters that are not artifacts. A quadrature error is the "
      "deviation from 90° of the phase between the real and the imaginary part: frequency by "
      "frequency, or between Gabor functions fitted to each part separately. Elongation is the "
      "envelope's standard deviation along the stripes over that across them, and extent is their "
      "geometric mean.",
      &ModelResult::filter_shapes));
  page.add_table(make_gabor_table(
      results,
      "Table 4. The same for the features. In both tables, subspace analysis determines only the "
      "plane of a pair, so its two parts are an arbitrary orthogonal basis of that plane.",
      &ModelResult::feature_shapes));
}

void add_subspace_table(const Results& results, Page& page) {
  page.add_paragraph("The paper says that complex ICA essentially replicates independent subspace "
                     "analysis. Here that analysis minimizes the same contrast on the same real "
                     "and imaginary parts, in pairs that may be any two directions. A second "
                     "circular fit shows how close a replication can be.");
  Table table{"Table 5. The mean of √(0.1 + |s|²), lower being sparser, and the overlap of each "
              "source's plane with the nearest of the circular model's: the mean squared cosine of "
              "the angles between them, 1 for the same plane.",
              {"Filters from", "Contrast, training", "Contrast, test", "Median overlap",
               "Planes with overlap above 0.8"}};
  for (const ModelIndex index : {circular, circular_again, subspaces, random_basis}) {
    const ModelResult& model = results.models[index];
    table.rows.push_back({model.name, format_fixed(model.evaluation.contrast, 4),
                          format_fixed(model.evaluation.held_out_contrast, 4),
                          format_fixed(compute_median(model.overlaps), 2),
                          std::to_string((model.overlaps.array() > 0.8).count())});
  }
  page.add_table(table);
}

void add_artifact_table(const Analyses& analyses, Page& page) {
  page.add_paragraph(
      "The DFT treats a patch as periodic, so it joins opposite borders in an edge that the scene "
      "does not have. A filter counts as an artifact of that edge if the outermost rows, or "
      "columns, on both opposite borders each hold more than 1.5 times the mean energy of a row. "
      "As a control, the study is repeated on the periodic component of each patch (Moisan, 2011), "
      "which has no such edge; --no-periodic skips that.");
  Table table{"Table 6. The wrap-around artifacts, and the two-peaked concentration k with and "
              "without them.",
              {"Filters from", "Artifacts", "Among the first " + std::to_string(leading_count),
               "Largest k, all sources", "Largest k, without artifacts"}};
  const auto get_concentration = [](const SourceDistribution& source) {
    return source.model.phase().concentration();
  };
  for (const Results& results : analyses) {
    for (const ModelIndex index : {circular, phase_model, full_likelihood}) {
      if (!results.has_model(index)) continue;
      const ModelResult& model = results.models[index];
      const std::vector<Index>& ranks = model.partition.artifact_ranks;
      table.rows.push_back(
          {results.title + ": " + model.name, std::to_string(ranks.size()),
           std::to_string(std::ranges::lower_bound(ranks, leading_count) - ranks.begin()),
           format_fixed(model.evaluation.max_concentration, 2),
           format_fixed(model.map_regular_sources(get_concentration).maxCoeff(), 2)});
    }
  }
  page.add_table(table);
}

void add_fit_table(const Analyses& analyses, Page& page) {
  Table table{"Table 7. The termination status of each fit. The phase model and the full "
              "likelihood start from the circular model's filters, and the joint density from the "
              "full likelihood's.",
              {"Fit", "Status", "Iterations", "Gradient", "Time (s)"}};
  for (const Results& results : analyses) {
    for (const ModelResult& model : results.models) {
      if (!model.report) continue;
      table.rows.push_back({results.title + ": " + model.name,
                            example::format_fit_status(*model.report),
                            example::format_count(model.report->iterations),
                            example::format_general(model.report->gradient_norm, 2),
                            format_fixed(model.report->seconds, 1)});
    }
  }
  page.add_table(table);
}

} // namespace complex_study
