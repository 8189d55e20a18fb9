// The definitions for iva/model.hpp.
#pragma once

#include <nisica/iva/model.hpp>
#include <nisica/linalg/entries.hpp>

#include <cmath>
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
  filters_.resize(bin_count, source_count * microphone_count);
  for (Index bin = 0; bin < bin_count; ++bin) {
    const Matrix<Complex>& w = unmixing_[bin];
    const Matrix<Complex>& a = mixing_[bin];
    detail::check_argument(
        w.rows() == source_count && w.cols() == microphone_count && a.rows() == microphone_count &&
            a.cols() == source_count && detail::are_all_finite(w) && detail::are_all_finite(a),
        "IvaModel: in bin ", bin, ", unmixing must be ", source_count, " x ", microphone_count,
        ", mixing must have the transposed shape, and both must be finite");
    for (Index k = 0; k < source_count; ++k) {
      for (Index m = 0; m < microphone_count; ++m)
        filters_(bin, k * microphone_count + m) = a(microphone, k) * w(k, m);
    }
  }
}

NISICA_FUNCTION void IvaModel::check_input(Index rows, Index cols) const {
  detail::check_argument(
      get_frame_length() > 0,
      "IvaModel::forward: a model without a frame length applies only to spectra");
  detail::check_row_count("IvaModel::forward", get_microphone_count(), rows, cols);
}

NISICA_FUNCTION void IvaModel::filter_signals(const detail::SignalView& signals,
                                              detail::SampleWriter write, int threads) const {
  detail::visit_peaks("IvaModel::forward", signals, get_frame_length(),
                      [](Index, Index, double) {});
  const detail::FrameTransform transform(geometry_);
  const auto compute_spectra = [&](std::span<const Index> frames) {
    Spectra<Complex> spectra(static_cast<std::size_t>(signals.signal_count));
    for (Index m = 0; Matrix<Complex> & spectrum : spectra)
      spectrum = transform.analyze_frames(signals, m++, frames);
    return forward(spectra);
  };
  transform.synthesize_signals({"IvaModel::forward", threads}, signals.sample_count,
                               compute_spectra, write);
}

} // namespace nisica
