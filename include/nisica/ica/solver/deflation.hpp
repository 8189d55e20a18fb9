// FastICA by deflation: one component at a time.
#pragma once

#include <nisica/ica/solver/any_solver.hpp>

namespace nisica {

/// The one-unit fixed-point iteration of Hyvärinen (1999), with each row kept orthogonal to those
/// above it. It needs an elementwise contrast, and treats complex sources as circular.
///
/// Earlier rows are never revised, so the tolerance and the reported gradient are those of each row
/// on its own sphere, and `max_iterations` applies to each row.
struct DeflationFastIca {};

namespace detail {

template <>
inline constexpr bool is_direct_solver<DeflationFastIca> = true;

NISICA_PRECOMPILE_WITH(make_any_solver, DeflationFastIca);

} // namespace detail

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/ica/solver/impl/deflation.hpp>
#endif
