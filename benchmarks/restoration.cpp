// The PSNR and the time of denoise and inpaint, with the priors that density_study saves.
#include <nisica/image.hpp>
#include <nisica/io/density.hpp>
#include <nisica/io/image_files.hpp>
#include <nisica/restoration.hpp>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

namespace {

using nisica::Image;
using nisica::Index;

/// The priors' unit is 256 codes.
constexpr double code_step = 1.0 / 256;

/// Prints the mean PSNR of `restore(image, random)`, and its mean time.
template <class Restore>
void print_restoration_row(const std::string& name, const std::vector<Image>& images,
                           const Restore& restore) {
  nisica::Random random(0);
  double psnr_sum = 0;
  const auto start_time = std::chrono::steady_clock::now();
  for (const Image& image : images)
    psnr_sum += nisica::compute_psnr(restore(image, random), image, 255 * code_step);
  const std::chrono::duration<double> duration = std::chrono::steady_clock::now() - start_time;
  const auto count = static_cast<double>(images.size());
  std::printf("| %s | %.2f | %.2f |\n", name.c_str(), psnr_sum / count, duration.count() / count);
  std::fflush(stdout);
}

template <nisica::PatchPrior P>
void print_restoration_rows(const std::string& name, const P& prior,
                            const std::vector<Image>& images,
                            const nisica::RestorationOptions& options,
                            const std::vector<int>& noise_levels) {
  for (const int codes : noise_levels) {
    const auto restore = [&](Image image, nisica::Random& random) {
      for (Index i = 0; i < image.size(); ++i)
        image.data()[i] += static_cast<float>(codes * code_step * random.normal());
      return nisica::denoise(image, prior, codes * code_step, options);
    };
    print_restoration_row(name + ", noise of " + std::to_string(codes), images, restore);
  }
}

} // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("Usage: bench_restoration DENSITY_STUDY_OUTPUT DIRECTORY_OF_8_BIT_IMAGES\n", stderr);
    return 2;
  }
  using Mixture = nisica::Mixture<nisica::MultivariateStudentT>;
  const std::filesystem::path directory = argv[1];
  const auto mixture = nisica::load_density<Mixture>(directory / "mixture_200.npy");
  const auto symmetrized =
      nisica::load_density<nisica::Symmetrized<Mixture>>(directory / "symmetrized.npy");
  std::vector<Image> images;
  for (nisica::RawImage& raw : nisica::read_images({argv[2]}))
    images.emplace_back(nisica::to_gray(std::move(raw.pixels)).plane(0) * float{code_step});

  std::puts("| Task | PSNR in dB | Seconds per image |\n|---|---|---|");
  print_restoration_rows("200 components", mixture, images, {}, {15, 25, 50});
  print_restoration_rows("Symmetrized", symmetrized, images, {.stride = 2, .beam_width = 4}, {25});
  print_restoration_row("200 components, half of the pixels missing", images,
                        [&](const Image& image, nisica::Random& random) {
                          Image mask(image.rows(), image.cols());
                          for (Index i = 0; i < mask.size(); ++i)
                            mask.data()[i] = static_cast<float>(random.below(2));
                          return nisica::inpaint(image, mask, mixture);
                        });
  return 0;
}
