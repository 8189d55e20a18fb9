// The definitions for restoration/denoiser.hpp.
#pragma once

#include <nisica/restoration/denoiser.hpp>
#include <nisica/restoration/shrinkage.hpp>
#include <nisica/restoration/tree_search.hpp>

#include <algorithm>
#include <utility>

namespace nisica::detail {

NISICA_LAZY_DEFINITION Denoiser make_checked_denoiser(Index n,
                                                      const Matrix<double>& noise_covariance,
                                                      const DenoiserOptions& options,
                                                      MakeDenoiser make) {
  const Matrix<double>& c = noise_covariance;
  check_argument(c.rows() == n && c.cols() == n, "make_denoiser: noise_covariance is ", c.rows(),
                 " x ", c.cols(), ", and must be ", n, " x ", n);
  check_argument(compute_cholesky_factor(c, 1e-14) &&
                     compute_max_norm(add_scaled(transpose_matrix(c), -1, c)) <=
                         1e-6 * compute_max_norm(c),
                 "make_denoiser: noise_covariance must be finite, symmetric and positive definite");
  check_argument(options.beam_width >= 1 && options.beam_width <= 65'536,
                 "make_denoiser: beam_width = ", options.beam_width, " must be in [1, 65536]");
  check_thread_count("make_denoiser", options.threads);
  return [n, denoiser = make(c)](const Matrix<float>& noisy, double noise_deviation) {
    check_row_count("Denoiser", n, noisy.rows(), noisy.cols());
    check_argument(noise_deviation > 0 && noise_deviation < infinity,
                   "Denoiser: noise_deviation = ", noise_deviation, " must be positive and finite");
    check_finite("Denoiser", noisy);
    Matrix<float> result = noisy.cols() == 0 ? noisy : denoiser(noisy, noise_deviation);
    check_argument(result.rows() == n && result.cols() == noisy.cols() && result.allFinite(),
                   "Denoiser: the prior's result, of ", result.rows(), " x ", result.cols(),
                   " values, must be finite and ", n, " x ", noisy.cols());
    return result;
  };
}

/// Returns the symmetries of patches. Throws InvalidInput unless they preserve the noise.
NISICA_LAZY Symmetries make_noise_symmetries(const Matrix<double>& covariance, Index patch_size) {
  Symmetries symmetries = make_patch_symmetries("make_denoiser", covariance.rows(), patch_size);
  for (const Matrix<double>& symmetry : symmetries) {
    check_argument(compute_max_norm(add_scaled(apply_congruence(symmetry, covariance), -1,
                                               covariance)) <= 1e-6 * compute_max_norm(covariance),
                   "make_denoiser: noise_covariance must be invariant under the flips and ",
                   "rotations of a Symmetrized prior");
  }
  return symmetries;
}

NISICA_LAZY_DEFINITION Denoiser make_tree_denoiser(const std::vector<ScaleMixtureTerm>& terms,
                                                   Index patch_size,
                                                   const Matrix<double>& noise_covariance,
                                                   const DenoiserOptions& options) {
  const Symmetries symmetries =
      patch_size > 0 ? make_noise_symmetries(noise_covariance, patch_size) : Symmetries{};
  const Matrix<double> noise_factor = compute_cholesky_factor(noise_covariance).value();
  const auto nodes = make_shared_object<const std::vector<TreeNode>>(
      TreeBuilder<double>({"make_denoiser", options.threads}, terms, symmetries, noise_factor)
          .build());
  return [nodes, options](const Matrix<float>& noisy, double noise_deviation) {
    const Index beam_width = std::min(options.beam_width, std::ssize(*nodes));
    // Long ranges fill the tiles of each node better; this limit bounds their beams' memory.
    const Index thread_count = resolve_thread_count(options.threads);
    const Index range_count =
        round_up(ceil_divide(noisy.cols() * beam_width, 1 << 18), thread_count);
    const Index range_size = ceil_divide(noisy.cols(), range_count);
    Matrix<float> results = noisy;
    ExecutionContext("Denoiser", options.threads)
        .for_each(ceil_divide(noisy.cols(), range_size), [&](Index index) {
          const Index first = index * range_size;
          TreeSearch<float>(*nodes, beam_width, noise_deviation, &noisy(0, first), noisy.rows(),
                            std::min(range_size, noisy.cols() - first))
              .subtract_noise(&results(0, first));
        });
    return results;
  };
}

NISICA_LAZY_DEFINITION Denoiser make_shrinkage_denoiser(MarginalLogDensity evaluate,
                                                        const Matrix<double>& noise_covariance,
                                                        int threads) {
  return Shrinkage<float>(evaluate, noise_covariance, threads);
}

/// Returns `matrix` · `x`.
NISICA_LAZY Matrix<float> multiply_samples(const Matrix<double>& matrix, const Matrix<float>& x,
                                           int threads) {
  return apply_affine<float>(
      {"Denoiser", threads},
      {matrix, make_constant_vector(matrix.cols(), 0), make_constant_vector(matrix.rows(), 0)},
      AnySource(x));
}

/// The prior is flat in the directions that W ignores, such as a patch's mean. So a correction d of
/// W x is the correction C Wᵀ (W C Wᵀ)⁻¹ d of x, for noise of covariance C.
NISICA_LAZY_DEFINITION Denoiser make_mapped_denoiser(const LinearMap<>& map, MakeDenoiser make_base,
                                                     const Matrix<double>& noise_covariance,
                                                     int threads) {
  const Matrix<double> covariance = apply_congruence(map.unmixing(), noise_covariance);
  return [map, threads, base = make_base(covariance),
          gain = multiply_matrices(
              multiply_matrices(noise_covariance, transpose_matrix(map.unmixing())),
              invert_matrix(covariance))](const Matrix<float>& noisy, double noise_deviation) {
    const Matrix<float> y = map.forward(noisy, threads);
    return Matrix<float>(noisy + multiply_samples(gain, base(y, noise_deviation) - y, threads));
  };
}

/// The mean of the estimates from all flips and rotations.
NISICA_LAZY_DEFINITION Denoiser make_averaged_denoiser(Denoiser base, Index patch_size,
                                                       const Matrix<double>& noise_covariance,
                                                       int threads) {
  return [threads, base = std::move(base),
          symmetries = make_noise_symmetries(noise_covariance, patch_size)](
             const Matrix<float>& noisy, double noise_deviation) {
    Matrix<float> sum = base(noisy, noise_deviation);
    for (const Matrix<double>& symmetry : symmetries) {
      sum += multiply_samples(invert_matrix(symmetry),
                              base(multiply_samples(symmetry, noisy, threads), noise_deviation),
                              threads);
    }
    return Matrix<float>(sum / 8);
  };
}

} // namespace nisica::detail
