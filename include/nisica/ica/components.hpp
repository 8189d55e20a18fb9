// Operations on a fitted model: explained variance, component removal and component matching.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/ica/contrast/traits.hpp>
#include <nisica/ica/off_axis.hpp>
#include <nisica/ica/solver/subspace_grouping.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/assignment.hpp>
#include <nisica/linalg/svd.hpp>
#include <nisica/statistics/channels.hpp>
#include <nisica/statistics/moments.hpp>
#include <nisica/transform/linear.hpp>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>
#include <vector>

namespace nisica {
namespace detail {

/// The sources' total energy in the samples that are on and off their axes, and the latter's
/// indices.
struct AxisSums {
  double on_axis_energy = 0;
  double off_axis_energy = 0;
  double off_axis_count = 0;
  std::vector<Index> off_axis_samples;

  auto get_fields() {
    return std::tie(on_axis_energy, off_axis_energy, off_axis_count, off_axis_samples);
  }
};

struct AxisAccumulator {
  AxisSums sums;

  template <ParameterScalar S>
  void add_tile(Tile<S> y, Index first) {
    const OffAxisTest is_off_axis(y.rows());
    for (Index index = 0; index < y.samples(); ++index) {
      double total = 0;
      double maximum = 0;
      for (Index row = 0; row < y.rows(); ++row) {
        total += std::norm(y(row, index));
        maximum = std::max(maximum, std::norm(y(row, index)));
      }
      if (is_off_axis(total, maximum)) {
        sums.off_axis_energy += total;
        ++sums.off_axis_count;
        sums.off_axis_samples.push_back(first + index);
      } else {
        sums.on_axis_energy += total;
      }
    }
  }

