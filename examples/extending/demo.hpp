// The data set of the short examples: a linear mixture of four heavy-tailed sources.
#pragma once

#include <nisica/core.hpp>
#include <nisica/measure.hpp>

#include <cmath>
#include <iostream>

namespace demo {

inline Eigen::MatrixXd get_mixing_matrix() {
  return Eigen::MatrixXd{{3, 1, 0, 1}, {1, 2, 1, 0}, {0, -1, 2, 1}, {1, 0, -1, 2}};
}

/// Returns one sample of the mixture of Student-t sources with 4 degrees of freedom. It depends
/// only on `sample_index`.
inline Eigen::VectorXd make_sample(nisica::Index sample_index) {
  nisica::Random random(1, sample_index);
  Eigen::Vector4d sources;
  for (double& source : sources) {
    source = random.normal();
    source /= std::sqrt(random.gamma(2) / 2);
  }
  return get_mixing_matrix().lazyProduct(sources);
}

/// Returns the first 20,000 samples, one per column.
inline Eigen::MatrixXd make_data() {
  Eigen::MatrixXd x(4, 20000);
  for (nisica::Index t = 0; t < x.cols(); ++t) x.col(t) = make_sample(t);
  return x;
}

/// Prints the Amari distance between `unmixing` and the true mixing matrix, and returns whether it
/// is below 0.02.
inline bool check_separation(const Eigen::MatrixXd& unmixing) {
  const double distance = nisica::amari_distance(unmixing, get_mixing_matrix());
  std::cout << "Amari distance " << distance << '\n';
  return distance < 0.02;
}

} // namespace demo
