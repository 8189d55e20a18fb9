// Integer sample weights, and the copies that they stand for.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>

namespace support {

/// `count` integers from 0 to `max_weight`.
inline nisica::Vector<double> draw_counts(nisica::Index count, nisica::Index max_weight,
                                          nisica::Random& random) {
  nisica::Vector<double> weights(count);
  for (double& weight : weights) weight = static_cast<double>(random.below(max_weight + 1));
  return weights;
}

/// Each column of `x`, as often as its entry of `counts` says.
template <nisica::DataScalar S>
nisica::Matrix<S> repeat_samples(const nisica::Matrix<S>& x, const nisica::Vector<double>& counts) {
  nisica::Matrix<S> copies(x.rows(), static_cast<nisica::Index>(counts.sum()));
  for (nisica::Index t = 0, next = 0; t < x.cols(); ++t) {
    for (int copy = 0; copy < counts(t); ++copy) copies.col(next++) = x.col(t);
  }
  return copies;
}

} // namespace support
