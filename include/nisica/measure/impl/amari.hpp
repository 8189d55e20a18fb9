// The definitions for measure/amari.hpp.
#pragma once

#include <nisica/linalg/entries.hpp>
#include <nisica/measure/amari.hpp>

#include <cmath>
#include <span>

namespace nisica::detail {

NISICA_FUNCTION double compute_amari_distance(Matrix<double> p) {
  const Index k = p.rows();
  check_argument(are_all_finite(p), "amari_distance: unmixing * mixing must be finite");
  double sum = 0;
  // The first pass sums over the rows, and scales them to unit norm. The second sums over columns.
  for (int pass = 0; pass < 2; ++pass) {
    p = transpose_matrix(p);
    for (Index j = 0; j < k; ++j) {
      const std::span<double> line = get_column(p, j);
      const double maximum = measure_magnitudes(line).maximum;
      check_argument(maximum > 0,
                     "amari_distance: unmixing * mixing must not have a row or column of zeros");
      for (double& entry : line) entry /= maximum;
      sum += measure_magnitudes(line).sum - 1;
      scale_values(line, 1 / std::sqrt(compute_dot_product(line, line.data())));
    }
  }
  return k == 1 ? 0 : sum / static_cast<double>(2 * k * (k - 1));
}

} // namespace nisica::detail
