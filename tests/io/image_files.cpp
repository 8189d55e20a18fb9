#include "fixtures.hpp"
#include "readers.hpp"

#include <nisica/core/random.hpp>
#include <nisica/image/preprocess.hpp>
#include <nisica/io/image_files.hpp>

#include <support/checks.hpp>
#include <support/files.hpp>

using namespace nisica;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

/// Returns the image that make_files.py stores in every fixture, multiplied by `scale`.
Image make_ramp(Index channels, float scale = 1) {
  Image image(18, 5, channels);
  for (Index channel = 0; channel < channels; ++channel) {
    for (Index row = 0; row < 18; ++row) {
      for (Index col = 0; col < 5; ++col)
        image(row, col, channel) = scale * static_cast<float>(10 * row + 3 * col + 20 * channel);
    }
  }
  return image;
}

/// Returns the maximum absolute difference, which is infinite if the shapes differ.
double compute_image_difference(const Image& actual, const Image& expected) {
  if (actual.channels() != expected.channels()) return std::numeric_limits<double>::infinity();
  double max_error = 0;
  for (Index channel = 0; channel < actual.channels(); ++channel) {
    support::update_max_error(max_error, support::compute_max_abs_difference(
                                             actual.plane(channel), expected.plane(channel)));
  }
  return max_error;
}

RawImage read_fixture(const std::string& name) {
  return read_image(support::get_fixture_path(name));
}

std::string read_fixture_bytes(const std::string& name) {
  return support::read_file(support::get_fixture_path(name));
}

RawImage decode_bytes(const std::string& bytes, const std::string& name = "image") {
  const support::TemporaryDirectory directory;
  return read_image(directory.write_file(name, bytes));
}

} // namespace

TEST_CASE("each format decodes to the stored values") {
  struct Fixture {
    std::string name;
    std::uint64_t largest_code = 255;
    Index channels = 3;
  };
  for (const Fixture& fixture : std::vector<Fixture>{{"rgb.png"},
                                                     {"alpha.png"},
                                                     {"palette.png"},
                                                     {"16_bit.png", 65535},
                                                     {"tiled.tif"},
                                                     {"planar.tif", 65535},
                                                     {"palette.tif"},
                                                     {"float.tif", 0, 1},
                                                     {"extra_bands.tif", 255, 4},
                                                     {"extra_bands_planar.tif", 255, 4},
                                                     {"untagged_alpha.tif"},
                                                     {"thumbnail_first.tif"},
                                                     {"untagged_thumbnail_first.tif"},
                                                     {"subifd.tif"},
                                                     {"mask.tif"},
                                                     {"imagej_single.tif", 255, 1},
                                                     {"text.ppm"},
                                                     {"16_bit.ppm", 65535},
                                                     {"cube.npy"},
                                                     {"cube_fortran.npy", 0}}) {
    CAPTURE(fixture.name);
    const RawImage actual = read_fixture(fixture.name);
    const Image expected = make_ramp(fixture.channels, fixture.largest_code == 65535 ? 257 : 1);
    CHECK(actual.largest_code == fixture.largest_code);
    CHECK(compute_image_difference(actual.pixels, expected) == 0);
  }
  CHECK(compute_image_difference(read_fixture("rgb.jpg").pixels, make_ramp(3)) <= 2);
}

TEST_CASE("a JPEG file may have 4x2 or 1x4 chroma subsampling") {
  // The ramp's chroma is constant, so subsampling loses nothing.
  for (const std::string name : {"sampling_4x2.jpg", "sampling_1x4.jpg"})
    CHECK_MESSAGE(compute_image_difference(read_fixture(name).pixels, make_ramp(3)) <= 2, name);
}

