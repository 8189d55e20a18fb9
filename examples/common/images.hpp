// A study's input images.
#pragma once

#include <common/command_line.hpp>
#include <common/page.hpp>
#include <common/progress.hpp>

#include <nisica/image.hpp>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace nisica {
class ImageSet; // its header includes the image codecs, which only images.cpp needs
}

namespace example {

/// Returns the output options of a study, whose inputs are its images.
OutputOptions make_output_options(const StudyOptions& options);

/// The input files that supply no patches, or fewer than the others.
class ImageNotices {
public:
  /// Finds the files of unsupported formats in the directories among `input_paths`.
  explicit ImageNotices(const std::vector<std::filesystem::path>& input_paths);

  /// Records the image at `path` if its `patch_count` is reduced. `total_count` is the size of the
  /// set of patches called `set_name`, such as "training".
  void add_patch_count(const std::filesystem::path& path, const nisica::PatchCount& patch_count,
                       Index total_count, const std::string& set_name);
  /// Logs each kind of notice that applies, and returns the same for Page::add_settings.
  std::vector<Setting> log_notices(ProgressLog& progress) const;

private:
  std::vector<std::string> skipped_names_;
  std::vector<std::string> reduced_counts_;
};

/// Draws log-intensity patches, in memory that is independent of the number of images.
class StudyImages {
public:
  /// Reads `options.image_paths`, or the bundled photographs if that is empty. Logs each image and
  /// its encoding, the skipped files, and the images that supply fewer patches to `training_draw`.
  StudyImages(StudyOptions options, const nisica::PatchOptions& training_draw,
              ProgressLog& progress);

  /// Whether all images have the same channel count, and none has identical channels.
  bool has_color() const;
  Index get_channel_count(bool is_gray) const;
  /// Throws InvalidInput if an image is smaller than `side` × `side` pixels.
  void check_patch_size(Index side) const;
  /// Returns one matrix of patches per draw. Each call may decode every file, so combine draws.
  std::vector<nisica::Matrix<float>>
  sample_patches(bool is_gray, const std::vector<nisica::PatchOptions>& draws) const;
  /// Returns what the constructor logged, the preprocessing and the seed, for Page::add_settings.
  std::vector<Setting> get_settings() const { return settings_; }

private:
  StudyOptions options_;
  std::shared_ptr<const nisica::ImageSet> image_set_;
  std::vector<Setting> settings_;
};

} // namespace example
