// The claims of Eichhorn, Sinz and Bethge (2009), evaluated on a run.
#pragma once

#include "analysis.hpp"

#include <common/claims.hpp>

namespace redundancy {

/// Returns one column per analysis. With --tables-only, the claims on Figures 3 and 5 are untested.
example::Claims evaluate_claims(const Analyses& analyses, const Options& options);

} // namespace redundancy
