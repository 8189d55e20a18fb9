// The iterations of `iva`, on white spectra. They minimize
//
//     Σₖ mean lossₖ(|yₖ|² + ε |wₖ|²) − mean log |det W|²
//
// by majorization: the source models give the losses' tangents, and an update rule lowers those.
#pragma once

#include <nisica/iva/band_alignment.hpp>
#include <nisica/iva/blocked_spectra.hpp>
#include <nisica/iva/stage.hpp>
#include <nisica/optimize/iteration.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace nisica::detail {

class IvaSolver {
  /// ε, the variance of white noise that the objective adds to the spectra. It bounds the
  /// likelihood where a source is silent, and keeps every covariance positive definite in single
  /// precision.
  static constexpr double noise_variance = 1e-4;

public:
  /// Starts from the identity.
  IvaSolver(const ExecutionContext& context, const BlockedSpectra& spectra)
      : context_(context), spectra_(spectra), size_(spectra.get_channel_count()),
        unmixing_(static_cast<std::size_t>(spectra.get_block_count()),
                  BlockMatrix(static_cast<std::size_t>(size_ * size_))),
        log_determinants_(unmixing_.size()),
        // An odd number of cache lines maps successive frames to different cache sets.
        stride_((spectra.get_block_count() | 1) * block_width),
        powers_(size_ * stride_ * spectra.get_padded_frame_count()) {
    context.for_each(spectra.get_block_count(), [&](Index block) {
      for (Index i = 0; i < size_; ++i)
        std::fill_n(unmixing_[block][i * size_ + i].parts.begin(), block_width, 1.0);
      measure_block(block);
    });
  }

  /// Returns false if the callback has cancelled the fit.
  bool run_stage(const IvaStage& stage, std::vector<Random>& streams, ProgressMonitor& monitor,
                 bool is_last) {
    if (stage.options_.aligns_bands) align_bands();
    std::vector models(static_cast<std::size_t>(size_), stage.compute_weights_);
    std::vector<double> losses(models.size());
    for (int iteration = 0; iteration < stage.options_.iteration_count + (is_last ? 1 : 0);
         ++iteration) {
      context_.for_each(size_, [&](Index k) { losses[k] = models[k](get_powers(k), streams[k]); });
      const double value =
          std::accumulate(losses.begin(), losses.end(), 0.0) -
          std::accumulate(log_determinants_.begin(), log_determinants_.end(), 0.0) /
              static_cast<double>(spectra_.get_bin_count());
      check_argument(std::isfinite(value), "iva: the value at iteration ",
                     monitor.get_iteration_count(),
                     " must be finite; check the source model and the update rule");
      monitor.record_point(value, std::nan(""), 1);
      if (iteration == stage.options_.iteration_count) break;
      if (!monitor.request_step()) return false;
      context_.for_each(spectra_.get_block_count(), [&](Index block) {
        update_block(block, stage);
        measure_block(block);
      });
      monitor.record_step();
    }
    return true;
  }

  Matrix<Complex> get_unmixing(Index bin) const {
    return make_matrix<Complex>(size_, size_, [&](Index i, Index j) {
      return unmixing_[bin / block_width][i * size_ + j].get(bin % block_width);
    });
  }

private:
  using Entry = BinMatrix::Entry;

  /// After a model has run, these are its weights.
  Spectrogram get_powers(Index source) {
    return {powers_.data() + source * stride_ * spectra_.get_padded_frame_count(),
            spectra_.get_bin_count(), spectra_.get_frame_count(), Eigen::OuterStride<>(stride_)};
  }

  BinMatrix load_matrix(const BlockMatrix& matrix, Index lane) const {
    BinMatrix result(size_);
    for (Index i = 0; i < size_ * size_; ++i) (&result(0, 0))[i] = matrix[i].load<Entry>(lane);
    return result;
  }

  /// Computes the sources' powers, and the sum of log |det W|².
  void measure_block(Index block) {
    std::array<std::array<float, block_width>, BinMatrix::max_size> floors;
    const Index bin_count = spectra_.count_bins(block);
    Batch<double> value = 0;
    for (Index lane = 0; lane < block_width; lane += Entry::size) {
      const BinMatrix w = load_matrix(unmixing_[block], lane);
      BinMatrix gram(size_);
      for (Index i = 0; i < size_; ++i) {
        const BinMatrix::Row row = w.get_row(i);
        for (Index j = 0; j < size_; ++j) gram(i, j) = w.multiply_by_adjoint(row, j);
        (noise_variance * gram(i, i).real()).store(&floors[i][lane]);
      }
      const Batch<double> terms = log(gram.invert_positive_definite());
      value += select(make_leading_lane_weights<double>(std::max<Index>(bin_count - lane, 0)) > 0,
                      terms, 0);
    }
    log_determinants_[block] = value.sum();
    for (Index k = 0; k < size_; ++k) {
      std::array<BlockEntry<float>, BinMatrix::max_size> factors;
      for (Index j = 0; j < size_; ++j)
        std::copy_n(unmixing_[block][k * size_ + j].parts.begin(), 2 * block_width,
                    factors[j].parts.begin());
      dispatch_simd([&, powers = get_powers(k).data() + block * block_width,
                     stride = stride_]<class Target>(Target) {
        spectra_.combine_channels<float, Target>(
            block, factors.data(), [&](Index frame, Index lane, const auto& y) NISICA_INLINE_CALLS {
              (norm(y) + Batch<float, Target>::load(&floors[k][lane]))
                  .store(powers + frame * stride + lane);
            });
      });
    }
  }

