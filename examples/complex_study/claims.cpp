#include "claims.hpp"

#include <cmath>

namespace complex_study {
namespace {

ShapeMedians compute_filter_medians(const Results& results, ModelIndex index) {
  return compute_medians(results.models[index].filter_shapes);
}

/// Returns the ratio of a shape statistic under the phase model to that under the circular model.
double compute_shape_ratio(const Results& results, double ShapeMedians::* statistic) {
  return compute_filter_medians(results, phase_model).*statistic /
         compute_filter_medians(results, circular).*statistic;
}

} // namespace

example::Claims evaluate_claims(const Analyses& analyses) {
  example::Claims claims;
  for (const Results& results : analyses) claims.columns.push_back({results.key, results.title});

  claims.add_claim({.key = "filters_are_gabor_like",
                    .statement = "The circular model learns Gabor-like filters (Figure 1)",
                    .quantity = "Median energy that a Gabor fit explains (%)",
                    .published_value = "By inspection",
                    .lower_bound = 50,
                    .decimal_count = 0},
                   analyses, [](const Results& results) {
                     return 100 * compute_filter_medians(results, circular).explained;
                   });
  claims.add_claim(
      {.key = "parts_are_in_quadrature",
       .statement = "Their two parts are in quadrature, which the DFT imposes (Table 3)",
       .quantity = "Median deviation of the Gabor phases from 90°",
       .published_value = "0, by inspection",
       .upper_bound = 15,
       .decimal_count = 1},
      analyses, [](const Results& results) {
        return compute_filter_medians(results, circular).quadrature_error;
      });
  claims.add_claim({.key = "replicates_subspace_analysis",
                    .statement = "They essentially replicate subspace analysis (Table 5)",
                    .quantity = "Median overlap with it, over that with a second circular fit,",
                    .published_value = "Not measured",
                    .lower_bound = 0.8,
                    .decimal_count = 2},
                   analyses, [](const Results& results) -> double {
                     if (!results.has_model(subspaces)) return NAN;
                     return compute_median(results.models[subspaces].overlaps) /
                            compute_median(results.models[circular_again].overlaps);
                   });
  claims.add_claim({.key = "moduli_are_gamma",
                    .statement = "The moduli are Gamma distributed (Figure 2)",
                    .quantity = "Median Kolmogorov-Smirnov distance",
                    .published_value = "“Strongly overlapping”",
                    .upper_bound = 0.05},
                   analyses, [](const Results& results) {
                     return compute_median(results.models[circular].map_regular_sources(
                         &SourceDistribution::modulus_ks_distance));
                   });
  claims.add_claim(
      {.key = "phases_are_often_two_peaked",
       .statement = "The phases are often two-peaked (Figure 3)",
       .quantity = "Percentage with k > 0.1 and two peaks likelier than one",
       .published_value = "“Often”",
       .lower_bound = 25,
       .decimal_count = 0},
      analyses, [](const Results& results) {
        const auto is_two_peaked = [](const SourceDistribution& source) {
          return !source.prefers_one_peak() && source.model.phase().concentration() > 0.1;
        };
        return 100 * results.models[circular].map_regular_sources(is_two_peaked).mean();
      });
  claims.add_claim({.key = "phase_model_fits_better",
                    .statement = "The phase model fits better than the circular one (Table 1)",
                    .quantity = "Difference in log-loss, each with its own phase density (bits)",
                    .published_value = "“A better fit”",
                    .upper_bound = 0,
                    .decimal_count = 4},
                   analyses, [](const Results& results) {
                     return results.models[phase_model].evaluation.losses.mean() -
                            results.models[circular].evaluation.uniform_phase_loss;
                   });
  claims.add_claim({.key = "phase_model_filters_fit_better",
                    .statement = "Its filters make the sources more independent (Table 1)",
                    .quantity = "Difference in log-loss, both with von Mises phases (bits)",
                    .published_value = "Argued, not measured",
                    .upper_bound = 0,
                    .decimal_count = 4},
                   analyses, [](const Results& results) {
                     return results.models[phase_model].evaluation.losses.mean() -
                            results.models[circular].evaluation.losses.mean();
                   });
  claims.add_claim({.key = "phase_model_filters_are_more_elongated",
                    .statement = "Its highest-ranked filters are more elongated (Figure 4)",
                    .quantity = "Ratio of the median elongations of the first 36",
                    .published_value = "By inspection",
                    .lower_bound = 1.1,
                    .decimal_count = 2},
                   analyses, [](const Results& results) {
                     return compute_shape_ratio(results, &ShapeMedians::leading_elongation);
                   });
  claims.add_claim({.key = "phase_model_filters_are_more_extended",
                    .statement = "They are also spatially more extended (Figure 4)",
                    .quantity = "Ratio of the median extents of the first 36",
                    .published_value = "By inspection",
                    .lower_bound = 1.1,
                    .decimal_count = 2},
                   analyses, [](const Results& results) {
                     return compute_shape_ratio(results, &ShapeMedians::leading_extent);
                   });
  return claims;
}

} // namespace complex_study
