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

/// Returns Σ log pₖ over each block of `block_size` columns of `x`.
template <class Component>
Vector<double> evaluate_blocks(const ExecutionContext& context,
                               const MixtureState<Component>& state, std::size_t k,
                               const Matrix<double>& x, Index block_size) {
  const Vector<double> values = evaluate_log_density(state.components[k], x, context.get_threads());
  Vector<double> sums = make_constant_vector(ceil_divide(x.cols(), block_size), 0);
  for (Index j = 0; j < x.cols(); ++j) {
    check_argument(values(j) < infinity, context.get_function_name(), ": the log-density ",
                   values(j), " of component ", k, " must not be NaN or +inf");
    sums(j / block_size) += values(j);
  }
  return sums;
}

/// Returns the mixture's log p of each block of `block_size` columns of `x`.
template <class Component>
Vector<double> sum_terms(const ExecutionContext& context, const MixtureState<Component>& state,
                         const Matrix<double>& x, Index block_size) {
  Vector<double> totals = make_constant_vector(ceil_divide(x.cols(), block_size), -infinity);
  for (std::size_t k = 0; k < state.components.size(); ++k) {
    const double log_weight = std::log(state.weights[k]);
    for (Index j = 0; const double term : evaluate_blocks(context, state, k, x, block_size)) {
      totals(j) = add_logarithms(totals(j), term + log_weight);
      ++j;
    }
  }
  return totals;
}

template <class Component>
class GenericEm {
public:
  using State = MixtureState<Component>;

  /// Refers to its arguments. `x` has the samples to fit, which are the same on all ranks.
  GenericEm(const ExecutionContext& context, const MixtureData<double>& data,
            const MixtureOptions& options, const Matrix<double>& x, const Vector<double>& weights)
      : context_(context), data_(data), options_(options), x_(x), weights_(weights),
        samples_per_weight_(static_cast<double>(data.sample_count) / weights.sum()) {}

  /// Starts from `initial_state` if there is one.
  State run(const std::optional<State>& initial_state) const {
    EmSchedule schedule{x_.rows(), 1, options_.start_count, data_.partition_kind_count};
    if (initial_state) schedule = {x_.rows(), 1, 1};
    return run_em(
               context_, options_, schedule,
               [&](int start_index) {
                 return initial_state ? *initial_state : initialize(start_index);
               },
               [&](State& state) { return iterate(state); })
        .back();
  }

private:
  State initialize(int start_index) const {
    const Matrix<double>& x = data_.subsample;
    const auto count = static_cast<double>(x.cols());
    State state;
    for (const std::vector<Index>& members :
         data_.make_partition(context_, options_, start_index)) {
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
  std::optional<Component> fit_component(const Component& previous,
                                         const Vector<double>& weights) const {
    if (!(weights.sum() * samples_per_weight_ > static_cast<double>(x_.rows()) + 0.5))
      return std::nullopt;
    try {
      Component component = [&] {
        if constexpr (DensityTraits<Component>::has_refit) {
          return previous.refit(x_, weights);
        } else {
          return Component::fit(x_, weights);
        }
      }();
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
    const Index block_size = options_.block_size;
    const State previous{state.components, state.weights};
    const Vector<double> totals = sum_terms(context_, previous, x_, block_size);
    const auto compute_weights = [&](std::size_t k) -> Vector<double> {
      const Vector<double> terms = evaluate_blocks(context_, previous, k, x_, block_size);
      const double log_weight = std::log(previous.weights[k]);
      return make_vector(x_.cols(), [&](Index j) {
        const double term = terms(j / block_size) + log_weight;
        return term == -infinity ? 0 : weights_(j) * std::exp(term - totals(j / block_size));
      });
    };
    const double total_weight = weights_.sum();
    std::vector<std::size_t> degenerate_indices;
    for (std::size_t k = 0; k < state.components.size(); ++k) {
      const Vector<double> weights = compute_weights(k);
      state.weights[k] = weights.sum() / total_weight;
      if (std::optional<Component> component = fit_component(previous.components[k], weights)) {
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
    for (Index block = 0; block < totals.size(); ++block)
      loss -= weights_(block * block_size) * totals(block);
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
    std::optional<Component> first = fit_component(state.components[source], weights);
    std::optional<Component> second = fit_component(state.components[source], other_weights);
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
  double samples_per_weight_;
};

} // namespace nisica::detail
