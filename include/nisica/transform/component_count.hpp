// The options that choose the number of principal components.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>

namespace nisica {

/// Estimates how many components exceed a noise floor that is equal in all directions. Both assume
/// independent samples, and overestimate the count for oversampled data.
enum class ComponentEstimator : char {
  none,
  /// The Laplace approximation to the evidence for probabilistic PCA (Minka, "Automatic choice of
  /// dimensionality for PCA", NIPS 13, 2000).
  minka,
  /// The minimum description length (Wax and Kailath, "Detection of signals by information
  /// theoretic criteria", IEEE Trans. ASSP 33, 1985).
  mdl,
};

namespace detail {

/// The options that bound the component count; see WhiteningOptions.
struct ComponentCountRule {
  double variance_fraction;
  Index max_components;
  ComponentEstimator estimator;

  /// From WhiteningOptions or IcaOptions.
  template <class Options>
  explicit ComponentCountRule(const Options& options)
      : variance_fraction(options.variance_fraction), max_components(options.max_components),
        estimator(options.component_estimator) {}

  /// `is_count_fixed` means that another option already determines the count.
  void validate(const char* function_name, bool is_count_fixed) const {
    check_argument(variance_fraction > 0 && variance_fraction <= 1, function_name,
                   ": variance_fraction = ", variance_fraction, " must be in (0, 1]");
    check_argument(max_components >= 0, function_name, ": max_components = ", max_components,
                   " must not be negative");
    check_argument(!is_count_fixed || !(uses_spectrum() || max_components > 0), function_name,
                   ": variance_fraction, max_components and component_estimator must not be set "
                   "when components, start or white fixes the component count");
  }

  bool uses_spectrum() const {
    return variance_fraction < 1 || estimator != ComponentEstimator::none;
  }
};

} // namespace detail
} // namespace nisica
