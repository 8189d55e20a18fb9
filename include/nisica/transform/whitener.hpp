// A map that whitens the data, kept apart from the channels' units.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/svd.hpp>
#include <nisica/statistics/channels.hpp>
#include <nisica/transform/linear.hpp>

#include <algorithm>
#include <cmath>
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
  Vector<double> get_inverse_scale() const { return invert_positive(channels.scale); }

  /// The same, divided by its maximum, so that no square overflows.
  NISICA_COLD Vector<double> get_relative_units() const {
    Vector<double> units = get_inverse_scale();
    scale_values(get_reals(units), 1 / find_max(units));
    return units;
  }

  /// The factor by which whitening amplifies relative rounding errors in x.
  double compute_error_amplification() const {
    return find_max(compute_row_norms(scale_columns(whitening, compute_row_norms(coloring))));
  }

  /// Each scaled channel's root mean square about zero, which determines its rounding error.
  NISICA_COLD Vector<double> compute_root_mean_squares() const {
    const Vector<double> variances = compute_squared_row_norms(coloring);
    return make_vector(variances.size(), [&](Index i) {
      return std::sqrt(variances(i) + std::norm(channels.mean(i) * channels.scale(i)));
    });
  }

  /// Each channel's standard deviation in its own units, divided by a common factor.
  Vector<double> compute_relative_deviations() const {
    return multiply_entries(compute_row_norms(coloring), get_relative_units());
  }

  /// The matrix that gives w z from x − mean.
  NISICA_COLD Matrix<S> convert_from_white_space(const Matrix<S>& w) const {
    return scale_columns(multiply_matrices(w, whitening), channels.scale);
  }

  /// The inverse conversion, with rows of unit norm.
  NISICA_COLD Matrix<S> convert_to_white_space(const Matrix<S>& unmixing) const {
    const Matrix<S> w = multiply_matrices(scale_columns(unmixing, get_inverse_scale()), coloring);
    const Vector<double> factors = make_vector(w.rows(), [&](Index i) { // avoid overflow
      return 1 / compute_max_abs_part(copy_rows(w, i, i + 1));
    });
    return normalize_rows(scale_rows(factors, w));
  }

  /// Replaces z by Aᴴ z, where A is the first `count` of the orthonormal columns of `rotation`.
  NISICA_COLD void restrict_to_axes(const Matrix<S>& rotation, Index count) {
    const Matrix<S> axes = select_columns(rotation, list_indices(count));
    const Matrix<S> adjoint = compute_adjoint(axes);
    whitening = multiply_matrices(adjoint, whitening);
    coloring = multiply_matrices(coloring, axes);
    if constexpr (ComplexScalar<S>) {
      if (pseudo_covariance.size() > 0)
        pseudo_covariance = apply_congruence(adjoint, pseudo_covariance);
    }
  }

  /// Keeps the first `count` principal components of the channels, in their own units times
  /// `channel_weights`.
  void reduce_to_principal_components(Index count, const Vector<double>& channel_weights) {
    restrict_to_axes(find_principal_components(channel_weights).rotation, count);
  }

  /// The squared norms of the result's columns are the components' relative variances.
  NISICA_COLD JacobiSvd<S> find_principal_components(const Vector<double>& channel_weights) const {
    return compute_svd(
        scale_rows(multiply_entries(get_relative_units(), channel_weights), coloring));
  }

  /// w z for the samples of `source`.
  NISICA_COLD Matrix<S> compute_outputs(const ExecutionContext& context, const Matrix<S>& w,
                                        const AnySource<S>& source) const {
    return collect_tiles(context, multiply_tiles(multiply_matrices(w, whitening),
                                                 source.get_tiles(channels.mean, channels.scale)));
  }

  struct Model {
    LinearMap<S> map;
    /// Output i of `map` is phases(i) times output i of w z.
    Vector<S> phases;
  };

  /// The map from x to w z, with each output's sign or phase chosen so that the largest entry of
  /// its column of the mixing matrix is real and positive; or, given a `reference`, so that its
  /// correlation with that output of `reference` z is.
  NISICA_COLD Model make_model(const Matrix<S>& w, const Matrix<S>& w_inverse,
                               const Matrix<S>& reference = {}) const {
    Matrix<S> mixing = scale_rows(get_inverse_scale(), multiply_matrices(coloring, w_inverse));
    const Vector<S> overlaps = reference.size() > 0 ? compute_row_overlaps(reference, w)
                                                    : make_constant_vector<S>(w.rows(), 0);
    Vector<S> phases = make_vector<S>(mixing.cols(), [&](Index j) {
      const std::span<S> column = get_column(mixing, j);
      const S largest = *std::max_element(column.begin(), column.end(),
                                          [](S a, S b) { return std::abs(a) < std::abs(b); });
      const S direction = overlaps(j) != S{} ? overlaps(j) : largest;
      const S phase = direction / std::abs(direction);
      for (S& entry : column) entry *= Eigen::numext::conj(phase);
      return phase;
    });
    Matrix<S> unmixing = scale_rows(phases, convert_from_white_space(w));
    return {{std::move(unmixing), std::move(mixing), channels.mean}, std::move(phases)};
  }

  /// Keeps the directions of `factor`, where covariance = factor factorᴴ, that exceed `noise`.
  NISICA_COLD void truncate_to_rank(const Matrix<S>& factor, const Vector<double>& noise) {
    const Vector<double> weights = invert_positive(noise);
    const JacobiSvd<S> svd = compute_svd(scale_rows(weights, factor));
    const Vector<double> squares = compute_squared_column_norms(svd.columns);
    rank = count_above(squares, 1);
    rank_is_uncertain = count_above(squares, 0.01) > count_above(squares, 100);
    const Matrix<S> directions = select_columns(svd.columns, list_indices(rank));
    coloring = scale_rows(noise, directions);
    whitening =
        compute_adjoint(scale_columns(scale_rows(weights, directions), invert_positive(squares)));
  }
};

} // namespace nisica::detail
