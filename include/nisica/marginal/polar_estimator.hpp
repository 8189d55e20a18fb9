// Fits a Polar model from sums, when its modulus has an estimator object.
#pragma once

#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/direction.hpp>
#include <nisica/marginal/estimator.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <tuple>

namespace nisica::detail {

/// The statistics are the count of nonzero samples, the phase's statistics, and the modulus's.
template <DeclaresEstimator Modulus, SummableMarginal Phase>
struct PolarEstimator {
  static constexpr std::size_t modulus_offset = 1 + std::tuple_size_v<StatisticsOf<Phase>>;

  typename Modulus::Estimator modulus = {};

  Index statistic_count() const { return Index{modulus_offset} + modulus.statistic_count(); }

  template <class Model>
  void accumulate(const Model& model, std::span<const Complex> samples, std::span<double> sums,
                  std::span<const double> weights = {}) const {
    add_sample_sums(samples, sums.subspan(1), weights,
                    [&](auto s)
                        NISICA_INLINE_CALLS -> decltype(model.phase().direction_statistics(s)) {
                          return model.phase().direction_statistics(to_polar_parts(s).direction);
                        });
    std::array<double, tile_width> moduli;
    std::array<double, tile_width> modulus_weights;
    for (std::size_t next = 0; next < samples.size();) {
      std::size_t count = 0;
      for (; next < samples.size() && count < moduli.size(); ++next) {
        if (samples[next] == 0.0) continue;
        modulus_weights[count] = weights.empty() ? 1 : weights[next];
        sums[0] += modulus_weights[count];
        moduli[count++] = to_polar_parts(samples[next]).modulus;
      }
      accumulate_samples(modulus, model.modulus(), std::span<const double>(moduli.data(), count),
                         sums.subspan(modulus_offset),
                         {modulus_weights.data(), weights.empty() ? 0 : count});
    }
  }

  template <class Model>
  Model estimate(const Model& model, std::span<const double> sums, double sample_count) const {
    if (sums[0] == 0) return model;
    return {modulus.estimate(model.modulus(), sums.subspan(modulus_offset), sums[0]),
            model.phase().improved(divide_sums<Phase>(sums.subspan(1), sample_count))};
  }
};

template <class Modulus, class Phase>
auto select_polar_estimator() {
  if constexpr (DeclaresEstimator<Modulus> && SummableMarginal<Phase> &&
                DirectionalMarginal<Phase>) {
    return PolarEstimator<Modulus, Phase>{};
  } else {
    return NoEstimator{};
  }
}

} // namespace nisica::detail
