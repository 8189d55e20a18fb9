#include <nisica/core.hpp>
#include <nisica/io/npy.hpp>

#include <support/checks.hpp>
#include <support/programs.hpp>

#include <fstream>

using nlohmann::json;
using support::ProgramRun;

namespace {

std::vector<std::string> make_small_arguments(std::vector<std::string> arguments) {
  arguments.insert(arguments.end(),
                   {"--patch", "3", "--repeats", "2", "--train", "3000", "--test", "3000"});
  return arguments;
}

/// Compares one version of the images with an independent NumPy implementation.
void check_against_reference(const json& actual, const std::string& name,
                             const std::string& estimator) {
  CAPTURE(name);
  CAPTURE(estimator);
  const json expected =
      support::read_json(support::get_data_directory() / "../reference" / (name + ".json"));
  const auto get_difference = [&](const std::string& key) {
    const json::json_pointer pointer('/' + key);
    return actual.at(pointer).get<double>() - expected.at(pointer).get<double>();
  };
  const auto check_close = [&](const std::string& key, double tolerance) {
    CAPTURE(key);
    CHECK(std::abs(get_difference(key)) <= tolerance);
  };
  const std::string prefix = estimator + '/';
  CHECK(actual.at("dimensions") == expected.at("dimensions"));
  for (const auto& [row, measures] : expected.at(estimator).items()) {
    if (!measures.is_object()) continue;
    for (const auto& entry : measures.items()) {
      const std::string measure = '/' + entry.key();
      const std::string key = prefix + row + measure;
      check_close(key, 0.02);
      if (measure != "/entropy" && measure != "/log_loss") continue;
      CAPTURE(key);
      const double difference_from_random =
          get_difference(key) - get_difference(prefix + "RND" + measure);
      CHECK((row == "ICA" ? difference_from_random <= 0.005
                          : std::abs(difference_from_random) <= 0.01));
    }
  }
  check_close(prefix + "ica_gain_percent", 0.4);
  check_close("SSD/log_loss", 0.02);
  CHECK(std::abs(get_difference("SSD/log_loss") - get_difference(prefix + "RND/log_loss")) <= 0.01);
  check_close("SSD/shape", 0.05 * expected["SSD"]["shape"].get<double>());
  check_close("SSD/scale", 0.05 * expected["SSD"]["scale"].get<double>());
  check_close("entropy_minus_gaussian/RND", 0.01);
  check_close("entropy_minus_gaussian/shuffled", 0.01);
  for (const std::string code : {"oPCA", "wPCA", "wICA", "nICA"}) {
    check_close("rate_distortion_at_width_0.05/" + code + "/rate", 0.02);
    check_close("rate_distortion_at_width_0.05/" + code + "/log2_error", 0.15);
  }
  CHECK(actual["Lp"]["log_loss"] < actual["SSD"]["log_loss"]);
  CHECK(actual["Lp"]["log_loss"] < actual[estimator]["ICA"]["log_loss"]);
}

} // namespace

TEST_CASE("the study writes every table and figure, for color and gray") {
  const ProgramRun run(PROGRAM, make_small_arguments({}));
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const std::string page = run.read_page();
  for (int figure = 1; figure <= 9; ++figure)
    CHECK(page.find("figures/figure" + std::to_string(figure)) != std::string::npos);
  CHECK(page.find("Table 2A") != std::string::npos);
  const json results = run.read_results();
  for (const json& value : results.flatten()) CHECK(!value.is_null());
  CHECK(results["color"]["dimensions"] == 27);
  const json& gray = results["gray"]["cdf"];
  CHECK(gray["ICA"]["entropy"] < gray["RND"]["entropy"]);
  CHECK(gray["RND"]["entropy"] < gray["PIX"]["entropy"]);
  const json& claims = results["claims"];
  CHECK(claims["ica_gain_is_small"]["gray"]["value"] == gray["ica_gain_percent"]);
  CHECK(claims["ica_outputs_are_dependent"]["color"]["holds"] == true);
  CHECK(page.find("coffee.png") < page.find("Table 1."));

  // No model can remove more than the total, and whitening alone leaves some of it.
  CHECK(page.find("Table 4.") != std::string::npos);
  const json& redundancy = results["total_redundancy"];
  const double total = redundancy["total"];
  const double margin = 3 * redundancy["standard_error"].get<double>();
  CHECK(redundancy["removed"].size() == 8);
  for (const double removed : redundancy["removed"]) CHECK(removed < total + margin);
  CHECK(redundancy["removed"]["RND"] < total - margin);
  CHECK(redundancy["removed_percent"]["RND"] < redundancy["removed_percent"]["joint_mixture"]);
}

TEST_CASE("the claim that the ICA coefficients are dependent fails on Gaussian noise") {
  const support::TemporaryDirectory directory;
  nisica::save_npy(directory / "noise.npy", nisica::Random(1).gaussian(300, 300).array().exp());
  const ProgramRun run(
      PROGRAM, make_small_arguments({directory / "noise.npy", "--pedestal", "0", "--tables-only"}));
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const json claims = run.read_results()["claims"];
  CHECK(claims["ica_outputs_are_dependent"]["gray"]["holds"] == false);
  CHECK(!claims.contains("orthonormal_pca_codes_best")); // It needs the figures' data.
  CHECK(!run.read_results()["total_redundancy"].contains("removed_percent")); // The total is zero.
}

