// Batch and stepwise EM for a mixture of ICA models (Lee, Lewicki and Sejnowski 2000). As in AMICA
// (Palmer et al. 2008), the M step is one Newton step of each component's filters, and then one
// update of its marginals.
#pragma once

#include <nisica/data/tile_cache.hpp>
#include <nisica/density/elliptical_em.hpp>
#include <nisica/ica/density/pass.hpp>
#include <nisica/ica/fit.hpp>
#include <nisica/ica/objective/preconditioner.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

namespace nisica::detail {

template <MarginalModel M>
class IcaMixtureEm {
public:
  using Component = IcaComponent<M>;
  using State = MixtureState<Component>;

  /// Refers to its arguments. Throws InvalidInput if the data's covariance is singular.
  IcaMixtureEm(const ExecutionContext& context, const MixtureData<double>& data,
               const MixtureOptions& options)
      : context_(context), data_(data), options_(options), n_(data.source.rows()),
        batch_count_(data.count_mini_batches(context, options)), white_(data.fit_gaussian(context)),
        coloring_(solve_lower_triangular(white_.whitening, make_identity<double>(n_))),
        tiles_(round_tiles(multiply_tiles(
            white_.whitening, data.source.get_tiles(white_.mean, make_constant_vector(n_, 1))))) {
    if (batch_count_ == 1 &&
        (data.source.is_in_memory() || data.source.cols() <= 4 * options.batch_size))
      tiles_ =
          attach_weights(TileCache<double>(context, tiles_).get_tiles(), data.source.get_access());
  }

  /// The component with the outputs of `model`.
  Component make_component(const LinearMap<>& model, std::vector<M> marginals = {}) const {
    Component component{multiply_matrices(model.unmixing(), coloring_),
                        multiply_matrices<double>(model.unmixing(), model.mean() - white_.mean)};
    component.likelihood.marginals = std::move(marginals);
    component.likelihood.prepare(n_);
    return component;
  }

  /// The inverse of make_component.
  LinearMap<> make_model(const Component& component) const {
    Matrix<double> mixing = multiply_matrices(coloring_, invert_matrix(component.w));
    Vector<double> mean = white_.mean + multiply_matrices<double>(mixing, component.offset);
    return {multiply_matrices(component.w, white_.whitening), std::move(mixing), std::move(mean)};
  }

  /// Returns the best of the runs from the states `make_state(index)`, for indices below `count`.
  State run(int count, FunctionRef<State(int)> make_state) const {
    return run_em(context_, options_, {n_, batch_count_, count}, make_state,
                  [&](State& state) { return iterate(state); })
        .back();
  }

  /// Starts from mixtures of Student-t densities, for data of precision T. They are far cheaper,
  /// and tell regimes apart by their covariances.
  template <RealScalar T>
  State run_from_scratch() const {
    const Index sample_count =
        std::max(data_.subsample.cols(),
                 std::min(4 * options_.batch_size,
                          options_.component_count * n_ *
                              std::max<Index>(200, 4 * n_))); // as the start of `ica` uses
    const Matrix<double> x = draw_subsample(context_, data_.source, sample_count, options_.seed);
    if (options_.component_count == 1)
      return run(1, [&](int /*index*/) {
        return State{{separate_samples(x, white_.mean, white_.whitening)}, {1}};
      });
    MixtureOptions coarse = options_;
    coarse.algorithm = EmAlgorithm::automatic;
    coarse.max_iterations = 50;
    coarse.tolerance = 1e-4;
    coarse.callback = {};
    // The subsample is enough, but it has no blocks.
    const ExecutionContext local(context_.get_function_name(), context_.get_threads());
    const auto starts = options_.block_size > 1
                            ? run_elliptical_em<StudentTProfile, T>(context_, data_, coarse)
                            : run_elliptical_em<StudentTProfile, double>(
                                  local, {local, AnySource(x), std::nullopt, coarse}, coarse);
    // Pooled responsibilities are nearly 0 or 1, and so keep a wrong partition. A fit without
    // pooling provides a start that does not depend on the covariances.
    const int first = options_.block_size > 1 ? 1 : 0;
    return run(first + static_cast<int>(starts.size()), [&](int index) {
      if (index >= first) return initialize(local, starts.data()[index - first], x);
      MixtureOptions unpooled = coarse;
      unpooled.block_size = unpooled.start_count = 1;
      State state = IcaMixtureEm(context_, data_, unpooled).template run_from_scratch<T>();
      state.report = {};
      return state;
    });
  }

private:
  /// Assigns each column of `x`, which is the same on all ranks, to a component of `start`.
  State initialize(const ExecutionContext& local,
                   const MixtureState<EllipticalParameters<StudentTProfile>>& start,
                   const Matrix<double>& x) const {
    Matrix<double> responsibilities(options_.component_count, x.cols());
    evaluate_samples<StudentTProfile>(
        local,
        {local, start.weights, [&](Index k) -> const auto& { return start.components.data()[k]; }},
        AnySource(x), &responsibilities);
    Clusters clusters(start.components.size());
    for (Index t = 0; t < x.cols(); ++t) {
      const auto column = get_column(responsibilities, t);
      clusters.data()[std::max_element(column.begin(), column.end()) - column.begin()].push_back(t);
    }
    State state{std::vector<Component>(clusters.size()), start.weights};
    for (std::size_t k = 0; k < clusters.size(); ++k) {
      state.components[k] = separate_samples(
          select_columns(x, clusters[k]), start.components[k].mean, start.components[k].whitening);
    }
    return state;
  }

