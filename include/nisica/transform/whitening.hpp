// Whitening by principal components, for real and complex data of any rank.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/context.hpp>
#include <nisica/transform/component_count.hpp>
#include <nisica/transform/linear.hpp>

namespace nisica {

struct WhiteningOptions {
  /// The number of principal components to keep; 0 means the data's rank.
  Index components = 0;
  /// 0 means one per core.
  int threads = 0;
  /// The data's relative precision, which decides its rank; 0 infers it from the values.
  double epsilon = 0;
  // In place of `components`, these three bound the count, and the smallest bound applies.
  /// Keeps the fewest components that hold this fraction of the variance, in (0, 1].
  double variance_fraction = 1;
  /// If positive, keeps at most this many, or fewer if the rank is lower.
  Index max_components = 0;
  /// Keeps the components that this finds above the noise floor.
  ComponentEstimator component_estimator = ComponentEstimator::none;
  /// Empty, or one finite, nonnegative weight per sample of this rank. An integer acts as that many
  /// copies, and a sample of weight 0 may hold NaN.
  Vector<double> weights = {};
};

namespace detail {

inline void validate_options(const char* function_name, const WhiteningOptions& options) {
  check_argument(options.components >= 0, function_name, ": components = ", options.components,
                 " must not be negative");
  check_argument(options.epsilon >= 0 && options.epsilon < 1, function_name,
                 ": epsilon = ", options.epsilon, " must be in [0, 1)");
  ComponentCountRule(options).validate(function_name, options.components > 0);
}

template <ParameterScalar S>
LinearMap<S> fit_whitening(const ExecutionContext& context, const AnySource<S>& source,
                           const WhiteningOptions& options);

} // namespace detail

/// The PCA whitening of `x` (channels x samples): the map D^(−1/2) Uᴴ (x − mean) for the covariance
/// U D Uᴴ, with the largest variance first. Its outputs have mean zero and E[z zᴴ] = I.
///
/// Throws InvalidInput if `x` is not finite, is constant or has too few samples, or if
/// `options.components` exceeds its rank.
template <SampleData X, class S = DoublePrecision<typename X::Scalar>>
LinearMap<S> whiten(const X& x, const WhiteningOptions& options = {}) {
  const detail::ExecutionContext context = detail::make_execution_context(
      "whiten", x, options.threads,
      {{"components", static_cast<double>(options.components)},
       {"epsilon", options.epsilon},
       {"variance_fraction", options.variance_fraction},
       {"max_components", static_cast<double>(options.max_components)},
       {"component_estimator", static_cast<double>(options.component_estimator)}},
      [&] { detail::validate_options("whiten", options); });
  return context.run([&] { return detail::fit_whitening(context, detail::AnySource(x), options); });
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/transform/impl/whitening.hpp>
#endif
