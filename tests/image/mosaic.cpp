#include <nisica/image/mosaic.hpp>

#include <support/checks.hpp>

using namespace nisica;

TEST_CASE("a mosaic scales each patch separately, or all together") {
  const Matrix<double> patches{{1, -4, 0}, {-0.5, 2, 0}};
  const Image separate = make_mosaic(patches, {.height = 1, .width = 2, .column_count = 2});
  const Matrix<float> expected_separate{
      {1, 0.25, 1, 0, 0.75}, {1, 1, 1, 1, 1}, {0.5, 0.5, 1, 1, 1}};
  CHECK(separate.channels() == 1);
  CHECK(support::compute_max_abs_difference(separate.plane(0), expected_separate) == 0);

  const Image common =
      make_mosaic(patches, {.height = 2, .width = 1, .column_count = 3, .common_scale = true});
  const Matrix<float> expected_common{{0.625, 1, 0, 1, 0.5}, {0.4375, 1, 0.75, 1, 0.5}};
  CHECK(support::compute_max_abs_difference(common.plane(0), expected_common) == 0);
}

TEST_CASE("the patches of a mosaic group are adjacent and scaled together") {
  const Image actual = make_mosaic(Eigen::RowVector4f(-2, 1, -8, 0),
                                   {.height = 1, .column_count = 2, .group_size = 2});
  const Matrix<float> expected{{0, 1, 0.75, 1, 1, 1, 0, 1, 0.5}};
  CHECK(support::compute_max_abs_difference(actual.plane(0), expected) == 0);
}

TEST_CASE("a mosaic is square by default, and shows multichannel patches as RGB") {
  const Image square = make_mosaic(Matrix<double>::Ones(64, 63), {.height = 8});
  CHECK((square.rows() == 71 && square.cols() == 71));
  const auto get_color = [](const Vector<double>& pixel) {
    const Image image = make_mosaic(pixel, {.height = 1});
    return Eigen::Vector3f(image(0, 0, 0), image(0, 0, 1), image(0, 0, 2));
  };
  CHECK(get_color(Eigen::Vector3d(1, 0, -1)) == Eigen::Vector3f(1, 0.5, 0));
  CHECK(get_color(Vector<double>::LinSpaced(5, 1, -1)) == Eigen::Vector3f(0, 0.5, 1));
}

TEST_CASE("a magnified mosaic repeats each pixel in a square") {
  const Matrix<double> patches = Vector<double>::LinSpaced(90, -1, 2).reshaped(18, 5);
  const Image original = make_mosaic(patches, {.height = 2, .width = 3});
  const Image actual = make_mosaic(patches, {.height = 2, .width = 3, .magnification = 3});
  REQUIRE((actual.rows() == 3 * original.rows() && actual.cols() == 3 * original.cols() &&
           actual.channels() == 3));
  for (Index channel = 0; channel < 3; ++channel) {
    for (Index row = 0; row < original.rows(); ++row) {
      for (Index col = 0; col < original.cols(); ++col) {
        CHECK(actual.plane(channel)
                  .block(3 * row, 3 * col, 3, 3)
                  .isConstant(original(row, col, channel), 0));
      }
    }
  }
}

TEST_CASE("invalid mosaic arguments throw") {
  Matrix<double> patches = Matrix<double>::Ones(4, 3);
  CHECK_THROWS_INVALID_INPUT(make_mosaic(patches, {}), "height x width = 0 x 0");
  CHECK_THROWS_INVALID_INPUT(make_mosaic(patches.transpose(), {.height = 2}), "rows() = 3");
  CHECK_THROWS_INVALID_INPUT(make_mosaic(patches, {.height = 2, .group_size = 2}), "group_size");
  CHECK_THROWS_INVALID_INPUT(make_mosaic(patches, {.height = 2, .column_count = -1}),
                             "column_count");
  CHECK_THROWS_INVALID_INPUT(make_mosaic(patches, {.height = 2, .magnification = 0}),
                             "magnification = 0");
  CHECK_THROWS_INVALID_INPUT(make_mosaic(patches, {.height = 2, .magnification = 100'000}),
                             "limit");
  CHECK_THROWS_INVALID_INPUT(make_mosaic(patches.leftCols(0), {.height = 2}), "empty");
  patches(1, 2) = std::numeric_limits<double>::quiet_NaN();
  CHECK_THROWS_INVALID_INPUT(make_mosaic(patches, {.height = 2}), "finite");
}