  /// The component of the default ICA of `x`; or that of `whitening`, if `x` has no full rank.
  Component separate_samples(const Matrix<double>& x, const Vector<double>& mean,
                             const Matrix<double>& whitening) const {
    const LinearMap<> white(whitening, solve_lower_triangular(whitening, make_identity<double>(n_)),
                            mean);
    try {
      const Matrix<double> z = white.forward(x, context_.get_threads());
      const LinearMap<> model = ica(z, {.components = n_,
                                        .tolerance = 1e-2,
                                        .max_iterations = 100,
                                        .seed = options_.seed,
                                        .threads = context_.get_threads()})
                                    .model;
      return make_component({multiply_matrices(model.unmixing(), whitening),
                             multiply_matrices(white.mixing(), model.mixing()),
                             white.inverse(model.mean())});
    } catch (const InvalidInput&) {
      return make_component(white);
    }
  }

  double iterate(State& state) const {
    const int iteration = state.report.iterations;
    MiniBatch selection = make_mini_batch(options_, iteration, batch_count_);
    // A mini-batch is empty if there are fewer runs than mini-batches.
    while (count_on_all_ranks(context_, select_mini_batch(tiles_, selection).sample_count) == 0)
      ++selection.index;
    const TileSource<float> batch = select_mini_batch(tiles_, selection);
    Matrix<float> responsibilities =
        allocate_matrix<float>(round_up(batch.sample_count, tile_width), options_.component_count);
    const IcaMixtureSums sums = compute_expectations(state, selection, batch, responsibilities);
    if (!std::isfinite(sums.log_likelihood)) return -sums.log_likelihood;

    const double total_weight = compute_sum(sums.weights);
    const double step = get_step_size(options_, batch_count_, iteration);
    // Fewer than n + 1 samples do not determine the filters.
    const auto can_update = [&](Index k) {
      return data_.count_samples(sums.weights(k)) > static_cast<double>(n_) + 0.5;
    };
    context_.for_each(options_.component_count, [&](Index k) {
      state.weights.data()[k] += step * (sums.weights(k) / total_weight - state.weights.data()[k]);
      if (can_update(k)) update_filters(state.components.data()[k], sums, k, step);
    });
    const PackedIcaModels<M> models(state.components);
    const Matrix<double> statistics =
        reduce_tiles(context_, batch, models.get_cost(), [&] {
          return MarginalStatisticsAccumulator<M>(models, responsibilities);
        }).sums;
    context_.for_each(options_.component_count, [&](Index k) {
      if (can_update(k))
        update_marginals(state.components.data()[k], statistics.middleCols(k * n_, n_),
                         sums.weights(k), step);
    });
    double log_determinant = 0;
    for (Index i = 0; i < n_; ++i) log_determinant += std::log(white_.whitening(i, i));
    return -sums.log_likelihood / total_weight - log_determinant;
  }

