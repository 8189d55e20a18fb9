// The iterations of `iva`, on white spectra. With yₖ(t) = wₖ x(t) + uₖ [x(t − 1); ...], they
// minimize
//
//     Σₖ mean lossₖ(|yₖ|² + ε |wₖ|² + ε |uₖ|²) − mean log |det W|²
//
// by majorization: the source models give the losses' tangents, and an update rule lowers those.
// The best uₖ for a tangent is a weighted linear prediction, so the rule sees only the covariances
// of its errors.
#pragma once

#include <nisica/iva/band_alignment.hpp>
#include <nisica/iva/blocked_spectra.hpp>
#include <nisica/iva/stage.hpp>
#include <nisica/optimize/iteration.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace nisica::detail {

class IvaSolver {
  using Entry = BinMatrix::Entry;
  /// ε, the variance of white noise that the objective adds to the spectra. It bounds the
  /// likelihood where a source is silent, and keeps every covariance positive definite in single
  /// precision.
  static constexpr double noise_variance = 1e-4;

public:
  /// Starts from the identity.
  IvaSolver(const ExecutionContext& context, const BlockedSpectra& spectra, std::int64_t seed)
      : context_(context), spectra_(spectra), size_(spectra.get_channel_count()), width_(size_),
        unmixing_(static_cast<std::size_t>(spectra.get_block_count()),
                  BlockMatrix(static_cast<std::size_t>(size_ * size_))),
        log_determinants_(unmixing_.size()),
        // An odd number of cache lines maps successive frames to different cache sets.
        stride_((spectra.get_block_count() | 1) * block_width),
        powers_(size_ * stride_ * round_up(spectra.get_frame_count(), frame_step)) {
    for (Index k = 0; k < size_; ++k) {
      streams_.emplace_back(seed, k);
      for (BlockMatrix& w : unmixing_)
        std::fill_n(w[k * size_ + k].parts.begin(), block_width, 1.0);
    }
  }

  const BlockedSpectra& get_spectra() const { return spectra_; }
  Index get_tap_count() const { return width_ / size_ - 1; }
  /// Its rows are (wₖ, uₖ).
  const BlockMatrix& get_unmixing(Index block) const { return unmixing_[block]; }

  /// Returns false if the callback has cancelled the fit. The last stage also evaluates its result.
  NISICA_LAZY bool run_stage(const IvaStage& stage, ProgressMonitor& monitor, bool is_last) {
    const auto [iteration_count, aligns_bands, tap_count] = stage.options_;
    set_tap_count(tap_count);
    if (aligns_bands) align_bands();
    std::vector models(static_cast<std::size_t>(size_), stage.compute_weights_);
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
      monitor.record_point(compute_weights(models), std::nan(""), 1);
      if (!monitor.request_step()) return false;
      context_.for_each(spectra_.get_block_count(), [&](Index block) {
        update_block(block, stage);
        measure_block(block);
      });
      monitor.record_step();
    }
    if (is_last) monitor.record_point(compute_weights(models), std::nan(""), 1);
    return true;
  }

