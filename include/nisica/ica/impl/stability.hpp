// The definitions for ica/stability.hpp.
#pragma once

#include <nisica/ica/impl/fit.hpp>
#include <nisica/ica/stability.hpp>
#include <nisica/ica/stability/bootstrap.hpp>
#include <nisica/ica/stability/consensus.hpp>
#include <nisica/linalg/unitary.hpp>

#include <cstdint>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

namespace nisica::detail {

inline void validate_options(const StabilityOptions& options) {
  check_argument(options.run_count >= 2 && options.run_count <= 1000,
                 "estimate_stability: run_count = ", options.run_count, " must be from 2 to 1000");
  check_argument(options.block_size >= 0, "estimate_stability: block_size = ", options.block_size,
                 " must not be negative");
  check_argument(
      options.ica.start.is_empty(),
      "estimate_stability: IcaOptions::start must be empty, since each run draws its own");
}

/// One fit's unmixing matrix for the white data, with rows of unit norm, and its report.
template <ParameterScalar S>
std::pair<Matrix<S>, IcaReport> run_fit(WhitenedData<S>& data, const AnyContrast<S>& contrast,
                                        const AnySolver<S>& solver, IcaOptions options,
                                        Index block_size, Index run_index) {
  Random random(options.seed, run_index);
  if (run_index > 0) {
    options.seed = static_cast<std::int64_t>(random.bits() >> 1);
    options.exclude_outliers = false; // done in the first run; all must share its whitening
  }
  if (run_index == 0 || block_size == 0) {
    IcaFit<S> fit = fit_whitened_data(data, contrast, solver, options);
    return {data.get_whitener().convert_to_white_space(fit.model.unmixing()),
            std::move(fit.report)};
  }
  // A resample of white data is only approximately white, so it is whitened again.
  const BlockResample<S> resample(data, block_size, random);
  options = {.tolerance = options.tolerance,
             .max_iterations = options.max_iterations,
             .seed = options.seed,
             .skip = resample.get_placeholder_flags(),
             .callback = options.callback,
             .exclude_outliers = false,
             .weights = resample.get_weights()};
  const auto fit_resample = [&] {
    return fit_ica(data.get_context(), AnySource(resample), contrast, solver, options);
  };
  IcaFit<S> fit = call_with_error_context(fit_resample, "estimate_stability: resample ", run_index);
  // A resample that misses a short source has a lower rank, and no estimate of that source.
  Matrix<S> w = make_zero_matrix<S>(resample.rows(), resample.rows());
  overwrite_rows(w, 0, normalize_rows(fit.model.unmixing()));
  return {std::move(w), std::move(fit.report)};
}

template <ParameterScalar S>
StabilityEstimate<S> make_consensus(const Whitener<S>& whitener, Runs<S> runs,
                                    const AnySolver<S>& solver, std::vector<IcaReport> reports) {
  // The means are not normalized first, so the least stable components yield the most.
  const Matrix<S> means = align_runs(runs);
  const Matrix<S> w =
      solver.get_properties().is_unitary ? nearest_unitary(means) : normalize_rows(means);
  const Matrix<S> w_inverse = solver.invert(w);
  const std::vector<Index> order = sort_rows_by_variance(
      whitener, w_inverse, std::vector<Index>(static_cast<std::size_t>(w.rows()), 1));
  return {whitener.make_model(select_rows(w, order), select_columns(w_inverse, order)).map,
          select_entries(compute_stability_indices(runs), order), std::move(reports)};
}

template <ParameterScalar S>
StabilityEstimate<S> repeat_fits(const ExecutionContext& context, const AnySource<S>& source,
                                 const AnyContrast<S>& contrast, const AnySolver<S>& solver,
                                 StabilityOptions options) {
  validate_options(options);
  context.check_shared_settings(
      {{"StabilityOptions::run_count", static_cast<double>(options.run_count)},
       {"StabilityOptions::block_size", static_cast<double>(options.block_size)}});
  std::mutex callback_mutex;
  if (options.ica.callback) {
    options.ica.callback = [&callback_mutex,
                            callback = std::move(options.ica.callback)](const Progress& progress) {
      const std::scoped_lock lock(callback_mutex);
      return callback(progress);
    };
  }
  WhitenedData<S> data = prepare_fit(context, source, solver, options.ica);
  const Index max_block_size =
      count_on_all_ranks(context, data.get_source().cols()) / (2 * context.get_rank_count());
  check_argument(options.block_size <= max_block_size,
                 "estimate_stability: block_size = ", options.block_size,
                 " must be at most half the sample count per rank, ", max_block_size);
  Runs<S> runs(static_cast<std::size_t>(options.run_count));
  std::vector<IcaReport> reports(runs.size());
  const auto store_run = [&](WhitenedData<S>& run_data, Index index) {
    std::tie(runs[index], reports[index]) =
        run_fit(run_data, contrast, solver, options.ica, options.block_size, index);
  };
  store_run(data, 0);
  // Ranks must make their collective calls in one order, so their threads share each run instead.
  const bool is_distributed = context.get_rank_count() > 1;
  const auto run = [&](Index index) {
    WhitenedData<S> run_data = data.share_with(
        is_distributed ? context : ExecutionContext(context.get_function_name(), 1));
    store_run(run_data, index + 1);
  };
  if (is_distributed) {
    for (Index index = 0; index + 1 < options.run_count; ++index) run(index);
  } else {
    context.for_each(options.run_count - 1, run);
  }
  return make_consensus(data.get_whitener(), std::move(runs), solver, std::move(reports));
}

NISICA_PRECOMPILE(repeat_fits);

} // namespace nisica::detail
