#include <support/programs.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <numbers>
#include <random>
#include <string>

using support::ProgramRun;

namespace {

/// Returns a PGM file of independent, uniformly distributed codes from 0 to 3.
std::string make_noise_image(unsigned seed) {
  std::mt19937 generator(seed);
  std::string bytes = "P5\n200 200\n255\n";
  for (int i = 0; i < 200 * 200; ++i) bytes += static_cast<char>(generator() % 4);
  return bytes;
}

} // namespace

TEST_CASE("density_study scores white noise as the closed form does") {
  const support::TemporaryDirectory directory;
  directory.write_file("training.pgm", make_noise_image(1));
  const std::filesystem::path test_path = directory.write_file("test.pgm", make_noise_image(2));
  const ProgramRun run(PROGRAM, {test_path.parent_path(), test_path, "--patch", "2", "--train",
                                 "10000", "--test", "10000", "--components", "3", "--noise", "0.3",
                                 "--symmetrized-iterations", "2"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const nlohmann::json results = run.read_results();
  CHECK(results.at("training_image_count") == 1);
  REQUIRE(results.at("models").size() == 7);

  // Dequantized pixels are uniform on [0, 4 / 256). Three of four mean-subtracted pixels have the
  // covariance variance · (I − 1 1ᵀ / 4), whose determinant is variance³ / 4.
  const double variance = std::pow(4.0 / 256, 2) / 12;
  const double expected =
      -1.5 * std::log(2 * std::numbers::pi * std::numbers::e * variance) + std::log(2);
  const auto get_score = [&](const char* name) {
    return results.at("models").at(name).at("log_likelihood").get<double>();
  };
  CHECK(std::abs(get_score("Gaussian") - expected) < 0.04);
  CHECK(get_score("4 ICA models") > get_score("ICA"));
  CHECK(get_score("3 Student-t components") > get_score("Gaussian"));
  CHECK(results.at("models").at("3 Student-t components").at("parameter_count") == 32);
  // The noise has about the pixels' own variance, of which a Wiener filter removes nearly half.
  const double gain = results.at("models").at("Gaussian").at("psnr").get<double>() -
                      results.at("noisy_psnr").get<double>();
  CHECK(gain > 1.5);
  CHECK(gain < 3.3);
  for (const char* name : {"mixture_3.npy", "symmetrized.npy", "figures/crops.png",
                           "figures/scores.svg", "figures/samples.png"})
    CHECK(std::filesystem::exists(run.get_output_directory() / name));

  CHECK(ProgramRun(PROGRAM, {test_path, test_path}).has_error("not in TEST"));
  CHECK(ProgramRun(PROGRAM, {test_path, test_path, "--components", "0"}).has_error("--components"));
}

TEST_CASE("density_study names skipped files and small images, and rejects a solid color") {
  const support::TemporaryDirectory directory;
  directory.write_file("train.pgm", make_noise_image(1));
  directory.write_file("icon.pgm", "P2 3 2 9 1 2 3 4 5 6\n");
  directory.write_file("phone.webp", "data");
  const std::filesystem::path test_path = directory.write_file("test.pgm", make_noise_image(2));
  const ProgramRun run(PROGRAM, {directory.path(), test_path, "--patch", "2", "--train", "2000",
                                 "--test", "2000", "--components", "2"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const auto check_notice = [&](const std::string& name, const std::string& text) {
    CHECK_MESSAGE(run.read_log().find(name + ": " + text) != std::string::npos, text);
    CHECK_MESSAGE(run.read_page().find(name + "</dt>\n<dd>" + text) != std::string::npos, text);
  };
  check_notice("Skipped, in an unsupported format", "phone.webp");
  check_notice("Too small for an equal number of patches", "icon.pgm supplies ");
  directory.write_file("solid.pgm", "P2 2 2 9 1 1 1 1\n");
  CHECK(ProgramRun(PROGRAM, {directory.path(), test_path}).has_error("solid.pgm is a solid color"));
}
