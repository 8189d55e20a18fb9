// From the solver's matrix to the result: order, signs, diagnostics and the fitted contrast.
#pragma once

#include <nisica/ica/data/gaussianity.hpp>
#include <nisica/ica/driver/stage_runner.hpp>
#include <nisica/ica/objective/separation_error.hpp>
#include <nisica/ica/options.hpp>
#include <nisica/ica/result.hpp>
#include <nisica/linalg/sorting.hpp>
#include <nisica/optimize/group.hpp>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The rows by decreasing explained variance, with each subspace's rows kept adjacent. Subspaces
/// are swapped only with others of their size.
template <ParameterScalar S>
NISICA_COLD std::vector<Index> sort_rows_by_variance(const Whitener<S>& whitener,
                                                     const Matrix<S>& w_inverse,
                                                     const std::vector<Index>& subspace_sizes) {
  const Vector<double> variances = compute_squared_column_norms(
      scale_rows(whitener.get_relative_units(), multiply_matrices(whitener.coloring, w_inverse)));
  std::vector<Index> first_rows(subspace_sizes.size());
  std::exclusive_scan(subspace_sizes.begin(), subspace_sizes.end(), first_rows.begin(), Index{0});
  const auto get_variances = [&](Index subspace) {
    return make_vector(subspace_sizes[subspace],
                       [&](Index k) { return variances(first_rows[subspace] + k); });
  };
  const Vector<double> totals = make_vector(std::ssize(subspace_sizes), [&](Index subspace) {
    return compute_sum(get_variances(subspace));
  });

  std::vector<Index> remaining = argsort_descending(totals);
  std::vector<Index> order;
  for (const Index size : subspace_sizes) {
    const auto next = std::find_if(remaining.begin(), remaining.end(), [&](Index subspace) {
      return subspace_sizes[static_cast<std::size_t>(subspace)] == size;
    });
    for (const Index member : argsort_descending(get_variances(*next)))
      order.push_back(first_rows[static_cast<std::size_t>(*next)] + member);
    remaining.erase(next);
  }
  return order;
}

template <ParameterScalar S>
NISICA_COLD IcaFit<S> finalize_fit(Solution<S> solution, const IcaOptions& options) {
  IcaObjective<S>& objective = solution.minimizer->objective;
  const AnyContrast<S>& contrast = objective.get_contrast();
  const AnySolver<S>& solver = *solution.minimizer->solver;
  const WhitenedData<S>& data = objective.get_data();
  const Whitener<S>& whitener = data.get_whitener();
  const Matrix<S> w =
      objective.is_unitary() ? Unitary::validate_start(solution.w) : normalize_rows(solution.w);
  const Matrix<S> w_inverse = solver.invert(w);
  const std::vector<Index> order =
      options.keep_order || contrast.get_properties().keeps_order
          ? list_indices(w.rows())
          : sort_rows_by_variance(whitener, w_inverse, contrast.get_subspace_sizes(w.rows()));
  auto [model, phases] =
      whitener.make_model(select_rows(w, order), select_columns(w_inverse, order));

  IcaReport report;
  solution.monitor.record_time();
  static_cast<Report&>(report) = std::move(solution.monitor).finish_report(solution.status);
  report.passes = data.get_pass_count();
  report.rank = whitener.rank;
  report.rank_is_uncertain = whitener.rank_is_uncertain;
  report.left_out = data.get_source().get_mask().list_excluded_samples();
  std::erase_if(report.left_out, [&](Index index) {
    return !options.skip.empty() && options.skip[static_cast<std::size_t>(index)];
  });
  // Mixtures of sources are close to Gaussian too, so a fit that was stopped early is not tested.
  if (report.converged() || report.status == Status::stalled || report.iterations >= 100) {
    const auto list_components = [&](const std::vector<bool>& row_flags) {
      std::vector<Index> components;
      for (Index i = 0; i < std::ssize(row_flags); ++i) {
        if (row_flags[order[i]]) components.push_back(i);
      }
      return components;
    };
    if (!solver.get_properties().separates_gaussian_sources)
      report.gaussian_components = list_components(find_gaussian_rows(data, w, solution.screening));
    report.ambiguous_components = list_components(solver.find_ambiguous_rows(objective, w));
  }
  // The estimate is for a stationary point of a contrast that determines every row.
  if (report.converged() && solver.get_properties().minimizes_objective &&
      !contrast.get_properties().couples_rows)
    report.separation_errors =
        select_entries(estimate_separation_errors(objective, solution.w), order);
  report.is_optimized_build = contrast.get_properties().is_optimized_build;
  report.instruction_set = get_instruction_set();
  report.contrast = contrast.reorder(order, phases);
  return {std::move(model), std::move(report)};
}

} // namespace nisica::detail
