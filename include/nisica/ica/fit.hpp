// nisica::ica: from data to a fitted model.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/ica/compiled.hpp>
#include <nisica/ica/finalization.hpp>
#include <nisica/ica/initialization.hpp>
#include <nisica/ica/options.hpp>
#include <nisica/ica/preparation.hpp>
#include <nisica/ica/result.hpp>
#include <nisica/ica/schedule.hpp>
#include <nisica/ica/solver/deflation.hpp>
#include <nisica/ica/stage.hpp>

#include <concepts>
#include <utility>
#include <vector>

namespace nisica {
namespace detail {

/// Fits prepared data. If that reveals outliers, removes them from `data` and fits again.
template <ParameterScalar S, class C, class Solver>
IcaFit<S> fit_ica(WhitenedData<S>& data, const C& contrast, const Solver& solver,
                  const IcaOptions& options) {
  using Group = typename SolverTraits<Solver>::Group;
  for (int round = 0;; ++round) {
    const std::vector<Stage<S>> stages = plan_stages(data, contrast, solver, options);
    Solution<S> solution =
        run_stages(stages, data, make_initial_unmixing<Group>(data, options), options);
    if (exclude_outliers(data, solution, options, round)) continue;
    IcaFit<S> fit = finalize_fit(data, std::move(solution), options);
    fit.report.is_optimized_build = is_optimized_build;
    return fit;
  }
}

/// The contrast of a call that names only a solver.
template <class S, class Solver>
using ImpliedContrast =
    std::conditional_t<HasOwnCriterion<Solver, S>, NoContrast, DefaultContrast<S>>;

template <class Solver, class S>
concept SolverWithoutContrast = IcaSolver<Solver, S, ImpliedContrast<S, Solver>>;

} // namespace detail

/// Independent component analysis of `x` (channels x samples): a dense Eigen expression or a
/// SampleSource. Minimizes `contrast` with `solver`, and returns the model and a report. Failure to
/// converge is a status in the report.
///
/// Throws InvalidInput if an option is out of range, or if `x` is not finite, is constant, or has
/// too few samples or too low a rank.
template <SampleData X, Contrast<typename X::Scalar> C,
          detail::IcaSolver<typename X::Scalar, C> Solver>
IcaFit<DoublePrecision<typename X::Scalar>> ica(const X& x, const C& contrast, const Solver& solver,
                                                const IcaOptions& options = {}) {
  const detail::ExecutionContext context = detail::make_execution_context(x, options);
  return context.run([&] {
    detail::validate_solver<DoublePrecision<typename X::Scalar>>(solver, x.rows(), options);
    auto data = detail::prepare_data(detail::AnySource(x), options, context,
                                     detail::enables_staging<Solver>);
    return detail::fit_ica(data, contrast, solver, options);
  });
}

/// The same with the default solver, Hybrid.
template <SampleData X, Contrast<typename X::Scalar> C>
IcaFit<DoublePrecision<typename X::Scalar>> ica(const X& x, const C& contrast,
                                                const IcaOptions& options = {}) {
  return ica(x, contrast, Hybrid{}, options);
}

/// The same with LogCosh for real data, and Noncircular for complex data. Jade and Sobi have their
/// own criteria.
template <SampleData X, class S = typename X::Scalar, detail::SolverWithoutContrast<S> Solver>
IcaFit<DoublePrecision<S>> ica(const X& x, const Solver& solver, const IcaOptions& options = {}) {
  return ica(x, detail::ImpliedContrast<S, Solver>{}, solver, options);
}

/// The default fit, which adapts to the sources' distributions: see Adaptive.
template <SampleData X>
IcaFit<DoublePrecision<typename X::Scalar>> ica(const X& x, const IcaOptions& options = {}) {
  return ica(x, detail::AdaptiveContrast<DoublePrecision<typename X::Scalar>>{}, options);
}

namespace detail {

template <class S, class First, class Second>
concept ValidIcaArguments =
    (std::same_as<Second, IcaOptions> &&
     (std::same_as<First, IcaOptions> || Contrast<First, S> || SolverWithoutContrast<First, S>)) ||
    (Contrast<First, S> && IcaSolver<Second, S, First>);

} // namespace detail

/// Matches every invalid call, to name the mistake in one line.
template <class X, class First = IcaOptions, class Second = IcaOptions>
  requires(!(SampleData<X> && detail::ValidIcaArguments<typename X::Scalar, First, Second>))
IcaFit<double> ica(const X& /*x*/, const First& /*first*/ = {}, const Second& /*second*/ = {},
                   const IcaOptions& /*options*/ = {}) {
  constexpr bool always_false = sizeof(X) == 0;
  if constexpr (!SampleData<X>) {
    static_assert(SampleSource<X>, "ica: x must be a dense Eigen matrix of float, double or their "
                                   "complex types, or a SampleSource");
  } else if constexpr (std::is_arithmetic_v<First> || std::is_arithmetic_v<Second>) {
    static_assert(always_false,
                  "ica: pass numbers in IcaOptions, as in ica(x, {.components = 20})");
  } else if constexpr (RealScalar<typename X::Scalar> && !Contrast<First, double> &&
                       Contrast<First, Complex>) {
    static_assert(always_false, "ica: this contrast is for complex data, but x is real");
  } else if constexpr (ComplexScalar<typename X::Scalar> && !Contrast<First, Complex> &&
                       Contrast<First, double>) {
    static_assert(always_false, "ica: this contrast is for real data, but x is complex");
  } else if constexpr (!Contrast<First, typename X::Scalar> && !std::same_as<Second, IcaOptions>) {
    static_assert(Contrast<First, typename X::Scalar>,
                  "ica: the second argument must be a Contrast");
  } else if constexpr (detail::HasOwnCriterion<Second, typename X::Scalar>) {
    static_assert(always_false, "ica: Jade and Sobi take no contrast, as in ica(x, Jade{})");
  } else {
    static_assert(
        always_false,
        "ica: a solver needs `bool step(Walk&) const`, and a contrast `evaluate<Wanted>(Tile<S>, "
        "RowSums&) const`; FastIca needs the unitary group, and deflation an elementwise contrast");
  }
  return {};
}

} // namespace nisica
