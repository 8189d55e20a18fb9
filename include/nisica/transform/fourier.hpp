// The unitary two-dimensional DFT of real patches, with one bin of each conjugate pair.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/kernel/patch_fft.hpp>
#include <nisica/parallel/thread_count.hpp>

#include <complex>
#include <vector>

namespace nisica {
namespace detail {

/// Applies a PatchFft to every sample of `source`. The result has `row_count` rows.
template <DataScalar To, DataScalar From>
[[gnu::noinline]] Matrix<To>
transform_patches(const ExecutionContext& context, const SourceAccess& source, Index height,
                  Index width, const std::vector<PatchBin>& bins, Index row_count) {
  const PatchFft<From> fft(height, width, bins);
  Matrix<To> result = allocate_matrix<To>(row_count, source.get_sample_count());
  map_sample_blocks<From>(context, source, fft.get_cost(), [&] {
    return [&, buffer = AlignedArray<RealOf<To>>(fft.get_buffer_size())](
               StridedView<From> samples, Index count, Index first) mutable {
      fft.transform(samples, count, as_reals(result.data() + first * row_count), buffer.data());
    };
  });
  return result;
}

NISICA_PRECOMPILE_COMMON(transform_patches<Complex, double>);
NISICA_PRECOMPILE_COMMON(transform_patches<double, Complex>);
NISICA_PRECOMPILE_COMMON(transform_patches<std::complex<float>, float>);
NISICA_PRECOMPILE_COMMON(transform_patches<float, std::complex<float>>);

} // namespace detail

/// The bins that are their own conjugates: DC, and up to three at the Nyquist frequency.
enum class RealBins {
  keep, ///< They come last, with imaginary parts of zero, and the inverse is exact.
  drop  ///< They are omitted, and the inverse treats them as zero.
};

/// In cycles per patch. Rows run from 0 to height − 1, and columns from 0 to width / 2.
struct Frequency {
  Index row;
  Index column;
};

/// Transforms patches in row-major order. The half-plane is connected: every row frequency in the
/// columns between 0 and width / 2, and the positive row frequencies in those two columns.
class FourierHalfPlane {
public:
  /// Throws InvalidInput unless `height` and `width` are in [1, 128] and there is an output bin.
  FourierHalfPlane(Index height, Index width, RealBins real_bins = RealBins::keep)
      : height_(height), width_(width) {
    detail::check_argument(height > 0 && width > 0 && height <= 128 && width <= 128,
                           "FourierHalfPlane: height = ", height, " and width = ", width,
                           " must be between 1 and 128");
    std::vector<Frequency> real_frequencies;
    for (Index column = 0; 2 * column <= width; ++column) {
      const bool is_self_conjugate = 2 * column % width == 0;
      for (Index row = 0; row < (is_self_conjugate ? height / 2 + 1 : height); ++row)
        (is_self_conjugate && 2 * row % height == 0 ? real_frequencies : frequencies_)
            .push_back({row, column});
    }
    pair_count_ = std::ssize(frequencies_);
    if (real_bins == RealBins::keep)
      frequencies_.insert(frequencies_.end(), real_frequencies.begin(), real_frequencies.end());
    detail::check_argument(outputs() > 0, "FourierHalfPlane: a ", height, " x ", width,
                           " patch has only real bins, so real_bins must be RealBins::keep");
  }

  Index inputs() const { return height_ * width_; }
  Index outputs() const { return std::ssize(frequencies_); }
  /// The number of outputs that represent a conjugate pair.
  Index pairs() const { return pair_count_; }
  /// Each output's frequency.
  const std::vector<Frequency>& frequencies() const& { return frequencies_; }
  std::vector<Frequency> frequencies() const&& { return frequencies_; }

  /// Maps real `x` (inputs() x N) to outputs() x N. Throws InvalidInput for another row count.
  template <SampleData X, class T = typename X::Scalar>
    requires RealScalar<T>
  Matrix<std::complex<T>> forward(const X& x, ThreadCount threads = {}) const {
    detail::check_row_count("FourierHalfPlane::forward", inputs(), x.rows(), x.cols());
    return apply_dft<std::complex<T>, T>(detail::make_source_access(x), outputs(), threads.value());
  }

  /// Maps complex `z` (outputs() x N) to inputs() x N, ignoring the imaginary parts of real bins.
  /// Throws InvalidInput for another row count.
  template <SampleData Z, class C = typename Z::Scalar>
    requires ComplexScalar<C>
  Matrix<RealOf<C>> inverse(const Z& z, ThreadCount threads = {}) const {
    detail::check_row_count("FourierHalfPlane::inverse", outputs(), z.rows(), z.cols());
    return apply_dft<RealOf<C>, C>(detail::make_source_access(z), inputs(), threads.value());
  }

private:
  /// The forward transform of a real source, or the inverse of a complex one.
  template <DataScalar To, DataScalar From>
  Matrix<To> apply_dft(const detail::SourceAccess& source, Index rows, int threads) const {
    std::vector<detail::PatchBin> bins;
    bins.reserve(frequencies_.size());
    for (const auto& [row, column] : frequencies_)
      bins.push_back({row, column, std::ssize(bins) >= pair_count_});
    return detail::transform_patches<To, From>({"FourierHalfPlane", threads}, source, height_,
                                               width_, bins, rows);
  }

  Index height_;
  Index width_;
  Index pair_count_ = 0;
  std::vector<Frequency> frequencies_;
};

} // namespace nisica
