// The definitions for iva/fit.hpp: from the input to white spectra, and from the solver to a model.
#pragma once

#include <nisica/iva/fit.hpp>
#include <nisica/iva/projection.hpp>
#include <nisica/iva/signal_summary.hpp>
#include <nisica/iva/solver.hpp>
#include <nisica/iva/whitened_spectra.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace nisica {
namespace detail {

inline constexpr Index max_iva_source_count = 16;

/// A recording, as the fit reads it.
struct IvaInput {
  /// Each microphone's largest magnitude.
  Vector<double> peaks;
  Index bin_count;
  /// The frames that are not digital silence.
  std::vector<Index> frames;
  FrameGeometry geometry;
};

/// Returns the spectra (bins x frames) of one microphone.
using FrameReader = FunctionRef<Matrix<Complex>(Index microphone, std::span<const Index> frames)>;

inline void validate_iva_arguments(Index microphone_count, Index column_count,
                                   const std::vector<IvaStage>& schedule,
                                   const IvaOptions& options) {
  constexpr Index max_microphone_count = 64;
  check_argument(
      microphone_count >= 2 && microphone_count <= max_microphone_count,
      "iva: the microphone count, ", microphone_count, ", must be from 2 to ", max_microphone_count,
      column_count < microphone_count ? "; transpose x, so that each column is one sample" : "");
  const Index max_source_count = std::min(microphone_count, max_iva_source_count);
  check_argument(options.source_count >= 0 && options.source_count <= max_source_count,
                 "iva: IvaOptions::source_count = ", options.source_count, " must be from 0 to ",
                 max_source_count);
  check_argument(options.microphone >= 0 && options.microphone < microphone_count,
                 "iva: IvaOptions::microphone = ", options.microphone, " must be from 0 to ",
                 microphone_count - 1);
  check_argument(options.sample_rate > 0 && std::isfinite(options.sample_rate),
                 "iva: IvaOptions::sample_rate = ", options.sample_rate,
                 " must be positive and finite");
  check_argument(options.max_frame_count >= 64,
                 "iva: IvaOptions::max_frame_count = ", options.max_frame_count,
                 " must be at least 64");
  check_argument(!schedule.empty(), "iva: the schedule must have a stage");
  for (const IvaStage& stage : schedule) {
    check_argument(stage.get_options().iteration_count >= 0,
                   "iva: IvaStageOptions::iteration_count = ", stage.get_options().iteration_count,
                   " must be at least 0");
    check_argument(stage.get_options().tap_count >= 0 &&
                       stage.get_options().tap_count <= max_tap_count,
                   "iva: IvaStageOptions::tap_count = ", stage.get_options().tap_count,
                   " must be from 0 to ", max_tap_count);
  }
}

/// A frame should outlast the room's early reflections, and a recording must have enough frames for
/// each bin's matrix. The result is 2ᵏ or 3 · 2ᵏ.
inline Index select_frame_length(double sample_rate, Index sample_count, Index source_count) {
  constexpr double duration = 0.5;
  const auto n = static_cast<double>(source_count);
  const double min_frame_count = std::max(4 * n, 1.5 * n * n); // that do not overlap
  const double length =
      std::min(duration * sample_rate, static_cast<double>(sample_count) / min_frame_count);
  // The factor rounds to the nearest such length, where the next statement rounds down.
  const auto limit = static_cast<std::size_t>(std::clamp(1.2 * length, 16.0, 65536.0));
  const std::size_t power = std::bit_floor(limit);
  return static_cast<Index>(limit >= power + power / 2 ? power + power / 2 : power);
}

/// Reads up to `max_frame_count` frames, divided by the largest peak.
inline BlockedSpectra read_spectra(const ExecutionContext& context, const IvaInput& input,
                                   FrameReader read_frames, Index max_frame_count) {
  std::vector<Index> frames(
      std::min(input.frames.size(), static_cast<std::size_t>(max_frame_count)));
  constexpr std::size_t run_length = 32; // the taps need consecutive frames
  const std::size_t run_count = (frames.size() + run_length - 1) / run_length;
  for (std::size_t i = 0; i < frames.size(); ++i)
    frames[i] = input.frames[i + (input.frames.size() - frames.size()) *
                                     (2 * (i / run_length) + 1) / (2 * run_count)];
  BlockedSpectra spectra(input.peaks.size(), input.bin_count, std::ssize(frames));
  const double factor = 1 / find_max(input.peaks);
  const Index microphone_count = input.peaks.size();
  constexpr Index task_size = FrameTransform::task_size;
  context.for_each(ceil_divide(std::ssize(frames), task_size) * microphone_count, [&](Index task) {
    const Index microphone = task % microphone_count;
    const Index first = task / microphone_count * task_size;
    const Matrix<Complex> values = read_frames(
        microphone,
        std::span(frames).subspan(first, std::min(task_size, std::ssize(frames) - first)));
    for (Index block = 0; block < spectra.get_block_count(); ++block) {
      const Index count = spectra.count_bins(block);
      for (Index t = 0; t < values.cols(); ++t) {
        BlockEntry<float>& entry = spectra.get_frames(block, microphone)[first + t];
        const Complex* const bins = &values(block * block_width, t);
        for (Index lane = 0; lane < count; ++lane) entry.set(lane, factor * bins[lane]);
      }
    }
  });
  return spectra;
}

/// Returns the source count, given the number of independent microphones.
inline Index select_source_count(const IvaInput& input, Index rank, const IvaOptions& options) {
  constexpr double min_relative_peak = 1e-3; // a dead input still has a few steps of noise
  const Index source_count = options.source_count > 0 ? options.source_count : rank;
  const Index min_rank = std::max<Index>(source_count, 2);
  for (Index m = 0; m < input.peaks.size(); ++m) {
    check_argument(input.peaks(m) > min_relative_peak * find_max(input.peaks) ||
                       (rank >= min_rank && m != options.microphone),
                   "iva: microphone ", m, " must not be silent, or over 60 dB below another",
                   rank >= min_rank ? "; choose another IvaOptions::microphone" : "");
  }
  check_argument(
      rank >= min_rank, "iva: the number of independent microphones, ", rank, ", must be at least ",
      min_rank, "; some are copies or combinations of others, as in mono that was saved as stereo");
  check_argument(source_count <= max_iva_source_count, "iva: the source count, ", source_count,
                 ", must be at most ", max_iva_source_count, "; set IvaOptions::source_count");
  return source_count;
}

NISICA_LAZY IvaFit fit_iva(const IvaInput& input, FrameReader read_frames,
                           const std::vector<IvaStage>& schedule, const IvaOptions& options) {
  // With fewer frames per source, every output can be made zero in most of them.
  constexpr Index min_frames_per_source = 4;
  ProgressMonitor monitor(options.callback);
  const ExecutionContext context("iva", options.threads);
  const auto check_frame_count = [&](Index source_count) {
    check_argument(std::ssize(input.frames) >= min_frames_per_source * source_count, "iva: x has ",
                   input.frames.size(),
                   " whole frames that are not silent, and must have at least ",
                   min_frames_per_source * source_count,
                   "; use a longer recording, or a shorter frame_length");
  };
  check_argument(find_max(input.peaks) > 0, "iva: x must not be silent");
  check_frame_count(2);
  BlockedSpectra spectra = read_spectra(context, input, read_frames, options.max_frame_count);
  const SpectraWhitener whitener(context, spectra);
  IvaReport report;
  report.rank = whitener.compute_rank();
  // Rounding gives a copied or dead channel a component of its own.
  while (options.source_count == 0 && report.rank > 1 &&
         whitener.is_noise_floor(context, spectra, report.rank - 1))
    --report.rank;
  const Index source_count = select_source_count(input, report.rank, options);
  check_frame_count(source_count);
  spectra = whitener.whiten(context, spectra, 0, source_count);
  spectra.truncate(count_informative_blocks(spectra, whitener));

  IvaSolver solver(context, spectra, options.seed);
  for (const IvaStage& stage : schedule) {
    if (!solver.run_stage(stage, monitor, &stage == &schedule.back())) break;
  }
  BinFilters filters =
      project_back(context, solver, whitener, find_max(input.peaks), options.microphone);
  append_unfitted_bins(filters, input.bin_count, options.microphone);
  IvaModel model(std::move(filters.unmixing), std::move(filters.mixing),
                 input.geometry.frame_length, input.geometry.hop_length, options.microphone);
  monitor.record_time();
  const Status status = monitor.is_cancelled() ? Status::cancelled : Status::completed;
  static_cast<Report&>(report) = std::move(monitor).finish_report(status);
  report.fitted_frame_count = spectra.get_frame_count();
  report.fitted_bin_count = spectra.get_bin_count();
  return {std::move(model), std::move(report)};
}

NISICA_LAZY_DEFINITION IvaFit fit_iva_to_signals(const SignalView& signals,
                                                 const std::vector<IvaStage>& schedule,
                                                 const IvaOptions& options) {
  const auto [microphone_count, sample_count] =
      std::pair(signals.signal_count, signals.sample_count);
  validate_iva_arguments(microphone_count, sample_count, schedule, options);
  const SignalSummary summary("iva", signals);
  const Index length =
      options.frame_length != 0
          ? options.frame_length
          : select_frame_length(options.sample_rate, summary.sound_count,
                                options.source_count > 0 ? options.source_count : microphone_count);
  const FrameGeometry geometry{length, options.hop_length != 0 ? options.hop_length : length / 4};
  geometry.validate("iva");
  const Index hop = geometry.hop_length;
  IvaInput input{summary.peaks, geometry.get_bin_count(), {}, geometry};
  // A frame across either end has a step, which leaks into every bin.
  for (Index frame = ceil_divide(length, hop) - 1; (frame + 1) * hop <= sample_count; ++frame) {
    if (summary
            .has_sound[(geometry.get_first_sample(frame) + length / 2) / SignalSummary::run_length])
      input.frames.push_back(frame);
  }
  const FrameTransform transform(geometry);
  return fit_iva(
      input,
      [&](Index microphone, std::span<const Index> frames) {
        return transform.analyze_frames(summary.center(signals), microphone, frames);
      },
      schedule, options);
}

NISICA_LAZY_DEFINITION IvaFit
fit_iva_to_spectra(Index microphone_count, Index bin_count, Index frame_count,
                   FunctionRef<void(Index, Index, Complex*)> read_frame,
                   const std::vector<IvaStage>& schedule, const IvaOptions& options) {
  validate_iva_arguments(microphone_count, microphone_count, schedule, options);
  check_argument(bin_count > 0, "iva: the spectra must have a bin");
  IvaInput input{make_constant_vector(microphone_count, 0),
                 bin_count,
                 {},
                 {options.frame_length, options.hop_length}};
  if (options.frame_length != 0) {
    if (options.hop_length == 0) input.geometry.hop_length = options.frame_length / 4;
    input.geometry.validate("iva");
    check_argument(input.geometry.get_bin_count() == bin_count,
                   "iva: IvaOptions::frame_length = ", options.frame_length,
                   " must be 0, or match the spectra's ", bin_count, " bins");
  } else {
    input.geometry = {};
  }
  Vector<Complex> values(bin_count);
  for (Index frame = 0; frame < frame_count; ++frame) {
    bool has_sound = false;
    for (Index microphone = 0; microphone < microphone_count; ++microphone) {
      read_frame(microphone, frame, values.data());
      const auto [peak, sum] = measure_magnitudes(get_reals(values));
      check_argument(sum < 1e290, "iva: frame ", frame, " of microphone ", microphone,
                     " (zero-based) must be finite, and below 1e290");
      input.peaks(microphone) = std::max(input.peaks(microphone), peak);
      has_sound = has_sound || peak > 0;
    }
    if (has_sound) input.frames.push_back(frame);
  }
  return fit_iva(
      input,
      [&](Index microphone, std::span<const Index> frames) {
        Matrix<Complex> spectra(bin_count, std::ssize(frames));
        for (Index t = 0; t < spectra.cols(); ++t)
          read_frame(microphone, frames[t], &spectra(0, t));
        return spectra;
      },
      schedule, options);
}

} // namespace detail

NISICA_LAZY_DEFINITION std::vector<IvaStage> make_default_iva_schedule() {
  // The local model separates each bin best, but leaves the order of distant bins to the alignment.
  // A low-rank stage in between doubles the time, and gains nothing on speech or music.
  const PairwiseProjection rule;
  return {{FrameVariance{}, rule, {.iteration_count = 5}},
          {LocalVariance{.radius = 8}, rule, {.iteration_count = 10}},
          {LocalVariance{}, rule, {.iteration_count = 3, .aligns_bands = true}},
          {LocalVariance{.radius = 8},
           rule,
           {.iteration_count = 4, .aligns_bands = true, .tap_count = 2}},
          {LocalVariance{}, rule, {.iteration_count = 0, .aligns_bands = true, .tap_count = 2}}};
}

} // namespace nisica
