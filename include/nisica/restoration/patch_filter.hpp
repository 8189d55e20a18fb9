// Applies a prior's Denoiser to the patches of an image, and averages the results.
#pragma once

#include <nisica/image/patch_grid.hpp>
#include <nisica/restoration/noise_level.hpp>
#include <nisica/restoration/options.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace nisica::detail {

/// How a prior's dimensions correspond to the values of an image's patch.
struct PatchFormat {
  GridOptions grid;
  /// The image's channel count, or 1 for a gray prior.
  Index channel_count = 1;
  /// Whether the prior is of the result of center_patches.
  bool is_centered = false;

  Index get_value_count() const { return channel_count * grid.height * grid.width; }
};

/// Throws InvalidInput unless exactly one format has n dimensions.
NISICA_COLD inline PatchFormat find_patch_format(const char* function_name, Index n,
                                                 Index image_channel_count,
                                                 const RestorationOptions& options) {
  std::vector<PatchFormat> formats;
  for (const Index channel_count : {image_channel_count, Index{1}}) {
    for (const Index value_count : {n, n + 1}) {
      const Index area = value_count / channel_count;
      const Index height = options.height != 0 ? options.height : std::lround(std::sqrt(area));
      const Index width = options.width != 0 ? options.width : height;
      if (height < 1 || height > area || width > area) continue;
      const Index stride =
          options.stride != 0 ? options.stride : ceil_divide(std::min(height, width), 3);
      const PatchFormat format{{height, width, stride}, channel_count, value_count > n};
      if (format.get_value_count() == value_count) formats.push_back(format);
    }
    if (image_channel_count == 1) break;
  }
  check_argument(formats.size() == 1, function_name, ": prior.dimensions() = ", n,
                 formats.empty() ? " must be the value count, or one less, of a patch"
                                 : " must determine one size for a patch",
                 " that is gray or has the image's ", image_channel_count,
                 " channels; set RestorationOptions::height and width to the prior's");
  return formats.front();
}

template <std::same_as<float> T>
class PatchFilter {
public:
  PatchFilter(const char* function_name, const Image& image, const AnyPrior& prior,
              const RestorationOptions& options)
      : context_(function_name, options.threads),
        format_(find_patch_format(function_name, prior.dimensions, image.channels(), options)),
        group_size_(image.channels() / format_.channel_count) {
    [[maybe_unused]] const GridLayout valid_layout(function_name, image, format_.grid);
    // Subtracting the mean of m values gives white noise the covariance I − 1 1ᵀ / m.
    const double offset =
        format_.is_centered ? 1 / static_cast<double>(format_.get_value_count()) : 0;
    denoiser_ = prior.make_denoiser(make_matrix<double>(
        prior.dimensions, prior.dimensions, [&](Index i, Index j) { return (i == j) - offset; }));
  }

  const GridOptions& get_grid() const { return format_.grid; }

  /// Returns the mean of the denoised patches that `is_selected(position)`, and zero where there is
  /// none. Successive rounds shift the grid, so that its pattern does not show in the result.
  Image apply(const Image& image, double noise_deviation, Index round,
              FunctionRef<bool(const PatchPosition&)> is_selected) const {
    const GridOptions& grid = format_.grid;
    const GridLayout layout(context_.get_function_name(), image, grid, round,
                            round + round / grid.stride);
    const Index value_count = group_size_ * format_.get_value_count();
    PatchAverage average(image, grid);
    std::vector<PatchPosition> positions;
    for (Index sample = 0; sample < layout.get_patch_count();) {
      positions.clear();
      for (; sample < layout.get_patch_count() &&
             std::ssize(positions) < get_patch_block_size(value_count);
           ++sample) {
        if (is_selected(layout.get_position(sample)))
          positions.push_back(layout.get_position(sample));
      }
      Matrix<T> patches =
          allocate_matrix<T>(format_.get_value_count(), group_size_ * std::ssize(positions));
      context_.for_each_range(std::ssize(positions), 20 * value_count, [&](Range range) {
        copy_patches<T>(
            image, grid.height, grid.width,
            [&](Index j) { return positions.data()[range.first + j]; },
            Eigen::Map<Matrix<T>>(patches.data() + range.first * value_count, value_count,
                                  range.size()));
      });
      denoise_patches(patches, noise_deviation);
      for (const T* values = patches.data(); const PatchPosition& position : positions) {
        average.add_patch(position, values);
        values += value_count;
      }
    }
    return std::move(average).extract_image();
  }

private:
  /// A gray prior gets the c channels' discrete cosine transform, divided by √c. Its first term is
  /// their mean, and the others have little signal in a natural image. The noise stays white.
  void denoise_patches(Matrix<T>& patches, double noise_deviation) const {
    const Index c = group_size_;
    const double factor = 1 / std::sqrt(static_cast<double>(c));
    const Matrix<double> transform = make_cosine_transform(c);
    if (c > 1) mix_channels(patches, scale_matrix(transform, factor));
    noise_deviation *= factor;
    if (format_.is_centered) {
      const Matrix<T> centered = center_patches(patches);
      add_means(denoiser_(centered, noise_deviation), centered, patches);
    } else {
      patches = denoiser_(patches, noise_deviation);
    }
    if (c > 1) mix_channels(patches, scale_matrix(transpose_matrix(transform), 1 / factor));
  }

  /// Replaces each of `patches`, whose `centered` form is given, by `estimates` plus its own mean.
  void add_means(const Matrix<T>& estimates, const Matrix<T>& centered, Matrix<T>& patches) const {
    const Index n = estimates.rows();
    context_.for_each_range(patches.cols(), 20 * n, [&](Range range) {
      for (Index j = range.first; j < range.last; ++j) {
        const T mean = patches(0, j) - centered(0, j);
        const Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>> estimate(&estimates(0, j), n);
        Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>>(&patches(0, j), n) = estimate + mean;
        patches(n, j) = mean - estimate.sum();
      }
    });
  }

  /// Multiplies each pixel of each group of consecutive columns by `matrix`.
  void mix_channels(Matrix<T>& patches, const Matrix<double>& matrix) const {
    const Index c = group_size_;
    const Index area = patches.rows();
    context_.for_each_range(patches.cols() / c, 10 * c * c * area, [&](Range range) {
      Matrix<T> sums(area, c);
      for (Index j = range.first; j < range.last; ++j) {
        sums.setZero();
        for (Index k = 0; k < c; ++k) {
          for (Index channel = 0; channel < c; ++channel)
            sums.col(k) += static_cast<T>(matrix(k, channel)) * patches.col(j * c + channel);
        }
        std::copy_n(sums.data(), sums.size(), &patches(0, j * c));
      }
    });
  }

  ExecutionContext context_;
  PatchFormat format_;
  /// The number of the prior's samples in one patch.
  Index group_size_;
  Denoiser denoiser_;
};

} // namespace nisica::detail
