// The definitions for measure/amari.hpp.
#pragma once

#include <nisica/measure/amari.hpp>

namespace nisica::detail {

NISICA_FUNCTION double compute_amari_distance(Matrix<double> p) {
  const Index k = p.rows();
  const Vector<double> row_maxima = p.rowwise().maxCoeff();
  check_argument(is_finite((p * 0.0).sum()), "amari_distance: unmixing * mixing must be finite");
  check_argument(row_maxima.minCoeff() > 0 && p.colwise().maxCoeff().minCoeff() > 0,
                 "amari_distance: unmixing * mixing must not have a row or column of zeros");
  p.array().colwise() /= row_maxima.array();
  double sum = p.sum() - static_cast<double>(k);
  p.array().colwise() *= p.rowwise().norm().cwiseInverse().eval().array();
  for (const auto column : p.colwise()) sum += column.sum() / column.maxCoeff() - 1;
  return k == 1 ? 0 : sum / static_cast<double>(2 * k * (k - 1));
}

} // namespace nisica::detail
