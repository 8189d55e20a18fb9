// Patches at random positions in a set of in-memory images, extracted on demand or all at once.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/source.hpp>
#include <nisica/data/tile_loops.hpp>
#include <nisica/image/image.hpp>
#include <nisica/image/patch_layout.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace nisica {
namespace detail {

/// Copies the patch whose top-left value is at `corner` to `output`. Each row is copied in chunks
/// of a compile-time size, at most `width`; the last chunk may overlap the previous one.
template <Index ChunkSize, RealScalar T>
void copy_patch(const Image& image, const float* corner, Index height, Index width, T* output) {
  const auto copy_chunk = [](const float* source, T* target) {
    std::array<float, ChunkSize> chunk;
    std::memcpy(chunk.data(), source, sizeof chunk);
    for (Index i = 0; i < ChunkSize; ++i) target[i] = chunk[i];
  };
  const Index row_stride = image.cols();
  for (Index channel = 0; channel < image.channels(); ++channel) {
    for (Index start = 0; start < width; start += ChunkSize) {
      const Index col = std::min(start, width - ChunkSize);
      const float* source = corner + channel * image.rows() * row_stride + col;
      T* target = output + channel * height * width + col;
#pragma GCC unroll 4
      for (Index row = 0; row < height; ++row)
        copy_chunk(source + row * row_stride, target + row * width);
    }
  }
}

/// Fills column j of `block` with the patch of `image` at `get_position(j)`.
template <RealScalar T, std::invocable<Index> GetPosition>
void copy_patches(const Image& image, Index height, Index width, const GetPosition& get_position,
                  Block<T> block) {
  // Finding a batch of positions first leaves a copy-only loop, whose cache misses can overlap.
  std::array<const float*, 64> corners;
  for (Index offset = 0; offset < block.cols(); offset += std::ssize(corners)) {
    const Index batch_size = std::min(std::ssize(corners), block.cols() - offset);
    for (Index i = 0; i < batch_size; ++i) {
      const PatchPosition position = get_position(offset + i);
      corners[i] = &image(position.row, position.col);
    }
    const auto copy_batch = [&]<Index ChunkSize>() {
      for (Index i = 0; i < batch_size; ++i)
        copy_patch<ChunkSize>(image, corners[i], height, width, &block(0, offset + i));
    };
    if (width >= 8) {
      copy_batch.template operator()<8>();
    } else if (width >= 4) {
      copy_batch.template operator()<4>();
    } else {
      copy_batch.template operator()<1>();
    }
  }
}

/// Fills `block` with the samples from `first_sample` on, which must all belong to `image`.
template <RealScalar T>
void extract_patches(const PatchLayout& layout, const Image& image, Index first_sample,
                     Block<T> block) {
  const Index image_index = layout.find_image(first_sample);
  copy_patches<T>(
      image, layout.options().height, layout.options().width,
      [&](Index j) { return layout.draw_position(image_index, first_sample + j); }, block);
}

inline void check_sample_range(const char* function_name, Index first, Index count,
                               Index sample_count) {
  check_argument(first >= 0 && count <= sample_count - first, function_name, ": the ", count,
                 " samples from index ", first, " must be in [0, ", sample_count, ")");
}

} // namespace detail

/// A SampleSource of patches, each in planar row-major layout, extracted on demand.
///
/// Samples are ordered by image, at independent uniform positions. Each image supplies an equal
/// number, unless it is too small for that; see get_patch_counts. The positions depend only on the
/// options and the images' rows and columns, so they are equal for gray and color versions.
template <RealScalar T = double>
class PatchSource {
public:
  using Scalar = T;

  /// Refers to `images`, which must outlive the source. Throws InvalidInput if `images` is empty,
  /// an option is out of range, an image is smaller than a patch, or the channel counts differ.
  PatchSource(const std::vector<Image>& images, const PatchOptions& options)
      : images_(images), layout_("PatchSource", get_shapes(images), options) {}

