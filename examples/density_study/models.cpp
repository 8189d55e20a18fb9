#include "models.hpp"

#include <common/format.hpp>

#include <nisica/density.hpp>
#include <nisica/ica/density.hpp>
#include <nisica/ica/fit.hpp>
#include <nisica/image/psnr.hpp>
#include <nisica/io/density.hpp>
#include <nisica/measure/log_loss.hpp>
#include <nisica/restoration.hpp>

#include <cmath>
#include <utility>

namespace density_study {
namespace {

template <nisica::Density D>
Index count_parameters(const D& model) {
  return model.parameter_count();
}

/// The map adds its unmixing matrix and its mean.
template <nisica::Density Base>
Index count_parameters(const nisica::Transformed<nisica::LinearMap<>, Base>& model) {
  const nisica::LinearMap<>& map = model.transform();
  return model.base().parameter_count() + map.outputs() * (map.inputs() - 1) + map.inputs();
}

class ModelEvaluator {
public:
  ModelEvaluator(const Dataset& dataset, const Options& options, example::ProgressLog& progress)
      : dataset_(dataset), options_(options), progress_(progress) {}

  /// Times `fit()`, records the result of the model that it returns, and returns that model.
  template <std::invocable Fit>
  auto evaluate_model(const std::string& name, const Fit& fit, const std::string& file_name = "") {
    progress_.log_step("Fitting " + name);
    const double start_seconds = progress_.get_elapsed_seconds();
    auto model = fit();
    ModelResult result{name, file_name, count_parameters(model),
                       progress_.get_elapsed_seconds() - start_seconds};
    const nisica::Vector<double> losses =
        nisica::log_losses(model, dataset_.test, options_.thread_count);
    const auto count = static_cast<double>(losses.size());
    result.log_likelihood = -losses.mean();
    result.standard_error =
        std::sqrt((losses.array() + result.log_likelihood).square().sum() / (count * (count - 1)));
    result.samples = model.sample(displayed_sample_count, options_.seed, options_.thread_count);
    if constexpr (nisica::PatchPrior<decltype(model)>) {
      result.denoised_crops = denoise_crops(model);
      result.psnr = compute_mean_psnr(result.denoised_crops, dataset_);
    }
    progress_.log_step("  " + format_scores(result));
    results_.push_back(std::move(result));
    return model;
  }

  const std::vector<ModelResult>& get_results() const { return results_; }

private:
  template <nisica::PatchPrior P>
  std::vector<nisica::Image> denoise_crops(const P& prior) const {
    std::vector<nisica::Image> images;
    images.reserve(dataset_.noisy_crops.size());
    for (const nisica::Image& crop : dataset_.noisy_crops)
      images.push_back(nisica::denoise(crop, prior, dataset_.noise_deviation,
                                       {.threads = options_.thread_count}));
    return images;
  }

  const Dataset& dataset_;
  const Options& options_;
  example::ProgressLog& progress_;
  std::vector<ModelResult> results_;
};

/// Returns at most 100,000 evenly spaced patches, which suffice for the models of one component.
nisica::Matrix<float> select_subsample(const nisica::Matrix<float>& patches) {
  const Index stride = (patches.cols() - 1) / 100'000 + 1;
  return Eigen::Map<const nisica::Matrix<float>, 0, Eigen::OuterStride<>>(
      patches.data(), patches.rows(), patches.cols() / stride, {stride * patches.rows()});
}

auto fit_ica_density(const nisica::Matrix<float>& x, const Options& options) {
  nisica::IcaOptions ica_options;
  ica_options.tolerance = 1e-3;
  ica_options.seed = options.seed;
  ica_options.threads = options.thread_count;
  const nisica::LinearMap<> map = nisica::ica(x, nisica::LogCosh{}, ica_options).model;
  return nisica::Transformed(
      map, nisica::Factorial<nisica::ExponentialPower>::fit(map.forward(x, options.thread_count),
                                                            {.threads = options.thread_count}));
}

} // namespace

std::string get_mixture_file_name(Index component_count) {
  return "mixture_" + std::to_string(component_count) + ".npy";
}

std::string format_scores(const ModelResult& result) {
  return example::format_fixed(result.log_likelihood, 2) + " nats" +
         (result.psnr ? ", " + example::format_fixed(*result.psnr, 2) + " dB" : "");
}

double compute_mean_psnr(const std::vector<nisica::Image>& images, const Dataset& dataset) {
  double sum = 0;
  for (std::size_t i = 0; i < images.size(); ++i)
    sum += nisica::compute_psnr(images[i], dataset.crops[i], dataset.value_range);
  return sum / static_cast<double>(images.size());
}

std::vector<ModelResult> evaluate_models(const Dataset& dataset, const Options& options,
                                         const example::OutputDirectory& output,
                                         example::ProgressLog& progress) {
  const nisica::Matrix<float> x = select_subsample(dataset.training);
  const nisica::EllipticalOptions elliptical_options{.threads = options.thread_count};
  ModelEvaluator evaluator(dataset, options, progress);
  evaluator.evaluate_model(
      "Gaussian", [&] { return nisica::MultivariateGaussian::fit(x, elliptical_options); });
  evaluator.evaluate_model("ICA", [&] { return fit_ica_density(x, options); });
  evaluator.evaluate_model(
      "Student-t", [&] { return nisica::MultivariateStudentT::fit(x, elliptical_options); });
  evaluator.evaluate_model("Gaussian scale mixture", [&] {
    return nisica::GaussianScaleMixture::fit(x, elliptical_options);
  });

  nisica::MixtureOptions mixture_options{.max_iterations = static_cast<int>(options.max_iterations),
                                         .seed = options.seed,
                                         .threads = options.thread_count};
  mixture_options.callback = [&](const nisica::Progress& state) {
    progress.log_throttled("  iteration " + std::to_string(state.iterations));
    return true;
  };
  evaluator.evaluate_model("4 ICA models", [&] {
    nisica::MixtureOptions ica_options = mixture_options;
    ica_options.component_count = 4;
    ica_options.tolerance = 1e-4;
    ica_options.start_count = 1;
    return nisica::Mixture<nisica::IcaDensity<>>::fit(x, ica_options);
  });
  using Mixture = nisica::Mixture<nisica::MultivariateStudentT>;
  for (const Index count : options.component_counts) {
    mixture_options.component_count = count;
    const std::string name = std::to_string(count) + " Student-t components";
    const Mixture mixture = evaluator.evaluate_model(
        name, [&] { return Mixture::fit(dataset.training, mixture_options); },
        get_mixture_file_name(count));
    nisica::save_density(output.get_staging_path(get_mixture_file_name(count)), mixture);
    if (count < options.component_counts.back()) continue;
    mixture_options.max_iterations = static_cast<int>(options.symmetrized_iterations);
    const auto symmetrize = [&] {
      const nisica::Symmetrized average(mixture, options.patch_size);
      return options.symmetrized_iterations > 0 ? average.refit(dataset.training, mixture_options)
                                                : average;
    };
    nisica::save_density(
        output.get_staging_path(symmetrized_file_name),
        evaluator.evaluate_model(name + ", symmetrized", symmetrize, symmetrized_file_name));
  }
  return evaluator.get_results();
}

} // namespace density_study
