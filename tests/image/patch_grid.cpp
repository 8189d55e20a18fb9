#include <nisica/image/patch_grid.hpp>
#include <nisica/image/preprocess.hpp>
#include <nisica/image/psnr.hpp>

#include <support/checks.hpp>

#include <cmath>

using namespace nisica;
using support::compute_max_abs_difference;

namespace {

Image draw_code_image(Index rows, Index cols, Index channels, Random& random) {
  Image image(rows, cols, channels);
  for (Index i = 0; i < image.size(); ++i) image.data()[i] = static_cast<float>(random.below(256));
  return image;
}

} // namespace

TEST_CASE("a grid's patches are those of the image, and reassemble it") {
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    GridOptions options{.height = 1 + random.below(9), .width = 1 + random.below(9)};
    options.stride = 1 + random.below(std::min(options.height, options.width));
    const Image image =
        draw_code_image(options.height + random.below(12), options.width + random.below(12),
                        1 + random.below(3), random);
    const PatchGrid<float> grid(image, options);
    Matrix<float> patches(grid.rows(), grid.cols());
    grid.read(0, patches);
    const Index sample = random.below(grid.cols());
    const auto [image_index, row, col] = grid.position(sample);
    CHECK(patches(grid.rows() - 1, sample) ==
          image(row + options.height - 1, col + options.width - 1, image.channels() - 1));
    CHECK(std::isinf(compute_psnr(grid.assemble(patches), image)));
    CHECK(std::isinf(compute_psnr(grid.assemble(grid), image)));
  }
  const Image image = draw_code_image(9, 7, 1, random);
  CHECK_THROWS_INVALID_INPUT(PatchGrid(image), "9 x 7");
  CHECK_THROWS_INVALID_INPUT(PatchGrid(image, {.height = 3, .stride = 4}), "stride = 4");
  CHECK_THROWS_INVALID_INPUT(PatchGrid(image, {.height = 7}).assemble(Matrix<double>(49, 2)),
                             "49 x 3");
}

TEST_CASE("assemble averages the patches that cover a pixel") {
  const Image image(Matrix<float>::Zero(1, 3));
  const Matrix<double> patches{{1, 4}, {2, 8}};
  CHECK(compute_max_abs_difference(
            PatchGrid(image, {.height = 1, .width = 2}).assemble(patches).plane(0),
            Matrix<double>{{1, 3, 8}}) == 0);
}

TEST_CASE("response maps are correlations with the filters") {
  Random random(2);
  const Image image = draw_code_image(6, 9, 1, random);
  const auto get_block = [&](Index row, Index col) { return image.plane(0).block(row, col, 5, 8); };
  const Image whole =
      compute_response_maps(image, LinearMap<>(2 * Matrix<double>::Identity(4, 4)), {.height = 2});
  CHECK(compute_max_abs_difference(whole.plane(1), 2 * get_block(0, 1)) == 0);
  const Image centered =
      compute_response_maps(image, LinearMap<>(Matrix<double>::Identity(3, 3)), {.height = 2});
  const Image::Plane sums = get_block(0, 0) + get_block(0, 1) + get_block(1, 0) + get_block(1, 1);
  CHECK(compute_max_abs_difference(centered.plane(2), get_block(1, 0) - sums / 4) == 0);
  CHECK_THROWS_INVALID_INPUT(
      compute_response_maps(image, LinearMap<>(Matrix<double>::Identity(5, 5)), {.height = 2}),
      "model.inputs() = 5");
}

TEST_CASE("compute_psnr follows its definition") {
  const Image zeros(Matrix<float>::Zero(2, 2));
  CHECK(std::abs(compute_psnr(Image(Matrix<float>{{1, 0}, {0, 0}}), zeros, 5) - 20) < 1e-12);
  CHECK_THROWS_INVALID_INPUT(compute_psnr(Image(Matrix<float>::Zero(4, 1)), zeros), "2 x 2 x 1");
  CHECK_THROWS_INVALID_INPUT(compute_psnr(Image(NAN * zeros.plane(0)), zeros), "finite");
}

TEST_CASE("invert_preprocess returns the codes") {
  Random random(3);
  const Image codes = draw_code_image(20, 30, 3, random);
  for (const PreprocessOptions options : {PreprocessOptions{},
                                          {.encoding = Encoding::linear, .pedestal = 0.3},
                                          {.logarithm = false}}) {
    const Image actual = invert_preprocess(preprocess({{codes, 255}}, options)[0], options);
    Index error_count = 0; // rounding can move a value across the edge of its bin
    for (Index i = 0; i < codes.size(); ++i)
      error_count += std::lround(std::abs(255 * actual.data()[i] - codes.data()[i]));
    CHECK(error_count <= 1);
  }
  const Image linear(codes.plane(0));
  CHECK(compute_psnr(invert_preprocess(preprocess({{linear, 0}})[0], {}, 0), linear, 255) > 100);
}

TEST_CASE("without the logarithm, gray is the rounded Rec. 601 luma") {
  Random random(4);
  const Image codes = draw_code_image(5, 5, 3, random);
  const Image gray = preprocess({{codes, 255}}, {.gray = true, .logarithm = false})[0];
  const Image::Plane luma =
      0.299F * codes.plane(0) + 0.587F * codes.plane(1) + 0.114F * codes.plane(2);
  CHECK(compute_max_abs_difference((256 * gray.plane(0)).array().floor(), luma.array().round()) ==
        0);
}
