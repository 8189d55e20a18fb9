// Exact nearest neighbors, from a k-d tree whose leaves are scanned with SIMD.
#pragma once

#include <nisica/core/linkage.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/parallel/execution_context.hpp>
#include <nisica/simd/batch.hpp>
#include <nisica/simd/dispatch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A balanced tree. A node is a range of leaves, which it splits at the middle one, along the axis
/// of the widest spread. Points have a position in the order of the leaves.
class KdTree {
public:
  /// A scan of this many points takes about as long as the mispredicted branches that reach them.
  static constexpr Index leaf_size = 64;

  struct Neighbor {
    double squared_distance;
    Index position;
  };

  /// The state of one thread's search.
  struct Query {
    Vector<double> point;
    /// Along each axis, the squared distance from `point` to the current node's cell.
    Vector<double> squared_offsets;
    /// The nearest points so far, in ascending order of distance.
    std::vector<Neighbor> neighbors;
  };

  /// `points` is count x dimensions, and must be finite.
  NISICA_LAZY KdTree(const ExecutionContext& context, const Matrix<double>& points)
      : dimension_count_(points.cols()), leaf_count_(ceil_divide(points.rows(), leaf_size)),
        splits_(leaf_count_), entries_(points.rows()),
        leaves_(leaf_size, leaf_count_ * dimension_count_) {
    for (Index i = 0; i < points.rows(); ++i) entries_[i].index = i;
    for (std::vector<Range> nodes{{0, leaf_count_}}; !nodes.empty();) {
      context.for_each(std::ssize(nodes), [&](Index i) {
        nodes[i].size() == 1 ? fill_leaf(points, nodes[i].first) : split_node(points, nodes[i]);
      });
      std::vector<Range> children;
      for (const Range node : nodes) {
        if (node.size() == 1) continue;
        children.push_back({node.first, get_middle(node)});
        children.push_back({get_middle(node), node.last});
      }
      nodes = std::move(children);
    }
  }

  /// Returns the row of `points` that is at `position`.
  Index get_index(Index position) const { return entries_[position].index; }

  NISICA_LAZY Query make_query(Index neighbor_count) const {
    return {Vector<double>(dimension_count_), make_constant_vector<double>(dimension_count_, 0),
            std::vector<Neighbor>(neighbor_count)};
  }

  /// Sets `query.neighbors` for the point at `position`. The first is that point, or a duplicate.
  NISICA_LAZY void find_neighbors(Index position, Query& query) const {
    for (Index axis = 0; axis < dimension_count_; ++axis)
      query.point(axis) = get_leaf(position / leaf_size)[axis * leaf_size + position % leaf_size];
    for (Neighbor& neighbor : query.neighbors) neighbor.squared_distance = infinity;
    search_node({0, leaf_count_}, 0, query);
  }

private:
  struct Split {
    Index axis;
    double value;
  };

  struct Entry {
    double sort_key;
    Index index;
  };

  static Index get_middle(Range node) { return node.first + node.size() / 2; }

  const double* get_leaf(Index leaf) const {
    return leaves_.data() + leaf * leaf_size * dimension_count_;
  }

  NISICA_LAZY void split_node(const Matrix<double>& points, Range node) {
    Entry* const first = entries_.data() + node.first * leaf_size;
    Entry* const last = entries_.data() + std::min(node.last * leaf_size, points.rows());
    // An evenly spaced subsample suffices, since the choice of the axis affects only the speed.
    const Index step = ceil_divide(last - first, leaf_size);
    Index widest_axis = 0;
    double max_spread = 0;
    for (Index axis = 0; axis < dimension_count_; ++axis) {
      double spread = 0;
      for (Index i = step; i < last - first; i += step)
        spread += std::abs(points(first[i].index, axis) - points(first[i - step].index, axis));
      if (spread > max_spread) widest_axis = axis;
      max_spread = std::max(max_spread, spread);
    }
    for (Entry* entry = first; entry != last; ++entry)
      entry->sort_key = points(entry->index, widest_axis);
    Entry* const middle = entries_.data() + get_middle(node) * leaf_size;
    std::nth_element(first, middle, last,
                     [](const Entry& a, const Entry& b) { return a.sort_key < b.sort_key; });
    splits_[get_middle(node)] = {widest_axis, middle->sort_key};
  }

