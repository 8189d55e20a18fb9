// The claims of Laparra, Gutmann, Malo and Hyvärinen (2011), evaluated on a run.
#pragma once

#include "results.hpp"

#include <common/claims.hpp>

namespace complex_study {

/// Returns one column per analysis. Shapes and marginal fits exclude the wrap-around artifacts.
example::Claims evaluate_claims(const Analyses& analyses);

} // namespace complex_study
