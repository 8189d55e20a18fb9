// The maximum-likelihood exponents of an Lp-nested density.
#pragma once

#include <nisica/density/lp_tree.hpp>

namespace nisica::detail {

/// The loss as a function of the norm r, without log S(1), for the radial model that fits best.
struct RadialLoss {
  /// Over the samples with r > 0.
  double mean = 0;
  /// For each sample, the derivative of `mean` with respect to its log r. Padded with zeros to
  /// whole batches.
  Vector<double> derivatives;
};

/// Returns `tree` with the exponents that minimize the profile log-loss of `source`, which must be
/// local to this rank. `fit_radial` takes the samples' norms.
NISICA_LAZY_DECLARATION LpTree
fit_tree_exponents(const ExecutionContext& context, const AnySource<double>& source,
                   const LpTree& tree, FunctionRef<RadialLoss(const Vector<double>&)> fit_radial);

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/density/impl/lp_nested_fit.hpp>
#endif
