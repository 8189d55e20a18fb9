// The definitions for ica/search/row_order.hpp.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/ica/search/row_order.hpp>
#include <nisica/linalg/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

/// N times the covariance of the moduli of the rows of `outputs` (n × N).
template <ParameterScalar S>
Matrix<RealOf<S>> compute_modulus_covariance(const Matrix<S>& outputs) {
  Matrix<RealOf<S>> moduli = outputs.cwiseAbs();
  moduli = center_rows(std::move(moduli));
  return compute_gram(moduli);
}

/// Rows in the order in which a group takes them, and each one's mean covariance with those before.
struct GrownGroup {
  std::vector<Index> rows;
  std::vector<double> affinities;

  /// The fall in affinity after `size` rows, which is large if they form a whole subspace.
  double compute_gap(Index size) const {
    if (size == 1) return -infinity; // single rows are those that no group takes
    return affinities[size - 1] - (size < std::ssize(rows) ? affinities[size] : 0);
  }
};

/// Starts from the pair of largest covariance, and repeatedly adds the row of largest total
/// covariance with the members, up to `size` rows. The diagonal of `covariance` must be −∞.
template <RealScalar T>
GrownGroup grow_group(const Matrix<T>& covariance, Index size) {
  GrownGroup group;
  Vector<T> totals = covariance.rowwise().maxCoeff();
  for (Index count = 0; count < std::min(size, covariance.rows()); ++count) {
    Index row = 0;
    group.affinities.push_back(totals.maxCoeff(&row) /
                               static_cast<double>(std::max<Index>(count, 1)));
    group.rows.push_back(row);
    if (count == 0) totals.setZero();
    totals += covariance.col(row);
  }
  return group;
}

/// Each group is grown greedily, and takes the remaining size that fits it best.
template <ParameterScalar S>
std::vector<Index> group_rows_by_energy(const Matrix<S>& outputs, const std::vector<Index>& sizes) {
  Matrix<RealOf<S>> covariance = compute_modulus_covariance(outputs);
  covariance.diagonal().setConstant(-infinity);

  struct Slot {
    Index first_row;
    Index size;
  };
  std::vector<Slot> slots;
  for (Index first_row = 0; const Index size : sizes) {
    slots.push_back({first_row, size});
    first_row += size;
  }
  std::vector<Index> free_rows = list_indices(outputs.rows());
  std::vector<Index> order = free_rows;
  while (!slots.empty()) {
    const GrownGroup group = grow_group(
        select_rows(select_columns(covariance, free_rows), free_rows), std::ranges::max(sizes) + 1);
    const auto best = std::ranges::max_element(
        slots, {}, [&](const Slot& slot) { return group.compute_gap(slot.size); });
    for (Index member = 0; member < best->size; ++member)
      order[best->first_row + member] = std::exchange(free_rows[group.rows[member]], -1);
    std::erase(free_rows, -1);
    slots.erase(best);
  }
  return order;
}

/// Maximizing Σ coupling(i, j) affinity(order[i], order[j]) over i ≠ j is a quadratic assignment
/// problem. It is solved by simulated annealing on swaps of two rows, each of which costs O(n).
template <ParameterScalar S>
std::vector<Index> arrange_coupled_rows(const Matrix<S>& outputs, std::vector<Index> order,
                                        Matrix<double> coupling, std::int64_t seed) {
  const Index n = coupling.rows();
  if (n < 3) return order;
  Matrix<RealOf<S>> affinity = compute_modulus_covariance(select_rows(outputs, order));
  for (Index i = 0; i < n; ++i) coupling(i, i) = affinity(i, i) = 0;
  const Matrix<RealOf<S>>& weights = coupling;
  const auto compute_gain = [&](Index a, Index b) {
    return (weights.col(a) - weights.col(b)).dot(affinity.col(b) - affinity.col(a)) +
           2 * weights(a, b) * affinity(a, b);
  };
  Random random(seed);
  // The temperature falls geometrically from 2 to 1/20 of a random swap's mean effect.
  double temperature = 0;
  for (Index a = 0; a < n; ++a)
    temperature += 2 * std::abs(compute_gain(a, (a + n / 2) % n)) / static_cast<double>(n);
  const Index step_count = std::clamp<Index>(200 * n * n, 50'000, 5'000'000);
  const double cooling = std::pow(1.0 / 40, 1 / static_cast<double>(step_count));
  for (Index step = 0; step < step_count; ++step, temperature *= cooling) {
    const Index a = random.below(n);
    const Index b = (a + 1 + random.below(n - 1)) % n;
    if (compute_gain(a, b) <= temperature * std::log(random.uniform())) continue;
    std::swap(order[a], order[b]);
    affinity.col(a).swap(affinity.col(b));
    affinity.row(a).swap(affinity.row(b));
  }
  return order;
}

NISICA_PRECOMPILE(group_rows_by_energy);
NISICA_PRECOMPILE(arrange_coupled_rows);

} // namespace nisica::detail
