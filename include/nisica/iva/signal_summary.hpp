// One pass over a recording, which validates it and finds its means, its peaks and its silence.
#pragma once

#include <nisica/linalg/entries.hpp>
#include <nisica/transform/frames.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

namespace nisica::detail {

struct SignalSummary {
  static constexpr Index run_length = 256;

  /// Whether any signal varies within each run of samples.
  std::vector<bool> has_sound;
  /// The number of samples in those runs, and each signal's mean over them.
  Index sound_count = 0;
  Vector<double> means;
  /// Each signal's largest range within a run, which is 0 if it is silent.
  Vector<double> peaks;

  /// Throws InvalidInput at a value that is not finite, or would overflow a DFT.
  SignalSummary(const char* function_name, const SignalView& signals)
      : means(make_constant_vector(signals.signal_count, 0)), peaks(means) {
    Vector<double> sums = means;
    std::vector<double> buffer(run_length);
    for (Index first = 0; first < signals.sample_count; first += run_length) {
      const auto samples =
          std::span(buffer).first(std::min(run_length, signals.sample_count - first));
      bool is_varying = false;
      for (Index signal = 0; signal < signals.signal_count; ++signal) {
        signals.read_samples(signal, first, samples);
        const bool is_valid = measure_magnitudes(samples).sum < 1e290;
        for (Index i = 0; !is_valid && i < std::ssize(samples); ++i) {
          check_argument(std::abs(samples[i]) < 1e290, function_name, ": the value ", samples[i],
                         " at microphone ", signal, ", sample ", first + i,
                         " (zero-based) must be finite, and below 1e290");
        }
        const auto [minimum, maximum] = std::ranges::minmax(samples);
        peaks(signal) = std::max(peaks(signal), maximum - minimum);
        sums(signal) = std::reduce(samples.begin(), samples.end());
        is_varying = is_varying || maximum > minimum;
      }
      has_sound.push_back(is_varying);
      if (!is_varying) continue;
      sound_count += std::ssize(samples);
      add_multiple(get_reals(means), 1, sums.data());
    }
    scale_values(get_reals(means), 1 / std::max(static_cast<double>(sound_count), 1.0));
  }

  /// Returns `signals` without their means. The step from an offset to the zeros beyond either end
  /// would otherwise pass through every bin's filter.
  SignalView center(SignalView signals) const {
    signals.offsets = means.data();
    return signals;
  }
};

} // namespace nisica::detail
