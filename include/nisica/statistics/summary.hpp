// The channels' statistics and their moments, usually in one read of the data.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/statistics/channels.hpp>
#include <nisica/statistics/moments.hpp>

#include <utility>

namespace nisica::detail {

struct SummarySums {
  RangeSums range;
  MomentSums moments;

  void list_fields(FieldList& fields) { fields.add(range, moments); }
};

/// The range of x, and the moments of x − center.
template <ParameterScalar S>
struct SummaryAccumulator {
  const Vector<S>& center;
  RangeAccumulator range{reals_per_scalar<S> * center.size()};
  MomentAccumulator<S> moments{reals_per_scalar<S> * center.size()};

  void add_tile(Tile<S> tile, Index first) {
    range.add_tile(tile, first);
    const auto subtract_center = [values = center.data()](auto x) {
      for (Index row = 0; row < x.rows(); ++row) {
        const typename decltype(x)::BatchType value = values[row];
        for (Index index = 0; index < x.get_padded_sample_count(); index += x.step)
          x.store(row, index, x.load(row, index) - value);
      }
    };
    dispatch_tiles(subtract_center, tile);
    moments.add_tile(tile, first);
  }

  SummarySums extract_sum() { return {range.extract_sum(), moments.extract_sum()}; }
};

template <ParameterScalar S>
struct Summary {
  ChannelStatistics<S> channels;
  /// Of (x − channels.mean) · channels.scale.
  Moments<S> moments;
};

/// Throws InvalidInput if a value is not finite or is out of range.
///
/// The moments are taken about the mean of a few samples. A second read replaces them if that is
/// too far from the true mean to keep their digits, or if squares may overflow or underflow.
template <ParameterScalar S>
NISICA_COLD Summary<S> compute_summary(const ExecutionContext& context,
                                       const AnySource<S>& source) {
  const Matrix<S> samples = draw_subsample(context, source, 16, 0);
  const Vector<S> center = make_vector<S>(samples.rows(), [&](Index i) {
    S sum = 0;
    for (Index t = 0; t < samples.cols(); ++t) sum += samples(i, t);
    return sum / static_cast<double>(samples.cols());
  });
  const Index line_count = reals_per_scalar<S> * source.rows();
  auto [sums, sample_count] =
      reduce_tiles(context, source.get_tiles(), line_count * (line_count + 20),
                   [&] { return SummaryAccumulator<S>{center}; });
  ChannelStatistics<S> channels =
      make_channel_statistics(context, source, {std::move(sums.range), sample_count});
  Moments<S> moments({std::move(sums.moments), sample_count});
  Vector<S> origin = center;
  bool is_accurate = true;
  for (Index i = 0; is_accurate && i < source.rows(); ++i) {
    const double scale = channels.scale(i);
    is_accurate = scale == 0
                      ? std::abs(center(i)) < 1e100
                      : scale > 1e-100 && scale < 1e100 &&
                            std::norm(moments.mean(i)) < 4 * std::real(moments.covariance(i, i));
  }
  if (is_accurate) {
    moments.scale_channels(channels.scale);
  } else {
    origin = channels.mean;
    moments = compute_moments(context, source.get_tiles(origin, channels.scale));
  }
  for (Index i = 0; i < source.rows(); ++i) {
    if (channels.scale(i) > 0) channels.mean(i) = origin(i) + moments.mean(i) / channels.scale(i);
  }
  moments.mean = make_constant_vector<S>(source.rows(), 0);
  return {std::move(channels), std::move(moments)};
}

} // namespace nisica::detail
