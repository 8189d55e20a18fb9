// Complex ICA of natural images, after Laparra, Gutmann, Malo and Hyvärinen (2011).
#include "claims.hpp"
#include "figures.hpp"
#include "options.hpp"
#include "results.hpp"
#include "tables.hpp"

#include <common/images.hpp>

#include <nlohmann/json.hpp>

#include <stdexcept>

namespace complex_study {
namespace {

std::string describe_sample_count(const Options& options) {
  const bool is_full_size = options.sample_count >= Options::full_sample_count;
  return example::format_count(options.sample_count) +
         " training patches and as many test patches: " +
         (is_full_size
              ? "the full size"
              : "a reduced size; --full runs " + example::format_count(Options::full_sample_count));
}

void add_model_figures(const Results& results, Index patch_size, example::Page& page) {
  const auto add_model_mosaics = [&](ModelIndex index, const std::string& title) {
    add_mosaics(results.models[index], results.models[index].key, title, patch_size, page);
  };
  page.add_heading("The circular model");
  add_model_mosaics(circular, "Figure 1. The circular model");
  page.add_figure(make_modulus_figure(results.models[circular], "Figure 2. The circular model"));
  page.add_figure(make_phase_figure(results.models[circular], "Figure 3. The circular model"));
  page.add_heading("The phase model");
  add_model_mosaics(phase_model, "Figure 4. The phase model");
  page.add_figure(make_phase_figure(results.models[phase_model],
                                    "Figure 5. The phase model, rotated so that μ = 0"));
  page.add_heading("The full likelihood");
  add_model_mosaics(full_likelihood, "Figure 6. The full likelihood");
}

void add_artifact_figures(const Analyses& analyses, Index patch_size, example::Page& page) {
  add_artifact_mosaic(analyses[0].models[phase_model],
                      "Figure 10. The phase model on the plain DFT", patch_size, page);
  if (analyses.size() == 1) return;
  add_mosaics(analyses[1].models[phase_model], "periodic_phase_model",
              "Figure 11. The phase model on the periodic component", patch_size, page);
}

/// Throws if any fit did not converge.
void check_convergence(const Analyses& analyses) {
  for (const Results& results : analyses) {
    for (const ModelResult& model : results.models) {
      if (!model.report || model.report->converged()) continue;
      throw std::runtime_error("the fit “" + results.title + ": " + model.name +
                               "” did not converge; the page shows its last iterate");
    }
  }
}

void add_sections(example::Page& page, const Analyses& analyses, const Options& options) {
  const Results& results = analyses[0];
  const bool has_figures = !options.tables_only;
  const std::string side = std::to_string(options.patch_size);
  page.add_paragraph("The plain DFT is the paper's method. Its filters can include artifacts of "
                     "the edge at which the DFT wraps a patch around, and the periodic component "
                     "is a control without that edge (Table 6). The claims about shapes, moduli "
                     "and phases are tested on the filters that are not artifacts.");
  page.add_heading("Method");
  page.add_paragraph(
      "After Laparra, Gutmann, Malo and Hyvärinen, Complex-Valued Independent Component Analysis "
      "of Natural Images (ICANN 2011); Figures 1 to 5 follow the paper's. Gray patches of " +
      side + " × " + side + " pixels give " + std::to_string(results.get_component_count()) +
      " complex Fourier coefficients, which are whitened and then rotated. The circular model "
      "depends only on the sources' moduli. The phase model, the paper's Eq. 6, adds a two-peaked "
      "phase. The full likelihood, which is not in the paper, also learns a Gamma distribution for "
      "each modulus, and the joint density lets modulus and phase depend on each other. This run "
      "used " +
      describe_sample_count(options) + ".");
  page.add_heading("Held-out log-loss");
  add_likelihood_table(results, page);
  if (has_figures) add_model_figures(results, options.patch_size, page);
  page.add_heading("Phase, and its dependence on the modulus");
  add_phase_tables(results, page);
  if (has_figures) page.add_figure(make_noncircularity_figure(analyses, "Figure 7."));
  page.add_heading("Quadrature and elongation");
  add_gabor_tables(results, page);
  if (has_figures) page.add_figure(make_gabor_figure(results, "Figure 8."));
  if (results.has_model(subspaces)) {
    page.add_heading("Independent subspace analysis");
    add_subspace_table(results, page);
    if (has_figures)
      add_mosaics(results.models[subspaces], results.models[subspaces].key,
                  "Figure 9. Subspace analysis, with each pair read as one complex source",
                  options.patch_size, page);
  }
  page.add_heading("Wrap-around artifacts");
  add_artifact_table(analyses, page);
  if (has_figures) add_artifact_figures(analyses, options.patch_size, page);
  page.add_heading("Convergence");
  add_fit_table(analyses, page);
  if (!results.has_model(joint_density)) return;
  page.add_heading("A joint density of modulus and phase");
  add_joint_density_table(results, page);
  if (has_figures)
    page.add_figure(
        make_alignment_figure(results.models[joint_density], "Figure 12. The joint density"));
}

void run_study(example::CommandLine& command_line) {
  const Options options = parse_options(command_line);
  example::ProgressLog progress;
  example::OutputDirectory output(example::make_output_options(options));
  progress.log_step("Reading the images");
  const example::StudyImages images(
      options, {.height = options.patch_size, .count = options.sample_count}, progress);
  progress.log_step("Drawing " + describe_sample_count(options));
  const Analyses analyses = run_analyses(images, options, progress);
  const example::Claims claims = evaluate_claims(analyses);

  example::Page page(output, "Complex ICA of natural images");
  std::vector<example::Setting> settings = images.get_settings();
  example::add_claim_section(page, claims, settings);
  add_sections(page, analyses, options);
  settings.push_back({"Size", describe_sample_count(options)});
  settings.push_back({"Tolerance", example::format_general(options.tolerance)});
  settings.push_back({"Tolerance of the likelihood models",
                      example::format_general(options.likelihood_tolerance, 2) +
                          (options.stops_at_plateau ? ", or a plateau of the loss" : "")});
  page.add_settings(settings);
  example::Json results = make_results_json(analyses, options);
  results["claims"] = example::make_claims_json(claims);
  page.write_files(results);
  progress.log_step("Wrote " + output.commit().string());
  check_convergence(analyses);
}

} // namespace
} // namespace complex_study

int main(int argc, char** argv) {
  return example::CommandLine("complex_study",
                              "Complex ICA of natural images, after Laparra et al. (2011).", argc,
                              argv)
      .run_program(complex_study::run_study);
}