  AxisSums extract_sum() { return std::exchange(sums, {}); }
};

/// `source` without its outliers, if the model was evidently fitted without them: its sources have
/// about unit variance in the other samples, and far more in all.
template <ParameterScalar S>
AnySource<S> mask_outliers(const ExecutionContext& context, const LinearMap<S>& model,
                           const AnySource<S>& source) {
  const auto n = static_cast<double>(model.outputs());
  const TileSource<S> y = multiply_tiles(
      model.unmixing(), source.get_tiles(model.mean(), Vector<double>::Ones(model.inputs())));
  const AxisSums means = reduce_tiles(context, y, 10 * model.outputs(), [] {
                           return AxisAccumulator{};
                         }).compute_means();
  const double excess = means.on_axis_energy + means.off_axis_energy - n;
  const double clean_excess = means.on_axis_energy / (1 - means.off_axis_count) - n;
  if (!(excess > 1 && means.off_axis_count < 0.5 &&
        std::abs(clean_excess) < std::min(excess, n) / 2))
    return source;
  return source.apply_mask(source.get_mask().exclude_samples(means.off_axis_samples));
}

template <ParameterScalar S>
Vector<double> compute_variance_fractions(const ExecutionContext& context,
                                          const LinearMap<S>& model, const AnySource<S>& source) {
  const ChannelStatistics<S> channels = compute_channel_statistics(context, source);
  const TileSource<S> scaled = source.get_tiles(channels.mean, channels.scale);
  const Vector<double> units = invert_positive(channels.scale);
  const auto compute_variances = [&](const TileSource<S>& tiles) -> Vector<double> {
    return compute_moments(context, tiles).covariance.diagonal().real();
  };
  const double max_unit = units.maxCoeff(); // divided out, so that no square overflows
  const Vector<double> squared_norms = (model.mixing() * (1 / max_unit)).colwise().squaredNorm();
  return squared_norms.cwiseProduct(
             compute_variances(multiply_tiles<S>(model.unmixing() * units.asDiagonal(), scaled))) /
         compute_variances(scaled).dot((units / max_unit).cwiseAbs2());
}

} // namespace detail

/// Returns, for each component of `model`, the variance of its contribution to `x` (channels ×
/// samples) as a fraction of the total. The fractions sum to 1 if the sources are uncorrelated in
/// `x` and the model has the rank of `x`. Outliers that the fit excluded are ignored. `threads` = 0
/// uses one thread per core. Throws InvalidInput if `x` has the wrong row count or a non-finite
/// value.
template <ParameterScalar S, detail::DataFor<S> X>
Vector<double> explained_variance(const LinearMap<S>& model, const X& x, int threads = 0) {
  detail::check_row_count("explained_variance", model.inputs(), x.rows(), x.cols());
  const auto context = detail::make_execution_context("explained_variance", x, threads);
  return context.run([&] {
    return detail::compute_variance_fractions(
        context, model, detail::mask_outliers(context, model, detail::AnySource(x)));
  });
}

/// Returns `x` (channels × samples) minus the contribution of the components with the given
/// indices. Dimensions that the fit discarded are preserved, and `x` need not be the fitted data.
/// Throws InvalidInput if `x` has the wrong row count or an index is out of range.
template <ParameterScalar S, detail::DataFor<S> X>
Matrix<typename X::Scalar> remove_components(const LinearMap<S>& model, const X& x,
                                             std::vector<Index> components, int threads = 0) {
  detail::check_row_count("remove_components", model.inputs(), x.rows(), x.cols());
  for (const Index component : components) {
    detail::check_argument(component >= 0 && component < model.outputs(),
                           "remove_components: component ", component, " must be from 0 to ",
                           model.outputs() - 1);
  }
  std::ranges::sort(components);
  components.erase(std::unique(components.begin(), components.end()), components.end());
  const Matrix<S> filters = model.unmixing()(components, detail::all_indices);
  const Matrix<S> projection =
      Matrix<S>::Identity(x.rows(), x.rows()) -
      detail::multiply_matrices<S>(model.mixing()(detail::all_indices, components), filters);
  return detail::apply_affine<typename X::Scalar>({"remove_components", threads}, projection,
                                                  model.mean(), model.mean(), detail::AnySource(x));
}

/// Returns a permutation of the rows of the sources `y` (components × samples), in which
/// consecutive groups of `sizes` rows have correlated magnitudes: an order for an LpTree's leaves,
/// or for a warm start of Subspaces. It uses at most 20,000 samples. Throws InvalidInput unless the
/// sizes are positive and sum to the row count, or if `y` is empty or one of those samples is not
/// finite.
template <SampleData Y>
std::vector<Index> group_components(const Y& y, const std::vector<Index>& sizes) {
  const auto context = detail::make_execution_context("group_components", y, 1);
  return context.run([&] {
    detail::check_subspace_sizes("group_components", sizes, y.rows());
    const auto samples = detail::draw_subsample(context, detail::AnySource(y), 20'000, 0);
    detail::check_argument(samples.allFinite(), "group_components: y must be finite");
    const double unit = std::max(detail::compute_max_abs_part(samples), 1e-300); // avoids overflow
    return detail::group_rows_by_energy(detail::scale_matrix(samples, 1 / unit), sizes);
  });
}

/// Source `first` of one model is approximately `factor` times source `second` of another.
template <ParameterScalar S>
struct ComponentMatch {
  Index first;
  Index second;
  /// A sign, or a complex number of modulus 1.
  S factor;
  /// From 0 to 1: the magnitude of the two sources' correlation, if they come from the same data.
  double similarity;
};

/// Returns the one-to-one matching of two models' components that maximizes the sum of
/// similarities, in the order of the model with fewer components. Throws InvalidInput unless both
/// models have the same, positive channel count.
template <ParameterScalar S>
std::vector<ComponentMatch<S>> match_components(const LinearMap<S>& first,
                                                const LinearMap<S>& second) {
  detail::check_argument(first.inputs() == second.inputs() && first.inputs() > 0,
                         "match_components: first.inputs() = ", first.inputs(),
                         " and second.inputs() = ", second.inputs(), " must be equal and positive");
  // Each model's sources in terms of the other's. The geometric mean of the two does not depend on
  // the sources' scales.
  const Matrix<S> second_to_first = detail::multiply_matrices(first.unmixing(), second.mixing());
  const Matrix<S> first_to_second = detail::multiply_matrices(second.unmixing(), first.mixing());
  const Matrix<double> similarity = second_to_first.cwiseAbs()
                                        .cwiseProduct(first_to_second.transpose().cwiseAbs())
                                        .cwiseSqrt()
                                        .cwiseMin(1.0);
  const bool is_first_smaller = similarity.rows() <= similarity.cols();
  const Vector<Index> assignment = detail::solve_assignment(
      is_first_smaller ? similarity : Matrix<double>(similarity.transpose()));
  std::vector<ComponentMatch<S>> matches;
  for (Index k = 0; k < assignment.size(); ++k) {
    const Index i = is_first_smaller ? k : assignment(k);
    const Index j = is_first_smaller ? assignment(k) : k;
    const S coefficient = second_to_first(i, j);
    matches.push_back(
        {i, j, coefficient == S{} ? S{1} : coefficient / std::abs(coefficient), similarity(i, j)});
  }
  return matches;
}

} // namespace nisica
