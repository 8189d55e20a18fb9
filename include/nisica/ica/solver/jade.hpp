// JADE: joint approximate diagonalization of the fourth-order cumulants.
#pragma once

#include <nisica/ica/solver/any_solver.hpp>

namespace nisica {

/// JADE (Cardoso and Souloumiac, "Blind beamforming for non-Gaussian signals", IEE Proc. F 140,
/// 1993): the rotation that minimizes Σ |cum(yᵢ, ȳⱼ, yₖ, ȳₗ)|² over i ≠ j. It takes no contrast. An
/// iteration is one Jacobi sweep, and the tolerance bounds the largest remaining angle.
///
/// For n components and N samples, the cumulants cost O(n⁴ N), and a sweep O(n⁵).
struct Jade {
  /// `ica` throws InvalidInput for more components than these.
  static constexpr Index max_real_components = 80;
  static constexpr Index max_complex_components = 48;
};

namespace detail {

template <>
inline constexpr bool is_direct_solver<Jade> = true;

template <>
inline constexpr bool has_own_criterion<Jade> = true;

NISICA_PRECOMPILE_WITH(make_any_solver, Jade);

} // namespace detail

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/ica/solver/impl/jade.hpp>
#endif
