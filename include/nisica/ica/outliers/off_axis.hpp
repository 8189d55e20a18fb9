// The test that tells an outlier from the event of a source.
#pragma once

#include <nisica/core/matrix.hpp>

namespace nisica::detail {

/// Whether a sample of `source_count` independent sources of unit variance is far from an axis. An
/// event of one source lies along its axis, apart from the other sources' usual energy, and a small
/// fraction of its own that a fit's error spreads to them.
inline bool is_off_axis(double axis_energy, double total_energy, Index source_count) {
  constexpr double leakage = 0.05;
  // Far above its mean, source_count − 1, since the sources may have heavy tails.
  const auto usual_energy = static_cast<double>(6 * source_count + 30);
  return total_energy - axis_energy > leakage * axis_energy + usual_energy;
}

} // namespace nisica::detail
