// Stops a fit once its progress is small relative to the gain from fitting noise.
#pragma once

#include <common/progress.hpp>

#include <nisica/core/scalar.hpp>
#include <nisica/optimize/report.hpp>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <span>
#include <vector>

namespace example {

/// Returns the maximum of `losses` minus their minimum.
inline double compute_loss_range(std::span<const double> losses) {
  const auto [lowest, highest] = std::minmax_element(losses.begin(), losses.end());
  return *highest - *lowest;
}

/// Returns the sum of the decreases between consecutive `losses`. An increase counts as zero.
inline double compute_total_decrease(std::span<const double> losses) {
  std::vector<double> decreases;
  for (std::size_t i = 1; i < losses.size(); ++i)
    decreases.push_back(std::max(losses[i - 1] - losses[i], 0.0));
  return std::reduce(decreases.begin(), decreases.end());
}

/// Fitting k parameters to N samples lowers the training loss by about k / 2N nats (Wilks). A fit
/// is at a plateau if `compute_change` of its last `window_size` losses is at most `fraction` of
/// that.
struct PlateauCriterion {
  double (*compute_change)(std::span<const double> losses);
  nisica::Index window_size;
  double fraction;
  nisica::Index parameter_count;
  nisica::Index sample_count;
};

/// Returns a callback that logs to `progress`, and cancels the fit once `criterion` holds.
inline nisica::Callback make_plateau_callback(const PlateauCriterion& criterion,
                                              ProgressLog& progress) {
  const double threshold = criterion.fraction * static_cast<double>(criterion.parameter_count) /
                           (2 * static_cast<double>(criterion.sample_count));
  return [=, log_progress = progress.make_fit_callback(),
          losses = std::vector<double>()](const nisica::Progress& state) mutable {
    log_progress(state);
    losses.push_back(state.value);
    return std::ssize(losses) < criterion.window_size ||
           criterion.compute_change({losses.end() - criterion.window_size, losses.end()}) >
               threshold;
  };
}

} // namespace example
