// The transform that makes an Lp-nested variable's rows independent.
#pragma once

#include <nisica/density/lp_nested.hpp>
#include <nisica/density/radial_factorization.hpp>
#include <nisica/marginal/exponential_power.hpp>
#include <nisica/marginal/incomplete_gamma.hpp>

#include <cmath>
#include <utility>
#include <vector>

namespace nisica {

/// Nested radial factorization (Sinz and Bethge 2010). Rescaling the root's value as
/// RadialFactorisation does makes its children independent, each an Lp-nested variable with a known
/// radial distribution; the same step then applies to each child. If y follows the source density,
/// the outputs are independent and follow get_marginals(). A zero stays zero, and the origin has a
/// log-Jacobian of −∞.
///
/// Each member takes a matrix of source().dimensions() x N. It throws InvalidInput for another row
/// count, for a non-finite value, or if the radial CDF of a sample rounds to 0 or 1.
template <MarginalWithCdf Radial = Gamma>
class NestedRadialFactorization {
public:
  explicit NestedRadialFactorization(LpNested<Radial> source) : source_(std::move(source)) {
    const LpTree& tree = source_.tree();
    const auto make_distribution = [&](Index node, double p) {
      return NormDistribution{
          detail::IncompleteGamma(static_cast<double>(tree.get_row_count(node)) / p), p,
          std::log(ExponentialPower::with_deviation(p).scale())};
    };
    for (Index node = 0; node < tree.get_node_count(); ++node) {
      after_.push_back(make_distribution(node, tree.get_exponent(node)));
      if (node > 0)
        before_.push_back(make_distribution(node, tree.get_exponent(tree.get_parent(node))));
    }
  }

  const LpNested<Radial>& source() const& { return source_; }
  LpNested<Radial> source() const&& { return source_; }

  /// The distribution of each output: unit variance, and the exponent of the node above it.
  std::vector<ExponentialPower> get_marginals() const {
    const LpTree& tree = source_.tree();
    std::vector<ExponentialPower> marginals;
    for (Index leaf = tree.get_node_count(); leaf < tree.get_vertex_count(); ++leaf)
      marginals.push_back(
          ExponentialPower::with_deviation(tree.get_exponent(tree.get_parent(leaf))));
    return marginals;
  }

  template <MatrixExpression X>
    requires detail::RealData<X>
  Matrix<typename X::Scalar> forward(const X& x, ThreadCount threads = {}) const {
    return rescale_rows(detail::AnySource(x), false, threads).template cast<typename X::Scalar>();
  }

  template <MatrixExpression Y>
    requires detail::RealData<Y>
  Matrix<typename Y::Scalar> inverse(const Y& y, ThreadCount threads = {}) const {
    return rescale_rows(detail::AnySource(y), true, threads).template cast<typename Y::Scalar>();
  }

  /// The log-density of the input minus that of the output.
  template <detail::RealData X>
  Vector<double> log_jacobian(const X& x, ThreadCount threads = {}) const {
    const Matrix<double> y = rescale_rows(detail::AnySource(x), false, threads);
    Vector<double> result = source_.log_density(x, threads);
    const std::vector<ExponentialPower> marginals = get_marginals();
    for (Index column = 0; column < y.cols(); ++column) {
      for (Index row = 0; row < y.rows(); ++row)
        result(column) -= marginals[row].log_density(y(row, column));
    }
    return result;
  }

private:
  /// The distribution of a norm r for which (r / scale)ᵖ is a Gamma variable.
  struct NormDistribution {
    detail::IncompleteGamma gamma;
    double p;
    double log_scale;

    // These have several callers, so each runs in an entry point of its own, which is not inlined.
    template <RealBatch B>
    NISICA_INLINE detail::LogTails<B> compute_tails(const B& log_r) const {
      return B::Target::run([&] { return gamma.compute_log_tails(p * (log_r - log_scale)); });
    }

