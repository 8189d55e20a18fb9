// Finds outliers: samples that take a component for themselves, and so force the real sources into
// the remaining ones.
#pragma once

#include <nisica/ica/driver/fit_runner.hpp>
#include <nisica/ica/outliers/candidate_test.hpp>
#include <nisica/ica/outliers/candidates.hpp>
#include <nisica/ica/outliers/fill_values.hpp>

#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Sets `outliers` to this rank's first non-empty kind of outliers, and returns whether any rank
/// has some. `extreme_test` receives the test of extreme samples, if one is made.
template <ParameterScalar S>
NISICA_COLD bool test_solution(const Solution<S>& solution, FitRunner<S>& runner,
                               std::vector<Index>& outliers,
                               std::optional<OutlierTest<S>>& extreme_test) {
  const WhitenedData<S>& data = solution.minimizer->objective.get_data();
  const auto has_outliers = [&] {
    return count_on_all_ranks(data.get_context(), std::ssize(outliers)) > 0;
  };
  outliers = find_filled_samples(data, solution.screening);
  if (has_outliers()) return true;
  const Matrix<S>& w = solution.w;
  OutlierCandidates candidates = find_outlier_candidates(data, w, solution.screening);
  if (candidates.rows.empty()) return false;
  extreme_test.emplace(data, w, find_extreme_samples(data, w, candidates.rows), runner);
  outliers = extreme_test->test_extreme_samples();
  if (has_outliers()) return true;
  outliers = OutlierTest<S>(data, w, std::move(candidates), runner).test_tail_samples();
  return has_outliers();
}

/// This rank's outliers in the outputs of `solution`; or nothing if no rank has any, or if a fit
/// was cancelled.
template <ParameterScalar S>
NISICA_COLD std::optional<std::vector<Index>> find_outliers(const Solution<S>& solution,
                                                            FitRunner<S>& runner) {
  std::vector<Index> outliers;
  std::optional<OutlierTest<S>> test;
  if (runner.is_cancelled()) return std::nullopt;
  if (!test_solution(solution, runner, outliers, test)) {
    // Outliers among the other samples make larger ones in their direction look like the events of
    // a sparse source.
    std::optional<OutlierTest<S>> second_test;
    if (runner.is_cancelled() || !test || !test->get_clean_fit() ||
        !test_solution(*test->get_clean_fit(), runner, outliers, second_test))
      return std::nullopt;
    const SampleMask mask = SampleMask().exclude_samples(test->get_candidates().list_indices());
    for (Index& index : outliers) index = mask.get_source_index(index);
  }
  if (runner.is_cancelled()) return std::nullopt;
  return outliers;
}

} // namespace nisica::detail
