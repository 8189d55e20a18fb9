// Aliases and concepts for Eigen's dense types. A data matrix holds one sample per column.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/core/scalar.hpp>

// GCC 12 warns about the deliberately undefined registers in its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <Eigen/Core>
#pragma GCC diagnostic pop

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>

namespace nisica {

static_assert(std::same_as<Index, Eigen::Index>, "nisica requires Eigen's default index type");

template <class S>
using Matrix = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic>;

template <class S>
using Vector = Eigen::Matrix<S, Eigen::Dynamic, 1>;

/// Any dense Eigen matrix, array, map or expression of a DataScalar.
template <class X>
concept MatrixExpression = DataScalar<typename X::Scalar> && requires(const X& x) {
  x.derived().matrix(); // a dense Eigen type
};

namespace detail {

/// Selects every row or column in an indexed view: `a(row_indices, all_indices)`. Eigen 5 has no
/// Eigen::all, and Eigen 3.4.0 deprecates Eigen::placeholders::all; both have this spelling.
inline const auto all_indices = Eigen::indexing::all;

/// Views the real and imaginary parts of all entries of a matrix or a vector.
template <class X>
auto get_reals(X& x) {
  using Real = std::remove_pointer_t<decltype(as_reals(x.data()))>;
  return std::span<Real>(as_reals(x.data()),
                         static_cast<std::size_t>(reals_per_scalar<typename X::Scalar> * x.size()));
}

/// Returns an uninitialized rows x cols matrix, on huge pages if it is large.
template <DataScalar S>
Matrix<S> allocate_matrix(Index rows, Index cols) {
  Matrix<S> result(rows, cols);
  request_huge_pages(result.data(), sizeof(S) * static_cast<std::size_t>(result.size()));
  return result;
}

} // namespace detail
} // namespace nisica
