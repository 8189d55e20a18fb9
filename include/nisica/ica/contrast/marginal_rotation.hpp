// The distribution of c Y for |c| = 1, given that of Y: a reflection if Y is real, and a rotation
// if it is complex. A fit needs this when it normalizes the sign or phase of its components.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/exponential_power.hpp>
#include <nisica/marginal/polar.hpp>
#include <nisica/marginal/uniform_phase.hpp>
#include <nisica/marginal/von_mises.hpp>

#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <numbers>
#include <utility>
#include <vector>

namespace nisica::detail {

inline VonMises rotate_phase_distribution(const VonMises& model, Complex phase) {
  return VonMises(model.concentration(),
                  std::remainder(model.mean() + std::arg(phase), 2 * std::numbers::pi),
                  model.peaks());
}

template <class M>
  requires requires(const M& model, ValueOf<M> phase) {
    { model.rotated(phase) } -> std::same_as<M>;
  }
M rotate_marginal(const M& model, ValueOf<M> phase) {
  return model.rotated(phase);
}

template <std::same_as<ExponentialPower> M>
M rotate_marginal(const M& model, double /*sign*/) {
  return model;
}

template <class Modulus>
auto rotate_marginal(const Polar<Modulus, UniformPhase>& model, Complex /*phase*/) {
  return model;
}

template <class Modulus>
Polar<Modulus, VonMises> rotate_marginal(const Polar<Modulus, VonMises>& model, Complex phase) {
  return {model.modulus(), rotate_phase_distribution(model.phase(), phase)};
}

template <class M>
concept RotatableMarginal = requires(const M& model, ValueOf<M> phase) {
  { rotate_marginal(model, phase) } -> std::same_as<M>;
};

/// Replaces entry i of `marginals` by `rotate(marginals[order[i]], phases(i))`.
template <class M, ParameterScalar S, class Rotate>
void reorder_marginals(std::vector<M>& marginals, const std::vector<Index>& order,
                       const Vector<S>& phases, const Rotate& rotate) {
  std::vector<M> reordered;
  reordered.reserve(order.size());
  for (Index row = 0; const Index old_row : order)
    reordered.push_back(rotate(marginals[static_cast<std::size_t>(old_row)], phases(row++)));
  marginals = std::move(reordered);
}

} // namespace nisica::detail
