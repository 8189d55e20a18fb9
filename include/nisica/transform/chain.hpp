// Sequential composition of transforms.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/transform/concepts.hpp>

#include <utility>

namespace nisica {

/// Applies `first` and then `second`. It has an inverse and a log-Jacobian if both stages do.
template <Transform First, Transform<OutputOf<First>> Second>
class Chain {
public:
  using Scalar = InputOf<First>;

  Chain(First first, Second second) : first_(std::move(first)), second_(std::move(second)) {}

  const First& first() const& { return first_; }
  First first() const&& { return first_; }
  const Second& second() const& { return second_; }
  Second second() const&& { return second_; }

  /// Returns the output row count for `input_rows` input rows.
  Index outputs(Index input_rows) const {
    return detail::get_output_rows(second_, detail::get_output_rows(first_, input_rows));
  }

  template <MatrixExpression X, class S = typename X::Scalar>
    requires Transform<First, S> && Transform<Second, OutputOf<First, S>>
  Matrix<OutputOf<Second, OutputOf<First, S>>> forward(const X& x, ThreadCount threads = {}) const {
    return detail::apply_forward(second_, detail::apply_forward(first_, x, threads), threads);
  }

  template <MatrixExpression Y>
    requires InvertibleTransform<First> && InvertibleTransform<Second, OutputOf<First>>
  auto inverse(const Y& y, ThreadCount threads = {}) const {
    return detail::apply_inverse(first_, detail::apply_inverse(second_, y, threads), threads);
  }

  template <MatrixExpression X, class S = typename X::Scalar>
    requires TransformWithJacobian<First, S> && TransformWithJacobian<Second, OutputOf<First, S>>
  Vector<double> log_jacobian(const X& x, ThreadCount threads = {}) const {
    return detail::evaluate_log_jacobian(first_, x, threads) +
           detail::evaluate_log_jacobian(second_, detail::apply_forward(first_, x, threads),
                                         threads);
  }

private:
  First first_;
  Second second_;
};

/// Returns a transform that owns copies of the arguments and applies them from left to right.
template <Transform First, Transform<OutputOf<First>> Second, class... Rest>
auto chain(First first, Second second, Rest... rest) {
  Chain<First, Second> head(std::move(first), std::move(second));
  if constexpr (sizeof...(Rest) == 0) {
    return head;
  } else {
    return chain(std::move(head), std::move(rest)...);
  }
}

} // namespace nisica
