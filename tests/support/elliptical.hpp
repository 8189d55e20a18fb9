// Random parameters of elliptical densities and their mixtures.
#pragma once

#include <nisica/density/mixture.hpp>

#include <cstdint>
#include <utility>
#include <vector>

namespace support {

/// Returns a random, well-conditioned n x n scatter matrix with a diagonal near 1.5.
inline nisica::Matrix<double> make_scatter(nisica::Index n, std::int64_t seed) {
  const nisica::Matrix<double> factor = nisica::Random(seed, 77).gaussian(n, n);
  return factor.lazyProduct(factor.transpose()) / static_cast<double>(n) +
         0.5 * nisica::Matrix<double>::Identity(n, n);
}

/// Returns `count` Student-t components with 5 degrees of freedom and weights in the ratios
/// 2 : 3 : 4 and so on. Component k has the mean `spacing` · k on the first channel.
inline nisica::Mixture<nisica::MultivariateStudentT>
make_student_mixture(nisica::Index n, int count, double spacing, std::int64_t seed) {
  std::vector<nisica::MultivariateStudentT> components;
  std::vector<double> weights;
  for (int k = 0; k < count; ++k) {
    components.emplace_back(spacing * k * nisica::Vector<double>::Unit(n, 0),
                            make_scatter(n, 100 * seed + k), 5);
    weights.push_back(2.0 * (k + 2) / (count * (count + 3)));
  }
  return {std::move(components), std::move(weights)};
}

} // namespace support
