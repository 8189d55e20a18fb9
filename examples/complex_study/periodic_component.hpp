// The periodic-plus-smooth decomposition: L. Moisan, "Periodic plus smooth image decomposition",
// Journal of Mathematical Imaging and Vision 39 (2011).
#pragma once

#include <nisica/transform.hpp>

namespace complex_study {

/// Returns the invertible map from a `side` x `side` patch u to its periodic component p, which has
/// no discontinuity where the DFT joins opposite borders. p has the mean of u, and its Laplacian
/// with wrap-around equals the Laplacian of u without wrap-around.
nisica::LinearMap<double> make_periodic_component_map(nisica::Index side);

} // namespace complex_study
