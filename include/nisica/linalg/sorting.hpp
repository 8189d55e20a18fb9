// Sorting and order statistics. Each instantiation of std::sort is slow to compile, so the code
// that every fit needs shares these.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/entries.hpp>

#include <span>
#include <vector>

namespace nisica::detail {

/// Sorts in ascending order.
NISICA_FUNCTION void sort_values(std::span<double> values);

/// Returns the indices that sort `values` in descending order; ties keep their order.
NISICA_FUNCTION std::vector<Index> argsort_descending(const Vector<double>& values);

/// Returns the value of rank ⌊size · percent / 100⌋, for percent < 100. Permutes `values`.
NISICA_FUNCTION double select_percentile(std::span<double> values, int percent);

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/linalg/impl/sorting.hpp>
#endif
