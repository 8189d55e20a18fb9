// The analysis and synthesis of real signals in overlapping, windowed frames.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/function.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <concepts>
#include <span>
#include <vector>

namespace nisica::detail {

/// Frame k covers the samples from (k + 1) · hop_length − frame_length on, so every sample lies in
/// as many frames as it would in an endless signal.
struct FrameGeometry {
  Index frame_length;
  Index hop_length;

  Index get_bin_count() const { return frame_length / 2 + 1; }
  Index get_first_sample(Index frame) const { return (frame + 1) * hop_length - frame_length; }
  Index count_frames(Index sample_count) const {
    return (sample_count + frame_length - 1) / hop_length;
  }

  /// Throws InvalidInput unless the lengths are valid.
  void validate(const char* function_name) const {
    constexpr Index max_frame_length = Index{1} << 18;
    constexpr Index max_overlap = 64;
    check_argument(frame_length >= 4 && frame_length <= max_frame_length &&
                       has_small_factors(frame_length),
                   function_name, ": frame_length = ", frame_length, " must be from 4 to ",
                   max_frame_length, ", and have no prime factor above 100");
    check_argument(hop_length > 0 && hop_length <= frame_length / 2 &&
                       hop_length * max_overlap >= frame_length,
                   function_name, ": hop_length = ", hop_length, " must be from 1/", max_overlap,
                   " to 1/2 of frame_length, ", frame_length);
  }

private:
  /// The FFT's time grows with its largest radix.
  static bool has_small_factors(Index length) {
    for (Index factor = 2; factor <= 100; ++factor) {
      while (length % factor == 0) length /= factor;
    }
    return length == 1;
  }
};

/// Real signals of equal length, in memory with any strides.
struct SignalView {
  const float* floats = nullptr;
  const double* doubles = nullptr;
  Index signal_count;
  Index sample_count;
  Index signal_stride;
  Index sample_stride;
  /// Null, or one value per signal that is subtracted from its samples.
  const double* offsets = nullptr;

  /// Writes the samples of one signal from `first` on to `values`. Those outside it are zero.
  void read_samples(Index signal, Index first, std::span<double> values) const {
    const Index begin = std::clamp<Index>(-first, 0, std::ssize(values));
    const Index end = std::clamp<Index>(sample_count - first, begin, std::ssize(values));
    const Index offset = signal * signal_stride + first * sample_stride;
    std::fill(values.begin(), values.begin() + begin, 0.0);
    std::fill(values.begin() + end, values.end(), 0.0);
    const double mean = offsets != nullptr ? offsets[signal] : 0;
    for (Index i = begin; floats != nullptr && i < end; ++i)
      values[i] = floats[offset + i * sample_stride] - mean;
    for (Index i = begin; doubles != nullptr && i < end; ++i)
      values[i] = doubles[offset + i * sample_stride] - mean;
  }
};

/// Returns `function(view)`, where each row of `x` is a signal of the view.
template <MatrixExpression X, class Function, class T = typename X::Scalar>
  requires RealScalar<T>
auto visit_signal_rows(const X& x, const Function& function) {
  if constexpr ((X::Flags & Eigen::DirectAccessBit) == 0) {
    return visit_signal_rows(Matrix<T>(x.matrix()), function);
  } else {
    SignalView view{nullptr, nullptr, x.rows(), x.cols(), x.rowStride(), x.colStride()};
    if constexpr (std::same_as<T, float>) {
      view.floats = x.data();
    } else {
      view.doubles = x.data();
    }
    return function(view);
  }
}

/// Receives the samples of one signal from `first` on.
using SampleWriter = FunctionRef<void(Index signal, Index first, std::span<const double> samples)>;

/// The DFT of frames under a periodic Hann window, and its least-squares inverse (Griffin and Lim
/// 1984). Its members may be called on several threads at once.
class FrameTransform {
public:
  /// The number of frames that one task should transform.
  static constexpr Index task_size = 32;

  NISICA_FUNCTION explicit FrameTransform(const FrameGeometry& geometry);

  /// Returns the spectra (bins x frames) of the listed `frames` of one signal.
  NISICA_LAZY_DECLARATION Matrix<Complex> analyze_frames(const SignalView& signals, Index signal,
                                                         std::span<const Index> frames) const;

  /// `compute_spectra(frames)` returns those frames' spectra (bins x frames) for each output
  /// signal.
  using SpectraFunction = FunctionRef<std::vector<Matrix<Complex>>(std::span<const Index> frames)>;

  /// Writes signals of `sample_count` samples, in ranges whose frames are computed on demand.
  NISICA_LAZY_DECLARATION void synthesize_signals(const ExecutionContext& context,
                                                  Index sample_count,
                                                  SpectraFunction compute_spectra,
                                                  SampleWriter write) const;

private:
  struct Plan;

  /// Adds the windowed inverse DFT of column k of `spectra` to `samples`, from k · hop_length on.
  NISICA_LAZY_DECLARATION void add_frames(const Matrix<Complex>& spectra,
                                          std::span<double> samples) const;

  FrameGeometry geometry_;
  SharedPointer<const Plan> plan_;
};

} // namespace nisica::detail

#ifndef NISICA_COMPILED
#include <nisica/transform/impl/frames.hpp>
#endif