  IcaMixtureSums compute_expectations(const State& state, MiniBatch selection,
                                      const TileSource<float>& batch,
                                      Matrix<float>& responsibilities) const {
    const PackedIcaModels<M> models(state.components);
    std::optional<BlockPosterior<float>> blocks;
    if (options_.block_size > 1) {
      blocks.emplace(
          context_, batch, BlockLayout(selection, batch.sample_count, options_.block_size),
          state.weights, models.get_cost(), [&] {
            return [outputs = typename PackedIcaModels<M>::Outputs(models)](
                       Tile<float> z, TilePosterior<float>& posterior) mutable {
              for (Index k = 0; k < posterior.component_count; ++k)
                outputs.compute_terms(k, outputs.compute_outputs(k, z), 0, posterior.get_terms(k));
              return 0.0;
            };
          });
    }
    return reduce_tiles(context_, batch, models.get_cost(),
                        [&] {
                          return ExpectationAccumulator<M>(
                              models, state.weights, blocks ? &*blocks : nullptr, responsibilities);
                        })
        .sums;
  }

  /// Centers and standardizes the outputs, and applies I − step E to them, where E is the relative
  /// gradient divided by the Hessian of independent outputs. E ψ² stands for E ψ′, which it equals
  /// for a fitted marginal.
  void update_filters(Component& component, const IcaMixtureSums& sums, Index k,
                      double step) const {
    const double weight = sums.weights(k);
    const auto get_mean = [&](Index i) { return sums.outputs(i, k) / weight; };
    const auto get_gradient = [&](Index i, Index j) {
      return sums.gradient_adjoints(j, k * n_ + i) / weight;
    };
    const auto get_curvature = [&](Index i, Index j) {
      return sums.squared_scores(i, k) * sums.squared_outputs(j, k) / (weight * weight);
    };
    const Matrix<double> gradient = make_matrix<double>(n_, n_, get_gradient);
    if (batch_count_ == 1 && component.derivative > 0) {
      // The Hessian is inexact for dependent outputs. The secant along the last direction gives the
      // step that would have been best, if the loss is convex there.
      const double decrease =
          1 - compute_inner_product(gradient, component.direction) / component.derivative;
      component.step_size = std::min(component.step_size / std::max(decrease, 0.5), 2.0);
    }
    component.direction = make_matrix<double>(n_, n_, [&](Index i, Index j) {
      return i == j ? 0
                    : solve_pair(get_curvature(i, j), get_curvature(j, i), 1, gradient(i, j),
                                 gradient(j, i));
    });
    component.derivative = compute_inner_product(gradient, component.direction);
    constexpr double max_change = 0.3; // of an output, within which its marginal remains a guide
    component.step_size = std::min(batch_count_ == 1 ? component.step_size : step,
                                   max_change / find_max(compute_row_norms(component.direction)));

    // A component that collapses onto ties stops where single precision ends.
    constexpr double max_row_norm = 1e4;
    const Vector<double> norms = compute_row_norms(component.w);
    const Vector<double> scales = make_vector(n_, [&](Index i) {
      const double variance =
          std::max(sums.squared_outputs(i, k) / weight - get_mean(i) * get_mean(i), 0.0);
      return std::min(1 / std::sqrt(std::lerp(1.0, variance, step)), max_row_norm / norms(i));
    });
    const Matrix<double> change = scale_rows(
        scales, add_to_diagonal(scale_matrix(component.direction, -component.step_size), 1));
    component.w = multiply_matrices(change, component.w);
    component.offset = multiply_matrices<double>(
        change, make_vector(n_, [&](Index i) { return component.offset(i) + step * get_mean(i); }));
  }

  void update_marginals(Component& component, Matrix<double> sums, double weight,
                        double step) const {
    Matrix<double> means = scale_matrix(std::move(sums), 1 / weight);
    const bool has_average = component.statistics.size() > 0;
    if (has_average)
      means = add_scaled(scale_matrix(std::move(means), step), 1 - step, component.statistics);
    // An exponential average holds about 2 / step − 1 mini-batches.
    const double batch_count =
        has_average ? std::min(2 / step - 1, static_cast<double>(batch_count_)) : 1;
    const bool has_same_bins =
        component.likelihood.update(means, std::max<Index>(std::llround(batch_count * weight), 1));
    const bool can_average = has_same_bins || !HasConvergenceTest<EstimatorOf<M>, M>;
    component.statistics = batch_count_ > 1 && can_average ? std::move(means) : Matrix<double>();
  }

  const ExecutionContext& context_;
  const MixtureData<double>& data_;
  const MixtureOptions& options_;
  Index n_;
  Index batch_count_;
  /// z = white_.whitening (x − white_.mean), and coloring_ is the inverse.
  EllipticalParameters<GaussianProfile> white_;
  Matrix<double> coloring_;
  TileSource<float> tiles_;
};

} // namespace nisica::detail
