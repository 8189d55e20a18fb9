// The posterior mean under a mixture of Gaussian scale mixtures, from the leaves that a beam search
// of its tree finds. No sample's result depends on the other samples.
#pragma once

#include <nisica/kernel/transpose.hpp>
#include <nisica/restoration/scale_mixture_tree.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

namespace nisica::detail {

/// The Gaussian formulas of one node, for one tile of noisy samples at a time. With the variances
/// vᵢⱼ = 1 + scale_j · variance_i / σ², and coordinates z in units of σ, scale j has the log-weight
/// log weight_j − ½ Σᵢ (log vᵢⱼ + zᵢ² / vᵢⱼ), and the noise has the posterior mean zᵢ / vᵢⱼ.
template <std::same_as<float> T>
class NodeEvaluator {
  static constexpr Index max_scale_count = ScaleMixtureProfile::max_scale_count;

public:
  NodeEvaluator(Index n, double noise_deviation)
      : n_(n), stride_(round_up(n, max_batch_size)), noise_deviation_(noise_deviation),
        precisions_(max_scale_count * stride_), transposed_precisions_(n * max_scale_count),
        vectors_(n, 2), posteriors_(max_scale_count) {}

  /// Returns the log-density of each sample of `x` times the node's weight, up to a constant.
  const T* evaluate(const TreeNode& node, Tile<T> x) {
    const Index scale_count = std::ssize(node.scales.points);
    const Index sample_count = x.get_padded_sample_count();
    const Tile<T> z = vectors_.get_tile(x.samples(), 0);
    const Tile<T> squares = vectors_.get_tile(x.samples(), 1);
    const Tile<T> terms = posteriors_.get_tile(x.samples());
    multiply({node.analysis.data(), n_}, n_, n_, x, z);
    std::array<T, max_scale_count> log_factors;
    dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
      using B = Batch<T, Target>;
      compute_precisions<B>(node, log_factors.data());
      const B factor = 1 / noise_deviation_;
      for (Index i = 0; i < n_; ++i) {
        const B offset = B::broadcast(node.offsets[i]);
        const T* const line = z.get_line(i);
        T* const target = squares.get_line(i);
        for (Index sample = 0; sample < sample_count; sample += B::size) {
          const B value = (B::load(line + sample) - offset) * factor;
          (value * value).store(target + sample);
        }
      }
    });
    multiply({precisions_.data(), stride_}, scale_count, n_, squares, terms);
    dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
      for (Index sample = 0; sample < sample_count; sample += Batch<T, Target>::size)
        normalize_terms<Batch<T, Target>>(terms.get_line(0) + sample, log_factors.data(),
                                          scale_count, sample);
    });
    return log_densities_.data();
  }

  /// Returns the posterior mean of the noise in each sample of `x`, under a leaf.
  Tile<T> estimate_noise(const TreeNode& leaf, Tile<T> x) {
    evaluate(leaf, x);
    const Index scale_count = std::ssize(leaf.scales.points);
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j < scale_count; ++j)
        transposed_precisions_[i * scale_count + j] = precisions_[j * stride_ + i];
    }
    const Tile<T> z = vectors_.get_tile(x.samples(), 0);
    const Tile<T> gains = vectors_.get_tile(x.samples(), 1);
    multiply({transposed_precisions_.data(), scale_count}, n_, scale_count,
             posteriors_.get_tile(x.samples()), gains);
    const auto apply_gains = [&leaf](auto coordinates, auto factors) {
      for (Index i = 0; i < coordinates.rows(); ++i) {
        for (Index sample = 0; sample < coordinates.get_padded_sample_count();
             sample += coordinates.step) {
          factors.store(i, sample,
                        factors.load(i, sample) * (coordinates.load(i, sample) - leaf.offsets[i]));
        }
      }
    };
    dispatch_tiles(apply_gains, z, gains);
    multiply({leaf.synthesis.data(), n_}, n_, n_, gains, z);
    return z;
  }

private:
  static void multiply(RowMajorView<const T> matrix, Index row_count, Index depth, Tile<T> x,
                       Tile<T> y) {
    run_gemm<T>(
        {matrix, {x.get_line(0), tile_stride}, {y.get_line(0), tile_stride}, nullptr, depth},
        row_count, x.get_padded_sample_count());
  }

  template <RealBatch B>
  NISICA_INLINE void compute_precisions(const TreeNode& node, T* log_factors) {
    for (T* row = precisions_.data(); const auto [scale, weight] : node.scales.points) {
      const B factor = scale / (noise_deviation_ * noise_deviation_);
      B log_determinant = 0;
      for (Index i = 0; i < stride_; i += B::size) {
        const B variance = at_most(B::load(&node.variances[i]).multiply_add(factor, 1), 1e30);
        (1 / variance).store(row + i);
        log_determinant += log_unchecked(variance);
      }
      *log_factors++ = static_cast<T>(std::log(weight) - log_determinant.sum() / 2);
      row += stride_;
    }
  }

  /// Replaces one batch's squared distances by the scales' posterior probabilities.
  template <RealBatch B>
  NISICA_INLINE void normalize_terms(T* terms, const T* log_factors, Index scale_count,
                                     Index sample) {
    const auto get_term = [&](Index j) NISICA_INLINE_CALLS {
      return B::load(terms + j * tile_stride).multiply_add(-0.5, B::broadcast(log_factors[j]));
    };
    B maximum = -infinity;
    for (Index j = 0; j < scale_count; ++j) maximum = at_least(maximum, get_term(j));
    B sum = 0;
    for (Index j = 0; j < scale_count; ++j) {
      const B term = exp_or_zero(get_term(j) - maximum);
      term.store(terms + j * tile_stride);
      sum += term;
    }
    const B normalizer = 1 / sum;
    for (Index j = 0; j < scale_count; ++j)
      (B::load(terms + j * tile_stride) * normalizer).store(terms + j * tile_stride);
    (maximum + log_unchecked(sum)).store(log_densities_.data() + sample);
  }

  Index n_;
  Index stride_;
  double noise_deviation_;
  /// 1 / vᵢⱼ, with one row per scale.
  AlignedArray<T> precisions_;
  AlignedArray<T> transposed_precisions_;
  TileBuffer<T> vectors_;
  TileBuffer<T> posteriors_;
  std::array<T, tile_width> log_densities_{};
};

