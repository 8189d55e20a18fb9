// All patches of one image on a regular grid, their reassembly, and a linear model's responses.
#pragma once

#include <nisica/image/patches.hpp>
#include <nisica/parallel/thread_count.hpp>
#include <nisica/transform/linear.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace nisica {

struct GridOptions {
  /// The patch size in pixels.
  Index height = 8;
  Index width = height;
  /// The distance between adjacent patches, from 1 to the shorter side of a patch.
  Index stride = 1;
};

namespace detail {

/// The number of patches that are in memory at once: at most 2²² values.
constexpr Index get_patch_block_size(Index value_count) {
  return std::max<Index>((Index{1} << 22) / value_count, 1);
}

/// The positions of a grid. Along each axis they are 0, the last possible one, and those between
/// that equal a phase modulo the stride. So every pixel is covered.
class GridLayout {
public:
  GridLayout(const char* function_name, const Image& image, const GridOptions& options,
             Index row_phase = 0, Index col_phase = 0)
      : options_(options) {
    const auto [height, width, stride] = options;
    check_argument(height > 0 && width > 0 && height <= image.rows() && width <= image.cols(),
                   function_name, ": the patch size, ", height, " x ", width,
                   ", must be positive and at most the size of ", image.name, ", ", image.rows(),
                   " x ", image.cols());
    check_argument(stride >= 1 && stride <= std::min(height, width), function_name,
                   ": stride = ", stride, " must be in [1, ", std::min(height, width),
                   "], so that the patches cover every pixel");
    rows_ = list_positions(image.rows() - height, row_phase % stride);
    cols_ = list_positions(image.cols() - width, col_phase % stride);
  }

  const GridOptions& get_options() const { return options_; }
  Index get_row_count() const { return std::ssize(rows_); }
  Index get_column_count() const { return std::ssize(cols_); }
  Index get_patch_count() const { return get_row_count() * get_column_count(); }

  PatchPosition get_position(Index sample) const {
    return {0, rows_.data()[sample / get_column_count()],
            cols_.data()[sample % get_column_count()]};
  }

private:
  std::vector<Index> list_positions(Index last, Index phase) const {
    std::vector<Index> positions{0};
    for (Index i = phase == 0 ? options_.stride : phase; i < last; i += options_.stride)
      positions.push_back(i);
    if (last > 0) positions.push_back(last);
    return positions;
  }

  GridOptions options_;
  std::vector<Index> rows_;
  std::vector<Index> cols_;
};

/// The mean of overlapping patches.
class PatchAverage {
public:
  /// The result has the shape of `image`.
  PatchAverage(const Image& image, const GridOptions& options)
      : options_(options), sums_(image.rows(), image.cols(), image.channels()),
        counts_(image.rows(), image.cols()) {
    sums_.name = image.name;
    std::fill_n(sums_.data(), sums_.size(), 0.0F);
    std::fill_n(counts_.data(), counts_.size(), 0.0F);
  }

  template <RealScalar T>
  void add_patch(const PatchPosition& position, const T* values) {
    const Index width = options_.width;
    for (Index channel = 0; channel < sums_.channels(); ++channel) {
      for (Index row = position.row; row < position.row + options_.height; ++row) {
        float* const sums = &sums_(row, position.col, channel);
        float* const counts = &counts_(row, position.col);
        for (Index i = 0; i < width; ++i) sums[i] += static_cast<float>(*values++);
        for (Index i = 0; channel == 0 && i < width; ++i) ++counts[i];
      }
    }
  }

  /// A pixel without a patch is zero.
  Image extract_image() && {
    for (Index i = 0; i < sums_.size(); i += counts_.size()) {
      for (Index j = 0; j < counts_.size(); ++j)
        sums_.data()[i + j] /= std::max(counts_.data()[j], 1.0F);
    }
    return std::move(sums_);
  }

private:
  GridOptions options_;
  Image sums_;
  Image counts_;
};

} // namespace detail

/// A SampleSource of the patches of one image, row by row of a grid, in the layout of PatchSource.
/// The last row and column of the grid end at the image's border, even if that shortens a stride.
template <RealScalar T = double>
class PatchGrid {
public:
  using Scalar = T;

