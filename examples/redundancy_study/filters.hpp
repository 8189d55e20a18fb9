// Learns the linear maps that the study compares. All act on AC coefficients, and whiten them.
#pragma once

#include "options.hpp"
#include "patches.hpp"

#include <common/progress.hpp>

#include <string>
#include <utility>
#include <vector>

namespace redundancy {

struct NamedMap {
  std::string name;
  LinearMap map;
};

struct Filters {
  LinearMap pca;
  LinearMap symmetric;
  LinearMap random;
  LinearMap ica;
  /// The ICA fit's iteration count and termination.
  int iterations = 0;
  bool reached_iteration_limit = false;

  /// RND, SYM, PCA and ICA, at unit variance.
  std::vector<NamedMap> get_whitening_maps() const;
  /// oPCA, wPCA, wICA and nICA, at determinant one.
  std::vector<NamedMap> make_codes() const;
};

Filters learn_filters(const Patches& patches, const RealMatrix& training, const Options& options,
                      example::ProgressLog& progress);

/// Returns the maximum-likelihood filters of the Lp-spherical model, optimized from `start`.
LinearMap learn_lp_filters(const RealMatrix& training, const LinearMap& start,
                           const Options& options, example::ProgressLog& progress);

} // namespace redundancy
