// Fits a model to every row of the data: in memory, streamed or distributed.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/context.hpp>
#include <nisica/data/subsample.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/data/validation.hpp>
#include <nisica/data/weights.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/estimator.hpp>
#include <nisica/marginal/iterative_fit.hpp>
#include <nisica/marginal/rows.hpp>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace nisica {

struct FitOptions {
  /// The maximum number of samples that a fit takes from streamed data if it cannot use sums.
  Index subsample = 50'000;
  std::int64_t seed = 0;
  /// 0 means one per core.
  int threads = 0;
};

/// Data of any precision that the model M describes: real for a real model, and complex otherwise.
template <class X, class M>
concept DataOf = SampleData<X> && std::same_as<DoublePrecision<typename X::Scalar>, ValueOf<M>>;

namespace detail {

/// Validates the options, once, on all ranks.
template <SampleData X>
ExecutionContext make_execution_context(const char* function_name, const X& x,
                                        const FitOptions& options) {
  const auto validate = [&] {
    check_argument(options.subsample > 1, function_name,
                   ": FitOptions::subsample = ", options.subsample, " must be at least 2");
  };
  return make_execution_context(function_name, x, options.threads,
                                {{"FitOptions::subsample", static_cast<double>(options.subsample)},
                                 {"FitOptions::seed", static_cast<double>(options.seed)}},
                                validate);
}

/// Returns `fit(context, view)` for all samples if they are in this process's memory, or else for a
/// seeded subsample, which is the same on all ranks.
template <SampleData X, class Fit>
auto fit_to_resident_samples(const char* function_name, const X& x, const FitOptions& options,
                             const Fit& fit) {
  const ExecutionContext context = make_execution_context(function_name, x, options);
  return context.run([&] {
    if constexpr (Resident<X>) {
      return fit(context, as_source(x).get_view(0, x.cols()));
    } else {
      const AnySource source(x);
      check_finite_source(context, source);
      return fit(context,
                 make_view(draw_subsample(context, source, options.subsample, options.seed)));
    }
  });
}

struct MarginalSums {
  /// statistics x rows.
  Matrix<double> statistics;
  /// Each row's distance from a reference sample, which is zero only if the row is constant.
  Vector<double> variation;

  void list_fields(FieldList& fields) { fields.add(statistics, variation); }
};

/// Sums the statistics of each row whose fit has not converged.
template <MarginalModel M, MarginalEstimator<M> E>
class MarginalAccumulator {
  using V = ValueOf<M>;

public:
  MarginalAccumulator(const E& estimator, const std::vector<IterativeFit<M, E>>& fits,
                      const Matrix<V>& reference)
      : estimator_(estimator), fits_(fits), reference_(reference), sums_(make_zero_sums()) {}

  void add_tile(Tile<V> tile, Index /*first*/) {
    for (Index row = 0; const IterativeFit<M, E>& fit : fits_) {
      if (!fit.has_converged()) add_row(tile, row, fit.model());
      ++row;
    }
  }

  MarginalSums extract_sum() { return std::exchange(sums_, make_zero_sums()); }

private:
  MarginalSums make_zero_sums() const {
    return {Matrix<double>::Zero(estimator_.statistic_count(), reference_.rows()),
            Vector<double>::Zero(reference_.rows())};
  }

  void add_row(Tile<V> tile, Index row, const M& model) {
    accumulate_tile_row(estimator_, model, tile, row, get_column(sums_.statistics, row));
    Batch<double> variation = 0;
    for (Index index = 0; index < tile.samples(); index += tile.step) {
      const BatchOf<V> offset = tile.load(row, index) - BatchOf<V>(reference_(row, 0));
      if constexpr (ComplexScalar<V>) {
        variation += abs(offset.real()) + abs(offset.imag());
      } else {
        variation += abs(offset);
      }
    }
    sums_.variation(row) += variation.sum();
  }

