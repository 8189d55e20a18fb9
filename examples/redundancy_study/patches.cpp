#include "patches.hpp"

#include <nisica/core.hpp>
#include <nisica/image.hpp>
#include <nisica/transform.hpp>

#include <string>

namespace redundancy {

Patches::Patches(const Images& images, const Options& options, Index side, Index repeat_index)
    : options_(options), channel_count_(images.get_channel_count()), side_(side),
      repeat_index_(repeat_index), patch_sets_(images.files.sample_patches(
                                       images.is_gray, {{.height = side,
                                                         .count = options.training_sample_count,
                                                         .seed = get_seed(RandomStream::training)},
                                                        {.height = side,
                                                         .count = options.test_sample_count,
                                                         .seed = get_seed(RandomStream::test)}})),
      mean_(extract_patches(RandomStream::training).rowwise().mean()) {}

void Patches::check_patch_size(const Images& images, const Options& options, Index side) {
  constexpr Index max_value_count = Index{1} << 27; // 1 GiB of doubles
  images.files.check_patch_size(side);
  const Index dimension_count = side * side * images.get_channel_count();
  const std::string description = "patches of side " + std::to_string(side) + " have " +
                                  std::to_string(dimension_count) + " values, ";
  if (dimension_count * std::max(options.training_sample_count, options.test_sample_count) >
      max_value_count)
    throw nisica::InvalidInput(
        description + "and one set must be at most 1 GiB; lower --patch, or --train and --test");
  if (options.training_sample_count < 10 * dimension_count)
    throw nisica::InvalidInput(description + "so --train must be at least " +
                               std::to_string(10 * dimension_count));
}

std::int64_t Patches::get_seed(RandomStream stream) const {
  nisica::Random random(options_.seed, 16 * repeat_index_ + static_cast<Index>(stream));
  return static_cast<std::int64_t>(random.bits() >> 1);
}

RealMatrix Patches::extract_pixels(RandomStream set) const {
  RealMatrix x = extract_patches(set);
  x.colwise() -= mean_;
  return x;
}

RealMatrix Patches::extract_dc(RandomStream set) const {
  return apply_split_rows(set, 0, get_channel_count());
}

RealMatrix Patches::extract_ac(RandomStream set) const {
  return apply_split_rows(set, get_channel_count(), get_dimension_count() - get_channel_count());
}

RealMatrix Patches::convert_to_pixels(const RealMatrix& ac) const {
  return nisica::ac_basis(side_ * side_, get_channel_count()).inverse(ac, options_.thread_count);
}

RealMatrix Patches::extract_patches(RandomStream set) const {
  return patch_sets_[set == RandomStream::training ? 0 : 1].cast<double>();
}

RealMatrix Patches::apply_split_rows(RandomStream set, Index first, Index count) const {
  const RealMatrix rows =
      nisica::dc_split(side_ * side_, get_channel_count()).unmixing().middleRows(first, count);
  return LinearMap(rows, rows.transpose(), mean_)
      .forward(extract_patches(set), options_.thread_count);
}

} // namespace redundancy
