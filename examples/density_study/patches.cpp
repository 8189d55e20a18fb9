#include "patches.hpp"

#include <common/images.hpp>

#include <nisica/image/patches.hpp>
#include <nisica/image/preprocess.hpp>
#include <nisica/io/image_files.hpp>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace density_study {
namespace {

using Paths = std::vector<std::filesystem::path>;

/// Images of gray codes, and for each the number of possible codes, which is 0 for floating point.
struct GrayImages {
  std::vector<nisica::Image> images;
  std::vector<double> code_counts;
};

/// Applies the Rec. 601 weights to the stored values.
GrayImages read_gray_images(const Paths& paths) {
  GrayImages result;
  for (const std::filesystem::path& path : paths) {
    const nisica::RawImage raw = nisica::read_image(path);
    const nisica::Image& pixels = raw.pixels;
    if (pixels.channels() != 1 && pixels.channels() != 3) {
      throw nisica::InvalidInput(path.string() + " has " + std::to_string(pixels.channels()) +
                                 " channels, and must have 1 or 3");
    }
    nisica::Image& gray = result.images.emplace_back(pixels.rows(), pixels.cols());
    gray.name = pixels.name;
    for (Index i = 0; i < gray.size(); ++i) {
      const float* const red = pixels.data() + i;
      const float value = pixels.channels() == 1 ? *red
                                                 : 0.299F * red[0] + 0.587F * red[gray.size()] +
                                                       0.114F * red[2 * gray.size()];
      gray.data()[i] = raw.largest_code > 0 ? std::round(value) : value;
    }
    nisica::check_not_solid_color(gray);
    result.code_counts.push_back(raw.largest_code > 0 ? static_cast<double>(raw.largest_code) + 1
                                                      : 0);
  }
  return result;
}

nisica::Matrix<float> draw_patches(const Paths& paths, Index count, const std::string& set_name,
                                   const Options& options, nisica::Random& random,
                                   example::ImageNotices& notices) {
  const auto [images, code_counts] = read_gray_images(paths);
  const nisica::PatchSource<float> source(images,
                                          {.height = options.patch_size,
                                           .count = count,
                                           .seed = static_cast<std::int64_t>(random.bits() >> 1)});
  for (std::size_t i = 0; const auto& patch_count : source.get_patch_counts())
    notices.add_patch_count(paths[i++], patch_count, count, set_name);
  nisica::Matrix<float> patches(options.get_dimensions(), count);
  nisica::Matrix<float> codes(source.rows(), 1);
  nisica::Vector<double> patch(source.rows());
  for (Index j = 0; j < count; ++j) {
    source.read(j, codes);
    const double code_count = code_counts.data()[source.position(j).image];
    for (Index i = 0; i < patch.size(); ++i)
      patch(i) = code_count > 0 ? (codes(i, 0) + random.uniform()) / code_count : codes(i, 0);
    const double mean = patch.mean();
    for (Index i = 0; i < patches.rows(); ++i) patches(i, j) = static_cast<float>(patch(i) - mean);
  }
  return patches;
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
  dataset.notices = notices.log_notices(progress);
  dataset.training_image_count = training_paths.size();
  dataset.test_image_count = test_paths.size();
  return dataset;
}

} // namespace density_study
