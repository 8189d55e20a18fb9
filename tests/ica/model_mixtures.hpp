// Mixtures whose sources are drawn from the library's own density models.
#pragma once

#include <nisica/density/lp_spherical.hpp>
#include <nisica/marginal.hpp>

#include <support/mixtures.hpp>

#include <array>

namespace support {

using GammaVonMises = nisica::Polar<nisica::Gamma, nisica::VonMises>;

/// Returns the marginals of the three sources of make_polar_mixture().
inline std::array<GammaVonMises, 3> make_polar_marginals() {
  using nisica::Gamma;
  using nisica::VonMises;
  return {GammaVonMises(Gamma(1.0, 1), VonMises(0.5, 0, 2)),
          GammaVonMises(Gamma(1.5, 1), VonMises(2, 1, 2)),
          GammaVonMises(Gamma(2.0, 1), VonMises(1, 2, 2))};
}

/// Returns a 3 x 40,000 mixture of sources with Gamma moduli and bimodal von Mises phases.
inline LinearMixture<Complex> make_polar_mixture() {
  const std::array<GammaVonMises, 3> marginals = make_polar_marginals();
  Random random(4);
  Matrix<Complex> sources(3, 40000);
  for (Index i = 0; i < sources.size(); ++i) sources(i) = marginals[i % 3].sample(random);
  return {sources, draw_mixing_matrix<Complex>(3, 3, random)};
}

/// Returns a 6 x 30,000 mixture of Lp-spherical sources with exponent `p`.
inline LinearMixture<double> make_lp_spherical_mixture(double p) {
  Random random(5);
  return {nisica::LpSpherical(6, p, nisica::Gamma(2, 1)).sample(30000),
          draw_mixing_matrix<double>(6, 3, random)};
}

} // namespace support
