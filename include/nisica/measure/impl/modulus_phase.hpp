// The definitions for measure/modulus_phase.hpp.
#pragma once

#include <nisica/measure/contingency.hpp>
#include <nisica/measure/modulus_phase.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

namespace nisica::detail {

/// Returns the counts by modulus (rows) and phase (columns). Zeros have no phase, and are excluded.
inline Matrix<Index> count_modulus_phase_bins(const Samples<Complex>& samples, Index modulus_bins,
                                              Index phase_bins) {
  const double inverse_scale = 1 / check_fit_samples<Complex>("modulus_phase_dependence", samples);
  // Rounded to six digits, so that a modulus that is constant up to rounding has one bin.
  const auto get_key = [&](Complex s) {
    const double square = std::norm(s * inverse_scale);
    return std::bit_cast<double>((std::bit_cast<std::uint64_t>(square) + (1ULL << 32)) >> 33 << 33);
  };
  std::vector<double> keys;
  for (const Complex s : samples) {
    if (s != 0.0) keys.push_back(get_key(s));
  }
  std::vector<double> edges;
  for (auto unsorted_begin = keys.begin(); std::ssize(edges) + 1 < modulus_bins;) {
    const auto edge = keys.begin() + (std::ssize(edges) + 1) * std::ssize(keys) / modulus_bins;
    std::nth_element(unsorted_begin, edge, keys.end());
    edges.push_back(*edge);
    unsorted_begin = edge;
  }
  Matrix<Index> table =
      make_matrix<Index>(modulus_bins, phase_bins, [](Index /*i*/, Index /*j*/) { return 0; });
  for (const Complex s : samples) {
    if (s == 0.0) continue;
    const double cycles = std::arg(s) / (2 * std::numbers::pi) + 1;
    const auto is_at_most_key = [key = get_key(s)](double edge) { return edge <= key; };
    ++table(std::ranges::count_if(edges, is_at_most_key),
            std::lround(cycles * static_cast<double>(phase_bins)) % phase_bins);
  }
  return table;
}

NISICA_FUNCTION Dependence test_modulus_phase_dependence(Index row, const Samples<Complex>& samples,
                                                         const DependenceOptions& options) {
  const auto table = count_modulus_phase_bins(samples, options.modulus_bins, options.phase_bins);
  const ContingencyNull null(table);
  Dependence result{null.compute_mutual_information(table)};
  Random random(options.seed, row);
  Index exceedance_count = 1;
  for (Index k = 0; k < options.permutations; ++k) {
    const double information = null.compute_mutual_information(null.draw_table(random));
    result.null_mean += information / static_cast<double>(options.permutations);
    if (information >= result.mutual_information * (1 - 1e-9)) ++exceedance_count;
  }
  result.p_value =
      static_cast<double>(exceedance_count) / static_cast<double>(options.permutations + 1);
  return result;
}

} // namespace nisica::detail
