// The options of density_study.
#pragma once

#include <common/command_line.hpp>

#include <nisica/core/scalar.hpp>

#include <filesystem>
#include <vector>

namespace density_study {

using nisica::Index;

struct Options : example::CommonOptions {
  /// Each is an image file or a directory of them.
  std::filesystem::path training_path;
  std::filesystem::path test_path;
  Index patch_size = 8;
  Index training_sample_count = 2'000'000;
  Index test_sample_count = 1'000'000;
  /// One Student-t mixture is fitted for each.
  std::vector<Index> component_counts{16, 200};
  Index max_iterations = 200;
  /// The iterations of Symmetrized::refit on the last mixture; 0 only averages it.
  Index symmetrized_iterations = 0;
  /// The deviation of the noise that the models remove, as a fraction of the images' range.
  double noise_fraction = 0.1;

  /// The last pixel is dropped, since the mean subtraction determines it.
  Index get_dimensions() const { return patch_size * patch_size - 1; }
};

} // namespace density_study
