// The requirements on a model of one variable. marginal/traits.hpp lists the optional members.
#pragma once

#include <nisica/marginal/traits.hpp>
#include <nisica/statistics/samples.hpp>

#include <concepts>

namespace nisica {

template <class M>
concept MarginalModel =
    std::semiregular<M> &&
    requires(const M& model, ValueOf<M> y, const Samples<ValueOf<M>>& samples) {
      // log p(y), in nats.
      { model.log_density(y) } -> std::convertible_to<double>;
      // The model fitted to the samples.
      { M::fit(samples) } -> std::same_as<M>;
    } && requires { sizeof(detail::MarginalTraits<M>); }; // diagnoses misdeclared optional members

template <class M>
concept RealMarginal = MarginalModel<M> && std::same_as<ValueOf<M>, double>;

/// A real model with `score(y)` = −d log p / dy.
template <class M>
concept ScoredMarginal = RealMarginal<M> && detail::MarginalTraits<M>::has_score;

/// A model with `entropy()` = −E log p, in nats.
template <class M>
concept MarginalWithEntropy = MarginalModel<M> && detail::MarginalTraits<M>::has_entropy;

/// A model with `sample(random)`, which returns one variate.
template <class M>
concept SampleableMarginal = MarginalModel<M> && detail::MarginalTraits<M>::has_sample;

/// A real model with `cdf(y)` = P(Y ≤ y).
template <class M>
concept MarginalWithCdf = RealMarginal<M> && detail::MarginalTraits<M>::has_cdf;

/// A model that is fitted from sums, and therefore on streamed and distributed data.
///
/// `statistics(y)` returns a std::array of one sample's terms, for a value or for a batch of either
/// precision. `improved(means)` returns the next iterate, given the means of those terms. The
/// iteration converges to the maximum-likelihood model; for data of unit variance it must do so
/// from a default-constructed model.
template <class M>
concept SummableMarginal = MarginalModel<M> && detail::MarginalTraits<M>::is_summable;

namespace detail {

template <class M>
concept DirectionalMarginal = RealMarginal<M> && MarginalTraits<M>::is_directional;

} // namespace detail
} // namespace nisica
