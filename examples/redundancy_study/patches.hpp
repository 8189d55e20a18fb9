// One draw of training and test patches, centered and split into DC and AC.
#pragma once

#include "options.hpp"

#include <common/images.hpp>

#include <nisica/core.hpp>
#include <nisica/image.hpp>
#include <nisica/transform.hpp>

#include <cstdint>
#include <vector>

namespace redundancy {

using RealMatrix = nisica::Matrix<double>;
using LinearMap = nisica::LinearMap<double>;

/// The study's images, in either gray or color.
struct Images {
  const example::StudyImages& files;
  bool is_gray;

  Index get_channel_count() const { return files.get_channel_count(is_gray); }
};

/// The independent random streams of a repeat.
enum class RandomStream { training, test, rotation, fit, shuffle, sampling };

/// Stores both sets in single precision, which is exact, and converts them on each request.
class Patches {
public:
  Patches(const Images& images, const Options& options, Index side, Index repeat_index);

  /// Throws InvalidInput if `side` is too large for the images, the sample count or memory.
  static void check_patch_size(const Images& images, const Options& options, Index side);

  Index get_channel_count() const { return channel_count_; }
  Index get_dimension_count() const { return side_ * side_ * get_channel_count(); }
  /// The seed is the same in gray and in color, which therefore share their patch positions.
  std::int64_t get_seed(RandomStream stream) const;

  /// These return the training or test set, centered by the training mean.
  RealMatrix extract_pixels(RandomStream set) const;
  RealMatrix extract_dc(RandomStream set) const;
  RealMatrix extract_ac(RandomStream set) const;
  /// Maps AC coefficients back to pixels.
  RealMatrix convert_to_pixels(const RealMatrix& ac) const;

private:
  RealMatrix extract_patches(RandomStream set) const;
  /// Applies rows [first, first + count) of the DC split to `set`.
  RealMatrix apply_split_rows(RandomStream set, Index first, Index count) const;

  const Options& options_;
  Index channel_count_;
  Index side_;
  Index repeat_index_;
  /// The training set, then the test set.
  std::vector<nisica::Matrix<float>> patch_sets_;
  nisica::Vector<double> mean_;
};

} // namespace redundancy
