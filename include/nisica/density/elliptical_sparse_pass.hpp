// The E step for many elliptical components, where a sample belongs to only a few.
//
// The samples are processed in slices of a bounded size. For each slice, a pass over its tiles
// keeps the responsibilities that are not negligible. Each component then sums the moments of its
// own samples. No sum depends on the thread count.
#pragma once

#include <nisica/data/batches.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/density/columns.hpp>
#include <nisica/density/elliptical_pass.hpp>
#include <nisica/density/patch_symmetries.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The responsibilities of one tile that exceed a threshold, grouped by component.
template <RealScalar T>
struct SparsePosterior {
  /// Component k has the entries from offsets[k] to offsets[k + 1].
  std::vector<Index> offsets;
  std::vector<std::uint8_t> sample_indices;
  /// The responsibilities times the samples' weights.
  std::vector<T> weights;
  /// Of the whole tile; zero for its variants other than the first.
  double log_likelihood = 0;
  double total_weight = 0;
  static_assert(tile_width <= 256);

  /// Keeps the responsibilities above `threshold` times a sample's largest.
  void assign(Tile<T> x, TilePosterior<T>& posterior, Index component_count, double threshold) {
    offsets.assign(1, 0);
    sample_indices.clear();
    weights.clear();
    const auto min_term = static_cast<T>(threshold);
    for (Index k = 0; k < component_count; ++k) {
      const T* const terms = posterior.get_terms(k);
      std::array<std::uint8_t, tile_width> selected;
      std::size_t count = 0;
      for (Index i = 0; i < x.samples(); ++i) { // branch-free, since the outcome is unpredictable
        selected[count] = static_cast<std::uint8_t>(i);
        count += static_cast<std::size_t>(terms[i] > min_term);
      }
      for (const std::uint8_t i : std::span(selected.data(), count)) {
        if (x.get_weights()[i] == 0) continue;
        sample_indices.push_back(i);
        weights.push_back(terms[i] * posterior.normalizers[i] * x.get_weights()[i]);
      }
      offsets.push_back(std::ssize(weights));
    }
  }
};

/// Computes the sparse posteriors of a tile's variants: itself, and its image under each symmetry.
/// A variant's weight is its sample's weight times its own posterior probability.
template <class Profile, RealScalar T>
class VariantEvaluator {
public:
  VariantEvaluator(const EllipticalEvaluator<Profile, T>& evaluator,
                   const std::vector<PackedMatrix<T>>& symmetries, double threshold)
      : evaluator_(evaluator), products_(symmetries.begin(), symmetries.end()),
        threshold_(threshold) {
    for (std::size_t g = 0; g <= symmetries.size(); ++g)
      posteriors_.emplace_back(evaluator.get_component_count());
  }

  /// Writes one entry of `results`, and tile_width columns of `samples`, per variant.
  void evaluate(Tile<T> x, SparsePosterior<T>* results, T* samples) {
    std::vector<Tile<T>> variants{x};
    for (TileProduct<T>& multiply : products_) variants.push_back(multiply(x));
    const auto sample_count = static_cast<std::size_t>(x.samples());
    std::array<double, tile_width> totals;
    totals.fill(-infinity);
    for (std::size_t g = 0; g < variants.size(); ++g) {
      evaluator_.evaluate(variants[g], posteriors_[g]);
      for (std::size_t i = 0; i < sample_count; ++i)
        totals[i] = add_logarithms(posteriors_[g].log_densities[i], totals[i]);
    }
    const double log_variant_count = std::log(static_cast<double>(variants.size()));
    results->log_likelihood = results->total_weight = 0;
    for (std::size_t i = 0; i < sample_count; ++i) {
      const double weight = x.get_weights()[i];
      if (weight > 0) results->log_likelihood += weight * (totals[i] - log_variant_count);
      results->total_weight += weight;
    }
    std::array<T, tile_width> weights{};
    for (std::size_t g = 0; g < variants.size(); ++g) {
      for (std::size_t i = 0; i < sample_count; ++i) {
        const double probability =
            products_.empty() ? 1 : std::exp(posteriors_[g].log_densities[i] - totals[i]);
        weights[i] =
            probability > threshold_ ? static_cast<T>(probability) * x.get_weights()[i] : 0;
      }
      results[g].assign(variants[g].attach_weights(weights.data()), posteriors_[g],
                        evaluator_.get_component_count(), threshold_);
      store_tile(variants[g], samples + static_cast<Index>(g) * tile_width * x.rows());
    }
  }

private:
  const EllipticalEvaluator<Profile, T>& evaluator_;
  std::vector<TileProduct<T>> products_;
  std::vector<TilePosterior<T>> posteriors_;
  double threshold_;
};

/// Gathers one component's samples into tiles, for a ComponentAccumulator.
template <class Profile, RealScalar T>
class SampleGatherer {
  using Component = typename EllipticalEvaluator<Profile, T>::Component;

public:
  explicit SampleGatherer(Index n)
      : identity_(n), gathered_(n, tile_width), tiles_(n), accumulator_(n) {}

