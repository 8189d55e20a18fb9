// Draws each source's mixing weights over the head.
#pragma once

#include "separation.hpp"

#include <common/page.hpp>

#include <string>
#include <vector>

namespace separate {

/// Adds one map per entry of `captions`, each linked to that source's figure. Adds nothing unless
/// the signals are real and at least 4 channels have positions.
void add_scalp_maps(example::Page& page, const Separation& separation,
                    const std::vector<std::string>& captions,
                    const example::OutputDirectory& output);

} // namespace separate
