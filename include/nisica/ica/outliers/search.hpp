// Finds outliers: samples that take a component for themselves, and so force the real sources into
// the remaining ones.
#pragma once

#include <nisica/ica/driver/fit_runner.hpp>
#include <nisica/ica/outliers/comparison.hpp>
#include <nisica/ica/outliers/distant_samples.hpp>
#include <nisica/ica/outliers/dominated_outputs.hpp>
#include <nisica/ica/outliers/fill_values.hpp>
#include <nisica/ica/outliers/influential_samples.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace nisica::detail {

/// This rank's outliers in the last proposal that the comparison accepts; or nothing if it accepts
/// none, or if a fit was cancelled. An output that outliers dominate is sparse, or two-valued and
/// so not a symmetric super-Gaussian one. Without such outputs, nothing is proposed.
template <ParameterScalar S>
NISICA_COLD std::optional<std::vector<Index>>
find_outliers(const WhitenedData<S>& data, const Solution<S>& solution,
              bool separates_gaussian_sources, FitRunner<S>& runner) {
  const std::vector<NonGaussianity>& shapes = solution.screening;
  const bool has_sparse_output = std::any_of(shapes.begin(), shapes.end(), is_sparse);
  if (runner.is_cancelled() ||
      (!has_sparse_output && shapes[0].get_ignored_fraction() == 0 &&
       std::all_of(shapes.begin(), shapes.end(), is_symmetric_super_gaussian)))
    return std::nullopt;
  std::optional<std::vector<Index>> outliers;
  // Returns whether it has accepted `proposal`, with no sign that a source went with it: the rank
  // holds, no output is noise, and few samples were events.
  const auto test_proposal = [&](Proposal proposal) {
    constexpr Index min_samples_per_channel = 20; // for a trial fit to a minority of the samples
    const ExecutionContext& context = data.get_context();
    const Index count = count_on_all_ranks(context, std::ssize(proposal.samples));
    if (count == 0 || data.get_sample_count() - count <
                          std::min(count, min_samples_per_channel * data.get_source().rows()))
      return false;
    DominatedOutputs dominated = count_dominated_outputs(data, solution.w, proposal.samples);
    if (dominated.source_count > 0 && dominated.other_count == 0) return false;
    proposal.samples = std::move(dominated.other_samples);
    // The tails of several sources can dominate one output too, but not that of one sensor.
    proposal.dominates_one_output =
        dominated.other_count == 1 && !(proposal.is_tail && dominated.oblique_count > 0);
    const std::optional<WhitenedData<S>> clean =
        whiten_other_samples(data, proposal.samples, runner.get_options(), true);
    if (!clean) return false;
    // Samples that fill dimensions of their own displace no source, or are one.
    const Index lost_rank = solution.w.rows() - clean->get_component_count();
    if (lost_rank > 0 && !proposal.is_missing && dominated.other_count <= lost_rank) return false;
    const Solution<S> trial = runner.fit_coarsely(*clean);
    const Comparison<S> comparison(data, solution.w, *clean, trial, separates_gaussian_sources);
    if (!comparison.is_trial_better(proposal)) return false;
    std::optional<std::vector<Index>> accepted = comparison.remove_events(proposal);
    if (!accepted) return false;
    outliers = std::move(accepted);
    return lost_rank <= 0 && comparison.count_noise_outputs() == 0 &&
           2 * count_on_all_ranks(context, std::ssize(*outliers)) > count;
  };
  test_proposal(propose_filled_samples(data));
  if (!outliers && (has_sparse_output || shapes[0].get_ignored_fraction() > 0)) {
    const DistanceHistogram histogram(data);
    // A further cut excludes fewer samples, and the next round tests the others again.
    for (const Index cut : histogram.find_cuts()) {
      if (test_proposal(histogram.propose_samples(cut))) break;
    }
  }
  if (!outliers && has_sparse_output) test_proposal(propose_influential_samples(data));
  return runner.is_cancelled() ? std::nullopt : outliers;
}

} // namespace nisica::detail