  void add_sample(const Component& component, const T* sample, T weight, double* sums) {
    std::copy_n(sample, gathered_.rows(), &gathered_(0, count_));
    weights_.data()[count_] = weight;
    if (++count_ == tile_width) add_gathered_samples(component, sums);
  }

  /// Call this after a component's last sample.
  void flush(const Component& component, double* sums) {
    if (count_ > 0) add_gathered_samples(component, sums);
    accumulator_.flush(sums);
  }

private:
  void add_gathered_samples(const Component& component, double* sums) {
    const Tile<T> x = tiles_.get_tile(count_);
    load_tile(StridedView<T>{gathered_.data(), 1, gathered_.rows()}, identity_, x);
    std::fill(weights_.begin() + std::exchange(count_, 0), weights_.end(), T{0});
    accumulator_.add_tile(component, x.attach_weights(weights_.data()), sums);
  }

  CenterAndScale<T> identity_;
  Matrix<T> gathered_;
  TileBuffer<T> tiles_;
  ComponentAccumulator<Profile, T> accumulator_;
  std::array<T, tile_width> weights_{};
  Index count_ = 0;
};

/// Returns the sums over all ranks' `tiles`, with room for `statistic_count` profile statistics.
/// Responsibilities below `threshold` times a sample's largest count as zero.
template <class Profile, RealScalar T>
EllipticalSums compute_sparse_sums(const ExecutionContext& context, const TileSource<T>& tiles,
                                   const EllipticalEvaluator<Profile, T>& evaluator,
                                   const Symmetries& symmetries, Index statistic_count,
                                   double threshold) {
  const Index n = tiles.row_count;
  const Index component_count = evaluator.get_component_count();
  const Index variant_count = std::ssize(symmetries) + 1;
  std::vector<PackedMatrix<T>> packed_symmetries;
  packed_symmetries.reserve(symmetries.size());
  for (const Matrix<double>& symmetry : symmetries)
    packed_symmetries.emplace_back(symmetry.data(), n, n);
  // A slice is a fraction of the samples, and at most 2²¹ values and 2²³ responsibilities.
  const Index slice_size = round_up(
      std::max<Index>(2048, std::min({tiles.sample_count / 3, Index{1} << 15,
                                      (Index{1} << 21) / (n * variant_count),
                                      (Index{1} << 23) / (component_count * variant_count)})),
      tile_width);
  // With few components, each one's samples are split into parts, to provide enough tasks.
  const Index part_count =
      std::clamp<Index>(std::min(16 / component_count, slice_size * n / (1 << 16)), 1, 16);
  EllipticalSums sums{Matrix<double>::Zero(SumLayout(n).statistics + statistic_count,
                                           component_count * part_count)};
  Matrix<T> samples = allocate_matrix<T>(n, slice_size * variant_count);
  std::vector<SparsePosterior<T>> posteriors(static_cast<std::size_t>(samples.cols() / tile_width));

  for (Index first_sample = 0; first_sample < tiles.sample_count; first_sample += slice_size) {
    const TileSource<T> slice = slice_tiles(tiles, first_sample, slice_size);
    map_tiles(context, slice, evaluator.get_cost(), [&] {
      return [&, variants = VariantEvaluator(evaluator, packed_symmetries, threshold)](
                 Tile<T> x, Index first) mutable {
        variants.evaluate(x, posteriors.data() + first / tile_width * variant_count,
                          &samples(0, first * variant_count));
      };
    });
    const Index tile_count = ceil_divide(slice.sample_count, tile_width) * variant_count;
    for (const auto& posterior : std::span(posteriors.data(), std::size_t(tile_count))) {
      sums.log_likelihood += posterior.log_likelihood;
      sums.total_weight += posterior.total_weight;
    }
    context.for_each_with_workspace(sums.columns.cols(), [&] {
      return [&, accumulator = SampleGatherer<Profile, T>(n)](Index task) mutable {
        const Index k = task % component_count;
        double* const column = &sums.columns(0, task);
        for (Index tile = task / component_count; tile < tile_count; tile += part_count) {
          const SparsePosterior<T>& posterior = posteriors.data()[tile];
          for (Index i = posterior.offsets.data()[k]; i < posterior.offsets.data()[k + 1]; ++i) {
            accumulator.add_sample(
                evaluator.get_component(k),
                &samples(0, tile * tile_width + posterior.sample_indices.data()[i]),
                posterior.weights.data()[i], column);
          }
        }
        accumulator.flush(evaluator.get_component(k), column);
      };
    });
  }
  for (Index task = component_count; task < sums.columns.cols(); ++task)
    sums.columns.col(task % component_count) += sums.columns.col(task);
  sums.columns.conservativeResize(Eigen::NoChange, component_count);
  return reduce_local_sums(context, std::move(sums), tiles.sample_count).sums;
}

} // namespace nisica::detail
