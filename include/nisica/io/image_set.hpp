// Patches from a set of image files, in memory that is independent of the number of files. Link the
// CMake target nisica::image_files.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/image/image.hpp>
#include <nisica/image/patch_layout.hpp>
#include <nisica/image/patches.hpp>
#include <nisica/image/preprocess.hpp>
#include <nisica/io/image_files.hpp>
#include <nisica/parallel/execution_context.hpp>

#include <algorithm>
#include <concepts>
#include <filesystem>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace nisica {

struct ImageSetOptions {
  /// The limit on decoded pixels that stay in memory. Other images are decoded for each draw.
  Index cache_bytes = Index{256} << 20;
};

/// The properties of one image file.
struct ImageInfo {
  std::filesystem::path path{};
  Index rows = 0;
  Index cols = 0;
  Index channels = 0;
  /// Whether any two channels differ. False for a gray image that is stored as RGB.
  bool has_color = false;
  /// The result of resolve_encoding with no override: `srgb` or `linear`.
  Encoding encoding = Encoding::linear;
  /// Whether the file declares `encoding`; otherwise it is inferred from the bit depth.
  bool is_encoding_tagged = false;

  bool operator==(const ImageInfo&) const = default;
};

/// Draws the same patches as `sample_patches(preprocess(read_images(paths), ...), ...)`, while
/// holding only the cache and at most four other images in memory.
class ImageSet {
public:
  /// Decodes and validates each file in `list_images(paths)`. `threads` = 0 uses one thread per
  /// core. Throws InvalidInput as read_images does, or if an image is a solid color.
  explicit ImageSet(const std::vector<std::filesystem::path>& paths,
                    const ImageSetOptions& options = {}, int threads = 0) {
    detail::check_argument(options.cache_bytes >= 0,
                           "ImageSet: ImageSetOptions::cache_bytes = ", options.cache_bytes,
                           " must not be negative");
    const std::vector<std::filesystem::path> files = list_images(paths);
    images_.resize(files.size());
    cache_.resize(files.size());
    std::mutex cache_mutex;
    Index free_bytes = options.cache_bytes;
    for_each_image(threads, [&](std::size_t i) {
      RawImage raw = read_image(files[i]);
      detail::check_not_solid_color("ImageSet", raw.pixels);
      images_[i] = describe_image(files[i], raw);
      const Index byte_count = raw.pixels.size() * Index{sizeof(float)};
      const std::scoped_lock lock(cache_mutex);
      if (byte_count > free_bytes) return;
      free_bytes -= byte_count;
      cache_[i] = std::move(raw);
    });
  }

  /// Returns the properties of each image, in the order of list_images.
  std::vector<ImageInfo> get_images() const { return images_; }

  /// Returns the number of patches from each image, as PatchSource::get_patch_counts does. Throws
  /// InvalidInput if an option is out of range or an image is smaller than a patch.
  std::vector<PatchCount> get_patch_counts(const PatchOptions& options) const {
    return make_layout("ImageSet::get_patch_counts", options, true).patch_counts();
  }

  /// Returns one (channels × height × width) × count matrix of log-intensity patches for each
  /// element of `draws`, in a single pass over the files. Throws InvalidInput as preprocess and
  /// PatchSource do, or if a file has become unreadable or has changed its properties.
  template <RealScalar T = double>
  std::vector<Matrix<T>> sample_patches(const PreprocessOptions& preprocessing,
                                        const std::vector<PatchOptions>& draws,
                                        int threads = 0) const {
    std::vector<detail::PatchLayout> layouts;
    std::vector<Matrix<T>> patch_sets;
    for (const PatchOptions& draw : draws) {
      layouts.push_back(make_layout("ImageSet::sample_patches", draw, preprocessing.gray));
      patch_sets.push_back(detail::allocate_matrix<T>(layouts.back().patch_size(), draw.count));
    }
    for_each_image(threads, [&](std::size_t i) {
      const auto image_index = static_cast<Index>(i);
      const Image image = detail::preprocess_image(load_image(i), image_index, preprocessing);
      for (std::size_t draw = 0; draw < draws.size(); ++draw) {
        const Index first = layouts[draw].get_first_sample(image_index);
        const Index count = layouts[draw].get_first_sample(image_index + 1) - first;
        detail::extract_patches<T>(layouts[draw], image, first,
                                   patch_sets[draw].middleCols(first, count));
      }
    });
    return patch_sets;
  }

private:
  /// Bounds the memory on machines with many cores.
  static constexpr std::size_t max_concurrent_images = 4;

  template <std::invocable<std::size_t> Function>
  void for_each_image(int threads, const Function& function) const {
    for (std::size_t first = 0; first < images_.size(); first += max_concurrent_images) {
      const auto count =
          static_cast<Index>(std::min(max_concurrent_images, images_.size() - first));
      detail::ExecutionContext("ImageSet", threads).for_each(count, [&](Index i) {
        function(first + static_cast<std::size_t>(i));
      });
    }
  }

  static ImageInfo describe_image(const std::filesystem::path& path, const RawImage& raw) {
    const Image& image = raw.pixels;
    // If all channels are equal, the values repeat with the period of one plane.
    const float* values = image.data();
    return {.path = path,
            .rows = image.rows(),
            .cols = image.cols(),
            .channels = image.channels(),
            .has_color =
                !std::equal(values + image.rows() * image.cols(), values + image.size(), values),
            .encoding = resolve_encoding(raw),
            .is_encoding_tagged = raw.tagged_encoding != Encoding::automatic};
  }

  RawImage load_image(std::size_t i) const {
    if (cache_[i]) return *cache_[i];
    const std::filesystem::path& path = images_[i].path;
    RawImage raw = read_image(path);
    detail::check_argument(describe_image(path, raw) == images_[i],
                           "ImageSet::sample_patches: ", path.c_str(),
                           " must not change after the ImageSet is constructed");
    return raw;
  }

  detail::PatchLayout make_layout(const char* function_name, const PatchOptions& options,
                                  bool is_gray) const {
    std::vector<detail::ImageShape> shapes;
    shapes.reserve(images_.size());
    for (const ImageInfo& image : images_)
      shapes.push_back({image.path.c_str(), image.rows, image.cols, is_gray ? 1 : image.channels});
    return {function_name, shapes, options};
  }

  std::vector<ImageInfo> images_;
  std::vector<std::optional<RawImage>> cache_;
};

} // namespace nisica
