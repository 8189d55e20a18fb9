// The matrix groups that optimizers search, and the retractions that parameterize a step.
//
// One convention holds throughout. A step multiplies from the left, W → exp(t D) W, and the
// gradient at W is the matrix M for which
//
//     f(exp(t D) W) = f(W) + t Re tr(Mᴴ D) + O(t²)   for every D.
//
// So M = ∇f Wᴴ, where ∇f = ∂f/∂Re W + i ∂f/∂Im W, which is twice the Wirtinger derivative ∂f/∂W̄.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/lu.hpp>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

namespace nisica {

/// SO(n) for real matrices and U(n) for complex ones. Its Lie algebra is the skew-Hermitian
/// matrices.
struct Unitary {
  /// Returns the orthogonal projection of `m` (n × n) onto the Lie algebra.
  template <ParameterScalar S>
  [[gnu::noinline]] static Matrix<S> project(const Matrix<S>& m) {
    return detail::scale_matrix(detail::add_scaled(detail::compute_adjoint(m), -1, m), -0.5);
  }

  /// Returns `w` (n × n) with its rounding error removed. Throws InvalidInput if an entry of W Wᴴ
  /// differs from the identity by 1e-5 or more.
  template <ParameterScalar S>
  static Matrix<S> validate_start(const Matrix<S>& w) {
    const Matrix<S> gram = detail::compute_gram(w);
    const double distance = detail::compute_distance_from_identity(gram);
    detail::check_argument(distance < 1e-5,
                           "minimize: start is not unitary: max abs(W W^H - I) = ", distance,
                           " must be less than 1e-5; pass nearest_unitary(start)");
    // A Newton-Schulz step.
    return detail::add_scaled(detail::scale_matrix(w, 1.5), -0.5,
                              detail::multiply_matrices(gram, w));
  }
};

/// GL(n), the invertible matrices. Its Lie algebra is all n × n matrices.
struct GeneralLinear {
  template <ParameterScalar S>
  static Matrix<S> project(const Matrix<S>& m) {
    return m;
  }

  template <ParameterScalar S>
  static Matrix<S> validate_start(const Matrix<S>& w) {
    return w;
  }
};

template <class G>
concept MatrixGroup = requires(const Matrix<double>& m) {
  { G::project(m) } -> std::same_as<Matrix<double>>;
  { G::validate_start(m) } -> std::same_as<Matrix<double>>;
};

/// A point at step size t on a curve through the identity, with d factor / dt = velocity · factor.
/// Both matrices are n × n.
template <ParameterScalar S>
struct CurvePoint {
  Matrix<S> factor;
  Matrix<S> velocity;
};

template <class R>
concept Retraction = requires(const Matrix<double>& direction, double t) {
  // The point at t on a curve in the group whose derivative at the identity is `direction`.
  { R::at(direction, t) } -> std::same_as<CurvePoint<double>>;
};

/// exp(t D): the geodesic.
struct Exponential {
  template <ParameterScalar S>
  [[gnu::noinline]] static CurvePoint<S> at(const Matrix<S>& direction, double t) {
    // Scaling and squaring (Moler and Van Loan, SIAM Review 45, 2003), with the Taylor series
    // summed two terms at a time.
    Matrix<S> a = detail::scale_matrix(direction, t);
    Matrix<S> square = detail::multiply_matrices(a, a);
    // An upper bound on the spectral radius.
    double radius = std::sqrt(std::sqrt(detail::compute_inner_product(square, square)));
    int squaring_count = 0;
    for (; radius > 1 && squaring_count < 64; ++squaring_count) radius /= 2;
    detail::scale_values(detail::get_reals(a), std::ldexp(1.0, -squaring_count));
    detail::scale_values(detail::get_reals(square), std::ldexp(1.0, -2 * squaring_count));
    int term_count = 2;
    for (double next_term = radius * radius / 2; next_term > 1e-16 && term_count < 20;
         term_count += 2) {
      next_term *= radius * radius / ((term_count + 1) * (term_count + 2));
    }
    Matrix<S> sum = detail::make_zero_matrix<S>(a.rows(), a.cols());
    for (int k = term_count - 2; k >= 0; k -= 2) {
      if (k < term_count - 2) sum = detail::multiply_matrices(square, sum);
      sum = detail::scale_matrix(std::move(sum), 1.0 / ((k + 1) * (k + 2)));
      sum = detail::add_to_diagonal(detail::add_scaled(std::move(sum), 1.0 / (k + 1), a), 1);
    }
    for (; squaring_count > 0; --squaring_count) sum = detail::multiply_matrices(sum, sum);
    return {std::move(sum), direction};
  }
};

/// (I − t D / 2)⁻¹ (I + t D / 2), which matches the geodesic to second order.
struct Cayley {
  template <ParameterScalar S>
  static CurvePoint<S> at(const Matrix<S>& direction, double t) {
    // With H = t D / 2, the velocity is D (I − H²)⁻¹, and the factor is (I + H)² (I − H²)⁻¹.
    const Matrix<S> square = detail::multiply_matrices(direction, direction);
    const Matrix<S> inverse =
        detail::invert_matrix(detail::add_to_diagonal(detail::scale_matrix(square, -t * t / 4), 1));
    Matrix<S> velocity = detail::multiply_matrices(direction, inverse);
    Matrix<S> factor = detail::add_to_diagonal(
        detail::add_scaled(detail::scale_matrix(inverse, 2), t, velocity), -1);
    return {std::move(factor), std::move(velocity)};
  }
};

} // namespace nisica
