// Block-diagonal composition of transforms, such as ICA on the AC components only.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/transform/concepts.hpp>

#include <utility>

namespace nisica {

/// The identity transform.
struct Identity {
  template <MatrixExpression X>
  Matrix<typename X::Scalar> forward(const X& x) const {
    return x.matrix();
  }

  template <MatrixExpression Y>
  Matrix<typename Y::Scalar> inverse(const Y& y) const {
    return y.matrix();
  }

  template <MatrixExpression X>
  Vector<double> log_jacobian(const X& x) const {
    return Vector<double>::Zero(x.cols());
  }
};

/// Applies `top` to the first `top_rows` rows and `bottom` to the others; nest it for more blocks.
/// A `top` that changes the row count must declare `outputs()`. The members throw InvalidInput if
/// their argument has no rows for `bottom`.
template <Transform Top, Transform Bottom>
class Blocks {
public:
  /// Complex if either block is.
  using Scalar = std::common_type_t<InputOf<Top>, InputOf<Bottom>>;

  Blocks(Top top, Index top_rows, Bottom bottom)
      : top_(std::move(top)), bottom_(std::move(bottom)), top_inputs_(top_rows),
        top_outputs_(detail::get_output_rows(top_, top_rows)) {
    detail::check_argument(top_rows > 0, "Blocks: top_rows = ", top_rows, " must be positive");
  }

  const Top& top() const& { return top_; }
  Top top() const&& { return top_; }
  const Bottom& bottom() const& { return bottom_; }
  Bottom bottom() const&& { return bottom_; }

  /// Returns the output row count for `input_rows` input rows.
  Index outputs(Index input_rows) const {
    return top_outputs_ +
           detail::get_output_rows(bottom_, count_bottom_rows(top_inputs_, input_rows));
  }

  template <MatrixExpression X, class S = typename X::Scalar>
    requires Transform<Top, S> && Transform<Bottom, S>
  Matrix<OutputOf<Top, S>> forward(const X& x, ThreadCount threads = {}) const {
    const Index bottom_rows = count_bottom_rows(top_inputs_, x.rows());
    return stack_rows(detail::apply_forward(top_, x.topRows(top_inputs_), threads), top_outputs_,
                      detail::apply_forward(bottom_, x.bottomRows(bottom_rows), threads));
  }

  template <MatrixExpression Y>
    requires InvertibleTransform<Top, Scalar> && InvertibleTransform<Bottom, Scalar>
  auto inverse(const Y& y, ThreadCount threads = {}) const {
    const Index bottom_rows = count_bottom_rows(top_outputs_, y.rows());
    return stack_rows(detail::apply_inverse(top_, y.topRows(top_outputs_), threads), top_inputs_,
                      detail::apply_inverse(bottom_, y.bottomRows(bottom_rows), threads));
  }

  template <MatrixExpression X, class S = typename X::Scalar>
    requires TransformWithJacobian<Top, S> && TransformWithJacobian<Bottom, S>
  Vector<double> log_jacobian(const X& x, ThreadCount threads = {}) const {
    const Index bottom_rows = count_bottom_rows(top_inputs_, x.rows());
    return detail::evaluate_log_jacobian(top_, x.topRows(top_inputs_), threads) +
           detail::evaluate_log_jacobian(bottom_, x.bottomRows(bottom_rows), threads);
  }

private:
  static Index count_bottom_rows(Index top_rows, Index rows) {
    detail::check_argument(rows > top_rows, "Blocks: the input has ", rows,
                           " rows, and must have more than the top block's ", top_rows);
    return rows - top_rows;
  }

  template <DataScalar S>
  static Matrix<S> stack_rows(const Matrix<S>& top, Index top_rows, const Matrix<S>& bottom) {
    detail::check_argument(top.rows() == top_rows, "Blocks: the top block returned ", top.rows(),
                           " rows, and must return ", top_rows,
                           "; declare outputs() on a transform that changes the row count");
    Matrix<S> result = detail::allocate_matrix<S>(top.rows() + bottom.rows(), top.cols());
    result << top, bottom;
    return result;
  }

  Top top_;
  Bottom bottom_;
  Index top_inputs_;
  Index top_outputs_;
};

} // namespace nisica
