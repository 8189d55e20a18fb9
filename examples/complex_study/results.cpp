#include "results.hpp"

#include <nisica/measure.hpp>

#include <nlohmann/json.hpp>

namespace complex_study {
namespace {

using example::Json;

Results run_analysis(const example::StudyImages& images, Boundary boundary, ModelIndex last_index,
                     const Options& options, example::ProgressLog& progress) {
  const bool is_plain = boundary == Boundary::plain;
  Results results{.key = is_plain ? "plain" : "periodic",
                  .title = is_plain ? "Plain DFT" : "Periodic component"};
  progress.log_step("Transforming the patches: " + results.title);
  const Dataset data = draw_dataset(images, boundary, options);
  results.pseudo_covariance = nisica::pseudo_covariance_spectrum(data.train, options.thread_count);
  const std::vector<FittedModel> fitted_models = fit_models(data, last_index, options, progress);
  const Eigen::Map<const RealMatrix> parts = view_as_real(data.train);
  const RealMatrix covariance = parts * parts.transpose() / static_cast<double>(parts.cols());

  for (const FittedModel& fitted_model : fitted_models) {
    progress.log_step("Evaluating: " + fitted_model.name);
    ModelResult& model = results.models.emplace_back(ModelResult{fitted_model});
    model.filter_bank = rank_sources(fitted_model, data, options.thread_count);
    model.evaluation = evaluate_filter_bank(model.filter_bank, data, options);
    model.filters = model.filter_bank.compute_filters(data);
    model.features = model.filter_bank.compute_features(data);
    model.partition = find_wrap_around_artifacts(model.filters, options.patch_size);
    const std::vector<Index>& ranks = model.partition.regular_ranks;
    model.filter_shapes = fit_shapes(select_pairs(model.filters, ranks), options);
    model.feature_shapes = fit_shapes(select_pairs(model.features, ranks), options);
    model.overlaps =
        model.filter_bank.compute_overlaps(fitted_models[circular].filter_bank, covariance);
  }
  return results;
}

Json make_shape_json(const Shapes& shapes) {
  const ShapeMedians medians = compute_medians(shapes);
  return {{"spectral_quadrature_error", medians.spectral_quadrature_error},
          {"explained", medians.explained},
          {"off_quadrature", medians.quadrature_error},
          {"orientation_difference", medians.orientation_difference},
          {"elongation", medians.elongation},
          {"extent", medians.extent},
          {"leading_elongation", medians.leading_elongation},
          {"leading_extent", medians.leading_extent}};
}

Json make_analysis_json(const Results& results) {
  Json json = {{"components", results.get_component_count()}};
  for (const ModelResult& model : results.models) {
    const Evaluation& evaluation = model.evaluation;
    Json& entry = json[model.key] = {
        {"log_loss_uniform_phase", evaluation.uniform_phase_loss},
        {"log_loss_von_mises", evaluation.losses.mean()},
        {"log_loss_spline_modulus", evaluation.spline_modulus_losses.mean()},
        {"log_loss_joint", evaluation.joint_losses.mean()},
        {"mean_concentration", evaluation.mean_concentration},
        {"max_concentration", evaluation.max_concentration},
        {"contrast", evaluation.contrast},
        {"held_out_contrast", evaluation.held_out_contrast},
        {"log_loss_squared_modulus", evaluation.squared_modulus_loss},
        {"standard_error_against_circular",
         compute_loss_difference(evaluation.losses, results.models[circular].evaluation.losses)
             .standard_error},
        {"mutual_information_change", results.compute_information_change(model)},
        {"modulus_phase_information", evaluation.dependence.mean()},
        {"modulus_phase_correlation", compute_median(evaluation.compute_equivalent_correlations())},
        {"dependent_sources", evaluation.dependent_source_count},
        {"overlap_with_circular", compute_median(model.overlaps)},
        {"artifact_ranks", model.partition.artifact_ranks},
        {"filters", make_shape_json(model.filter_shapes)},
        {"features", make_shape_json(model.feature_shapes)}};
    if (model.report) {
      entry["converged"] = model.report->converged();
      entry["iterations"] = model.report->iterations;
    }
  }
  json["pseudo_covariance"] =
      std::vector(results.pseudo_covariance.begin(), results.pseudo_covariance.end());
  return json;
}

} // namespace

nisica::Vector<double> ModelResult::map_regular_sources(
    const std::function<double(const SourceDistribution&)>& statistic) const {
  nisica::Vector<double> values(partition.regular_ranks.size());
  for (Index k = 0; const Index rank : partition.regular_ranks)
    values(k++) = statistic(evaluation.sources[rank]);
  return values;
}

Analyses run_analyses(const example::StudyImages& images, const Options& options,
                      example::ProgressLog& progress) {
  const ModelIndex last_index = options.is_paper_only  ? full_likelihood
                                : options.no_subspaces ? joint_density
                                                       : subspaces;
  Analyses analyses{run_analysis(images, Boundary::plain, last_index, options, progress)};
  if (options.no_periodic) return analyses;
  analyses.push_back(
      run_analysis(images, Boundary::periodic_component, phase_model, options, progress));
  return analyses;
}

Json make_results_json(const Analyses& analyses, const Options& options) {
  Json json = make_analysis_json(analyses[0]);
  if (analyses.size() > 1) json[analyses[1].key] = make_analysis_json(analyses[1]);
  json["settings"] = {
      {"patch", options.patch_size},    {"samples", options.sample_count},
      {"tolerance", options.tolerance}, {"likelihood_tolerance", options.likelihood_tolerance},
      {"pedestal", options.pedestal},   {"seed", options.seed}};
  return json;
}

} // namespace complex_study
