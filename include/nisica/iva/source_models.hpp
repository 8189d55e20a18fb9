// Models of one source's power over bins and frames. Each loss is concave in the powers, so its
// tangent bounds it from above, and lowering the tangent lowers the loss.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>

#include <concepts>

namespace nisica {

/// Bins x frames. Each column is followed by padding, up to a multiple of 16 values, which a model
/// may overwrite with finite numbers.
using Spectrogram = Eigen::Map<Eigen::ArrayXXf, Eigen::Unaligned, Eigen::OuterStride<>>;

/// Each source gets its own copy, which may keep parameters from one iteration to the next.
template <class M>
concept SourceModel =
    std::copy_constructible<M> && requires(M& model, Spectrogram powers, Random& random) {
      // Overwrites each positive power |y|² with the derivative of the loss by it, which for a
      // Gaussian is 1 / variance. Returns the mean loss per entry: −log p, up to a constant.
      { model.compute_weights(powers, random) } -> std::convertible_to<double>;
    };

/// The density of a frame falls exponentially with its norm over all bins.
struct SphericalLaplace {
  NISICA_LAZY_DECLARATION static double compute_weights(Spectrogram powers, Random& random);
};

/// A Gaussian with one variance per frame, for all bins.
struct FrameVariance {
  NISICA_LAZY_DECLARATION static double compute_weights(Spectrogram powers, Random& random);
};

/// A Gaussian with one variance per frame for each run of 2 `radius` + 1 adjacent bins. It adapts
/// to any spectrum, but barely couples distant bins, so it suits a final stage.
struct LocalVariance {
  Index radius = 4;

  /// Throws InvalidInput unless `radius` is from 1 to 256.
  NISICA_LAZY_DECLARATION double compute_weights(Spectrogram powers, Random& random) const;
};

/// A Gaussian whose variances are a nonnegative matrix of low rank: independent low-rank matrix
/// analysis, or ILRMA (Kitamura et al. 2016).
class LowRankVariance {
public:
  /// Throws InvalidInput unless `rank` is from 1 to 256.
  explicit LowRankVariance(Index rank = 2) : rank_(rank) {
    detail::check_argument(rank >= 1 && rank <= 256, "LowRankVariance: rank = ", rank,
                           " must be from 1 to 256");
  }

  /// Takes one multiplicative step in each factor, or several from a random start at the first
  /// call.
  NISICA_LAZY_DECLARATION double compute_weights(Spectrogram powers, Random& random);

private:
  NISICA_LAZY_DECLARATION void initialize_factors(const Spectrogram& powers, Random& random);

  Index rank_;
  /// The variances are bases_ (padded bins x rank) times activations_ (rank x frames).
  Matrix<float> bases_;
  Matrix<float> activations_;
};

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/iva/impl/source_models.hpp>
#endif
