// The concept of an object that fits a marginal model from sums over the samples.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/samples.hpp>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <tuple>
#include <vector>

namespace nisica {

/// Fits models of type M from sums, and so on any amount of data, threads and MPI ranks. Unlike the
/// members of a SummableMarginal, it can hold options, and its statistics have a run-time length.
/// Repeating `model = estimate(model, sums, sample_count)` converges from a default model on data
/// of unit variance. A model names its default estimator with `using Estimator = ...`. Optional:
///
///     void accumulate(model, std::span<const float>, sums) const;  // avoids a conversion
///     void accumulate(model, samples, sums, std::span<const double> weights) const;  // faster
///     bool is_converged(previous, next) const;  // by default, when the sums repeat
template <class E, class M>
concept MarginalEstimator =
    MarginalModel<M> && std::copy_constructible<E> &&
    requires(const E& estimator, const M& model, std::span<const ValueOf<M>> samples,
             std::span<double> sums, std::span<const double> totals, double sample_count) {
      // The length of the sums.
      { estimator.statistic_count() } -> std::convertible_to<Index>;
      // Adds the samples' statistics, which may depend on the model. Called on several threads.
      estimator.accumulate(model, samples, sums);
      // An improved model, given the sums that were accumulated with `model`, its warm start.
      { estimator.estimate(model, totals, sample_count) } -> std::same_as<M>;
    };

namespace detail {

/// Adds the sums of `compute_terms(batch)`, a std::array, over `samples` to `sums`. `weights` is
/// empty, or has one entry per sample.
template <ParameterScalar V, class Function>
void add_sample_sums(std::span<const V> samples, std::span<double> sums,
                     std::span<const double> weights, const Function& compute_terms) {
  if (samples.empty()) return;
  const Eigen::Map<const Vector<V>> values(samples.data(), std::ssize(samples));
  for (std::size_t k = 0;
       const double mean : compute_sample_means<V>(values, compute_terms, weights))
    sums[k++] += mean * static_cast<double>(samples.size());
}

/// Returns the means of a model's statistics, from their `sums`.
template <SummableMarginal M>
StatisticsOf<M> divide_sums(std::span<const double> sums, double sample_count) {
  StatisticsOf<M> means;
  for (std::size_t k = 0; double& mean : means) mean = sums[k++] / sample_count;
  return means;
}

/// The members of a SummableMarginal, as a MarginalEstimator.
template <SummableMarginal M>
struct SummableEstimator {
  static Index statistic_count() { return std::tuple_size_v<StatisticsOf<M>>; }

  static void accumulate(const M& model, std::span<const ValueOf<M>> samples,
                         std::span<double> sums, std::span<const double> weights = {}) {
    add_sample_sums(samples, sums, weights,
                    [&](auto y) NISICA_INLINE_CALLS -> decltype(model.statistics(y)) {
                      return model.statistics(y);
                    });
  }

  static M estimate(const M& model, std::span<const double> sums, double sample_count) {
    return model.improved(divide_sums<M>(sums, sample_count));
  }
};

template <class E>
inline constexpr bool is_summable_estimator = false;

template <class M>
inline constexpr bool is_summable_estimator<SummableEstimator<M>> = true;

/// The estimator of a model that can only be fitted to samples in memory.
struct NoEstimator {};

template <class M>
concept DeclaresEstimator = !std::same_as<typename M::Estimator, NoEstimator>;

template <MarginalModel M>
auto select_estimator() {
  if constexpr (DeclaresEstimator<M>) {
    static_assert(MarginalEstimator<typename M::Estimator, M>,
                  "a model's Estimator needs statistic_count(), accumulate(model, samples, sums) "
                  "and estimate(model, sums, sample_count)");
    return typename M::Estimator{};
  } else if constexpr (SummableMarginal<M>) {
    return SummableEstimator<M>{};
  } else {
    return NoEstimator{};
  }
}

template <MarginalModel M>
using EstimatorOf = decltype(select_estimator<M>());

template <class E, class M>
concept HasConvergenceTest = requires(const E& estimator, const M& model) {
  { estimator.is_converged(model, model) } -> std::convertible_to<bool>;
};

template <class E, class M, class T>
concept AccumulatesType =
    requires(const E& estimator, const M& model, std::span<const T> samples,
             std::span<double> sums) { estimator.accumulate(model, samples, sums); };

/// Adds the statistics of `samples` to `sums`. `weights` is empty, or has one entry per sample. An
/// estimator that takes no weights accumulates each sample separately.
template <class E, class M, class T>
void accumulate_samples(const E& estimator, const M& model, std::span<const T> samples,
                        std::span<double> sums, std::span<const double> weights) {
  if (weights.empty()) {
    estimator.accumulate(model, samples, sums);
  } else if constexpr (requires { estimator.accumulate(model, samples, sums, weights); }) {
    estimator.accumulate(model, samples, sums, weights);
  } else {
    std::vector<double> terms;
    for (std::size_t t = 0; t < samples.size(); ++t) {
      terms.assign(sums.size(), 0);
      estimator.accumulate(model, samples.subspan(t, 1), std::span(terms));
      add_multiple(sums, weights[t], terms.data());
    }
  }
}

/// Adds the statistics of `factor` times row `row` of `tile` to `sums` (statistic_count()).
template <class M, MarginalEstimator<M> E, DataScalar S>
void accumulate_tile_row(const E& estimator, const M& model, Tile<S> tile, Index row,
                         std::span<double> sums, ValueOf<M> factor = 1) {
  const auto count = static_cast<std::size_t>(tile.samples());
  std::array<double, tile_width> weight_buffer;
  const std::span<const double> weights(weight_buffer.data(), tile.has_weights() ? count : 0);
  std::copy_n(tile.get_weights(), weights.size(), weight_buffer.begin());
  if constexpr (RealScalar<S> && AccumulatesType<E, M, S>) {
    if (factor == 1) {
      accumulate_samples(estimator, model, std::span<const S>(tile.get_line(row), count), sums,
                         weights);
      return;
    }
  }
  std::array<ValueOf<M>, tile_width> values;
  for (Index i = 0; i < tile.samples(); ++i) values[i] = factor * ValueOf<M>(tile(row, i));
  accumulate_samples(estimator, model, std::span<const ValueOf<M>>(values.data(), count), sums,
                     weights);
}

} // namespace detail
} // namespace nisica
