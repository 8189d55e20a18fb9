// The definitions for linalg/sorting.hpp.
#pragma once

#include <nisica/linalg/sorting.hpp>

#include <algorithm>

namespace nisica::detail {

NISICA_FUNCTION void sort_values(std::span<double> values) {
  std::sort(values.data(), values.data() + values.size());
}

NISICA_FUNCTION std::vector<Index> argsort_descending(const Vector<double>& values) {
  std::vector<Index> order = list_indices(values.size());
  std::sort(order.data(), order.data() + order.size(), [keys = values.data()](Index a, Index b) {
    return keys[a] > keys[b] || (keys[a] == keys[b] && a < b);
  });
  return order;
}

NISICA_FUNCTION double select_percentile(std::span<double> values, int percent) {
  double* const nth = values.data() + std::ssize(values) * percent / 100;
  std::nth_element(values.data(), nth, values.data() + values.size());
  return *nth;
}

} // namespace nisica::detail
