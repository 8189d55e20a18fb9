// The priors that can remove Gaussian noise from a sample, and the function that does so.
#pragma once

#include <nisica/density/factorial.hpp>
#include <nisica/density/transformed.hpp>
#include <nisica/restoration/scale_mixture_term.hpp>
#include <nisica/transform/linear.hpp>

#include <concepts>
#include <functional>
#include <vector>

namespace nisica {

/// `denoiser(noisy, noise_deviation)` returns an estimate of each column of `noisy` without its
/// noise, whose covariance is noise_deviation² times the matrix that make_denoiser was given.
using Denoiser = std::function<Matrix<float>(const Matrix<float>& noisy, double noise_deviation)>;

struct DenoiserOptions {
  /// A sample's estimate averages at most this many of a mixture's components, from 1 to 65,536.
  /// The time is about proportional to it.
  Index beam_width = 2;
  /// 0 means one per core.
  int threads = 0;
};

namespace detail {

/// The log-density of one row's marginal, at 1 x N points.
using MarginalLogDensity = FunctionRef<Vector<double>(Index row, const Matrix<double>& points)>;
/// Makes the denoiser of a part of a prior, for a noise covariance.
using MakeDenoiser = FunctionRef<Denoiser(const Matrix<double>& noise_covariance)>;

/// Throws InvalidInput for invalid arguments, and adds checks of the result's own arguments.
NISICA_LAZY_DECLARATION Denoiser make_checked_denoiser(Index n,
                                                       const Matrix<double>& noise_covariance,
                                                       const DenoiserOptions& options,
                                                       MakeDenoiser make);
/// A nonzero `patch_size` averages the terms over the flips and rotations of such patches.
NISICA_LAZY_DECLARATION Denoiser make_tree_denoiser(const std::vector<ScaleMixtureTerm>& terms,
                                                    Index patch_size,
                                                    const Matrix<double>& noise_covariance,
                                                    const DenoiserOptions& options);
NISICA_LAZY_DECLARATION Denoiser make_shrinkage_denoiser(MarginalLogDensity evaluate,
                                                         const Matrix<double>& noise_covariance,
                                                         int threads);
NISICA_LAZY_DECLARATION Denoiser make_mapped_denoiser(const LinearMap<>& map,
                                                      MakeDenoiser make_base,
                                                      const Matrix<double>& noise_covariance,
                                                      int threads);
NISICA_LAZY_DECLARATION Denoiser make_averaged_denoiser(Denoiser base, Index patch_size,
                                                        const Matrix<double>& noise_covariance,
                                                        int threads);

/// `make(prior, noise_covariance, options)` returns the Denoiser of a P. It exists for a user's
/// type with the member below, and for the specializations.
template <class P>
struct DenoiserFactory {
  static Denoiser make(const P& prior, const Matrix<double>& noise_covariance,
                       const DenoiserOptions& /*options*/)
    requires requires { Denoiser(prior.make_denoiser(noise_covariance)); }
  {
    return prior.make_denoiser(noise_covariance);
  }
};

} // namespace detail

/// A built-in prior, or a type with `dimensions()` and `make_denoiser(noise_covariance)`, whose
/// result converts to a Denoiser. The built-in ones are the elliptical densities, their mixtures, a
/// real Factorial, an IcaDensity, and any prior under a LinearMap in Transformed, or in
/// Symmetrized.
template <class P>
concept PatchPrior = detail::DensityTraits<P>::has_dimensions &&
                     requires(const P& prior, const Matrix<double>& noise_covariance) {
                       detail::DenoiserFactory<P>::make(prior, noise_covariance, {});
                     };

/// Returns the Denoiser of `prior` for Gaussian noise whose covariance is proportional to
/// `noise_covariance` (n x n). A built-in prior need not outlive it. Throws InvalidInput unless
/// that matrix is symmetric and positive definite, or if an option is out of range. The result
/// throws for another row count, a value that is not finite, or a deviation that is not positive.
template <PatchPrior P>
Denoiser make_denoiser(const P& prior, const Matrix<double>& noise_covariance,
                       const DenoiserOptions& options = {}) {
  return detail::make_checked_denoiser(
      prior.dimensions(), noise_covariance, options, [&](const Matrix<double>& covariance) {
        return detail::DenoiserFactory<P>::make(prior, covariance, options);
      });
}

namespace detail {

template <EllipticalPrior P>
struct DenoiserFactory<P> {
  static Denoiser make(const P& prior, const Matrix<double>& noise_covariance,
                       const DenoiserOptions& options) {
    return make_tree_denoiser(list_terms(prior), 0, noise_covariance, options);
  }
};

template <PatchPrior Base>
struct DenoiserFactory<Symmetrized<Base>> {
  static Denoiser make(const Symmetrized<Base>& prior, const Matrix<double>& noise_covariance,
                       const DenoiserOptions& options) {
    if constexpr (EllipticalPrior<Base>) {
      return make_tree_denoiser(list_terms(prior.get_base()), prior.get_patch_size(),
                                noise_covariance, options);
    } else {
      return make_averaged_denoiser(make_denoiser(prior.get_base(), noise_covariance, options),
                                    prior.get_patch_size(), noise_covariance, options.threads);
    }
  }
};

template <MarginalModel M>
  requires std::same_as<ValueOf<M>, double>
struct DenoiserFactory<Factorial<M>> {
  static Denoiser make(const Factorial<M>& prior, const Matrix<double>& noise_covariance,
                       const DenoiserOptions& options) {
    const auto evaluate = [&](Index row, const Matrix<double>& points) {
      return Factorial<M>({prior.marginals().data()[row]}).log_density(points, 1);
    };
    return make_shrinkage_denoiser(evaluate, noise_covariance, options.threads);
  }
};

template <PatchPrior Base>
struct DenoiserFactory<Transformed<LinearMap<>, Base>> {
  static Denoiser make(const Transformed<LinearMap<>, Base>& prior,
                       const Matrix<double>& noise_covariance, const DenoiserOptions& options) {
    const auto make_base = [&](const Matrix<double>& covariance) {
      return make_denoiser(prior.base(), covariance, options);
    };
    return make_mapped_denoiser(prior.transform(), make_base, noise_covariance, options.threads);
  }
};

template <IcaMarginal M>
struct DenoiserFactory<IcaDensity<M>> {
  static Denoiser make(const IcaDensity<M>& prior, const Matrix<double>& noise_covariance,
                       const DenoiserOptions& options) {
    return make_denoiser(Transformed(prior.get_model(), Factorial(prior.get_marginals())),
                         noise_covariance, options);
  }
};

} // namespace detail
} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/restoration/impl/denoiser.hpp>
#endif
