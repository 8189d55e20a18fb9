// The requirements on a joint model of all the rows. density/traits.hpp lists the optional members.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/density/traits.hpp>

namespace nisica {

/// `log_density` and `sample` may take a ThreadCount as their last parameter.
template <class D, class S = InputOf<D>>
concept Density = requires(const D& density, const Matrix<S>& x) {
  // log p of each column, in nats.
  { density.log_density(x) } -> detail::MatrixResult;
} && requires { sizeof(detail::DensityTraits<D>); }; // diagnoses misdeclared optional members

/// A density with `entropy()` = −E log p of one column, in nats.
template <class D>
concept DensityWithEntropy = Density<D> && detail::DensityTraits<D>::has_entropy;

/// A density with `sample(count, seed)`, which returns `count` columns.
template <class D>
concept SampleableDensity = Density<D> && detail::DensityTraits<D>::has_sample;

} // namespace nisica
