// Orders components so that those with correlated magnitudes are in rows that a contrast couples.
// Gradient descent cannot do this, since exchanging two rows passes through their mixtures.
#pragma once

#include <nisica/core/matrix.hpp>

#include <cstdint>
#include <vector>

namespace nisica::detail {

/// Returns a permutation of the rows of `outputs` (n × N) in which consecutive groups of `sizes`
/// rows have strongly correlated moduli.
template <ParameterScalar S>
std::vector<Index> group_rows_by_energy(const Matrix<S>& outputs, const std::vector<Index>& sizes);

/// Improves the permutation `order` of the rows of `outputs` (n × N), so that the moduli of rows
/// order[i] and order[j] are correlated where the symmetric `coupling(i, j)` is large.
template <ParameterScalar S>
std::vector<Index> arrange_coupled_rows(const Matrix<S>& outputs, std::vector<Index> order,
                                        Matrix<double> coupling, std::int64_t seed);

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/ica/search/impl/row_order.hpp>
#endif
