// The fixed-point iteration that fits a model from sums, independent of how they are computed.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/estimator.hpp>
#include <nisica/marginal/samples.hpp>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The state of the iteration. Unless the estimator has its own test, it has converged when the
/// means of the statistics stop changing.
template <MarginalModel M, MarginalEstimator<M> E = SummableEstimator<M>>
class IterativeFit {
public:
  IterativeFit() = default;
  explicit IterativeFit(const M& initial_model, const E& estimator = {})
      : model_(initial_model), estimator_(estimator) {}

  const M& model() const { return model_; }
  bool has_converged() const { return has_converged_; }

  /// Performs one iteration, given the `sums` of model()'s statistics over `sample_count` samples.
  /// Throws InvalidInput if they are not finite, if the iteration limit is reached, or if the model
  /// rejects the converged fit.
  void update_model(std::span<const double> sums, double sample_count = 1) {
    constexpr int max_iterations = 1000;
    check_argument(std::ranges::all_of(sums, is_finite<double>),
                   "fit: the model's statistics must be finite; a sample lies outside the model's "
                   "support, or overflows");
    check_argument(iteration_count_++ < max_iterations, "fit: the model must converge within ",
                   max_iterations, " iterations");
    M next = estimator_.estimate(model_, sums, sample_count);
    if constexpr (HasConvergenceTest<E, M>) {
      has_converged_ = estimator_.is_converged(model_, next);
    } else {
      const auto is_close = [&](double current, double previous) {
        return std::abs(current - previous) <= 1e-5 * std::abs(current) + 1e-8 * sample_count;
      };
      has_converged_ = iteration_count_ > 1 && std::ranges::equal(sums, previous_sums_, is_close);
      previous_sums_.assign(sums.begin(), sums.end());
    }
    model_ = std::move(next);
    if constexpr (is_summable_estimator<E> && MarginalTraits<M>::has_check_fit) {
      if (has_converged_) model_.check_fit(divide_sums<M>(sums, sample_count));
    }
  }

private:
  M model_{};
  E estimator_{};
  std::vector<double> previous_sums_;
  int iteration_count_ = 0;
  bool has_converged_ = false;
};

/// Runs the iteration on samples in memory, from the default-constructed model.
template <SummableMarginal M>
M fit_by_sums(const Samples<ValueOf<M>>& samples) {
  IterativeFit<M> fit;
  while (!fit.has_converged()) {
    fit.update_model(compute_sample_means<ValueOf<M>>(
        samples, [&](auto y) NISICA_INLINE_CALLS -> decltype(fit.model().statistics(y)) {
          return fit.model().statistics(y);
        }));
  }
  return fit.model();
}

} // namespace nisica::detail
