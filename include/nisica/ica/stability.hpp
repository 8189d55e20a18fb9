// nisica::estimate_stability: which components repeated fits agree on.
#pragma once

#include <nisica/ica/fit.hpp>

#include <algorithm>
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

template <ParameterScalar S>
StabilityEstimate<S> repeat_fits(const ExecutionContext& context, const AnySource<S>& source,
                                 const AnyContrast<S>& contrast, const AnySolver<S>& solver,
                                 StabilityOptions options);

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
  detail::check_method<C, Solver>();
  return context.run([&] {
    return detail::repeat_fits(context, detail::AnySource(x),
                               *detail::make_any_contrast<S>(contrast),
                               *detail::make_any_solver<S>(solver), options);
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
  return estimate_stability(x, BasicAdaptive<DoublePrecision<typename X::Scalar>>{}, options);
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/ica/impl/stability.hpp>
#endif
