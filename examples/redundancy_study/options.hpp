// The command-line options of `redundancy_study`.
#pragma once

#include <common/command_line.hpp>

#include <nisica/core.hpp>

#include <string>
#include <vector>

namespace redundancy {

using nisica::Index;

struct Options : example::StudyOptions {
  bool gray_only = false;
  Index patch_size = 7;
  Index repeat_count = 10;
  Index training_sample_count = 40'000;
  Index test_sample_count = 50'000;
  /// The estimator on the page. With `uses_both_estimators`, results.json has the other too.
  std::string estimator = "cdf";
  bool uses_both_estimators = false;
  std::string solver = "fast";

  std::vector<std::string> get_estimators() const;
  /// Returns the patch sizes of Figure 3.
  std::vector<Index> get_sweep_sizes() const;
  /// Returns a comparison of this run's sizes with the paper's, as text.
  std::string describe_sizes() const;
};

Options parse_options(example::CommandLine& command_line);

} // namespace redundancy
