// From the solver's matrix to the result: order, signs, diagnostics and the fitted contrast.
#pragma once

#include <nisica/ica/diagnostics/gaussian_outputs.hpp>
#include <nisica/ica/diagnostics/separation_error.hpp>
#include <nisica/ica/driver/initialization.hpp>
#include <nisica/ica/driver/stage_runner.hpp>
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

/// Sets the members of `report` that judge the separation. Component i is row `order[i]` of `w`.
template <ParameterScalar S>
NISICA_COLD void diagnose_fit(IcaObjective<S>& objective, const AnySolver<S>& solver,
                              const Matrix<S>& w, const std::vector<Index>& order,
                              IcaReport& report) {
  // Mixtures of sources are close to Gaussian too, so a fit that was stopped early is not tested.
  constexpr int min_iteration_count = 100;
  report.is_tested = report.converged() || report.status == Status::stalled ||
                     report.iterations >= min_iteration_count;
  if (!report.is_tested) return;
  const WhitenedData<S>& data = objective.get_data();
  const ContrastProperties contrast = objective.get_contrast().get_properties();
  const Matrix<S> filters = normalize_rows(w);
  const Matrix<S> y = sample_output_blocks(data, filters, get_diagnostic_sample_count(data));
  const Matrix<S> varying = remove_constant_samples(data, filters, y);
  const std::vector<Index> gaussian_rows =
      solver.get_properties().separates_gaussian_sources
          ? std::vector<Index>{}
          : find_gaussian_rows(data, filters, varying, y.cols(), contrast.fits_parameters);
  const std::vector<bool> is_ambiguous = solver.find_ambiguous_rows(objective, filters);
  for (Index i = 0; i < w.rows(); ++i) {
    if (std::count(gaussian_rows.begin(), gaussian_rows.end(), order[i]) > 0)
      report.gaussian_components.push_back(i);
    if (!is_ambiguous.empty() && is_ambiguous[order[i]]) report.ambiguous_components.push_back(i);
  }
  // The estimate is for a stationary point of a contrast that determines every row.
  if (!report.converged() || !solver.get_properties().minimizes_objective || contrast.couples_rows)
    return;
  const SeparationErrors estimate = estimate_separation_errors(objective, w, y, varying);
  report.separation_errors = select_entries(estimate.errors, order);
  report.model_violation = estimate.violation;
  if (gaussian_rows.size() < 2) return;
  // Their gains only seem determined, because the fit has chosen them to suit the samples.
  for (const Index i : report.gaussian_components) report.separation_errors(i) = 1;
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
  const Matrix<S> start = options.keep_order && !options.start.is_empty()
                              ? make_initial_unmixing(data, options, false)
                              : Matrix<S>();
  auto [model, phases] =
      whitener.make_model(select_rows(w, order), select_columns(w_inverse, order), start);

  IcaReport report;
  solution.monitor.record_time();
  static_cast<Report&>(report) = std::move(solution.monitor).finish_report(solution.status);
  report.passes = data.get_pass_count();
  report.rank = whitener.rank;
  report.rank_is_uncertain = whitener.rank_is_uncertain;
  report.left_out = data.get_source().get_mask().list_excluded_samples();
  std::erase_if(report.left_out, [&](Index index) {
    return (!options.skip.empty() && options.skip[static_cast<std::size_t>(index)]) ||
           (options.weights.size() > 0 && options.weights(index) == 0);
  });
  diagnose_fit(objective, solver, solution.w, order, report);
  report.is_optimized_build = contrast.get_properties().is_optimized_build;
  report.instruction_set = get_instruction_set();
  report.contrast = contrast.reorder(order, phases);
  return {std::move(model), std::move(report)};
}

} // namespace nisica::detail
