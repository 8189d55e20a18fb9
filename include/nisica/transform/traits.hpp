// The optional members of a Transform, and the calls that adapt to them. No other header tests for
// them.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/optional_member.hpp>
#include <nisica/parallel/thread_count.hpp>

#include <concepts>
#include <type_traits>
#include <utility>

namespace nisica {
namespace detail {

template <class T>
struct InputType {
  using Type = double;
};

template <class T>
  requires requires { typename T::Scalar; }
struct InputType<T> {
  using Type = typename T::Scalar;
};

template <class X>
concept MatrixResult = MatrixExpression<std::remove_cvref_t<X>>;

} // namespace detail

/// The input element type of a transform or a density: `T::Scalar` if it is declared, or double.
template <class T>
using InputOf = typename detail::InputType<T>::Type;

/// The output element type of a transform, for input element type S.
template <class T, class S = InputOf<T>>
using OutputOf = typename std::remove_cvref_t<decltype(std::declval<const T&>().forward(
    std::declval<const Matrix<S>&>()))>::Scalar;

namespace detail {

// These two are concepts, so that a compiler's diagnostic shows the missing call.

template <class T, class S>
concept DeclaresInverse = requires(const T& transform, const Matrix<OutputOf<T, S>>& y) {
  { transform.inverse(y) } -> MatrixResult;
};

template <class T, class S>
concept DeclaresLogJacobian =
    requires(const T& transform, const Matrix<S>& x) { transform.log_jacobian(x); };

/// Which optional members T has for input element type S. Instantiating it for T's declared input
/// type diagnoses those that are misdeclared.
template <class T, class S = InputOf<T>>
struct TransformTraits {
  using Input = const Matrix<S>&;
  using Output = const Matrix<OutputOf<T, S>>&;
  static constexpr bool is_other_input = !std::same_as<S, InputOf<T>>;

  static_assert(DeclaresInverse<T, S> || is_other_input ||
                    !NISICA_DECLARES_FUNCTION(T, inverse, (std::declval<Output>())),
                "Transform: declare `Matrix inverse(const Matrix& y) const`");

  static_assert(DeclaresLogJacobian<T, S> || is_other_input ||
                    !NISICA_DECLARES_FUNCTION(T, log_jacobian, (std::declval<Input>())),
                "Transform: declare `log_jacobian(const Matrix& x) const`");

  /// `log_determinant()` is the log-Jacobian of a transform for which it is constant.
  static constexpr bool has_log_determinant =
      requires(const T& transform) { transform.log_determinant(); };
  static_assert(has_log_determinant || !NISICA_DECLARES_FUNCTION(T, log_determinant, ()),
                "Transform: declare `double log_determinant() const`");

  /// `outputs()` is the output row count. `outputs(input_rows)` serves where that is not fixed.
  static constexpr bool has_fixed_outputs = requires(const T& transform) {
    { transform.outputs() } -> std::convertible_to<Index>;
  };
  static constexpr bool has_variable_outputs = requires(const T& transform, Index input_rows) {
    { transform.outputs(input_rows) } -> std::convertible_to<Index>;
  };
  static_assert(has_fixed_outputs || has_variable_outputs ||
                    !NISICA_DECLARES_FUNCTION(T, outputs, ()),
                "Transform: declare `Index outputs() const`");
};

/// Returns the output row count for `input_rows` input rows. By default the two are equal.
template <class T>
Index get_output_rows(const T& transform, Index input_rows) {
  if constexpr (TransformTraits<T>::has_fixed_outputs) {
    return transform.outputs();
  } else if constexpr (TransformTraits<T>::has_variable_outputs) {
    return transform.outputs(input_rows);
  } else {
    return input_rows;
  }
}

/// Evaluates a transform's result. Call it in the full expression that produced `result`, which may
/// refer to that expression's temporaries.
template <class X, class S = typename std::remove_cvref_t<X>::Scalar>
Matrix<S> evaluate_result(const char* function_name, X&& result, Index sample_count) {
  check_argument(result.cols() == sample_count, function_name, ": the result has ", result.cols(),
                 " columns, and must have one per sample, ", sample_count);
  if constexpr (std::same_as<X, Matrix<S>>) {
    return std::forward<X>(result);
  } else {
    return result.matrix();
  }
}

/// Converts a scalar, a row or a column to a vector with one value per sample.
template <class Values>
Vector<double> broadcast_to_samples(const char* function_name, const Values& values,
                                    Index sample_count) {
  if constexpr (std::is_arithmetic_v<Values>) {
    return Vector<double>::Constant(sample_count, values);
  } else {
    check_argument(values.size() == sample_count, function_name, ": the result has ", values.size(),
                   " values, and must have one per sample, ", sample_count);
    return values.matrix().reshaped().template cast<double>();
  }
}

// The following functions pass the thread count to a member that declares a ThreadCount parameter.
// The braces keep a template parameter from being deduced as ThreadCount.

template <class T, MatrixExpression X>
auto apply_forward(const T& transform, const X& x, ThreadCount threads) {
  if constexpr (requires { transform.forward(x, {threads}); }) {
    return evaluate_result("forward", transform.forward(x, {threads}), x.cols());
  } else {
    return evaluate_result("forward", transform.forward(x), x.cols());
  }
}

template <class T, MatrixExpression Y>
auto apply_inverse(const T& transform, const Y& y, ThreadCount threads) {
  if constexpr (requires { transform.inverse(y, {threads}); }) {
    return evaluate_result("inverse", transform.inverse(y, {threads}), y.cols());
  } else {
    return evaluate_result("inverse", transform.inverse(y), y.cols());
  }
}

template <class T, MatrixExpression X>
Vector<double> evaluate_log_jacobian(const T& transform, const X& x, ThreadCount threads) {
  if constexpr (requires { transform.log_jacobian(x, {threads}); }) {
    return broadcast_to_samples("log_jacobian", transform.log_jacobian(x, {threads}), x.cols());
  } else {
    return broadcast_to_samples("log_jacobian", transform.log_jacobian(x), x.cols());
  }
}

} // namespace detail
} // namespace nisica
