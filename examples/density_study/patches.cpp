#include "patches.hpp"

#include <common/images.hpp>

#include <nisica/image/patches.hpp>
#include <nisica/image/preprocess.hpp>
#include <nisica/io/image_set.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace density_study {
namespace {

using Paths = std::vector<std::filesystem::path>;

nisica::PreprocessOptions make_preprocess_options(std::int64_t seed) {
  return {.gray = true, .seed = seed, .logarithm = false};
}

nisica::Matrix<float> draw_patches(const Paths& paths, Index count, const std::string& set_name,
                                   const Options& options, nisica::Random& random,
                                   example::ImageNotices& notices) {
  const nisica::ImageSet images(paths, {.cache_bytes = 0}, options.thread_count);
  const auto seed = static_cast<std::int64_t>(random.bits() >> 1);
  const nisica::PatchOptions draw{.height = options.patch_size, .count = count, .seed = seed};
  for (std::size_t i = 0; const auto& patch_count : images.get_patch_counts(draw))
    notices.add_patch_count(paths[i++], patch_count, count, set_name);
  return nisica::center_patches(std::move(
      images.sample_patches<float>(make_preprocess_options(seed), {draw}, options.thread_count)
          .front()));
}

/// Crops the centers of evenly spaced images.
void add_crops(Dataset& dataset, const Paths& paths, const Options& options) {
  constexpr std::size_t max_crop_count = 12;
  constexpr Index max_side = 160;
  const std::size_t crop_count = std::min(paths.size(), max_crop_count);
  float low = INFINITY;
  float high = -low;
  for (std::size_t i = 0; i < crop_count; ++i) {
    const nisica::Image image =
        nisica::preprocess({nisica::read_image(paths[i * paths.size() / crop_count])},
                           make_preprocess_options(options.seed))[0];
    const Index height = std::min(image.rows(), max_side);
    const Index width = std::min(image.cols(), max_side);
    const auto center = image.plane(0).block((image.rows() - height) / 2,
                                             (image.cols() - width) / 2, height, width);
    dataset.crops.emplace_back(center).name = image.name;
    low = std::min(low, center.minCoeff());
    high = std::max(high, center.maxCoeff());
  }
  dataset.min_value = low;
  dataset.value_range = high > low ? high - low : 1;
  dataset.noise_deviation = options.noise_fraction * dataset.value_range;
  dataset.noisy_crops = dataset.crops;
  nisica::Random random(options.seed, 2);
  for (nisica::Image& crop : dataset.noisy_crops) {
    for (Index i = 0; i < crop.size(); ++i)
      crop.data()[i] += static_cast<float>(dataset.noise_deviation * random.normal());
  }
}

} // namespace

Dataset load_dataset(const Options& options, example::ProgressLog& progress) {
  const Paths test_paths = nisica::list_images({options.test_path});
  Paths training_paths = nisica::list_images({options.training_path});
  std::erase_if(training_paths, [&](const std::filesystem::path& path) {
    return std::ranges::any_of(test_paths, [&](const std::filesystem::path& test_path) {
      std::error_code error; // read_image reports a missing file
      return std::filesystem::equivalent(path, test_path, error);
    });
  });
  if (training_paths.empty())
    throw nisica::InvalidInput("TRAIN must contain an image that is not in TEST");
  nisica::Random training_random(options.seed, 0);
  nisica::Random test_random(options.seed, 1);
  Dataset dataset;
  example::ImageNotices notices(Paths{options.training_path, options.test_path});
  dataset.training = draw_patches(training_paths, options.training_sample_count, "training",
                                  options, training_random, notices);
  dataset.test =
      draw_patches(test_paths, options.test_sample_count, "test", options, test_random, notices);
  add_crops(dataset, test_paths, options);
  dataset.notices = notices.log_notices(progress);
  dataset.training_image_count = training_paths.size();
  dataset.test_image_count = test_paths.size();
  return dataset;
}

} // namespace density_study
