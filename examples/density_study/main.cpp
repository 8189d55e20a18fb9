// Scores density models of image patches by the BSDS300 protocol, on any two sets of images.
#include "models.hpp"
#include "options.hpp"
#include "patches.hpp"
#include "report.hpp"

#include <common/format.hpp>

#include <nisica/core/error.hpp>

#include <algorithm>
#include <iostream>
#include <set>

namespace density_study {
namespace {

Options parse_options(example::CommandLine& command_line) {
  Options options;
  command_line.add_required_path("TRAIN", options.training_path,
                                 "A directory of training images, or one image");
  command_line.add_required_path("TEST", options.test_path,
                                 "The same for the test images, which are excluded from TRAIN");
  command_line.add_common_options(options);
  command_line.add_integer("--patch", options.patch_size, 2, 16,
                           "The side length of a patch, in pixels");
  command_line.add_integer("--train", options.training_sample_count, 1000, 20'000'000,
                           "The number of training patches");
  command_line.add_integer("--test", options.test_sample_count, 100, 20'000'000,
                           "The number of test patches");
  command_line.add_integer_list("--components", options.component_counts,
                                "The component count of each Student-t mixture");
  command_line.add_integer("--iterations", options.max_iterations, 1, 100'000,
                           "The maximum number of EM iterations of each mixture");
  command_line.add_integer(
      "--symmetrized-iterations", options.symmetrized_iterations, 0, 100'000,
      "The EM iterations that refit the largest mixture with its flips and rotations");
  command_line.add_real("--noise", options.noise_fraction, 0.001, 1,
                        "The deviation of the noise to remove, as a fraction of the images' range");
  command_line.parse_arguments();

  const std::set<Index> counts(options.component_counts.begin(), options.component_counts.end());
  options.component_counts.assign(counts.begin(), counts.end());
  const Index max_count =
      std::min<Index>(options.training_sample_count / (options.get_dimensions() + 1), 65'536);
  for (const Index count : counts) {
    if (count >= 1 && count <= max_count) continue;
    throw nisica::InvalidInput("--components = " + std::to_string(count) + " must be in [1, " +
                               std::to_string(max_count) + "] for this --train and --patch");
  }
  return options;
}

void run_study(example::CommandLine& command_line) {
  const Options options = parse_options(command_line);
  example::OutputOptions output_options{options.output_directory,
                                        {options.training_path, options.test_path}};
  for (const Index count : options.component_counts)
    output_options.data_file_names.insert(get_mixture_file_name(count));
  output_options.data_file_names.insert(symmetrized_file_name);
  example::OutputDirectory output(output_options);
  example::ProgressLog progress;
  progress.log_step("Drawing the patches");
  const Dataset dataset = load_dataset(options, progress);
  const std::vector<ModelResult> results = evaluate_models(dataset, options, output, progress);
  progress.log_step("Writing the page");
  write_report(output, dataset, results, options);
  const std::filesystem::path page_path = output.commit();
  for (const ModelResult& result : results)
    std::cout << result.name << ": " << format_scores(result) << '\n';
  std::cout << "Wrote " << page_path.string() << '\n';
}

} // namespace
} // namespace density_study

int main(int argc, char** argv) {
  return example::CommandLine("density_study",
                              "Scores density models of image patches on held-out images, by the "
                              "BSDS300 protocol of Uria, Murray and Larochelle (2013).",
                              argc, argv)
      .run_program(density_study::run_study);
}
