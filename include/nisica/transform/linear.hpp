// Affine maps: whitening, bases, and the model that ICA returns.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/source.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/lu.hpp>
#include <nisica/parallel/execution_context.hpp>
#include <nisica/parallel/thread_count.hpp>

#include <cmath>
#include <limits>
#include <utility>

namespace nisica {
namespace detail {

/// x → matrix · (x − input_offset) + output_offset.
template <ParameterScalar S>
struct AffineMap {
  const Matrix<S>& matrix;
  const Vector<S>& input_offset;
  const Vector<S>& output_offset;
};

/// Maps every sample of `source`, whose scalar type is S.
template <DataScalar S>
Matrix<S> apply_affine(const ExecutionContext& context, const AffineMap<DoublePrecision<S>>& map,
                       const AnySource<DoublePrecision<S>>& source);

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
      : LinearMap(unmixing, compute_inverse(unmixing),
                  detail::make_constant_vector<S>(unmixing.cols(), 0)) {}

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
    detail::check_argument(detail::are_all_finite(unmixing_) && detail::are_all_finite(mixing_) &&
                               detail::are_all_finite(mean_),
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
    return detail::apply_affine<typename X::Scalar>(
        {"LinearMap::forward", threads.value()},
        {unmixing_, mean_, detail::make_constant_vector<S>(outputs(), 0)}, detail::AnySource(x));
  }

  /// Maps `y` (outputs() x N) to inputs() x N. Throws InvalidInput for another row count.
  template <detail::DataFor<S> Y>
  Matrix<typename Y::Scalar> inverse(const Y& y, ThreadCount threads = {}) const {
    detail::check_row_count("LinearMap::inverse", outputs(), y.rows(), y.cols());
    return detail::apply_affine<typename Y::Scalar>(
        {"LinearMap::inverse", threads.value()},
        {mixing_, detail::make_constant_vector<S>(outputs(), 0), mean_}, detail::AnySource(y));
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
    return detail::make_constant_vector(x.cols(), log_determinant());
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

#ifndef NISICA_COMPILED
#include <nisica/transform/impl/linear.hpp>
#endif