  const E& estimator_;
  const std::vector<IterativeFit<M, E>>& fits_;
  const Matrix<V>& reference_;
  MarginalSums sums_;
};

/// Iterates `estimator` on all samples. A model that declares an Estimator starts from its fit to a
/// subsample, which locates data of any offset and scale; any other starts from its default.
template <MarginalModel M, MarginalEstimator<M> E>
std::vector<M> fit_rows_from_sums(const ExecutionContext& context,
                                  const AnySource<ValueOf<M>>& source, const E& estimator) {
  const Matrix<ValueOf<M>> subsample =
      draw_subsample(context, source, DeclaresEstimator<M> ? 256 : 1, 0);
  std::vector<IterativeFit<M, E>> fits;
  for (Index row = 0; row < source.rows(); ++row) {
    const Vector<ValueOf<M>> values = subsample.row(row);
    const bool can_fit = values.allFinite() && (values.array() != values(0)).any();
    const auto fit_subsample = [&] { return can_fit ? M::fit(values) : M{}; };
    fits.emplace_back(
        call_with_error_context(fit_subsample, context.get_function_name(), ": channel ", row),
        estimator);
  }
  while (!std::ranges::all_of(fits, &IterativeFit<M, E>::has_converged)) {
    const auto [sums, sample_count] =
        reduce_tiles(context, source.get_tiles(), 50 * source.rows(),
                     [&] { return MarginalAccumulator<M, E>(estimator, fits, subsample); });
    if (!are_all_finite(sums.variation)) check_finite_source(context, source);
    for (Index row = 0; row < source.rows(); ++row) {
      IterativeFit<M, E>& fit = fits[static_cast<std::size_t>(row)];
      if (fit.has_converged()) continue;
      const auto update_fit = [&, &totals = sums, count = sample_count] {
        check_argument(totals.variation(row) != 0, "all samples are equal to ", subsample(row, 0),
                       ", and must vary to have a density");
        fit.update_model(get_column(totals.statistics, row), static_cast<double>(count));
      };
      call_with_error_context(update_fit, context.get_function_name(), ": channel ", row);
    }
  }
  std::vector<M> models(fits.size());
  std::ranges::transform(fits, models.begin(), &IterativeFit<M, E>::model);
  return models;
}

} // namespace detail

/// `fit(samples)` for each row of `x` (channels x samples), such as `ExponentialPower::fit_cdf`.
/// `fit` receives all samples of a matrix, and a seeded subsample of a source. Several threads call
/// it at once.
///
/// Throws InvalidInput if `x` is empty or not finite, or if `fit` does.
template <SampleData X, std::invocable<Samples<DoublePrecision<typename X::Scalar>>> Fit>
auto fit_marginals(const X& x, const Fit& fit, const FitOptions& options = {}) {
  const auto fit_row = [&](Index /*row*/, const auto& samples) {
    detail::check_finite_samples<DoublePrecision<typename X::Scalar>>("fit_marginals", samples);
    return fit(samples);
  };
  return detail::fit_to_resident_samples("fit_marginals", x, options,
                                         [&](const auto& context, const auto& view) {
                                           return detail::map_rows(context, view, fit_row);
                                         });
}

/// One M for each row of `x` (channels x samples), which `estimator` fits to all samples, also of
/// streamed and distributed data. Throws InvalidInput if `x` is empty or not finite, if a row is
/// constant, or if `estimator` does.
template <MarginalModel M, DataOf<M> X, MarginalEstimator<M> E>
std::vector<M> fit_marginals(const X& x, const E& estimator, const FitOptions& options = {}) {
  const auto context = detail::make_execution_context("fit_marginals", x, options);
  return context.run(
      [&] { return detail::fit_rows_from_sums<M>(context, detail::AnySource(x), estimator); });
}

/// One M for each row of `x` (channels x samples). A SummableMarginal, or a model with an
/// Estimator, is fitted to all samples, also of streamed and distributed data. Throws as the others
/// do.
template <MarginalModel M, DataOf<M> X>
std::vector<M> fit_marginals(const X& x, const FitOptions& options = {}) {
  if constexpr (MarginalEstimator<detail::EstimatorOf<M>, M> && !detail::Resident<X>) {
    return fit_marginals<M>(x, detail::EstimatorOf<M>{}, options);
  } else {
    const auto fit = [](const Samples<ValueOf<M>>& samples) { return M::fit(samples); };
    return fit_marginals(x, fit, options);
  }
}

/// The same with one weight per sample of this rank, as in WhiteningOptions. A model that cannot be
/// fitted from sums receives a resample in proportion to the weights. Also throws InvalidInput if a
/// weight is negative or not finite, or if all are zero.
template <MarginalModel M, DataOf<M> X>
std::vector<M> fit_marginals(const X& x, const Samples<>& weights, const FitOptions& options = {}) {
  const auto context = detail::make_execution_context("fit_marginals", x, options);
  return context.run([&] {
    const auto source =
        detail::attach_weights(context, detail::AnySource(x), detail::get_reals(weights), true);
    if constexpr (MarginalEstimator<detail::EstimatorOf<M>, M>) {
      return detail::fit_rows_from_sums<M>(context, source, detail::EstimatorOf<M>{});
    } else {
      detail::check_finite_source(context, source);
      const Index count = std::max(options.subsample, detail::Resident<X> ? x.cols() : 0);
      return fit_marginals<M>(detail::draw_subsample(context, source, count, options.seed),
                              options);
    }
  });
}

} // namespace nisica
