// The likelihood of an Lp-nested model, as a contrast for learning its filters.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/density/lp_nested.hpp>
#include <nisica/ica/contrast/concepts.hpp>
#include <nisica/ica/contrast/elementwise.hpp>

#include <vector>

namespace nisica {

/// −log p(y) under LpNested, with the exponents of `tree` and the radial distribution fitted
/// jointly with the filters. The rows keep the order of the tree's leaves.
template <ScoredMarginal Radial = Gamma>
struct LpNestedLikelihood {
  LpTree tree;
  /// |y| is optimized as √(y² + smoothing).
  double smoothing = 1e-4;
  Radial radial = {};

  static constexpr bool keeps_order = true;
  static bool has_cusp() { return true; }

  void prepare(Index rows) const {
    detail::check_smoothing("LpNestedLikelihood", "smoothing", smoothing);
    detail::check_argument(tree.dimensions() == rows,
                           "LpNestedLikelihood: tree.dimensions() = ", tree.dimensions(),
                           " must be the component count, ", rows);
  }

  /// The root's children, so that a fit starts with dependent rows under the same child.
  std::vector<Index> get_subspace_sizes(Index /*rows*/) const {
    std::vector<Index> sizes;
    for (const Index child : tree.get_children(0)) sizes.push_back(tree.get_row_count(child));
    return sizes;
  }

  /// ψᵢ = dL/d log r · ∂ log r / ∂ log |yᵢ| · yᵢ / (yᵢ² + smoothing).
  template <Wanted requested, RealScalar T>
  void evaluate(Tile<T> y, RowSums& sums) const {
    const double loss = detail::dispatch_tiles([&](auto tile) { return compute_score(tile); }, y);
    if constexpr (requested.loss)
      sums.loss(0) += loss + static_cast<double>(y.samples()) * tree.compute_log_surface();
  }

  /// Fits the exponents and the radial distribution to `outputs` (n × N), on `threads` threads.
  void refit(const Matrix<double>& outputs, int threads) {
    const auto model = LpNested<Radial>::fit(outputs, tree, {.threads = threads});
    tree = model.tree();
    radial = model.radial();
  }

private:
  /// Overwrites `y` with the score, and returns the sum of the loss without its normalizer.
  template <RealScalar T, class Target>
  NISICA_INLINE double compute_score(Tile<T, Target> y) const {
    using B = Batch<T, Target>;
    detail::LpTreeEvaluator<B> evaluator(tree);
    const Index first_leaf = tree.get_node_count();
    const auto surface_exponent = static_cast<double>(y.rows() - 1);
    B loss = 0;
    for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
      for (Index row = 0; row < y.rows(); ++row) {
        evaluator.get_log_value(first_leaf + row) =
            0.5 * log(norm(y.load(row, sample_index)) + smoothing);
      }
      const B log_r = evaluator.evaluate_nodes();
      evaluator.propagate_weights();
      const B r = exp(log_r);
      loss += y.weight(sample_index) *
              (surface_exponent * log_r - NISICA_APPLY_TO_BATCH(radial, log_density, r));
      const B factor = surface_exponent + r * NISICA_APPLY_TO_BATCH(radial, score, r);
      for (Index row = 0; row < y.rows(); ++row) {
        const B value = y.load(row, sample_index);
        y.store(row, sample_index,
                factor * evaluator.get_weight(first_leaf + row) * value /
                    (norm(value) + smoothing));
      }
    }
    return loss.sum();
  }
};

} // namespace nisica
