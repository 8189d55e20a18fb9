#include "options.hpp"

#include <common/format.hpp>

#include <nisica/core.hpp>

#include <cmath>

namespace complex_study {

Options parse_options(example::CommandLine& command_line) {
  Options options;
  command_line.add_study_options(options);
  command_line.add_integer("--patch", options.patch_size, 4, 32,
                           "The side length of a patch, in pixels");
  command_line.add_integer(
      "--samples", options.sample_count, 1000, 1'000'000,
      "The number of training patches, and of test patches; 50000 with --full or --tables-only");
  command_line.add_real("--tolerance", options.tolerance, 1e-5, 0.1,
                        "The gradient tolerance of each fit; without this option, the "
                        "likelihood models stop at 1/sqrt(samples), or at a plateau of their loss");
  command_line.add_flag("--paper-only", options.is_paper_only,
                        "Skip subspace analysis and the fit of the joint density");
  command_line.add_flag("--no-subspaces", options.no_subspaces,
                        "Skip the comparison with subspace analysis");
  command_line.add_flag("--no-periodic", options.no_periodic,
                        "Skip the second analysis, of the patches' periodic component");
  command_line.parse_arguments();

  if ((options.full_size || options.tables_only) && !command_line.has_option("--samples"))
    options.sample_count = Options::full_sample_count;
  options.stops_at_plateau = !command_line.has_option("--tolerance");
  options.likelihood_tolerance =
      options.stops_at_plateau ? 1 / std::sqrt(options.sample_count) : options.tolerance;
  const Index pixel_count = options.patch_size * options.patch_size;
  if (options.sample_count < 10 * pixel_count) {
    throw nisica::InvalidInput("--samples = " + std::to_string(options.sample_count) +
                               " must be at least " + std::to_string(10 * pixel_count) +
                               ", 10 per pixel of a patch");
  }
  if (options.sample_count * pixel_count > 60'000'000)
    throw nisica::InvalidInput("--samples times the pixel count of a patch = " +
                               example::format_count(options.sample_count * pixel_count) +
                               " must be at most 60,000,000");
  return options;
}

} // namespace complex_study
