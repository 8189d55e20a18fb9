// Fits and scores the density models.
#pragma once

#include "options.hpp"
#include "patches.hpp"

#include <common/output_directory.hpp>
#include <common/progress.hpp>

#include <optional>
#include <string>
#include <vector>

namespace density_study {

/// The number of patches that the page shows of the data and of each model.
inline constexpr Index displayed_sample_count = 32;

struct ModelResult {
  std::string name;
  /// The output file of a saved model, and otherwise empty.
  std::string file_name;
  Index parameter_count = 0;
  double fit_seconds = 0;
  /// The mean log-density of the test patches and its standard error, in nats.
  double log_likelihood = 0;
  double standard_error = 0;
  /// displayed_sample_count columns.
  nisica::Matrix<double> samples{};
  /// One image per noisy crop, and their mean PSNR in dB; or none, if the model cannot denoise.
  std::vector<nisica::Image> denoised_crops{};
  std::optional<double> psnr{};
};

/// Returns the name of the output file with the saved mixture of `component_count` components.
std::string get_mixture_file_name(Index component_count);

/// The output file with the symmetrized form of the last mixture.
inline constexpr const char* symmetrized_file_name = "symmetrized.npy";

/// The scores of `result`, with their units.
std::string format_scores(const ModelResult& result);

/// Returns the mean PSNR of `images`, which correspond to Dataset::crops.
double compute_mean_psnr(const std::vector<nisica::Image>& images, const Dataset& dataset);

/// Fits every model, and saves the mixtures in `output`.
std::vector<ModelResult> evaluate_models(const Dataset& dataset, const Options& options,
                                         const example::OutputDirectory& output,
                                         example::ProgressLog& progress);

} // namespace density_study
