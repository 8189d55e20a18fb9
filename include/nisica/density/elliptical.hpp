// The multivariate Gaussian and Student-t densities, and the Gaussian scale mixture.
#pragma once

#include <nisica/density/columns.hpp>
#include <nisica/density/elliptical_em.hpp>
#include <nisica/density/lp_norm.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/statistics/samples.hpp>

#include <array>
#include <concepts>
#include <cstdint>
#include <utility>
#include <vector>

namespace nisica {

struct EllipticalOptions {
  /// The number of scales of a GaussianScaleMixture, from 1 to 64.
  Index scale_count = 8;
  /// 0 means one per core.
  int threads = 0;
};

namespace detail {

template <class Profile>
concept RadialProfile =
    std::same_as<Profile, GaussianProfile> || std::same_as<Profile, StudentTProfile> ||
    std::same_as<Profile, ScaleMixtureProfile>;

template <ParameterScalar S>
OptionalWeights to_optional_weights(const Samples<S>& weights) {
  return std::span(weights.data(), static_cast<std::size_t>(weights.size()));
}

} // namespace detail

/// A density that depends on x only through (x − mean)ᵀ scatter⁻¹ (x − mean). Use it through the
/// three aliases below.
template <detail::RadialProfile Profile>
class Elliptical {
public:
  using Scalar = double;
  using Parameters = detail::EllipticalParameters<Profile>;

  /// `mean` has n entries, and `scatter` is n x n. `profile` is omitted for a MultivariateGaussian,
  /// the degrees of freedom for a MultivariateStudentT, and `{scales, weights}` for a
  /// GaussianScaleMixture. Throws InvalidInput unless `scatter` is symmetric and positive definite.
  Elliptical(Vector<double> mean, const Matrix<double>& scatter, Profile profile = {})
      : Elliptical(Parameters{std::move(mean), compute_whitening(scatter), std::move(profile)}) {}

  /// The inverse of get_parameters(). Throws InvalidInput for invalid shapes or values.
  explicit Elliptical(Parameters parameters) : parameters_(std::move(parameters)) {
    const Matrix<double>& w = parameters_.whitening;
    const Index n = dimensions();
    detail::check_argument(n > 0 && w.rows() == n && w.cols() == n, Profile::name,
                           ": mean.size() = ", n, " must be positive and match the ", w.rows(),
                           " x ", w.cols(), " scatter matrix");
    bool is_valid = detail::are_all_finite(parameters_.mean) && detail::are_all_finite(w);
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i <= j; ++i) is_valid = is_valid && (i == j ? w(i, j) > 0 : w(i, j) == 0);
    }
    detail::check_argument(is_valid, Profile::name, ": mean and whitening must be finite, and ",
                           "whitening must be lower triangular with a positive diagonal");
  }

  /// Fits all parameters to all samples of `x` (n x N) by maximum likelihood. Throws InvalidInput
  /// if `x` is not finite, or if its covariance is singular.
  template <detail::RealData X>
  static Elliptical fit(const X& x, const EllipticalOptions& options = {}) {
    return fit_weighted(x, std::nullopt, options);
  }

  /// Maximizes Σ weights(i) log p(xᵢ). `weights` has one entry per sample of this rank. Also throws
  /// InvalidInput if a weight is negative or not finite, or if all are zero.
  template <detail::RealData X>
  static Elliptical fit(const X& x, const Samples<>& weights,
                        const EllipticalOptions& options = {}) {
    return fit_weighted(x, detail::to_optional_weights(weights), options);
  }

  Index dimensions() const { return parameters_.mean.size(); }
  const Parameters& get_parameters() const& { return parameters_; }
  Parameters get_parameters() const&& { return parameters_; }
  /// The center of symmetry.
  Vector<double> mean() const { return parameters_.mean; }
  /// The lower triangular W for which Wᵀ W is the inverse of scatter().
  Matrix<double> whitening() const { return parameters_.whitening; }

  /// The n x n scatter matrix, which is the covariance of a MultivariateGaussian.
  Matrix<double> scatter() const {
    return detail::compute_gram(detail::solve_lower_triangular<double>(
        parameters_.whitening, detail::make_identity<double>(dimensions())));
  }

  double degrees_of_freedom() const
    requires std::same_as<Profile, detail::StudentTProfile>
  {
    return parameters_.profile.get_degrees_of_freedom();
  }

  /// Term j has the covariance scales()[j] · scatter(), and the weight scale_weights()[j].
  std::vector<double> scales() const
    requires std::same_as<Profile, detail::ScaleMixtureProfile>
  {
    return parameters_.profile.get_scales();
  }

  std::vector<double> scale_weights() const
    requires std::same_as<Profile, detail::ScaleMixtureProfile>
  {
    return parameters_.profile.get_weights();
  }

  Index parameter_count() const {
    return dimensions() * (dimensions() + 3) / 2 + parameters_.profile.get_parameter_count();
  }

  /// Returns log p of each column of `x` (dimensions() x N), in nats. Throws InvalidInput for
  /// another row count or a non-finite value.
  template <detail::RealData X>
  Vector<double> log_density(const X& x, ThreadCount threads = {}) const {
    const detail::ExecutionContext context(Profile::log_density_name, threads.value());
    const auto get_component = [this](Index /*k*/) -> const Parameters& { return parameters_; };
    return detail::evaluate_samples<Profile>(context, {context, std::array{1.0}, get_component},
                                             detail::AnySource(x));
  }

  /// Returns dimensions() x `count` samples, determined by `seed`. Throws InvalidInput if `count`
  /// is negative.
  Matrix<double> sample(Index count, std::int64_t seed = 0, ThreadCount threads = {}) const {
    const auto draw_column = [this](auto column, Random& random) {
      const double deviation = std::sqrt(parameters_.profile.draw_scale(random));
      for (Index i = 0; i < column.size(); ++i) column(i) = deviation * random.normal();
      detail::substitute_forward(parameters_.whitening, column.data());
      column += parameters_.mean;
    };
    return detail::draw_columns<double>({Profile::sample_name, threads.value()}, dimensions(),
                                        count, seed, draw_column);
  }

