// Whitens each bin, and finds the rank and the bins that are worth a fit.
#pragma once

#include <nisica/iva/blocked_spectra.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

/// The principal components of each bin, scaled to unit variance. Those that a bin lacks are zero.
class SpectraWhitener {
public:
  NISICA_LAZY SpectraWhitener(const ExecutionContext& context, const BlockedSpectra& spectra)
      : decompositions_(static_cast<std::size_t>(spectra.get_bin_count())),
        ranks_(decompositions_.size()) {
    context.for_each(spectra.get_block_count(),
                     [&](Index block) { decompose_block(spectra, block); });
    // An amplitude of 1e-6 is a few times the rounding error of a float. A bin that is this far
    // below the strongest holds only that bin's leakage.
    constexpr double min_relative_power = 1e-12;
    double max_power = 0;
    for (const auto& decomposition : decompositions_)
      max_power = std::max(max_power, decomposition.values(0));
    for (std::size_t bin = 0; bin < ranks_.size(); ++bin)
      ranks_[bin] = count_above(decompositions_[bin].values, min_relative_power * max_power);
  }

  /// The largest rank that a tenth of the nonempty bins have.
  Index compute_rank() const {
    std::vector<Index> ranks = ranks_;
    std::erase(ranks, 0);
    if (ranks.empty()) return 0;
    std::sort(ranks.begin(), ranks.end());
    return ranks[ranks.size() * 9 / 10];
  }

  /// Maps the first `dimension` white components to the channels.
  Matrix<Complex> compute_coloring(Index bin, Index dimension) const {
    return scale_axes(bin, dimension, 0.5);
  }

  Matrix<Complex> compute_whitening(Index bin, Index dimension) const {
    return compute_adjoint(scale_axes(bin, dimension, -0.5));
  }

  /// Whether a component is both weak and stationary over all bins. A weak one of closely spaced
  /// microphones varies with the sources, and a stationary source is not weak.
  NISICA_LAZY bool is_noise_floor(const ExecutionContext& context, const BlockedSpectra& spectra,
                                  Index component) const {
    constexpr double max_relative_power = 1e-4;
    constexpr double max_excess = 0.5; // speech has several times this
    double first_power = 0;
    double power = 0;
    for (const auto& [values, vectors] : decompositions_) {
      first_power += values(0);
      power += values(component);
    }
    if (power > max_relative_power * first_power) return false;
    const BlockedSpectra white = whiten(context, spectra, component, component + 1);
    Excess total;
    for (Index block = 0; block < white.get_block_count(); ++block)
      add_excess(white, block, component, total);
    return total.sum < max_excess * total.bin_count;
  }

  /// The sum over bins of E |x|⁴ / (rank (rank + 1)) − 1, which is 0 for stationary Gaussian noise.
  struct Excess {
    double sum = 0;
    double bin_count = 0;
  };

  /// Adds one block of `white`, which holds the components from `first` on.
  void add_excess(const BlockedSpectra& white, Index block, Index first, Excess& excess) const {
    const BlockChannels channels = white.list_channels(block);
    for (Index lane = 0; lane < white.count_bins(block); ++lane) {
      const auto rank = static_cast<double>(
          std::min(ranks_[block * block_width + lane] - first, white.get_channel_count()));
      if (rank <= 0) continue;
      double sum = 0;
      for (Index frame = 0; frame < white.get_frame_count(); ++frame) {
        double power = 0;
        for (const BlockEntry<float>* frames : channels)
          power += std::norm(frames[frame].get(lane));
        sum += power * power;
      }
      excess.sum += sum / (static_cast<double>(white.get_frame_count()) * rank * (rank + 1)) - 1;
      ++excess.bin_count;
    }
  }

  /// The components from `first` to before `last`.
  NISICA_LAZY BlockedSpectra whiten(const ExecutionContext& context, const BlockedSpectra& spectra,
                                    Index first, Index last) const {
    const Index dimension = last - first;
    const Index channel_count = spectra.get_channel_count();
    BlockedSpectra white(dimension, spectra.get_bin_count(), spectra.get_frame_count());
    context.for_each(spectra.get_block_count(), [&](Index block) {
      BlockMatrix factors(static_cast<std::size_t>(dimension * channel_count));
      for (Index lane = 0; lane < spectra.count_bins(block); ++lane) {
        const Matrix<Complex> whitening = compute_whitening(block * block_width + lane, last);
        for (Index i = 0; i < std::ssize(factors); ++i)
          factors[i].set(lane, whitening(first + i / channel_count, i % channel_count));
      }
      for (Index row = 0; row < dimension; ++row) {
        write_combination(spectra.list_channels(block), spectra.get_frame_count(),
                          &factors[row * channel_count], white.get_frames(block, row));
      }
    });
    return white;
  }

private:
  NISICA_LAZY void decompose_block(const BlockedSpectra& spectra, Index block) {
    const Index n = spectra.get_channel_count();
    const BlockMatrix covariance =
        compute_block_covariance(spectra.list_channels(block), spectra.get_frame_count());
    for (Index lane = 0; lane < spectra.count_bins(block); ++lane) {
      decompositions_[block * block_width + lane] = decompose_hermitian(make_matrix<Complex>(
          n, n, [&](Index i, Index j) { return covariance[i * n + j].get(lane); }));
    }
  }

  Matrix<Complex> scale_axes(Index bin, Index dimension, double exponent) const {
    const auto& [values, vectors] = decompositions_[bin];
    Matrix<Complex> axes = make_zero_matrix<Complex>(vectors.rows(), dimension);
    for (Index j = 0; j < std::min(dimension, ranks_[bin]); ++j)
      add_multiple(get_column(axes, j), Complex(std::pow(values(j), exponent)),
                   get_column(vectors, j).data());
    return axes;
  }

  std::vector<HermitianEigendecomposition<Complex>> decompositions_;
  std::vector<Index> ranks_;
};

/// Returns the number of blocks up to the last one whose power varies between frames, or all of
/// them if there is none. Above that a recording was low-pass filtered. Whitening would give the
/// noise there as much weight as the sources, which flattens their variances.
inline Index count_informative_blocks(const BlockedSpectra& white,
                                      const SpectraWhitener& whitener) {
  // In standard errors for independent frames. Those of a Hann window overlap, which doubles them.
  constexpr double significance = 8;
  const auto frame_count = static_cast<double>(white.get_frame_count());
  for (Index block = white.get_block_count() - 1; block >= 0; --block) {
    SpectraWhitener::Excess excess;
    whitener.add_excess(white, block, 0, excess);
    if (excess.sum > significance * std::sqrt(excess.bin_count / frame_count)) return block + 1;
  }
  return white.get_block_count();
}

} // namespace nisica::detail
