// The definitions for ica/components.hpp.
#pragma once

#include <nisica/data/subsample.hpp>
#include <nisica/data/weights.hpp>
#include <nisica/ica/components.hpp>
#include <nisica/ica/contrast/traits.hpp>
#include <nisica/ica/outliers/off_axis.hpp>
#include <nisica/ica/search/row_order.hpp>
#include <nisica/statistics/channels.hpp>
#include <nisica/statistics/moments.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The sources' energy in the samples that are on and off their axes, and the latter's fraction and
/// indices. The three numbers are sums until they are divided by the sample count.
struct AxisSums {
  double on_axis_energy = 0;
  double off_axis_energy = 0;
  double off_axis_fraction = 0;
  std::vector<Index> off_axis_samples;

  void list_fields(FieldList& fields) {
    fields.add(on_axis_energy, off_axis_energy, off_axis_fraction, off_axis_samples);
  }
};

struct AxisAccumulator {
  double source_energy;
  AxisSums sums = {};

  template <ParameterScalar S>
  void add_tile(Tile<S> y, Index first) {
    for (Index index = 0; index < y.samples(); ++index) {
      double total = 0;
      double maximum = 0;
      for (Index row = 0; row < y.rows(); ++row) {
        total += std::norm(y(row, index));
        maximum = std::max(maximum, std::norm(y(row, index)));
      }
      // No fitted sample holds more than the whole energy of a source.
      if (is_off_axis(maximum, total, y.rows()) || maximum > source_energy) {
        sums.off_axis_energy += total;
        ++sums.off_axis_fraction;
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
      model.unmixing(), source.get_tiles(model.mean(), make_constant_vector(model.inputs(), 1)));
  const auto source_energy = static_cast<double>(count_on_all_ranks(context, source.cols()));
  const AxisSums means = reduce_tiles(context, y, 10 * model.outputs(), [source_energy] {
                           return AxisAccumulator{source_energy};
                         }).compute_means();
  const double excess = means.on_axis_energy + means.off_axis_energy - n;
  const double clean_excess = means.on_axis_energy / (1 - means.off_axis_fraction) - n;
  if (!(excess > 1 && means.off_axis_fraction < 0.5 &&
        std::abs(clean_excess) < std::min(excess, n) / 2))
    return source;
  return exclude_samples(context, source, means.off_axis_samples);
}

template <ParameterScalar S>
Vector<double> compute_variance_fractions(const ExecutionContext& context,
                                          const LinearMap<S>& model, const AnySource<S>& x) {
  const AnySource<S> source = mask_outliers(context, model, x);
  const ChannelStatistics<S> channels = compute_channel_statistics(context, source);
  const TileSource<S> scaled = source.get_tiles(channels.mean, channels.scale);
  const Vector<double> units = invert_positive(channels.scale);
  const auto compute_variances = [&](const TileSource<S>& tiles) {
    return get_real_diagonal(compute_moments(context, tiles).covariance);
  };
  const double max_unit = find_max(units); // divided out, so that no square overflows
  const Vector<double> variances = compute_variances(scaled);
  const double total = compute_sum(make_vector(
      units.size(), [&](Index i) { return variances(i) * std::pow(units(i) / max_unit, 2); }));
  Vector<double> fractions = multiply_entries(
      compute_squared_column_norms(scale_matrix(model.mixing(), 1 / max_unit)),
      compute_variances(multiply_tiles(scale_columns(model.unmixing(), units), scaled)));
  scale_values(get_reals(fractions), 1 / total);
  return fractions;
}

template <ParameterScalar S>
std::vector<Index> group_sampled_rows(const ExecutionContext& context, const AnySource<S>& y,
                                      const std::vector<Index>& sizes) {
  check_subspace_sizes("group_components", sizes, y.rows());
  const Matrix<S> samples = draw_subsample(context, y, 20'000, 0);
  check_argument(are_all_finite(samples), "group_components: y must be finite");
  const double unit = std::max(compute_max_abs_part(samples), 1e-300); // avoids overflow
  return group_rows_by_energy(scale_matrix(samples, 1 / unit), sizes);
}

NISICA_PRECOMPILE(compute_variance_fractions);
NISICA_PRECOMPILE(group_sampled_rows);

} // namespace nisica::detail
