// ICA by maximum likelihood: any marginal model with a score, as a contrast.
#pragma once

#include <nisica/ica/contrast/concepts.hpp>
#include <nisica/ica/contrast/elementwise.hpp>
#include <nisica/ica/contrast/marginal_loss.hpp>
#include <nisica/ica/contrast/marginal_rotation.hpp>
#include <nisica/ica/contrast/spline_loss.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/estimator.hpp>
#include <nisica/marginal/log_spline.hpp>
#include <nisica/marginal/polar_estimator.hpp>
#include <nisica/simd/math.hpp>

#include <concepts>
#include <cstddef>

#include <utility>
#include <vector>

namespace nisica {
namespace detail {

/// Adds the sums of `compute_statistics(batch)`, a std::array, over row `row` of `y` to column
/// `row` of `sums`.
template <DataScalar S, class ComputeStatistics>
void accumulate_row(Tile<S> tile, Index row, Matrix<double>& sums,
                    const ComputeStatistics& compute_statistics) {
  const auto kernel = [row, &sums, compute_statistics]<class Target>(Tile<S, Target> y)
                          NISICA_INLINE_CALLS
      -> std::void_t<std::invoke_result_t<const ComputeStatistics&, BatchOf<S, Target>>> {
    decltype(compute_statistics(y.load(row, 0))) totals;
    totals.fill(0);
    for (Index sample_index = 0; sample_index < y.samples(); sample_index += y.step) {
      const auto terms = compute_statistics(y.load(row, sample_index));
#pragma GCC unroll 16
      for (std::size_t k = 0; k < totals.size(); ++k)
        totals[k] += y.weight(sample_index) * terms[k];
    }
    for (Index k = 0; const auto& total : totals) sums(k++, row) += total.sum();
  };
  dispatch_tiles(kernel, tile);
}

/// Returns the default options of an estimator within ICA.
template <class Estimator>
Estimator make_ica_estimator(Estimator estimator) {
  return estimator;
}

/// A slight mixture of discrete sources has clusters of its own. A spline that resolved them would
/// make that mixture a local minimum, so the first fits are smoothed, and the resolution is
/// limited.
inline LogSplineEstimator make_ica_estimator(LogSplineEstimator /*estimator*/) {
  return {.min_scale = 0.5, .initial_bandwidth = 0.1};
}

template <class Modulus, class Phase>
PolarEstimator<Modulus, Phase> make_ica_estimator(PolarEstimator<Modulus, Phase> estimator) {
  return {make_ica_estimator(estimator.modulus)};
}

} // namespace detail

/// −Σᵢ log pᵢ(yᵢ), with one model M per component, fitted jointly with the filters: by
/// `estimator` from all samples if M has one, and otherwise by `M::fit` from a subsample.
template <MarginalModel M, class Estimator = detail::EstimatorOf<M>>
struct Likelihood {
  static_assert(ScoredMarginal<M> || ScoredComplexMarginal<M>,
                "Likelihood<M> needs M::score(y), the derivative of -log_density(y)");
  static_assert(std::same_as<Estimator, detail::NoEstimator> || MarginalEstimator<Estimator, M>,
                "the second argument of Likelihood must be a MarginalEstimator for the first");

  static constexpr double default_smoothing = ComplexScalar<ValueOf<M>> ? 0.01 : 0.001;

  /// A density with a cusp or a pole at zero is optimized with |y|² + smoothing in place of |y|².
  /// That applies to ExponentialPower and Polar; for any other M, only the default is valid.
  double smoothing = default_smoothing;
  /// The model of each component; `prepare` sets the size.
  std::vector<M> marginals = {};
  /// `marginals[i]` is the model of `orientations[i]` · yᵢ. Every entry is 1 unless `reorder` has
  /// changed the sign or phase of a component and M has no member `rotated(phase)`.
  std::vector<ValueOf<M>> orientations = {};
  /// The options of the marginals' fits.
  Estimator estimator = detail::make_ica_estimator(Estimator{});

  static constexpr bool has_slope = detail::SplineMarginal<M> || detail::MarginalLoss<M>::has_slope;
  static constexpr bool fits_row_scales = true;
  static constexpr bool fits_row_phases = detail::RotatableMarginal<M>;

  /// Allocates `rows` models, and keeps those already present. Throws InvalidInput unless
  /// `smoothing` is valid.
  void prepare(Index rows) {
    detail::check_smoothing("Likelihood", "smoothing", smoothing);
    if constexpr (requires { detail::MarginalLoss<M>::ignores_smoothing; }) {
      detail::check_argument(
          smoothing == default_smoothing, "Likelihood: smoothing = ", smoothing,
          " must be the default, ", default_smoothing,
          ", unless the marginal is ExponentialPower or Polar; smooth the marginal's own formulas");
    }
    marginals.resize(static_cast<std::size_t>(rows));
    orientations.resize(marginals.size(), 1);
  }

