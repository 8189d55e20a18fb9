// The definitions for iva/source_models.hpp. Each loop runs along the bins of one frame.
#pragma once

#include <nisica/iva/source_models.hpp>
#include <nisica/kernel/tile.hpp>
#include <nisica/linalg/entries.hpp>
#include <nisica/simd/dispatch.hpp>
#include <nisica/simd/math.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

namespace nisica {
namespace detail {

/// Σ log x over batches of positive normal numbers. It adds their exponents and multiplies their
/// mantissas, which is several times faster than a logarithm each.
template <RealBatch B>
class LogarithmSum {
  using Layout = Ieee<typename B::Real>;

public:
  NISICA_INLINE void add(B x) {
    const B product = mantissa_ * x;
    const auto exponent = product.bits() >> Layout::fraction_bits;
    exponents_ = exponents_ + exponent;
    mantissa_ = B::from_bits(product.bits() + B(1).bits() - (exponent << Layout::fraction_bits));
    ++count_;
  }

  NISICA_INLINE double get_sum() const {
    double exponent = -Layout::bias * count_ * B::size;
    for (int lane = 0; lane < B::size; ++lane) exponent += exponents_[lane];
    return std::numbers::ln2 * exponent + log_unchecked(mantissa_).sum();
  }

private:
  B mantissa_ = 1;
  typename B::Bits exponents_ = B(0).bits();
  double count_ = 0;
};

inline float* get_frame(Spectrogram& powers, Index frame) {
  return powers.data() + frame * powers.outerStride();
}

/// Gives all bins of a frame one weight. `compute_terms(mean_power)` returns the loss and the
/// weight.
NISICA_LAZY double weigh_frames(Spectrogram& powers,
                                std::array<double, 2> (*compute_terms)(double)) {
  return dispatch_simd([&]<class Target>(Target) {
    using B = Batch<float, Target>;
    const Index bin_count = powers.rows();
    double total = 0;
    for (Index frame = 0; frame < powers.cols(); ++frame) {
      float* const values = get_frame(powers, frame);
      B sum = 0;
      for (Index bin = 0; bin < bin_count; bin += B::size)
        sum += make_leading_lane_weights<float, Target>(bin_count - bin) * B::load(values + bin);
      const auto [loss, weight] = compute_terms(sum.sum() / static_cast<double>(bin_count));
      for (Index bin = 0; bin < bin_count; bin += B::size) B(weight).store(values + bin);
      total += loss;
    }
    return total / static_cast<double>(powers.cols());
  });
}

/// The multiplicative updates that never raise Σ (p / r + log r), for r = bases · activations: each
/// factor is multiplied by √(Σ other · p / r² / Σ other / r).
template <SimdTarget Target>
class LowRankKernel {
  using B = Batch<float, Target>;
  /// It keeps both factors, and their products, away from subnormal numbers.
  static constexpr double min_factor = 1e-9;

public:
  /// `scratch` holds 2 (rank + 1) padded columns.
  LowRankKernel(Spectrogram& powers, Matrix<float>& bases, Matrix<float>& activations,
                float* scratch)
      : powers_(powers.data()), bases_(bases.data()), activations_(activations.data()),
        bin_count_(powers.rows()), frame_count_(powers.cols()), power_stride_(powers.outerStride()),
        stride_(bases.rows()), rank_(bases.cols()), inverses_(scratch), ratios_(scratch + stride_) {
  }

  NISICA_INLINE void update_bases() const {
    float* const numerators = ratios_ + stride_;
    float* const denominators = numerators + rank_ * stride_;
    std::fill_n(numerators, 2 * rank_ * stride_, 0.0F);
    for (Index frame = 0; frame < frame_count_; ++frame) {
      compute_ratios(frame);
      for (Index k = 0; k < rank_; ++k) {
        const B activation = B::broadcast(activations_[frame * rank_ + k]);
        for (Index bin = 0, i = k * stride_; bin < stride_; bin += B::size, i += B::size) {
          activation.multiply_add(B::load(ratios_ + bin), B::load(numerators + i))
              .store(numerators + i);
          activation.multiply_add(B::load(inverses_ + bin), B::load(denominators + i))
              .store(denominators + i);
        }
      }
    }
    for (Index i = 0; i < rank_ * stride_; i += B::size) {
      const B factor = sqrt(B::load(numerators + i) / at_least(B::load(denominators + i), 1e-30));
      at_least(factor * B::load(bases_ + i), min_factor).store(bases_ + i);
    }
  }