private:
  /// After a model has run, these are its weights.
  Spectrogram get_powers(Index source) {
    return {powers_.data() + source * (powers_.size() / size_), spectra_.get_bin_count(),
            spectra_.get_frame_count(), Eigen::OuterStride<>(stride_)};
  }

  /// New taps are zero. Also computes the powers.
  NISICA_LAZY void set_tap_count(Index requested_count) {
    // With fewer frames per coefficient, the prediction fits the source itself.
    constexpr Index frames_per_coefficient = 3;
    const Index max_width =
        std::min<Index>(BinMatrix::max_size, spectra_.get_frame_count() / frames_per_coefficient);
    const Index previous_width =
        std::exchange(width_, size_ * std::clamp<Index>(max_width / size_, 1, 1 + requested_count));
    context_.for_each(spectra_.get_block_count(), [&](Index block) {
      const BlockMatrix previous =
          std::exchange(unmixing_[block], BlockMatrix(static_cast<std::size_t>(size_ * width_)));
      for (Index k = 0; k < size_; ++k)
        std::copy_n(&previous[k * previous_width], std::min(width_, previous_width),
                    &unmixing_[block][k * width_]);
      measure_block(block);
    });
  }

  /// Returns the objective's value.
  double compute_weights(std::vector<decltype(IvaStage::compute_weights_)>& models) {
    std::vector<double> losses(models.size());
    context_.for_each(size_, [&](Index k) { losses[k] = models[k](get_powers(k), streams_[k]); });
    const double value = std::accumulate(losses.begin(), losses.end(), 0.0) -
                         std::accumulate(log_determinants_.begin(), log_determinants_.end(), 0.0) /
                             static_cast<double>(spectra_.get_bin_count());
    check_argument(std::isfinite(value), "iva: the objective's value = ", value,
                   " must be finite; check the source model and the update rule");
    return value;
  }

  /// W, without the taps.
  BinMatrix load_unmixing(Index block, Index lane) const {
    BinMatrix w(size_);
    for (Index k = 0; k < size_; ++k) {
      for (Index j = 0; j < size_; ++j)
        w(k, j) = unmixing_[block][k * width_ + j].load<Entry>(lane);
    }
    return w;
  }

  /// Computes the sources' powers, and the sum of log |det W|².
  NISICA_LAZY void measure_block(Index block) {
    Batch<double> sum = 0;
    for (Index lane = 0; lane < spectra_.count_bins(block); lane += Entry::size) {
      const BinMatrix w = load_unmixing(block, lane);
      BinMatrix gram(size_);
      for (Index i = 0; i < size_; ++i) {
        for (Index j = 0; j < size_; ++j) gram(i, j) = w.multiply_by_adjoint(&w(i, 0), j);
      }
      sum += make_leading_lane_weights<double>(spectra_.count_bins(block) - lane) *
             log(gram.invert_positive_definite());
    }
    log_determinants_[block] = sum.sum();
    const BlockChannels channels = spectra_.list_channels(block, get_tap_count());
    for (Index k = 0; k < size_; ++k) {
      dispatch_simd([&, powers = get_powers(k).data() + block * block_width,
                     stride = stride_]<class Target>(Target) {
        using Z = ComplexBatch<float, Target>;
        std::array<BlockEntry<float>, BinMatrix::max_size> factors;
        std::array<PartOf<Z>, block_width / Z::size> floors;
        floors.fill(0);
        for (Index j = 0; j < width_; ++j) {
          for (Index lane = 0; lane < block_width; lane += Z::size) {
            const Z factor = unmixing_[block][k * width_ + j].load<Z>(lane);
            factors[j].store(lane, factor);
            floors[lane / Z::size] += noise_variance * norm(factor);
          }
        }
        combine_channels<float, Target>(
            channels, spectra_.get_frame_count(), factors.data(),
            [&](Index frame, Index lane, const Z& y) NISICA_INLINE_CALLS {
              (norm(y) + floors[lane / Z::size]).store(powers + frame * stride + lane);
            });
      });
    }
  }

  /// For each source, the lower triangle of the mean of weight · (x xᴴ + ε I), where x includes the
  /// earlier frames.
  NISICA_LAZY std::vector<BlockMatrix> compute_covariances(Index block) {
    constexpr Index tile_length = 64; // its spectra and weights stay in the L1 cache
    const Index frame_count = spectra_.get_frame_count();
    const BlockChannels channels = spectra_.list_channels(block, get_tap_count());
    std::vector<BlockMatrix> sums(static_cast<std::size_t>(round_up(size_, 2)),
                                  BlockMatrix(static_cast<std::size_t>(width_ * width_)));
    dispatch_simd([&]<class Target>(Target) {
      using B = Batch<float, Target>;
      std::array<std::array<float, tile_length * block_width>, 2> weights;
      for (Index first = 0; first < frame_count; first += tile_length) {
        const Index count = std::min(tile_length, frame_count - first);
        for (Index k = 0; k < size_; ++k) {
          const float* const source = get_powers(k).data() + first * stride_ + block * block_width;
          for (Index lane = 0; lane < block_width; lane += B::size) {
            B total = 0;
            for (Index t = 0; t < count; ++t) {
              const B weight =
                  B::load(source + t * stride_ + lane) * (1 / static_cast<double>(frame_count));
              weight.store(&weights[k % 2][t * block_width + lane]);
              total += weight;
            }
            for (Index i = 0; i < width_; ++i) {
              double* const diagonal = &sums[k][i * width_ + i].parts[lane];
              (B::load(diagonal) + noise_variance * total).store(diagonal);
            }
          }
          // Two sources share each product. An odd one adds its sums to a spare matrix too.
          if (k % 2 == 0 && k + 1 < size_) continue;
          add_products<float, Target, 2>(channels, first, count,
                                         {weights[0].data(), weights[k % 2].data()},
                                         {&sums[k - k % 2], &sums[k | 1]});
        }
      }
    });
    return sums;
  }

  /// Returns the covariance of the errors with which the earlier frames predict the current one,
  /// and sets one row of `predictor` per channel.
  BinMatrix predict_frame(const BlockMatrix& covariance, Index lane,
                          BinMatrix::Row* predictor) const {
    BinMatrix errors = load_hermitian(covariance, width_, 0, size_, lane);
    if (width_ == size_) return errors;
    BinMatrix inverse = load_hermitian(covariance, width_, size_, width_, lane);
    inverse.invert_positive_definite();
    const auto load_cross = [&](Index past, Index i) {
      return covariance[(size_ + past) * width_ + i].load<Entry>(lane);
    };
    for (Index i = 0; i < size_; ++i) {
      for (Index p = 0; p < inverse.size(); ++p) predictor[i][p] = conj(load_cross(p, i));
      predictor[i] = inverse.combine_rows(predictor[i].data());
      for (Index j = 0; j < size_; ++j) {
        for (Index p = 0; p < inverse.size(); ++p)
          errors(i, j) = errors(i, j) - predictor[i][p] * load_cross(p, j);
      }
    }
    return errors;
  }

  NISICA_LAZY void update_block(Index block, const IvaStage& stage) {
    const std::vector<BlockMatrix> covariances = compute_covariances(block);
    std::vector<BinMatrix> errors(static_cast<std::size_t>(size_), BinMatrix(size_));
    std::vector<BinMatrix::Row> predictors(static_cast<std::size_t>(size_ * size_));
    for (Index lane = 0; lane < spectra_.count_bins(block); lane += Entry::size) {
      for (Index k = 0; k < size_; ++k)
        errors[k] = predict_frame(covariances[k], lane, &predictors[k * size_]);
      BinMatrix w = load_unmixing(block, lane);
      stage.update_unmixing_(w, errors);
      for (Index k = 0; k < size_; ++k) {
        BlockEntry<double>* const row = &unmixing_[block][k * width_];
        for (Index j = 0; j < size_; ++j) row[j].store(lane, w(k, j));
        for (Index p = 0; p < width_ - size_; ++p) {
          Entry tap = Complex{};
          for (Index i = 0; i < size_; ++i) tap = tap - w(k, i) * predictors[k * size_ + i][p];
          row[size_ + p].store(lane, tap);
        }
      }
    }
    // The padding's weights are arbitrary, so its update need not be finite.
    for (Index lane = spectra_.count_bins(block); lane < block_width; ++lane) {
      for (BlockEntry<double>& entry : unmixing_[block]) entry.set(lane, entry.get(0));
    }
  }

  NISICA_LAZY void align_bands() {
    std::vector<Spectrogram> powers;
    powers.reserve(static_cast<std::size_t>(size_));
    for (Index k = 0; k < size_; ++k) powers.push_back(get_powers(k));
    const BandAlignment alignment(powers);
    context_.for_each(spectra_.get_block_count(), [&](Index block) {
      const BlockMatrix previous = unmixing_[block];
      for (Index lane = 0; lane < spectra_.count_bins(block); ++lane) {
        for (Index k = 0; k < size_; ++k) {
          const Index output = alignment.get_output(k, block * block_width + lane);
          for (Index j = 0; j < width_; ++j)
            unmixing_[block][k * width_ + j].set(lane, previous[output * width_ + j].get(lane));
        }
      }
      measure_block(block);
    });
  }

  const ExecutionContext& context_;
  const BlockedSpectra& spectra_;
  /// The source count, and that times 1 + the tap count.
  Index size_;
  Index width_;
  std::vector<BlockMatrix> unmixing_;
  std::vector<double> log_determinants_;
  std::vector<Random> streams_;
  Index stride_;
  AlignedArray<float> powers_;
};

} // namespace nisica::detail
