// Sample weights: their validation, weighted tiles, and subsamples in proportion to them.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>
#include <nisica/data/any_source.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/data/tile_source.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// One weight per sample of this rank; no value means that all samples have weight 1.
using OptionalWeights = std::optional<std::span<const double>>;

/// A source and the weights of its samples, scaled so that the largest on any rank is 1.
template <ParameterScalar S>
class WeightedSource {
public:
  /// Refers to `weights`. Throws InvalidInput on all ranks unless there is one finite, nonnegative
  /// weight per sample, and one of them is positive.
  WeightedSource(const ExecutionContext& context, AnySource<S> source, OptionalWeights weights)
      : source_(std::move(source)), weights_(weights) {
    const char* const name = context.get_function_name();
    context.check_shared_settings({{"the presence of weights", weights ? 1.0 : 0.0}});
    sample_count_ = count_on_all_ranks(context, source_.cols());
    check_not_empty(name, source_.rows(), sample_count_);
    effective_count_ = static_cast<double>(sample_count_);
    if (!weights) return;

    check_argument(std::ssize(*weights) == source_.cols(), name,
                   ": weights.size() = ", weights->size(), " must be the sample count, ",
                   source_.cols());
    Maxima maximum{Vector<double>::Zero(1)};
    for (Index index = 0; const double weight : *weights) {
      check_argument(weight >= 0 && weight < infinity, name, ": weights(", index++, ") = ", weight,
                     " must be finite and nonnegative");
      maximum.values(0) = std::max(maximum.values(0), weight);
    }
    max_weight_ = reduce_local_sums(context, std::move(maximum), 0).sums.values(0);
    check_argument(max_weight_ > 0, name, ": weights must not all be zero");
    Vector<double> sums = Vector<double>::Zero(2);
    for (Index index = 0; index < source_.cols(); ++index) {
      sums(0) += get_weight(index);
      sums(1) += get_weight(index) * get_weight(index);
    }
    local_weight_ = sums(0);
    sums = reduce_local_sums(context, std::move(sums), 0).sums;
    effective_count_ = sums(0) * sums(0) / sums(1);
  }

  const AnySource<S>& get_source() const { return source_; }
  /// (Σ w)² / Σ w² over all ranks (Kish 1965, Survey Sampling).
  double get_effective_count() const { return effective_count_; }

  double get_weight(Index index) const {
    return weights_ ? weights_->data()[index] / max_weight_ : 1.0;
  }

  /// Attaches the weights to `tiles`, which has the source's samples. This object must outlive the
  /// result.
  template <DataScalar T>
  TileSource<T> attach_weights(TileSource<T> tiles) const {
    if (!weights_) return tiles;
    tiles.make_reader = [this, make_reader = std::move(tiles.make_reader)] {
      return [this, read = make_reader(),
              buffer = std::array<RealOf<T>, tile_width>{}](Index first) mutable {
        const Tile<T> tile = read(first);
        buffer.fill(0);
        for (Index index = 0; index < tile.samples(); ++index)
          buffer.data()[index] = static_cast<RealOf<T>>(get_weight(first + index));
        return tile.attach_weights(buffer.data());
      };
    };
    return tiles;
  }

  /// At most `max_count` unweighted samples that represent the data, the same on every rank. With
  /// weights, they are drawn by stratified resampling, and may repeat.
  Matrix<S> draw_samples(const ExecutionContext& context, Index max_count,
                         std::int64_t seed) const {
    if (!weights_) return draw_subsample(context, source_, max_count, seed);
    const Matrix<double> totals =
        gather_columns<double>(context, Matrix<double>::Constant(1, 1, local_weight_));
    const Index count = std::min(max_count, sample_count_);
    const double spacing = totals.sum() / static_cast<double>(count);
    const auto get_position = [&](Index stratum) {
      return (static_cast<double>(stratum) + Random(seed, stratum).uniform()) * spacing;
    };
    double cumulative_weight = 0;
    for (int rank = 0; rank < context.get_communicator().get_rank(); ++rank)
      cumulative_weight += totals(0, rank);
    Index stratum = 0;
    double position = get_position(0);
    while (position < cumulative_weight) position = get_position(++stratum);
    std::vector<Index> indices;
    for (Index index = 0; index < source_.cols(); ++index) {
      cumulative_weight += get_weight(index);
      while (stratum < count && position < cumulative_weight) {
        indices.push_back(index);
        position = get_position(++stratum);
      }
    }
    return gather_columns(context, source_.read_samples(indices));
  }

private:
  AnySource<S> source_;
  OptionalWeights weights_;
  Index sample_count_ = 0;
  double effective_count_ = 0;
  double max_weight_ = 1;
  double local_weight_ = 0;
};

} // namespace nisica::detail