    template <RealBatch B>
    NISICA_INLINE B compute_log_norm(const detail::LogTails<B>& tails) const {
      return B::Target::run(
          [&] { return gamma.compute_log_quantile(tails) * (1 / p) + log_scale; });
    }
  };

  /// The change of a node's log-value in its own step, or in the inverse of that step.
  template <RealBatch B>
  NISICA_INLINE B compute_shift(Index node, const B& log_value, bool is_inverse) const {
    const auto is_zero = log_value < detail::LpTreeEvaluator<B>::log_zero / 2;
    const B log_r = select(is_zero, 0.0, log_value);
    B mapped;
    if (is_inverse) {
      const detail::LogTails<B> tails = after_[node].compute_tails(log_r);
      mapped = node == 0 ? detail::compute_log_radius(source_.radial(), tails)
                         : before_[node - 1].compute_log_norm(tails);
    } else {
      mapped = after_[node].compute_log_norm(
          node == 0 ? detail::compute_radial_tails(source_.radial(), log_r)
                    : before_[node - 1].compute_tails(log_r));
    }
    return select(is_zero, 0.0, mapped - log_r);
  }

  /// Replaces each node's log-value by the sum of the shifts from the root down to it. The forward
  /// steps run from the root down, and their inverses from the leaves up.
  template <RealBatch B>
  NISICA_INLINE void compute_total_shifts(detail::LpTreeEvaluator<B>& evaluator,
                                          bool is_inverse) const {
    const LpTree& tree = source_.tree();
    std::vector<B> shifts(static_cast<std::size_t>(tree.get_node_count()));
    for (Index node = tree.get_node_count() - 1; node >= 0; --node) {
      evaluator.evaluate_node(node);
      if (!is_inverse) continue;
      shifts[node] = compute_shift(node, evaluator.get_log_value(node), true);
      evaluator.get_log_value(node) += shifts[node];
    }
    for (Index node = 0; node < tree.get_node_count(); ++node) {
      const B inherited = node == 0 ? B(0) : evaluator.get_log_value(tree.get_parent(node));
      B& value = evaluator.get_log_value(node);
      value =
          inherited + (is_inverse ? shifts[node] : compute_shift(node, value + inherited, false));
    }
  }

  Matrix<double> rescale_rows(const detail::AnySource<double>& x, bool is_inverse,
                              ThreadCount threads) const {
    const detail::ExecutionContext context("NestedRadialFactorization", threads.value());
    detail::check_finite_source(context, x);
    const LpTree& tree = source_.tree();
    Matrix<double> result = detail::allocate_matrix<double>(x.rows(), x.cols());
    const auto rescale_batch = [&]<class B>(detail::LpTreeEvaluator<B>& evaluator, auto tile,
                                            Index sample_index, Index first) {
      compute_total_shifts(evaluator, is_inverse);
      for (Index row = 0; row < tile.rows(); ++row) {
        const Index leaf = tree.get_node_count() + row;
        const B magnitude =
            exp(evaluator.get_log_value(leaf) + evaluator.get_log_value(tree.get_parent(leaf)));
        const B value = tile.load(row, sample_index);
        tile.store(row, sample_index, select(value == 0, 0.0, copysign(magnitude, value)));
      }
      if (sample_index + tile.step >= tile.samples())
        detail::store_tile(tile.for_target(detail::NativeTarget{}), &result(0, first));
      detail::check_argument(
          !detail::is_any_lane_set(!(abs(evaluator.get_log_value(0)) < detail::infinity)),
          "NestedRadialFactorization: the radial CDF of a sample rounds to 0 or 1, and must lie "
          "strictly between them; declare survival() on the radial model to extend the upper tail");
    };
    detail::map_tree_batches(context, tree, x, 1000, rescale_batch);
    return result;
  }

  LpNested<Radial> source_;
  /// The distribution of each node's value before its step, for all but the root, and after it.
  std::vector<NormDistribution> before_;
  std::vector<NormDistribution> after_;
};

} // namespace nisica
