// The study's tables, each with its explanatory text.
#pragma once

#include "results.hpp"

namespace complex_study {

void add_likelihood_table(const Results& results, example::Page& page);
void add_joint_density_table(const Results& results, example::Page& page);
void add_phase_tables(const Results& results, example::Page& page);
void add_gabor_tables(const Results& results, example::Page& page);
void add_subspace_table(const Results& results, example::Page& page);
void add_artifact_table(const Analyses& analyses, example::Page& page);
void add_fit_table(const Analyses& analyses, example::Page& page);

} // namespace complex_study
