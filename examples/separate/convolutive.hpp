// Separates a recording that has delays and reverberation, by nisica::iva.
#pragma once

#include "separation.hpp"

#include <vector>

namespace separate {

/// Fits or loads an IvaModel for `result.recording`, and stages the data files in `output`. The
/// samples that `is_excluded` marks are not fitted. It sets `result.convolutive_fit` once it has a
/// model.
void separate_convolutive(Separation& result, const std::vector<bool>& is_excluded,
                          const Options& options, const example::OutputDirectory& output,
                          example::ProgressLog& progress);

} // namespace separate