  template <Wanted requested, DataScalar S>
    requires std::same_as<DoublePrecision<S>, ValueOf<M>>
  void evaluate(Tile<S> y, RowSums& sums) const {
    for (Index row = 0; const M& marginal : marginals) {
      if constexpr (detail::SplineMarginal<M>) {
        detail::evaluate_spline_row<requested>(y, row++, sums, marginal, 1);
      } else {
        const auto compute_terms = [loss = detail::MarginalLoss<M>(marginal, smoothing),
                                    orientation = get_orientation(row)](auto value,
                                                                        Index /*sample_index*/) {
          auto terms = loss.compute_terms(apply_orientation(orientation, value));
          terms.score = apply_orientation(Eigen::numext::conj(orientation), terms.score);
          return terms;
        };
        detail::evaluate_row<requested>(y, row++, sums, compute_terms);
      }
    }
  }

  /// Returns the number of statistics per component.
  Index statistics() const
    requires MarginalEstimator<Estimator, M>
  {
    return estimator.statistic_count();
  }

  /// Adds the statistics of the tile `y` to `sums` (statistics × n).
  template <DataScalar S>
    requires MarginalEstimator<Estimator, M>
  void gather(Tile<S> y, Matrix<double>& sums) const {
    for (Index row = 0; const M& marginal : marginals) {
      const ValueOf<M> orientation = get_orientation(row);
      if constexpr (detail::is_summable_estimator<Estimator>) { // in the tile's own precision
        detail::accumulate_row(y, row, sums,
                               [&marginal, orientation](auto value)
                                   NISICA_INLINE_CALLS -> decltype(marginal.statistics(value)) {
                                     return marginal.statistics(
                                         apply_orientation(orientation, value));
                                   });
      } else {
        detail::accumulate_tile_row(estimator, marginal, y, row, detail::get_column(sums, row),
                                    orientation);
      }
      ++row;
    }
  }

  /// Improves each model, given the `means` (statistics × n) over `sample_count` samples. Returns
  /// true if the estimator reports that another update on the same outputs is unnecessary.
  bool update(const Matrix<double>& means, Index sample_count)
    requires MarginalEstimator<Estimator, M>
  {
    const auto count = static_cast<double>(sample_count);
    const Matrix<double> sums = means * count;
    bool is_converged = detail::HasConvergenceTest<Estimator, M>;
    for (Index row = 0; M & marginal : marginals) {
      M next = estimator.estimate(marginal, detail::get_column(sums, row++), count);
      if constexpr (detail::HasConvergenceTest<Estimator, M>)
        is_converged = is_converged && estimator.is_converged(marginal, next);
      marginal = std::move(next);
    }
    return is_converged;
  }

  /// Fits each model to its row of `outputs` (n × N). It runs on one thread, since a user's `fit`
  /// need not be thread-safe.
  void refit(const Matrix<ValueOf<M>>& outputs, int /*threads*/) {
    for (Index row = 0; M & marginal : marginals) {
      marginal = M::fit(get_orientation(row) * outputs.row(row).transpose());
      ++row;
    }
  }

  /// Updates the models for new outputs, of which output i is `phases(i)` times the old output
  /// `order[i]`. Both arguments have n entries, and each phase has modulus 1. A family without
  /// `rotated(phase)` need not contain the reflected distribution, so its models are only permuted,
  /// and `orientations` records the phases.
  void reorder(const std::vector<Index>& order, const Vector<ValueOf<M>>& phases) {
    detail::reorder_marginals(marginals, order, phases, [](const M& model, ValueOf<M> phase) {
      if constexpr (detail::RotatableMarginal<M>) {
        return detail::rotate_marginal(model, phase);
      } else {
        return model;
      }
    });
    if constexpr (!detail::RotatableMarginal<M>) {
      orientations.resize(marginals.size(), 1);
      detail::reorder_marginals(orientations, order, phases, [](auto orientation, auto phase) {
        return orientation * Eigen::numext::conj(phase);
      });
    }
  }

private:
  ValueOf<M> get_orientation(Index row) const {
    return row < std::ssize(orientations) ? orientations[static_cast<std::size_t>(row)] : 1;
  }

  template <class BatchType>
  NISICA_INLINE static BatchType apply_orientation(ValueOf<M> orientation, BatchType value) {
    if constexpr (detail::RotatableMarginal<M>) {
      return value;
    } else {
      return BatchType(orientation) * value;
    }
  }
};

} // namespace nisica
