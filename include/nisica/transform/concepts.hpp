// The requirements on a change of coordinates. transform/traits.hpp lists the optional members.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/transform/traits.hpp>

namespace nisica {

/// Each member may take a ThreadCount as its second parameter, and may return an expression.
template <class T, class S = InputOf<T>>
concept Transform = requires(const T& transform, const Matrix<S>& x) {
  // Maps each column of x to one column of the result.
  { transform.forward(x) } -> detail::MatrixResult;
} && requires { sizeof(detail::TransformTraits<T, S>); }; // diagnoses misdeclared optional members

/// A transform with `inverse(y)`, such that inverse(forward(x)) = x.
template <class T, class S = InputOf<T>>
concept InvertibleTransform = Transform<T, S> && detail::DeclaresInverse<T, S>;

/// A transform with `log_jacobian(x)` = log |det ∂y/∂x| in nats: one value per column of x, or one
/// double for all of them.
template <class T, class S = InputOf<T>>
concept TransformWithJacobian = Transform<T, S> && detail::DeclaresLogJacobian<T, S>;

} // namespace nisica
