// The patches of the BSDS300 protocol (Uria, Murray and Larochelle 2013).
#pragma once

#include "options.hpp"

#include <common/page.hpp>
#include <common/progress.hpp>

#include <nisica/core/matrix.hpp>

#include <cstddef>
#include <vector>

namespace density_study {

/// Each matrix has Options::get_dimensions() rows, and one patch per column.
struct Dataset {
  nisica::Matrix<float> training;
  nisica::Matrix<float> test;
  std::size_t training_image_count = 0;
  std::size_t test_image_count = 0;
  /// The skipped files, and the images that are too small for an equal number of patches.
  std::vector<example::Setting> notices = {};
};

/// Converts each image to gray codes, draws patches, dequantizes them to [0, 1), subtracts each
/// one's mean, and drops its last pixel. A file among the test images is not used for training.
/// Logs Dataset::notices to `progress`.
Dataset load_dataset(const Options& options, example::ProgressLog& progress);

} // namespace density_study
