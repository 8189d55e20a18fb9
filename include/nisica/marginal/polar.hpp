// A complex variable whose modulus and phase are independent.
#pragma once

#include <nisica/core/random.hpp>
#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/direction.hpp>
#include <nisica/marginal/iterative_fit.hpp>
#include <nisica/marginal/polar_estimator.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/simd/complex_batch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <utility>

namespace nisica {

/// p(s) = p(r) p(φ) / r for s = r exp(iφ), with φ in [−π, π]. The origin has no phase: fits
/// exclude it, and its density is zero. It has each optional member that both parts allow. A
/// modulus with a `cdf` that is positive at 0, such as a LogSpline, is conditioned on r > 0.
template <RealMarginal Modulus, RealMarginal Phase>
class Polar {
  using ModulusTraits = detail::MarginalTraits<Modulus>;
  using PhaseTraits = detail::MarginalTraits<Phase>;
  static constexpr bool is_summable =
      SummableMarginal<Modulus> && SummableMarginal<Phase> && detail::DirectionalMarginal<Phase>;

public:
  using Value = Complex;
  using Estimator = decltype(detail::select_polar_estimator<Modulus, Phase>());

  Polar() = default;
  Polar(Modulus modulus, Phase phase) : modulus_(std::move(modulus)), phase_(std::move(phase)) {}

  /// Fits both parts to the nonzero `samples` (N values). Throws InvalidInput if they are empty,
  /// constant or not finite.
  static Polar fit(const Samples<Complex>& samples) {
    const double max_magnitude = detail::check_fit_samples<Complex>("Polar::fit", samples);
    if constexpr (is_summable) {
      // The statistics may contain squares, so extreme magnitudes use each part's own fit.
      if (max_magnitude > 1e-100 && max_magnitude < 1e100)
        return detail::fit_by_sums<Polar>(samples);
    }
    Vector<double> moduli(samples.size());
    Vector<double> phases(samples.size());
    Index nonzero_count = 0;
    for (const Complex s : samples) {
      moduli(nonzero_count) = std::abs(s);
      phases(nonzero_count) = std::arg(s);
      if (s != 0.0) ++nonzero_count;
    }
    return {Modulus::fit(moduli.head(nonzero_count)), Phase::fit(phases.head(nonzero_count))};
  }

  const Modulus& modulus() const& { return modulus_; }
  Modulus modulus() const&& { return modulus_; }
  const Phase& phase() const& { return phase_; }
  Phase phase() const&& { return phase_; }

  /// log P(r > 0) under modulus(), which the density is divided by.
  double get_log_modulus_mass() const { return log_modulus_mass_; }

  double log_density(Complex s) const {
    const double r = std::abs(s);
    if (r == 0) return -detail::infinity;
    return modulus_.log_density(r) - log_modulus_mass_ - std::log(r) +
           phase_.log_density(std::arg(s));
  }

  template <RealScalar T, class Target>
    requires detail::DirectionalMarginal<Phase>
  NISICA_INLINE Batch<T, Target> log_density(ComplexBatch<T, Target> s) const {
    const auto [r, direction] = detail::to_polar_parts(s);
    return select(r == 0, -detail::infinity,
                  NISICA_APPLY_TO_BATCH(modulus_, log_density, r) - log_modulus_mass_ - log(r) +
                      phase_.direction_log_density(direction));
  }

  /// h(r) + h(φ) + E log r. The last term comes from the 1/r in the density.
  double entropy() const
    requires MarginalWithEntropy<Modulus> && MarginalWithEntropy<Phase> &&
             ModulusTraits::has_mean_log
  {
    return modulus_.entropy() + phase_.entropy() + modulus_.mean_log();
  }

  Complex sample(Random& random) const
    requires SampleableMarginal<Modulus> && SampleableMarginal<Phase>
  {
    double r = modulus_.sample(random);
    while (r < 0 && log_modulus_mass_ < 0) r = modulus_.sample(random);
    return r * detail::to_direction(static_cast<double>(phase_.sample(random)));
  }

  Index parameter_count() const
    requires ModulusTraits::has_parameter_count && PhaseTraits::has_parameter_count
  {
    return modulus_.parameter_count() + phase_.parameter_count();
  }

  /// The modulus's statistics, then the phase's.
  template <ComplexNumber Z>
    requires is_summable && requires(const Modulus& model, PartOf<Z> r) { model.statistics(r); }
  NISICA_INLINE auto statistics(Z s) const {
    const auto [r, direction] = detail::to_polar_parts(s);
    const auto modulus_terms = modulus_.statistics(r);
    const auto phase_terms = phase_.direction_statistics(direction);
    std::array<PartOf<Z>, std::tuple_size_v<decltype(modulus_terms)> +
                              std::tuple_size_v<decltype(phase_terms)>>
        terms;
    std::ranges::copy(phase_terms, std::ranges::copy(modulus_terms, terms.begin()).out);
    return terms;
  }

  template <std::size_t Count>
    requires is_summable
  Polar improved(const std::array<double, Count>& means) const {
    StatisticsOf<Modulus> modulus_terms;
    StatisticsOf<Phase> phase_terms;
    std::copy_n(means.begin(), modulus_terms.size(), modulus_terms.begin());
    std::copy_n(means.begin() + modulus_terms.size(), phase_terms.size(), phase_terms.begin());
    return {modulus_.improved(modulus_terms), phase_.improved(phase_terms)};
  }

private:
  static double compute_log_mass(const Modulus& modulus) {
    if constexpr (MarginalWithCdf<Modulus>) {
      const double negative_mass = modulus.cdf(0.0);
      detail::check_argument(!(negative_mass > 0.999), "Polar: modulus.cdf(0) = ", negative_mass,
                             " must be at most 0.999");
      if (negative_mass > 0) return std::log1p(-negative_mass);
    }
    return 0;
  }

  Modulus modulus_{};
  Phase phase_{};
  double log_modulus_mass_ = compute_log_mass(modulus_);
};

} // namespace nisica
