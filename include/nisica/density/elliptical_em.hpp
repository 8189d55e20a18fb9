// Batch and stepwise EM for a mixture of elliptical densities. Stepwise EM follows Cappé and
// Moulines (2009), with the step taken in each component's own whitened coordinates.
#pragma once

#include <nisica/density/elliptical_sparse_pass.hpp>
#include <nisica/density/em_loop.hpp>
#include <nisica/density/mixture_data.hpp>
#include <nisica/linalg/sorting.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The fit of one mixture to data of precision T, in which the passes run.
template <class Profile, RealScalar T>
class EllipticalEm {
public:
  using Parameters = EllipticalParameters<Profile>;
  using State = MixtureState<Parameters>;

  /// Refers to its arguments.
  EllipticalEm(const ExecutionContext& context, const MixtureData<double>& data,
               const MixtureOptions& options)
      : context_(context), data_(data), options_(options), n_(data.subsample.rows()),
        tiles_(data.source.template get_tiles<T>()),
        batch_count_(data.count_mini_batches(context, options)) {
    data.fit_gaussian(context); // checks the rank
    // A component narrower than the rounding error of the samples cannot be evaluated.
    min_deviations_ = make_vector(n_, [&](Index i) {
      return std::max(std::sqrt(options.regularization) * data.robust.scales(i),
                      epsilon * std::abs(data.robust.centers(i)));
    });
  }

  /// Starts from `initial_state` if there is one. Returns what run_em does.
  std::vector<State> run(const std::optional<State>& initial_state) const {
    EmSchedule schedule{n_, batch_count_, options_.start_count, data_.partition_kind_count};
    if (initial_state || options_.component_count == 1) schedule = {n_, batch_count_, 1};
    std::vector<Run> runs = run_em(
        context_, options_, schedule,
        [&](int start_index) {
          return Run{initial_state ? *initial_state : initialize(start_index)};
        },
        [&](Run& run) { return iterate(run); });
    std::vector<State> records;
    records.reserve(runs.size());
    for (Run& run : runs) records.push_back(run.extract_result());
    if constexpr (std::same_as<Profile, StudentTProfile>) {
      if (options_.component_count == 1)
        check_point_mass(records.back().components[0].profile.get_degrees_of_freedom());
    }
    return records;
  }

private:
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();

  /// Batch EM is slow where components overlap, so it extrapolates each step with Nesterov's
  /// momentum, and restarts that when the loss rises (O'Donoghue and Candès 2015).
  struct Run : State {
    /// The result of the last M step, before its extrapolation.
    State plain = {};
    /// The number of steps since the restart.
    int momentum_count = 0;

    void restart() {
      if (std::exchange(momentum_count, 0) < 2) return;
      this->components = std::move(plain.components);
      this->weights = std::move(plain.weights);
    }

    State extract_result() {
      restart();
      return std::move(*this);
    }

    void extrapolate() {
      const State previous = std::exchange(plain, {this->components, this->weights});
      const double factor = momentum_count / (momentum_count + 3.0);
      if (momentum_count++ == 0) return;
      double total = 0;
      for (std::size_t k = 0; k < plain.weights.size(); ++k) {
        if (previous.weights[k] > 0)
          this->weights[k] *= std::pow(plain.weights[k] / previous.weights[k], factor);
        total += this->weights[k];
        const Parameters& old = previous.components[k];
        Parameters& component = this->components[k];
        component.mean += factor * (component.mean - old.mean);
        component.whitening += factor * (component.whitening - old.whitening);
        for (Index i = 0; i < old.mean.size(); ++i) { // in the logarithm, to stay positive
          const double entry = plain.components[k].whitening(i, i);
          component.whitening(i, i) = entry * std::pow(entry / old.whitening(i, i), factor);
        }
      }
      for (double& weight : this->weights) weight /= total;
    }
  };

  /// If a fraction ν / (ν + n) of the samples are equal, the likelihood of a Student-t density
  /// grows without bound as it collapses onto them (Kent and Tyler 1991).
  void check_point_mass(double nu) const {
    const Matrix<double>& x = data_.subsample;
    const auto is_less = [&](Index a, Index b) {
      return std::ranges::lexicographical_compare(get_column(x, a), get_column(x, b));
    };
    std::vector<Index> order = list_indices(x.cols());
    std::sort(order.begin(), order.end(), is_less);
    for (auto first = order.begin(), last = first; first != order.end(); first = last) {
      while (last != order.end() && !is_less(*first, *last)) ++last;
      const double fraction = static_cast<double>(last - first) / static_cast<double>(x.cols());
      check_argument(last - first == 1 || fraction * (nu + static_cast<double>(n_)) < nu,
                     context_.get_function_name(), ": about ", std::round(100 * fraction),
                     "% of the samples are one point mass, with the value ", x(0, *first),
                     " in channel 0, and must be fewer for the likelihood to have a maximum; "
                     "remove them, or fit a Mixture");
    }
  }

