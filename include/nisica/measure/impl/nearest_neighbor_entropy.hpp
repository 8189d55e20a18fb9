// The definitions for measure/nearest_neighbor_entropy.hpp.
#pragma once

#include <nisica/marginal/special.hpp>
#include <nisica/measure/kd_tree.hpp>
#include <nisica/measure/nearest_neighbor_entropy.hpp>
#include <nisica/parallel/execution_context.hpp>
#include <nisica/statistics/dequantize.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

namespace nisica {
namespace detail {

/// Returns the prefix of an error message about column `variable` of `input.variables`.
inline std::string describe_variable(const NeighborEntropyInput& input, Index variable) {
  const char* const part = variable % 2 == 0 ? "the real part of " : "the imaginary part of ";
  return std::string("NearestNeighborEntropy: ") + (input.variables_per_channel == 2 ? part : "") +
         "channel " + std::to_string(variable / input.variables_per_channel) + " (zero-based)";
}

/// Whitens `input.variables` in place, and returns log |det| of the inverse map. Gram-Schmidt
/// orthogonalization, done twice, avoids the covariance and its squared condition number. Throws
/// InvalidInput if a variable's residual is only rounding error.
NISICA_LAZY double whiten_variables(NeighborEntropyInput& input) {
  // Data computed by a few hundred operations has up to this many times the error of one rounding.
  constexpr double rounding_margin = 16;
  Matrix<double>& y = input.variables;
  const auto sample_count = static_cast<double>(y.rows());
  const auto compute_mean_product = [&](Index a, Index b) {
    return compute_dot_product(get_column(y, a), &y(0, b)) / sample_count;
  };
  Vector<double> rounding_errors(y.cols());
  double log_determinant = 0;
  for (Index j = 0; j < y.cols(); ++j) {
    const double scale =
        std::max(measure_magnitudes(get_column(y, j)).maximum, std::numeric_limits<double>::min());
    for (double& value : get_column(y, j)) value /= scale;
    double rounding_error = input.epsilon * std::sqrt(compute_mean_product(j, j));
    for (int pass = 0; pass < 2; ++pass) {
      const double mean = std::reduce(&y(0, j), &y(0, j) + y.rows()) / sample_count;
      for (double& value : get_column(y, j)) value -= mean;
      for (Index i = 0; i < j; ++i) {
        const double coefficient = compute_mean_product(i, j);
        add_multiple(get_column(y, j), -coefficient, &y(0, i));
        rounding_error = std::hypot(rounding_error, coefficient * rounding_errors(i));
      }
    }
    const double deviation = std::sqrt(compute_mean_product(j, j));
    check_argument(deviation > rounding_margin * rounding_error, describe_variable(input, j),
                   " is constant or a linear combination of earlier channels, so the covariance "
                   "is singular and there is no joint density; remove that channel");
    for (double& value : get_column(y, j)) value /= deviation;
    rounding_errors(j) = rounding_error / deviation;
    log_determinant += std::log(scale) + std::log(deviation);
  }
  return log_determinant;
}

/// The terms of the estimate, in the tree's order. With d variables, rₖ is the distance from a
/// sample to its k-th neighbor.
struct NeighborTerms {
  /// d log rₖ.
  Vector<double> log_volumes;
  /// d log(rₖ₊₁ / rₖ), by which the term grows if one of the k nearest neighbors is removed.
  Vector<double> increments;
  /// The positions of the k nearest neighbors of each sample.
  std::vector<Index> neighbors;
  /// Nonzero if r₁ = 0.
  std::vector<char> is_duplicate;
};

/// `points` is N x d, with N > k + 1. Throws InvalidInput if any rₖ is 0.
NISICA_LAZY NeighborTerms compute_neighbor_terms(const ExecutionContext& context,
                                                 const Matrix<double>& points, Index k) {
  const Index count = points.rows();
  const double exponent = static_cast<double>(points.cols()) / 2;
  const KdTree tree(context, points);
  NeighborTerms terms{Vector<double>(count), Vector<double>(count), std::vector<Index>(count * k),
                      std::vector<char>(count)};
  context.for_each_with_workspace(ceil_divide(count, KdTree::leaf_size), [&] {
    return [&, query = tree.make_query(k + 2)](Index leaf) mutable {
      const Index end = std::min((leaf + 1) * KdTree::leaf_size, count);
      for (Index position = leaf * KdTree::leaf_size; position < end; ++position) {
        tree.find_neighbors(position, query);
        const double squared_radius = query.neighbors[k].squared_distance;
        check_argument(squared_radius > 0, "NearestNeighborEntropy: sample ",
                       tree.get_index(position),
                       " (zero-based) must have fewer than neighbor_count = ", k,
                       " duplicates, since a point mass has no differential entropy; remove the "
                       "duplicates, or dequantize rounded data");
        terms.log_volumes(position) = exponent * std::log(squared_radius);
        terms.increments(position) =
            exponent * std::log(query.neighbors[k + 1].squared_distance / squared_radius);
        for (Index i = 0; i < k; ++i)
          terms.neighbors[position * k + i] = query.neighbors[i + 1].position;
        terms.is_duplicate[position] = query.neighbors[1].squared_distance == 0 ? 1 : 0;
      }
    };
  });
  return terms;
}

/// Returns the jackknife standard error of the mean term. The terms' own variance would give too
/// little, because neighbors' terms are correlated.
NISICA_LAZY double compute_jackknife_error(const NeighborTerms& terms, Index neighbor_count) {
  Vector<double> influences = terms.log_volumes;
  for (Index i = 0; i < std::ssize(terms.neighbors); ++i)
    influences(terms.neighbors[i]) -= terms.increments(i / neighbor_count);
  const auto n = static_cast<double>(influences.size());
  const auto k = static_cast<double>(neighbor_count);
  const double mean = compute_sum(influences) / n;
  double variance = 0;
  for (const double influence : influences)
    variance += (influence - mean) * (influence - mean) / (n - 1);
  // The jackknife counts interactions between samples more than once (Efron and Stein, Annals of
  // Statistics 9, 1981). They are local, and so nearly independent of the density. Both formulas
  // fit simulations of a uniform density, which has the least variance.
  const double excess_variance = 4 / (k + 0.5);
  const double min_variance = 2 / k;
  return std::sqrt(std::max(variance - excess_variance, min_variance) / n);
}

/// The estimate is the mean of d log rₖ, plus ψ(N) − ψ(k) and the log-volume of the unit ball
/// (Kozachenko and Leonenko, Problems of Information Transmission 23, 1987; Kraskov, Stögbauer and
/// Grassberger, Physical Review E 69, 2004).
NISICA_LAZY_DEFINITION EntropyEstimate estimate_neighbor_entropy(NeighborEntropyInput input,
                                                                 Index neighbor_count,
                                                                 int threads) {
  constexpr Index max_neighbor_count = 64; // bounds the memory for the neighbors' positions
  const char* const name = "NearestNeighborEntropy";
  const ExecutionContext context(name, threads);
  const Index sample_count = input.variables.rows();
  const Index variable_count = input.variables.cols();
  check_argument(neighbor_count > 0 && neighbor_count <= max_neighbor_count, name,
                 ": neighbor_count = ", neighbor_count, " must be between 1 and ",
                 max_neighbor_count);
  // The jackknife needs k + 1 neighbors, and any d + 1 whitened samples are a regular simplex.
  const Index min_sample_count = std::max(neighbor_count, variable_count) + 2;
  check_argument(sample_count >= min_sample_count, name, ": the sample count = ", sample_count,
                 " must be at least ", min_sample_count, " for ", variable_count,
                 " real variables and neighbor_count = ", neighbor_count,
                 "; each column is one sample");
  for (Index j = 0; j < variable_count; ++j) {
    // This throws at a point mass in one variable, which need not make any samples equal.
    Vector<double> copy = input.variables.col(j);
    dequantize_ties(describe_variable(input, j).c_str(), copy);
  }
  const double log_determinant = whiten_variables(input);
  const NeighborTerms terms = compute_neighbor_terms(context, input.variables, neighbor_count);
  const double standard_error = compute_jackknife_error(terms, neighbor_count);

  const auto n = static_cast<double>(sample_count);
  const auto d = static_cast<double>(variable_count);
  const auto k = static_cast<double>(neighbor_count);
  // A duplicate lowers a sample's term by ψ(k) − ψ(k − 1) = 1 / (k − 1) on average.
  const Index duplicate_count = std::ranges::count(terms.is_duplicate, 1);
  check_argument(static_cast<double>(duplicate_count) <= standard_error * n * (k - 1), name, ": ",
                 duplicate_count, " of ", sample_count,
                 " samples have a duplicate, which biases the estimate by more than its standard "
                 "error; remove the duplicates, or dequantize rounded data");
  const double log_unit_volume = d / 2 * std::log(std::numbers::pi) - log_gamma(d / 2 + 1);
  return {compute_sum(terms.log_volumes) / n + digamma(n) - digamma(k) + log_unit_volume +
              log_determinant,
          standard_error};
}

} // namespace detail

NISICA_LAZY_DEFINITION double NearestNeighborEntropy::operator()(const Samples<>& samples) const {
  return estimate_joint(Eigen::Map<const Matrix<double>>(samples.data(), 1, samples.size()), 1)
      .entropy;
}

} // namespace nisica