TEST_CASE("whitening removes all of the known redundancy of a Gaussian image") {
  // Rows are independent AR(1) processes, so each of a patch's two rows has the multi-information
  // −log(1 − ρ²) / 2.
  constexpr double correlation = 0.9;
  nisica::Matrix<double> image = nisica::Random(2).gaussian(400, 400);
  for (nisica::Index col = 1; col < image.cols(); ++col)
    image.col(col) = correlation * image.col(col - 1) +
                     std::sqrt(1 - correlation * correlation) * image.col(col);
  const support::TemporaryDirectory directory;
  nisica::save_npy(directory / "rows.npy", image.array().exp());
  const ProgramRun run(PROGRAM, {directory / "rows.npy", "--pedestal", "0", "--tables-only",
                                 "--patch", "2", "--repeats", "1"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const json actual = run.read_results()["total_redundancy"];
  const double expected = -std::log2(1 - correlation * correlation) / 4;
  const double tolerance =
      std::abs(actual["bias"].get<double>()) + 4 * actual["standard_error"].get<double>();
  CHECK(tolerance < 0.05 * expected);
  CHECK(actual["sample_count"] < 50'000); // Some positions are drawn twice.
  CHECK(std::abs(actual["total"].get<double>() - expected) < tolerance);
  CHECK(std::abs(actual["removed"]["PCA"].get<double>() - expected) < tolerance);
}

TEST_CASE("pixel values on a coarse grid are reported, and do not end the study") {
  const support::TemporaryDirectory directory;
  const auto compute_redundancy = [&](const nisica::Matrix<double>& image) -> json {
    nisica::save_npy(directory / "grid.npy", image);
    const ProgramRun run(PROGRAM, make_small_arguments({directory / "grid.npy", "--tables-only"}));
    REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
    return run.read_results()["total_redundancy"];
  };
  nisica::Random random(3);
  const nisica::Matrix<double> grid = (100 + 8 * random.gaussian(200, 200).array()).round();
  CHECK(compute_redundancy(grid).contains("error"));
  // Peaks with a deviation of 1% of the step have 4.6 bits less entropy than their envelope.
  CHECK(compute_redundancy(grid + 0.01 * random.gaussian(200, 200))["marginal_gap"] > 1);
}

TEST_CASE("results do not depend on the thread count, and both solvers find the same entropy") {
  const auto compute_results = [](const std::string& option, const std::string& value) {
    return ProgramRun(PROGRAM, make_small_arguments({"--gray", "--tables-only", option, value}))
        .read_results();
  };
  const json single_thread_results = compute_results("--threads", "1");
  CHECK(single_thread_results == compute_results("--threads", "3"));
  CHECK(!single_thread_results.contains("color"));
  CHECK(compute_results("--solver", "paper")["gray"]["cdf"]["ICA"]["entropy"].get<double>() ==
        doctest::Approx(single_thread_results["gray"]["cdf"]["ICA"]["entropy"].get<double>())
            .epsilon(0.01));
}

TEST_CASE("--both-estimators gives the results of one run with each estimator") {
  const auto compute_results = [](std::vector<std::string> arguments) -> json {
    arguments.insert(arguments.end(), {"--gray", "--tables-only"});
    return ProgramRun(PROGRAM, make_small_arguments(arguments)).read_results().at("gray");
  };
  const json combined = compute_results({"--both-estimators"});
  CHECK(combined.at("cdf") != combined.at("likelihood"));
  for (const std::string estimator : {"cdf", "likelihood"})
    CHECK(combined.at(estimator) == compute_results({"--estimator", estimator}).at(estimator));
}

TEST_CASE("the study rejects invalid input and options") {
  const support::TemporaryDirectory directory;
  std::ofstream(directory / "broken.png") << "not an image";
  std::ofstream(directory / "tiny.pgm") << "P2 2 2 255 1 2 3 4\n";
  CHECK(ProgramRun(PROGRAM, {directory / "broken.png"}).has_error("broken.png"));
  CHECK(ProgramRun(PROGRAM, {directory / "tiny.pgm"}).has_error("too small"));
  CHECK(ProgramRun(PROGRAM, {"--patch", "32"}).has_error("1 GiB"));
  CHECK(ProgramRun(PROGRAM, {"--train", "500"}).has_error("--train must be at least"));
  CHECK(ProgramRun(PROGRAM, {"--estimator", "guess"}).has_error("guess"));
}

void check_study_of_images(const std::string& image_directory,
                           const std::vector<std::string>& parts) {
  const ProgramRun run(PROGRAM, {support::get_data_directory() / image_directory, "--encoding",
                                 "linear", "--tables-only", "--repeats", "3", "--both-estimators"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const json results = run.read_results();
  for (const std::string estimator : {"cdf", "likelihood"}) {
    for (const std::string& part : parts)
      check_against_reference(results[part], image_directory + "-" + part, estimator);
  }
}

TEST_CASE("the study agrees with the reference on van Hateren" * support::require_real_data()) {
  check_study_of_images("vanhateren", {"gray"});
}

// This takes minutes. Run it with --no-skip.
TEST_CASE("the study agrees with the reference on McGill" * support::require_real_data() *
          doctest::skip()) {
  check_study_of_images("mcgill", {"color", "gray"});
}
