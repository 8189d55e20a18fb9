// Initial partitions of a subsample, and a robust ellipsoid for each part.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/density/channel_shapes.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/cholesky.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace nisica::detail {

/// The size of the subsample that initializes `component_count` components in n dimensions.
constexpr Index get_initial_sample_count(Index n, Index component_count) {
  return std::max<Index>(4000, component_count * (2 * n + 30));
}

/// A mean and a whitening matrix that exist for any samples, and that no outlier dominates.
template <RealScalar T>
struct RobustEllipsoid {
  Vector<T> mean;
  Matrix<T> whitening;

  RobustEllipsoid(const Matrix<T>& x, const Vector<T>& fallback_scales) {
    const Index n = x.rows();
    const RobustScales<T> robust(x, fallback_scales);
    Matrix<T> z = robust.standardize(x);
    // Huber's weights limit each sample's squared norm to about twice the typical one.
    Vector<T> weights(z.cols());
    mean = Vector<T>::Zero(n);
    for (Index j = 0; j < z.cols(); ++j) {
      weights(j) = std::min<T>(1, static_cast<T>(4 * n) / z.col(j).squaredNorm());
      mean += weights(j) * z.col(j);
    }
    const T total_weight = weights.sum() + 1; // one pseudo-sample of identity scatter
    mean *= 1 / total_weight;
    for (Index j = 0; j < z.cols(); ++j) z.col(j) = std::sqrt(weights(j)) * (z.col(j) - mean);
    Matrix<T> inverse_scales = Matrix<T>::Zero(n, n);
    for (Index i = 0; i < n; ++i) {
      inverse_scales(i, i) = std::sqrt(total_weight) / robust.scales(i);
      mean(i) = robust.centers(i) + robust.scales(i) * mean(i);
    }
    whitening = solve_lower_triangular(
        compute_cholesky_factor(add_to_diagonal(compute_gram(z), 1)).value(), inverse_scales);
  }

  Matrix<T> whiten(Matrix<T> x) const {
    for (Index j = 0; j < x.cols(); ++j) x.col(j) -= mean;
    return multiply_matrices(whitening, x);
  }
};

/// The sample indices of each component.
using Clusters = std::vector<std::vector<Index>>;

/// Assigns each column z of `points` to the row c of `centers` that maximizes `score(k, c · z)`.
template <RealScalar T, class Score>
Clusters assign_to_centers(const ExecutionContext& context, const Matrix<T>& centers,
                           const Matrix<T>& points, const Score& score) {
  constexpr Index block_size = 256;
  std::vector<Index> labels(static_cast<std::size_t>(points.cols()));
  context.for_each(ceil_divide(points.cols(), block_size), [&](Index block) {
    const Index first = block * block_size;
    const Matrix<T> products = multiply_matrices<T>(
        centers, points.middleCols(first, std::min(block_size, points.cols() - first)));
    for (Index j = 0; j < products.cols(); ++j) {
      Index& label = labels.data()[first + j];
      for (Index k = 1; k < centers.rows(); ++k) {
        if (score(k, products(k, j)) > score(label, products(label, j))) label = k;
      }
    }
  });
  Clusters clusters(static_cast<std::size_t>(centers.rows()));
  for (Index j = 0; const Index label : labels) clusters.data()[label].push_back(j++);
  return clusters;
}

/// Returns `count` columns of `points` as rows, by greedy k-means++ (Arthur and Vassilvitskii 2007)
/// on a random subset. Distances enter unsquared, which favors outliers less.
template <RealScalar T>
Matrix<T> select_seeds(const Matrix<T>& points, Index count, Random& random) {
  constexpr Index candidate_count = 8;
  Matrix<T> subset(points.rows(), std::min(points.cols(), 1000 + 10 * count));
  const std::vector<Index> order = random.permutation(points.cols());
  for (Index j = 0; j < subset.cols(); ++j) subset.col(j) = points.col(order.data()[j]);
  Matrix<T> seeds(count, points.rows());
  Vector<T> distances = Vector<T>::Constant(subset.cols(), infinity);
  for (Index k = 0; k < count; ++k) {
    Vector<T> best_distances;
    for (Index trial = 0; trial < (k == 0 ? 1 : candidate_count); ++trial) {
      Index candidate = 0;
      T remainder = k == 0 ? 0 : random.uniform() * distances.sum();
      while (candidate + 1 < subset.cols() && (remainder -= distances(candidate)) > 0) ++candidate;
      Vector<T> new_distances = distances;
      for (Index j = 0; j < subset.cols(); ++j)
        new_distances(j) = std::min(distances(j), (subset.col(j) - subset.col(candidate)).norm());
      if (trial > 0 && new_distances.sum() >= best_distances.sum()) continue;
      best_distances = std::move(new_distances);
      for (Index i = 0; i < seeds.cols(); ++i) seeds(k, i) = subset(i, candidate);
    }
    distances = std::move(best_distances);
  }
  return seeds;
}

/// k-means on the columns of `points`, which separates components that differ in their means.
template <RealScalar T>
Clusters run_k_means(const ExecutionContext& context, const Matrix<T>& points, Index count,
                     Random& random) {
  constexpr int max_iterations = 20;
  Clusters previous;
  Matrix<T> centers = select_seeds(points, count, random);
  for (int iteration = 1;; ++iteration) {
    Vector<T> offsets(count);
    for (Index k = 0; k < count; ++k) offsets(k) = centers.row(k).squaredNorm() / 2;
    Clusters clusters = assign_to_centers(context, centers, points,
                                          [&](Index k, T product) { return product - offsets(k); });
    if (iteration == max_iterations || clusters == previous) return clusters;
    for (Index k = 0; k < count; ++k) {
      const std::vector<Index>& members = clusters.data()[k];
      Vector<T> sum = Vector<T>::Zero(points.rows());
      for (const Index j : members) sum += points.col(j);
      for (Index i = 0; !members.empty() && i < points.rows(); ++i)
        centers(k, i) = sum(i) / static_cast<T>(members.size());
    }
    previous = std::move(clusters);
  }
}

/// Assigns each whitened sample to the nearest of `count` lines through random samples. This
/// separates components that differ in their scatter matrices, as those of image patches do.
template <RealScalar T>
Clusters cluster_by_orientation(const ExecutionContext& context, const Matrix<T>& x,
                                const RobustScales<T>& robust, Index count, Random& random) {
  const Matrix<T> points = RobustEllipsoid<T>(x, robust.scales).whiten(x);
  const std::vector<Index> order = random.permutation(points.cols());
  Matrix<T> directions(count, x.rows());
  for (Index k = 0; k < count; ++k) {
    const Vector<T> direction = points.col(order.data()[k % points.cols()]).normalized();
    for (Index i = 0; i < x.rows(); ++i) directions(k, i) = direction(i);
  }
  return assign_to_centers(context, directions, points,
                           [](Index /*k*/, T product) { return std::abs(product); });
}

} // namespace nisica::detail
