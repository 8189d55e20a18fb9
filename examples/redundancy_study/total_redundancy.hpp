// The total redundancy of small gray patches, and the part of it that each model removes.
#pragma once

#include "patches.hpp"

#include <common/page.hpp>
#include <common/progress.hpp>

#include <string>
#include <vector>

namespace redundancy {

/// All values are in bits per pixel.
struct TotalRedundancy {
  struct ModelRow {
    std::string key;
    std::string title;
    /// The pixels' marginal entropy minus the model's held-out code length.
    double removed = 0;
  };

  /// Why there is no estimate, or empty if there is one.
  std::string error{};
  Index sample_count = 0;
  double joint_entropy = 0;
  double standard_error = 0;
  /// The estimator's error on samples from a mixture that was fitted to the patches.
  double bias = 0;
  /// The pixels' marginal entropy from splines minus that from spacings. It is large if the values
  /// lie on a coarse grid, which the nearest neighbors resolve and the splines do not.
  double marginal_gap = 0;
  /// The pixels' marginal entropy minus their joint entropy.
  double total = 0;
  std::vector<ModelRow> models{};

  /// Whether `total` is far enough from zero for a percentage of it to be meaningful.
  bool is_significant() const;
};

TotalRedundancy measure_total_redundancy(const example::StudyImages& images, const Options& options,
                                         example::ProgressLog& progress);

void add_total_redundancy_section(example::Page& page, const TotalRedundancy& redundancy);
example::Json make_total_redundancy_json(const TotalRedundancy& redundancy);

} // namespace redundancy
