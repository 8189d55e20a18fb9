// The command-line options of `complex_study`.
#pragma once

#include <common/command_line.hpp>

#include <nisica/core.hpp>

namespace complex_study {

using nisica::Index;

struct Options : example::StudyOptions {
  static constexpr Index full_sample_count = 50'000;

  Index patch_size = 16;
  /// The number of training patches, and also of test patches.
  Index sample_count = 20'000;
  double tolerance = 1e-3;
  /// For the two models with fitted parameters. Unless --tolerance is given, it is the gradient's
  /// sampling error, 1 / √N: further iterations fit noise in the phases.
  double likelihood_tolerance = 0;
  /// Whether those two also stop at a plateau of their loss. False if --tolerance is given.
  bool stops_at_plateau = true;
  bool no_subspaces = false;
  /// It also omits the fit of the joint density.
  bool is_paper_only = false;
  bool no_periodic = false;
};

Options parse_options(example::CommandLine& command_line);

} // namespace complex_study