  /// Σ weight · (x xᴴ + ε I) over the frames, for each source; only the lower triangles.
  std::vector<BlockMatrix> sum_covariances(Index block) {
    constexpr Index tile_length = 64; // its spectra and weights stay in the L1 cache
    std::vector<BlockMatrix> sums(static_cast<std::size_t>(size_ + 1),
                                  BlockMatrix(static_cast<std::size_t>(size_ * size_)));
    dispatch_simd([&]<class Target>(Target) {
      using B = Batch<float, Target>;
      std::array<std::array<float, tile_length * block_width>, 2> weights;
      for (Index first = 0; first < spectra_.get_frame_count(); first += tile_length) {
        const Index count = std::min(tile_length, spectra_.get_frame_count() - first);
        for (Index k = 0; k < size_; ++k) {
          const float* const source = get_powers(k).data() + first * stride_ + block * block_width;
          for (Index lane = 0; lane < block_width; lane += B::size) {
            B total = 0;
            for (Index t = 0; t < count; ++t) {
              const B weight = B::load(source + t * stride_ + lane);
              weight.store(&weights[k % 2][t * block_width + lane]);
              total += weight;
            }
            for (Index i = 0; i < size_; ++i) {
              double* const diagonal = &sums[k][i * size_ + i].parts[lane];
              (B::load(diagonal) + noise_variance * total).store(diagonal);
            }
          }
          // Two sources share each product. An odd one adds its sums to a spare matrix too.
          if (k % 2 == 0 && k + 1 < size_) continue;
          spectra_.add_products<float, Target, 2>(block, first, count,
                                                  {weights[0].data(), weights[k % 2].data()},
                                                  {&sums[k - k % 2], &sums[k | 1]});
        }
      }
    });
    return sums;
  }

  void update_block(Index block, const IvaStage& stage) {
    const std::vector<BlockMatrix> sums = sum_covariances(block);
    const Batch<double> factor = 1 / static_cast<double>(spectra_.get_frame_count());
    std::vector<BinMatrix> covariances(static_cast<std::size_t>(size_), BinMatrix(size_));
    for (Index lane = 0; lane < spectra_.count_bins(block); lane += Entry::size) {
      for (Index k = 0; k < size_; ++k) {
        for (Index i = 0; i < size_; ++i) {
          for (Index j = 0; j <= i; ++j) {
            covariances[k](i, j) = factor * sums[k][i * size_ + j].load<Entry>(lane);
            covariances[k](j, i) = conj(covariances[k](i, j));
          }
          covariances[k](i, i) = {covariances[k](i, i).real(), 0};
        }
      }
      BinMatrix w = load_matrix(unmixing_[block], lane);
      stage.update_unmixing_(w, covariances);
      for (Index i = 0; i < size_ * size_; ++i)
        unmixing_[block][i].store(lane, w(i / size_, i % size_));
    }
    // The padding's weights are arbitrary, so its update need not be finite.
    for (Index lane = spectra_.count_bins(block); lane < block_width; ++lane) {
      for (BlockEntry<double>& entry : unmixing_[block]) entry.set(lane, entry.get(0));
    }
  }

  void align_bands() {
    std::vector<Spectrogram> powers;
    for (Index k = 0; k < size_; ++k) powers.push_back(get_powers(k));
    const BandAlignment alignment(powers);
    context_.for_each(spectra_.get_block_count(), [&](Index block) {
      const BlockMatrix previous = unmixing_[block];
      for (Index lane = 0; lane < spectra_.count_bins(block); ++lane) {
        for (Index k = 0; k < size_; ++k) {
          const Index output = alignment.get_output(k, block * block_width + lane);
          for (Index j = 0; j < size_; ++j)
            unmixing_[block][k * size_ + j].set(lane, previous[output * size_ + j].get(lane));
        }
      }
      measure_block(block);
    });
  }

  const ExecutionContext& context_;
  const BlockedSpectra& spectra_;
  /// The source count.
  Index size_;
  std::vector<BlockMatrix> unmixing_;
  std::vector<double> log_determinants_;
  Index stride_;
  AlignedArray<float> powers_;
};

} // namespace nisica::detail
