// The definitions for transform/frames.hpp. Each lane of the FFT holds two real frames, as the real
// and the imaginary part of one sequence.
#pragma once

#include <nisica/kernel/fft.hpp>
#include <nisica/simd/dispatch.hpp>
#include <nisica/transform/frames.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

namespace nisica::detail {

struct FrameTransform::Plan {
  Fft<double> fft;
  std::vector<double> analysis_window;
  /// It includes the inverse DFT's factor.
  std::vector<double> synthesis_window;
  InstructionSet instruction_set = get_active_instruction_set();
  Index lane_count = get_batch_size<double>(instruction_set);

  explicit Plan(const FrameGeometry& geometry) : fft(geometry.frame_length, 1) {
    const auto length = static_cast<double>(geometry.frame_length);
    std::vector<double> overlaps(static_cast<std::size_t>(geometry.hop_length));
    for (Index i = 0; i < geometry.frame_length; ++i) {
      const double sine = std::sin(std::numbers::pi * static_cast<double>(i) / length);
      overlaps[i % geometry.hop_length] += std::pow(analysis_window.emplace_back(sine * sine), 2);
    }
    for (Index i = 0; i < geometry.frame_length; ++i)
      synthesis_window.push_back(analysis_window[i] / (length * overlaps[i % geometry.hop_length]));
  }

  /// Transforms the first half of `buffer`, and returns the half that holds the result.
  const double* transform(AlignedArray<double>& buffer) const {
    FftWorkspace<double> workspace{buffer.data(), buffer.data() + buffer.size() / 2, {}};
    dispatch_simd(instruction_set,
                  [&]<class Target>(Target) { fft.template transform<Target>(workspace); });
    return workspace.data;
  }
};

NISICA_FUNCTION FrameTransform::FrameTransform(const FrameGeometry& geometry)
    : geometry_(geometry), plan_(make_shared_object<const Plan>(geometry)) {}

NISICA_LAZY_DEFINITION Matrix<Complex>
FrameTransform::analyze_frames(const SignalView& signals, Index signal,
                               std::span<const Index> frames) const {
  const Index length = geometry_.frame_length;
  const Index lane_count = plan_->lane_count;
  const Index group_size = 2 * lane_count;
  Matrix<Complex> spectra(geometry_.get_bin_count(), std::ssize(frames));
  AlignedArray<double> buffer(2 * group_size * length);
  std::vector<double> samples(static_cast<std::size_t>(length));
  for (Index first = 0; first < spectra.cols(); first += group_size) {
    for (Index k = 0; k < group_size; ++k) {
      const Index frame = frames[std::min(first + k, spectra.cols() - 1)];
      signals.read_samples(signal, geometry_.get_first_sample(frame), samples);
      for (Index i = 0; i < length; ++i)
        buffer[i * group_size + k] = samples[i] * plan_->analysis_window[i];
    }
    const double* const result = plan_->transform(buffer);
    // For Z = A + i B with real a and b: 2 A(k) = Z(k) + conj Z(−k), and 2i B(k) = Z(k) − conj
    // Z(−k).
    for (Index lane = 0; lane < lane_count && first + lane < spectra.cols(); ++lane) {
      const bool has_second = first + lane + lane_count < spectra.cols();
      Complex* const column = &spectra(0, first + lane);
      for (Index bin = 0; bin < spectra.rows(); ++bin) {
        const double* const z = result + bin * group_size + lane;
        const double* const mirror = result + (bin == 0 ? 0 : length - bin) * group_size + lane;
        column[bin] = {(z[0] + mirror[0]) / 2, (z[lane_count] - mirror[lane_count]) / 2};
        if (has_second) {
          column[bin + lane_count * spectra.rows()] = {(z[lane_count] + mirror[lane_count]) / 2,
                                                       (mirror[0] - z[0]) / 2};
        }
      }
    }
  }
  return spectra;
}

NISICA_LAZY_DEFINITION void FrameTransform::add_frames(const Matrix<Complex>& spectra,
                                                       std::span<double> samples) const {
  const Index length = geometry_.frame_length;
  const Index lane_count = plan_->lane_count;
  const Index group_size = 2 * lane_count;
  AlignedArray<double> buffer(2 * group_size * length);
  for (Index first = 0; first < spectra.cols(); first += group_size) {
    // The DFT of Z(−k) is the inverse DFT of Z(k).
    for (Index lane = 0; lane < lane_count; ++lane) {
      const Complex* const a = &spectra(0, std::min(first + lane, spectra.cols() - 1));
      const Complex* const b = &spectra(0, std::min(first + lane + lane_count, spectra.cols() - 1));
      for (Index bin = 0; bin < spectra.rows(); ++bin) {
        const double keeps_imag = bin == 0 || 2 * bin == length ? 0 : 1;
        const double a_imag = keeps_imag * a[bin].imag();
        const double b_imag = keeps_imag * b[bin].imag();
        double* const z = &buffer[bin * group_size + lane];
        double* const mirror = &buffer[(bin == 0 ? 0 : length - bin) * group_size + lane];
        mirror[0] = a[bin].real() - b_imag;
        mirror[lane_count] = b[bin].real() + a_imag;
        z[0] = a[bin].real() + b_imag;
        z[lane_count] = b[bin].real() - a_imag;
      }
    }
    const double* const result = plan_->transform(buffer);
    for (Index k = 0; k < std::min(group_size, spectra.cols() - first); ++k) {
      double* const frame = &samples[(first + k) * geometry_.hop_length];
      for (Index i = 0; i < length; ++i)
        frame[i] += result[i * group_size + k] * plan_->synthesis_window[i];
    }
  }
}

NISICA_LAZY_DEFINITION void FrameTransform::synthesize_signals(const ExecutionContext& context,
                                                               Index sample_count,
                                                               SpectraFunction compute_spectra,
                                                               SampleWriter write) const {
  const auto [length, hop] = geometry_;
  const Index shared_count = ceil_divide(length, hop) - 1; // frames that two tasks both compute
  const Index range_length = (round_up(4 * shared_count + 1, task_size) - shared_count) * hop;
  context.for_each(ceil_divide(sample_count, range_length), [&](Index task) {
    const Index first = task * range_length;
    const Index count = std::min(range_length, sample_count - first);
    std::vector<Index> frames(static_cast<std::size_t>(geometry_.count_frames(count)));
    std::iota(frames.begin(), frames.end(), first / hop);
    std::vector<double> samples;
    for (Index signal = 0; const Matrix<Complex>& spectra : compute_spectra(frames)) {
      samples.assign(static_cast<std::size_t>(std::ssize(frames) * hop + length), 0);
      add_frames(spectra, samples);
      write(signal++, first, std::span(samples).subspan(length - hop, count));
    }
  });
}

} // namespace nisica::detail
