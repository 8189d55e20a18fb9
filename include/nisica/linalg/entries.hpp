// Operations on the entries, rows and columns of matrices, as functions with plain loops.
//
// Each distinct Eigen expression takes about a tenth of a second to compile, in every program that
// uses it. So the code that every fit needs calls these functions instead.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/kernel/vector_operations.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <type_traits>
#include <vector>

namespace nisica::detail {

/// A matrix or a vector whose entries are uninitialized. Eigen would inline the allocation.
template <class X>
[[gnu::noinline]] X allocate_entries(Index rows, Index cols = 1) {
  return X(rows, cols);
}

/// The vector whose entry i is `get_entry(i)`.
template <class T = double, class Function>
Vector<T> make_vector(Index size, const Function& get_entry) {
  auto result = allocate_entries<Vector<T>>(size);
  for (Index i = 0; i < size; ++i) result.data()[i] = get_entry(i);
  return result;
}

/// The matrix whose entry (i, j) is `get_entry(i, j)`.
template <class T, class Function>
Matrix<T> make_matrix(Index rows, Index cols, const Function& get_entry) {
  auto result = allocate_entries<Matrix<T>>(rows, cols);
  T* entry = result.data();
  for (Index j = 0; j < cols; ++j) {
    for (Index i = 0; i < rows; ++i) *entry++ = get_entry(i, j);
  }
  return result;
}

template <class T = double>
[[gnu::noinline]] Vector<T> make_constant_vector(Index size, std::type_identity_t<T> value) {
  return make_vector<T>(size, [value](Index /*i*/) { return value; });
}

template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> make_zero_matrix(Index rows, Index cols) {
  return make_matrix<S>(rows, cols, [](Index /*i*/, Index /*j*/) { return S{}; });
}

/// Returns a + shift · I.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> add_to_diagonal(Matrix<S> a, double shift) {
  for (Index i = 0; i < a.rows(); ++i) a(i, i) += shift;
  return a;
}

template <ParameterScalar S>
Matrix<S> make_identity(Index n) {
  return add_to_diagonal(make_zero_matrix<S>(n, n), 1);
}

/// Returns column `index` of `matrix`, without a copy.
template <class X>
auto get_column(X& matrix, Index index) {
  using Entry = std::remove_pointer_t<decltype(matrix.data())>;
  return std::span<Entry>(matrix.data() + index * matrix.rows(),
                          static_cast<std::size_t>(matrix.rows()));
}

// Vectors of doubles.

inline double compute_sum(const Vector<double>& values) {
  return std::accumulate(values.data(), values.data() + values.size(), 0.0);
}

/// The index of the first largest value.
[[gnu::noinline]] inline Index find_max_index(const Vector<double>& values) {
  return std::max_element(values.data(), values.data() + values.size()) - values.data();
}

inline double find_max(const Vector<double>& values) { return values(find_max_index(values)); }

[[gnu::noinline]] inline Index count_above(const Vector<double>& values, double limit) {
  return std::count_if(values.data(), values.data() + values.size(),
                       [limit](double value) { return value > limit; });
}

[[gnu::noinline]] inline Vector<double> multiply_entries(Vector<double> a,
                                                         const Vector<double>& b) {
  for (Index i = 0; i < a.size(); ++i) a.data()[i] *= b.data()[i];
  return a;
}

/// 1 / value for each positive value, and zero for the others.
[[gnu::noinline]] inline Vector<double> invert_positive(Vector<double> values) {
  for (double& value : get_reals(values)) value = value > 0 ? 1 / value : 0.0;
  return values;
}

/// √max(value, `min_value`) for each value.
[[gnu::noinline]] inline Vector<double> compute_square_roots(Vector<double> values,
                                                             double min_value = 0) {
  for (double& value : get_reals(values)) value = std::sqrt(std::max(value, min_value));
  return values;
}

/// 0, 1, ..., count − 1.
[[gnu::noinline]] inline std::vector<Index> list_indices(Index count) {
  std::vector<Index> indices(static_cast<std::size_t>(count));
  std::iota(indices.begin(), indices.end(), Index{0});
  return indices;
}

/// The vector whose entry k is values(indices[k]).
[[gnu::noinline]] inline Vector<double> select_entries(const Vector<double>& values,
                                                       const std::vector<Index>& indices) {
  return make_vector(std::ssize(indices), [&](Index k) { return values(indices[k]); });
}

// Real and complex matrices.

/// The real parts of the diagonal.
template <ParameterScalar S>
[[gnu::noinline]] Vector<double> get_real_diagonal(const Matrix<S>& a) {
  return make_vector(a.rows(), [&](Index i) { return std::real(a(i, i)); });
}

template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> transpose_matrix(const Matrix<S>& a) {
  return make_matrix<S>(a.cols(), a.rows(), [data = a.data(), rows = a.rows()](Index i, Index j) {
    return data[j + i * rows];
  });
}

/// The conjugate transpose.
template <ParameterScalar S>
Matrix<S> compute_adjoint(const Matrix<S>& a) {
  Matrix<S> result = transpose_matrix(a);
  if constexpr (ComplexScalar<S>) {
    for (S& entry : std::span(result.data(), result.size())) entry = std::conj(entry);
  }
  return result;
}

