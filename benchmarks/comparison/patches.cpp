// Saves the AC components of 40,000 patches, as a data set for the comparison.
#include <nisica/image/patches.hpp>
#include <nisica/image/preprocess.hpp>
#include <nisica/io/image_files.hpp>
#include <nisica/io/npy.hpp>
#include <nisica/transform/dc_split.hpp>

#include <iostream>
#include <string>

using namespace nisica;

int main(int argc, char** argv) try {
  if (argc != 6)
    throw InvalidInput("usage: comparison_patches IMAGES OUT.npy SIZE gray|color srgb|linear");
  const PreprocessOptions options{.gray = argv[4] == std::string("gray"),
                                  .encoding = argv[5] == std::string("linear") ? Encoding::linear
                                                                               : Encoding::srgb};
  const std::vector<Image> images = preprocess(read_images({argv[1]}), options);
  const Index patch_size = std::stoi(argv[3]);
  save_npy(argv[2], ac_basis(patch_size * patch_size, images[0].channels())
                        .forward(PatchSource(images, {.height = patch_size})));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
