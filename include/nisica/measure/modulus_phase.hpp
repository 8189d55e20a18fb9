// A test of whether a complex variable's modulus and phase are independent, as Polar assumes.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/random.hpp>
#include <nisica/marginal/rows.hpp>
#include <nisica/measure/contingency.hpp>
#include <nisica/statistics/samples.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

namespace nisica {

struct DependenceOptions {
  /// The modulus bins have equal counts, and the phase bins have equal widths.
  Index modulus_bins = 8;
  Index phase_bins = 12;
  Index permutations = 199;
  std::int64_t seed = 0;
  int threads = 0;
};

struct Dependence {
  /// Between the binned modulus and the binned phase, in nats.
  double mutual_information = 0;
  /// Its mean over permutations of the phases: the estimate's bias.
  double null_mean = 0;
  /// The fraction of permutations, including the identity, with at least that mutual information.
  double p_value = 1;
};

namespace detail {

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
  Matrix<Index> table = Matrix<Index>::Zero(modulus_bins, phase_bins);
  for (const Complex s : samples) {
    if (s == 0.0) continue;
    const double cycles = std::arg(s) / (2 * std::numbers::pi) + 1;
    const auto is_at_most_key = [key = get_key(s)](double edge) { return edge <= key; };
    ++table(std::ranges::count_if(edges, is_at_most_key),
            std::lround(cycles * static_cast<double>(phase_bins)) % phase_bins);
  }
  return table;
}

} // namespace detail

/// Returns one permutation test per row of `z` (n x N), which assumes independent samples. Throws
/// InvalidInput if `z` is empty, if a row is constant or not finite, or if an option is out of
/// range.
template <MatrixExpression Z>
  requires ComplexScalar<typename Z::Scalar>
std::vector<Dependence> modulus_phase_dependence(const Z& z,
                                                 const DependenceOptions& options = {}) {
  const auto check_bin_count = [](const char* name, Index count) {
    detail::check_argument(count >= 2 && count <= 256,
                           "modulus_phase_dependence: DependenceOptions::", name, " = ", count,
                           " must be between 2 and 256");
  };
  check_bin_count("modulus_bins", options.modulus_bins);
  check_bin_count("phase_bins", options.phase_bins);
  detail::check_argument(options.permutations > 0,
                         "modulus_phase_dependence: DependenceOptions::permutations = ",
                         options.permutations, " must be positive");
  const auto test_row = [&](Index row, const Samples<Complex>& samples) {
    const auto table =
        detail::count_modulus_phase_bins(samples, options.modulus_bins, options.phase_bins);
    const detail::ContingencyNull null(table);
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
  };
  return detail::map_rows({"modulus_phase_dependence", options.threads},
                          as_source(z).get_view(0, z.cols()), test_row);
}

} // namespace nisica
