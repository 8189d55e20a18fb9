// The definitions for marginal/von_mises.hpp.
#pragma once

#include <nisica/marginal/von_mises.hpp>

namespace nisica {

NISICA_FUNCTION VonMises VonMises::fit(const Samples<>& samples) {
  return improved(compute_moments(samples));
}

} // namespace nisica
