// The definitions for linalg/eigendecomposition.hpp: a tridiagonalization, and Eigen's QR
// iteration.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/linalg/eigendecomposition.hpp>

#include <Eigen/Eigenvalues>

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

namespace nisica::detail {

/// A = Q T Qᴴ, where T is real and tridiagonal, and Q is a product of Householder reflections
/// I − τ v vᴴ (Golub and Van Loan 2013, section 8.3.1). Eigen's Tridiagonalization and its
/// matrixQ() instantiate matrix products that take several seconds to compile.
template <ParameterScalar S>
class Tridiagonalization {
public:
  /// Reads the lower triangle of `hermitian`, whose entries must be at most about 1.
  explicit Tridiagonalization(Matrix<S> hermitian)
      : packed_(std::move(hermitian)), taus_(make_constant_vector<S>(packed_.rows(), 0)),
        subdiagonal_(packed_.rows() - 1) {
    for (Index k = 0; k < subdiagonal_.size(); ++k) {
      const std::span<S> v = get_column(packed_, k).subspan(k + 1);
      const S head = std::exchange(v[0], 0);
      const double rest = std::real(compute_dot_product(v, v.data())) + std::norm(std::imag(head));
      v[0] = 1;
      subdiagonal_(k) = std::real(head);
      if (rest <= std::numeric_limits<double>::min()) continue;
      // This sign avoids cancellation in head − beta.
      const double beta =
          -std::copysign(std::sqrt(rest + std::norm(std::real(head))), std::real(head));
      const S factor = 1.0 / (head - beta);
      for (S& entry : v.subspan(1)) entry *= factor;
      subdiagonal_(k) = beta;
      taus_(k) = (beta - head) / beta;
      reflect_trailing_block(k + 1, v, taus_(k));
    }
  }

  Vector<double> get_diagonal() const { return get_real_diagonal(packed_); }
  const Vector<double>& get_subdiagonal() const { return subdiagonal_; }

  Matrix<S> compute_q() const {
    const Index n = packed_.rows();
    Matrix<S> q = make_identity<S>(n);
    for (Index first = n - 1; first > 0; --first) {
      const S* const v = &packed_(first, first - 1);
      for (Index j = first; j < n; ++j) {
        const std::span<S> column = get_column(q, j).subspan(first);
        add_multiple(column, -taus_(first - 1) * compute_dot_product(column, v), v);
      }
    }
    return q;
  }

private:
  /// B −= v wᴴ + w vᴴ for the block B from row and column `first`, with p = τ B v and
  /// w = p − (τ/2) (pᴴ v) v.
  void reflect_trailing_block(Index first, std::span<const S> v, S tau) {
    using Eigen::numext::conj;
    const Index size = std::ssize(v);
    Vector<S> storage = make_constant_vector<S>(size, 0);
    const std::span<S> w(storage.data(), v.size());
    const auto get_lower_column = [&](Index j) {
      return get_column(packed_, first + j).subspan(first + j);
    };
    for (Index j = 0; j < size; ++j) {
      const S* const column = get_lower_column(j).data();
      add_multiple(w.subspan(j), tau * v[j], column);
      w[j] += tau * compute_dot_product(v.subspan(j + 1), column + 1);
    }
    add_multiple(w, -0.5 * tau * compute_dot_product(v, w.data()), v.data());
    for (Index j = 0; j < size; ++j) {
      const std::span<S> column = get_lower_column(j);
      add_multiple(column, -conj(w[j]), &v[j]);
      add_multiple(column, -conj(v[j]), &w[j]);
      column[0] = std::real(column[0]);
    }
  }

  /// The diagonal of T, with each v below it.
  Matrix<S> packed_;
  Vector<S> taus_;
  Vector<double> subdiagonal_;
};

template <ParameterScalar S>
[[gnu::noinline]] HermitianEigendecomposition<S> decompose_hermitian(const Matrix<S>& hermitian) {
  const Index n = hermitian.rows();
  const double magnitude =
      std::max(compute_max_abs_part(hermitian), std::numeric_limits<double>::min());
  const Tridiagonalization<S> tridiagonal(scale_matrix(hermitian, 1 / magnitude));
  Eigen::SelfAdjointEigenSolver<Matrix<double>> solver;
  solver.computeFromTridiagonal(tridiagonal.get_diagonal(), tridiagonal.get_subdiagonal());
  const bool is_finite = are_all_finite(hermitian);
  check_argument(!is_finite || solver.info() == Eigen::Success,
                 "decompose_hermitian: the QR iteration did not converge on a ", n, " x ", n,
                 " matrix");
  const double factor = is_finite ? magnitude : std::numeric_limits<double>::quiet_NaN();
  const double* const ascending = solver.eigenvectors().data();
  const Matrix<S> descending =
      make_matrix<S>(n, n, [&](Index i, Index j) { return ascending[i + (n - 1 - j) * n]; });
  return {make_vector(n, [&](Index i) { return factor * solver.eigenvalues()(n - 1 - i); }),
          multiply_matrices(tridiagonal.compute_q(), descending)};
}

NISICA_PRECOMPILE(decompose_hermitian);

} // namespace nisica::detail
