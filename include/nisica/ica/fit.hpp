// nisica::ica: from data to a fitted model.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/ica/contrast/any_contrast.hpp>
#include <nisica/ica/options.hpp>
#include <nisica/ica/result.hpp>
#include <nisica/ica/solver/any_solver.hpp>
#include <nisica/ica/solver/deflation.hpp>

#include <concepts>
#include <type_traits>

namespace nisica {

class Negentropy;

namespace detail {

template <ParameterScalar S>
IcaFit<S> fit_ica(const ExecutionContext& context, const AnySource<S>& source,
                  const AnyContrast<S>& contrast, const AnySolver<S>& solver,
                  const IcaOptions& options);

template <class C, class Solver>
consteval void check_method() {
  static_assert(!std::derived_from<C, PartlySignedContrast> || std::same_as<Solver, Hybrid>,
                "ica: an adaptive contrast needs the default solver, Hybrid");
  static_assert(
      !std::same_as<C, Negentropy> || !requires(Solver solver) { Unconstrained{solver.optimizer}; },
      "ica: Negentropy needs a unitary solver, since it holds only for white outputs");
}

/// The contrast of a call that names an optimizer but no contrast.
template <DataScalar S>
using DefaultContrast = std::conditional_t<ComplexScalar<S>, Noncircular, LogCosh>;

/// The contrast of a call that names only a solver.
template <class S, class Solver>
using ImpliedContrast =
    std::conditional_t<has_own_criterion<Solver>, NoContrast, DefaultContrast<S>>;

template <class Solver, class S>
concept SolverWithoutContrast = IcaSolver<Solver, S, ImpliedContrast<S, Solver>>;

NISICA_PRECOMPILE_WITH(make_any_contrast, LogCosh);
NISICA_PRECOMPILE_COMPLEX(make_any_contrast<Complex, Noncircular>);
NISICA_PRECOMPILE_WITH(make_any_solver, FastIca);
NISICA_PRECOMPILE_WITH(make_any_solver, Lbfgs<>);
NISICA_PRECOMPILE_WITH(make_any_solver, Unconstrained<>);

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
  using S = DoublePrecision<typename X::Scalar>;
  detail::check_method<C, Solver>();
  const detail::ExecutionContext context = detail::make_execution_context(x, options);
  return context.run([&] {
    return detail::fit_ica(context, detail::AnySource(x), *detail::make_any_contrast<S>(contrast),
                           *detail::make_any_solver<S>(solver), options);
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

/// The default fit, which adapts to the sources' distributions: see BasicAdaptive.
template <SampleData X>
IcaFit<DoublePrecision<typename X::Scalar>> ica(const X& x, const IcaOptions& options = {}) {
  return ica(x, BasicAdaptive<DoublePrecision<typename X::Scalar>>{}, options);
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
  } else if constexpr (detail::has_own_criterion<Second>) {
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

#ifndef NISICA_COMPILED
#include <nisica/ica/impl/fit.hpp>
#endif