  /// Takes ownership of temporary `images`; copies of the source share them. Throws as above.
  PatchSource(std::vector<Image>&& images, const PatchOptions& options)
      : PatchSource(std::make_shared<const std::vector<Image>>(std::move(images)), options) {}
  PatchSource(const std::vector<Image>&& images, const PatchOptions& options)
      : PatchSource(std::vector<Image>(images), options) {}

  /// Returns channels × height × width.
  Index rows() const { return layout_.patch_size(); }
  /// Returns the number of patches.
  Index cols() const { return layout_.options().count; }

  /// Returns the position of patch `sample`. Throws InvalidInput unless it is in [0, cols()).
  PatchPosition position(Index sample) const {
    detail::check_sample_range("PatchSource::position", sample, 1, cols());
    return layout_.draw_position(layout_.find_image(sample), sample);
  }

  /// Returns the number of patches from each image. If an equal count would exceed an image's
  /// distinct positions and sample it over 8 times as densely as the whole set, its count is
  /// reduced to be proportional to its positions.
  std::vector<PatchCount> get_patch_counts() const { return layout_.patch_counts(); }

  /// Fills `block` (rows() × n) with patches [first, first + n). Throws InvalidInput if that range
  /// is out of bounds or the row count differs.
  void read(Index first, Block<T> block) const {
    detail::check_sample_range("PatchSource::read", first, block.cols(), cols());
    detail::check_row_count("PatchSource::read", rows(), block.rows(), block.cols());
    const Index end = first + block.cols();
    for (Index sample = first; sample < end;) {
      const Index image_index = layout_.find_image(sample);
      const Index count = std::min(end, layout_.get_first_sample(image_index + 1)) - sample;
      detail::extract_patches<T>(layout_, images_[static_cast<std::size_t>(image_index)], sample,
                                 block.middleCols(sample - first, count));
      sample += count;
    }
  }

private:
  using SharedImages = std::shared_ptr<const std::vector<Image>>;

  template <std::same_as<SharedImages> Owner> // a template, so that `{}` never converts to it
  PatchSource(Owner images, const PatchOptions& options) : PatchSource(*images, options) {
    owned_images_ = std::move(images);
  }

  static std::vector<detail::ImageShape> get_shapes(const std::vector<Image>& images) {
    std::vector<detail::ImageShape> shapes;
    shapes.reserve(images.size());
    for (const Image& image : images)
      shapes.push_back({image.name.c_str(), image.rows(), image.cols(), image.channels()});
    return shapes;
  }

  SharedImages owned_images_;
  std::span<const Image> images_;
  detail::PatchLayout layout_;
};

/// Returns all patches of `PatchSource<T>(images, options)` as a (channels × height × width) ×
/// count matrix. `threads` = 0 uses one thread per core. Throws as PatchSource does.
template <RealScalar T = double>
Matrix<T> sample_patches(const std::vector<Image>& images, const PatchOptions& options,
                         int threads = 0) {
  const auto source = PatchSource<T>(images, options);
  return detail::read_columns({"sample_patches", threads}, source, 0, source.cols());
}

/// Returns `patches` (n x N) with each column's mean subtracted, and without the last row, which
/// the others determine. Unlike the n rows, these have a density. A temporary matrix is changed in
/// place. Throws InvalidInput if n < 2.
template <class X, MatrixExpression Expression = std::remove_cvref_t<X>>
  requires RealScalar<typename Expression::Scalar>
Matrix<typename Expression::Scalar> center_patches(X&& patches) {
  using T = typename Expression::Scalar;
  Matrix<T> values = std::forward<X>(patches);
  const Index n = values.rows();
  const Index count = values.cols();
  detail::check_argument(n >= 2, "center_patches: patches.rows() = ", n, " must be at least 2");
  for (Index j = 0; j < count; ++j) {
    const T mean = values.col(j).mean();
    const T* const source = &values(0, j);
    T* const target = values.data() + j * (n - 1);
    for (Index i = 0; i < n - 1; ++i) target[i] = source[i] - mean;
  }
  // Eigen keeps the storage if the size is unchanged, and reallocates one row without a copy.
  values.resize(1, n * count);
  values.conservativeResize(1, (n - 1) * count);
  values.resize(n - 1, count);
  return values;
}

} // namespace nisica