  /// Refers to `image`, which must outlive the source. Throws InvalidInput if an option is out of
  /// range, or if the image is smaller than a patch.
  explicit PatchGrid(const Image& image, const GridOptions& options = {})
      : image_(&image), layout_("PatchGrid", image, options) {}
  /// The source would dangle: store the Image in a variable first.
  explicit PatchGrid(const Image&& image, const GridOptions& options = {}) = delete;

  /// Returns channels × height × width.
  Index rows() const {
    return image_->channels() * layout_.get_options().height * layout_.get_options().width;
  }
  /// Returns the number of patches: get_grid_row_count() × get_grid_column_count().
  Index cols() const { return layout_.get_patch_count(); }
  Index get_grid_row_count() const { return layout_.get_row_count(); }
  Index get_grid_column_count() const { return layout_.get_column_count(); }

  /// Returns the position of patch `sample`. Throws InvalidInput unless it is in [0, cols()).
  PatchPosition position(Index sample) const {
    detail::check_sample_range("PatchGrid::position", sample, 1, cols());
    return layout_.get_position(sample);
  }

  /// Fills `block` (rows() × n) with patches [first, first + n). Throws InvalidInput if that range
  /// is out of bounds or the row count differs.
  void read(Index first, Block<T> block) const {
    detail::check_sample_range("PatchGrid::read", first, block.cols(), cols());
    detail::check_row_count("PatchGrid::read", rows(), block.rows(), block.cols());
    detail::copy_patches<T>(
        *image_, layout_.get_options().height, layout_.get_options().width,
        [&](Index j) { return layout_.get_position(first + j); }, block);
  }

  /// Returns the image in which each pixel is the mean of the `patches` (rows() × cols()) that
  /// cover it. A SampleSource is read in blocks. Throws InvalidInput for another shape.
  template <detail::DataFor<double> X>
  Image assemble(const X& patches, ThreadCount threads = {}) const {
    detail::check_argument(patches.rows() == rows() && patches.cols() == cols(),
                           "PatchGrid::assemble: patches is ", patches.rows(), " x ",
                           patches.cols(), ", and must be ", rows(), " x ", cols());
    const detail::ExecutionContext context("PatchGrid::assemble", threads.value());
    const auto& source = as_source(patches);
    detail::PatchAverage average(*image_, layout_.get_options());
    const Index block_size = detail::get_patch_block_size(rows());
    for (Index first = 0; first < cols(); first += block_size) {
      const auto block =
          detail::read_columns(context, source, first, std::min(block_size, cols() - first));
      for (Index j = 0; j < block.cols(); ++j)
        average.add_patch(layout_.get_position(first + j), &block(0, j));
    }
    return std::move(average).extract_image();
  }

private:
  const Image* image_;
  detail::GridLayout layout_;
};

/// Returns an image with one channel per output of `model`, and one pixel per patch of
/// `PatchGrid(image, options)`. If the model has one input less than a patch has values, it gets
/// the result of center_patches. Throws InvalidInput for any other input count, as PatchGrid does,
/// or if the result exceeds the limit of an Image.
NISICA_LAZY Image compute_response_maps(const Image& image, const LinearMap<>& model,
                                        const GridOptions& options = {}, ThreadCount threads = {}) {
  const detail::ExecutionContext context("compute_response_maps", threads.value());
  const PatchGrid<float> grid(image, options);
  const bool is_centered = model.inputs() == grid.rows() - 1;
  detail::check_argument(is_centered || model.inputs() == grid.rows(),
                         "compute_response_maps: model.inputs() = ", model.inputs(),
                         " must be the ", grid.rows(),
                         " values of a patch, or one less; set GridOptions::height");
  Image maps(grid.get_grid_row_count(), grid.get_grid_column_count(), model.outputs());
  const Index block_size = detail::get_patch_block_size(grid.rows());
  for (Index first = 0; first < grid.cols(); first += block_size) {
    Matrix<float> block =
        detail::read_columns(context, grid, first, std::min(block_size, grid.cols() - first));
    if (is_centered) block = center_patches(block);
    block = model.forward(block, threads);
    context.for_each_range(block.cols(), 10 * block.rows(), [&](detail::Range range) {
      for (Index i = 0; i < block.rows(); ++i) {
        float* const plane = &maps(0, 0, i) + first;
        for (Index j = range.first; j < range.last; ++j) plane[j] = block(i, j);
      }
    });
  }
  return maps;
}

} // namespace nisica
