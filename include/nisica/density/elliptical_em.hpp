// Batch and stepwise EM for a mixture of elliptical densities. Stepwise EM follows Cappé and
// Moulines (2009), with the step taken in each component's own whitened coordinates.
#pragma once

#include <nisica/density/elliptical_pass.hpp>
#include <nisica/density/em_loop.hpp>
#include <nisica/density/mixture_data.hpp>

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
        tiles_(data.samples.attach_weights(data.samples.get_source().template get_tiles<T>())),
        batch_count_(count_mini_batches()) {
    data.fit_gaussian(context); // checks the rank
    // A component narrower than the rounding error of the samples cannot be evaluated.
    min_deviations_ = (std::sqrt(options.regularization) * data.robust.scales)
                          .cwiseMax(epsilon * data.robust.centers.cwiseAbs());
  }

  /// Starts from `initial_state` if there is one.
  State run(const std::optional<State>& initial_state = {}) const {
    const bool has_one_start = initial_state || options_.component_count == 1;
    return run_em(
        context_, options_, n_, batch_count_, has_one_start ? 1 : options_.start_count,
        [&](int start_index) { return initial_state ? *initial_state : initialize(start_index); },
        [&](State& state) { return iterate(state); });
  }

private:
  static constexpr double epsilon = std::numeric_limits<T>::epsilon();

  /// Uses the effective sample count, since unequal weights make a mini-batch less representative.
  Index count_mini_batches() const {
    const auto count = static_cast<Index>(
        std::ceil(data_.samples.get_effective_count() / static_cast<double>(options_.batch_size)));
    return options_.algorithm == EmAlgorithm::stepwise ||
                   (options_.algorithm == EmAlgorithm::automatic && count > 4)
               ? count
               : 1;
  }

  State initialize(int start_index) const {
    const Matrix<double>& x = data_.subsample;
    const Clusters clusters = make_initial_clusters(
        context_, x, data_.robust, options_.component_count, options_.seed, start_index);
    std::vector<std::optional<Parameters>> components(clusters.size());
    context_.for_each(std::ssize(clusters), [&](Index k) {
      const std::vector<Index>& indices = clusters.data()[k];
      Matrix<double> members(n_, std::ssize(indices));
      for (Index j = 0; const Index index : indices) members.col(j++) = x.col(index);
      if (indices.empty()) members = x;
      const RobustEllipsoid<double> ellipsoid(members, data_.robust.scales);
      const Matrix<double> y = ellipsoid.whiten(members);
      std::vector<double> scales;
      scales.reserve(static_cast<std::size_t>(y.cols()));
      for (Index j = 0; j < y.cols(); ++j)
        scales.push_back(y.col(j).squaredNorm() / static_cast<double>(n_));
      std::sort(scales.begin(), scales.end());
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

  /// Large steps make progress, and the small ones at the end average out the mini-batches' noise.
  double get_step_size(int iteration) const {
    if (batch_count_ == 1) return 1;
    const double remainder = 1 - iteration / static_cast<double>(options_.max_iterations);
    return 0.015 + 0.8 * remainder * remainder;
  }

  double iterate(State& state) const {
    const int iteration = state.report.iterations;
    const bool is_stepwise = batch_count_ > 1;
    Index statistic_count = 0;
    for (const Parameters& component : state.components)
      statistic_count = std::max(statistic_count, component.profile.get_statistic_count());
    const EllipticalEvaluator<Profile, T> evaluator(
        context_, state.weights,
        [&](Index k) -> const Parameters& { return state.components.data()[k]; });
    EllipticalSums sums;
    // With sample weights, a mini-batch may have no weight at all.
    for (Index skipped = 0; sums.total_weight == 0 && skipped < batch_count_; ++skipped) {
      sums = compute_elliptical_sums(
          context_, select_mini_batch(tiles_, iteration + skipped, batch_count_, options_.seed),
          evaluator, data_.symmetries, statistic_count, is_stepwise ? 1e-3 : 1e-5);
    }
    if (!std::isfinite(sums.log_likelihood)) return -sums.log_likelihood;

    const double step = get_step_size(iteration);
    const double total_weight = sums.columns.row(SumLayout::weight).sum();
    std::vector<char> is_degenerate(state.components.size());
    context_.for_each(sums.columns.cols(), [&](Index k) {
      const double* const column = &sums.columns(0, k);
      const double weight = column[SumLayout::weight];
      const double count = weight > 0 ? weight * weight / column[SumLayout::squared_weight] : 0;
      double& mixing_weight = state.weights.data()[k];
      mixing_weight += step * (weight / total_weight - mixing_weight);
      // Fewer than n + 1 samples give a singular scatter matrix.
      const auto n = static_cast<double>(n_);
      is_degenerate.data()[k] =
          (is_stepwise ? mixing_weight * data_.samples.get_effective_count() : count) < n + 0.5;
      if (count == 0 || is_degenerate.data()[k]) return;
      // A mini-batch with few samples of a component moves it less.
      update_component(state.components.data()[k], column, count,
                       is_stepwise ? step * count / (count + 1.5 * n) : 1);
    });
    for (std::size_t k = 0; k < is_degenerate.size(); ++k) {
      if (is_degenerate[k] && state.can_replace_component(options_)) replace_component(state, k);
    }
    return -sums.log_likelihood / sums.total_weight;
  }

  /// Moves `component` a fraction `step` of the way to its M step. If the new scatter matrix is
  /// C Cᵀ in the current whitened coordinates, the new whitening matrix is C⁻¹ W.
  void update_component(Parameters& component, const double* sums, double sample_count,
                        double step) const {
    const SumLayout layout(n_);
    const double weight = sums[SumLayout::weight];
    Matrix<double> scatter = Matrix<double>::Zero(n_, n_);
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

    Vector<double> shift(n_);
    for (Index i = 0; i < n_; ++i)
      shift(i) = step * sums[SumLayout::first_order + i] / sums[SumLayout::precision];
    const Matrix<double> ridge =
        compute_gram<double>(component.whitening * min_deviations_.asDiagonal());
    for (Index j = 0; j < n_; ++j) {
      scatter(j, j) += epsilon * trace; // exceeds the rounding error of the sums
      for (Index i = j; i < n_; ++i) {
        const double central = step * scatter(i, j) - precision * shift(i) * shift(j);
        scatter(i, j) =
            factor * (central / denominator + (i == j ? 1 - step : 0)) + step * ridge(i, j);
      }
    }
    const auto cholesky_factor = compute_cholesky_factor(std::move(scatter));
    if (!cholesky_factor) return;
    substitute_forward(component.whitening, shift.data());
    component.mean += shift;
    component.whitening = solve_lower_triangular(*cholesky_factor, std::move(component.whitening));
    component.profile = std::move(profile);
  }

  /// Splits the heaviest component along a random direction, in place of component `target`.
  void replace_component(State& state, std::size_t target) const {
    const std::size_t source = state.find_heaviest_component();
    if (source == target) return;
    Vector<double> shift = Random(options_.seed, state.report.replacement_count).gaussian(n_, 1);
    shift *= 0.5 / shift.norm();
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

/// Fits a mixture to samples of scalar type T, from `initial` if that has a value.
template <class Profile, RealScalar T>
[[gnu::noinline]] MixtureState<EllipticalParameters<Profile>>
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
