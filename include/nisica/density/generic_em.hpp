// Batch EM for a mixture of any density with a weighted fit. It holds the responsibilities of one
// component at a time, and so evaluates each component twice per iteration.
#pragma once

#include <nisica/density/columns.hpp>
#include <nisica/density/concepts.hpp>
#include <nisica/density/em_loop.hpp>
#include <nisica/density/mixture_data.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// Returns log weights[k] + log pₖ of each column of `x`.
template <class Component>
Vector<double> evaluate_term(const ExecutionContext& context, const MixtureState<Component>& state,
                             std::size_t k, const Matrix<double>& x) {
  Vector<double> terms = evaluate_log_density(state.components[k], x, context.get_threads());
  const double log_weight = std::log(state.weights[k]);
  for (double& term : terms) {
    check_argument(term < infinity, context.get_function_name(), ": the log-density ", term,
                   " of component ", k, " must not be NaN or +inf");
    term += log_weight;
  }
  return terms;
}

/// Returns the mixture's log p of each column of `x`.
template <class Component>
Vector<double> sum_terms(const ExecutionContext& context, const MixtureState<Component>& state,
                         const Matrix<double>& x) {
  Vector<double> totals = evaluate_term(context, state, 0, x);
  for (std::size_t k = 1; k < state.components.size(); ++k)
    add_logarithms(totals, evaluate_term(context, state, k, x));
  return totals;
}

/// Returns component k's responsibility for each column of `x`, given the result of sum_terms.
template <class Component>
Vector<double> compute_responsibilities(const ExecutionContext& context,
                                        const MixtureState<Component>& state, std::size_t k,
                                        const Matrix<double>& x, const Vector<double>& totals) {
  Vector<double> values = evaluate_term(context, state, k, x);
  for (Index j = 0; j < x.cols(); ++j)
    values(j) = values(j) == -infinity ? 0 : std::exp(values(j) - totals(j));
  return values;
}

template <class Component>
class GenericEm {
public:
  using State = MixtureState<Component>;

  /// Refers to its arguments. `x` has the samples to fit, which are the same on all ranks.
  GenericEm(const ExecutionContext& context, const MixtureData<double>& data,
            const MixtureOptions& options, const Matrix<double>& x, const Vector<double>& weights)
      : context_(context), data_(data), options_(options), x_(x), weights_(weights) {}

  /// Starts from `initial_state` if there is one.
  State run(const std::optional<State>& initial_state) const {
    return run_em(
        context_, options_, x_.rows(), 1, initial_state ? 1 : options_.start_count,
        [&](int start_index) { return initial_state ? *initial_state : initialize(start_index); },
        [&](State& state) { return iterate(state); });
  }

private:
  State initialize(int start_index) const {
    const Matrix<double>& x = data_.subsample;
    const auto count = static_cast<double>(x.cols());
    State state;
    for (const std::vector<Index>& members : make_initial_clusters(
             context_, x, data_.robust, options_.component_count, options_.seed, start_index)) {
      // The other samples have a small weight, so that the fit exists for any cluster.
      Vector<double> weights = Vector<double>::Constant(x.cols(), 1e-3 / count);
      for (const Index j : members) weights(j) = 1;
      state.components.push_back(Component::fit(x, weights));
      state.weights.push_back(static_cast<double>(members.size() + 1) /
                              (count + static_cast<double>(options_.component_count)));
    }
    return state;
  }

  /// Returns no value if the weights are degenerate: those of fewer than n + 1 samples, or those
  /// for which the component's fit throws InvalidInput or has an unbounded density.
  std::optional<Component> fit_component(const Vector<double>& weights) const {
    const double total = weights.sum();
    if (!(total * total > (static_cast<double>(x_.rows()) + 0.5) * weights.squaredNorm()))
      return std::nullopt;
    try {
      Component component = Component::fit(x_, weights);
      for (const double value :
           evaluate_log_density(component, data_.subsample, context_.get_threads())) {
        if (!(value < infinity)) return std::nullopt;
      }
      return component;
    } catch (const InvalidInput&) {
      return std::nullopt;
    }
  }

  double iterate(State& state) const {
    const State previous{state.components, state.weights};
    const Vector<double> totals = sum_terms(context_, previous, x_);
    const auto compute_weights = [&](std::size_t k) -> Vector<double> {
      return compute_responsibilities(context_, previous, k, x_, totals).cwiseProduct(weights_);
    };
    const double total_weight = weights_.sum();
    std::vector<std::size_t> degenerate_indices;
    for (std::size_t k = 0; k < state.components.size(); ++k) {
      const Vector<double> weights = compute_weights(k);
      state.weights[k] = weights.sum() / total_weight;
      if (std::optional<Component> component = fit_component(weights)) {
        state.components[k] = std::move(*component);
      } else {
        degenerate_indices.push_back(k);
      }
    }
    // One replacement per iteration, since it needs the heaviest component's responsibilities.
    const std::size_t source = state.find_heaviest_component();
    std::erase(degenerate_indices, source);
    if (!degenerate_indices.empty() && state.can_replace_component(options_))
      replace_component(state, source, degenerate_indices.front(), compute_weights(source));
    double loss = 0;
    for (Index j = 0; j < x_.cols(); ++j) loss -= weights_(j) > 0 ? weights_(j) * totals(j) : 0;
    return loss / total_weight;
  }

  /// Splits the samples of `source`, which have `weights`, by a random hyperplane through their
  /// mean, and fits `source` and `target` to the two sides.
  void replace_component(State& state, std::size_t source, std::size_t target,
                         Vector<double> weights) const {
    Vector<double> normal = Random(options_.seed, state.report.iterations).gaussian(x_.rows(), 1);
    normal = normal.cwiseQuotient(data_.robust.scales);
    Vector<double> projections(x_.cols());
    for (Index j = 0; j < x_.cols(); ++j) projections(j) = normal.dot(x_.col(j));
    const double center = projections.dot(weights) / weights.sum();
    Vector<double> other_weights = weights;
    for (Index j = 0; j < x_.cols(); ++j)
      (projections(j) < center ? weights : other_weights)(j) = 0;
    std::optional<Component> first = fit_component(weights);
    std::optional<Component> second = fit_component(other_weights);
    if (!first || !second) return;
    state.components[source] = std::move(*first);
    state.components[target] = std::move(*second);
    state.record_replacement(source, target);
  }

  const ExecutionContext& context_;
  const MixtureData<double>& data_;
  const MixtureOptions& options_;
  const Matrix<double>& x_;
  const Vector<double>& weights_;
};

} // namespace nisica::detail