TEST_CASE("JPEG padding and a zeroed scan header are accepted, and do not hide missing data") {
  for (const std::string name : {"rgb.jpg", "progressive.jpg"}) {
    CAPTURE(name);
    const Image expected = read_fixture(name).pixels;
    std::string bytes = read_fixture_bytes(name);
    if (name == "rgb.jpg") bytes.replace(bytes.find("\xff\xda") + 11, 3, 3, '\0'); // Ss, Se, Ah, Al
    CHECK(compute_image_difference(decode_bytes(bytes).pixels, expected) == 0);
    const std::string end_marker = "\xff\xd9";
    bytes.resize(bytes.size() - end_marker.size());
    for (const std::string& padding : {"\0"s, std::string(100, '\0'), std::string(37, 'x')})
      CHECK(compute_image_difference(decode_bytes(bytes + padding + end_marker).pixels, expected) ==
            0);
    CHECK_THROWS_INVALID_INPUT(decode_bytes(bytes + std::string(100, '\0')), "truncated");
    CHECK_THROWS_INVALID_INPUT(decode_bytes(bytes.substr(0, bytes.size() - 4) + end_marker),
                               "truncated");
  }
}

TEST_CASE("harmless JPEG header irregularities are accepted, and do not hide missing data") {
  for (const std::string name : {"rgb.jpg", "progressive.jpg"}) {
    CAPTURE(name);
    const Image expected = read_fixture(name).pixels;
    const std::string original = read_fixture_bytes(name);
    const auto check_variant = [&](std::size_t offset, std::size_t count, const std::string& text) {
      CAPTURE(offset);
      CAPTURE(text.size());
      std::string bytes = std::string(original).replace(offset, count, text);
      CHECK(compute_image_difference(decode_bytes(bytes).pixels, expected) == 0);
      CHECK_THROWS_INVALID_INPUT(decode_bytes(bytes.erase(bytes.size() - 6, 4)), "truncated");
    };
    for (const std::string& version : {"\0\0"s, "\2\1"s})
      check_variant(original.find("JFIF") + 5, 2, version);
    // An Adobe segment with an unknown color transform replaces the JFIF segment.
    check_variant(2, 18, "\xff\xee\0\x0e"s + "Adobe\0\x64\0\0\0\0\7"s);
    check_variant(2, 0, "\xff\xfe\0\0"s); // a comment of length 0
    const std::size_t first_scan = original.find("\xff\xda");
    for (std::size_t offset = 2; offset + 2 < original.size(); ++offset) {
      if (original[offset] != '\xff' || original[offset + 1] == 0) continue;
      for (const std::size_t count : {1, 3, 40}) {
        check_variant(offset, 0, std::string(count, '\0'));
        check_variant(offset, 0, std::string(count, '\xff'));
      }
      if (offset <= first_scan) check_variant(offset, 0, "stray text\xff\0"s);
    }
  }
}

TEST_CASE("a JPEG table or scan whose marker is corrupt is not skipped as padding") {
  for (const std::string name : {"rgb.jpg", "progressive.jpg"}) {
    const std::string original = read_fixture_bytes(name);
    for (const char* marker : {"\xff\xc4", "\xff\xdb", "\xff\xda"}) {
      for (const std::size_t offset : {original.find(marker), original.rfind(marker)}) {
        CHECK_THROWS_INVALID_INPUT(decode_bytes(std::string(original).replace(offset, 2, 2, '\0')),
                                   "corrupt");
      }
    }
  }
}

TEST_CASE("an unwritten TIFF tile is zero, but a missing tile offset is an error") {
  Image expected = make_ramp(1);
  expected.plane(0).bottomRows(2).setZero();
  CHECK(compute_image_difference(read_fixture("unwritten_tile.tif").pixels, expected) == 0);
  CHECK_THROWS_INVALID_INPUT(read_fixture("missing_offset.tif"), "corrupt");
}

TEST_CASE("a TIFF file without exactly one usable full-resolution image throws") {
  for (const char* name :
       {"stack.tif", "unequal_stack.tif", "imagej_stack.tif", "tifffile_stack.tif"})
    CHECK_THROWS_INVALID_INPUT(read_fixture(name), "stack of pages");
  CHECK_THROWS_INVALID_INPUT(read_fixture("camera_raw.tif"), "camera raw");
}

