// The definitions for ica/fit.hpp: the outermost loop of a fit.
#pragma once

#include <nisica/ica/data/preparation.hpp>
#include <nisica/ica/driver/finalization.hpp>
#include <nisica/ica/driver/fit_runner.hpp>
#include <nisica/ica/fit.hpp>
#include <nisica/ica/outliers/search.hpp>

#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Fits prepared data. If that reveals outliers, removes them from `data` and fits again.
template <ParameterScalar S>
NISICA_COLD IcaFit<S> fit_whitened_data(WhitenedData<S>& data, const AnyContrast<S>& contrast,
                                        const AnySolver<S>& solver, const IcaOptions& options) {
  constexpr int max_round_count = 16;
  const Index components = get_requested_component_count(options);
  const bool excludes_outliers = options.exclude_outliers && !options.white;
  FitRunner<S> runner(data.get_context(), options);
  for (int round = 0;; ++round) {
    if (!excludes_outliers) check_rank("ica", components, data.get_whitener().rank);
    // Outliers can be so large that the other samples are within their rounding error.
    Solution<S> solution = data.get_component_count() < components
                               ? runner.fit_coarsely(data)
                               : runner.fit(data, contrast, solver);
    const std::optional<std::vector<Index>> outliers =
        excludes_outliers
            ? find_outliers(data, solution, solver.get_properties().separates_gaussian_sources,
                            runner)
            : std::nullopt;
    if (!outliers) {
      check_rank("ica", components, data.get_whitener().rank);
      if (runner.is_cancelled() && !solution.monitor.is_cancelled())
        solution.status = Status::cancelled;
      return finalize_fit(std::move(solution), options);
    }
    check_argument(round < max_round_count, "ica: outliers remain after ", max_round_count,
                   " rounds of exclusion; flag the corrupt samples in IcaOptions::skip, or set "
                   "IcaOptions::exclude_outliers = false");
    std::optional<WhitenedData<S>> clean =
        whiten_other_samples(data, *outliers, options, data.get_passes().has_cache);
    check_argument(clean.has_value(), "ica: x is constant apart from outliers and fill values");
    data = std::move(*clean);
    // The outliers may have supplied part of the requested rank.
    if (data.get_component_count() < solution.w.rows())
      check_rank("ica", components, data.get_whitener().rank);
  }
}

/// Validates the solver, and then whitens the data for it.
template <ParameterScalar S>
WhitenedData<S> prepare_fit(const ExecutionContext& context, const AnySource<S>& source,
                            const AnySolver<S>& solver, const IcaOptions& options) {
  solver.validate(get_planned_component_count(options, source.rows()));
  return prepare_data(context, source, options, solver.get_properties().is_staged);
}

template <ParameterScalar S>
[[gnu::noinline]] IcaFit<S> fit_ica(const ExecutionContext& context, const AnySource<S>& source,
                                    const AnyContrast<S>& contrast, const AnySolver<S>& solver,
                                    const IcaOptions& options) {
  WhitenedData<S> data = prepare_fit(context, source, solver, options);
  return fit_whitened_data(data, contrast, solver, options);
}

NISICA_PRECOMPILE(fit_ica);

} // namespace nisica::detail
