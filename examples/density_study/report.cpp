#include "report.hpp"

#include <common/page.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <string>

namespace density_study {
namespace {

using Results = std::vector<ModelResult>;
using example::format_count;

example::Table make_score_table(const Results& results) {
  example::Table table{
      "The mean log-density of the test patches, in nats; higher is better. The "
      "standard error is over the patches of these test images, and is mostly "
      "common to all models. The PSNR is that of the denoising below.",
      {"Model", "Log-likelihood", "Gain over Gaussian", "PSNR (dB)", "Parameters", "Fit (s)"}};
  for (const ModelResult& result : results) {
    table.rows.push_back(
        {result.name, example::format_with_error(result.log_likelihood, result.standard_error, 2),
         example::format_fixed(result.log_likelihood - results.front().log_likelihood, 2),
         result.psnr ? example::format_fixed(*result.psnr, 2) : "",
         format_count(result.parameter_count), example::format_fixed(result.fit_seconds, 2)});
  }
  return table;
}

example::Figure make_score_figure(const Results& results) {
  const example::Axis score_axis{"Held-out log-likelihood (nats)"};
  example::Plot by_size{.x = {.label = "Parameters", .is_logarithmic = true}, .y = score_axis};
  example::Plot by_time{.x = {.label = "Fit time (s)", .is_logarithmic = true}, .y = score_axis};
  for (const ModelResult& result : results) {
    const auto add_point = [&](example::Plot& plot, const std::string& name, double x) {
      plot.series.push_back({name, example::Values::Constant(1, x),
                             example::Values::Constant(1, result.log_likelihood),
                             example::Style::points});
      // Whole decades give the axis at least two labeled ticks.
      plot.x.min = std::min(plot.x.min.value_or(x), std::pow(10, std::floor(std::log10(x / 1.1))));
      plot.x.max = std::max(plot.x.max.value_or(x), std::pow(10, std::ceil(std::log10(x * 1.1))));
    };
    add_point(by_size, result.name, static_cast<double>(result.parameter_count));
    add_point(by_time, result.name, std::max(result.fit_seconds, 1e-3));
  }
  by_size.legend_position = by_time.legend_position = "outside right top";
  return {"scores",
          "Held-out log-likelihood against each model's parameter count and its fit time.",
          {by_size, by_time},
          1};
}

example::Figure make_psnr_figure(const Results& results) {
  example::Plot plot{.x = {"Held-out log-likelihood (nats)"}, .y = {"PSNR (dB)"}};
  for (const ModelResult& result : results) {
    if (!result.psnr) continue;
    plot.series.push_back({result.name, example::Values::Constant(1, result.log_likelihood),
                           example::Values::Constant(1, *result.psnr), example::Style::points});
  }
  plot.legend_position = "outside right top";
  return {"psnr", "Each model's PSNR against its log-likelihood.", {plot}};
}

/// One row of the mosaic for each of a few crops: the original, the noisy one, and each model's.
example::Mosaic make_crop_mosaic(const Dataset& dataset, const Results& results) {
  std::vector<const std::vector<nisica::Image>*> columns{&dataset.crops, &dataset.noisy_crops};
  std::vector<std::string> names{"the original", "with noise"};
  for (const ModelResult& result : results) {
    if (!result.psnr) continue;
    columns.push_back(&result.denoised_crops);
    names.push_back(result.name);
  }
  const Index column_count = std::ssize(columns);
  const Index row_count = std::min<Index>(std::ssize(dataset.crops), 4);
  Index side = std::max<Index>(960 / (2 * column_count) - 1, 16); // shown at twice its size
  for (const nisica::Image& crop : dataset.crops) side = std::min({side, crop.rows(), crop.cols()});
  nisica::Matrix<double> patches(side * side, row_count * column_count);
  for (Index j = 0; j < patches.cols(); ++j) {
    const Index crop_index = j / column_count * std::ssize(dataset.crops) / row_count;
    const nisica::Image& image = columns.data()[j % column_count]->data()[crop_index];
    for (Index i = 0; i < patches.rows(); ++i)
      patches(i, j) =
          image((image.rows() - side) / 2 + i / side, (image.cols() - side) / 2 + i % side);
  }
  const double limit = dataset.value_range / 2;
  patches.array() -= dataset.min_value + limit;
  return {.name = "crops",
          .caption = "From the left: " + example::join_strings(names, "; ") + '.',
          .patches = patches.cwiseMax(-limit).cwiseMin(limit),
          .height = side,
          .column_count = column_count,
          .has_common_scale = true};
}

/// One row of patches for the data, and one per model, with the dropped pixel restored.
example::Mosaic make_sample_mosaic(const Dataset& dataset, const Results& results,
                                   const Options& options) {
  const Index n = options.get_dimensions();
  constexpr Index count = displayed_sample_count;
  nisica::Matrix<double> patches(n + 1, count * (std::ssize(results) + 1));
  for (Index j = 0; j < count; ++j) {
    patches.col(j).head(n) =
        dataset.test.col((2 * j + 1) * dataset.test.cols() / (2 * count)).cast<double>();
  }
  std::vector<std::string> row_names{"test patches"};
  for (const ModelResult& result : results) {
    patches.block(0, count * std::ssize(row_names), n, count) = result.samples;
    row_names.push_back(result.name);
  }
  for (Index j = 0; j < patches.cols(); ++j) patches(n, j) = -patches.col(j).head(n).sum();
  // Otherwise one sample from a heavy tail would set the scale, and all others would be gray.
  const double limit =
      3 * dataset.test.cast<double>().norm() / std::sqrt(static_cast<double>(dataset.test.size()));
  return {.name = "samples",
          .caption = "From the top: " + example::join_strings(row_names, "; ") +
                     ". All share one gray scale, which saturates at ±" +
                     example::format_general(limit, 2) +
                     ", three times the test pixels' root mean square.",
          .patches = patches.cwiseMax(-limit).cwiseMin(limit),
          .height = options.patch_size,
          .column_count = count,
          .has_common_scale = true};
}

example::Json make_results_json(const Dataset& dataset, const Results& results,
                                const Options& options) {
  example::Json json;
  json["patch_size"] = options.patch_size;
  json["seed"] = options.seed;
  json["training_image_count"] = dataset.training_image_count;
  json["test_image_count"] = dataset.test_image_count;
  json["training_sample_count"] = dataset.training.cols();
  json["test_sample_count"] = dataset.test.cols();
  json["noise_deviation"] = dataset.noise_deviation;
  json["noisy_psnr"] = compute_mean_psnr(dataset.noisy_crops, dataset);
  for (const ModelResult& result : results) {
    example::Json& model = json["models"][result.name];
    model["log_likelihood"] = result.log_likelihood;
    model["standard_error"] = result.standard_error;
    model["parameter_count"] = result.parameter_count;
    model["fit_seconds"] = result.fit_seconds;
    if (result.psnr) model["psnr"] = *result.psnr;
    if (!result.file_name.empty()) model["file"] = result.file_name;
  }
  return json;
}

} // namespace

void write_report(const example::OutputDirectory& output, const Dataset& dataset,
                  const Results& results, const Options& options) {
  const std::string side = std::to_string(options.patch_size);
  example::Page page(output, "Density models of image patches");
  page.add_paragraph(
      "The protocol is that of Uria, Murray and Larochelle (2013): gray " + side + " × " + side +
      " patches of the stored values, dequantized to [0, 1), with each patch's mean "
      "subtracted and its last pixel dropped. ICA has exponential power marginals. "
      "Only the mixtures of several components are fitted to more than 100,000 of "
      "the training patches. The last model averages the one before it over a patch's "
      "flips and rotations, and its fit time is in addition to that one's.");
  page.add_heading("Held-out log-likelihood");
  page.add_table(make_score_table(results));
  page.add_figure(make_score_figure(results));
  page.add_heading("Denoising");
  page.add_paragraph("Each model is the prior of the same denoising method, on the centers of " +
                     std::to_string(dataset.crops.size()) +
                     " of the test images. The Gaussian noise has a deviation of " +
                     example::format_general(options.noise_fraction) +
                     " times their range, which gives a mean PSNR of " +
                     example::format_fixed(compute_mean_psnr(dataset.noisy_crops, dataset), 2) +
                     " dB.");
  page.add_figure(make_psnr_figure(results));
  page.add_mosaic(make_crop_mosaic(dataset, results));
  page.add_heading("Samples");
  page.add_mosaic(make_sample_mosaic(dataset, results, options));
  const auto describe_patches = [](Index count, std::size_t image_count,
                                   const std::filesystem::path& path) {
    return format_count(count) + " patches of " + std::to_string(image_count) +
           (image_count == 1 ? " image, from " : " images, from ") + path.string();
  };
  std::vector<example::Setting> settings = {
      {"Training", describe_patches(dataset.training.cols(), dataset.training_image_count,
                                    options.training_path)},
      {"Test", describe_patches(dataset.test.cols(), dataset.test_image_count, options.test_path)},
      {"EM iterations of a mixture", "at most " + std::to_string(options.max_iterations)},
      {"EM iterations of the symmetrized mixture", std::to_string(options.symmetrized_iterations)},
      {"Seed", std::to_string(options.seed)}};
  settings.insert(settings.end(), dataset.notices.begin(), dataset.notices.end());
  page.add_settings(settings);
  page.write_files(make_results_json(dataset, results, options));
}

} // namespace density_study
