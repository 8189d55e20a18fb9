// The short-time Fourier transform of real signals.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/transform/frames.hpp>

#include <algorithm>
#include <complex>
#include <numeric>
#include <vector>

namespace nisica {

/// Maps each column, a whole signal, to its spectra under a periodic Hann window: bin f of frame t
/// is in row f + get_bin_count() · t. Frame t starts at sample (t + 1) · hop_length − frame_length,
/// and the signal is extended by zeros, so the inverse is exact at both ends.
class Stft {
public:
  /// A `hop_length` of 0 means a quarter of a frame. Throws InvalidInput unless `sample_count` is
  /// positive, `frame_length` is from 4 to 2¹⁸ with no prime factor above 100, and `hop_length` is
  /// from 1/64 to 1/2 of that.
  Stft(Index sample_count, Index frame_length, Index hop_length = 0)
      : sample_count_(sample_count),
        geometry_{frame_length, hop_length == 0 ? frame_length / 4 : hop_length} {
    detail::check_argument(sample_count > 0, "Stft: sample_count = ", sample_count,
                           " must be positive");
    geometry_.validate("Stft");
  }

  Index inputs() const { return sample_count_; }
  Index outputs() const { return get_bin_count() * get_frame_count(); }
  Index get_bin_count() const { return geometry_.get_bin_count(); }
  Index get_frame_count() const { return geometry_.count_frames(sample_count_); }

  /// Maps real `x` (inputs() x signals) to outputs() x signals. Throws InvalidInput for another row
  /// count.
  template <MatrixExpression X, class T = typename X::Scalar>
    requires RealScalar<T>
  Matrix<std::complex<T>> forward(const X& x, ThreadCount threads = {}) const {
    detail::check_row_count("Stft::forward", inputs(), x.rows(), x.cols());
    constexpr Index task_size = detail::FrameTransform::task_size;
    const detail::FrameTransform transform(geometry_);
    const Index task_count = detail::ceil_divide(get_frame_count(), task_size);
    auto result = detail::allocate_matrix<std::complex<T>>(outputs(), x.cols());
    detail::visit_signal_rows(x.transpose(), [&](const detail::SignalView& signals) {
      detail::ExecutionContext("Stft::forward", threads.value())
          .for_each(task_count * x.cols(), [&](Index task) {
            const Index first = task % task_count * task_size;
            std::vector<Index> frames(
                static_cast<std::size_t>(std::min(task_size, get_frame_count() - first)));
            std::iota(frames.begin(), frames.end(), first);
            const Matrix<Complex> spectra =
                transform.analyze_frames(signals, task / task_count, frames);
            std::copy_n(spectra.data(), spectra.size(),
                        &result(first * get_bin_count(), task / task_count));
          });
    });
    return result;
  }

  /// Maps complex `z` (outputs() x signals) to the signals whose transforms are nearest to it.
  /// Throws InvalidInput for another row count.
  template <MatrixExpression Z, class C = typename Z::Scalar>
    requires ComplexScalar<C>
  Matrix<RealOf<C>> inverse(const Z& z, ThreadCount threads = {}) const {
    detail::check_row_count("Stft::inverse", outputs(), z.rows(), z.cols());
    const Eigen::Ref<const Matrix<C>> values(z.matrix());
    auto result = detail::allocate_matrix<RealOf<C>>(inputs(), z.cols());
    const detail::ExecutionContext context("Stft::inverse", threads.value());
    const detail::FrameTransform transform(geometry_);
    context.for_each(z.cols(), [&](Index signal) {
      const auto copy_spectra = [&](std::span<const Index> frames) {
        std::vector<Matrix<Complex>> spectra(1,
                                             Matrix<Complex>(get_bin_count(), std::ssize(frames)));
        std::copy_n(values.col(signal).data() + frames[0] * get_bin_count(), spectra[0].size(),
                    spectra[0].data());
        return spectra;
      };
      transform.synthesize_signals(
          context, inputs(), copy_spectra,
          [&](Index /*signal*/, Index first, std::span<const double> samples) {
            std::ranges::copy(samples, &result(first, signal));
          });
    });
    return result;
  }

private:
  Index sample_count_;
  detail::FrameGeometry geometry_;
};

} // namespace nisica
