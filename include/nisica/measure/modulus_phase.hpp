// A test of whether a complex variable's modulus and phase are independent, as Polar assumes.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/random.hpp>
#include <nisica/marginal/rows.hpp>
#include <nisica/statistics/samples.hpp>

#include <cmath>
#include <complex>
#include <cstdint>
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

/// The test of row `row`, which has these samples.
NISICA_FUNCTION Dependence test_modulus_phase_dependence(Index row, const Samples<Complex>& samples,
                                                         const DependenceOptions& options);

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
    return detail::test_modulus_phase_dependence(row, samples, options);
  };
  return detail::map_rows({"modulus_phase_dependence", options.threads},
                          as_source(z).get_view(0, z.cols()), test_row);
}

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/measure/impl/modulus_phase.hpp>
#endif
