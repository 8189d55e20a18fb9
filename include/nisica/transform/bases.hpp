// The decorrelating bases of Eichhorn et al., made from the map that whiten() or ica() returns.
//
//     oPCA  orthonormal_pca(white)        SYM   symmetric_whitening(white)
//     wPCA  white                         RND   random_whitening(white, seed)
//     wICA  fit.model                     nICA  normalised_basis(fit.model)
//
// The whitening bases have unit variance; at_unit_determinant rescales any of them.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/unitary.hpp>
#include <nisica/transform/linear.hpp>

#include <cmath>
#include <cstdint>

namespace nisica {
namespace detail {

/// Multiplies each output by the corresponding entry of `factors`.
template <ParameterScalar S>
LinearMap<S> scale_outputs(const LinearMap<S>& map, const Vector<double>& factors) {
  return {factors.asDiagonal() * map.unmixing(), map.mixing() * factors.cwiseInverse().asDiagonal(),
          map.mean()};
}

template <ParameterScalar S>
bool has_orthonormal_columns(const Matrix<S>& a) {
  return compute_distance_from_identity(multiply_matrices<S>(a.adjoint(), a)) < 1e-5;
}

} // namespace detail

/// Returns one map equal to chain(first, second). Throws InvalidInput unless first.outputs() equals
/// second.inputs().
template <ParameterScalar S>
LinearMap<S> compose(const LinearMap<S>& first, const LinearMap<S>& second) {
  detail::check_argument(first.outputs() == second.inputs(),
                         "compose: first.outputs() = ", first.outputs(),
                         " must equal second.inputs() = ", second.inputs());
  return {detail::multiply_matrices(second.unmixing(), first.unmixing()),
          detail::multiply_matrices(first.mixing(), second.mixing()),
          first.mean() + detail::multiply_matrices<S>(first.mixing(), second.mean())};
}

/// Returns `map` followed by `rotation` (outputs() x outputs()), which preserves whiteness. Throws
/// InvalidInput unless `rotation` has that shape and is orthogonal or unitary to 1e-5.
template <ParameterScalar S>
LinearMap<S> rotated(const LinearMap<S>& map, const std::type_identity_t<Matrix<S>>& rotation) {
  detail::check_argument(rotation.rows() == map.outputs() && rotation.cols() == map.outputs() &&
                             rotation.size() > 0 && detail::has_orthonormal_columns(rotation),
                         "rotated: rotation is ", rotation.rows(), " x ", rotation.cols(),
                         ", and must be ", map.outputs(), " x ", map.outputs(),
                         " with orthonormal columns");
  return compose(map, {rotation, rotation.adjoint(), Vector<S>::Zero(rotation.cols())});
}

/// Returns `map` times the scalar that makes |det| = 1. Throws InvalidInput if it is not square.
template <ParameterScalar S>
LinearMap<S> at_unit_determinant(const LinearMap<S>& map) {
  const auto dimensions = static_cast<double>(detail::reals_per_scalar<S> * map.outputs());
  return detail::scale_outputs(
      map, Vector<double>::Constant(map.outputs(), std::exp(-map.log_determinant() / dimensions)));
}

/// Returns `map` with each basis function (column of mixing()) scaled to unit norm.
template <ParameterScalar S>
LinearMap<S> normalised_basis(const LinearMap<S>& map) {
  Vector<double> norms(map.outputs());
  for (Index k = 0; k < map.outputs(); ++k) norms(k) = map.mixing().col(k).stableNorm();
  return detail::scale_outputs(map, norms);
}

/// Returns Uᴴ, given the PCA whitening `white` = D^(−1/2) Uᴴ. Throws InvalidInput for other maps.
template <ParameterScalar S>
LinearMap<S> orthonormal_pca(const LinearMap<S>& white) {
  LinearMap<S> result = normalised_basis(white);
  detail::check_argument(detail::has_orthonormal_columns(result.mixing()),
                         "orthonormal_pca: white.mixing() must have orthogonal columns; pass the "
                         "PCA whitening that whiten() returns");
  return result;
}

/// Returns U D^(−1/2) Uᴴ, the whitening that minimizes the mean squared change of the data. Throws
/// InvalidInput unless `white` is a square PCA whitening.
template <ParameterScalar S>
LinearMap<S> symmetric_whitening(const LinearMap<S>& white) {
  detail::check_argument(white.inputs() == white.outputs(),
                         "symmetric_whitening: white.outputs() = ", white.outputs(),
                         " must equal white.inputs() = ", white.inputs());
  return rotated(white, orthonormal_pca(white).mixing());
}

/// Returns the whitening `white` followed by a Haar-distributed rotation, determined by `seed`.
template <ParameterScalar S>
LinearMap<S> random_whitening(const LinearMap<S>& white, std::int64_t seed = 0) {
  Random random(seed);
  return rotated(white, random_unitary<S>(white.outputs(), random));
}

} // namespace nisica
