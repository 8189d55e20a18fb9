// The patches of the BSDS300 protocol (Uria, Murray and Larochelle 2013).
#pragma once

#include "options.hpp"

#include <common/page.hpp>
#include <common/progress.hpp>

#include <nisica/core/matrix.hpp>
#include <nisica/image/image.hpp>

#include <cstddef>
#include <vector>

namespace density_study {

/// Each matrix has Options::get_dimensions() rows, and one patch per column.
struct Dataset {
  nisica::Matrix<float> training;
  nisica::Matrix<float> test;
  /// The centers of some test images, and the same with Gaussian noise of `noise_deviation`.
  std::vector<nisica::Image> crops;
  std::vector<nisica::Image> noisy_crops;
  double noise_deviation = 0;
  /// The crops' smallest value, and their range, which is the peak of a PSNR.
  double min_value = 0;
  double value_range = 0;
  std::size_t training_image_count = 0;
  std::size_t test_image_count = 0;
  /// The skipped files, and the images that are too small for an equal number of patches.
  std::vector<example::Setting> notices = {};
};

/// Converts each image to gray codes, dequantizes them to [0, 1), draws patches, subtracts each
/// one's mean, and drops its last pixel. A file among the test images is not used for training.
/// Logs Dataset::notices to `progress`.
Dataset load_dataset(const Options& options, example::ProgressLog& progress);

} // namespace density_study
