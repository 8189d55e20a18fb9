// Estimators of one variable's differential entropy, in nats. Each takes N samples, and throws
// InvalidInput if they are empty, constant or not finite.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/exponential_power.hpp>
#include <nisica/marginal/fit.hpp>
#include <nisica/marginal/quadrature.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/measure/discrete_entropy.hpp>
#include <nisica/simd/formula.hpp>
#include <nisica/statistics/dequantize.hpp>
#include <nisica/statistics/sort.hpp>

#include <cmath>
#include <concepts>
#include <vector>

namespace nisica {

/// A callable that is invoked as const. It has no optional members.
template <class E, class V = double>
concept EntropyEstimator = requires(const E& estimator, const Samples<V>& samples) {
  // The entropy, in nats. Several threads call this concurrently.
  { estimator(samples) } -> std::convertible_to<double>;
};

namespace detail {

/// Returns `estimate(y)`, where y is `samples` with ties dequantized and the mean subtracted.
/// Entropy is invariant under translation, but a zero-centered model and a grid of bins are not.
/// Throws InvalidInput as check_fit_samples does, and at a point mass.
template <ParameterScalar V, std::invocable<Samples<V>> Function>
double estimate_on_centered(const char* function_name, const Samples<V>& samples,
                            const Function& estimate) {
  check_fit_samples<V>(function_name, samples);
  const auto prepare_part = [&](Vector<double> part, int seed) {
    dequantize_ties(function_name, part, seed);
    part.array() -= part.mean();
    return part;
  };
  if constexpr (ComplexScalar<V>) {
    Vector<V> result(samples.size());
    result.real() = prepare_part(samples.real(), 0);
    result.imag() = prepare_part(samples.imag(), 1);
    return estimate(result);
  } else {
    // Whitened data is centered up to rounding, and needs no copy.
    const bool is_centered = std::abs(samples.sum()) <= 1e-7 * samples.cwiseAbs().sum();
    if (is_centered && !has_frequent_ties(samples)) return estimate(samples);
    return estimate(prepare_part(samples, 0));
  }
}

/// Whether M describes a variable on the whole line or plane, which may be translated, rather than
/// a magnitude or an angle. For a real model this tests 0.01 < P(Y > 0) < 0.99 under M{}, since a
/// log-density need not be −∞ outside its support.
template <MarginalModel M>
bool is_two_sided() {
  if constexpr (RealMarginal<M>) {
    static const double positive_probability = integrate_roughly(
        [model = M{}](double y) -> double { return std::exp(model.log_density(y)); });
    return positive_probability > 0.01 && positive_probability < 0.99;
  } else {
    return true;
  }
}

} // namespace detail

/// The entropy of the fitted M, or its mean −log p if it has no entropy(). For a complex model this
/// is the entropy in the plane. A model of a magnitude or an angle is fitted to the samples as they
/// are. For any other they are dequantized and centered, and a point mass throws InvalidInput.
template <MarginalModel M = ExponentialPower>
struct FittedEntropy {
  double operator()(const Samples<ValueOf<M>>& samples) const {
    if (!detail::is_two_sided<M>()) return compute_entropy(samples);
    return detail::estimate_on_centered<ValueOf<M>>("FittedEntropy", samples, compute_entropy);
  }

private:
  static double compute_entropy(const Samples<ValueOf<M>>& samples) {
    const M model = M::fit(samples);
    if constexpr (MarginalWithEntropy<M>) {
      return model.entropy();
    } else {
      return -detail::compute_sample_mean<ValueOf<M>>(
          samples, [&](auto y) { return NISICA_APPLY_TO_BATCH(model, log_density, y); });
    }
  }
};

/// The entropy of ExponentialPower::fit_cdf of the dequantized, centered samples.
struct CdfEntropy {
  NISICA_FUNCTION double operator()(const Samples<>& samples) const;
};

/// The same for ExponentialPower::fit_kurtosis, which is sensitive to outliers.
struct KurtosisEntropy {
  NISICA_FUNCTION double operator()(const Samples<>& samples) const;
};

/// The entropy of a Gaussian with the variance of the samples: an upper bound.
struct GaussianEntropy {
  NISICA_FUNCTION double operator()(const Samples<>& samples) const;
};

/// The intercept h of the line H(δ) = h − log δ, which the discrete entropy follows at small bin
/// widths. It is fitted to the dequantized, centered samples at δ/2, δ and 2δ, with the
/// Miller-Madow correction.
struct QuantisedEntropy {
  /// δ. Zero selects the mean absolute deviation divided by the cube root of the sample count.
  double width = 0;

  NISICA_FUNCTION double operator()(const Samples<>& samples) const;
};

/// The nonparametric m-spacing estimator, mean log(y₍ᵢ₊ₘ₎ − y₍ᵢ₎) − ψ(m) + ψ(N + 1), on the sorted
/// samples. It throws InvalidInput if more than m of them are tied.
struct SpacingEntropy {
  /// m. Zero selects half the cube root of the sample count.
  Index spacing = 0;

  NISICA_FUNCTION double operator()(const Samples<>& samples) const;
};

/// Returns the entropy of each row of `x` (n x N), in nats. Throws InvalidInput, naming the row, if
/// `estimator` throws it or returns a non-finite value, or if `x` is empty or not finite.
template <MatrixExpression X,
          EntropyEstimator<DoublePrecision<typename X::Scalar>> E = FittedEntropy<>>
Vector<double> marginal_entropies(const X& x, const E& estimator = {}, int threads = 0) {
  const auto estimate = [&](const Samples<DoublePrecision<typename X::Scalar>>& samples) {
    const double entropy = estimator(samples);
    detail::check_argument(std::isfinite(entropy), "marginal_entropies: the estimate = ", entropy,
                           " must be finite");
    return entropy;
  };
  const std::vector<double> entropies = fit_marginals(x, estimate, {.threads = threads});
  return Eigen::Map<const Vector<double>>(entropies.data(), x.rows());
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/measure/impl/entropy.hpp>
#endif