TEST_CASE("a file's color tags determine its encoding") {
  using enum Encoding;
  for (const auto& [name, expected] :
       std::vector<std::pair<std::string, Encoding>>{{"16_bit.png", automatic},
                                                     {"planar.tif", automatic},
                                                     {"16_bit_srgb_chunk.png", srgb},
                                                     {"16_bit_gamma_2_2.png", srgb},
                                                     {"16_bit_srgb_profile.png", srgb},
                                                     {"8_bit_gamma_1.png", linear},
                                                     {"16_bit_srgb_table.tif", srgb},
                                                     {"16_bit_gamma_2_2.tif", srgb},
                                                     {"16_bit_linear_profile.tif", linear}}) {
    CHECK_MESSAGE(read_fixture(name).tagged_encoding == expected, name);
  }
  // The code 170 × 257 of 65535 is 2/3, which is the sRGB encoding of 0.402.
  const std::vector<RawImage> tagged = {read_fixture("16_bit_srgb_chunk.png")};
  CHECK(std::exp(preprocess(tagged, {.pedestal = 0})[0](17, 0)) ==
        doctest::Approx(0.402).epsilon(1e-4));
}

TEST_CASE("a PGM file may have comments, CRLF, and any or no final newline") {
  // The first pixel's bytes include each character that can also be part of the header.
  for (const char first_byte : {'\1', '#', ' ', '\n'}) {
    const std::string raster = first_byte + "\n\0\7"s;
    const Eigen::RowVector2f expected(static_cast<float>(256 * first_byte + 10), 7);
    for (const std::string separator :
         {"\n", " ", "\r\n", "#c\n", " # c\n", "\n# c\n#\n", " #c\r\n"}) {
      for (const std::string suffix : {"", "\n", "\r\n"}) {
        // This file is ambiguous: it is also an empty comment and a raster that ends in CRLF.
        if (first_byte == '#' && suffix == "\r\n") continue;
        const std::string bytes = "P5 # comment\n2 1\n#x\n65535" + separator + raster + suffix;
        CAPTURE(bytes);
        CHECK(support::compute_max_abs_difference(decode_bytes(bytes).pixels.plane(0), expected) ==
              0);
      }
    }
  }
  for (const char* bytes : {"P2\r\n2 1 1023\r\n258\t10\r\n", "P2 2 1 1023 258 10",
                            "P2 2 1 1023# comment\n258 10 # comment"}) {
    const RawImage raw = decode_bytes(bytes);
    CHECK(raw.largest_code == 1023);
    CHECK(raw.pixels.plane(0) == Eigen::RowVector2f(258, 10));
  }
  CHECK(decode_bytes("P5 2 1 255#c\n\nab").pixels.plane(0) == Eigen::RowVector2f('a', 'b'));
  CHECK(decode_bytes("P5 2 1 255 \nab").pixels.plane(0) == Eigen::RowVector2f('a', 'b'));
  CHECK_THROWS_INVALID_INPUT(decode_bytes("P2 1 1 15 16\n"), "at most maxval = 15");
  CHECK_THROWS_INVALID_INPUT(decode_bytes("P2 2 1 15 1 2.5\n"), "nonnegative integer");
  CHECK_THROWS_INVALID_INPUT(decode_bytes("P2 2 1 15 1 2 3\n"), "more samples");
  CHECK_THROWS_INVALID_INPUT(decode_bytes("P2 3 1 15 10 11\n"), "truncated");
  CHECK_THROWS_INVALID_INPUT(decode_bytes("\xef\xbb\xbfP2 1 1 1 1\n"), "byte order mark");
}