private:
  static Matrix<double> compute_whitening(const Matrix<double>& scatter) {
    const Index n = scatter.rows();
    detail::check_argument(scatter.cols() == n, Profile::name, ": scatter is ", n, " x ",
                           scatter.cols(), ", and must be square");
    const auto factor = detail::compute_cholesky_factor(scatter, 1e-15);
    bool is_valid = factor.has_value();
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < j && is_valid; ++i) {
        is_valid = std::abs(scatter(i, j) - scatter(j, i)) <=
                   1e-6 * std::sqrt(scatter(i, i)) * std::sqrt(scatter(j, j));
      }
    }
    detail::check_argument(is_valid, Profile::name,
                           ": scatter must be finite, symmetric and positive definite");
    return detail::solve_lower_triangular<double>(factor.value(), detail::make_identity<double>(n));
  }

  template <class X>
  static Elliptical fit_weighted(const X& x, detail::OptionalWeights weights,
                                 const EllipticalOptions& options) {
    // Overlapping scales converge slowly, long after the likelihood has stopped changing
    // noticeably.
    const MixtureOptions em_options{
        .component_count = 1,
        .algorithm = EmAlgorithm::batch,
        .max_iterations = 2000,
        .tolerance = std::same_as<Profile, detail::ScaleMixtureProfile> ? 1e-6 : 1e-7,
        .scale_count = options.scale_count,
        .threads = options.threads};
    const auto context = detail::make_execution_context(Profile::fit_name, x, em_options);
    return context.run([&] {
      const detail::MixtureData<double> data(context, detail::AnySource(x), weights, em_options);
      if constexpr (std::same_as<Profile, detail::GaussianProfile>) {
        return Elliptical(data.fit_gaussian(context));
      } else {
        return Elliptical(
            detail::run_elliptical_em<Profile, typename X::Scalar>(context, data, em_options)
                .back()
                .components.front());
      }
    });
  }

  Parameters parameters_;
};

/// N(mean, scatter).
using MultivariateGaussian = Elliptical<detail::GaussianProfile>;

/// The Student-t density. A fit keeps its degrees of freedom in [0.5, 1000].
using MultivariateStudentT = Elliptical<detail::StudentTProfile>;

/// Σⱼ scale_weights[j] N(mean, scales[j] · scatter) (Wainwright and Simoncelli 2000).
using GaussianScaleMixture = Elliptical<detail::ScaleMixtureProfile>;

} // namespace nisica
