// The page of a separation.
#pragma once

#include "separation.hpp"

namespace separate {

/// Stages index.html, results.json and the figures in `output`.
void write_page(const Separation& separation, const Options& options,
                const example::OutputDirectory& output);

} // namespace separate
