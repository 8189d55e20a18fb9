// Reproduces Eichhorn, Sinz and Bethge (2009) on any images, and writes a page of tables and
// figures.
#include "analysis.hpp"
#include "claims.hpp"
#include "figures.hpp"
#include "options.hpp"
#include "tables.hpp"
#include "total_redundancy.hpp"

#include <common/images.hpp>
#include <common/page.hpp>
#include <common/progress.hpp>

#include <nlohmann/json.hpp>

#include <iostream>

namespace redundancy {
namespace {

void add_sections(example::Page& page, const Analyses& analyses, const Options& options) {
  const bool has_figures = !options.tables_only;
  page.add_heading("Summary");
  page.add_paragraph("After Eichhorn, Sinz and Bethge (2009), “Natural image coding in V1: how "
                     "much use is orientation selectivity?”, with the same numbering. " +
                     options.describe_sizes());
  for (const Analysis& analysis : analyses) page.add_paragraph(format_summary(analysis, options));
  page.add_paragraph(
      "PIX is the pixels, and DCS separates each channel's mean (DC) from the rest (AC). RND, SYM, "
      "PCA and ICA whiten the AC part: at random, symmetrically, along the principal axes, and for "
      "independence. SSD is the spherically symmetric distribution. Lp is the Lp-spherical model "
      "with its own filters, Lp(X) the same with X's, and RF the radial factorization that follows "
      "from Lp. Mixture has up to four Student-t components.");
  if (has_figures) {
    page.add_heading("Basis functions");
    add_bases(page, analyses, options);
  }
  page.add_heading("Multi-information");
  page.add_table(make_entropy_table(analyses, options));
  if (has_figures) {
    add_reduction_figure(page, analyses, options);
    add_patch_size_figure(page, analyses);
  }
  page.add_heading("Log-loss");
  page.add_table(make_log_loss_table(analyses, options));
  page.add_table(make_goodness_table(analyses, options));
  if (!has_figures) return;
  add_shuffle_figure(page, analyses);
  page.add_heading("Rate and distortion");
  page.add_paragraph("All four codes have determinant one. oPCA is orthonormal, wPCA and wICA have "
                     "equal variances, and nICA has basis functions of equal length.");
  add_coding_figures(page, analyses, options);
  page.add_heading("Samples from the models");
  add_samples(page, analyses, options);
  page.add_heading("Other entropy estimators");
  page.add_table(make_estimator_table(analyses));
}

std::vector<example::Setting> make_settings(const example::StudyImages& images,
                                            const Analyses& analyses, const Options& options) {
  std::vector<example::Setting> settings = images.get_settings();
  const std::string side = std::to_string(options.patch_size);
  settings.insert(settings.end(), {{"Patches", side + " × " + side + " pixels"},
                                   {"Sizes", options.describe_sizes()},
                                   {"Estimator", options.estimator},
                                   {"Solver", options.solver}});
  for (const Analysis& analysis : analyses) {
    settings.push_back(
        {"ICA, " + analysis.get_title(),
         example::format_fixed(analysis["ica_iterations"].mean(), 0) + " iterations on average; " +
             example::format_fixed(analysis["ica_hit_limit"].sum(), 0) + " of " +
             std::to_string(options.repeat_count) + " fits ended at the iteration limit"});
  }
  return settings;
}

void run_study(example::CommandLine& command_line) {
  const Options options = parse_options(command_line);
  example::OutputDirectory output(example::make_output_options(options));
  example::ProgressLog progress;
  progress.log_step("Reading the images");
  const example::StudyImages images(
      options, {.height = options.patch_size, .count = options.training_sample_count}, progress);

  Analyses analyses;
  for (const bool is_gray : {false, true}) {
    if (!is_gray && (options.gray_only || !images.has_color())) continue;
    const Images intensities{images, is_gray};
    Patches::check_patch_size(intensities, options,
                              options.tables_only ? options.patch_size
                                                  : options.get_sweep_sizes().back());
    analyses.push_back(run_analysis(intensities, options, progress));
  }
  const TotalRedundancy total_redundancy = measure_total_redundancy(images, options, progress);

  progress.log_step("Writing the page");
  example::Page page(output, "Redundancy in natural images");
  const example::Claims claims = evaluate_claims(analyses, options);
  example::add_claim_section(page, claims, images.get_settings());
  add_sections(page, analyses, options);
  add_total_redundancy_section(page, total_redundancy);
  page.add_settings(make_settings(images, analyses, options));
  example::Json results = make_results_json(analyses, options);
  results["total_redundancy"] = make_total_redundancy_json(total_redundancy);
  results["claims"] = example::make_claims_json(claims);
  page.write_files(results);
  const std::filesystem::path page_path = output.commit();
  for (const Analysis& analysis : analyses) std::cout << format_summary(analysis, options) << '\n';
  std::cout << "Wrote " << page_path.string() << '\n';
}

} // namespace
} // namespace redundancy

int main(int argc, char** argv) {
  return example::CommandLine("redundancy_study",
                              "Measures the redundancy that PCA, ICA and spherical models remove "
                              "from images, as in Eichhorn, Sinz and Bethge (2009).",
                              argc, argv)
      .run_program(redundancy::run_study);
}