  NISICA_INLINE void update_activations(Index frame) const {
    compute_ratios(frame);
    for (Index k = 0; k < rank_; ++k) {
      B numerator = 0;
      B denominator = 0;
      for (Index bin = 0; bin < stride_; bin += B::size) {
        const B basis = B::load(bases_ + k * stride_ + bin);
        numerator = basis.multiply_add(B::load(ratios_ + bin), numerator);
        denominator = basis.multiply_add(B::load(inverses_ + bin), denominator);
      }
      float& activation = activations_[frame * rank_ + k];
      activation = static_cast<float>(
          std::max(activation * std::sqrt(numerator.sum() / denominator.sum()), min_factor));
    }
  }

  /// Overwrites the frame's powers with 1 / r, and returns the sum of their losses.
  NISICA_INLINE double replace_by_weights(Index frame) const {
    float* const powers = powers_ + frame * power_stride_;
    LogarithmSum<B> log_sum;
    B sum = 0;
    for (Index bin = 0; bin < bin_count_; bin += B::size) {
      B variance = compute_variance(frame, bin);
      B power = B::load(powers + bin);
      if (bin + B::size > bin_count_) {
        const B is_bin = make_leading_lane_weights<float, Target>(bin_count_ - bin);
        variance = select(is_bin > 0, variance, 1);
        power *= is_bin;
      }
      const B weight = 1 / variance;
      weight.store(powers + bin);
      sum = power.multiply_add(weight, sum);
      log_sum.add(variance);
    }
    return sum.sum() + log_sum.get_sum();
  }

private:
  NISICA_INLINE B compute_variance(Index frame, Index bin) const {
    const float* const activations = activations_ + frame * rank_;
    B variance = B::broadcast(activations[0]) * B::load(bases_ + bin);
    for (Index k = 1; k < rank_; ++k)
      variance.add_product(B::broadcast(activations[k]), B::load(bases_ + k * stride_ + bin));
    return variance;
  }

  /// 1 / r and p / r² for one frame. Both are zero in the padding.
  NISICA_INLINE void compute_ratios(Index frame) const {
    for (Index bin = 0; bin < bin_count_; bin += B::size) {
      const B inverse = 1 / compute_variance(frame, bin);
      inverse.store(inverses_ + bin);
      (B::load(powers_ + frame * power_stride_ + bin) * inverse * inverse).store(ratios_ + bin);
    }
    std::fill(inverses_ + bin_count_, inverses_ + stride_, 0.0F);
    std::fill(ratios_ + bin_count_, ratios_ + stride_, 0.0F);
  }