  State initialize(int start_index) const {
    const Matrix<double>& x = data_.subsample;
    const Clusters clusters = data_.make_partition(context_, options_, start_index);
    std::vector<std::optional<Parameters>> components(clusters.size());
    context_.for_each(std::ssize(clusters), [&](Index k) {
      const std::vector<Index>& indices = clusters.data()[k];
      const Matrix<double> members = indices.empty() ? x : select_columns(x, indices);
      const RobustEllipsoid<double> ellipsoid(members, data_.robust.scales);
      const Vector<double> squared_norms = compute_squared_column_norms(ellipsoid.whiten(members));
      std::vector<double> scales(squared_norms.data(), squared_norms.data() + squared_norms.size());
      scale_values(scales, 1 / static_cast<double>(n_));
      sort_values(scales);
      components.data()[k] = {ellipsoid.mean, ellipsoid.whitening,
                              Profile::make_initial(scales, options_.scale_count)};
    });
    State state;
    for (std::size_t k = 0; k < clusters.size(); ++k) {
      state.components.push_back(std::move(*components[k]));
      state.weights.push_back(static_cast<double>(clusters[k].size() + 1) /
                              static_cast<double>(x.cols() + std::ssize(clusters)));
    }
    return state;
  }

  EllipticalSums compute_sums(const State& state, Index batch_index) const {
    const MiniBatch selection = make_mini_batch(options_, batch_index, batch_count_);
    const TileSource<T> batch = select_mini_batch(tiles_, selection);
    Index statistic_count = 0;
    for (const Parameters& component : state.components)
      statistic_count = std::max(statistic_count, component.profile.get_statistic_count());
    const bool is_pooled = options_.block_size > 1;
    const EllipticalEvaluator<Profile, T> evaluator(
        context_, is_pooled ? std::vector(state.weights.size(), 1.0) : state.weights,
        [&](Index k) -> const Parameters& { return state.components.data()[k]; });
    // Beyond this, gathering each component's samples costs less than the products that it saves.
    constexpr Index max_dense_row_count = 80;
    if (!is_pooled &&
        (!data_.symmetries.empty() || (options_.component_count - 1) * n_ > max_dense_row_count))
      return compute_sparse_sums(context_, batch, evaluator, data_.symmetries, statistic_count,
                                 batch_count_ > 1 ? 1e-3 : 1e-5);
    std::optional<BlockPosterior<T>> blocks;
    if (is_pooled) {
      blocks.emplace(context_, batch,
                     BlockLayout(selection, batch.sample_count, options_.block_size), state.weights,
                     evaluator.get_cost(), [&] {
                       return [&](Tile<T> x, TilePosterior<T>& terms) {
                         return evaluator.compute_terms(x, terms);
                       };
                     });
    }
    return reduce_tiles(context_, batch, 3 * evaluator.get_cost(),
                        [&] {
                          return DenseAccumulator<Profile, T>(
                              evaluator, blocks ? &*blocks : nullptr, statistic_count);
                        })
        .sums;
  }

  double iterate(Run& state) const {
    const int iteration = state.report.iterations;
    const bool is_stepwise = batch_count_ > 1;
    EllipticalSums sums;
    // A mini-batch is empty if there are fewer runs than mini-batches.
    for (Index skipped = 0; sums.total_weight == 0 && skipped < batch_count_; ++skipped)
      sums = compute_sums(state, iteration + skipped);
    if (state.momentum_count > 1 &&
        !(-sums.log_likelihood / sums.total_weight <= state.report.value)) {
      state.restart();
      sums = compute_sums(state, iteration);
    }
    if (!std::isfinite(sums.log_likelihood)) return -sums.log_likelihood;

    const double step = get_step_size(options_, batch_count_, iteration);
    const double total_weight = compute_sum(make_vector(
        sums.columns.cols(), [&](Index k) { return sums.columns(SumLayout::weight, k); }));
    std::vector<char> is_degenerate(state.components.size());
    context_.for_each(sums.columns.cols(), [&](Index k) {
      const double* const column = &sums.columns(0, k);
      const double weight = column[SumLayout::weight];
      const double count = data_.count_samples(weight);
      double& mixing_weight = state.weights.data()[k];
      mixing_weight += step * (weight / total_weight - mixing_weight);
      // Fewer than n + 1 samples give a singular scatter matrix.
      const auto n = static_cast<double>(n_);
      is_degenerate.data()[k] = mixing_weight * static_cast<double>(data_.sample_count) < n + 0.5;
      if (count == 0 || is_degenerate.data()[k]) return;
      // A mini-batch with few samples of a component moves it less.
      update_component(state.components.data()[k], column, count,
                       is_stepwise ? step * count / (count + 1.5 * n) : 1);
    });
    for (std::size_t k = 0; k < is_degenerate.size(); ++k) {
      if (!is_degenerate[k] || !state.can_replace_component(options_)) continue;
      replace_component(state, k);
      state.momentum_count = 0;
    }
    if (!is_stepwise) state.extrapolate();
    return -sums.log_likelihood / sums.total_weight;
  }

