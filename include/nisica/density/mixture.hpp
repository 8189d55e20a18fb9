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

/// A real density with `static D fit(x, weights)`, which maximizes Σ weights(i) log p(xᵢ). If
/// it also has `D refit(x, weights) const`, which starts from the object, EM calls that instead,
/// and it need only improve the sum.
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

/// A specialization fits the mixtures of a built-in component to all samples:
/// `run<T>(context, data, options, initial)` returns the MixtureState for samples of scalar type T.
/// `initial` is null or a warm start.
template <class Component>
struct BuiltInEm {};

template <class Profile>
struct BuiltInEm<Elliptical<Profile>> {
  using State = MixtureState<Elliptical<Profile>>;

  template <RealScalar T>
  static State run(const ExecutionContext& context, const MixtureData<double>& data,
                   const MixtureOptions& options, const State* initial) {
    std::optional<MixtureState<EllipticalParameters<Profile>>> initial_state;
    if (initial != nullptr) {
      initial_state = {{}, initial->weights};
      for (const Elliptical<Profile>& component : initial->components)
        initial_state->components.push_back(component.get_parameters());
    }
    auto result =
        std::move(run_elliptical_em<Profile, T>(context, data, options, initial_state).back());
    State state{{}, std::move(result.weights), std::move(result.report)};
    for (auto& parameters : result.components) state.components.emplace_back(std::move(parameters));
    return state;
  }
};

} // namespace detail

template <Density<double> Base>
class Symmetrized;

/// p(x) = Σₖ weights[k] pₖ(x).
///
/// The elliptical components and IcaDensity are fitted to all samples. Any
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

  /// Returns log p of each block of `block_size` consecutive columns of `x` (n x N), if a whole
  /// block comes from one component. The last block may be shorter. Throws as log_density does, and
  /// if `block_size` is not positive.
  template <detail::RealData X>
  Vector<double> compute_block_log_density(const X& x, Index block_size,
                                           ThreadCount threads = {}) const {
    Matrix<double> terms = sum_blocks({"Mixture::compute_block_log_density", threads.value()},
                                      detail::AnySource(x), block_size);
    return detail::normalize_block_terms<double>(terms, state_.weights);
  }

  /// Returns the posterior probabilities of the components for those blocks: component_count() x
  /// ⌈N / block_size⌉.
  template <detail::RealData X>
  Matrix<double> compute_block_responsibilities(const X& x, Index block_size,
                                                ThreadCount threads = {}) const {
    Matrix<double> terms = sum_blocks({"Mixture::compute_block_responsibilities", threads.value()},
                                      detail::AnySource(x), block_size);
    detail::normalize_block_terms<double>(terms, state_.weights);
    return terms;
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
    } else if (responsibilities != nullptr) {
      *responsibilities = sum_blocks(context, source, 1);
      return detail::normalize_block_terms<double>(*responsibilities, state_.weights);
    } else {
      check_dimensions(context, source);
      return detail::map_column_blocks(context, source, [&](const Matrix<double>& x) {
        return detail::sum_terms(context, state_, x, 1);
      });
    }
  }

  /// Returns each component's Σ log pₖ over each block (components x blocks).
  Matrix<double> sum_blocks(const detail::ExecutionContext& context,
                            const detail::AnySource<double>& source, Index block_size) const {
    detail::check_argument(block_size >= 1, context.get_function_name(),
                           ": block_size = ", block_size, " must be positive");
    check_dimensions(context, source);
    Matrix<double> sums = detail::allocate_matrix<double>(
        component_count(), source.cols() == 0 ? 0 : (source.cols() - 1) / block_size + 1);
    sums.setZero();
    detail::visit_column_blocks(context, source, [&](const Matrix<double>& x, Index first) {
      for (Index k = 0; k < component_count(); ++k) {
        for (Index j = first; const double value : detail::evaluate_blocks(
                                  context, state_, static_cast<std::size_t>(k), x, 1))
          sums(k, j++ / block_size) += value;
      }
    });
    return sums;
  }

  void check_dimensions([[maybe_unused]] const detail::ExecutionContext& context,
                        [[maybe_unused]] const detail::AnySource<double>& source) const {
    if constexpr (detail::DensityTraits<Component>::has_dimensions)
      detail::check_row_count(context.get_function_name(), dimensions(), source.rows(),
                              source.cols());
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
        initial->check_dimensions(context, detail::AnySource(x));
      }
      const detail::MixtureData<double> data(context, detail::AnySource(x), weights, options,
                                             patch_size);
      const State* const start = initial != nullptr ? &initial->state_ : nullptr;
      using Em = detail::BuiltInEm<Component>;
      if constexpr (requires { typename Em::State; }) {
        return Mixture(Em::template run<typename X::Scalar>(context, data, options, start));
      } else {
        if constexpr (std::same_as<X, Matrix<double>>) {
          if (data.source.cols() == x.cols())
            return fit_generic(context, data, options, start, x, true);
        }
        constexpr bool is_resident = detail::Resident<X>;
        detail::check_argument(
            is_resident || options.block_size == 1, function_name,
            ": block_size = ", options.block_size,
            " must be 1 for a source, unless the component is elliptical or an IcaDensity");
        return fit_generic(context, data, options, start,
                           is_resident ? detail::collect_tiles(context, data.source.get_tiles())
                                       : detail::draw_subsample(context, data.source,
                                                                options.batch_size, options.seed),
                           is_resident);
      }
    });
  }

  /// `x` is either all samples of `data`, or an unweighted subsample.
  static Mixture fit_generic(const detail::ExecutionContext& context,
                             const detail::MixtureData<double>& data, const MixtureOptions& options,
                             const State* initial, const Matrix<double>& x, bool has_all_samples) {
    detail::check_argument(
        options.algorithm != EmAlgorithm::stepwise, context.get_function_name(),
        ": algorithm = stepwise requires a built-in elliptical component or an IcaDensity");
    const Vector<double> weights = detail::make_vector(x.cols(), [&](Index j) {
      return has_all_samples ? data.source.get_access().get_weight(j) : 1;
    });
    std::optional<State> initial_state;
    if (initial != nullptr) initial_state = {initial->components, initial->weights};
    return Mixture(
        detail::GenericEm<Component>(context, data, options, x, weights).run(initial_state));
  }

  State state_;
};

} // namespace nisica
