// The n × n algebra that whitening and the optimizers share, for real and complex matrices.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/kernel/gemm.hpp>
#include <nisica/linalg/entries.hpp>

#include <algorithm>
#include <cmath>

namespace nisica::detail {

/// Returns a b, using the library's GEMM, which compiles faster than Eigen's and, at these sizes,
/// runs faster. A complex product is a real one in which each column of a is followed by i times
/// itself. With Fill::triangle, the entries above the diagonal are undefined.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> multiply_matrices(const Matrix<S>& a, const Matrix<S>& b,
                                              Fill fill = Fill::all) {
  const Index real_row_count = reals_per_scalar<S> * a.rows();
  const Index depth = reals_per_scalar<S> * a.cols();
  const InstructionSet instruction_set = get_active_instruction_set();
  const Index stride = round_up(real_row_count, get_batch_size<double>(instruction_set));
  Matrix<double> scratch(stride, depth + b.cols());
  for (Index k = 0; k < a.cols(); ++k) {
    const double* source = as_reals(a.data()) + k * real_row_count;
    double* destination = scratch.data() + reals_per_scalar<S> * k * stride;
    std::fill_n(destination, reals_per_scalar<S> * stride, 0.0);
    std::copy_n(source, real_row_count, destination);
    for (Index i = 0; ComplexScalar<S> && i < real_row_count; i += 2) {
      destination[stride + i] = -source[i + 1];
      destination[stride + i + 1] = source[i];
    }
  }
  const RowMajorView<double> columns{scratch.data() + depth * stride, stride};
  run_gemm<double>({{as_reals(b.data()), depth}, {scratch.data(), stride}, columns, nullptr, depth},
                   b.cols(), stride, fill, reals_per_scalar<S>, instruction_set);
  Matrix<S> result(a.rows(), b.cols());
  for (Index j = 0; j < b.cols(); ++j)
    std::copy_n(columns.get_pointer(j, 0), real_row_count,
                as_reals(result.data()) + j * real_row_count);
  return result;
}

NISICA_PRECOMPILE(multiply_matrices);

/// Returns a aᴴ.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> compute_gram(const Matrix<S>& a) {
  Matrix<S> result = multiply_matrices(a, compute_adjoint(a), Fill::triangle);
  S* const entries = result.data();
  for (Index n = a.rows(), j = 0; j < n; ++j) {
    for (Index i = 0; i < j; ++i) entries[i + j * n] = Eigen::numext::conj(entries[j + i * n]);
  }
  return result;
}

NISICA_PRECOMPILE(compute_gram);

/// Returns a p aᵀ, the pseudo-covariance of a x if p is that of x.
template <ParameterScalar S>
Matrix<S> apply_congruence(const Matrix<S>& a, const Matrix<S>& p) {
  return multiply_matrices(multiply_matrices(a, p), transpose_matrix(a));
}

/// Returns Re tr(aᴴ b), the real Frobenius inner product.
template <ParameterScalar S>
double compute_inner_product(const Matrix<S>& a, const Matrix<S>& b) {
  return compute_dot_product(get_reals(a), as_reals(b.data()));
}

/// Returns max |aᵢⱼ|, or NaN if an entry is NaN.
template <ParameterScalar S>
[[gnu::noinline]] double compute_max_norm(const Matrix<S>& a) {
  if constexpr (ComplexScalar<S>) {
    const auto get_square = [&](Index i, Index j) {
      return Eigen::numext::abs2(a.data()[i + j * a.rows()]);
    };
    return std::sqrt(compute_max_norm(make_matrix<double>(a.rows(), a.cols(), get_square)));
  } else {
    const auto [maximum, sum] = measure_magnitudes(get_reals(a));
    return std::isnan(sum) ? sum : maximum;
  }
}

/// Returns the largest magnitude of a real or imaginary part. Unlike a modulus, it cannot overflow.
template <ParameterScalar S>
double compute_max_abs_part(const Matrix<S>& a) {
  return measure_magnitudes(get_reals(a)).maximum;
}

/// Returns the max-norm of a − I.
template <ParameterScalar S>
double compute_distance_from_identity(const Matrix<S>& a) {
  return compute_max_norm(add_to_diagonal(a, -1));
}

} // namespace nisica::detail
