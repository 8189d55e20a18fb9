// nisica::estimate_stability: which components repeated fits agree on.
#pragma once

#include <nisica/ica/bootstrap.hpp>
#include <nisica/ica/consensus.hpp>
#include <nisica/ica/fit.hpp>
#include <nisica/linalg/lu.hpp>
#include <nisica/linalg/unitary.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace nisica {

struct StabilityOptions {
  /// The number of fits, from 2 to 1,000.
  int run_count = 20;
  /// If positive, every run but the first fits a bootstrap resample, drawn in blocks of this many
  /// adjacent samples. Use 1 for independent samples, and several correlation times for a
  /// recording. With 0, the runs differ only in their starts.
  Index block_size = 0;
  /// For every fit. Its seed determines the runs' seeds, and its `start` must be empty. The
  /// callback is called from any of the threads, one call at a time.
  IcaOptions ica = {};
};

template <ParameterScalar S>
struct StabilityEstimate {
  /// The consensus of the runs, with the order, scale and signs of an IcaFit's model.
  LinearMap<S> model;
  /// For each component of `model`, the mean absolute correlation between its estimates in two
  /// runs, minus that with the other components' estimates. It is 1 if all runs agree; above 0.9 is
  /// usually taken as reliable.
  Vector<double> stability;
  /// One per run. The first is of a fit to the data itself, and lists the outliers.
  std::vector<IcaReport> reports;

  /// Whether every run converged. Otherwise `stability` may be too low.
  bool converged() const { return std::ranges::all_of(reports, &IcaReport::converged); }
};

