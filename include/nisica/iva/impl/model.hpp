// The definitions for iva/model.hpp.
#pragma once

#include <nisica/iva/model.hpp>
#include <nisica/iva/signal_summary.hpp>
#include <nisica/linalg/entries.hpp>

#include <cmath>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

namespace nisica {

NISICA_FUNCTION IvaModel::IvaModel(std::vector<Matrix<Complex>> unmixing,
                                   std::vector<Matrix<Complex>> mixing, Index frame_length,
                                   Index hop_length, Index microphone)
    : unmixing_(std::move(unmixing)), mixing_(std::move(mixing)),
      geometry_{frame_length, hop_length}, microphone_(microphone) {
  const Index source_count = get_source_count();
  const Index microphone_count = get_microphone_count();
  if (frame_length != 0 || hop_length != 0) geometry_.validate("IvaModel");
  const Index bin_count = frame_length == 0 ? get_bin_count() : geometry_.get_bin_count();
  detail::check_argument(
      source_count > 0 && get_bin_count() == bin_count && std::ssize(mixing_) == bin_count,
      "IvaModel: unmixing.size() = ", unmixing_.size(), " and mixing.size() = ", mixing_.size(),
      " must both be the bin count, ", bin_count, ", and there must be a source");
  detail::check_argument(microphone >= 0 && microphone < microphone_count,
                         "IvaModel: microphone = ", microphone, " must be from 0 to ",
                         microphone_count - 1);
  tap_count_ = std::max<Index>(unmixing_[0].cols() / microphone_count - 1, 0);
  detail::check_argument(tap_count_ <= 64, "IvaModel: the tap count, ", tap_count_,
                         ", must be at most 64");
  for (Index bin = 0; bin < bin_count; ++bin) {
    const Matrix<Complex>& w = unmixing_[bin];
    const Matrix<Complex>& a = mixing_[bin];
    detail::check_argument(
        w.rows() == source_count && w.cols() == microphone_count * (1 + tap_count_) &&
            a.rows() == microphone_count && a.cols() == source_count * (1 + tap_count_) &&
            detail::are_all_finite(w) && detail::are_all_finite(a),
        "IvaModel: in bin ", bin, ", unmixing must be ", source_count, " x ",
        microphone_count * (1 + tap_count_), ", mixing must be ", microphone_count, " x ",
        source_count * (1 + tap_count_), ", and both must be finite");
  }
  filters_ =
      detail::make_zero_matrix<Complex>(bin_count, get_filter_index(0, 0, 2 * tap_count_ + 1));
  for (Index bin = 0; bin < bin_count; ++bin) {
    for (Index i = 0; i < mixing_[bin].cols(); ++i) {
      const auto [delay, source] = std::div(i, source_count);
      for (Index j = 0; j < unmixing_[bin].cols(); ++j) {
        const auto [input_delay, input] = std::div(j, microphone_count);
        filters_(bin, get_filter_index(source, input, delay + input_delay)) +=
            detail::multiply_finite(mixing_[bin](microphone, i), unmixing_[bin](source, j));
      }
    }
  }
}

NISICA_FUNCTION void IvaModel::check_input(Index rows, Index cols) const {
  detail::check_argument(
      get_frame_length() > 0,
      "IvaModel::forward: a model without a frame length applies only to spectra");
  detail::check_row_count("IvaModel::forward", get_microphone_count(), rows, cols);
}

NISICA_LAZY_DEFINITION void IvaModel::filter_signals(const detail::SignalView& signals,
                                                     detail::SampleWriter write,
                                                     int threads) const {
  const detail::SignalSummary summary("IvaModel::forward", signals);
  const detail::FrameTransform transform(geometry_);
  const auto compute_spectra = [&](std::span<const Index> frames) {
    const Index earlier_count = 2 * tap_count_;
    std::vector<Index> inputs(frames.size() + static_cast<std::size_t>(earlier_count));
    std::iota(inputs.begin(), inputs.end(), frames[0] - earlier_count);
    Spectra<Complex> spectra(static_cast<std::size_t>(signals.signal_count));
    for (Index m = 0; Matrix<Complex> & spectrum : spectra)
      spectrum = transform.analyze_frames(summary.center(signals), m++, inputs);
    spectra = forward(spectra);
    for (Matrix<Complex>& spectrum : spectra)
      spectrum = Matrix<Complex>(spectrum.rightCols(std::ssize(frames)));
    return spectra;
  };
  transform.synthesize_signals({"IvaModel::forward", threads}, signals.sample_count,
                               compute_spectra, write);
}

} // namespace nisica
