// Learns a prior from a directory of photographs, and removes the noise of another photograph.
// listing
#include <nisica/image.hpp>
#include <nisica/io/image_files.hpp> // link nisica::image_files
#include <nisica/restoration.hpp>

int main(int argc, char** argv) { // TRAINING_DIRECTORY NOISY_IMAGE RESULT.png
  using namespace nisica;
  if (argc != 4) return 2;
  const auto images = preprocess(read_images({argv[1]}), {.gray = true, .logarithm = false});
  const auto patches = center_patches(sample_patches<float>(images, {.count = 200'000}));
  const auto prior =
      Mixture<MultivariateStudentT>::fit(patches, {.component_count = 30, .max_iterations = 20});

  const Image noisy = preprocess(read_images({argv[2]}), {.logarithm = false}).front();
  write_png(argv[3], invert_preprocess(denoise(noisy, prior), {.logarithm = false}));
  return 0;
}
// end
