// The page's tables, and results.json.
#pragma once

#include "analysis.hpp"

#include <common/page.hpp>

namespace redundancy {

/// Returns the main results as text.
std::string format_summary(const Analysis& analysis, const Options& options);

example::Table make_entropy_table(const Analyses& analyses, const Options& options);
example::Table make_log_loss_table(const Analyses& analyses, const Options& options);
example::Table make_goodness_table(const Analyses& analyses, const Options& options);
example::Table make_estimator_table(const Analyses& analyses);

example::Json make_results_json(const Analyses& analyses, const Options& options);

} // namespace redundancy
