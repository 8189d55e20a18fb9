// A nonparametric estimator of the joint entropy of a few variables, in nats.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/linkage.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/statistics/samples.hpp>

#include <complex>
#include <limits>

namespace nisica {

struct EntropyEstimate {
  /// In nats per sample, for all rows together.
  double entropy = 0;
  /// The standard deviation of `entropy` over sets of independent samples. It excludes the bias.
  double standard_error = 0;
};

namespace detail {

struct NeighborEntropyInput {
  /// Samples x real variables, all finite.
  Matrix<double> variables;
  /// 2 if the real and imaginary parts of each channel are consecutive variables, and otherwise 1.
  Index variables_per_channel;
  /// The machine epsilon of the caller's scalar type.
  double epsilon;
};

NISICA_LAZY_DECLARATION EntropyEstimate estimate_neighbor_entropy(NeighborEntropyInput input,
                                                                  Index neighbor_count,
                                                                  int threads);

} // namespace detail

/// The Kozachenko-Leonenko estimator, from each sample's distance to its k-th nearest neighbor
/// after whitening. An invertible affine map A x + b adds log |det A| to it, up to rounding. Its
/// bias grows quickly with the dimension; docs/models.md has measurements.
struct NearestNeighborEntropy {
  /// k, from 1 to 64. A larger value lowers the variance slightly, and raises the bias and the
  /// time.
  Index neighbor_count = 2;

  /// Returns the joint entropy of the rows of `x` (n x N), with the same bits on any number of
  /// `threads`. A complex row counts as two real ones. Throws InvalidInput if `x` is empty or not
  /// finite, has too few samples, a singular covariance or a point mass, or has enough duplicate
  /// samples to bias the estimate.
  template <MatrixExpression X>
  EntropyEstimate estimate_joint(const X& x, ThreadCount threads = {}) const {
    using S = typename X::Scalar;
    constexpr Index part_count = detail::reals_per_scalar<S>;
    detail::check_not_empty("NearestNeighborEntropy", x.rows(), x.cols());
    const auto& values = x.derived().eval();
    detail::check_finite("NearestNeighborEntropy", values);
    const auto get_part = [&](Index sample, Index variable) -> double {
      const S value = values(variable / part_count, sample);
      return variable % part_count == 0 ? std::real(value) : std::imag(value);
    };
    return detail::estimate_neighbor_entropy(
        {detail::make_matrix<double>(x.cols(), part_count * x.rows(), get_part), part_count,
         std::numeric_limits<typename Eigen::NumTraits<S>::Real>::epsilon()},
        neighbor_count, threads.value());
  }

  /// Returns the entropy of one variable, as an EntropyEstimator. Throws as estimate_joint does.
  NISICA_LAZY_DECLARATION double operator()(const Samples<>& samples) const;
};

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/measure/impl/nearest_neighbor_entropy.hpp>
#endif
