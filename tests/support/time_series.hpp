// Gaussian sources that differ only in their spectra.
#pragma once

#include <support/mixtures.hpp>

#include <cmath>
#include <cstdint>
#include <vector>

namespace support {

/// Mixes stationary AR(1) processes of unit variance, s(t) = pole · s(t − 1) + noise, one per pole.
template <nisica::ParameterScalar S>
LinearMixture<S> make_autoregressive_mixture(const std::vector<S>& poles, Index sample_count,
                                             std::int64_t seed = 0) {
  Random random(seed, 2);
  Matrix<S> sources = random.gaussian<S>(std::ssize(poles), sample_count);
  for (Index row = 0; const S pole : poles) {
    for (Index t = 1; t < sample_count; ++t) {
      sources(row, t) =
          pole * sources(row, t - 1) + std::sqrt(1 - std::norm(pole)) * sources(row, t);
    }
    ++row;
  }
  return {sources, draw_mixing_matrix<S>(std::ssize(poles), 3, random)};
}

} // namespace support
