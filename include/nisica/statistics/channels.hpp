// The first pass over the data: validates it, and finds each channel's mean, scale and precision.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/data/validation.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/linalg/lu.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace nisica::detail {

/// At this channel count, each n x n matrix of a fit takes half a gigabyte.
inline constexpr Index max_channel_count = 8192;

/// One entry per line of a tile.
struct RangeSums {
  Vector<double> sum;
  Maxima maximum;
  Maxima negated_minimum;

  void list_fields(FieldList& fields) { fields.add(sum, maximum, negated_minimum); }
};

class RangeAccumulator {
public:
  explicit RangeAccumulator(Index line_count) : lines_(static_cast<std::size_t>(line_count)) {}

  template <ParameterScalar S>
  void add_tile(Tile<S> tile, Index /*first*/) {
    dispatch_tiles([&](auto target_tile) { add_lines(target_tile); }, tile);
  }

  RangeSums extract_sum() {
    const Vector<double> zeros = make_constant_vector(std::ssize(lines_), 0);
    const Vector<double> lowest = make_constant_vector(std::ssize(lines_), -infinity);
    RangeSums sums{zeros, {lowest}, {lowest}};
    for (Index line = 0; LineState & state : lines_) {
      double& maximum = sums.maximum.values(line);
      double& negated_minimum = sums.negated_minimum.values(line);
      for (std::size_t lane = 0; lane < state.sum.size(); ++lane) {
        sums.sum.data()[line] += state.sum[lane];
        maximum = std::max(maximum, state.maximum[lane]);
        negated_minimum = std::max(negated_minimum, -state.minimum[lane]);
      }
      state = {};
      ++line;
    }
    return sums;
  }

private:
  /// One entry per lane of the widest batch of doubles.
  using Lanes = std::array<double, max_batch_size / 2>;

  struct LineState {
    Lanes sum{};
    Lanes maximum;
    Lanes minimum;

    LineState() {
      maximum.fill(-infinity);
      minimum.fill(infinity);
    }
  };

  template <ParameterScalar S, SimdTarget Target>
  NISICA_INLINE void add_lines(Tile<S, Target> tile) {
    using B = Batch<double, Target>;
    for (Index line = 0; LineState & state : lines_) {
      B sum = B::load(state.sum.data());
      B maximum = B::load(state.maximum.data());
      B minimum = B::load(state.minimum.data());
      for (Index index = 0; index < tile.samples(); index += tile.step) {
        const B x = B::load(tile.get_line(line) + index);
        sum += tile.weight(index) * x;
        maximum = at_least(maximum, x);
        minimum = at_most(minimum, x);
      }
      sum.store(state.sum.data());
      maximum.store(state.maximum.data());
      minimum.store(state.minimum.data());
      ++line;
    }
  }

  std::vector<LineState> lines_;
};

template <ParameterScalar S>
struct ChannelStatistics {
  /// Over all ranks.
  Index sample_count = 0;
  Vector<S> mean;
  /// A power of two that brings the channel's largest magnitude near 1; zero if it is constant.
  Vector<double> scale;
};

/// Throws InvalidInput unless the shape can be whitened to `components` dimensions, where 0 means
/// all.
template <ParameterScalar S>
NISICA_COLD void check_shape(const ExecutionContext& context, const AnySource<S>& source,
                             Index components) {
  const char* const name = context.get_function_name();
  const Index sample_count = count_on_all_ranks(context, source.cols());
  check_not_empty(name, source.rows(), sample_count);
  // The factor keeps a transposed matrix from passing for wide data.
  check_argument(
      sample_count > source.rows() || (components > 0 && sample_count >= 10 * components), name,
      ": the sample count, ", sample_count, ", must exceed the channel count, ", source.rows(),
      ", or be at least 10 times `components`; if x has one sample per row, transpose it");
  check_argument(source.rows() <= max_channel_count, name, ": the channel count, ", source.rows(),
                 ", must be at most ", max_channel_count);
}

/// The statistics of `source`, from its reduced `range`. Throws InvalidInput if a value is not
/// finite or is out of range.
template <ParameterScalar S>
NISICA_COLD ChannelStatistics<S> make_channel_statistics(const ExecutionContext& context,
                                                         const AnySource<S>& source,
                                                         const Reduction<RangeSums>& range) {
  // Beyond this magnitude or its reciprocal, sums or the model's entries overflow.
  const double limit = source.is_single_precision() ? 1e30 : 1e290;
  const Index n = source.rows();
  const auto& [sums, sample_count] = range;
  if (!std::isfinite(compute_sum(sums.sum))) check_finite_source(context, source);

  ChannelStatistics<S> channels{sample_count, Vector<S>(n), Vector<double>(n)};
  for (Index i = 0; i < n; ++i) {
    double magnitude = 0;
    bool is_constant = true;
    for (Index line = reals_per_scalar<S> * i; line < reals_per_scalar<S> * (i + 1); ++line) {
      const double maximum = sums.maximum.values(line);
      const double minimum = -sums.negated_minimum.values(line);
      const double mean = sums.sum(line) / static_cast<double>(sample_count);
      as_reals(channels.mean.data())[line] = std::clamp(mean, minimum, maximum);
      magnitude = std::max({magnitude, maximum, -minimum});
      is_constant = is_constant && maximum == minimum;
    }
    check_argument(magnitude <= limit && (is_constant || magnitude >= 1 / limit),
                   context.get_function_name(), ": the largest magnitude in channel ", i, ", ",
                   magnitude, ", must be between ", 1 / limit, " and ", limit,
                   "; rescale the channel");
    channels.scale(i) = is_constant ? 0.0 : get_power_of_two_scale(magnitude);
  }
  return channels;
}

/// The same from one read of `source`.
template <ParameterScalar S>
[[gnu::noinline]] ChannelStatistics<S> compute_channel_statistics(const ExecutionContext& context,
                                                                  const AnySource<S>& source) {
  const Index line_count = reals_per_scalar<S> * source.rows();
  return make_channel_statistics(context, source,
                                 reduce_tiles(context, source.get_tiles(), 10 * line_count,
                                              [&] { return RangeAccumulator(line_count); }));
}

NISICA_PRECOMPILE(compute_channel_statistics);

} // namespace nisica::detail
