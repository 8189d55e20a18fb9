// Lp-nested functions: norms of norms, on a tree (Sinz and Bethge, "Lp-nested symmetric
// distributions", JMLR 11, 2010).
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/density/lp_norm.hpp>
#include <nisica/marginal/special.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace nisica {

/// A tree whose leaves are the rows. A leaf's value is |yᵢ|, and a node's is the Lp norm of its
/// children's values, with the node's own p.
class LpTree {
public:
  /// The node above the rows [first_row, first_row + row_count).
  struct Node {
    Index first_row = 0;
    Index row_count = 1;
    double p = 2;

    bool operator==(const Node&) const = default;
  };

  /// `nodes` may be in any order. One must cover all rows, from row 0, and each other one at least
  /// 2. Any two must be disjoint, or one must lie strictly within the other. Throws InvalidInput
  /// otherwise, or if a p is outside [0.1, 100].
  explicit LpTree(std::vector<Node> nodes) : nodes_(std::move(nodes)) {
    detail::check_argument(!nodes_.empty(), "LpTree: nodes must not be empty");
    for (const Node& node : nodes_) {
      detail::check_norm_arguments("LpTree", node.row_count, node.p);
      detail::check_argument(node.first_row >= 0 && node.first_row < max_dimensions &&
                                 node.row_count <= max_dimensions - node.first_row,
                             "LpTree: first_row = ", node.first_row,
                             " and row_count = ", node.row_count, " must lie within rows 0 to ",
                             max_dimensions - 1);
    }
    std::ranges::sort(nodes_, {},
                      [](const Node& node) { return std::pair(node.first_row, -node.row_count); });
    detail::check_argument(nodes_.front().first_row == 0,
                           "LpTree: the root's first_row = ", nodes_.front().first_row,
                           " must be 0");
    link_vertices();
  }

  /// A root with one child for each of `sizes`, which holds that many adjacent rows. Every p is 2.
  /// Throws InvalidInput if `sizes` is empty, or if a size is not positive.
  static LpTree from_subspace_sizes(const std::vector<Index>& sizes) {
    std::vector<Node> nodes{{0, 0}};
    for (const Index size : sizes) {
      detail::check_argument(size > 0 && size <= max_dimensions,
                             "LpTree::from_subspace_sizes: size = ", size, " must be from 1 to ",
                             max_dimensions);
      if (size > 1 && sizes.size() > 1) nodes.push_back({nodes.front().row_count, size});
      nodes.front().row_count += size;
    }
    return LpTree(std::move(nodes));
  }

  static constexpr Index max_dimensions = 8192;

  Index dimensions() const { return nodes_.front().row_count; }
  Index get_node_count() const { return std::ssize(nodes_); }
  /// In depth-first order, with the root first.
  const std::vector<Node>& get_nodes() const& { return nodes_; }
  std::vector<Node> get_nodes() const&& { return nodes_; }

  // The vertices are the nodes, followed by the leaves in row order. A parent precedes its
  // children.

  Index get_vertex_count() const { return get_node_count() + dimensions(); }
  const std::vector<Index>& get_children(Index node) const { return children_[node]; }
  /// −1 for the root.
  Index get_parent(Index vertex) const { return parents_[vertex]; }
  Index get_row_count(Index vertex) const {
    return vertex < get_node_count() ? nodes_[vertex].row_count : 1;
  }
  double get_exponent(Index node) const { return nodes_[node].p; }

  /// Returns log S(1), where S(r) = S(1) rⁿ⁻¹ is the derivative of the volume within which the
  /// root's value is at most r.
  double compute_log_surface() const {
    double sum = static_cast<double>(dimensions()) * std::numbers::ln2;
    for (Index node = 0; node < get_node_count(); ++node) {
      const double p = get_exponent(node);
      sum += std::log(p) - detail::log_gamma(static_cast<double>(get_row_count(node)) / p);
      for (const Index child : get_children(node))
        sum += detail::log_gamma(static_cast<double>(get_row_count(child)) / p) - std::log(p);
    }
    return sum;
  }

private:
  void link_vertices() {
    children_.resize(nodes_.size());
    parents_.assign(static_cast<std::size_t>(get_vertex_count()), -1);
    const auto get_end = [&](Index node) {
      return nodes_[node].first_row + nodes_[node].row_count;
    };
    const auto link = [&](Index parent, Index child) {
      parents_[child] = parent;
      children_[parent].push_back(child);
    };
    Index next = 1;
    for (Index row = 0, parent = 0; row < dimensions(); ++row) {
      while (get_end(parent) <= row) parent = parents_[parent];
      for (; next < get_node_count() && nodes_[next].first_row == row; parent = next++) {
        detail::check_argument(get_end(next) <= get_end(parent) &&
                                   get_row_count(next) < get_row_count(parent) &&
                                   get_row_count(next) > 1,
                               "LpTree: the node of rows ", row, " to ", get_end(next) - 1,
                               " must have at least 2 rows, and lie strictly within that of rows ",
                               nodes_[parent].first_row, " to ", get_end(parent) - 1);
        link(parent, next);
      }
      link(parent, get_node_count() + row);
    }
    detail::check_argument(next == get_node_count(),
                           "LpTree: one node must cover the rows of all others");
  }

