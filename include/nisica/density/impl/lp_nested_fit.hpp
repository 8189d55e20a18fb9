// The definitions for density/lp_nested_fit.hpp.
#pragma once

#include <nisica/density/lp_nested_fit.hpp>
#include <nisica/optimize/lbfgs.hpp>
#include <nisica/optimize/minimize.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Sums factor · ∂ log r / ∂ log p for each node. With children's weights w and log-values l, the
/// node's log-value changes by Σ w (l − the node's l).
class ExponentGradientAccumulator {
public:
  ExponentGradientAccumulator(const LpTree& tree, const Vector<double>& factors)
      : tree_(tree), factors_(factors), sums_(make_constant_vector(tree.get_node_count(), 0)) {}

  template <std::same_as<double> S>
  void add_tile(Tile<S> y, Index first) {
    dispatch_tiles([&](auto tile) { add_batches(tile, first); }, y);
  }

  Vector<double> extract_sum() {
    return std::exchange(sums_, make_constant_vector(sums_.size(), 0));
  }

private:
  template <SimdTarget Target>
  NISICA_INLINE void add_batches(Tile<double, Target> y, Index first) {
    using B = Batch<double, Target>;
    LpTreeEvaluator<B> evaluator(tree_);
    for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
      evaluator.load_leaves(y, sample_index);
      evaluator.evaluate_nodes();
      evaluator.propagate_weights();
      const auto factor = B::load(&factors_(first + sample_index));
      for (Index node = 0; node < tree_.get_node_count(); ++node) {
        B derivative = 0;
        for (const Index child : tree_.get_children(node)) {
          derivative += evaluator.get_weight(child) *
                        (evaluator.get_log_value(child) - evaluator.get_log_value(node));
        }
        sums_(node) += (factor * derivative).sum();
      }
    }
  }

  const LpTree& tree_;
  const Vector<double>& factors_;
  Vector<double> sums_;
};

/// The profile log-loss, as a GroupObjective on the positive diagonal matrices. With θ = log wᵢᵢ
/// and L = log 10, node i has p = 2 exp(L tanh(θ / L)), which keeps it between 0.2 and 20. The
/// radial model is at its optimum, so its change does not enter the gradient.
NISICA_LAZY class ExponentObjective {
public:
  using Group = GeneralLinear;
  using FitRadial = FunctionRef<RadialLoss(const Vector<double>& norms)>;

  ExponentObjective(ExecutionContext context, AnySource<double> source, LpTree tree,
                    FitRadial fit_radial)
      : context_(std::move(context)), source_(std::move(source)), tree_(std::move(tree)),
        fit_radial_(fit_radial) {}

  /// Returns the tree with the best exponents, starting from its own.
  LpTree minimize_loss() {
    Matrix<double> start = make_zero_matrix<double>(tree_.get_node_count(), tree_.get_node_count());
    for (Index node = 0; node < start.rows(); ++node) {
      const double position = std::log(tree_.get_exponent(node) / 2) / log_range;
      start(node, node) = std::exp(log_range * std::atanh(std::clamp(position, -0.9, 0.9)));
    }
    return make_tree(minimize(*this, start, Lbfgs{}, {.tolerance = 1e-5, .max_iterations = 300}).w);
  }

  Evaluation<double> operator()(const Matrix<double>& w) const {
    Evaluation<double> evaluation{infinity, make_zero_matrix<double>(w.rows(), w.cols())};
    if (!are_all_finite(w) || count_above(get_real_diagonal(w), 0) < w.rows()) return evaluation;
    const LpTree tree = make_tree(w);
    const RadialLoss radial = fit_radial_(compute_nested_norms(context_, tree, source_));
    const Vector<double> gradient =
        reduce_tiles(context_, source_.get_tiles(), 70 * tree.get_vertex_count(), [&] {
          return ExponentGradientAccumulator(tree, radial.derivatives);
        }).sums;
    evaluation.value = radial.mean + tree.compute_log_surface();
    for (Index node = 0; node < w.rows(); ++node) {
      const double position = std::tanh(std::log(w(node, node)) / log_range);
      evaluation.gradient(node, node) =
          (1 - position * position) * (gradient(node) + differentiate_log_surface(tree, node));
    }
    return evaluation;
  }

  /// A node's curvature is roughly proportional to its number of children.
  Matrix<double> precondition(const Evaluation<double>& /*evaluation*/,
                              const Matrix<double>& direction) const {
    Matrix<double> result = direction;
    for (Index node = 0; node < result.rows(); ++node)
      result(node, node) /= 0.2 * static_cast<double>(tree_.get_children(node).size());
    return result;
  }

private:
  static constexpr double log_range = std::numbers::ln10;

  LpTree make_tree(const Matrix<double>& w) const {
    std::vector<LpTree::Node> nodes = tree_.get_nodes();
    for (Index node = 0; node < w.rows(); ++node)
      nodes[node].p = 2 * std::exp(log_range * std::tanh(std::log(w(node, node)) / log_range));
    return LpTree(std::move(nodes));
  }

  /// ∂ log S(1) / ∂ log p.
  static double differentiate_log_surface(const LpTree& tree, Index node) {
    const auto compute_term = [&](Index vertex) {
      const double shape =
          static_cast<double>(tree.get_row_count(vertex)) / tree.get_exponent(node);
      return 1 + shape * digamma(shape);
    };
    double derivative = compute_term(node);
    for (const Index child : tree.get_children(node)) derivative -= compute_term(child);
    return derivative;
  }

  ExecutionContext context_;
  AnySource<double> source_;
  LpTree tree_;
  FitRadial fit_radial_;
};

NISICA_LAZY_DEFINITION LpTree
fit_tree_exponents(const ExecutionContext& context, const AnySource<double>& source,
                   const LpTree& tree, FunctionRef<RadialLoss(const Vector<double>&)> fit_radial) {
  return ExponentObjective<>(context, source, tree, fit_radial).minimize_loss();
}

} // namespace nisica::detail
