#include <nisica/image/preprocess.hpp>

#include <support/checks.hpp>

using namespace nisica;

namespace {

RawImage make_solid_image(Index rows, Index cols, std::vector<float> channel_values,
                          std::uint64_t largest_code) {
  Image image(rows, cols, std::ssize(channel_values));
  for (Index c = 0; c < image.channels(); ++c) image.plane(c).setConstant(channel_values[c]);
  return {image, largest_code};
}

/// Returns a 1 x 2 image with the values `code` and 0.
RawImage make_two_pixel_image(float code, std::uint64_t largest_code) {
  return {Image(Eigen::RowVector2f(code, 0)), largest_code};
}

} // namespace

TEST_CASE("dequantization distributes a code uniformly over its bin") {
  Random random(1);
  const Image image = dequantize(make_solid_image(301, 301, {7}, 255), random);
  const Eigen::ArrayXXd u = 256 * image.plane(0).array().cast<double>() - 7;
  CHECK((u >= 0 && u <= 1).all());
  CHECK(u.mean() == doctest::Approx(0.5).epsilon(0.003));
  CHECK(12 * (u - 0.5).square().mean() == doctest::Approx(1).epsilon(0.01));
  CHECK(std::abs(12 * ((u.leftCols(300) - 0.5) * (u.rightCols(300) - 0.5)).mean()) < 0.015);
  CHECK(dequantize(make_solid_image(2, 2, {0.3F}, 0), random)(1, 1) == 0.3F);
  CHECK_THROWS_INVALID_INPUT(dequantize(make_solid_image(2, 2, {256}, 255), random),
                             "largest_code]");
}

TEST_CASE("the sRGB curve has its published values") {
  const Image linear = srgb_to_linear(Image(Eigen::RowVector<double, 5>(0, 0.02, 0.2, 0.5, 1)));
  const Eigen::RowVector<double, 5> expected(0, 0.001547988, 0.033104767, 0.214041140, 1);
  CHECK(support::compute_max_abs_difference(linear.plane(0), expected) < 5e-7);
  CHECK_THROWS_INVALID_INPUT(srgb_to_linear(make_solid_image(2, 2, {1.5F}, 0).pixels),
                             "use Encoding::linear");
}

TEST_CASE("gray is the mean of the linear channels, and the pedestal is a fraction of the mean") {
  std::vector<RawImage> raw = {make_solid_image(3, 7, {0.2F, 0.5F, 1}, 0)};
  std::swap(raw[0].pixels(0, 0, 0),
            raw[0].pixels(0, 0, 1)); // not a solid color, with the same mean
  const double mean = (0.033104767 + 0.214041140 + 1) / 3;
  const Image gray = preprocess(raw, {.gray = true, .encoding = Encoding::srgb})[0];
  CHECK(gray.channels() == 1);
  CHECK(gray(2, 6) == doctest::Approx(std::log(1.01 * mean)));
  const Image color = preprocess(raw, {.pedestal = 0.5})[0];
  CHECK(color(2, 6, 0) == doctest::Approx(std::log(0.2 + 0.5 * 1.7 / 3)));
}

TEST_CASE("only 8-bit images are sRGB if they have no tag") {
  const auto compute_intensity = [](float code, std::uint64_t largest_code, Encoding encoding) {
    return std::exp(preprocess({make_two_pixel_image(code, largest_code)},
                               {.encoding = encoding, .pedestal = 0})[0](0, 0));
  };
  CHECK(std::abs(compute_intensity(128, 255, Encoding::automatic) - 0.216) < 0.003);
  CHECK(std::abs(compute_intensity(128, 255, Encoding::linear) - 0.502) < 0.003);
  CHECK(std::abs(compute_intensity(32768, 65535, Encoding::automatic) - 0.5) < 1e-4);
  CHECK(std::abs(compute_intensity(32768, 65535, Encoding::srgb) - 0.214) < 1e-4);
  CHECK_THROWS_INVALID_INPUT(compute_intensity(128, 0xffffffff, Encoding::srgb), "at most 65535");
}

TEST_CASE("the encoding option overrides the tag, which overrides the bit depth") {
  using enum Encoding;
  CHECK(resolve_encoding({.largest_code = 65535, .tagged_encoding = srgb}) == srgb);
  CHECK(resolve_encoding({.largest_code = 255, .tagged_encoding = linear}) == linear);
  CHECK(resolve_encoding({.largest_code = 255, .tagged_encoding = srgb}, linear) == linear);
}

TEST_CASE("a solid-color image throws, in color and in gray") {
  RawImage red = make_solid_image(9, 5, {255, 0, 0}, 255);
  red.pixels.name = "red.png";
  for (const bool gray : {false, true})
    CHECK_THROWS_INVALID_INPUT(preprocess({red}, {.gray = gray}), "red.png is a solid color");
  red.pixels(8, 4, 2) = 1;
  CHECK(preprocess({red}).size() == 1);
}

TEST_CASE("each image has independent noise, which does not depend on the thread count") {
  RawImage image = make_solid_image(9, 5, {0, 0, 0}, 255);
  image.pixels(0, 0) = 1;
  const std::vector<RawImage> raw(3, image);
  const std::vector<Image> serial = preprocess(raw, {.pedestal = 0, .seed = 4}, 1);
  const std::vector<Image> parallel = preprocess(raw, {.pedestal = 0, .seed = 4}, 3);
  CHECK(serial[2].plane(2).allFinite());
  CHECK(serial[2].plane(2) == parallel[2].plane(2));
  CHECK(serial[1].plane(2) != serial[2].plane(2));
}

TEST_CASE("an intensity without a logarithm throws an error that gives its position") {
  RawImage raw = make_solid_image(40, 50, {1, 1}, 0);
  raw.pixels.name = "leaf.npy";
  raw.pixels(2, 3, 1) = 0;
  CHECK_THROWS_INVALID_INPUT(preprocess({raw}, {.pedestal = 0}),
                             "0 at row 2, column 3, channel 1 (zero-based) of leaf.npy");
  raw.pixels(2, 3, 1) = -0.005F;
  CHECK(preprocess({raw})[0].plane(1).allFinite());
  raw.pixels(2, 3, 1) = -0.02F;
  CHECK_THROWS_INVALID_INPUT(preprocess({raw}), "pedestal");
  raw.pixels(2, 3, 1) = std::numeric_limits<float>::quiet_NaN();
  CHECK_THROWS_INVALID_INPUT(preprocess({raw}), "nan at row 2");
  CHECK_THROWS_INVALID_INPUT(log_intensity(make_solid_image(2, 2, {0}, 0).pixels),
                             "mean intensity 0");
  CHECK_THROWS_INVALID_INPUT(preprocess({make_two_pixel_image(1, 0)}, {.pedestal = -1}),
                             "pedestal = -1");
  CHECK_THROWS_INVALID_INPUT(preprocess({RawImage{}}, {.gray = true}), "empty");
  CHECK_THROWS_INVALID_INPUT(Image(Index{1} << 40, Index{1} << 40), "exceed the limit");
}