  std::vector<Node> nodes_;
  std::vector<std::vector<Index>> children_;
  std::vector<Index> parents_;
};

namespace detail {

/// Evaluates an LpTree on one batch of samples, in the log domain, so that no power overflows. Each
/// thread needs its own.
template <RealBatch B>
class LpTreeEvaluator {
public:
  /// Stands for log 0. It is finite, so that differences of logarithms are not NaN.
  static constexpr double log_zero = -1e5;

  /// Refers to `tree`.
  explicit LpTreeEvaluator(const LpTree& tree)
      : tree_(tree), log_values_(static_cast<std::size_t>(tree.get_vertex_count())),
        weights_(log_values_.size()) {}

  B& get_log_value(Index vertex) { return log_values_[vertex]; }

  /// After `evaluate_node(parent)`, (value / the parent's value)ᵖ, which is ∂ log parent / ∂ log
  /// value. After `propagate_weights`, ∂ log root / ∂ log value.
  const B& get_weight(Index vertex) const { return weights_[vertex]; }

  template <class TileType>
  NISICA_INLINE void load_leaves(TileType tile, Index sample_index) {
    for (Index row = 0; row < tile.rows(); ++row) {
      log_values_[tree_.get_node_count() + row] =
          at_least(log(abs(tile.load(row, sample_index))), log_zero);
    }
  }

  /// Computes a node's value from its children's.
  NISICA_INLINE void evaluate_node(Index node) {
    const std::vector<Index>& children = tree_.get_children(node);
    const double p = tree_.get_exponent(node);
    B maximum = log_zero;
    for (const Index child : children) maximum = at_least(maximum, log_values_[child]);
    B sum = 0;
    for (const Index child : children) {
      weights_[child] = exp(p * (log_values_[child] - maximum));
      sum += weights_[child];
    }
    const B inverse_sum = 1 / sum;
    for (const Index child : children) weights_[child] *= inverse_sum;
    log_values_[node] = maximum + log(sum) * (1 / p);
  }

  /// Computes all nodes from the leaves, and returns the logarithm of the root's value.
  NISICA_INLINE B evaluate_nodes() {
    for (Index node = tree_.get_node_count() - 1; node >= 0; --node) evaluate_node(node);
    return log_values_.front();
  }

  NISICA_INLINE void propagate_weights() {
    weights_.front() = 1;
    for (Index vertex = 1; vertex < tree_.get_vertex_count(); ++vertex)
      weights_[vertex] *= weights_[tree_.get_parent(vertex)];
  }

private:
  const LpTree& tree_;
  std::vector<B> log_values_;
  std::vector<B> weights_;
};

/// Calls `function(evaluator, tile, sample_index, first)` for each batch of samples, once its
/// leaves are loaded. `first` is the index of the tile's first sample.
template <class Function>
void map_tree_batches(const ExecutionContext& context, const LpTree& tree,
                      const AnySource<double>& source, Index cost, const Function& function) {
  check_row_count(context.get_function_name(), tree.dimensions(), source.rows(), source.cols());
  map_tiles(context, source.get_tiles(), cost * tree.get_vertex_count(), [&] {
    return [&](Tile<double> tile, Index first) {
      const auto kernel = [&]<class Target>(Tile<double, Target> y) NISICA_INLINE_CALLS {
        LpTreeEvaluator<Batch<double, Target>> evaluator(tree);
        for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
          evaluator.load_leaves(y, sample_index);
          function(evaluator, y, sample_index, first);
        }
      };
      dispatch_tiles(kernel, tile);
    };
  });
}

/// The root's value for each sample. Throws InvalidInput for another row count or a non-finite
/// value.
template <std::same_as<double> S>
Vector<double> compute_nested_norms(const ExecutionContext& context, const LpTree& tree,
                                    const AnySource<S>& source) {
  Vector<double> norms(round_up(source.cols(), max_batch_size));
  map_tree_batches(context, tree, source, 60,
                   [&](auto& evaluator, auto /*tile*/, Index sample_index, Index first) {
                     const auto log_norm = evaluator.evaluate_nodes();
                     select(log_norm < evaluator.log_zero / 2, 0.0, exp(log_norm))
                         .store(&norms(first + sample_index));
                   });
  norms.conservativeResize(source.cols());
  if (!are_all_finite(norms)) check_finite_source(context, source);
  return norms;
}

NISICA_PRECOMPILE_COMMON(compute_nested_norms<double>);

} // namespace detail
} // namespace nisica
