#include <nisica/image/patches.hpp>
#include <nisica/image/preprocess.hpp>

#include <support/checks.hpp>

#include <optional>

using namespace nisica;

namespace {

/// Returns an image whose values are their own offsets plus `base`.
Image make_offset_image(Index rows, Index cols, Index channels, float base = 0) {
  Image image(rows, cols, channels);
  std::iota(image.data(), image.data() + image.size(), base);
  return image;
}

template <class T>
concept HasDataPointer = requires { std::declval<T>().data(); };

} // namespace

static_assert(SampleSource<PatchSource<float>>);

TEST_CASE_TEMPLATE("a patch has planar row-major layout", T, float, double) {
  const std::vector<Image> images = {make_offset_image(9, 17, 2),
                                     make_offset_image(30, 41, 2, 1000)};
  for (const Index width : {1, 3, 4, 7, 8, 9, 16, 17}) {
    const PatchOptions options{.height = 5, .width = width, .count = 201, .seed = width};
    const PatchSource<T> source(images, options);
    Matrix<T> expected(source.rows(), source.cols());
    for (Index sample = 0; sample < source.cols(); ++sample) {
      const auto [image, row, col] = source.position(sample);
      for (Index i = 0; i < source.rows(); ++i)
        expected(i, sample) = images[image](row + i / width % 5, col + i % width, i / width / 5);
    }
    CHECK(sample_patches<T>(images, options) == expected);

    Matrix<T> padded = Matrix<T>::Constant(source.rows() + 2, 72, -1);
    Matrix<T> expected_padded = padded;
    source.read(60, padded.block(1, 1, source.rows(), 70));
    expected_padded.block(1, 1, source.rows(), 70) = expected.middleCols(60, 70);
    CHECK(padded == expected_padded);
  }
}

