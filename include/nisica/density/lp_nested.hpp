// Densities that depend only on an Lp-nested function of a sample.
#pragma once

#include <nisica/density/columns.hpp>
#include <nisica/density/lp_nested_fit.hpp>
#include <nisica/density/lp_tree.hpp>
#include <nisica/marginal/fit.hpp>
#include <nisica/marginal/gamma.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/simd/formula.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

namespace nisica {
namespace detail {

/// Fills `column` with a sample of the given norm, uniformly on the tree's sphere. At each node,
/// the children's (value / the node's value)ᵖ follow a Dirichlet distribution with parameters (row
/// count / p), independently of the other nodes (Sinz and Bethge 2010).
inline void draw_nested_sample(const LpTree& tree, double norm, Eigen::Ref<Vector<double>> column,
                               Random& random) {
  Vector<double> log_values(tree.get_vertex_count());
  log_values(0) = std::log(norm);
  for (Index node = 0; node < tree.get_node_count(); ++node) {
    const double p = tree.get_exponent(node);
    double maximum = -infinity;
    for (const Index child : tree.get_children(node)) {
      // The logarithm of a Gamma(shape) variate, which itself underflows for a small shape.
      const double shape = static_cast<double>(tree.get_row_count(child)) / p;
      log_values(child) = std::log(random.gamma(shape + 1));
      log_values(child) += std::log(random.uniform()) / shape;
      maximum = std::max(maximum, log_values(child));
    }
    double sum = 0;
    for (const Index child : tree.get_children(node)) sum += std::exp(log_values(child) - maximum);
    const double log_sum = maximum + std::log(sum);
    for (const Index child : tree.get_children(node))
      log_values(child) = log_values(node) + (log_values(child) - log_sum) / p;
  }
  for (Index row = 0; row < column.size(); ++row)
    column(row) = random.sign() * std::exp(log_values(tree.get_node_count() + row));
}

} // namespace detail

/// p(y) = ρ(r) / S(r), where r is the value of an LpTree's root, ρ its density, and S the surface
/// of the tree's sphere (Sinz and Bethge 2010). With equal exponents it is LpSpherical. The origin
/// has no direction: fits exclude it, and its density is zero.
template <RealMarginal Radial = Gamma>
class LpNested {
public:
  LpNested(LpTree tree, Radial radial)
      : tree_(std::move(tree)), radial_(std::move(radial)),
        log_surface_(tree_.compute_log_surface()) {}

  /// Fits the exponents of `tree`, between 0.2 and 20 and starting from its own, and the radial
  /// model to `x` (tree.dimensions() x N) by maximum likelihood; streamed data is subsampled.
  /// Throws InvalidInput if `x` is empty, all zero or not finite, or has another row count.
  template <detail::RealData X>
  static LpNested fit(const X& x, const LpTree& tree, const FitOptions& options = {})
    requires ScoredMarginal<Radial>
  {
    return detail::fit_to_resident_samples(
        "LpNested::fit", x, options, [&](const auto& /*context*/, const auto& y) {
          detail::check_not_empty("LpNested::fit", y.rows(), y.cols());
          // Every rank now holds the same samples, so the passes are local.
          const detail::ExecutionContext context("LpNested::fit", options.threads);
          const detail::AnySource<double> source(y);
          LpTree fitted =
              detail::fit_tree_exponents(context, source, tree, [&](const Vector<double>& norms) {
                return compute_radial_loss(norms, y.rows());
              });
          Radial radial = fit_radial(detail::compute_nested_norms(context, fitted, source));
          return LpNested(std::move(fitted), std::move(radial));
        });
  }

  Index dimensions() const { return tree_.dimensions(); }
  const LpTree& tree() const& { return tree_; }
  LpTree tree() const&& { return tree_; }
  const Radial& radial() const& { return radial_; }
  Radial radial() const&& { return radial_; }

  /// Returns log p of each column of `x` (dimensions() x N), in nats. Throws InvalidInput for
  /// another row count or a non-finite value.
  template <detail::RealData X>
  Vector<double> log_density(const X& x, ThreadCount threads = {}) const {
    const detail::ExecutionContext context("LpNested::log_density", threads.value());
    const Vector<double> norms = detail::compute_nested_norms(context, tree_, detail::AnySource(x));
    return norms.unaryExpr([&](double r) {
      return r == 0 ? -detail::infinity
                    : radial_.log_density(r) - log_surface_ -
                          static_cast<double>(dimensions() - 1) * std::log(r);
    });
  }

  double entropy() const
    requires MarginalWithEntropy<Radial> && detail::MarginalTraits<Radial>::has_mean_log
  {
    return radial_.entropy() + log_surface_ +
           static_cast<double>(dimensions() - 1) * radial_.mean_log();
  }

  /// Returns dimensions() x `count` samples, determined by `seed`. Throws InvalidInput if count <
  /// 0.
  Matrix<double> sample(Index count, std::int64_t seed = 0, ThreadCount threads = {}) const
    requires SampleableMarginal<Radial>
  {
    return detail::draw_columns<double>({"LpNested::sample", threads.value()}, dimensions(), count,
                                        seed, [&](auto column, Random& random) {
                                          detail::draw_nested_sample(tree_, radial_.sample(random),
                                                                     column, random);
                                        });
  }

  Index parameter_count() const
    requires detail::MarginalTraits<Radial>::has_parameter_count
  {
    return radial_.parameter_count() + tree_.get_node_count();
  }

private:
  static Radial fit_radial(Vector<double> norms) {
    norms.conservativeResize(std::remove(norms.begin(), norms.end(), 0.0) - norms.begin());
    detail::check_argument(norms.size() > 0,
                           "LpNested::fit: every sample is zero, and x must have a nonzero column");
    return Radial::fit(norms);
  }

  static detail::RadialLoss compute_radial_loss(const Vector<double>& norms, Index dimensions) {
    const Radial radial = fit_radial(norms);
    const double weight = 1 / static_cast<double>(detail::count_above(norms, 0));
    const auto surface_exponent = static_cast<double>(dimensions - 1);
    detail::RadialLoss loss{
        0, detail::make_constant_vector(detail::round_up(norms.size(), detail::max_batch_size), 0)};
    for (Index sample_index = 0; sample_index < norms.size(); ++sample_index) {
      const double r = norms(sample_index);
      if (r == 0) continue;
      loss.mean += weight * (surface_exponent * std::log(r) - radial.log_density(r));
      loss.derivatives(sample_index) = weight * (surface_exponent + r * radial.score(r));
    }
    return loss;
  }

  LpTree tree_;
  Radial radial_;
  double log_surface_;
};

} // namespace nisica
