// A mixture of Gaussian scale mixtures, as a tree in which each inner node approximates the sum of
// its leaves (after Parameswaran, Deledalle, Denis and Nguyen 2019).
#pragma once

#include <nisica/density/mixture_initialization.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/restoration/scale_mixture_term.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

/// A term in the basis where both its scatter matrix and the noise's covariance are diagonal, the
/// latter with entries of 1. The coordinates of x are analysis · x − offsets.
struct TreeNode {
  /// Both are n x n and row-major. Only a leaf has `synthesis`, the inverse of `analysis`.
  AlignedArray<float> analysis;
  AlignedArray<float> synthesis;
  AlignedArray<float> offsets;
  /// The diagonal of the scatter matrix, padded with zeros to whole batches.
  AlignedArray<float> variances;
  ScaleDistribution scales;
  /// Empty for a leaf.
  std::vector<Index> children;
};

template <std::same_as<double> S>
class TreeBuilder {
public:
  /// `noise_factor` is the Cholesky factor of the noise's covariance, which the `symmetries` must
  /// preserve. The density is the average of the terms over those and the identity.
  TreeBuilder(const ExecutionContext& context, const std::vector<ScaleMixtureTerm>& terms,
              const Symmetries& symmetries, const Matrix<S>& noise_factor)
      : context_(context), n_(noise_factor.rows()), noise_factor_(noise_factor),
        whitening_(solve_lower_triangular(noise_factor, make_identity<S>(n_))) {
    const Index variant_count = std::ssize(symmetries) + 1;
    std::vector<Matrix<S>> rotations; // orthogonal, in the noise's white coordinates
    rotations.reserve(symmetries.size());
    for (const Matrix<S>& symmetry : symmetries)
      rotations.push_back(multiply_matrices(multiply_matrices(whitening_, symmetry), noise_factor));
    nodes_.resize(terms.size() * static_cast<std::size_t>(variant_count));
    leaves_.resize(nodes_.size());
    features_.resize(n_ * (n_ + 1) / 2, std::ssize(nodes_));
    context.for_each(std::ssize(terms), [&](Index k) {
      const ScaleMixtureTerm& term = terms.data()[k];
      const Matrix<S> mean = multiply_matrices<S>(whitening_, term.mean);
      const auto [values, vectors] =
          decompose_hermitian(apply_congruence(whitening_, term.scatter));
      set_leaf(k * variant_count, mean, values, vectors, term.scales);
      for (Index index = k * variant_count; const Matrix<S>& rotation : rotations) {
        set_leaf(++index, multiply_matrices(rotation, mean), values,
                 multiply_matrices(rotation, vectors), term.scales);
      }
    });
  }

  /// Returns the leaves, and then the inner nodes. The last is the root, which has only children.
  std::vector<TreeNode> build() && {
    const Index leaf_count = std::ssize(nodes_);
    add_subtree(list_indices(leaf_count));
    context_.for_each(std::ssize(members_) - 1, [&](Index i) {
      merge_leaves(members_.data()[i], nodes_.data()[leaf_count + i]);
    });
    return std::move(nodes_);
  }

private:
  /// Searching a tree of K leaves evaluates about b log K / log b nodes per path. A smaller b than
  /// this saves little, and misses more of the best leaves.
  static constexpr Index branch_count = 6;

  /// In the noise's white coordinates.
  struct Leaf {
    Matrix<S> mean;
    Matrix<S> scatter;
  };

  void set_basis(TreeNode& node, const Matrix<S>& mean, const Vector<double>& values,
                 const Matrix<S>& vectors) const {
    const Matrix<S> transposed = transpose_matrix(vectors);
    node.analysis = pack_rows(multiply_matrices(transposed, whitening_));
    node.offsets = pack_rows(multiply_matrices(transposed, mean));
    node.variances = AlignedArray<float>(round_up(n_, max_batch_size), 0);
    for (Index i = 0; i < n_; ++i) node.variances[i] = static_cast<float>(std::max(values(i), 0.0));
  }

