// An entropy estimator for a variable of any distribution.
#pragma once

#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/log_spline.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/measure/entropy.hpp>

namespace nisica {

/// The mean of −log p over the samples, for the LogSpline p that `estimator` fits to them, plus
/// degrees of freedom / 2N, which is the expected amount by which a fit lowers that mean.
struct SplineEntropy {
  LogSplineEstimator estimator = {};

  /// Returns the entropy of the dequantized `samples`, in nats. Throws InvalidInput if they are
  /// empty, constant or not finite, or have a point mass.
  double operator()(const Samples<>& samples) const {
    return detail::estimate_on_centered<double>("SplineEntropy", samples, [&](const Samples<>& y) {
      const LogSpline model = estimator.fit(y);
      const auto log_density = [&](auto batch) { return model.log_density(batch); };
      return model.degrees_of_freedom() / static_cast<double>(2 * y.size()) -
             detail::compute_sample_mean<double>(y, log_density);
    });
  }
};

} // namespace nisica
