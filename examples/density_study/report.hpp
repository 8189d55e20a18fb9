// The page and the JSON results of density_study.
#pragma once

#include "models.hpp"

#include <common/output_directory.hpp>

#include <vector>

namespace density_study {

/// Stages index.html, results.json and the figures in `output`.
void write_report(const example::OutputDirectory& output, const Dataset& dataset,
                  const std::vector<ModelResult>& results, const Options& options);

} // namespace density_study
