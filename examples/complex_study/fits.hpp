// The fits: four complex models, subspace analysis, and their controls.
#pragma once

#include "filter_bank.hpp"

#include <common/progress.hpp>

#include <nisica/ica/fit.hpp>

#include <optional>
#include <string>
#include <vector>

namespace complex_study {

/// The compared models, in the order of the tables' rows.
enum ModelIndex {
  whitened,
  random_basis,
  circular,
  phase_model,
  full_likelihood,
  joint_density,
  circular_again,
  subspaces
};

/// The constant a in the contrast √(a + |s|²).
inline constexpr double modulus_smoothing = 0.1;

struct FittedModel {
  ModelIndex index;
  /// The key in results.json and the prefix of file names.
  std::string key;
  /// The label on the page.
  std::string name;
  FilterBank filter_bank;
  /// Empty for the controls, which are not fitted.
  std::optional<nisica::IcaReport> report{};
};

/// Returns one entry per ModelIndex, up to and including `last_index`, which is at least
/// `phase_model`.
std::vector<FittedModel> fit_models(const Dataset& data, ModelIndex last_index,
                                    const Options& options, example::ProgressLog& progress);

} // namespace complex_study