  float* powers_;
  float* bases_;
  float* activations_;
  Index bin_count_;
  Index frame_count_;
  Index power_stride_;
  Index stride_;
  Index rank_;
  float* inverses_;
  float* ratios_;
};

} // namespace detail

NISICA_LAZY_DEFINITION double SphericalLaplace::compute_weights(Spectrogram powers,
                                                                Random& /*random*/) {
  return detail::weigh_frames(
      powers, [](double power) { return std::array{2 * std::sqrt(power), 1 / std::sqrt(power)}; });
}

NISICA_LAZY_DEFINITION double FrameVariance::compute_weights(Spectrogram powers,
                                                             Random& /*random*/) {
  return detail::weigh_frames(
      powers, [](double power) { return std::array{1 + std::log(power), 1 / power}; });
}

/// The loss is the mean over the bins of 1 + log(the mean power of the run around that bin).
NISICA_LAZY_DEFINITION double LocalVariance::compute_weights(Spectrogram powers,
                                                             Random& /*random*/) const {
  detail::check_argument(radius >= 1 && radius <= 256, "LocalVariance: radius = ", radius,
                         " must be from 1 to 256");
  const Index bin_count = powers.rows();
  const Index length = bin_count + 2 * radius + detail::max_batch_size;
  std::vector<float> padded_powers(static_cast<std::size_t>(length));
  std::vector<float> inverses(padded_powers.size());
  const double total = detail::dispatch_simd([&, width = 2 * radius + 1]<class Target>(Target) {
    using B = Batch<float, Target>;
    const auto sum_run = [width](const float* values) NISICA_INLINE_CALLS {
      B sum = B::load(values);
      for (Index i = 1; i < width; i += 2) sum += B::load(values + i) + B::load(values + i + 1);
      return sum;
    };
    double sum = 0;
    for (Index frame = 0; frame < powers.cols(); ++frame) {
      float* const values = detail::get_frame(powers, frame);
      std::copy_n(values, bin_count, &padded_powers[radius]);
      detail::LogarithmSum<B> log_sum;
      for (Index bin = 0; bin < bin_count; bin += B::size) {
        const B is_bin = detail::make_leading_lane_weights<float, Target>(bin_count - bin);
        const B run_power = select(is_bin > 0, sum_run(&padded_powers[bin]), 1);
        (is_bin / run_power).store(&inverses[radius + bin]);
        log_sum.add(run_power);
      }
      for (Index bin = 0; bin < bin_count; bin += B::size)
        sum_run(&inverses[bin]).store(values + bin);
      sum += log_sum.get_sum();
    }
    return sum;
  });
  return 1 + total / static_cast<double>(powers.size()) - std::log(2 * radius + 1);
}

NISICA_LAZY_DEFINITION void LowRankVariance::initialize_factors(const Spectrogram& powers,
                                                                Random& random) {
  const auto draw_factor = [&](Index /*row*/, Index /*column*/) {
    return static_cast<float>((1 + random.uniform()) / 2);
  };
  bases_ = detail::make_matrix<float>(detail::round_up(powers.rows(), detail::max_batch_size),
                                      rank_, draw_factor);
  activations_ = detail::make_matrix<float>(rank_, powers.cols(), draw_factor);
  // An earlier stage leaves each bin at a scale of its own.
  std::vector<double> means(static_cast<std::size_t>(powers.rows()));
  for (Index frame = 0; frame < powers.cols(); ++frame) {
    for (Index bin = 0; bin < powers.rows(); ++bin) means[bin] += powers(bin, frame);
  }
  for (Index k = 0; k < rank_; ++k) {
    for (Index bin = 0; bin < powers.rows(); ++bin)
      bases_(bin, k) *= static_cast<float>(means[bin] / static_cast<double>(rank_ * powers.cols()));
  }
}

NISICA_LAZY_DEFINITION double LowRankVariance::compute_weights(Spectrogram powers, Random& random) {
  // Each step halves the logarithm of a factor's error at best.
  constexpr int first_step_count = 20;
  const bool is_first_call =
      activations_.cols() != powers.cols() ||
      bases_.rows() != detail::round_up(powers.rows(), detail::max_batch_size);
  if (is_first_call) initialize_factors(powers, random);
  detail::AlignedArray<float> scratch(2 * (rank_ + 1) * bases_.rows());
  const double total = detail::dispatch_simd([&]<class Target>(Target) {
    const detail::LowRankKernel<Target> kernel(powers, bases_, activations_, scratch.data());
    double sum = 0;
    for (int step = is_first_call ? first_step_count : 1; step > 0; --step) {
      kernel.update_bases();
      for (Index frame = 0; frame < powers.cols(); ++frame) {
        kernel.update_activations(frame);
        if (step == 1) sum += kernel.replace_by_weights(frame);
      }
    }
    return sum;
  });
  return total / static_cast<double>(powers.size());
}

} // namespace nisica
