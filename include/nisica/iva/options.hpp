// The options and the result of `iva`.
#pragma once

#include <nisica/iva/model.hpp>
#include <nisica/optimize/report.hpp>

#include <cstdint>
#include <ostream>

namespace nisica {

struct IvaOptions {
  /// At most 16. 0 means the number of independent microphones.
  Index source_count = 0;
  /// The one that the sources are projected to.
  Index microphone = 0;
  /// In hertz. It only determines the default frame length.
  double sample_rate = 16'000;
  /// In samples. 0 means about half a second, or less in a short recording.
  Index frame_length = 0;
  /// 0 means a quarter of a frame.
  Index hop_length = 0;
  /// A longer recording is fitted on this many frames, in evenly spaced runs.
  Index max_frame_count = 2048;
  std::int64_t seed = 0;
  /// 0 means one per core. The result does not depend on it.
  int threads = 0;
  Callback callback = {};
};

/// `value` is the negative log-likelihood per bin and frame under the current stage's model, up to
/// a constant. The status is `completed` or `cancelled`.
struct IvaReport : Report {
  /// The number of independent microphones, in most bins.
  Index rank = 0;
  Index fitted_frame_count = 0;
  /// The bins above these hold nothing or stationary noise, which is divided evenly among the
  /// outputs.
  Index fitted_bin_count = 0;
};

inline std::ostream& operator<<(std::ostream& out, const IvaReport& report) {
  return out << static_cast<const Report&>(report) << "  rank " << report.rank << ", "
             << report.fitted_bin_count << " bins x " << report.fitted_frame_count << " frames\n";
}

struct IvaFit {
  /// Its sources are sorted by their power at the chosen microphone.
  IvaModel model;
  IvaReport report;
};

} // namespace nisica
