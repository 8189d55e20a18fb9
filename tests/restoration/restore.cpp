#include <nisica/image/psnr.hpp>
#include <nisica/restoration.hpp>

#include <support/checks.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

using namespace nisica;

namespace {

/// Overlapping disks of random colors, with a faint texture.
Image draw_disks(Index rows, Index cols, Index channels, std::int64_t seed) {
  Random random(seed);
  Image image(rows, cols, channels);
  std::fill_n(image.data(), image.size(), 0.5F);
  for (Index disk = 0; disk < rows * cols / 150; ++disk) {
    const Index row = random.below(rows);
    const Index col = random.below(cols);
    const Index radius = 5 + random.below(12);
    const double gray = random.uniform();
    for (Index channel = 0; channel < channels; ++channel) {
      const auto value = static_cast<float>(0.8 * gray + 0.2 * random.uniform());
      for (Index i = 0; i < rows * cols; ++i) {
        const Index dy = i / cols - row;
        const Index dx = i % cols - col;
        if (dx * dx + dy * dy < radius * radius) image(i / cols, i % cols, channel) = value;
      }
    }
  }
  for (Index i = 0; i < image.size(); ++i)
    image.data()[i] += static_cast<float>(0.01 * random.normal());
  return image;
}

Image add_image_noise(Image image, double deviation) {
  Random random(9);
  for (Index i = 0; i < image.size(); ++i)
    image.data()[i] += static_cast<float>(deviation * random.normal());
  return image;
}

using DiskPrior = Mixture<MultivariateStudentT>;

DiskPrior fit_disk_prior(Index channels, Index height, Index width, bool is_centered) {
  const Matrix<float> x = sample_patches<float>(
      {draw_disks(128, 128, channels, 1)}, {.height = height, .width = width, .count = 10'000});
  return DiskPrior::fit(is_centered ? center_patches(x) : x,
                        {.component_count = 14, .max_iterations = 10, .start_count = 1});
}

const DiskPrior& get_disk_prior() {
  static const DiskPrior prior = fit_disk_prior(1, 5, 5, true);
  return prior;
}

/// A user's prior, under which every patch is constant.
struct ConstantPatchPrior {
  static Index dimensions() { return 15; }
  static auto make_denoiser(const Matrix<double>& /*noise_covariance*/) {
    return [](const Matrix<float>& x, double /*deviation*/) { return Matrix<float>(0 * x); };
  }
};

} // namespace

TEST_CASE("denoise raises the PSNR with each format of prior") {
  const auto compute_gain = [](Index channels, const auto& prior,
                               const RestorationOptions& options) {
    const Image clean = draw_disks(45, 70, channels, 2);
    const Image noisy = add_image_noise(clean, 0.1);
    return compute_psnr(denoise(noisy, prior, 0.1, options), clean) - compute_psnr(noisy, clean);
  };
  CHECK(compute_gain(1, get_disk_prior(), {}) > 6);
  CHECK(compute_gain(1, Symmetrized(get_disk_prior(), 5), {.stride = 1}) > 6);
  CHECK(compute_gain(1, fit_disk_prior(1, 4, 6, false), {.height = 4, .width = 6}) > 6);
  // The channels are correlated, so both priors gain more from three than from one.
  CHECK(compute_gain(3, get_disk_prior(), {}) > compute_gain(1, get_disk_prior(), {}) + 1);
  CHECK(compute_gain(3, fit_disk_prior(3, 3, 3, true), {}) > 6);
}

TEST_CASE("denoise commutes with an offset, and gives the same bits on any thread count") {
  const Image noisy = add_image_noise(draw_disks(40, 33, 1, 3), 0.1);
  const Image expected = denoise(noisy, get_disk_prior(), 0.1, {.threads = 1});
  CHECK(std::isinf(compute_psnr(denoise(noisy, get_disk_prior(), 0.1, {.threads = 3}), expected)));
  const Image shifted = denoise(Image(noisy.plane(0).array() + 2), get_disk_prior(), 0.1);
  CHECK(compute_psnr(Image(shifted.plane(0).array() - 2), expected) > 70);
  CHECK(compute_psnr(denoise(noisy, get_disk_prior()), expected) > 35);
  CHECK(std::isinf(compute_psnr(denoise(noisy, get_disk_prior(), 0), noisy)));
}

TEST_CASE("a user's prior denoises a constant image") {
  const Image clean(Matrix<float>::Constant(60, 60, 0.5F));
  CHECK(compute_psnr(denoise(add_image_noise(clean, 0.1), ConstantPatchPrior{}), clean) > 35);
}

TEST_CASE("estimate_noise_deviation ignores edges, padding and saturation") {
  for (const double deviation : {0.02, 0.1, 0.3}) {
    Image noisy = add_image_noise(draw_disks(150, 200, 1, 4), deviation);
    const double expected = std::hypot(deviation, 0.01);
    CHECK(std::abs(estimate_noise_deviation(noisy) / expected - 1) < 0.06);
    noisy.plane(0).topRows(40).setConstant(0.5F);
    noisy.plane(0).bottomRows(30).array() += 100;
    noisy.plane(0) = noisy.plane(0).cwiseMin(50);
    CHECK(std::abs(estimate_noise_deviation(noisy) / expected - 1) < 0.12);
  }
  // Black padding, spread over one code as by `preprocess`.
  Image padded = add_image_noise(draw_disks(150, 200, 1, 4), 0.05);
  Random random(0);
  const float black = padded.plane(0).minCoeff();
  for (Index i = 0; i < 40 * padded.cols(); ++i)
    padded.data()[i] = black + static_cast<float>(random.uniform() / 256);
  CHECK(std::abs(estimate_noise_deviation(padded) / 0.051 - 1) < 0.06);
  CHECK(estimate_noise_deviation(Image(Matrix<float>::Ones(9, 9))) == 0);
  CHECK_THROWS_INVALID_INPUT(estimate_noise_deviation(Image(Matrix<float>::Ones(7, 9))), "8 x 8");
}

TEST_CASE("inpaint keeps the known values, and beats interpolation on the others") {
  for (const Index mask_channels : {1, 3}) {
    const Image clean = draw_disks(40, 50, 3, 5);
    Image damaged = clean;
    Image mask(40, 50, mask_channels);
    Random random(6);
    for (Index i = 0; i < mask.size(); ++i) mask.data()[i] = random.uniform() < 0.4 ? 1 : 0;
    for (Index i = 0; i < clean.size(); ++i) {
      if (mask.data()[i % mask.size()] != 0) damaged.data()[i] = NAN;
    }
    const Image result = inpaint(damaged, mask, get_disk_prior());
    Index changed_count = 0;
    for (Index i = 0; i < clean.size(); ++i)
      changed_count += static_cast<Index>(result.data()[i] != clean.data()[i]);
    CHECK(changed_count == std::count_if(damaged.data(), damaged.data() + damaged.size(),
                                         [](float value) { return std::isnan(value); }));
    CHECK(compute_psnr(result, clean) >
          compute_psnr(inpaint(damaged, mask, ConstantPatchPrior{}), clean) + 2);
  }
}

TEST_CASE("denoise and inpaint name the cause of invalid input") {
  const DiskPrior& prior = get_disk_prior();
  const Image image = draw_disks(20, 20, 1, 7);
  const Image ones(Matrix<float>::Ones(20, 20));
  CHECK_THROWS_INVALID_INPUT(denoise(Image(255 * image.plane(0)), prior, 25), "units of the prior");
  CHECK_THROWS_INVALID_INPUT(denoise(Image(image.plane(0) / 255), prior, 1e-4),
                             "units of the prior");
  CHECK_THROWS_INVALID_INPUT(denoise(Image(image.plane(0).topRows(4)), prior, 0.1), "4 x 20");
  CHECK_THROWS_INVALID_INPUT(denoise(Image(NAN * image.plane(0)), prior), "finite");
  CHECK_THROWS_INVALID_INPUT(denoise(image, prior, -1), "noise_deviation = -1");
  CHECK_THROWS_INVALID_INPUT(denoise(image, prior, 0.1, {.height = 4}), "prior.dimensions() = 24");
  CHECK_THROWS_INVALID_INPUT(denoise(image, prior, 0.1, {.stride = 6}), "stride = 6");
  // 48 values are a centered gray 7 x 7 patch, or a whole color 4 x 4 one.
  const MultivariateGaussian ambiguous(Vector<double>::Zero(48), Matrix<double>::Identity(48, 48));
  CHECK_THROWS_INVALID_INPUT(denoise(draw_disks(20, 20, 3, 7), ambiguous, 0.1), "one size");
  CHECK_THROWS_INVALID_INPUT(inpaint(image, ones, prior), "mask must be zero at some pixel");
  CHECK_THROWS_INVALID_INPUT(inpaint(image, Image(ones.plane(0).topRows(4)), prior),
                             "must be 20 x 20");
}
