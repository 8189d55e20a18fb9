// nisica::iva: from a recording, or its spectra, to a fitted model.
#pragma once

#include <nisica/iva/options.hpp>
#include <nisica/iva/stage.hpp>

#include <concepts>
#include <utility>
#include <vector>

namespace nisica {

/// Real signals (microphones x samples) as a dense Eigen expression, or their Spectra.
template <class X>
concept IvaData =
    (MatrixExpression<X> && RealScalar<typename X::Scalar>) || std::same_as<X, Spectra<Complex>> ||
    std::same_as<X, Spectra<std::complex<float>>>;

/// The stages of a fit that names no model.
NISICA_LAZY_DECLARATION std::vector<IvaStage> make_default_iva_schedule();

namespace detail {

NISICA_LAZY_DECLARATION IvaFit fit_iva_to_signals(const SignalView& signals,
                                                  const std::vector<IvaStage>& schedule,
                                                  const IvaOptions& options);

/// `read_frame(microphone, frame, values)` writes one frame's bins.
NISICA_LAZY_DECLARATION IvaFit
fit_iva_to_spectra(Index microphone_count, Index bin_count, Index frame_count,
                   FunctionRef<void(Index, Index, Complex*)> read_frame,
                   const std::vector<IvaStage>& schedule, const IvaOptions& options);

} // namespace detail

/// Independent vector analysis of `x`: complex ICA in each frequency bin, with source models that
/// couple the bins. Runs the stages of `schedule` in order, and returns the model and a report.
///
/// Throws InvalidInput if an option is out of range; if `x` is not finite, is silent or is too
/// short; or if it has fewer than two independent microphones, or fewer than `source_count`.
template <IvaData X, std::same_as<std::vector<IvaStage>> Schedule> // deduced, so no braces match it
IvaFit iva(const X& x, const Schedule& schedule, const IvaOptions& options = {}) {
  if constexpr (MatrixExpression<X>) {
    return detail::visit_signal_rows(x, [&](const detail::SignalView& signals) {
      return detail::fit_iva_to_signals(signals, schedule, options);
    });
  } else {
    detail::check_argument(!x.empty(), "iva: the spectra must not be empty");
    for (const auto& spectrum : x) {
      detail::check_argument(spectrum.rows() == x[0].rows() && spectrum.cols() == x[0].cols(),
                             "iva: a spectrum is ", spectrum.rows(), " x ", spectrum.cols(),
                             ", and must have the shape of the first, ", x[0].rows(), " x ",
                             x[0].cols());
    }
    const auto read_frame = [&](Index microphone, Index frame, Complex* values) {
      std::copy_n(x[microphone].col(frame).data(), x[0].rows(), values);
    };
    return detail::fit_iva_to_spectra(std::ssize(x), x[0].rows(), x[0].cols(), read_frame, schedule,
                                      options);
  }
}

/// The same with one stage of 50 iterations.
template <IvaData X, SourceModel M, UnmixingUpdate U>
IvaFit iva(const X& x, M model, U rule, const IvaOptions& options = {}) {
  return iva(x, std::vector{IvaStage(std::move(model), std::move(rule))}, options);
}

/// The same with make_default_iva_schedule().
template <IvaData X>
IvaFit iva(const X& x, const IvaOptions& options = {}) {
  return iva(x, make_default_iva_schedule(), options);
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/iva/impl/fit.hpp>
#endif
