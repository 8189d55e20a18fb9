// The tangents of the outputs' negentropies, as a loss.
#pragma once

#include <nisica/ica/contrast/concepts.hpp>
#include <nisica/statistics/negentropy.hpp>

#include <span>
#include <vector>

namespace nisica::detail {

/// Overwrites row `row` of `y` with its score, and adds to `sums`.
template <DataScalar T, class S = DoublePrecision<T>>
void evaluate_tangent_row(Tile<T> y, Index row, RowSums& sums,
                          const NegentropyTangent<S>& tangent) {
  const NegentropySums<S> row_sums = evaluate_negentropy_row(y, row, tangent);
  const std::span<const double> terms(as_reals(row_sums.terms.data()),
                                      sizeof row_sums.terms / sizeof(double));
  sums.loss.data()[row] -= compute_dot_product(terms, as_reals(tangent.coefficients.data()));
  sums.slope.data()[row] += row_sums.slope;
  sums.conjugate_slope.data()[row] += row_sums.conjugate_slope;
  if (sums.statistics.size() > 0) add_multiple(get_column(sums.statistics, row), 1, terms.data());
}

/// A pass with this loss also gathers the statistics that give the tangents at its own outputs.
template <ParameterScalar S>
struct NegentropyLoss {
  static constexpr bool has_slope = true;
  static constexpr Index statistic_count = sizeof(TermValues<S>) / sizeof(double);

  std::vector<NegentropyTangent<S>> tangents;

  explicit NegentropyLoss(Index row_count) : tangents(static_cast<std::size_t>(row_count)) {}

  /// `statistics` has statistic_count rows, and a column for each output.
  void update(const Matrix<double>& statistics) {
    for (Index row = 0; row < statistics.cols(); ++row) {
      tangents[row] = NegentropyTangent<S>(
          std::span{reinterpret_cast<const S*>(get_column(statistics, row).data()),
                    negentropy_terms<S>.size()});
    }
  }

  Vector<double> get_negentropies() const {
    return make_vector(std::ssize(tangents), [&](Index row) { return tangents[row].negentropy; });
  }

  template <Wanted, DataScalar T>
  void evaluate(Tile<T> y, RowSums& sums) const {
    for (Index row = 0; row < y.rows(); ++row) evaluate_tangent_row(y, row, sums, tangents[row]);
  }
};

} // namespace nisica::detail