TEST_CASE("van Hateren images are big-endian, and their padding columns are cropped") {
  std::string bytes(std::size_t{2} * 1024 * 1536, '\0');
  bytes.replace(std::size_t{2} * (1536 + 2), 2, "\1\2");
  const Image image = decode_bytes(bytes, "imk1.IMC").pixels;
  CHECK((image.rows() == 1024 && image.cols() == 1532 && image(1, 0) == 258));
  CHECK_THROWS_INVALID_INPUT(decode_bytes("short", "imk1.iml"), "3145728 bytes");
}

TEST_CASE("a directory's images are listed in order, and unsupported files as skipped") {
  const support::TemporaryDirectory directory;
  const std::vector<fs::path> skipped = {directory.write_file("a.webp", "data"),
                                         directory.write_file("b.HEIC", "data")};
  for (const char* name : {"notes.txt", "._A B.PNG", "Thumbs.db"})
    directory.write_file(name, "data");
  fs::create_directory(directory / "subdirectory.png");
  CHECK_THROWS_INVALID_INPUT(list_images({directory.path()}), "unsupported files such as a.webp");

  const std::string png = read_fixture_bytes("rgb.png");
  const std::vector<fs::path> images = {directory.write_file("A B.PNG", png),
                                        directory.write_file("misnamed.Jpeg", png),
                                        directory.write_file("été.png", png)};
  CHECK(list_images({directory.path()}) == images);
  CHECK(list_skipped_files({directory.path(), images[0]}) == skipped);
  CHECK(read_images({directory.path(), images[0]}).size() == 4);
  CHECK_THROWS_INVALID_INPUT(list_images({directory / "subdirectory.png"}), "contains no PNG");
  CHECK_THROWS_INVALID_INPUT(read_images({skipped[0]}), "a.webp: the file is not an image");
  CHECK_THROWS_INVALID_INPUT(read_images({directory / "missing.png"}), "missing.png: No such file");
}

TEST_CASE("an unsupported image throws an error that names the cause") {
  CHECK_THROWS_INVALID_INPUT(read_fixture("cmyk.jpg"), "CMYK");
  CHECK_THROWS_INVALID_INPUT(read_fixture("version_3.npy"), "complex");
  CHECK_THROWS_INVALID_INPUT(decode_bytes("P5 99999999999 99999999999 255 "), "limit");
  CHECK_THROWS_INVALID_INPUT(decode_bytes("P5 20000 20000 255 "), "truncated");

  std::string cube = read_fixture_bytes("cube.npy");
  cube.replace(cube.find("(18, 5, 3)"), 10, "(3, 10, 9)");
  CHECK_THROWS_INVALID_INPUT(decode_bytes(cube), "channels first");
  std::string jpeg = read_fixture_bytes("rgb.jpg");
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xf0\xf0\xf0\xf0"); // the height and width
  CHECK_THROWS_INVALID_INPUT(decode_bytes(jpeg), "limit");
}

TEST_CASE("write_png stores rounded 8-bit codes, tagged as sRGB") {
  const support::TemporaryDirectory directory;
  const fs::path path = directory / "image.png";
  for (const Index channels : {1, 3}) {
    Image image = make_ramp(channels, 1 / 255.001F);
    Image expected = make_ramp(channels);
    image(0, 1) = 1;
    expected(0, 1) = 255;
    write_png(path, image);
    const RawImage actual = read_image(path);
    CHECK(compute_image_difference(actual.pixels, expected) == 0);
    CHECK((actual.largest_code == 255 && actual.tagged_encoding == Encoding::srgb));
  }
  CHECK_THROWS_INVALID_INPUT(write_png(path, make_ramp(1)), "must be in [0, 1]");
  CHECK_THROWS_INVALID_INPUT(write_png(path, make_ramp(2, 0.001F)), "must be 1 or 3");
  CHECK_THROWS_INVALID_INPUT(write_png(path, Image()), "empty");
}

