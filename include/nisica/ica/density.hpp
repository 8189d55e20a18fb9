// nisica::IcaDensity: an ICA model as a density, alone or as the component of a Mixture.
#pragma once

#include <nisica/density/factorial.hpp>
#include <nisica/density/mixture.hpp>
#include <nisica/ica/density/em.hpp>
#include <nisica/transform/linear.hpp>

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace nisica {

struct IcaDensityOptions {
  int max_iterations = 200;
  /// The fit stops when an iteration changes the log-loss by at most this, in nats per sample and
  /// dimension.
  double tolerance = 1e-7;
  std::int64_t seed = 0;
  /// 0 means one per core.
  int threads = 0;
};

/// log p(x) = Σᵢ log pᵢ(yᵢ) + log |det unmixing|, where y = unmixing · (x − mean).
template <IcaMarginal M = LogSpline>
class IcaDensity {
public:
  using Scalar = double;

  /// Throws InvalidInput unless `model` is square, with one output for each of `marginals`.
  IcaDensity(LinearMap<> model, std::vector<M> marginals)
      : model_(std::move(model)), sources_(std::move(marginals)) {
    detail::check_argument(model_.inputs() == dimensions() && model_.outputs() == dimensions(),
                           "IcaDensity: model.unmixing() is ", model_.outputs(), " x ",
                           model_.inputs(),
                           ", and must be square with marginals.size() = ", dimensions(), " rows");
    log_determinant_ = model_.log_determinant();
  }

  /// Fits all parameters to all samples of `x` (n x N) by maximum likelihood. The outputs have a
  /// mean of 0 and a variance of 1, if clipped at 30. Throws InvalidInput if `x` is not finite, or
  /// if its covariance is singular.
  template <detail::RealData X>
  static IcaDensity fit(const X& x, const IcaDensityOptions& options = {}) {
    return run_fit("IcaDensity::fit", x, std::nullopt, options, nullptr);
  }

  /// Maximizes Σ weights(i) log p(xᵢ). `weights` has one entry per sample of this rank. Also throws
  /// InvalidInput if a weight is negative or not finite, or if all are zero.
  template <detail::RealData X>
  static IcaDensity fit(const X& x, const Samples<>& weights,
                        const IcaDensityOptions& options = {}) {
    return run_fit("IcaDensity::fit", x, detail::to_optional_weights(weights), options, nullptr);
  }

  /// Returns the fit that starts from this density, and so keeps the outputs' order and signs.
  template <detail::RealData X>
  IcaDensity refit(const X& x, const IcaDensityOptions& options = {}) const {
    return run_fit("IcaDensity::refit", x, std::nullopt, options, this);
  }

  template <detail::RealData X>
  IcaDensity refit(const X& x, const Samples<>& weights,
                   const IcaDensityOptions& options = {}) const {
    return run_fit("IcaDensity::refit", x, detail::to_optional_weights(weights), options, this);
  }

  /// The mean, and the unmixing and mixing matrices.
  const LinearMap<>& get_model() const& { return model_; }
  LinearMap<> get_model() const&& { return model_; }
  /// One per output of the model.
  const std::vector<M>& get_marginals() const& { return sources_.marginals(); }
  std::vector<M> get_marginals() const&& { return sources_.marginals(); }
  Index dimensions() const { return sources_.dimensions(); }

  /// The mean and the filters, whose scales belong to the marginals.
  Index parameter_count() const
    requires detail::MarginalTraits<M>::has_parameter_count
  {
    return dimensions() * dimensions() + sources_.parameter_count();
  }

  double entropy() const
    requires MarginalWithEntropy<M>
  {
    return sources_.entropy() - log_determinant_;
  }

  /// Returns log p of each column of `x` (dimensions() x N), in nats. Throws InvalidInput for
  /// another row count or a non-finite value.
  template <detail::RealData X>
  Vector<double> log_density(const X& x, ThreadCount threads = {}) const {
    const detail::ExecutionContext context("IcaDensity::log_density", threads.value());
    detail::check_row_count(context.get_function_name(), dimensions(), x.rows(), x.cols());
    return detail::map_column_blocks(
        context, detail::AnySource(x), [&](const Matrix<double>& block) {
          Vector<double> values = sources_.log_density(model_.forward(block, threads), threads);
          for (double& value : values) value += log_determinant_;
          return values;
        });
  }

  /// Returns dimensions() x `count` samples, determined by `seed`. Throws InvalidInput if `count`
  /// is negative.
  Matrix<double> sample(Index count, std::int64_t seed = 0, ThreadCount threads = {}) const
    requires SampleableMarginal<M>
  {
    return model_.inverse(sources_.sample(count, seed, threads), threads);
  }

private:
  template <class X>
  static IcaDensity run_fit(const char* function_name, const X& x, detail::OptionalWeights weights,
                            const IcaDensityOptions& options, const IcaDensity* initial) {
    const MixtureOptions em_options{.component_count = 1,
                                    .algorithm = EmAlgorithm::batch,
                                    .max_iterations = options.max_iterations,
                                    .tolerance = options.tolerance,
                                    .seed = options.seed,
                                    .threads = options.threads};
    const auto context = detail::make_execution_context(function_name, x, em_options);
    return context.run([&] {
      std::optional<detail::MixtureState<IcaDensity>> start;
      if (initial != nullptr) {
        detail::check_row_count(function_name, initial->dimensions(), x.rows(), x.cols());
        start = {{*initial}, {1}};
      }
      const detail::MixtureData<double> data(context, detail::AnySource(x), weights, em_options);
      return detail::BuiltInEm<IcaDensity>::template run<typename X::Scalar>(
                 context, data, em_options, start ? &*start : nullptr)
          .components.front();
    });
  }

  LinearMap<> model_;
  Factorial<M> sources_;
  double log_determinant_ = 0;
};

namespace detail {

template <IcaMarginal M>
struct BuiltInEm<IcaDensity<M>> {
  using State = MixtureState<IcaDensity<M>>;

  template <RealScalar T>
  [[gnu::noinline]] static State run(const ExecutionContext& context,
                                     const MixtureData<double>& data, const MixtureOptions& options,
                                     const State* initial) {
    const IcaMixtureEm<M> em(context, data, options);
    const auto convert_initial = [&](int /*index*/) {
      typename IcaMixtureEm<M>::State state{{}, initial->weights};
      for (const IcaDensity<M>& density : initial->components)
        state.components.push_back(em.make_component(density.get_model(), density.get_marginals()));
      return state;
    };
    auto result =
        initial != nullptr ? em.run(1, convert_initial) : em.template run_from_scratch<T>();
    State state{{}, std::move(result.weights), std::move(result.report)};
    for (IcaComponent<M>& component : result.components)
      state.components.emplace_back(em.make_model(component),
                                    std::move(component.likelihood.marginals));
    return state;
  }
};

} // namespace detail
} // namespace nisica
