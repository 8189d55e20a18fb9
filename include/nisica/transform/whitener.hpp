// A map that whitens the data, kept apart from the channels' units.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/svd.hpp>
#include <nisica/statistics/channels.hpp>
#include <nisica/transform/linear.hpp>

#include <cmath>
#include <cstdint>
#include <utility>

namespace nisica::detail {

/// z = whitening · ((x − mean) · scale) is white, and `coloring` is a right inverse of `whitening`.
/// With the scale kept separate, no product overflows or underflows, whatever the data's units.
template <ParameterScalar S>
struct Whitener {
  ChannelStatistics<S> channels;
  Matrix<S> whitening;
  Matrix<S> coloring;
  /// E[z zᵀ]; complex data only.
  Matrix<S> pseudo_covariance;
  Index rank = 0;
  /// A direction was close to the limit between signal and rounding noise.
  bool rank_is_uncertain = false;

  Index get_component_count() const { return whitening.rows(); }

  /// 1 / scale, or zero for a constant channel.
  Vector<double> get_units() const { return invert_positive(channels.scale); }

  /// The factor by which whitening amplifies relative rounding errors in x.
  double compute_error_amplification() const {
    const Vector<double> variances = coloring.rowwise().squaredNorm();
    return std::sqrt((whitening.cwiseAbs2() * variances.asDiagonal()).rowwise().sum().maxCoeff());
  }

  /// Each scaled channel's root mean square about zero, which determines its rounding error.
  Vector<double> compute_root_mean_squares() const {
    return (coloring.rowwise().squaredNorm() +
            channels.mean.cwiseAbs().cwiseProduct(channels.scale).cwiseAbs2())
        .cwiseSqrt();
  }

  /// Each channel's standard deviation in its own units, divided by a common factor.
  Vector<double> compute_relative_deviations() const {
    const Vector<double> units = get_units();
    return coloring.rowwise().norm().cwiseProduct(units / units.maxCoeff());
  }

  /// Replaces z by axesᴴ z, where `axes` has orthonormal columns.
  void restrict_to_axes(const Matrix<S>& axes) {
    whitening = multiply_matrices<S>(axes.adjoint(), whitening);
    coloring = multiply_matrices(coloring, axes);
    if (pseudo_covariance.size() > 0)
      pseudo_covariance = apply_congruence<S>(axes.adjoint(), pseudo_covariance);
  }

  /// Keeps the first `count` principal components of the channels, in their own units times
  /// `channel_weights`.
  void reduce_to_principal_components(Index count, const Vector<double>& channel_weights) {
    restrict_to_axes(find_principal_components(channel_weights).rotation.leftCols(count));
  }

  /// The squared norms of the result's columns are the components' relative variances.
  JacobiSvd<S> find_principal_components(const Vector<double>& channel_weights) const {
    const Vector<double> units = get_units() / get_units().maxCoeff();
    return JacobiSvd<S>(units.cwiseProduct(channel_weights).asDiagonal() * coloring);
  }

  /// w z for the samples of `source`.
  Matrix<S> compute_outputs(const ExecutionContext& context, const Matrix<S>& w,
                            const AnySource<S>& source) const {
    return collect_tiles(context, multiply_tiles(multiply_matrices(w, whitening),
                                                 source.get_tiles(channels.mean, channels.scale)));
  }

  /// w z for at most `max_count` seeded samples, the same on every rank.
  Matrix<S> sample_outputs(const ExecutionContext& context, const AnySource<S>& source,
                           const Matrix<S>& w, Index max_count, std::int64_t seed) const {
    return compute_outputs(context, w, AnySource(draw_subsample(context, source, max_count, seed)));
  }

  struct Model {
    LinearMap<S> map;
    /// Output i of `map` is phases(i) times output i of w z.
    Vector<S> phases;
  };

  /// The map from x to w z, with each output's sign or phase chosen so that the largest entry of
  /// its column of the mixing matrix is real and positive.
  Model make_model(const Matrix<S>& w, const Matrix<S>& w_inverse) const {
    Matrix<S> unmixing = multiply_matrices(w, whitening) * channels.scale.asDiagonal();
    Matrix<S> mixing = get_units().asDiagonal() * multiply_matrices(coloring, w_inverse);
    Vector<S> phases(mixing.cols());
    for (Index i = 0; i < mixing.cols(); ++i) {
      Index largest_row = 0;
      const double magnitude = mixing.col(i).cwiseAbs().maxCoeff(&largest_row);
      phases(i) = mixing(largest_row, i) / magnitude;
      unmixing.row(i) *= phases(i);
      mixing.col(i) *= Eigen::numext::conj(phases(i));
    }
    return {{std::move(unmixing), std::move(mixing), channels.mean}, std::move(phases)};
  }

  /// Keeps the directions of `factor`, where covariance = factor factorᴴ, that exceed `noise`.
  void truncate_to_rank(const Matrix<S>& factor, const Vector<double>& noise) {
    const Matrix<S> directions = JacobiSvd<S>(invert_positive(noise).asDiagonal() * factor).columns;
    const Vector<double> squares = directions.colwise().squaredNorm();
    rank = (squares.array() > 1).count();
    rank_is_uncertain = (squares.array() > 0.01 && squares.array() < 100).any();
    coloring = noise.asDiagonal() * directions.leftCols(rank);
    whitening = (invert_positive(noise).asDiagonal() * directions.leftCols(rank) *
                 invert_positive(squares.head(rank)).asDiagonal())
                    .adjoint();
  }
};

} // namespace nisica::detail
