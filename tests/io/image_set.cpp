#include "fixtures.hpp"

#include <nisica/io/image_set.hpp>

#include <support/checks.hpp>
#include <support/files.hpp>

using namespace nisica;
namespace fs = std::filesystem;

namespace {

std::string make_noise_ppm(Index rows, Index cols, std::int64_t seed) {
  std::string bytes = "P6 " + std::to_string(cols) + ' ' + std::to_string(rows) + " 255\n";
  Random random(seed);
  for (Index i = 0; i < 3 * rows * cols; ++i) bytes += static_cast<char>(random.bits());
  return bytes;
}

} // namespace

TEST_CASE("ImageSet draws the same patches as the in-memory path, with any cache and threads") {
  const support::TemporaryDirectory directory;
  for (Index i = 0; i < 9; ++i)
    directory.write_file(std::to_string(i) + ".ppm", make_noise_ppm(30 + i, 50 - 2 * i, i));
  const std::vector<fs::path> paths = {directory.path(),
                                       support::get_fixture_path("16_bit_srgb_chunk.png")};
  const std::vector<PatchOptions> draws = {{.height = 5, .count = 1001, .seed = 1},
                                           {.height = 2, .width = 3, .count = 4, .seed = 2}};
  for (const bool gray : {false, true}) {
    const PreprocessOptions preprocessing{.gray = gray, .seed = 7};
    const std::vector<Image> images = preprocess(read_images(paths), preprocessing);
    for (const Index cache_bytes : {0, 50'000, 1'000'000}) {
      for (const int threads : {1, 3}) {
        const ImageSet image_set(paths, {.cache_bytes = cache_bytes}, threads);
        const auto actual = image_set.sample_patches(preprocessing, draws, threads);
        for (std::size_t i = 0; i < draws.size(); ++i)
          CHECK(actual[i] == sample_patches(images, draws[i]));
        CHECK(image_set.get_patch_counts(draws[0]).back() == PatchCount{2, true});
      }
    }
  }
}

TEST_CASE("ImageSet reports each image's shape, color and encoding") {
  const support::TemporaryDirectory directory;
  const fs::path gray = directory.write_file("gray.ppm", "P3 2 1 255 1 1 1 2 2 2");
  const fs::path tagged = support::get_fixture_path("16_bit_srgb_chunk.png");
  const fs::path untagged = support::get_fixture_path("16_bit.png");
  CHECK(ImageSet({gray, tagged, untagged}).get_images() ==
        std::vector<ImageInfo>{{gray, 1, 2, 3, false, Encoding::srgb, false},
                               {tagged, 18, 5, 3, true, Encoding::srgb, true},
                               {untagged, 18, 5, 3, true, Encoding::linear, false}});
}

TEST_CASE("ImageSet throws for a solid color, and for a file that changes") {
  const support::TemporaryDirectory directory;
  CHECK_THROWS_INVALID_INPUT(ImageSet({directory.write_file("red.ppm", "P3 2 1 9 9 0 0 9 0 0")}),
                             "red.ppm is a solid color");
  const fs::path path = directory.write_file("noise.ppm", make_noise_ppm(20, 20, 0));
  const ImageSet image_set({path}, {.cache_bytes = 0});
  CHECK_THROWS_INVALID_INPUT(image_set.sample_patches({}, {{.height = 21}}), "too small");
  directory.write_file("noise.ppm", make_noise_ppm(10, 20, 0));
  CHECK_THROWS_INVALID_INPUT(image_set.sample_patches({}, {{.height = 4}}), "must not change");
}

TEST_CASE("ImageSet retains only the images that fit in cache_bytes") {
  // An image that is not retained must be read again, which fails once its file is removed.
  const Index image_bytes = Index{20} * 20 * 3 * Index{sizeof(float)};
  for (const Index image_count : {3, 30}) {
    const support::TemporaryDirectory directory;
    for (Index i = 0; i < image_count; ++i)
      directory.write_file(std::to_string(i) + ".ppm", make_noise_ppm(20, 20, i));
    const ImageSet image_set({directory.path()}, {.cache_bytes = 3 * image_bytes - 1});
    Index retained_count = 0;
    for (const ImageInfo& image : image_set.get_images()) {
      fs::rename(image.path, directory / "renamed");
      try {
        image_set.sample_patches({}, {{.count = 1}}, 1);
        ++retained_count;
      } catch (const InvalidInput& error) {
        CHECK(std::string(error.what()).ends_with("No such file or directory"));
      }
      fs::rename(directory / "renamed", image.path);
    }
    CHECK(retained_count == 2);
  }
}