TEST_CASE("images supply equal patch counts, at uniform positions common to gray and color") {
  const std::vector<Image> color = {make_offset_image(6, 7, 3), make_offset_image(12, 15, 3),
                                    make_offset_image(8, 6, 3)};
  const std::vector<Image> gray = {to_gray(color[0]), to_gray(color[1]), to_gray(color[2])};
  const PatchOptions options{.height = 4, .count = 36'001, .seed = 3};
  const PatchSource<> source(color, options);
  Eigen::Array3d patch_counts = Eigen::Array3d::Zero();
  Eigen::ArrayXXd counts = Eigen::ArrayXXd::Zero(3, 4);
  for (Index sample = 0; sample < source.cols(); ++sample) {
    const PatchPosition position = source.position(sample);
    patch_counts(position.image) += 1;
    if (position.image == 0) counts(position.row, position.col) += 1;
  }
  CHECK(support::compute_max_abs_difference(patch_counts, Eigen::Array3d(12'001, 12'000, 12'000)) ==
        0);
  CHECK((counts - 1000).square().sum() / 1000 < 31.3); // χ² with 11 degrees of freedom, at 0.1%

  const Matrix<double> x = sample_patches(color, options, 1);
  CHECK(x == sample_patches(color, options, 3));
  const Matrix<double> mean = (x.topRows(16) + x.middleRows(16, 16) + x.bottomRows(16)) / 3;
  CHECK(support::compute_max_abs_difference(sample_patches(gray, options), mean) < 0.01);
  CHECK(sample_patches(color, {.height = 4, .count = 2}).cols() == 2);
}

TEST_CASE("an image that is too small for an equal patch count is sampled at the mean density") {
  const std::vector<Image> images = {make_offset_image(400, 600, 1), make_offset_image(16, 16, 1),
                                     make_offset_image(300, 300, 1), make_offset_image(9, 8, 1)};
  const PatchSource<> source(images, {.height = 8, .count = 40'000});
  // 40,000 patches over 318,981 positions are 0.1254 per position; the small images have 81 and 2.
  const std::vector<PatchCount> expected = {
      {19'994, false}, {11, true}, {19'994, false}, {1, true}};
  CHECK(source.get_patch_counts() == expected);
  std::vector<Index> actual_counts(images.size());
  for (Index sample = 0; sample < source.cols(); ++sample)
    ++actual_counts[source.position(sample).image];
  CHECK(actual_counts == std::vector<Index>{19'994, 11, 19'994, 1});
}

TEST_CASE("patch counts sum to the total, and are equal among images of similar size") {
  Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const bool has_similar_sizes = trial % 2 == 0;
    const Index total_count = 1 + random.below(Index{1} << random.below(41));
    std::vector<Index> position_counts(1 + random.below(12));
    for (Index& count : position_counts)
      count = has_similar_sizes ? 100 + random.below(700) : Index{1} << random.below(30);
    const std::vector<PatchCount> counts = detail::allocate_patches(position_counts, total_count);
    Index sum = 0;
    bool is_valid = true;
    for (Index i = 0; i < std::ssize(counts); ++i) {
      sum += counts[i].count;
      // In release 0.1.0, sample s belongs to image floor(s × image count / total_count).
      if (has_similar_sizes)
        is_valid &= sum == detail::ceil_divide((i + 1) * total_count, std::ssize(counts));
      is_valid &= counts[i].count >= (counts[i].is_reduced ? 1 : 0);
    }
    CHECK_MESSAGE((is_valid && sum == total_count), "trial ", trial);
  }
}

TEST_CASE("a PatchSource owns temporary images, and so do its copies") {
  const auto make_images = [] { return std::vector<Image>{make_offset_image(20, 30, 2)}; };
  const PatchOptions options{.height = 4, .count = 50};
  std::optional<PatchSource<>> original(std::in_place, make_images(), options);
  const PatchSource<> copy = *original;
  original.reset();
  const PatchSource from_const(static_cast<const std::vector<Image>&&>(make_images()), options);
  const std::vector<Image> reused_memory(4, make_offset_image(20, 30, 2, -5000));
  for (const PatchSource<>* source : {&copy, &from_const}) {
    Matrix<double> actual(32, 50);
    source->read(0, actual);
    CHECK(actual == sample_patches(make_images(), options));
  }
}

TEST_CASE("the accessors of a temporary Image return copies") {
  static_assert(std::same_as<decltype(Image().plane(0)), Image::Plane>);
  static_assert(std::same_as<decltype(Image()(0, 0)), float>);
  static_assert(HasDataPointer<const Image&> && !HasDataPointer<Image>);
  const auto& plane = make_offset_image(2, 2, 2).plane(1);
  CHECK(plane == Eigen::Matrix2f{{4, 5}, {6, 7}});
}

// The values come from a separate implementation of the generator, in Python.
TEST_CASE("a seed draws the same patches on every platform") {
  const std::vector<Image> images = preprocess(
      {{make_offset_image(10, 20, 1), 255}, {make_offset_image(100, 150, 1), 65535}}, {.seed = 5});
  const PatchOptions options{.height = 3, .count = 1'000'000'000'000, .seed = 42};
  const PatchSource<> source(images, options);
  Matrix<double> patch(9, 1);
  CHECK(source.position(0) == PatchPosition{0, 7, 11});
  source.read(0, patch);
  CHECK(std::abs(patch(8) + 0.6283894) < 2e-6);
  CHECK(source.position(1) == PatchPosition{0, 6, 8});
  CHECK(source.position(999'999'999'999) == PatchPosition{1, 10, 34});
  source.read(999'999'999'999, patch);
  CHECK(std::abs(patch(8) + 3.5347435) < 2e-6);
}

TEST_CASE("invalid patch options and images throw") {
  std::vector<Image> images = {make_offset_image(9, 9, 1), make_offset_image(20, 6, 1)};
  images[1].name = "strip.png";
  CHECK_THROWS_INVALID_INPUT(sample_patches(images, {.height = 7}),
                             "strip.png is 20 x 6, too small");
  CHECK_THROWS_INVALID_INPUT(sample_patches(images, {.height = 0}), "must be positive");
  CHECK_THROWS_INVALID_INPUT(sample_patches(images, {.height = 2, .count = -1}), "count = -1");
  CHECK_THROWS_INVALID_INPUT(sample_patches({}, {}), "images must not be empty");
  CHECK_THROWS_INVALID_INPUT(
      sample_patches({make_offset_image(9, 9, 1), make_offset_image(9, 9, 3)}, {}),
      "PreprocessOptions::gray");
  Matrix<double> block(4, 3);
  CHECK_THROWS_INVALID_INPUT(PatchSource<>(images, {.height = 2, .count = 5}).read(3, block),
                             "must be in [0, 5)");
  CHECK_THROWS_INVALID_INPUT(PatchSource<>(images, {.height = 3}).read(0, block),
                             "must have 9 rows");
}
