// Clusters the components of repeated fits, and measures how well each cluster is reproduced
// (Himberg, Hyvärinen and Esposito, "Validating the independent components of neuroimaging time
// series via clustering and visualization", NeuroImage 22, 2004).
//
// Their agglomerative clustering can give a subspace more clusters than it has dimensions, and so a
// singular model. Here each cluster takes exactly one component from each run.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/assignment.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The unmixing matrices of the runs, for the same white data: n x n, with rows of unit norm.
template <ParameterScalar S>
using Runs = std::vector<Matrix<S>>;

/// The magnitudes of the correlations between the outputs of `a` and those of `b`.
template <ParameterScalar S>
Matrix<double> compute_similarities(const Matrix<S>& a, const Matrix<S>& b) {
  return multiply_matrices<S>(a, b.adjoint()).cwiseAbs2().cwiseSqrt();
}

inline double sum_column_maxima(const Matrix<double>& similarities) {
  return compute_sum(make_vector(similarities.cols(), [&](Index j) {
    return measure_magnitudes(get_column(similarities, j)).maximum;
  }));
}

/// The index of the run whose components have the closest counterparts in the others.
template <ParameterScalar S>
Index find_medoid_run(const Runs<S>& runs) {
  Vector<double> totals = make_constant_vector(std::ssize(runs), 0);
  for (Index a = 0; a < totals.size(); ++a) {
    for (Index b = 0; b < a; ++b) {
      const Matrix<double> similarities = compute_similarities(runs[a], runs[b]);
      totals(a) += sum_column_maxima(transpose_matrix(similarities));
      totals(b) += sum_column_maxima(similarities);
    }
  }
  return find_max_index(totals);
}

/// Permutes each run's rows, and changes their signs or phases, so that row i of every run belongs
/// to cluster i. Returns the clusters' means, whose norms fall as their dispersion rises.
/// As in k-means, assignment and averaging alternate until no assignment changes.
template <ParameterScalar S>
Matrix<S> align_runs(Runs<S>& runs) {
  constexpr int max_round_count = 100;
  Matrix<S> means = runs[find_medoid_run(runs)];
  for (int round = 0; round < max_round_count; ++round) {
    Matrix<S> sums = Matrix<S>::Zero(means.rows(), means.cols());
    bool has_changed = round == 0;
    for (Matrix<S>& run : runs) {
      const std::vector<Index> assignment = solve_assignment(compute_similarities(means, run));
      const Matrix<S> previous = run;
      for (Index i = 0; i < run.rows(); ++i) {
        const S overlap = previous.row(assignment[i]).dot(means.row(i));
        run.row(i) = previous.row(assignment[i]);
        if (overlap != S{}) run.row(i) *= overlap / std::abs(overlap);
        has_changed = has_changed || assignment[i] != i;
      }
      sums += run;
    }
    means = scale_matrix(std::move(sums), 1 / static_cast<double>(runs.size()));
    if (!has_changed) break;
  }
  return means;
}

/// For each cluster of at least two aligned runs, the mean similarity between two of its members
/// minus the mean similarity between a member and a non-member.
template <ParameterScalar S>
Vector<double> compute_stability_indices(const Runs<S>& runs) {
  const Index n = runs.front().rows();
  const auto run_count = static_cast<double>(runs.size());
  const double within_weight = 1 / (run_count * (run_count - 1));
  const double between_weight =
      1 / (run_count * run_count * static_cast<double>(std::max<Index>(n - 1, 1)));
  Vector<double> indices = make_constant_vector(n, 0);
  for (const Matrix<S>& a : runs) {
    for (const Matrix<S>& b : runs) {
      const Matrix<double> similarities = compute_similarities(a, b);
      const double diagonal_weight = &a == &b ? 0 : within_weight;
      for (Index j = 0; j < n; ++j) {
        for (Index i = 0; i < n; ++i)
          indices(i) +=
              (i == j ? diagonal_weight : -between_weight) * std::min(similarities(i, j), 1.0);
      }
    }
  }
  return indices;
}

} // namespace nisica::detail