/// Denoises consecutive columns of a matrix. Each sample has a beam: the best nodes so far, in
/// descending order. The samples that share a node are gathered into tiles.
template <std::same_as<float> T>
class TreeSearch {
public:
  /// Refers to `nodes`, and to `sample_count` columns of n values at `samples`.
  TreeSearch(const std::vector<TreeNode>& nodes, Index beam_width, double noise_deviation,
             const T* samples, Index n, Index sample_count)
      : nodes_(nodes), beam_width_(beam_width), samples_(samples), n_(n),
        sample_count_(sample_count), evaluator_(n, noise_deviation), identity_(n),
        columns_(n * tile_width), tile_(n),
        beams_(static_cast<std::size_t>(sample_count * beam_width)), groups_(nodes.size()) {
    for (Index j = 0; j < sample_count; ++j) get_beam(j)[0] = {std::ssize(nodes) - 1, 0};
  }

  /// Subtracts the posterior mean of the noise from the columns at `results`.
  void subtract_noise(T* results) {
    while (expand_inner_nodes()) {
    }
    for (Index j = 0; j < sample_count_; ++j) assign_to_leaves(j);
    for_each_tile([&](Index node, std::span<const Entry> members, Tile<T> x) {
      store_tile(evaluator_.estimate_noise(nodes_.data()[node], x), columns_.data());
      for (const T* noise = columns_.data(); const auto [sample, weight] : members) {
        Eigen::Map<Vector<T>>(results + sample * n_, n_) -=
            weight * Eigen::Map<const Vector<T>>(noise, n_);
        noise += n_;
      }
    });
  }

private:
  /// A beam drops the nodes that are a thousand times less probable than its first.
  static constexpr T max_log_ratio = 7;

  /// In a beam, a node and its log-density. In a group, a sample and its weight.
  struct Entry {
    Index index = -1;
    T value = -std::numeric_limits<T>::infinity();
  };

  std::span<Entry> get_beam(Index sample) {
    return {beams_.data() + sample * beam_width_, static_cast<std::size_t>(beam_width_)};
  }

  /// Replaces each inner node of each beam by its children. Returns whether there was any.
  bool expand_inner_nodes() {
    bool has_inner_node = false;
    for (Index j = 0; j < sample_count_; ++j) {
      const std::span<Entry> beam = get_beam(j);
      const T min_value = beam[0].value - max_log_ratio;
      auto kept = beam.begin();
      for (const Entry entry : beam) {
        if (entry.index < 0 || entry.value < min_value) break;
        if (nodes_.data()[entry.index].children.empty()) {
          *kept++ = entry;
        } else {
          groups_.data()[entry.index].push_back({j, 1});
          has_inner_node = true;
        }
      }
      std::fill(kept, beam.end(), Entry{});
    }
    for_each_tile([&](Index node, std::span<const Entry> members, Tile<T> x) {
      for (const Index child : nodes_.data()[node].children) {
        const T* log_density = evaluator_.evaluate(nodes_.data()[child], x);
        for (const Entry& member : members)
          insert_entry(get_beam(member.index), {child, *log_density++});
      }
    });
    return has_inner_node;
  }

  static void insert_entry(std::span<Entry> beam, Entry entry) {
    if (!(entry.value > beam.back().value)) return;
    std::size_t i = beam.size() - 1;
    for (; i > 0 && entry.value > beam[i - 1].value; --i) beam[i] = beam[i - 1];
    beam[i] = entry;
  }

  /// Adds a sample to the groups of its leaves, with their posterior probabilities.
  void assign_to_leaves(Index sample) {
    const std::span<Entry> beam = get_beam(sample);
    const T maximum = beam[0].value;
    T sum = 0;
    for (Entry& entry : beam) sum += entry.value = std::exp(entry.value - maximum);
    for (const auto [node, value] : beam) {
      if (value > 0) groups_.data()[node].push_back({sample, value / sum});
    }
  }

  /// Calls `function(node, members, x)` for each tile of each group, and empties the groups.
  template <class Function>
  void for_each_tile(const Function& function) {
    for (Index node = 0; node < std::ssize(groups_); ++node) {
      for (std::span<const Entry> rest = groups_.data()[node]; !rest.empty();) {
        const auto members = rest.first(std::min<std::size_t>(rest.size(), tile_width));
        for (T* column = columns_.data(); const Entry& member : members)
          column = std::copy_n(samples_ + member.index * n_, n_, column);
        const Tile<T> x = tile_.get_tile(std::ssize(members));
        load_tile(StridedView<T>{columns_.data(), 1, n_}, identity_, x);
        function(node, members, x);
        rest = rest.subspan(members.size());
      }
      groups_.data()[node].clear();
    }
  }

  const std::vector<TreeNode>& nodes_;
  Index beam_width_;
  const T* samples_;
  Index n_;
  Index sample_count_;
  NodeEvaluator<T> evaluator_;
  CenterAndScale<T> identity_;
  AlignedArray<T> columns_;
  TileBuffer<T> tile_;
  std::vector<Entry> beams_;
  std::vector<std::vector<Entry>> groups_;
};

} // namespace nisica::detail