  /// Moves `component` a fraction `step` of the way to its M step. If the new scatter matrix is
  /// C Cᵀ in the current whitened coordinates, the new whitening matrix is C⁻¹ W.
  void update_component(Parameters& component, const double* sums, double sample_count,
                        double step) const {
    const SumLayout layout(n_);
    const double weight = sums[SumLayout::weight];
    Matrix<double> scatter = make_zero_matrix<double>(n_, n_);
    double trace = 0;
    const double* second_order = sums + layout.second_order;
    for (Index j = 0; j < n_; ++j) {
      for (Index i = j; i < n_; ++i) scatter(i, j) = *second_order++ / weight;
      trace += scatter(j, j);
    }
    Profile profile = component.profile;
    std::vector<double> statistics;
    statistics.reserve(static_cast<std::size_t>(profile.get_statistic_count()));
    for (Index i = 0; i < profile.get_statistic_count(); ++i)
      statistics.push_back(sums[layout.statistics + i] / weight);
    const double precision = sums[SumLayout::precision] / weight;
    const auto [denominator, factor] = profile.update(
        {static_cast<double>(n_), sample_count, precision, trace, statistics.data()}, step);

    const double shape_step = denominator < infinity ? step : 0;
    Vector<double> shift(n_);
    for (Index i = 0; i < n_; ++i)
      shift(i) = shape_step * sums[SumLayout::first_order + i] / sums[SumLayout::precision];
    const Matrix<double> ridge = compute_gram(scale_columns(component.whitening, min_deviations_));
    for (Index j = 0; j < n_; ++j) {
      scatter(j, j) += epsilon * trace; // exceeds the rounding error of the sums
      for (Index i = j; i < n_; ++i) {
        const double central = shape_step * scatter(i, j) - precision * shift(i) * shift(j);
        scatter(i, j) =
            factor * (central / denominator + (i == j ? 1 - shape_step : 0)) + step * ridge(i, j);
      }
    }
    const auto cholesky_factor = compute_cholesky_factor(std::move(scatter));
    if (!cholesky_factor) return;
    substitute_forward(component.whitening, shift.data());
    add_multiple(get_reals(component.mean), 1, shift.data());
    component.whitening = solve_lower_triangular(*cholesky_factor, std::move(component.whitening));
    component.profile = std::move(profile);
    limit_variances(component);
  }

  /// Raises the diagonal of the scatter matrix where a component collapses onto a channel's ties.
  void limit_variances(Parameters& component) const {
    const Vector<double> variances = compute_squared_row_norms(
        solve_lower_triangular(component.whitening, make_identity<double>(n_)));
    const Vector<double> precisions = compute_squared_column_norms(component.whitening);
    const Vector<double> deficits = make_vector(n_, [&](Index i) {
      return data_.shapes.data()[i].compute_variance_deficit(component.mean(i), variances(i),
                                                             1 / precisions(i));
    });
    if (count_above(deficits, 0) == 0) return;
    const auto factor = compute_cholesky_factor(add_to_diagonal(
        compute_gram(scale_columns(component.whitening, compute_square_roots(deficits))), 1));
    if (factor)
      component.whitening = solve_lower_triangular(*factor, std::move(component.whitening));
  }

  /// Splits the heaviest component along a random direction, in place of component `target`.
  void replace_component(State& state, std::size_t target) const {
    const std::size_t source = state.find_heaviest_component();
    if (source == target) return;
    Vector<double> shift = Random(options_.seed, state.report.replacement_count).gaussian(n_, 1);
    scale_values(get_reals(shift), 0.5 / compute_stable_norm(get_reals(shift)));
    substitute_forward(state.components[source].whitening, shift.data());
    state.components[target] = state.components[source];
    state.components[target].mean += shift;
    state.components[source].mean -= shift;
    state.record_replacement(source, target);
  }

  const ExecutionContext& context_;
  const MixtureData<double>& data_;
  const MixtureOptions& options_;
  Index n_;
  TileSource<T> tiles_;
  Index batch_count_;
  Vector<double> min_deviations_;
};

/// Fits a mixture to samples of scalar type T, from `initial` if that has a value. Returns what
/// run_em does.
template <class Profile, RealScalar T>
[[gnu::noinline]] std::vector<MixtureState<EllipticalParameters<Profile>>>
run_elliptical_em(const ExecutionContext& context, const MixtureData<double>& data,
                  const MixtureOptions& options,
                  const std::optional<MixtureState<EllipticalParameters<Profile>>>& initial = {}) {
  return EllipticalEm<Profile, T>(context, data, options).run(initial);
}

NISICA_PRECOMPILE_COMMON(run_elliptical_em<GaussianProfile, double>);
NISICA_PRECOMPILE_COMMON(run_elliptical_em<GaussianProfile, float>);
NISICA_PRECOMPILE_COMMON(run_elliptical_em<StudentTProfile, double>);
NISICA_PRECOMPILE_COMMON(run_elliptical_em<StudentTProfile, float>);
NISICA_PRECOMPILE_COMMON(run_elliptical_em<ScaleMixtureProfile, double>);
NISICA_PRECOMPILE_COMMON(run_elliptical_em<ScaleMixtureProfile, float>);

} // namespace nisica::detail
