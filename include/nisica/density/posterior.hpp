// The posterior probabilities of a mixture's components, for single samples and for blocks.
#pragma once

#include <nisica/core/memory.hpp>
#include <nisica/data/batches.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/density/columns.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// One tile's posterior. After `normalize`, component k's responsibility for sample i is
/// get_terms(k)[i] · normalizers[i], and a sample's largest term is 1.
template <RealScalar T>
struct TilePosterior {
  Index component_count;
  AlignedArray<T> terms;
  std::array<T, tile_width> normalizers{};
  std::array<double, tile_width> log_densities{};

  explicit TilePosterior(Index count) : component_count(count), terms(count * tile_stride, 0) {}
  T* get_terms(Index component) { return terms.data() + component * tile_stride; }

  /// Requires that each term is log weightₖ + log pₖ(xᵢ) − `offset`. A sample whose terms are all
  /// −∞ or NaN gets a log-density of −∞.
  void normalize(Tile<T> x, double offset) {
    dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
      using B = Batch<T, Target>;
      for (Index i = 0; i < x.get_padded_sample_count(); i += B::size) {
        B maximum = std::numeric_limits<T>::lowest();
        for (Index k = 0; k < component_count; ++k)
          maximum = at_least(maximum, B::load(get_terms(k) + i));
        B sum = 0;
        for (Index k = 0; k < component_count; ++k) {
          const B term = exp_or_zero(B::load(get_terms(k) + i) - maximum);
          term.store(get_terms(k) + i);
          sum += term;
        }
        select(sum > 0, 1 / sum, 0.0).store(normalizers.data() + i);
        (maximum + log(sum)).store(log_densities.data() + i);
      }
    });
    for (double& value : std::span(log_densities.data(), std::size_t(x.samples()))) value += offset;
  }

  /// Writes component k's responsibilities times the weights of `x` to `weights`, padding included.
  /// Returns false if all responsibilities are negligible, as most are where regimes last.
  bool compute_weights(Index k, Tile<T> x, T* weights) {
    constexpr double negligible_sum = 1e-6;
    return dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
      using B = Batch<T, Target>;
      B sum = 0;
      for (Index i = 0; i < x.get_padded_sample_count(); i += B::size) {
        const B weight = B::load(x.get_weights() + i);
        const B responsibility =
            select(weight > 0, B::load(get_terms(k) + i) * B::load(normalizers.data() + i), 0.0);
        (weight * responsibility).store(weights + i);
        sum += responsibility;
      }
      return sum.sum() > negligible_sum;
    });
  }
};

/// The blocks of the data, as far as they lie in one mini-batch. One that spans two runs is split.
class BlockLayout {
public:
  BlockLayout(MiniBatch batch, Index sample_count, Index block_size) {
    for (Index first = 0; first < sample_count;) {
      starts_.push_back(first);
      const Index length = block_size - batch.get_source_index(first) % block_size;
      first +=
          batch.count == 1 ? length : std::min(length, batch.run_length - first % batch.run_length);
    }
    starts_.push_back(sample_count);
  }

  Index get_block_count() const { return std::ssize(starts_) - 1; }
  Index get_first_sample(Index block) const { return starts_.data()[block]; }

  /// Calls `visit(block, begin, end)` for each block's part of the `count` samples from `first` on.
  /// `begin` and `end` are relative to `first`.
  template <std::invocable<Index, Index, Index> Visit>
  void visit_blocks(Index first, Index count, const Visit& visit) const {
    Index block = std::upper_bound(starts_.begin(), starts_.end(), first) - starts_.begin() - 1;
    for (Index begin = 0, end = 0; begin < count; begin = end, ++block) {
      end = std::min(count, get_first_sample(block + 1) - first);
      visit(block, begin, end);
    }
  }

private:
  std::vector<Index> starts_;
};

/// Replaces each column of `terms` (components x blocks), the blocks' log-likelihoods, by the
/// posterior under the prior `weights`. Returns the blocks' log-densities. A block of density zero
/// gets a column of zeros.
template <std::same_as<double> T>
Vector<T> normalize_block_terms(Matrix<T>& terms, std::span<const T> weights) {
  Vector<T> totals = make_constant_vector(terms.cols(), -infinity);
  for (Index block = 0; block < terms.cols(); ++block) {
    const std::span<T> column = get_column(terms, block);
    for (std::size_t k = 0; k < column.size(); ++k) {
      column[k] += std::log(weights[k]);
      totals(block) = add_logarithms(totals(block), column[k]);
    }
    for (T& term : column) term = term == -infinity ? 0 : std::exp(term - totals(block));
  }
  return totals;
}

/// The posterior of this rank's blocks, if all samples of a block come from one component.
template <RealScalar T>
class BlockPosterior {
public:
  /// Each thread calls `make_evaluator()` once. Its result, called with a tile and a TilePosterior,
  /// sets the terms to log pₖ(xᵢ) − offset, and returns the offset. `cost` is as for a Partition.
  template <std::invocable MakeEvaluator>
  BlockPosterior(const ExecutionContext& context, const TileSource<T>& tiles, BlockLayout layout,
                 std::span<const double> weights, Index cost, const MakeEvaluator& make_evaluator)
      : layout_(std::move(layout)) {
    const Index count = std::ssize(weights);
    const Index block_count = layout_.get_block_count();
    // Each part of a block within a tile has its own column, so no sum depends on the threads.
    Matrix<double> parts(count, block_count + tiles.sample_count / tile_width);
    map_tiles(context, tiles, cost, [&] {
      return [&, evaluate = make_evaluator(),
              posterior = TilePosterior<T>(count)](Tile<T> x, Index first) mutable {
        const double offset = evaluate(x, posterior);
        layout_.visit_blocks(first, x.samples(), [&](Index block, Index begin, Index end) {
          for (Index k = 0; k < count; ++k) {
            parts(k, block + first / tile_width) =
                std::accumulate(posterior.get_terms(k) + begin, posterior.get_terms(k) + end,
                                offset * static_cast<double>(end - begin));
          }
        });
      };
    });
    probabilities_ = make_zero_matrix<double>(count, block_count);
    for (Index block = 0; block < block_count; ++block) {
      const Index last_tile = (layout_.get_first_sample(block + 1) - 1) / tile_width;
      for (Index tile = layout_.get_first_sample(block) / tile_width; tile <= last_tile; ++tile)
        add_multiple(get_column(probabilities_, block), 1, &parts(0, block + tile));
    }
    log_densities_ = normalize_block_terms(probabilities_, weights);
  }

  /// Does what TilePosterior::normalize does, for the tile `x` that starts at sample `first`. A
  /// block's first sample gets its whole log-density.
  void fill_posterior(Tile<T> x, Index first, TilePosterior<T>& posterior) const {
    posterior.log_densities.fill(0);
    layout_.visit_blocks(first, x.samples(), [&](Index block, Index begin, Index end) {
      const std::span<const double> column = get_column(probabilities_, block);
      const double maximum = *std::max_element(column.begin(), column.end());
      for (Index k = 0; const double probability : column) {
        T* const terms = posterior.get_terms(k++);
        std::fill(terms + begin, terms + end,
                  static_cast<T>(probability > 1e-20 ? probability / maximum : 0));
      }
      std::fill_n(posterior.normalizers.begin() + begin, end - begin, static_cast<T>(maximum));
      if (first + begin == layout_.get_first_sample(block))
        posterior.log_densities.data()[begin] = log_densities_(block);
    });
  }

private:
  BlockLayout layout_;
  Matrix<double> probabilities_;
  Vector<double> log_densities_;
};

} // namespace nisica::detail
