// The result of `iva`: a mixing and an unmixing matrix for each frequency bin.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/transform/frames.hpp>

#include <algorithm>
#include <complex>
#include <span>
#include <vector>

namespace nisica {

/// One matrix of bins x frames for each microphone or source.
template <ComplexScalar C>
using Spectra = std::vector<Matrix<C>>;

/// In each bin, the sources are y(t) = unmixing · [x(t); x(t − 1); ...] over get_tap_count()
/// earlier frames, and the microphones are close to mixing · [y(t); y(t − 1); ...]. It is a fixed
/// filter, so it applies to any recording from the same positions.
class IvaModel {
public:
  IvaModel() = default;

  /// `unmixing` (sources x microphones · (1 + taps)) and `mixing` (microphones x sources · (1 +
  /// taps)) have one matrix per bin. The lengths are those of an Stft with that many bins, or both
  /// 0 for a model that applies only to spectra. Throws InvalidInput if the sizes disagree, or a
  /// value is not finite.
  NISICA_FUNCTION IvaModel(std::vector<Matrix<Complex>> unmixing,
                           std::vector<Matrix<Complex>> mixing, Index frame_length,
                           Index hop_length, Index microphone = 0);

  Index get_bin_count() const { return std::ssize(unmixing_); }
  Index get_source_count() const { return unmixing_.empty() ? 0 : unmixing_[0].rows(); }
  Index get_microphone_count() const { return mixing_.empty() ? 0 : mixing_[0].rows(); }
  Index get_tap_count() const { return tap_count_; }
  Index get_frame_length() const { return geometry_.frame_length; }
  Index get_hop_length() const { return geometry_.hop_length; }
  /// The microphone that `forward` projects to.
  Index get_microphone() const { return microphone_; }
  const std::vector<Matrix<Complex>>& get_unmixing() const { return unmixing_; }
  const std::vector<Matrix<Complex>>& get_mixing() const { return mixing_; }

  /// Returns this model, projected to another `microphone`. Throws InvalidInput if there is none.
  /// The bins that a fit has left out are then silent.
  IvaModel select_microphone(Index microphone) const {
    return {unmixing_, mixing_, get_frame_length(), get_hop_length(), microphone};
  }

  /// Maps `x` (microphones x samples) to each source as it sounds at get_microphone(), without the
  /// means. Beside `x` and the result, its memory does not grow with the length. Throws
  /// InvalidInput for another row count, if a value is not finite, or if the model has no frame
  /// length.
  template <MatrixExpression X, class T = typename X::Scalar>
    requires RealScalar<T>
  Matrix<T> forward(const X& x, ThreadCount threads = {}) const {
    check_input(x.rows(), x.cols());
    Matrix<T> y = detail::allocate_matrix<T>(get_source_count(), x.cols());
    const auto write = [&](Index source, Index first, std::span<const double> samples) {
      for (const double sample : samples) y(source, first++) = static_cast<T>(sample);
    };
    detail::visit_signal_rows(x, [&](const detail::SignalView& signals) {
      filter_signals(signals, write, threads.value());
    });
    return y;
  }

  /// The same for spectra. Throws InvalidInput unless each microphone has get_bin_count() rows and
  /// the same frame count.
  template <ComplexScalar C>
  Spectra<C> forward(const Spectra<C>& spectra) const {
    detail::check_argument(std::ssize(spectra) == get_microphone_count() && !spectra.empty(),
                           "IvaModel::forward: spectra.size() = ", spectra.size(),
                           " must be the microphone count, ", get_microphone_count());
    const Index frame_count = spectra[0].cols();
    for (const Matrix<C>& spectrum : spectra) {
      detail::check_argument(spectrum.rows() == get_bin_count() && spectrum.cols() == frame_count,
                             "IvaModel::forward: a spectrum is ", spectrum.rows(), " x ",
                             spectrum.cols(), ", and must be ", get_bin_count(), " x ",
                             frame_count);
    }
    Spectra<C> result(static_cast<std::size_t>(get_source_count()));
    for (Index source = 0; Matrix<C> & output : result) {
      output.setZero(get_bin_count(), frame_count);
      for (Index first = 0; first < output.size(); first += output.rows()) {
        for (Index delay = 0; delay <= 2 * tap_count_ && delay * output.rows() <= first; ++delay) {
          for (Index m = 0; m < get_microphone_count(); ++m) {
            const Complex* const gains = &filters_(0, get_filter_index(source, m, delay));
            const C* const input = spectra[m].data() + first - delay * output.rows();
            for (Index bin = 0; bin < output.rows(); ++bin)
              output.data()[first + bin] +=
                  C(detail::multiply_finite(gains[bin], Complex(input[bin])));
          }
        }
      }
      ++source;
    }
    return result;
  }

private:
  Index get_filter_index(Index source, Index microphone, Index delay) const {
    return (delay * get_source_count() + source) * get_microphone_count() + microphone;
  }

  NISICA_FUNCTION void check_input(Index rows, Index cols) const;
  NISICA_LAZY_DECLARATION void filter_signals(const detail::SignalView& signals,
                                              detail::SampleWriter write, int threads) const;

  std::vector<Matrix<Complex>> unmixing_;
  std::vector<Matrix<Complex>> mixing_;
  detail::FrameGeometry geometry_{};
  Index microphone_ = 0;
  Index tap_count_ = 0;
  /// Each column has the gains from one delayed microphone to one output, one per bin.
  Matrix<Complex> filters_;
};

} // namespace nisica

#ifndef NISICA_COMPILED
#include <nisica/iva/impl/model.hpp>
#endif
