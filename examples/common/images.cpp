#include <common/images.hpp>

#include <nisica/image.hpp>
#include <nisica/io/image_set.hpp>

#include <algorithm>
#include <utility>

namespace example {
namespace {

nisica::Encoding parse_encoding(const std::string& name) {
  using enum nisica::Encoding;
  return name.empty() ? automatic : name == "srgb" ? srgb : linear;
}

/// Returns, for example, "cat.png (sRGB, from its tag)".
std::string describe_image(const nisica::ImageInfo& image, nisica::Encoding requested) {
  const bool is_overridden = requested != nisica::Encoding::automatic;
  const bool is_srgb = (is_overridden ? requested : image.encoding) == nisica::Encoding::srgb;
  const char* origin = is_overridden              ? "--encoding"
                       : image.is_encoding_tagged ? "its tag"
                                                  : "its bit depth";
  return image.path.filename().string() + (is_srgb ? " (sRGB" : " (linear") + ", from " + origin +
         ')';
}

} // namespace

OutputOptions make_output_options(const StudyOptions& options) {
  return {.directory = options.output_directory,
          .input_paths = options.image_paths,
          .has_figures = !options.tables_only};
}

ImageNotices::ImageNotices(const std::vector<std::filesystem::path>& input_paths) {
  for (const std::filesystem::path& path : nisica::list_skipped_files(input_paths))
    skipped_names_.push_back(path.filename().string());
}

void ImageNotices::add_patch_count(const std::filesystem::path& path,
                                   const nisica::PatchCount& patch_count, Index total_count,
                                   const std::string& set_name) {
  if (!patch_count.is_reduced) return;
  reduced_counts_.push_back(path.filename().string() + " supplies " +
                            format_count(patch_count.count) + " of " + format_count(total_count) +
                            ' ' + set_name + " patches");
}

std::vector<Setting> ImageNotices::log_notices(ProgressLog& progress) const {
  std::vector<Setting> settings;
  const auto add_notice = [&](const std::string& name, const std::vector<std::string>& items) {
    if (items.empty()) return;
    settings.push_back({name, join_strings(items)});
    progress.log_step(name + ": " + settings.back().value);
  };
  add_notice("Skipped, in an unsupported format", skipped_names_);
  add_notice("Too small for an equal number of patches", reduced_counts_);
  return settings;
}

StudyImages::StudyImages(StudyOptions options, const nisica::PatchOptions& training_draw,
                         ProgressLog& progress)
    : options_(std::move(options)) {
  if (options_.image_paths.empty()) options_.image_paths = {NISICA_PHOTOGRAPHS};
  image_set_ = std::make_shared<const nisica::ImageSet>(
      options_.image_paths, nisica::ImageSetOptions{}, options_.thread_count);

  const std::vector<nisica::ImageInfo> images = image_set_->get_images();
  const std::vector<nisica::PatchCount> counts = image_set_->get_patch_counts(training_draw);
  std::vector<std::string> descriptions;
  ImageNotices notices(options_.image_paths);
  for (std::size_t i = 0; i < images.size(); ++i) {
    descriptions.push_back(describe_image(images[i], parse_encoding(options_.encoding)));
    progress.log_step("  " + descriptions.back());
    notices.add_patch_count(images[i].path, counts[i], training_draw.count, "training");
  }

  settings_.push_back(
      {"Images", std::to_string(images.size()) + ": " + join_strings(descriptions)});
  for (const Setting& notice : notices.log_notices(progress)) settings_.push_back(notice);
  settings_.push_back(
      {"Intensity", "log(linear + " + format_general(options_.pedestal) + " × the image's mean)"});
  settings_.push_back({"Seed", std::to_string(options_.seed)});
}

bool StudyImages::has_color() const {
  const std::vector<nisica::ImageInfo> images = image_set_->get_images();
  return std::ranges::all_of(images, [&](const nisica::ImageInfo& image) {
    return image.has_color && image.channels == images[0].channels;
  });
}

Index StudyImages::get_channel_count(bool is_gray) const {
  return is_gray ? 1 : image_set_->get_images()[0].channels;
}

void StudyImages::check_patch_size(Index side) const {
  image_set_->get_patch_counts({.height = side});
}

std::vector<nisica::Matrix<float>>
StudyImages::sample_patches(bool is_gray, const std::vector<nisica::PatchOptions>& draws) const {
  return image_set_->sample_patches<float>({.gray = is_gray,
                                            .encoding = parse_encoding(options_.encoding),
                                            .pedestal = options_.pedestal,
                                            .seed = options_.seed},
                                           draws, options_.thread_count);
}

} // namespace example
