#include "convolutive.hpp"

#include "files.hpp"
#include "results.hpp"

#include <nisica/io/iva_model.hpp>
#include <nisica/iva.hpp>

#include <algorithm>
#include <iostream>
#include <utility>

namespace separate {
namespace {

/// Returns `function(signals)`, with the samples that `is_excluded` marks set to zero, or only
/// their values that are not finite. It copies the signals only if a sample is marked.
template <nisica::RealScalar T, class Function>
auto call_without_samples(SignalView<T> signals, const std::vector<bool>& is_excluded,
                          bool keeps_finite_values, const Function& function) {
  if (std::ranges::count(is_excluded, true) == 0) return function(signals);
  nisica::Matrix<T> copy = signals;
  for (Index sample = 0; sample < copy.cols(); ++sample) {
    if (!is_excluded[sample]) continue;
    for (T& value : copy.col(sample))
      value = keeps_finite_values && std::isfinite(value) ? value : 0;
  }
  return function(SignalView<T>(copy.data(), copy.rows(), copy.cols()));
}

template <nisica::RealScalar T>
nisica::IvaModel obtain_iva_model(SignalView<T> signals, const std::vector<bool>& is_excluded,
                                  Separation& result, const Options& options,
                                  example::ProgressLog& progress) {
  const Recording& recording = result.recording;
  if (!options.model_path.empty()) {
    nisica::IvaModel model = nisica::load_iva_model(options.model_path);
    check_input(model.get_microphone_count() == signals.rows(), "--model: the model's ",
                model.get_microphone_count(), " channels must equal the recording's ",
                signals.rows(), "; select them with --channels");
    check_input(options.high_pass_frequency == 0,
                "--high-pass must not be combined with a model of --method iva");
    check_model_channels(options.model_path, recording.channels);
    check_model_rate(options.model_path, recording.sample_rate);
    result.convolutive_fit = {.frame_length = model.get_frame_length()};
    return model;
  }
  progress.log_step("Fitting each frequency");
  nisica::IvaFit fit = call_without_samples(signals, is_excluded, false, [&](SignalView<T> x) {
    return nisica::iva(x, {.source_count = options.component_count,
                           .microphone = find_audible_channel(recording),
                           .sample_rate = recording.sample_rate,
                           .frame_length = options.frame_length,
                           .seed = options.seed,
                           .threads = options.thread_count});
  });
  std::cout << fit.report << std::flush;
  result.convolutive_fit = {std::move(fit.report), fit.model.get_frame_length()};
  return std::move(fit.model);
}

template <nisica::RealScalar T>
void separate_values(nisica::Matrix<T>& values, Separation& result,
                     const std::vector<bool>& is_excluded, const Options& options,
                     const example::OutputDirectory& output, example::ProgressLog& progress) {
  const Recording& recording = result.recording;
  const SignalView<T> signals(values.data(), recording.rows(), recording.cols());
  const nisica::IvaModel model = obtain_iva_model(signals, is_excluded, result, options, progress);
  check_removed_components(options, model.get_source_count());
  nisica::save_model(output.get_staging_path("model.npy"), model);
  const auto compute_images = [&](Index channel) {
    return call_without_samples(signals, is_excluded, true, [&](SignalView<T> x) {
      return model.select_microphone(channel).forward(x, options.thread_count);
    });
  };
  progress.log_step("Writing the data files");
  {
    const nisica::Matrix<T> sources = compute_images(model.get_microphone());
    const auto reference = signals.row(model.get_microphone()).template cast<double>().array();
    result.explained_variance = sources.template cast<double>().rowwise().squaredNorm() /
                                reference.isFinite().select(reference.square(), 0).sum();
    write_npy(output.get_staging_path("sources.npy"), sources, recording);
    if (is_audio_input(options))
      result.spectrograms = write_audio_sources(sources, recording, output);
  }
  if (options.removed_components.empty()) return;
  nisica::Matrix<T> cleaned = signals;
  for (Index channel = 0; channel < cleaned.rows(); ++channel) {
    const nisica::Matrix<T> images = compute_images(channel);
    for (const Index source : options.removed_components)
      cleaned.row(channel) -= images.row(source);
  }
  values = std::move(cleaned);
  write_cleaned_files(result.recording, options, output);
}

} // namespace

void separate_convolutive(Separation& result, const std::vector<bool>& is_excluded,
                          const Options& options, const example::OutputDirectory& output,
                          example::ProgressLog& progress) {
  const Recording& recording = result.recording;
  check_input(recording.sample_rate > 0, "--method iva requires --rate, since the file has none");
  check_input(recording.epoch_count == 0,
              "--method iva requires a continuous recording, not epochs");
  std::visit(
      [&]<class T>(nisica::Matrix<T>& values) {
        check_input(nisica::RealScalar<T>, "--method iva requires real signals");
        if constexpr (nisica::RealScalar<T>)
          separate_values(values, result, is_excluded, options, output, progress);
      },
      result.recording.values);
}

} // namespace separate
