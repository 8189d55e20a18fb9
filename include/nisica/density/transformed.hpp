// A density of the data, defined by a transform and a density of its outputs.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/density/concepts.hpp>
#include <nisica/transform/concepts.hpp>

#include <cstdint>
#include <utility>

namespace nisica {

/// log p(x) = log p_base(forward(x)) + log_jacobian(x).
template <TransformWithJacobian T, Density<OutputOf<T>> Base>
class Transformed {
public:
  using Scalar = InputOf<T>;

  Transformed(T transform, Base base) : transform_(std::move(transform)), base_(std::move(base)) {}

  const T& transform() const& { return transform_; }
  T transform() const&& { return transform_; }
  const Base& base() const& { return base_; }
  Base base() const&& { return base_; }

  Index dimensions() const
    requires requires(const T& map) { map.inputs(); }
  {
    return transform_.inputs();
  }

  /// Returns log p of each column of `x` (n x N), in nats.
  template <MatrixExpression X>
    requires TransformWithJacobian<T, typename X::Scalar>
  Vector<double> log_density(const X& x, ThreadCount threads = {}) const {
    return detail::evaluate_log_density(base_, detail::apply_forward(transform_, x, threads),
                                        threads) +
           detail::evaluate_log_jacobian(transform_, x, threads);
  }

  /// The entropy in nats. It requires a constant log-Jacobian, as a LinearMap has.
  double entropy() const
    requires DensityWithEntropy<Base> && detail::TransformTraits<T>::has_log_determinant
  {
    return base_.entropy() - transform_.log_determinant();
  }

  /// Returns `count` samples (n x count), determined by `seed`.
  Matrix<Scalar> sample(Index count, std::int64_t seed = 0, ThreadCount threads = {}) const
    requires InvertibleTransform<T> && SampleableDensity<Base>
  {
    return detail::apply_inverse(transform_, detail::sample_density(base_, count, seed, threads),
                                 threads);
  }

private:
  T transform_;
  Base base_;
};

/// The number of parameters of a whitening of `m` real dimensions: those of a covariance matrix.
constexpr Index whitening_parameter_count(Index m) { return m * (m + 1) / 2; }

/// The number of parameters of a rotation of `m` real dimensions, which ICA adds to a whitening.
constexpr Index rotation_parameter_count(Index m) { return m * (m - 1) / 2; }

} // namespace nisica