  /// Pads the last leaf with points at infinity.
  NISICA_LAZY void fill_leaf(const Matrix<double>& points, Index leaf) {
    for (Index axis = 0; axis < dimension_count_; ++axis) {
      for (Index i = 0, position = leaf * leaf_size; i < leaf_size; ++i, ++position) {
        leaves_(i, leaf * dimension_count_ + axis) =
            position < points.rows() ? points(get_index(position), axis) : infinity;
      }
    }
  }

  /// `squared_bound` is the squared distance to the cell of `node`, which is updated incrementally
  /// (Arya and Mount, Data Compression Conference, 1993).
  NISICA_LAZY void search_node(Range node, double squared_bound, Query& query) const {
    if (node.size() == 1) return scan_leaf(node.first, query);
    const auto [axis, value] = splits_[get_middle(node)];
    const double offset = query.point(axis) - value;
    const Range lower{node.first, get_middle(node)};
    const Range upper{get_middle(node), node.last};
    search_node(offset < 0 ? lower : upper, squared_bound, query);
    const double previous = query.squared_offsets(axis);
    squared_bound += offset * offset - previous;
    if (squared_bound >= query.neighbors.back().squared_distance) return;
    query.squared_offsets(axis) = offset * offset;
    search_node(offset < 0 ? upper : lower, squared_bound, query);
    query.squared_offsets(axis) = previous;
  }

  NISICA_LAZY void scan_leaf(Index leaf, Query& query) const {
    const double* const values = get_leaf(leaf);
    const double* const point = query.point.data();
    Neighbor* const nearest = query.neighbors.data();
    Neighbor* const farthest = &query.neighbors.back();
    dispatch_simd(instruction_set_, [&]<class Target>(Target /*target*/) {
      using B = Batch<double, Target>;
      constexpr int batch_count = 8; // independent sums, which hide the latency of each addition
      for (Index first = 0; first < leaf_size; first += batch_count * B::size) {
        std::array<B, batch_count> sums;
#pragma GCC unroll 8
        for (B& sum : sums) sum = 0;
        for (Index axis = 0; axis < dimension_count_; ++axis) {
          const B coordinate = point[axis];
#pragma GCC unroll 8
          for (Index i = 0; i < batch_count; ++i) {
            const B offset = B::load(values + axis * leaf_size + first + i * B::size) - coordinate;
            sums[i] = offset.multiply_add(offset, sums[i]);
          }
        }
        B minimum = sums[0];
#pragma GCC unroll 8
        for (const B& sum : sums) minimum = at_most(minimum, sum);
        if (!is_any_lane_set(minimum < farthest->squared_distance)) continue;
        std::array<double, std::size_t{batch_count} * B::size> distances;
#pragma GCC unroll 8
        for (Index i = 0; i < batch_count; ++i) sums[i].store(distances.data() + i * B::size);
        for (Index i = 0; i < std::ssize(distances); ++i) {
          if (distances[i] >= farthest->squared_distance) continue;
          Neighbor* slot = farthest;
          for (; slot != nearest && slot[-1].squared_distance > distances[i]; --slot)
            *slot = slot[-1];
          *slot = {distances[i], leaf * leaf_size + first + i};
        }
      }
    });
  }

  Index dimension_count_;
  Index leaf_count_;
  InstructionSet instruction_set_ = get_active_instruction_set();
  /// Indexed by each node's middle leaf.
  std::vector<Split> splits_;
  std::vector<Entry> entries_;
  /// One column per leaf and axis.
  Matrix<double> leaves_;
};

} // namespace nisica::detail
