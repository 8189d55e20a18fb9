// The empirical CDF folded about zero, for fitting a symmetric model without sorting.
#pragma once

#include <nisica/marginal/concepts.hpp>
#include <nisica/marginal/incomplete_gamma.hpp>
#include <nisica/marginal/samples.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

namespace nisica::detail {

/// The leading bits of a sample select one of 32 bins per octave. The empirical CDF is exact at the
/// bin edges, and each edge is weighted by the sample count of its two adjacent bins.
class FoldedCdf {
public:
  /// `rms` is the root mean square of `samples`.
  FoldedCdf(const Samples<>& samples, double rms) {
    std::vector<std::array<Index, 2>> counts(bin_count + 1); // of positive and of negative samples
    const double inverse_rms = 1 / rms;
    for (const double y : samples) {
      const auto bits = std::bit_cast<std::uint64_t>(y * inverse_rms);
      const auto bin = static_cast<Index>((bits << 1) >> (dropped_bits + 1)) - first_bin;
      ++counts[static_cast<std::size_t>(std::clamp<Index>(bin, 0, bin_count - 1))][bits >> 63];
    }
    const auto sample_count = static_cast<double>(samples.size());
    // The fraction of samples outside the current edge, per sign. Bin 0 is treated as zero.
    std::array<double, 2> tail_fractions{};
    counts[0] = {};
    for (std::size_t bin = bin_count; bin > 0; --bin) {
      double weight = 0;
      double weighted_tail = 0;
      for (std::size_t side = 0; side < 2; ++side) {
        tail_fractions[side] += static_cast<double>(counts[bin][side]) / sample_count;
        const auto adjacent_count = static_cast<double>(counts[bin][side] + counts[bin - 1][side]);
        weight += adjacent_count;
        weighted_tail += adjacent_count * 2 * tail_fractions[side];
      }
      if (weight == 0) continue;
      log_edges_.push_back(std::log(std::bit_cast<double>((bin + first_bin) << dropped_bits)));
      tails_.push_back(weighted_tail / weight);
      weights_.push_back(weight / sample_count);
    }
    const auto padded_size =
        static_cast<std::size_t>(round_up(std::ssize(weights_), max_batch_size));
    for (auto* column : {&log_edges_, &tails_, &weights_}) column->resize(padded_size);
  }

  /// Returns the mean squared difference from a symmetric model's CDF, up to an affine function.
  /// `tail(t)` is the model's P(|y| > rms · exp t).
  template <std::invocable<Batch<double>> Tail>
  double compute_squared_error(const Tail& tail) const {
    return dispatch_simd([&]<class Target>(Target) NISICA_INLINE_CALLS {
      using B = Batch<double, Target>;
      B sum = 0;
      for (std::size_t i = 0; i < weights_.size(); i += B::size) {
        const B difference = tail(B::load(&log_edges_[i])) - B::load(&tails_[i]);
        sum += B::load(&weights_[i]) * difference * difference;
      }
      return sum.sum();
    });
  }

private:
  static constexpr int dropped_bits = 52 - 5;
  /// The bins span 2⁻⁴⁴ to 2²⁰ times the root mean square.
  static constexpr Index first_bin = Index{1023 - 44} * 32;
  static constexpr Index bin_count = Index{64} * 32;

  std::vector<double> log_edges_;
  std::vector<double> tails_;
  std::vector<double> weights_;
};

} // namespace nisica::detail