namespace detail {

/// A contrast and a solver, behind one type.
template <ParameterScalar S>
struct FitMethod {
  /// May exclude outliers from its argument.
  std::function<IcaFit<S>(WhitenedData<S>&, const IcaOptions&)> fit;
  bool uses_cache;
  bool is_unitary;
};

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
std::pair<Matrix<S>, IcaReport> run_fit(WhitenedData<S>& data, const FitMethod<S>& method,
                                        IcaOptions options, Index block_size, Index run_index) {
  Random random(options.seed, run_index);
  if (run_index > 0) {
    options.seed = static_cast<std::int64_t>(random.bits() >> 1);
    options.exclude_outliers = false; // the first run has, and all must share its whitening
  }
  if (run_index == 0 || block_size == 0) {
    IcaFit<S> fit = method.fit(data, options);
    return {convert_to_white_space(data.get_whitener(), fit.model.unmixing()),
            std::move(fit.report)};
  }
  // A resample of white data is only approximately white, so it is whitened again.
  const BlockResample<S> resample(data, block_size, random);
  options = {.components = resample.rows(),
             .tolerance = options.tolerance,
             .max_iterations = options.max_iterations,
             .seed = options.seed,
             .skip = resample.get_placeholder_flags(),
             .callback = options.callback,
             .exclude_outliers = false};
  const auto fit_resample = [&] {
    WhitenedData<S> resampled =
        prepare_data(AnySource(resample), options, data.get_context(), method.uses_cache);
    return method.fit(resampled, options);
  };
  IcaFit<S> fit = call_with_error_context(fit_resample, "estimate_stability: resample ", run_index);
  return {fit.model.unmixing().rowwise().normalized(), std::move(fit.report)};
}

template <ParameterScalar S>
StabilityEstimate<S> make_consensus(const Whitener<S>& whitener, Runs<S> runs, bool is_unitary,
                                    std::vector<IcaReport> reports) {
  // The means are not normalized first, so the least stable components yield the most.
  const Matrix<S> means = align_runs(runs);
  const Matrix<S> w = is_unitary ? nearest_unitary(means) : means.rowwise().normalized();
  const Matrix<S> w_inverse = is_unitary ? w.adjoint() : invert_matrix(w);
  const std::vector<Index> order = sort_rows_by_variance(
      whitener, w_inverse, std::vector<Index>(static_cast<std::size_t>(w.rows()), 1));
  return {whitener.make_model(w(order, all_indices), w_inverse(all_indices, order)).map,
          compute_stability_indices(runs)(order), std::move(reports)};
}

template <ParameterScalar S>
StabilityEstimate<S> repeat_fits(const AnySource<S>& source, const FitMethod<S>& method,
                                 StabilityOptions options, const ExecutionContext& context) {
  std::mutex callback_mutex;
  if (options.ica.callback) {
    options.ica.callback = [&callback_mutex,
                            callback = std::move(options.ica.callback)](const Progress& progress) {
      const std::scoped_lock lock(callback_mutex);
      return callback(progress);
    };
  }
  WhitenedData<S> data = prepare_data(source, options.ica, context, method.uses_cache);
  check_argument(options.block_size <= data.get_sample_count() / (2 * context.get_rank_count()),
                 "estimate_stability: block_size = ", options.block_size,
                 " must be at most half the sample count per rank, ",
                 data.get_sample_count() / (2 * context.get_rank_count()));
  Runs<S> runs(static_cast<std::size_t>(options.run_count));
  std::vector<IcaReport> reports(runs.size());
  const auto store_run = [&](WhitenedData<S>& run_data, Index index) {
    std::tie(runs[index], reports[index]) =
        run_fit(run_data, method, options.ica, options.block_size, index);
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
  return make_consensus(data.get_whitener(), std::move(runs), method.is_unitary,
                        std::move(reports));
}

} // namespace detail

/// Repeats `ica(x, contrast, solver, options.ica)` from different starts, and optionally on
/// bootstrap resamples, as Icasso does. `x` (channels x samples) is whitened once. Returns the
/// consensus model, and how closely the runs reproduce each of its components. The result does not
/// depend on the thread count.
///
/// Throws InvalidInput where `ica` does, if an option is out of range, or if a resample has a lower
/// rank than `x`.
template <SampleData X, Contrast<typename X::Scalar> C,
          detail::IcaSolver<typename X::Scalar, C> Solver,
          class S = DoublePrecision<typename X::Scalar>>
StabilityEstimate<S> estimate_stability(const X& x, const C& contrast, const Solver& solver,
                                        const StabilityOptions& options = {}) {
  const detail::ExecutionContext context = detail::make_execution_context(x, options.ica);
  const detail::FitMethod<S> method{
      [&](detail::WhitenedData<S>& data, const IcaOptions& run_options) {
        return detail::fit_ica(data, contrast, solver, run_options);
      },
      detail::enables_staging<Solver>,
      std::same_as<typename detail::SolverTraits<Solver>::Group, Unitary>};
  return context.run([&] {
    detail::validate_options(options);
    context.check_shared_settings(
        {{"StabilityOptions::run_count", static_cast<double>(options.run_count)},
         {"StabilityOptions::block_size", static_cast<double>(options.block_size)}});
    detail::validate_solver<S>(solver, x.rows(), options.ica);
    return detail::repeat_fits(detail::AnySource(x), method, options, context);
  });
}

/// The same with the default solver.
template <SampleData X, Contrast<typename X::Scalar> C>
auto estimate_stability(const X& x, const C& contrast, const StabilityOptions& options = {}) {
  return estimate_stability(x, contrast, Hybrid{}, options);
}

/// The same for `ica(x, solver, options.ica)`.
template <SampleData X, detail::SolverWithoutContrast<typename X::Scalar> Solver>
auto estimate_stability(const X& x, const Solver& solver, const StabilityOptions& options = {}) {
  return estimate_stability(x, detail::ImpliedContrast<typename X::Scalar, Solver>{}, solver,
                            options);
}

/// The same for the default fit.
template <SampleData X>
auto estimate_stability(const X& x, const StabilityOptions& options = {}) {
  return estimate_stability(x, detail::AdaptiveContrast<DoublePrecision<typename X::Scalar>>{},
                            options);
}

} // namespace nisica
