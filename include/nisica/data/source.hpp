// Where samples come from: a matrix in memory, or any type that reads blocks of columns.
#pragma once

#include <nisica/core/function.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/kernel/transpose.hpp>

#include <concepts>
#include <type_traits>
#include <utility>

namespace nisica {

/// The destination of `SampleSource::read`: one sample per column.
template <DataScalar S>
using Block = Eigen::Ref<Matrix<S>>;

/// Data that is read on demand, and so need not fit in memory.
template <class Source>
concept SampleSource =
    DataScalar<typename Source::Scalar> &&
    requires(const Source& source, Index first, Block<typename Source::Scalar> block) {
      // The channel count and the sample count.
      { source.rows() } -> std::convertible_to<Index>;
      { source.cols() } -> std::convertible_to<Index>;
      // Fills `block` with the samples from index `first` on. Several threads call this at once,
      // and every read of a sample must give the same values.
      source.read(first, block);
    };

/// The data that fits and measures accept: channels x samples.
template <class X>
concept SampleData = MatrixExpression<X> || SampleSource<X>;

namespace detail {

/// Columns in memory, with any strides.
template <DataScalar S>
using View =
    Eigen::Map<const Matrix<S>, Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

/// An Eigen object as a SampleSource. It refers to a matrix, a map, or a block or transpose of one.
/// It takes ownership of a temporary matrix, and evaluates any other expression once.
template <DataScalar S>
class MatrixSource {
public:
  using Scalar = S;

  template <class X, MatrixExpression Expression = std::remove_cvref_t<X>>
    requires std::same_as<typename Expression::Scalar, S>
  explicit MatrixSource(X&& x) { // NOLINT(bugprone-forwarding-reference-overload): constrained
    constexpr bool owns_storage = std::derived_from<Expression, Eigen::PlainObjectBase<Expression>>;
    // Eigen 3.4 flags strided indexed views as direct-access, but gives them no data().
    constexpr bool has_storage =
        (Expression::Flags & Eigen::DirectAccessBit) != 0 && requires { x.derived().data(); };
    if constexpr (owns_storage && !std::is_lvalue_reference_v<X>) {
      set_owner(make_shared_object<Expression>(std::forward<X>(x)));
    } else if constexpr (has_storage) {
      set_view(x.derived());
    } else {
      set_owner(make_shared_object<Matrix<S>>(x.derived().matrix()));
    }
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  void read(Index first, Block<S> block) const { block = get_view(first, block.cols()); }

  /// `count` samples from index `first` on, without a copy.
  View<S> get_view(Index first, Index count) const {
    return {data_ + first * sample_stride_, rows_, count, {sample_stride_, channel_stride_}};
  }

  StridedView<S> get_storage() const { return {data_, channel_stride_, sample_stride_}; }
  /// Null unless this source owns its samples.
  const detail::SharedOwner& get_owner() const { return owner_; }

private:
  template <class X>
  void set_view(const X& x) {
    data_ = x.data();
    rows_ = x.rows();
    cols_ = x.cols();
    channel_stride_ = x.rowStride();
    sample_stride_ = x.colStride();
  }

  template <class X>
  void set_owner(detail::SharedPointer<X> x) {
    set_view(*x);
    owner_ = std::move(x.owner);
  }

  detail::SharedOwner owner_;
  const S* data_ = nullptr;
  Index rows_ = 0;
  Index cols_ = 0;
  Index channel_stride_ = 1;
  Index sample_stride_ = 0;
};

/// The type of `as_source(x)`, without a reference.
template <SampleData X>
using SourceOf = std::conditional_t<SampleSource<X>, X, MatrixSource<typename X::Scalar>>;

} // namespace detail

/// `x` (channels x samples) as a SampleSource. The result refers to `x` if that is a named matrix
/// or source, or a view of one, and owns it if it is a temporary matrix or source.
template <class X, SampleData Data = std::remove_cvref_t<X>>
decltype(auto) as_source(X&& x) {
  if constexpr (SampleSource<Data> && std::is_lvalue_reference_v<X>) {
    return std::as_const(x);
  } else {
    return detail::SourceOf<Data>(std::forward<X>(x));
  }
}

} // namespace nisica