TEST_CASE("write_png saturates overshoot, but rejects another scale and non-finite values") {
  const support::TemporaryDirectory directory;
  const fs::path path = directory / "image.png";
  write_png(path, Image(Matrix<double>{{-1, -0.003, 0.2, 1.003, 2}}));
  CHECK(read_image(path).pixels.plane(0) == Matrix<float>{{0, 0, 51, 255, 255}});
  const auto write_value = [&](double value) {
    write_png(path, Image(Matrix<double>{{0, value}}));
  };
  for (const double value : {-1.01, 2.01, 255.0})
    CHECK_THROWS_INVALID_INPUT(write_value(value), "rescale");
  CHECK_THROWS_INVALID_INPUT(write_value(NAN), "nan at row 0, column 1");
  CHECK_THROWS_INVALID_INPUT(write_value(INFINITY), "inf at row 0, column 1");
}

TEST_CASE("a truncated file throws InvalidInput, or decodes to the same pixels") {
  const support::TemporaryDirectory directory;
  for (const std::string name :
       {"rgb.png", "rgb.jpg", "progressive.jpg", "tiled.tif", "float.tif", "thumbnail_first.tif",
        "subifd.tif", "16_bit.ppm", "text.ppm", "cube.npy"}) {
    const std::string bytes = read_fixture_bytes(name);
    const Image expected = read_fixture(name).pixels;
    for (std::size_t length = 0; length < bytes.size(); ++length) {
      // A plain PPM file that ends inside its last number is a valid file of other pixels.
      const std::size_t last_number = bytes.rfind("222");
      if (name == "text.ppm" && length > last_number && length < last_number + 3) continue;
      const fs::path path = directory.write_file("truncated", bytes.substr(0, length));
      if (support::count_accepting_readers(path) == 0) continue;
      CHECK_MESSAGE(compute_image_difference(read_image(path).pixels, expected) == 0, name,
                    " truncated to ", length);
    }
  }
}

TEST_CASE("a mutated file is either read or throws InvalidInput") {
  const support::TemporaryDirectory directory;
  Random random(1);
  int accepted_count = 0;
  int trial_count = 0;
  for (const fs::path& path : list_images({support::get_fixture_path("")})) {
    for (int trial = 0; trial < 100; ++trial, ++trial_count) {
      std::string bytes = support::read_file(path);
      for (int mutation = 0; mutation <= trial % 3; ++mutation) {
        const Index offset = random.below(std::ssize(bytes));
        bytes[offset] =
            trial % 2 == 0 ? static_cast<char>(random.bits()) : "019-(),' "[random.below(9)];
      }
      if (support::count_accepting_readers(directory.write_file("mutated", bytes)) > 0)
        ++accepted_count;
    }
  }
  CHECK(accepted_count > trial_count / 10);
  CHECK(accepted_count < trial_count * 9 / 10);
}

TEST_CASE("every sample image is read, and equivalent files agree" * support::require_real_data()) {
  const fs::path png = support::get_data_directory() / "formats/png";
  const fs::path tiff = support::get_data_directory() / "formats/tiff";
  const auto compare_files = [](const fs::path& a, const fs::path& b) {
    return compute_image_difference(read_image(a).pixels, read_image(b).pixels);
  };
  CHECK(read_images({png, tiff}).size() == 83);
  for (const fs::path& path : list_images({png})) {
    const std::string name = path.filename().string();
    if (name.starts_with("basi")) CHECK(compare_files(path, png / ("basn" + name.substr(4))) == 0);
  }
  CHECK(compare_files(tiff / "minisblack-1c-8b.tiff", tiff / "minisblack-1c-8b.pgm") == 0);
  CHECK(compare_files(tiff / "rgb-3c-8b.tiff", tiff / "rgb-3c-8b.ppm") == 0);
  CHECK(compare_files(tiff / "rgb-3c-16b.tiff", tiff / "rgb-3c-16b.ppm") == 0);
  CHECK(compare_files(tiff / "test_float64_predictor2_be_lzw.tif",
                      tiff / "test_float64_predictor2_le_lzw.tif") == 0);
  CHECK(read_image(tiff / "minisblack-2c-8b-alpha.tiff").pixels.channels() == 1);
}
