// SOBI: joint diagonalization of lagged covariances.
#pragma once

#include <nisica/ica/solver/any_solver.hpp>

#include <vector>

namespace nisica {

/// SOBI (Belouchrani, Abed-Meraim, Cardoso and Moulines, "A blind source separation technique using
/// second-order statistics", IEEE Trans. Signal Process. 45, 1997): the rotation that jointly
/// diagonalizes E y(t) y(t − lag)ᴴ. It separates sources with different spectra, even Gaussian
/// ones, and takes no contrast. An iteration is one Jacobi sweep, and the tolerance bounds the
/// largest remaining angle.
///
/// The samples must be in temporal order. No lag spans a skipped or excluded sample, or two ranks.
struct Sobi {
  /// The lags are 1, ..., lag_count, in samples, unless `lags` lists them.
  Index lag_count = 12;
  std::vector<Index> lags = {};

  /// `ica` throws InvalidInput beyond these.
  static constexpr Index max_lag_count = 2000;
  static constexpr Index max_lag = 100'000;
};

namespace detail {

template <>
inline constexpr bool is_direct_solver<Sobi> = true;

template <>
inline constexpr bool has_own_criterion<Sobi> = true;

NISICA_PRECOMPILE_WITH(make_any_solver, Sobi);

} // namespace detail

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/ica/solver/impl/sobi.hpp>
#endif
