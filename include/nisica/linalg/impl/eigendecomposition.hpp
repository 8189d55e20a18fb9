// The definitions for linalg/eigendecomposition.hpp: Eigen's tridiagonalization and QR iteration.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/linalg/eigendecomposition.hpp>

#include <Eigen/Eigenvalues>

#include <algorithm>
#include <limits>

namespace nisica::detail {

/// Returns the Q of A = Q T Qᴴ, the product of the Householder reflections. Eigen's matrixQ()
/// instantiates its blocked matrix products, which take several seconds to compile.
template <ParameterScalar S>
Matrix<S> accumulate_reflections(const Eigen::Tridiagonalization<Matrix<S>>& tridiagonal) {
  const Index n = tridiagonal.packedMatrix().rows();
  const Vector<S> coefficients = tridiagonal.householderCoefficients();
  Matrix<S> q = make_identity<S>(n);
  for (Index first = n - 1; first > 0; --first) {
    const Vector<S> reflector = make_vector<S>(n - first, [&](Index i) {
      return i == 0 ? S{1} : tridiagonal.packedMatrix()(first + i, first - 1);
    });
    const S factor = -Eigen::numext::conj(coefficients(first - 1));
    for (Index j = first; j < n; ++j) {
      const std::span<S> column = get_column(q, j).subspan(first);
      add_multiple(column, factor * compute_dot_product(column, reflector.data()), reflector.data());
    }
  }
  return q;
}

template <ParameterScalar S>
[[gnu::noinline]] HermitianEigendecomposition<S> decompose_hermitian(const Matrix<S>& hermitian) {
  const Index n = hermitian.rows();
  const double magnitude =
      std::max(compute_max_abs_part(hermitian), std::numeric_limits<double>::min());
  const Eigen::Tridiagonalization<Matrix<S>> tridiagonal(scale_matrix(hermitian, 1 / magnitude));
  const Matrix<S>& packed = tridiagonal.packedMatrix();
  Eigen::SelfAdjointEigenSolver<Matrix<double>> solver;
  solver.computeFromTridiagonal(get_real_diagonal(packed), make_vector(n - 1, [&](Index i) {
                                  return std::real(packed(i + 1, i));
                                }));
  const bool is_finite = are_all_finite(hermitian);
  check_argument(!is_finite || solver.info() == Eigen::Success,
                 "decompose_hermitian: the QR iteration did not converge on a ", n, " x ", n,
                 " matrix");
  const double factor = is_finite ? magnitude : std::numeric_limits<double>::quiet_NaN();
  const double* const ascending = solver.eigenvectors().data();
  const Matrix<S> descending =
      make_matrix<S>(n, n, [&](Index i, Index j) { return ascending[i + (n - 1 - j) * n]; });
  return {make_vector(n, [&](Index i) { return factor * solver.eigenvalues()(n - 1 - i); }),
          multiply_matrices(accumulate_reflections(tridiagonal), descending)};
}

NISICA_PRECOMPILE(decompose_hermitian);

} // namespace nisica::detail