  static AlignedArray<float> pack_rows(const Matrix<S>& matrix) {
    AlignedArray<float> packed(matrix.size());
    for (Index i = 0; i < matrix.rows(); ++i) {
      for (Index j = 0; j < matrix.cols(); ++j)
        packed[i * matrix.cols() + j] = static_cast<float>(matrix(i, j));
    }
    return packed;
  }

  void set_leaf(Index index, const Matrix<S>& mean, const Vector<double>& values,
                const Matrix<S>& vectors, const ScaleDistribution& scales) {
    TreeNode& node = nodes_.data()[index];
    set_basis(node, mean, values, vectors);
    node.synthesis = pack_rows(multiply_matrices(noise_factor_, vectors));
    node.scales = scales;
    const Vector<double> deviations = compute_square_roots(values);
    leaves_.data()[index] = {mean, compute_gram(scale_columns(vectors, deviations))};
    // Leaves are similar if the square roots of their scatter matrices are nearly proportional.
    const Matrix<S> root = compute_gram(scale_columns(vectors, compute_square_roots(deviations)));
    const double factor = 1 / root.norm();
    S* feature = &features_(0, index);
    for (Index j = 0; j < n_; ++j) {
      for (Index i = j; i < n_; ++i)
        *feature++ = factor * root(i, j) * (i == j ? std::sqrt(0.5) : 1);
    }
  }

  /// Appends the inner nodes above the leaves `members`, and returns the index of the top one.
  Index add_subtree(const std::vector<Index>& members) { // NOLINT(misc-no-recursion)
    std::vector<Index> children = members;
    const Index count = std::ssize(members);
    if (count > 2 * branch_count) { // otherwise another level would save nothing
      Random random(0, std::ssize(nodes_));
      const Clusters clusters = run_k_means(context_, select_columns(features_, members),
                                            std::min(branch_count, count / 4), random);
      children.clear();
      for (std::vector<Index> cluster : clusters) {
        for (Index& index : cluster) index = members.data()[index];
        if (cluster.size() <= 1 || std::ssize(cluster) == count) {
          children.insert(children.end(), cluster.begin(), cluster.end());
        } else {
          children.push_back(add_subtree(cluster));
        }
      }
    }
    members_.push_back(members);
    nodes_.emplace_back().children = std::move(children);
    return std::ssize(nodes_) - 1;
  }

  /// Averages the leaves' shapes, which are their second moments divided by the trace. The traces
  /// become factors of the scales, whose distributions are pooled.
  void merge_leaves(const std::vector<Index>& members, TreeNode& node) const {
    const auto get_weight = [&](Index k) { return nodes_.data()[k].scales.compute_total_weight(); };
    double total_weight = 0;
    for (const Index k : members) total_weight += get_weight(k);
    Matrix<S> mean = make_zero_matrix<S>(n_, 1);
    for (const Index k : members)
      mean = add_scaled(std::move(mean), get_weight(k) / total_weight, leaves_.data()[k].mean);
    Matrix<S> shape = make_zero_matrix<S>(n_, n_);
    ScaleDistribution pooled;
    for (const Index k : members) {
      const Leaf& leaf = leaves_.data()[k];
      const Matrix<S> moments =
          add_scaled(compute_gram(add_scaled(leaf.mean, -1, mean)), 1, leaf.scatter);
      const double trace = compute_sum(get_real_diagonal(moments));
      shape = add_scaled(std::move(shape), get_weight(k) / total_weight / trace, moments);
      for (const auto [scale, weight] : nodes_.data()[k].scales.points)
        pooled.points.push_back({scale * trace, weight});
    }
    const auto [values, vectors] = decompose_hermitian(shape);
    set_basis(node, mean, values, vectors);
    node.scales = pooled.merge_into_bins();
  }

  const ExecutionContext& context_;
  Index n_;
  const Matrix<S>& noise_factor_;
  Matrix<S> whitening_;
  std::vector<TreeNode> nodes_;
  std::vector<Leaf> leaves_;
  Matrix<S> features_;
  /// The leaves below each inner node.
  std::vector<std::vector<Index>> members_;
};

} // namespace nisica::detail
