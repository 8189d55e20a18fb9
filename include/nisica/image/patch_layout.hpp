// The distribution of patches over a set of images, and their random positions.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/core/random.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace nisica {

struct PatchOptions {
  /// The patch size in pixels.
  Index height = 8;
  Index width = height;
  /// The total number of patches, from 1 to 2⁴⁰.
  Index count = 40'000;
  /// The seed of the positions.
  std::int64_t seed = 0;
};

/// The image index and the top-left pixel of a patch.
struct PatchPosition {
  Index image = 0;
  Index row = 0;
  Index col = 0;

  bool operator==(const PatchPosition&) const = default;
};

/// The number of patches drawn from one image.
struct PatchCount {
  Index count = 0;
  /// Whether `count` is below an equal fraction of the total because the image is too small.
  bool is_reduced = false;

  bool operator==(const PatchCount&) const = default;
};

namespace detail {

inline constexpr Index max_patch_count = Index{1} << 40;

/// An image is too small if an equal patch count would exceed its number of distinct positions, and
/// would sample it more than this many times as densely as the whole set.
inline constexpr double max_relative_patch_density = 8;

/// Divides `total_count` patches equally among images with the given numbers of distinct patch
/// positions. An image that is too small is sampled at the density of the whole set instead.
inline std::vector<PatchCount> allocate_patches(const std::vector<Index>& position_counts,
                                                Index total_count) {
  const Index total_position_count =
      std::accumulate(position_counts.begin(), position_counts.end(), Index{0});
  const double mean_density =
      static_cast<double>(total_count) / static_cast<double>(total_position_count);
  const double max_density = std::max(1.0, max_relative_patch_density * mean_density);
  std::vector<std::size_t> ascending_order(position_counts.size());
  std::iota(ascending_order.begin(), ascending_order.end(), std::size_t{0});
  std::ranges::sort(ascending_order, {}, [&](std::size_t i) { return position_counts[i]; });

  std::vector<PatchCount> counts(position_counts.size());
  Index remaining_patches = total_count;
  Index remaining_images = std::ssize(counts);
  for (const std::size_t i : ascending_order) {
    const auto position_count = static_cast<double>(position_counts[i]);
    const auto capacity = static_cast<Index>(max_density * position_count);
    if (capacity >= ceil_divide(remaining_patches, remaining_images)) break;
    counts[i] = {static_cast<Index>(std::ceil(mean_density * position_count)), true};
    remaining_patches -= counts[i].count;
    --remaining_images;
  }

  Index image_count = 0;
  Index allocated_count = 0;
  for (PatchCount& entry : counts) {
    if (entry.is_reduced) continue;
    entry.count =
        ceil_divide(++image_count * remaining_patches, remaining_images) - allocated_count;
    allocated_count += entry.count;
  }
  return counts;
}

/// The name and extents of an image.
struct ImageShape {
  const char* name;
  Index rows;
  Index cols;
  Index channels;
};

/// Maps each sample index to a patch position. Samples are ordered by image, and the positions
/// depend only on the options and on the images' rows and columns.
class PatchLayout {
public:
  PatchLayout(const char* function_name, const std::vector<ImageShape>& shapes,
              const PatchOptions& options)
      : options_(options) {
    check_argument(!shapes.empty(), function_name, ": images must not be empty");
    check_argument(options.height > 0 && options.width > 0, function_name,
                   ": PatchOptions::height x width = ", options.height, " x ", options.width,
                   " must be positive");
    check_argument(options.count > 0 && options.count <= max_patch_count, function_name,
                   ": PatchOptions::count = ", options.count, " must be in [1, 2^40]");
    std::vector<Index> position_counts;
    for (const ImageShape& shape : shapes) {
      check_argument(shape.rows >= options.height && shape.cols >= options.width, function_name,
                     ": ", shape.name, " is ", shape.rows, " x ", shape.cols,
                     ", too small for a patch of ", options.height, " x ", options.width,
                     "; remove the image or reduce the patch size");
      check_argument(shape.channels == shapes[0].channels, function_name, ": ", shape.name, " has ",
                     shape.channels, " channels, and must have ", shapes[0].channels, " like ",
                     shapes[0].name, "; set PreprocessOptions::gray to combine them");
      grids_.push_back({shape.rows - options.height + 1, shape.cols - options.width + 1});
      position_counts.push_back(grids_.back().rows * grids_.back().cols);
    }
    patch_size_ = shapes[0].channels * options.height * options.width;
    counts_ = allocate_patches(position_counts, options.count);
    for (const PatchCount& entry : counts_)
      first_samples_.push_back(first_samples_.back() + entry.count);
  }

  const PatchOptions& options() const { return options_; }
  /// Returns the number of values in one patch.
  Index patch_size() const { return patch_size_; }
  std::vector<PatchCount> patch_counts() const { return counts_; }

  /// Returns the index of the image's first sample. `image_index` may equal the image count.
  Index get_first_sample(Index image_index) const {
    return first_samples_[static_cast<std::size_t>(image_index)];
  }

  Index find_image(Index sample) const {
    return std::ranges::upper_bound(first_samples_, sample) - first_samples_.begin() - 1;
  }

  /// Requires `image_index == find_image(sample)`.
  PatchPosition draw_position(Index image_index, Index sample) const {
    const std::uint64_t bits = Random(options_.seed, sample).bits();
    const auto scale_to_range = [](std::uint64_t uniform_32_bits, Index bound) {
      return static_cast<Index>(uniform_32_bits * static_cast<std::uint64_t>(bound) >> 32);
    };
    const PositionGrid& grid = grids_[static_cast<std::size_t>(image_index)];
    return {image_index, scale_to_range(bits >> 32, grid.rows),
            scale_to_range(bits & 0xffffffff, grid.cols)};
  }

private:
  /// The number of valid top-left rows and columns.
  struct PositionGrid {
    Index rows;
    Index cols;
  };

  PatchOptions options_;
  Index patch_size_ = 0;
  std::vector<PositionGrid> grids_;
  std::vector<PatchCount> counts_;
  std::vector<Index> first_samples_{0};
};

} // namespace detail
} // namespace nisica
