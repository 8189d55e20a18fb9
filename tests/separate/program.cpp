#include <nisica/core.hpp>
#include <nisica/io/model.hpp>
#include <nisica/io/npy.hpp>

#include <nisica/io/signal_files.hpp>
#include <support/checks.hpp>
#include <support/programs.hpp>
#include <support/rooms.hpp>

using namespace nisica;
using support::ProgramRun;

namespace {

/// Returns three uniform sources; complex ones are uniform on a square.
template <class S>
Matrix<S> draw_uniform_sources(Random& random) {
  Matrix<S> sources(3, 4000);
  for (S& value : sources.reshaped()) {
    value = random.uniform() - 0.5;
    if constexpr (std::is_same_v<S, Complex>) value.imag(random.uniform() - 0.5);
  }
  return sources.rowwise().normalized();
}

} // namespace

TEST_CASE_TEMPLATE("separate recovers the sources, and removes the one given by --remove", S,
                   double, Complex) {
  Random random(1);
  const Matrix<S> true_sources = draw_uniform_sources<S>(random);
  const Matrix<S> signals = random.gaussian<S>(4, 3).lazyProduct(true_sources);
  const support::TemporaryDirectory directory;
  const std::string input_path = directory / "it's <b>é.NPY";
  const NpyOptions layout{.transposed = std::is_same_v<S, double>};
  save_npy(input_path, signals, layout);

  const ProgramRun run(PROGRAM, {"--remove", "1", input_path, "--show", "100"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  CHECK(run.read_log().find(layout.transposed ? "axis 0 as time" : "axis 1 as time") !=
        std::string::npos);
  CHECK(run.read_results()["rank"] == 3);
  CHECK(run.read_page().find("it's &lt;b&gt;é.NPY") != std::string::npos);
  CHECK(support::read_file(run.get_output_directory() / "figures/cleaned.svg")
            .ends_with("</svg>\n\n"));

  const Matrix<S> sources = load_npy<S>(run.get_output_directory() / "sources.npy", layout);
  const Matrix<S> correlations =
      true_sources.lazyProduct(sources.rowwise().normalized().eval().adjoint());
  CHECK(correlations.cwiseAbs().rowwise().maxCoeff().minCoeff() > 0.99);
  const LinearMap<S> model = load_model<S>(run.get_output_directory() / "model.npy");
  CHECK(support::compute_max_abs_difference(
            model.unmixing().lazyProduct(signals.colwise() - model.mean()), sources) < 1e-10);
  CHECK(support::compute_max_abs_difference(
            load_npy<S>(run.get_output_directory() / "cleaned.npy", layout),
            signals - model.mixing().col(1).lazyProduct(sources.row(1))) < 1e-12);
}

TEST_CASE("separate names delays between the channels, in its log and first on its page") {
  Random random(2);
  const Matrix<double> sources = draw_uniform_sources<double>(random);
  Matrix<double> signals = sources.topRows(2);
  signals.row(0).tail(3997) += 0.7 * sources.row(1).head(3997);
  signals.row(1).tail(3997) += 0.7 * sources.row(0).head(3997);
  const support::TemporaryDirectory directory;
  const std::string input_path = directory / "signals.npy";
  save_npy(input_path, signals);

  const ProgramRun run(PROGRAM, {input_path, "--stability-runs", "0"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  CHECK(run.read_results()["model_violation"] == "convolution");
  CHECK(run.read_log().find("delays or reverberation") != std::string::npos);
  const std::string page = run.read_page();
  CHECK(page.find("delays or reverberation") < page.find("2 channels of"));
}

TEST_CASE("invalid values are excluded before filtering, and copied to the cleaned signals") {
  Random random(3);
  const Matrix<double> true_sources = draw_uniform_sources<double>(random);
  const Matrix<double> mixing = random.gaussian<double>(3, 3);
  Matrix<double> signals = mixing.lazyProduct(true_sources);
  // A linear drift, whose samples are not outliers.
  for (Index t = 0; t < signals.cols(); ++t) signals(0, t) += 1e-4 * static_cast<double>(t);
  signals.block(1, 500, 1, 100).setConstant(-9999);
  signals(2, 7) = std::numeric_limits<double>::quiet_NaN();
  const support::TemporaryDirectory directory;
  const std::string input_path = directory / "signals.npy";
  save_npy(input_path, signals);

  const ProgramRun run(PROGRAM, {input_path, "--rate", "250", "--high-pass", "1", "--skip", "7:8",
                                 "--remove", "0", "--stability-runs", "0"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  CHECK(run.read_results()["samples_left_out"].size() == 100);
  const LinearMap<double> model = load_model<double>(run.get_output_directory() / "model.npy");
  const Matrix<double> gains = model.unmixing().lazyProduct(mixing);
  CHECK(gains.rowwise().normalized().cwiseAbs().colwise().maxCoeff().minCoeff() > 0.99);
  CHECK(model.mean().norm() < 1);
  const Matrix<double> cleaned = load_npy(run.get_output_directory() / "cleaned.npy");
  CHECK((cleaned.middleCols(500, 100) == signals.middleCols(500, 100)));
  CHECK((cleaned.col(7).head(2) == signals.col(7).head(2)));
}

TEST_CASE("--remove applies to outliers and to no invalid sample, with or without --model") {
  Random random(4);
  const Matrix<double> mixing = random.gaussian<double>(3, 3);
  Matrix<double> signals = mixing.lazyProduct(draw_uniform_sources<double>(random));
  for (Index t = 100; t < 105; ++t) signals.col(t) += 50 * random.gaussian<double>(3, 1);
  signals(1, 200) = signals(1, 900) = -9999;
  signals(0, 300) = 7.5;
  signals(2, 400) = std::numeric_limits<double>::quiet_NaN();
  const support::TemporaryDirectory directory;
  const std::string input_path = directory / "signals.npy";
  save_npy(input_path, signals);
  const ProgramRun fit(
      PROGRAM, {input_path, "--skip", "300:301,missing", "--remove", "0", "--stability-runs", "0"});
  REQUIRE_MESSAGE(fit.get_exit_status() == 0, fit.read_log());
  CHECK(fit.read_results()["samples_left_out"] == std::vector{100, 101, 102, 103, 104, 200, 900});
  const std::string model_path = fit.get_output_directory() / "model.npy";
  const LinearMap<double> model = load_model<double>(model_path);
  Matrix<double> expected =
      signals - model.mixing().col(0).lazyProduct(model.forward(signals).row(0));
  for (const Index t : {200, 900, 300, 400}) expected.col(t) = signals.col(t);
  expected(2, 400) = 0;
  const ProgramRun application(
      PROGRAM, {input_path, "--skip", "300:301", "--remove", "0", "--model", model_path});
  REQUIRE_MESSAGE(application.get_exit_status() == 0, application.read_log());
  for (const ProgramRun* run : {&fit, &application}) {
    Matrix<double> cleaned = load_npy(run->get_output_directory() / "cleaned.npy");
    CHECK(std::isnan(std::exchange(cleaned(2, 400), 0)));
    CHECK(support::compute_max_abs_difference(cleaned, expected) < 1e-9);
  }
}

TEST_CASE("--high-pass separates sources with scattered fill values and a strong drift") {
  for (std::int64_t seed = 0; seed < 3; ++seed) {
    Random random(seed);
    const Matrix<double> mixing = random.gaussian<double>(3, 3);
    Matrix<double> signals = mixing.lazyProduct(draw_uniform_sources<double>(random));
    for (Index t = 0; t < signals.cols(); ++t) {
      for (Index i = 0; i < 3; ++i)
        signals(i, t) += 5 * std::sin(0.001 * static_cast<double>(t * (i + 1)));
      if (random.uniform() < 0.02) signals(random.below(3), t) = -9999;
    }
    const support::TemporaryDirectory directory;
    save_npy(directory / "x.npy", signals);
    const ProgramRun run(PROGRAM, {directory / "x.npy", "--rate", "250", "--high-pass", "2",
                                   "--stability-runs", "0"});
    REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
    const Matrix<double> gains =
        load_model<double>(run.get_output_directory() / "model.npy").unmixing().lazyProduct(mixing);
    CHECK(gains.rowwise().normalized().cwiseAbs().colwise().maxCoeff().minCoeff() > 0.99);
  }
}

TEST_CASE("separate rejects invalid input and options") {
  Random random(2);
  Matrix<double> signals = draw_uniform_sources<double>(random);
  const support::TemporaryDirectory directory;
  const std::string input_path = directory / "signals.npy";
  save_npy(input_path, signals);
  CHECK(ProgramRun(PROGRAM, {input_path, "--time-axis", "0"}).has_error("transpose"));
  CHECK(ProgramRun(PROGRAM, {input_path, "--components", "4"}).has_error("rank"));
  CHECK(ProgramRun(PROGRAM, {input_path, "--remove", "0,3"}).has_error("component 3"));
  CHECK(ProgramRun(PROGRAM, {input_path, "--seed", "99999999999999999999"})
            .has_error("decimal integer"));
  CHECK(ProgramRun(PROGRAM, {}).has_error("signals is required"));
  CHECK(ProgramRun(PROGRAM, {directory.write_file("text.npy", "1,2\n")})
            .has_error("not a .npy file"));
  signals(2, 7) = std::numeric_limits<double>::quiet_NaN();
  save_npy(input_path, signals);
  CHECK(ProgramRun(PROGRAM, {input_path}).has_error("channel 2, sample 7"));
}

// In these 2,500 samples the mother's heart beats 14 times, and the fetus's 22.
TEST_CASE("the fetal heartbeat is separated as one source" * support::require_real_data()) {
  const ProgramRun run(PROGRAM, {support::get_data_directory() / "signals/foetal_ecg.npy"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const Matrix<double> sources = load_npy(run.get_output_directory() / "sources.npy");
  std::vector<int> regular_beat_counts;
  for (const auto& source : sources.rowwise()) {
    std::vector<Index> beat_times;
    for (Index t = 0; t < source.size(); ++t) {
      const bool is_refractory = !beat_times.empty() && t - beat_times.back() < 25;
      if (std::abs(source(t)) > 3 && !is_refractory) beat_times.push_back(t);
    }
    const auto count = std::ssize(beat_times);
    const auto is_irregular = [&](Index a, Index b) {
      return std::abs((b - a) * count - 2500) > 500;
    };
    if (std::ranges::adjacent_find(beat_times, is_irregular) == beat_times.end())
      regular_beat_counts.push_back(int(count));
  }
  CHECK(std::ranges::count(regular_beat_counts, 14) >= 1);
  CHECK(std::ranges::count(regular_beat_counts, 22) >= 1);
}

TEST_CASE("the default method separates reverberant audio by iva, and a mixed one without delays "
          "by ica") {
  const support::Room room({.sample_count = 48'000});
  const support::TemporaryDirectory directory;
  const auto write_audio = [&](const std::string& name, const Matrix<double>& signals,
                               double sample_rate) {
    write_recording(directory / name, {.values = signals,
                                       .channels = std::vector<Channel>(signals.rows()),
                                       .sample_rate = sample_rate});
    return (directory / name).string();
  };
  const auto load_output = [](const ProgramRun& run, const char* name) {
    return load_npy(run.get_output_directory() / name);
  };
  const std::string input_path = write_audio("room.wav", room.x, 1000);
  const ProgramRun run(PROGRAM, {input_path, "--remove", "1"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  CHECK(run.read_log().find("Using --method iva") != std::string::npos);
  CHECK(run.read_results()["method"] == "iva");
  CHECK(run.read_results()["frame_length"] == 512);
  const Matrix<double> sources = load_output(run, "sources.npy");
  CHECK(room.compute_min_ratio(sources) > 10);
  CHECK(support::compute_max_abs_difference(load_output(run, "cleaned.npy").row(0),
                                            room.x.row(0) - sources.row(1)) < 1e-5);

  const std::string model_path = run.get_output_directory() / "model.npy";
  CHECK(load_output(ProgramRun(PROGRAM, {input_path, "--model", model_path}), "sources.npy") ==
        sources);
  CHECK(ProgramRun(PROGRAM, {input_path, "--model", model_path, "--rate", "2000"})
            .has_error("sample rate"));
  CHECK(ProgramRun(PROGRAM, {input_path, "--method", "iva", "--high-pass", "1"})
            .has_error("must not be combined"));

  Matrix<double> with_dead_channel(3, room.x.cols());
  with_dead_channel << 0.01 + 3e-5 * Random(1).gaussian(1, room.x.cols()).array(), room.x;
  const ProgramRun dead_run(PROGRAM,
                            {write_audio("dead.wav", with_dead_channel, 1000), "--method", "iva"});
  CHECK(room.compute_min_ratio(load_output(dead_run, "sources.npy")) > 10);

  const Matrix<double> mixed = Matrix<double>{{1, 0.5}, {0.7, 1}}.lazyProduct(room.images);
  const ProgramRun instantaneous(PROGRAM,
                                 {write_audio("mixed.wav", mixed, 1000), "--stability-runs", "0"});
  CHECK(instantaneous.read_results()["method"] == "default");
  for (const std::string& page : {run.read_page(), instantaneous.read_page()}) {
    CHECK(page.find(R"(<audio controls preload="none" src="source_1.wav">)") != std::string::npos);
    CHECK(page.find("source_1_spectrogram.png") != std::string::npos);
    CHECK(page.find("Blinks") == std::string::npos);
  }
}
