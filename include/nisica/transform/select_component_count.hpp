// Chooses the number of principal components from their variances.
#pragma once

#include <nisica/transform/component_count.hpp>
#include <nisica/transform/pca_spectrum.hpp>
#include <nisica/transform/whitener.hpp>

#include <algorithm>

namespace nisica::detail {

/// The smallest count that the rank or any part of `rule` gives, for the channels times
/// `channel_weights`.
template <ParameterScalar S>
NISICA_COLD Index select_component_count(const ComponentCountRule& rule,
                                         const Whitener<S>& whitener,
                                         const Vector<double>& channel_weights) {
  const Index rank = whitener.rank;
  Index count = rule.max_components > 0 ? std::min(rule.max_components, rank) : rank;
  if (!rule.uses_spectrum()) return count;
  const Vector<double> variances =
      compute_squared_column_norms(whitener.find_principal_components(channel_weights).columns);
  if (rule.variance_fraction < 1) {
    const double target = rule.variance_fraction * compute_sum(variances);
    Index needed = 1;
    for (double sum = variances(0); needed < count && sum < target;) sum += variances(needed++);
    count = needed;
  }
  if (rule.estimator != ComponentEstimator::none && rank > 2) {
    const PcaSpectrum spectrum{
        make_vector(variances.size(),
                    [&](Index i) { return std::max(variances(i) / variances(0), 1e-200); }),
        static_cast<double>(whitener.channels.sample_count), reals_per_scalar<S>};
    const Index best = 1 + find_max_index(rule.estimator == ComponentEstimator::minka
                                              ? spectrum.compute_minka_scores()
                                              : spectrum.compute_mdl_scores());
    // With one noise dimension the model fits any covariance, so it shows no noise floor.
    if (best < rank - 1) count = std::min(count, best);
  }
  return count;
}

} // namespace nisica::detail
