// The library's recordings, under the names that the whole program uses.
#pragma once

#include <nisica/io/recording.hpp>
#include <nisica/io/signals/common.hpp>

#include <stdexcept>

namespace separate {

using nisica::Channel;
using nisica::Index;
using nisica::Recording;
using nisica::detail::concatenate_text;
using nisica::detail::to_lowercase;

/// Throws std::runtime_error with the concatenated `parts` unless `condition` holds.
template <class... Parts>
void check_input(bool condition, const Parts&... parts) {
  if (!condition) throw std::runtime_error(concatenate_text(parts...));
}

} // namespace separate
