// Affine maps: whitening, bases, and the model that ICA returns.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/kernel/affine_product.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/lu.hpp>
#include <nisica/parallel/thread_count.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace nisica {
namespace detail {

/// Returns W (x − input_offset) + output_offset for every sample x, in the precision of S.
template <DataScalar S>
Matrix<S> apply_affine(const ExecutionContext& context, const Matrix<DoublePrecision<S>>& w,
                       const Vector<DoublePrecision<S>>& input_offset,
                       const Vector<DoublePrecision<S>>& output_offset,
                       const AnySource<DoublePrecision<S>>& source) {
  const bool has_output_offset = !output_offset.isZero(0);
  Matrix<S> result = allocate_matrix<S>(w.rows(), source.cols());
  const auto add_output_offset = [&]<class Target>(Tile<S, Target> y) {
    for (Index row = 0; row < y.rows(); ++row) {
      const BatchOf<S, Target> offset = output_offset(row);
      for (Index sample = 0; sample < y.samples(); sample += y.step)
        y.store(row, sample, y.load(row, sample) + offset);
    }
  };
  const auto store_outputs = [&](Tile<S> y, Index first) {
    if (has_output_offset) dispatch_tiles(add_output_offset, y);
    store_tile(y, result.col(first).data());
  };
  const Vector<double> scale = Vector<double>::Ones(w.cols());
  map_tiles(context, multiply_tiles(w, source.template get_tiles<S>(input_offset, scale)),
            10 * w.rows(), [&] { return store_outputs; });
  return result;
}

/// As apply_affine, for real samples whose channels are adjacent, without transposing them.
template <SampleSource Source, RealScalar T = typename Source::Scalar>
Matrix<T> apply_affine_to_columns(const ExecutionContext& context, const Matrix<double>& w,
                                  const Vector<double>& input_offset,
                                  const Vector<double>& output_offset, const Source& source) {
  const AffineProduct<T> product(w.data(), w.rows(), w.cols(), input_offset.data(),
                                 output_offset.data());
  Matrix<T> result = allocate_matrix<T>(w.rows(), source.cols());
  map_sample_blocks(context, source, w.size() + 10 * (w.rows() + w.cols()), [&] {
    return [&, buffer = AlignedArray<T>(product.get_buffer_size())](
               StridedView<T> samples, Index count, Index first) mutable {
      product.apply(samples, count, result.data() + first * w.rows(), buffer.data());
    };
  });
  return result;
}

/// Calls whichever of the two is faster for `x`.
template <DataScalar S, SampleData X>
Matrix<S> transform_samples(const ExecutionContext& context, const Matrix<DoublePrecision<S>>& w,
                            const Vector<DoublePrecision<S>>& input_offset,
                            const Vector<DoublePrecision<S>>& output_offset, const X& x) {
  const auto& source = as_source(x);
#ifndef NISICA_COMPILED // nisica::compiled holds only apply_affine
  if constexpr (RealScalar<S>) {
    // With few outputs, most lanes of a batch of channels would be padding.
    if (has_adjacent_channels(source) && w.rows() >= std::min(w.cols(), max_batch_size))
      return apply_affine_to_columns(context, w, input_offset, output_offset, source);
  }
#endif
  return apply_affine<S>(context, w, input_offset, output_offset, AnySource(source));
}

/// Data of either precision that is real if S is real, and complex if S is complex.
template <class X, class S>
concept DataFor = SampleData<X> && std::same_as<DoublePrecision<typename X::Scalar>, S>;

} // namespace detail

/// y = unmixing · (x − mean), with inverse x = mixing · y + mean. The parameters are always in
/// double; results have the precision of the data.
template <ParameterScalar S = double>
class LinearMap {
public:
  using Scalar = S;

  LinearMap() = default;

  /// A map with mean zero. Throws InvalidInput unless `unmixing` is square and invertible.
  explicit LinearMap(const Matrix<S>& unmixing)
      : LinearMap(unmixing, compute_inverse(unmixing), Vector<S>::Zero(unmixing.cols())) {}

