// Finite mixtures of densities, fitted by expectation maximization.
#pragma once

#include <nisica/density/concepts.hpp>
#include <nisica/density/elliptical.hpp>
#include <nisica/density/generic_em.hpp>
#include <nisica/density/mixture_options.hpp>

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace nisica {

/// A real density with `static D fit(x, weights)`, which maximizes Σ weights(i) log p(xᵢ).
template <class D>
concept MixtureComponent = Density<D, double> && std::copyable<D> &&
                           requires(const Matrix<double>& x, const Vector<double>& weights) {
                             { D::fit(x, weights) } -> std::same_as<D>;
                           };

namespace detail {

/// The radial profile of a built-in elliptical density, and void for any other type.
template <class D>
struct ProfileOf : std::type_identity<void> {};

template <class Profile>
struct ProfileOf<Elliptical<Profile>> : std::type_identity<Profile> {};

} // namespace detail

template <Density<double> Base>
class Symmetrized;

/// p(x) = Σₖ weights[k] pₖ(x).
///
/// The built-in elliptical components are fitted to all samples, in the precision of the data. Any
/// other component is fitted by batch EM: to all samples if they are in this process's memory, and
/// otherwise to a subsample of MixtureOptions::batch_size.
template <MixtureComponent Component>
class Mixture {
  using Profile = typename detail::ProfileOf<Component>::type;
  using State = detail::MixtureState<Component>;
  static constexpr bool is_elliptical = !std::is_void_v<Profile>;

public:
  using Scalar = double;
  using ComponentType = Component;

  /// Throws InvalidInput unless there is one nonnegative weight per component and they sum to 1,
  /// or if the components' dimensions differ.
  Mixture(std::vector<Component> components, std::vector<double> weights)
      : state_{std::move(components), std::move(weights)} {
    detail::check_mixing_weights("Mixture", state_.weights, state_.components.size());
    if constexpr (detail::DensityTraits<Component>::has_dimensions) {
      for (const Component& component : state_.components) {
        detail::check_argument(component.dimensions() == dimensions(),
                               "Mixture: a component's dimensions() = ", component.dimensions(),
                               " must equal the first one's, ", dimensions());
      }
    }
  }

  /// Fits `options.component_count` components to `x` (n x N). The result has the same bits on any
  /// thread count. Throws InvalidInput if an option is out of range, or if `x` is not finite or has
  /// fewer than n + 1 samples per component; for elliptical components, also if its covariance is
  /// singular.
  template <detail::RealData X>
  static Mixture fit(const X& x, const MixtureOptions& options) {
    return run_fit("Mixture::fit", x, std::nullopt, options, nullptr);
  }

  /// Maximizes Σ weights(i) log p(xᵢ). `weights` has one entry per sample of this rank. Also throws
  /// InvalidInput if a weight is negative or not finite, or if all are zero.
  template <detail::RealData X>
  static Mixture fit(const X& x, const Samples<>& weights, const MixtureOptions& options) {
    return run_fit("Mixture::fit", x, detail::to_optional_weights(weights), options, nullptr);
  }

  /// Returns the fit to `x` that starts from this mixture, which must be the same on all ranks.
  /// `options.component_count` must be 0 or this mixture's. Throws as `fit` does.
  template <detail::RealData X>
  Mixture refit(const X& x, const MixtureOptions& options = {}) const {
    return run_fit("Mixture::refit", x, std::nullopt, options, this);
  }

  const std::vector<Component>& components() const& { return state_.components; }
  std::vector<Component> components() const&& { return state_.components; }
  const std::vector<double>& weights() const& { return state_.weights; }
  std::vector<double> weights() const&& { return state_.weights; }
  /// The report of the fit; it has no iterations if the mixture was constructed or loaded.
  const MixtureReport& report() const& { return state_.report; }
  MixtureReport report() const&& { return state_.report; }
  Index component_count() const { return std::ssize(state_.components); }

  Index dimensions() const
    requires detail::DensityTraits<Component>::has_dimensions
  {
    return state_.components.front().dimensions();
  }

  Index parameter_count() const
    requires detail::DensityTraits<Component>::has_parameter_count
  {
    Index count = component_count() - 1;
    for (const Component& component : state_.components) count += component.parameter_count();
    return count;
  }

  /// Returns log p of each column of `x` (n x N), in nats. Throws InvalidInput for another row
  /// count or a non-finite value.
  template <detail::RealData X>
  Vector<double> log_density(const X& x, ThreadCount threads = {}) const {
    return evaluate({"Mixture::log_density", threads.value()}, detail::AnySource(x), nullptr);
  }

  /// Returns the component_count() x N posterior probabilities of the components. A column is zero
  /// if its sample has density zero. Throws as log_density does.
  template <detail::RealData X>
  Matrix<double> responsibilities(const X& x, ThreadCount threads = {}) const {
    Matrix<double> result = detail::allocate_matrix<double>(component_count(), x.cols());
    evaluate({"Mixture::responsibilities", threads.value()}, detail::AnySource(x), &result);
    return result;
  }

  /// Returns n x `count` samples, determined by `seed`. Throws InvalidInput if `count` is negative.
  Matrix<double> sample(Index count, std::int64_t seed = 0, ThreadCount threads = {}) const
    requires SampleableDensity<Component>
  {
    detail::check_argument(count >= 0, "Mixture::sample: count = ", count, " must not be negative");
    Random random(seed, -1);
    detail::Clusters clusters(state_.components.size());
    for (Index j = 0; j < count; ++j)
      clusters[detail::draw_category(state_.weights, random)].push_back(j);
    Matrix<double> result;
    for (std::size_t k = 0; k < clusters.size(); ++k) {
      const Matrix<double> samples =
          detail::sample_density(state_.components[k], std::ssize(clusters[k]),
                                 static_cast<std::int64_t>(random.bits() >> 1), threads);
      if (k == 0) result = detail::allocate_matrix<double>(samples.rows(), count);
      detail::check_row_count("Mixture::sample", result.rows(), samples.rows(), samples.cols());
      for (Index j = 0; const Index column : clusters[k]) result.col(column) = samples.col(j++);
    }
    return result;
  }

private:
  template <Density<double>>
  friend class Symmetrized;

  explicit Mixture(State state) : state_(std::move(state)) {}

  Vector<double> evaluate(const detail::ExecutionContext& context,
                          const detail::AnySource<double>& source,
                          Matrix<double>* responsibilities) const {
    if constexpr (is_elliptical) {
      const auto get_component = [this](Index k) -> const auto& {
        return state_.components.data()[k].get_parameters();
      };
      return detail::evaluate_samples<Profile>(context, {context, state_.weights, get_component},
                                               source, responsibilities);
    } else {
      if constexpr (detail::DensityTraits<Component>::has_dimensions) {
        detail::check_row_count(context.get_function_name(), dimensions(), source.rows(),
                                source.cols());
      }
      return detail::map_column_blocks(context, source, [&](const Matrix<double>& x, Index first) {
        const Vector<double> totals = detail::sum_terms(context, state_, x);
        for (Index k = 0; responsibilities != nullptr && k < component_count(); ++k) {
          responsibilities->row(k).segment(first, x.cols()) = detail::compute_responsibilities(
              context, state_, static_cast<std::size_t>(k), x, totals);
        }
        return totals;
      });
    }
  }

  /// A nonzero `patch_size` fits the average over the flips and rotations of such patches.
  template <class X>
  static Mixture run_fit(const char* function_name, const X& x, detail::OptionalWeights weights,
                         MixtureOptions options, const Mixture* initial, Index patch_size = 0) {
    if (initial != nullptr && options.component_count == 0)
      options.component_count = initial->component_count();
    const auto context = detail::make_execution_context(function_name, x, options);
    return context.run([&] {
      if (initial != nullptr) {
        detail::check_argument(options.component_count == initial->component_count(), function_name,
                               ": component_count = ", options.component_count,
                               " must be 0 or the mixture's, ", initial->component_count());
        if constexpr (detail::DensityTraits<Component>::has_dimensions)
          detail::check_row_count(function_name, initial->dimensions(), x.rows(), x.cols());
      }
      const detail::MixtureData<double> data(context, detail::AnySource(x), weights, options,
                                             patch_size);
      if constexpr (is_elliptical) {
        return fit_elliptical<typename X::Scalar>(context, data, options, initial);
      } else if constexpr (std::same_as<X, Matrix<double>>) {
        return fit_generic(context, data, options, initial, x, true);
      } else {
        return fit_generic(
            context, data, options, initial,
            detail::Resident<X>
                ? detail::collect_tiles(context, data.samples.get_source().get_tiles())
                : data.samples.draw_samples(context, options.batch_size, options.seed),
            detail::Resident<X>);
      }
    });
  }

  template <RealScalar T>
  static Mixture fit_elliptical(const detail::ExecutionContext& context,
                                const detail::MixtureData<double>& data,
                                const MixtureOptions& options, const Mixture* initial) {
    std::optional<detail::MixtureState<detail::EllipticalParameters<Profile>>> initial_state;
    if (initial != nullptr) {
      initial_state = {{}, initial->weights()};
      for (const Component& component : initial->components())
        initial_state->components.push_back(component.get_parameters());
    }
    auto result = detail::run_elliptical_em<Profile, T>(context, data, options, initial_state);
    State state{{}, std::move(result.weights), std::move(result.report)};
    for (auto& parameters : result.components) state.components.emplace_back(std::move(parameters));
    return Mixture(std::move(state));
  }

  /// `x` is either all samples of `data`, or an unweighted subsample.
  static Mixture fit_generic(const detail::ExecutionContext& context,
                             const detail::MixtureData<double>& data, const MixtureOptions& options,
                             const Mixture* initial, const Matrix<double>& x,
                             bool has_all_samples) {
    detail::check_argument(options.algorithm != EmAlgorithm::stepwise, context.get_function_name(),
                           ": algorithm = stepwise requires a built-in elliptical component");
    Vector<double> weights(x.cols());
    for (Index j = 0; j < x.cols(); ++j)
      weights(j) = has_all_samples ? data.samples.get_weight(j) : 1;
    std::optional<State> initial_state;
    if (initial != nullptr) initial_state = {initial->components(), initial->weights()};
    return Mixture(
        detail::GenericEm<Component>(context, data, options, x, weights).run(initial_state));
  }

  State state_;
};

} // namespace nisica
