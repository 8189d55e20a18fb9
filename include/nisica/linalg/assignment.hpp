// The linear assignment problem.
#pragma once

#include <nisica/core/matrix.hpp>

#include <algorithm>
#include <vector>

namespace nisica::detail {

/// Returns the column of each row in the one-to-one assignment that maximizes the sum of `weights`
/// (m × n, finite, with m ≤ n). The Hungarian method, by shortest augmenting paths, in O(m² n)
/// (Jonker and Volgenant, Computing 38, 1987).
inline std::vector<Index> solve_assignment(const Matrix<double>& weights) {
  const Index root = weights.cols(); // a virtual column, where each augmenting path starts
  std::vector<double> row_potential(weights.rows());
  std::vector<double> column_potential(root + 1);
  std::vector<Index> assigned_row(root + 1, -1);
  for (Index row = 0; row < weights.rows(); ++row) {
    std::vector<double> slack(root + 1, infinity);
    std::vector<Index> predecessor(root + 1);
    std::vector<bool> is_visited(root + 1);
    Index column = root;
    for (assigned_row[root] = row; assigned_row[column] >= 0;) {
      is_visited[column] = true;
      const Index i = assigned_row[column];
      Index nearest = -1;
      for (Index j = 0; j < root; ++j) {
        if (is_visited[j]) continue;
        const double reduced_cost = -weights(i, j) - row_potential[i] - column_potential[j];
        if (reduced_cost < slack[j]) predecessor[j] = column;
        slack[j] = std::min(slack[j], reduced_cost);
        if (nearest < 0 || slack[j] < slack[nearest]) nearest = j;
      }
      const double min_slack = slack[nearest];
      for (Index j = 0; j <= root; ++j) {
        if (is_visited[j]) row_potential[assigned_row[j]] += min_slack;
        (is_visited[j] ? column_potential[j] : slack[j]) -= min_slack;
      }
      column = nearest;
    }
    for (; column != root; column = predecessor[column])
      assigned_row[column] = assigned_row[predecessor[column]];
  }
  std::vector<Index> columns(weights.rows());
  for (Index j = 0; j < root; ++j) {
    if (assigned_row[j] >= 0) columns[assigned_row[j]] = j;
  }
  return columns;
}

} // namespace nisica::detail
