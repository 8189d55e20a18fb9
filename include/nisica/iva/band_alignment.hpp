// Repairs ranges of bins whose sources are swapped between two outputs. Each range is a local
// optimum of the likelihood by itself, so no update of single bins leaves that state.
//
// A source's fraction of the power rises and falls at the same times in all bands, and above all in
// adjacent and harmonic ones (Sawada, Araki and Makino 2011). The agreement of an order is a
// weighted sum of the covariances between those fractions.
#pragma once

#include <nisica/iva/source_models.hpp>
#include <nisica/linalg/algebra.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace nisica::detail {

class BandAlignment {
public:
  /// Finds the orders for the outputs with these `powers`.
  NISICA_LAZY explicit BandAlignment(const std::vector<Spectrogram>& powers)
      : source_count_(std::ssize(powers)) {
    // Most of the power of speech is in its lowest harmonics, which are a few bins wide.
    constexpr Index bands_per_neper = 32;
    for (Index bin = 0; bin < powers[0].rows(); bin += std::max<Index>(bin / bands_per_neper, 1))
      edges_.push_back(bin);
    band_count_ = std::ssize(edges_);
    edges_.push_back(powers[0].rows());
    for (Index i = 0; i < source_count_ * band_count_; ++i) outputs_.push_back(i / band_count_);
    if (source_count_ == 1) return;
    covariances_ = compute_gram(center_rows(compute_fractions(powers)));
    weights_ = make_matrix<double>(band_count_, band_count_,
                                   [&](Index a, Index b) { return compute_weight(a, b); });
    // Every swap raises the agreement, so this ends.
    for (bool has_swapped = true; std::exchange(has_swapped, false);) {
      for (Index k = 0; k < source_count_; ++k) {
        for (Index j = 0; j < k; ++j) has_swapped = align_pair(j, k) || has_swapped;
      }
    }
  }

  /// The output that holds `source` in `bin`.
  Index get_output(Index source, Index bin) const {
    const Index band = std::upper_bound(edges_.begin(), edges_.end(), bin) - edges_.begin() - 1;
    return outputs_[source * band_count_ + band];
  }

private:
  /// Row k · band_count + b has output k's fraction in band b, with each bin of each output scaled
  /// to unit variance.
  Matrix<double> compute_fractions(const std::vector<Spectrogram>& powers) const {
    using B = Batch<float>;
    const Index stride = round_up(powers[0].rows(), B::size);
    const Index frame_count = powers[0].cols();
    const auto load_power = [&](Index k, Index bin, Index frame) {
      return B::load(powers[k].data() + frame * powers[k].outerStride() + bin);
    };
    std::vector<float> sums(static_cast<std::size_t>(source_count_ * stride));
    for (Index k = 0; k < source_count_; ++k) {
      for (Index frame = 0; frame < frame_count; ++frame) {
        for (Index bin = 0, i = k * stride; bin < stride; bin += B::size, i += B::size)
          (B::load(&sums[i]) + load_power(k, bin, frame)).store(&sums[i]);
      }
    }
    Matrix<double> fractions(source_count_ * band_count_, frame_count);
    std::vector<float> values(sums.size());
    for (Index frame = 0; frame < frame_count; ++frame) {
      for (Index bin = 0; bin < stride; bin += B::size) {
        B total = 0;
        for (Index k = 0, i = bin; k < source_count_; ++k, i += stride) {
          const B power = load_power(k, bin, frame) / B::load(&sums[i]);
          power.store(&values[i]);
          total += power;
        }
        for (Index i = bin; i < source_count_ * stride; i += stride)
          (B::load(&values[i]) / total).store(&values[i]);
      }
      for (Index k = 0, row = 0; k < source_count_; ++k) {
        const float* const bins = &values[k * stride];
        for (Index band = 0; band < band_count_; ++band)
          fractions(row++, frame) = std::reduce(bins + edges_[band], bins + edges_[band + 1]);
      }
    }
    return fractions;
  }

  /// These weights were chosen on recordings of speech, and the result is insensitive to them. The
  /// divisor gives each band's sum the same noise.
  double compute_weight(Index a, Index b) const {
    constexpr double distant_weight = 0.1;
    constexpr double neighborhood = 8; // in bands
    constexpr double octave_weight = 5;
    constexpr double octave_tolerance = 0.04; // about one band
    const double distance = static_cast<double>(a - b) / neighborhood;
    const auto [low, high] = std::minmax({edges_[a] + edges_[a + 1], edges_[b] + edges_[b + 1]});
    const bool is_octave =
        std::abs(static_cast<double>(high) / static_cast<double>(low) - 2) < octave_tolerance;
    return a == b ? 0
                  : (distant_weight + 1 / (1 + distance * distance) +
                     (is_octave ? octave_weight : 0)) /
                        std::sqrt((edges_[a + 1] - edges_[a]) * (edges_[b + 1] - edges_[b]));
  }

  /// Swaps sources j and k in the best range of bands, while that raises the agreement. Returns
  /// whether it has swapped any.
  bool align_pair(Index j, Index k) {
    const Index n = band_count_;
    const auto get_row = [&](Index source, Index band) {
      return outputs_[source * n + band] * n + band;
    };
    // A swap negates the difference of the two fractions, and so its covariances with other bands.
    Matrix<double> agreements = make_matrix<double>(n, n, [&](Index a, Index b) {
      const double* const first = &covariances_(0, get_row(j, b));
      const double* const second = &covariances_(0, get_row(k, b));
      return weights_(a, b) * (first[get_row(j, a)] - first[get_row(k, a)] - second[get_row(j, a)] +
                               second[get_row(k, a)]);
    });
    for (bool has_swapped = false;; has_swapped = true) {
      const auto [first, last] = find_best_range(agreements);
      if (first == last) return has_swapped;
      for (Index b = first; b < last; ++b) {
        std::swap(outputs_[j * n + b], outputs_[k * n + b]);
        scale_values(get_column(agreements, b), -1);
        for (Index a = 0; a < n; ++a) agreements(b, a) *= -1;
      }
    }
  }

  /// The range whose agreement with the other bands is the most negative; empty if none is.
  std::pair<Index, Index> find_best_range(const Matrix<double>& agreements) const {
    double best_gain = 1e-6; // above the rounding error
    std::pair<Index, Index> best;
    std::vector<double> gains(static_cast<std::size_t>(band_count_)); // by the range's first band
    for (Index last = 0; last < band_count_; ++last) {
      const std::span<const double> column = get_column(agreements, last);
      double change = -std::reduce(column.begin(), column.end());
      for (Index first = last; first >= 0; --first) {
        change += 2 * column[first];
        gains[first] += change;
        if (gains[first] > best_gain)
          std::tie(best_gain, best) = std::pair(gains[first], std::pair(first, last + 1));
      }
    }
    return best;
  }

  Index source_count_;
  Index band_count_ = 0;
  /// Band b has the bins from edges_[b] to before edges_[b + 1].
  std::vector<Index> edges_;
  /// By source, and then by band.
  std::vector<Index> outputs_;
  Matrix<double> covariances_;
  Matrix<double> weights_;
};

} // namespace nisica::detail