  /// `unmixing` is k x n with k ≤ n, `mixing` (n x k) is its right inverse, and `mean` has n
  /// entries. Throws InvalidInput if they are empty or not finite, or if the shapes differ.
  LinearMap(Matrix<S> unmixing, Matrix<S> mixing, Vector<S> mean)
      : unmixing_(std::move(unmixing)), mixing_(std::move(mixing)), mean_(std::move(mean)) {
    detail::check_argument(unmixing_.size() > 0, "LinearMap: unmixing must not be empty");
    detail::check_argument(mixing_.rows() == inputs() && mixing_.cols() == outputs() &&
                               mean_.size() == inputs(),
                           "LinearMap: mixing is ", mixing_.rows(), " x ", mixing_.cols(),
                           " and mean.size() = ", mean_.size(), "; they must be ", inputs(), " x ",
                           outputs(), " and ", inputs(), ", to match unmixing");
    detail::check_argument(unmixing_.allFinite() && mixing_.allFinite() && mean_.allFinite(),
                           "LinearMap: unmixing, mixing and mean must be finite");
  }

  /// The filters, one per row. On a temporary map, these accessors return copies.
  const Matrix<S>& unmixing() const& { return unmixing_; }
  Matrix<S> unmixing() const&& { return unmixing_; }
  /// The basis functions, one per column.
  const Matrix<S>& mixing() const& { return mixing_; }
  Matrix<S> mixing() const&& { return mixing_; }
  const Vector<S>& mean() const& { return mean_; }
  Vector<S> mean() const&& { return mean_; }
  Index inputs() const { return unmixing_.cols(); }
  Index outputs() const { return unmixing_.rows(); }

  /// Maps `x` (inputs() x N) to outputs() x N. Throws InvalidInput for another row count.
  template <detail::DataFor<S> X>
  Matrix<typename X::Scalar> forward(const X& x, ThreadCount threads = {}) const {
    detail::check_row_count("LinearMap::forward", inputs(), x.rows(), x.cols());
    return detail::transform_samples<typename X::Scalar>(
        {"LinearMap::forward", threads.value()}, unmixing_, mean_, Vector<S>::Zero(outputs()), x);
  }

  /// Maps `y` (outputs() x N) to inputs() x N. Throws InvalidInput for another row count.
  template <detail::DataFor<S> Y>
  Matrix<typename Y::Scalar> inverse(const Y& y, ThreadCount threads = {}) const {
    detail::check_row_count("LinearMap::inverse", outputs(), y.rows(), y.cols());
    return detail::transform_samples<typename Y::Scalar>(
        {"LinearMap::inverse", threads.value()}, mixing_, Vector<S>::Zero(outputs()), mean_, y);
  }

  /// Returns the log-Jacobian: log |det unmixing|, or twice that for a complex map, which acts on
  /// twice as many real dimensions. Throws InvalidInput if the map is not square.
  double log_determinant() const {
    detail::check_argument(inputs() == outputs(), "LinearMap::log_determinant: unmixing is ",
                           outputs(), " x ", inputs(),
                           ", and must be square to have a log-Jacobian");
    return detail::compute_log_jacobian(unmixing_);
  }

  /// Returns log_determinant() once per column of `x` (inputs() x N).
  template <detail::DataFor<S> X>
  Vector<double> log_jacobian(const X& x) const {
    detail::check_row_count("LinearMap::log_jacobian", inputs(), x.rows(), x.cols());
    return Vector<double>::Constant(x.cols(), log_determinant());
  }

private:
  static Matrix<S> compute_inverse(const Matrix<S>& w) {
    detail::check_argument(w.rows() == w.cols() && w.size() > 0, "LinearMap: unmixing is ",
                           w.rows(), " x ", w.cols(),
                           ", and must be square and nonempty; otherwise pass mixing and mean too");
    Matrix<S> inverse = detail::invert_matrix(w);
    // Σₖ |wᵢₖ| |w⁻¹ₖᵢ| measures cancellation, independently of the units of the rows and columns.
    const double cancellation = w.cwiseAbs().cwiseProduct(inverse.transpose().cwiseAbs()).sum();
    detail::check_argument(cancellation * std::numeric_limits<double>::epsilon() < 0.1,
                           "LinearMap: unmixing must be finite and nonsingular");
    return inverse;
  }

  Matrix<S> unmixing_;
  Matrix<S> mixing_;
  Vector<S> mean_;
};

} // namespace nisica
