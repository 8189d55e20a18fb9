// The E step of a mixture of elliptical densities: the sums that the M step needs.
//
// The samples are processed in slices of a bounded size. For each slice, a pass over its tiles
// keeps the responsibilities that are not negligible, typically a few per sample. Each component
// then sums the moments of its own samples. It does so in its own whitened coordinates, where they
// are well conditioned even in single precision. No sum depends on the thread count.
#pragma once

#include <nisica/data/batches.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/density/columns.hpp>
#include <nisica/density/elliptical_evaluator.hpp>
#include <nisica/density/patch_symmetries.hpp>
#include <nisica/statistics/moments.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace nisica::detail {

/// The rows of EllipticalSums::columns. With w a sample's weight times its responsibility, u its
/// expected precision and y the whitened sample, they are Σ w, Σ w², Σ w u, Σ w u y, the lower
/// triangle of Σ w u y yᵀ, and the profile's statistics.
struct SumLayout {
  static constexpr Index weight = 0;
  static constexpr Index squared_weight = 1;
  static constexpr Index precision = 2;
  static constexpr Index first_order = 3;
  Index second_order;
  Index statistics;

  explicit SumLayout(Index n)
      : second_order(first_order + n), statistics(second_order + n * (n + 1) / 2) {}
};

struct EllipticalSums {
  /// One column per component.
  Matrix<double> columns;
  double log_likelihood = 0;
  double total_weight = 0;

  void list_fields(FieldList& fields) { fields.add(columns, log_likelihood, total_weight); }
};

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

/// Gathers one component's samples into tiles, and adds their sums to a column of EllipticalSums.
template <class Profile, RealScalar T>
class ComponentAccumulator {
  using Component = typename EllipticalEvaluator<Profile, T>::Component;

public:
  explicit ComponentAccumulator(Index n)
      : layout_(n), identity_(n), gathered_(n, tile_width), tiles_(n, 2), moments_(n) {}

  void add_sample(const Component& component, const T* sample, T weight, double* sums) {
    std::copy_n(sample, gathered_.rows(), &gathered_(0, count_));
    weights_.data()[count_] = weight;
    if (++count_ == tile_width) add_gathered_samples(component, sums);
  }

  /// Call this after a component's last sample.
  void flush(const Component& component, double* sums) {
    if (count_ > 0) add_gathered_samples(component, sums);
    const MomentSums moments = moments_.extract_sum();
    const Index n = gathered_.rows();
    sums[SumLayout::precision] += moments.total_weight;
    double* second_order = sums + layout_.second_order;
    for (Index j = 0; j < n; ++j) {
      sums[SumLayout::first_order + j] += moments.first_order(j);
      for (Index i = j; i < n; ++i) *second_order++ += moments.second_order(i, j);
    }
  }

private:
  void add_gathered_samples(const Component& component, double* sums) {
    const Tile<T> x = tiles_.get_tile(count_, 0);
    const Tile<T> y = tiles_.get_tile(count_, 1);
    load_tile(StridedView<T>{gathered_.data(), 1, gathered_.rows()}, identity_, x);
    std::array<T, tile_width> squared_distances;
    component.whitening.apply(x, squared_distances.data(), y.get_line(0));
    for (std::size_t i = 0; i < static_cast<std::size_t>(count_); ++i) {
      const double weight = weights_[i];
      sums[SumLayout::weight] += weight;
      sums[SumLayout::squared_weight] += weight * weight;
      weights_[i] = static_cast<T>(weight * Profile::add_statistics(squared_distances[i], weight,
                                                                    component.coefficients,
                                                                    sums + layout_.statistics));
    }
    std::fill(weights_.begin() + count_, weights_.end(), T{0});
    moments_.add_tile(y.attach_weights(weights_.data()), 0);
    count_ = 0;
  }

  SumLayout layout_;
  CenterAndScale<T> identity_;
  Matrix<T> gathered_;
  TileBuffer<T> tiles_;
  MomentAccumulator<T> moments_;
  std::array<T, tile_width> weights_{};
  Index count_ = 0;
};

/// Returns the sums over all ranks' `tiles`, with room for `statistic_count` profile statistics.
/// Responsibilities below `threshold` times a sample's largest count as zero.
template <class Profile, RealScalar T>
EllipticalSums compute_elliptical_sums(const ExecutionContext& context, const TileSource<T>& tiles,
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
      return [&, accumulator = ComponentAccumulator<Profile, T>(n)](Index task) mutable {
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
