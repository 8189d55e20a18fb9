#include "options.hpp"

#include <common/format.hpp>

#include <algorithm>

namespace redundancy {

std::vector<std::string> Options::get_estimators() const {
  if (uses_both_estimators) return {"cdf", "likelihood"};
  return {estimator};
}

std::vector<Index> Options::get_sweep_sizes() const {
  std::vector<Index> sides{patch_size};
  for (const Index side : {2, 3, 5, 7, 9, 11, 13, 15}) {
    if (side != patch_size && (full_size || side <= std::min<Index>(patch_size + 2, 9)))
      sides.push_back(side);
  }
  std::ranges::sort(sides);
  return sides;
}

std::string Options::describe_sizes() const {
  const Options paper_options;
  const bool matches_paper = repeat_count >= paper_options.repeat_count &&
                             training_sample_count == paper_options.training_sample_count &&
                             test_sample_count == paper_options.test_sample_count;
  std::string text = example::format_count(training_sample_count) + " training and " +
                     example::format_count(test_sample_count) + " test patches, drawn " +
                     (repeat_count == 1 ? "once" : std::to_string(repeat_count) + " times") +
                     (matches_paper ? ": the paper's full sizes."
                                    : "; the paper draws 40,000 and 50,000, 10 times.");
  if (tables_only) return text;
  return text + " Figure 3 goes up to patches of " + std::to_string(get_sweep_sizes().back()) +
         (full_size ? " pixels per side." : " pixels per side; --full takes it to 15.");
}

Options parse_options(example::CommandLine& command_line) {
  Options options;
  command_line.add_study_options(options);
  command_line.add_flag("--gray", options.gray_only,
                        "Analyze only gray, even if the images have color");
  command_line.add_integer("--patch", options.patch_size, 2, 32,
                           "The side length of a patch, in pixels");
  command_line.add_integer("--repeats", options.repeat_count, 1, 1000,
                           "The number of independent repeats");
  command_line.add_integer("--train", options.training_sample_count, 100, 1'000'000,
                           "Training patches per repeat");
  command_line.add_integer("--test", options.test_sample_count, 100, 1'000'000,
                           "Test patches per repeat");
  command_line.add_choice("--estimator", options.estimator, {"cdf", "likelihood"},
                          "The estimator of each exponential power distribution");
  command_line.add_flag("--both-estimators", options.uses_both_estimators,
                        "Write the results of both estimators to results.json");
  command_line.add_choice("--solver", options.solver, {"fast", "paper"},
                          "paper: FastICA, then geodesic descent with Brent's line search");
  command_line.parse_arguments();
  return options;
}

} // namespace redundancy
