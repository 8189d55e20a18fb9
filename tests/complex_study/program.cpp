#include <nisica/core.hpp>
#include <nisica/io/npy.hpp>

#include <support/checks.hpp>
#include <support/programs.hpp>

#include <numbers>

using support::ProgramRun;

namespace {

void check_against_reference(const std::string& data_set_name) {
  const ProgramRun run(PROGRAM, {support::get_data_directory() / data_set_name, "--encoding",
                                 "linear", "--tables-only", "--paper-only", "--no-periodic"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const nlohmann::json actual = run.read_results();
  const nlohmann::json expected = support::read_json(
      support::get_data_directory() / "../reference" / (data_set_name + "-complex.json"));
  CHECK(actual["components"] == expected["components"]);

  for (const std::string loss : {"log_loss_uniform_phase", "log_loss_von_mises"}) {
    const auto get_difference = [&](const std::string& row) {
      return double(actual[row][loss]) - double(expected[row][loss]);
    };
    for (const std::string row : {"whitened", "circular", "phase_model", "full_likelihood"}) {
      INFO(row, ' ', loss);
      CHECK(std::abs(get_difference(row)) <= 0.03);
      CHECK(get_difference(row) - get_difference("circular") <= 0.01);
      if (row == "full_likelihood") continue; // It may reach a better optimum.
      CHECK(get_difference(row) - get_difference("circular") >= -0.01);
      CHECK(actual["full_likelihood"][loss] < actual[row][loss]);
    }
  }
}

} // namespace

TEST_CASE("complex_study writes its page from the photographs, with the same results on any thread "
          "count") {
  const ProgramRun run(PROGRAM, {"--patch", "6", "--samples", "4000", "--threads", "2"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const nlohmann::json results = run.read_results();
  CHECK(results["components"] == 16);
  CHECK(results["circular"]["contrast"] < results["whitened"]["contrast"]);
  CHECK(results["circular"]["log_loss_von_mises"] < results["random"]["log_loss_von_mises"]);
  CHECK(results["circular"]["overlap_with_circular"] == doctest::Approx(1));
  CHECK(results["random"]["overlap_with_circular"] < 0.5);

  // Every complex filter on a half-plane is in quadrature, but a pair from subspace analysis is
  // not.
  CHECK(results["random"]["filters"]["spectral_quadrature_error"] < 1e-6);
  CHECK(results["subspaces"]["filters"]["spectral_quadrature_error"] > 1);
  // The wrap-around edge is real-valued, so removing it reduces the noncircularity.
  CHECK(results["periodic"]["pseudo_covariance"][0] < results["pseudo_covariance"][0]);
  const auto& polar = results["full_likelihood"];
  CHECK(polar["log_loss_joint"] < polar["log_loss_von_mises"]);
  CHECK(results["claims"]["phase_model_fits_better"]["plain"]["value"] ==
        double(results["phase_model"]["log_loss_von_mises"]) -
            double(results["circular"]["log_loss_uniform_phase"]));

  const std::string page = run.read_page();
  CHECK(page.find("a reduced size") != std::string::npos);
  for (const std::string figure :
       {"circular_filters.png", "circular_moduli.svg", "circular_phases.svg",
        "phase_model_features.png", "phase_model_phases.svg", "gabor_fits.svg",
        "joint_density_alignments.svg", "periodic_phase_model_filters.png"}) {
    CHECK(page.find(figure) != std::string::npos);
    CHECK(file_size(run.get_output_directory() / "figures" / figure) > 1000);
  }

  const ProgramRun single_thread_run(
      PROGRAM, {"--patch", "6", "--samples", "4000", "--threads", "1", "--tables-only"});
  CHECK(single_thread_run.read_results() == results);
  CHECK(!exists(single_thread_run.get_output_directory() / "figures"));
}

// A circular Gaussian of unit variance has an entropy of log₂(πe), under any filters. Its r² is
// exponential, which the paper's Eq. 4 fits exactly.
TEST_CASE("complex_study finds no structure in Gaussian noise") {
  const support::TemporaryDirectory directory;
  nisica::save_npy(directory / "noise.npy", nisica::Random(1).gaussian(1000, 1000).array().exp());
  const ProgramRun run(PROGRAM, {directory / "noise.npy", "--patch", "5", "--samples", "20000",
                                 "--pedestal", "0", "--tables-only"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const nlohmann::json results = run.read_results();
  for (const char* row : {"random", "circular", "full_likelihood", "subspaces"}) {
    const double loss = results[row]["log_loss_squared_modulus"];
    CHECK(std::abs(loss - std::log2(std::numbers::pi * std::numbers::e)) < 0.015);
    CHECK(std::abs(double(results[row]["log_loss_joint"]) - loss) < 0.002);
    CHECK(results[row]["max_concentration"] < 0.1);
    CHECK(results[row]["dependent_sources"] <= 2);
    CHECK(results[row]["modulus_phase_correlation"] < 0.05);
  }
  CHECK(results["claims"]["phases_are_often_two_peaked"]["plain"]["holds"] == false);
}

TEST_CASE("the console and the page name encodings, skipped files and reduced patch counts") {
  const support::TemporaryDirectory directory;
  nisica::save_npy(directory / "noise.npy", nisica::Random(1).gaussian(300, 300).array().exp());
  std::filesystem::copy(NISICA_TEST_DIRECTORY "/io/files/16_bit_srgb_chunk.png",
                        directory / "icon.png"); // 18 x 5 pixels
  directory.write_file("phone.HEIC", "data");
  const ProgramRun run(PROGRAM, {directory.path(), "--patch", "4", "--samples", "4000",
                                 "--tables-only", "--no-subspaces"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  for (const std::string text :
       {"icon.png (sRGB, from its tag)", "noise.npy (linear, from its bit depth)", "phone.HEIC",
        "icon.png supplies 2 of 4,000 training patches"}) {
    CHECK_MESSAGE(run.read_log().find(text) != std::string::npos, text);
    CHECK_MESSAGE(run.read_page().find(text) != std::string::npos, text);
  }
}

TEST_CASE("complex_study rejects invalid input and options") {
  const support::TemporaryDirectory directory;
  CHECK(ProgramRun(PROGRAM, {directory.path()}).has_error("contains no PNG"));
  CHECK(ProgramRun(PROGRAM, {directory.write_file("a.png", "text")})
            .has_error("a.png: the file is not an image"));
  CHECK(ProgramRun(PROGRAM, {directory.write_file("a.pgm", "P2 2 1 9 1 2\n")})
            .has_error("a.pgm is 1 x 2, too small"));
  CHECK(ProgramRun(PROGRAM, {directory.write_file("a.pgm", "P2 2 1 9 1 1\n")})
            .has_error("a.pgm is a solid color"));
  CHECK(ProgramRun(PROGRAM, {"--patch", "2"}).has_error("--patch"));
  CHECK(ProgramRun(PROGRAM, {"--samples", "1000"}).has_error("at least 2560"));
  CHECK(ProgramRun(PROGRAM, {"--samples", "1000000"}).has_error("at most 60,000,000"));
  CHECK(ProgramRun(PROGRAM, {"--encoding", "gamma"}).has_error("--encoding"));
}

// These two take minutes each. Run them with --no-skip.
TEST_CASE("complex_study agrees with the reference on McGill" * support::require_real_data() *
          doctest::skip()) {
  check_against_reference("mcgill");
}

TEST_CASE("complex_study agrees with the reference on van Hateren" * support::require_real_data() *
          doctest::skip()) {
  check_against_reference("vanhateren");
}
