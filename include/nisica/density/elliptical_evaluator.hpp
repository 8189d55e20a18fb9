// The log-density and the responsibilities of a mixture of elliptical densities, tile by tile.
#pragma once

#include <nisica/data/any_source.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/data/validation.hpp>
#include <nisica/density/posterior.hpp>
#include <nisica/density/radial_profiles.hpp>
#include <nisica/kernel/triangular_product.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

namespace nisica::detail {

/// A mixture's parameters, packed for tiles of T. Threads may share it.
template <class Profile, RealScalar T>
class EllipticalEvaluator {
public:
  struct Component {
    PackedTriangle<T> whitening;
    std::vector<double> coefficients;
    /// log weight + log det W.
    double log_factor = 0;
  };

  /// `get_parameters(k)` returns the EllipticalParameters of the component with `weights[k]`.
  template <std::invocable<Index> GetParameters>
  EllipticalEvaluator(const ExecutionContext& context, std::span<const double> weights,
                      const GetParameters& get_parameters)
      : components_(weights.size()), row_count_(get_parameters(0).mean.size()) {
    context.for_each(std::ssize(weights), [&](Index k) {
      const auto& [mean, whitening, profile] = get_parameters(k);
      double log_factor = std::log(weights.data()[k]);
      for (Index i = 0; i < row_count_; ++i) log_factor += std::log(whitening(i, i));
      components_.data()[k] = {{whitening.data(), mean.data(), row_count_},
                               profile.make_coefficients(static_cast<double>(row_count_)),
                               log_factor};
    });
    for (const Component& component : components_)
      max_log_factor_ = std::max(max_log_factor_, component.log_factor);
  }

  Index get_row_count() const { return row_count_; }
  Index get_component_count() const { return std::ssize(components_); }
  const Component& get_component(Index k) const { return components_.data()[k]; }
  /// The cost of one sample, as for a Partition.
  Index get_cost() const { return get_component_count() * (row_count_ * row_count_ / 2 + 100); }

  /// Sets the terms that TilePosterior::normalize requires, and returns their offset: the part that
  /// all components share, which is added in double precision.
  double compute_terms(Tile<T> x, TilePosterior<T>& posterior) const {
    for (Index k = 0; k < get_component_count(); ++k)
      get_component(k).whitening.apply(x, posterior.get_terms(k));
    dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
      using B = Batch<T, Target>;
      for (Index k = 0; k < get_component_count(); ++k) {
        T* const terms = posterior.get_terms(k);
        const std::span<const double> coefficients = get_component(k).coefficients;
        const B log_factor = get_component(k).log_factor - max_log_factor_;
        for (Index i = 0; i < x.get_padded_sample_count(); i += B::size)
          (log_factor + Profile::evaluate(B::load(terms + i), coefficients)).store(terms + i);
      }
    });
    return max_log_factor_ - static_cast<double>(row_count_) / 2 * std::log(2 * std::numbers::pi);
  }

  /// A sample whose distances all overflow, or that is not finite, gets a log-density of −∞.
  void evaluate(Tile<T> x, TilePosterior<T>& posterior) const {
    posterior.normalize(x, compute_terms(x, posterior));
  }

private:
  std::vector<Component> components_;
  Index row_count_;
  double max_log_factor_ = -infinity;
};

/// Returns log p of each sample of `source`, and fills `responsibilities` (components x samples)
/// unless it is null. Throws InvalidInput for another row count or a non-finite value.
template <class Profile>
Vector<double> evaluate_samples(const ExecutionContext& context,
                                const EllipticalEvaluator<Profile, double>& evaluator,
                                const AnySource<double>& source,
                                Matrix<double>* responsibilities = nullptr) {
  check_row_count(context.get_function_name(), evaluator.get_row_count(), source.rows(),
                  source.cols());
  const Index component_count = evaluator.get_component_count();
  Vector<double> log_densities(source.cols());
  map_tiles(context, source.get_tiles(), evaluator.get_cost(), [&] {
    return [&, posterior = TilePosterior<double>(component_count)](Tile<double> x,
                                                                   Index first) mutable {
      evaluator.evaluate(x, posterior);
      std::copy_n(posterior.log_densities.data(), x.samples(), &log_densities(first));
      for (Index i = 0; responsibilities != nullptr && i < x.samples(); ++i) {
        for (Index k = 0; k < component_count; ++k) {
          (*responsibilities)(k, first + i) =
              posterior.get_terms(k)[i] * posterior.normalizers.data()[i];
        }
      }
    };
  });
  if (!are_all_finite(log_densities)) check_finite_source(context, source);
  return log_densities;
}

NISICA_PRECOMPILE_COMMON(evaluate_samples<GaussianProfile>);
NISICA_PRECOMPILE_COMMON(evaluate_samples<StudentTProfile>);
NISICA_PRECOMPILE_COMMON(evaluate_samples<ScaleMixtureProfile>);

} // namespace nisica::detail