template <ParameterScalar S>
Matrix<S> scale_matrix(Matrix<S> a, double factor) {
  scale_values(get_reals(a), factor);
  return a;
}

/// Returns a + factor · b.
template <ParameterScalar S>
Matrix<S> add_scaled(Matrix<S> a, double factor, const Matrix<S>& b) {
  add_multiple(get_reals(a), factor, as_reals(b.data()));
  return a;
}

/// Returns diag(factors) a.
template <ParameterScalar S, ParameterScalar Factor>
[[gnu::noinline]] Matrix<S> scale_rows(const Vector<Factor>& factors, Matrix<S> a) {
  for (Index j = 0; j < a.cols(); ++j) {
    for (const Factor* factor = factors.data(); S & entry : get_column(a, j)) entry *= *factor++;
  }
  return a;
}

/// Returns a diag(factors).
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> scale_columns(Matrix<S> a, const Vector<double>& factors) {
  const auto length = static_cast<std::size_t>(reals_per_scalar<S> * a.rows());
  for (Index j = 0; j < a.cols(); ++j)
    scale_values({as_reals(a.data() + j * a.rows()), length}, factors(j));
  return a;
}

template <ParameterScalar S>
[[gnu::noinline]] Vector<double> compute_squared_row_norms(const Matrix<S>& a) {
  Vector<double> sums = make_constant_vector(a.rows(), 0);
  for (Index j = 0; j < a.cols(); ++j) {
    for (double* sum = sums.data(); const S entry : get_column(a, j))
      *sum++ += Eigen::numext::abs2(entry);
  }
  return sums;
}

template <ParameterScalar S>
Vector<double> compute_row_norms(const Matrix<S>& a) {
  return compute_square_roots(compute_squared_row_norms(a));
}

template <ParameterScalar S>
[[gnu::noinline]] Vector<double> compute_squared_column_norms(const Matrix<S>& a) {
  const auto length = static_cast<std::size_t>(reals_per_scalar<S> * a.rows());
  return make_vector(a.cols(), [&](Index j) {
    const double* const column = as_reals(a.data() + j * a.rows());
    return compute_dot_product({column, length}, column);
  });
}

/// Scales each row that is not zero to a norm of 1.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> normalize_rows(const Matrix<S>& a) {
  return scale_rows(invert_positive(compute_row_norms(a)), a);
}

/// Subtracts from each row its mean.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> center_rows(Matrix<S> a) {
  Vector<S> sums = make_constant_vector<S>(a.rows(), 0);
  for (Index j = 0; j < a.cols(); ++j)
    add_multiple(get_column(sums, 0), S{1}, get_column(a, j).data());
  for (Index j = 0; j < a.cols(); ++j)
    add_multiple(get_column(a, j), S{-1 / static_cast<double>(a.cols())}, sums.data());
  return a;
}

/// The matrix whose row k is row `indices[k]` of a.
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> select_rows(const Matrix<S>& a, const std::vector<Index>& indices) {
  return make_matrix<S>(std::ssize(indices), a.cols(),
                        [&](Index k, Index j) { return a.data()[indices[k] + j * a.rows()]; });
}

template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> select_columns(const Matrix<S>& a, const std::vector<Index>& indices) {
  return make_matrix<S>(a.rows(), std::ssize(indices),
                        [&](Index i, Index k) { return a.data()[i + indices[k] * a.rows()]; });
}

/// The rows in [first, last).
template <ParameterScalar S>
[[gnu::noinline]] Matrix<S> copy_rows(const Matrix<S>& a, Index first, Index last) {
  Matrix<S> result(last - first, a.cols());
  for (Index j = 0; j < a.cols(); ++j)
    std::copy_n(a.data() + first + j * a.rows(), last - first, result.data() + j * result.rows());
  return result;
}

/// Overwrites the rows of `a` from `first` on with `rows`.
template <ParameterScalar S>
[[gnu::noinline]] void overwrite_rows(Matrix<S>& a, Index first, const Matrix<S>& rows) {
  for (Index j = 0; j < a.cols(); ++j)
    std::copy_n(rows.data() + j * rows.rows(), rows.rows(), a.data() + first + j * a.rows());
}

/// Σⱼ aᵢⱼ conj(bᵢⱼ) for each row i.
template <ParameterScalar S>
[[gnu::noinline]] Vector<S> compute_row_overlaps(const Matrix<S>& a, const Matrix<S>& b) {
  Vector<S> sums = make_constant_vector<S>(a.rows(), 0);
  for (Index first = 0; first < a.size(); first += a.rows()) {
    for (Index i = 0; i < a.rows(); ++i)
      sums.data()[i] += a.data()[first + i] * Eigen::numext::conj(b.data()[first + i]);
  }
  return sums;
}

/// Whether the shapes and all entries are equal.
template <ParameterScalar S>
bool are_equal(const Matrix<S>& a, const Matrix<S>& b) {
  return a.rows() == b.rows() &&
         std::equal(a.data(), a.data() + a.size(), b.data(), b.data() + b.size());
}

/// Whether every entry of a matrix or a vector is finite.
template <class X>
bool are_all_finite(const X& a) {
  const Magnitudes magnitudes = measure_magnitudes(get_reals(a));
  return !std::isnan(magnitudes.sum) && std::isfinite(magnitudes.maximum);
}

} // namespace nisica::detail
