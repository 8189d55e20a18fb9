// What nisica::ica returns.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/optimize/report.hpp>
#include <nisica/transform/linear.hpp>

#include <any>
#include <concepts>
#include <ostream>
#include <string_view>
#include <vector>

namespace nisica {

/// How the data departs from a constant, instantaneous mixture of independent sources.
enum class ModelViolation : char { none, convolution, drift, dependence };

/// Returns the likely cause of `violation` and its remedy, as sentences; or nothing for `none`.
constexpr std::string_view describe_violation(ModelViolation violation) {
  switch (violation) {
  case ModelViolation::none: break;
  case ModelViolation::convolution:
    return "The outputs are coherent within frequency bands: the sources reach the channels with "
           "delays or reverberation, as sound does, or are coupled in time, as in EEG. For sound, "
           "use iva; otherwise, try SOBI.";
  case ModelViolation::drift:
    return "The mixture changes over time. Fit shorter segments, each from the previous model.";
  case ModelViolation::dependence:
    return "The outputs are dependent, as those of images are. Fit subspaces or a joint density; "
           "or, if the sources should be independent, skip artifacts and try another seed.";
  }
  return "";
}

/// An output with a larger separation error correlates below 0.95 with its source.
inline constexpr double max_separation_error = 0.33;

struct IcaReport : Report {
  /// The number of samples that the solver read, divided by the sample count.
  double passes = 0;
  /// The data's numerical rank, and whether a direction was close to the rounding noise.
  Index rank = 0;
  bool rank_is_uncertain = false;
  /// The indices of the samples that were excluded as outliers.
  std::vector<Index> left_out;
  /// The components that are not distinguishable from Gaussian with these samples.
  std::vector<Index> gaussian_components;
  /// For each source, the estimated root mean square of the other sources in it, relative to its
  /// own: 0.01 is −40 dB. It includes the effect of `model_violation`, and is at most 1. It is
  /// empty if the fit has not converged, or if the solver or the contrast has no such estimate.
  Vector<double> separation_errors;
  /// The SIMD target that the fit ran on.
  std::string_view instruction_set;
  /// False if the fit was compiled without optimization.
  bool is_optimized_build = true;
  /// The fitted contrast; IcaFit::get_contrast returns it with its type.
  std::any contrast;
  /// The components that the solver's criterion cannot distinguish from another: those of equal
  /// autocorrelations for Sobi, and those of zero kurtosis for Jade.
  std::vector<Index> ambiguous_components;
  /// The likely cause of separation errors beyond sampling noise; `none` if there are no errors.
  ModelViolation model_violation = ModelViolation::none;
  /// False if the fit was stopped too early to test its components.
  bool is_tested = false;

  /// The components whose separation error exceeds max_separation_error.
  std::vector<Index> list_unseparated_components() const {
    std::vector<Index> components;
    for (Index i = 0; i < separation_errors.size(); ++i) {
      if (separation_errors(i) > max_separation_error) components.push_back(i);
    }
    return components;
  }

  /// Whether the samples determine every component. ICA can recover one Gaussian source, not two.
  bool identifiable() const {
    return is_tested && gaussian_components.size() < 2 && ambiguous_components.empty() &&
           list_unseparated_components().empty();
  }
};

inline std::ostream& operator<<(std::ostream& out, const IcaReport& report) {
  const auto print_indices = [&](std::string_view title, const std::vector<Index>& indices) {
    constexpr std::size_t max_printed_count = 32;
    out << "  " << title << ':';
    for (std::size_t i = 0; i < std::min(indices.size(), max_printed_count); ++i)
      out << ' ' << indices[i];
    if (indices.size() > max_printed_count) out << " ... (" << indices.size() << " in all)";
    out << '\n';
  };
  out << static_cast<const Report&>(report) << "  rank " << report.rank
      << (report.rank_is_uncertain ? " (uncertain: a direction is close to the rounding noise)"
                                   : "")
      << ", " << report.passes << " passes with " << report.instruction_set << '\n';
  if (!report.is_optimized_build)
    out << "  unoptimized build, which is far slower: compile with -O2, or link nisica::compiled\n";
  if (report.separation_errors.size() > 0)
    out << "  largest estimated separation error " << detail::find_max(report.separation_errors)
        << '\n';
  if (report.model_violation != ModelViolation::none)
    out << "  " << describe_violation(report.model_violation) << '\n';
  if (!report.left_out.empty()) print_indices("samples excluded as outliers", report.left_out);
  if (!report.is_tested) out << "  identifiability is unknown, since the fit was stopped early\n";
  const bool has_gaussian_components = report.gaussian_components.size() >= 2;
  if (has_gaussian_components) {
    print_indices("not identifiable; not distinguishable from Gaussian with these samples",
                  report.gaussian_components);
  }
  if (const std::vector<Index> unseparated = report.list_unseparated_components();
      unseparated.size() > (has_gaussian_components ? report.gaussian_components.size() : 0))
    print_indices("not identifiable; components with a large separation error", unseparated);
  if (!report.ambiguous_components.empty())
    print_indices("not identifiable by this solver; components", report.ambiguous_components);
  return out;
}

template <ParameterScalar S>
struct IcaFit {
  /// Its sources have unit variance, and are by default sorted by the variance that they explain.
  /// The largest entry of each column of mixing() is real and positive, unless
  /// IcaOptions::keep_order keeps the phases of a start.
  LinearMap<S> model;
  IcaReport report;

  /// A copy of the contrast with its fitted parameters, in the order and with the signs of the
  /// model's sources. Throws InvalidInput unless C is the contrast type of the fit.
  template <std::copy_constructible C>
  C get_contrast() const {
    const C* const contrast = std::any_cast<C>(&report.contrast);
    detail::check_argument(contrast != nullptr,
                           "IcaFit::get_contrast: C must be the contrast type of the fit");
    return *contrast;
  }
};

} // namespace nisica
