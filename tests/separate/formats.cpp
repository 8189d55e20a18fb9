#include <nisica/core.hpp>
#include <nisica/io/model.hpp>
#include <nisica/io/npy.hpp>

#include <support/checks.hpp>
#include <support/programs.hpp>

#include <edflib.h>
#include <matio.h>
#include <sndfile.hh>

#include <array>
#include <cmath>
#include <sstream>

namespace {

/// Two sources, and their mixtures as 16-bit integers in each file format.
struct MixedRecording {
  static constexpr nisica::Index sample_count = 4000;
  static constexpr int sample_rate = 200;

  support::TemporaryDirectory directory;
  nisica::Matrix<double> sources = nisica::Matrix<double>::Zero(2, sample_count);
  nisica::Matrix<double> signals = sources;

  MixedRecording() {
    nisica::Random random(3);
    for (nisica::Index t = 0; t < sample_count; ++t) {
      sources(0, t) = std::sin(0.31 * double(t)) + 0.2 * (random.uniform() - 0.5);
      sources(1, t) = 2 * random.uniform() - 1;
      signals(0, t) = std::round(9000 * sources(0, t) + 3000 * sources(1, t));
      signals(1, t) = std::round(-4000 * sources(0, t) + 5000 * sources(1, t));
    }
  }

  std::string write_npy(const nisica::Matrix<double>& values) const {
    nisica::save_npy(directory / "x.npy", values);
    return directory / "x.npy";
  }

  /// Four epochs, in either storage order.
  std::string write_epochs(bool is_fortran_order) const {
    std::string bytes =
        std::string("\x93NUMPY\x01\x00\x76\x00", 10) +
        "{'descr': '<f8', 'fortran_order': " + (is_fortran_order ? "True" : "False") +
        ", 'shape': (4, 2, 1000), }";
    bytes.resize(127, ' ');
    bytes += '\n';
    for (int i = 0; i < 8000; ++i) {
      const double value = is_fortran_order ? signals(i / 4 % 2, i % 4 * 1000 + i / 8)
                                            : signals(i / 1000 % 2, i / 2000 * 1000 + i % 1000);
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
    return directory.write_file("epochs.npy", bytes);
  }

  std::string write_audio(const std::string& name, int container) const {
    const std::vector<short> values(signals.data(), signals.data() + signals.size());
    SndfileHandle((directory / name).c_str(), SFM_WRITE, container | SF_FORMAT_PCM_16, 2,
                  sample_rate)
        .writef(values.data(), sample_count);
    return directory / name;
  }

  /// Adds a status channel, and a channel at half the rate.
  std::string write_edf(const std::string& name, int file_type) const {
    const int handle = edfopen_file_writeonly_with_params((directory / name).c_str(), file_type, 4,
                                                          sample_rate, 1000, "uV");
    const std::array labels = {"Fp1", "Status", "Cz", "Pulse"};
    for (int signal = 0; signal < 4; ++signal) edf_set_label(handle, signal, labels[signal]);
    edf_set_samplefrequency(handle, 3, sample_rate / 2);
    for (nisica::Index first = 0; first < sample_count; first += sample_rate) {
      for (int signal = 0; signal < 4; ++signal) {
        std::array<int, sample_rate> record{};
        for (int t = 0; t < sample_rate; ++t) record[t] = int(signals(signal / 2, first + t));
        edfwrite_digital_samples(handle, record.data());
      }
    }
    edfwrite_annotation_utf8(handle, 10'000, -1, "eyes closed");
    edfclose_file(handle);
    return directory / name;
  }

  std::string write_mat(const std::string& name, mat_ft version) {
    mat_t* const file = Mat_CreateVer((directory / name).c_str(), nullptr, version);
    const auto write_variable = [&](const char* variable_name, matio_classes variable_class,
                                    matio_types type, std::array<std::size_t, 2> shape,
                                    void* data) {
      matvar_t* const variable =
          Mat_VarCreate(variable_name, variable_class, type, 2, shape.data(), data, 0);
      Mat_VarWrite(file, variable, MAT_COMPRESSION_ZLIB);
      Mat_VarFree(variable);
    };
    double rate = sample_rate;
    std::string labels = "FCp\u00E91 "; // a column-major char matrix
    write_variable("x", MAT_C_DOUBLE, MAT_T_DOUBLE, {2, sample_count}, signals.data());
    write_variable("Fs", MAT_C_DOUBLE, MAT_T_DOUBLE, {1, 1}, &rate);
    write_variable("labels", MAT_C_CHAR, MAT_T_UTF8, {2, 3}, labels.data());
    Mat_Close(file);
    return directory / name;
  }

  std::string write_csv(const std::string& names = "Fp1,Cz") const {
    std::ostringstream text;
    text << "Time (s)," << names << '\n';
    for (nisica::Index t = 0; t < sample_count; ++t)
      text << double(t) / sample_rate << ',' << signals(0, t) << ',' << signals(1, t) << '\n';
    return directory.write_file("x.csv", text.str());
  }

  /// Returns the smaller of the true sources' largest correlations with a row of `estimates`.
  double compute_min_correlation(const nisica::Matrix<double>& estimates) const {
    const auto standardize = [](const nisica::Matrix<double>& rows) -> nisica::Matrix<double> {
      return (rows.colwise() - rows.rowwise().mean().eval()).eval().rowwise().normalized();
    };
    return standardize(sources)
        .lazyProduct(standardize(estimates).transpose().eval())
        .cwiseAbs()
        .rowwise()
        .maxCoeff()
        .minCoeff();
  }
};

nisica::Matrix<double> load_output(const support::ProgramRun& run,
                                   const char* name = "sources.npy") {
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  return nisica::load_npy(run.get_output_directory() / name,
                          {.transposed = run.read_results()["time_axis"] == 0});
}

} // namespace

TEST_CASE_FIXTURE(MixedRecording, "one recording gives the same sources in every format") {
  const nisica::Matrix<double> expected =
      load_output(support::ProgramRun(PROGRAM, {write_npy(signals)}));
  CHECK(compute_min_correlation(expected) > 0.999);

  std::string interrupted = support::read_file(write_edf("x.bdf", EDFLIB_FILETYPE_BDFPLUS));
  interrupted.replace(236, 8, "-1      ").append("partial record");
  for (const std::string& path :
       {write_audio("x.wav", SF_FORMAT_WAV), write_audio("x.flac", SF_FORMAT_FLAC),
        write_edf("x.edf", EDFLIB_FILETYPE_EDFPLUS),
        directory.write_file("interrupted.bdf", interrupted).string(),
        write_mat("v5.mat", MAT_FT_MAT5), write_mat("v73.mat", MAT_FT_MAT73), write_csv()}) {
    CAPTURE(path);
    const support::ProgramRun run(PROGRAM, {path, "--stability-runs", "0"});
    CHECK(support::compute_max_abs_difference(load_output(run), expected) < 1e-3);
    const nlohmann::json results = run.read_results();
    CHECK(results["sample_rate"].get<double>() == doctest::Approx(sample_rate));
    if (!path.ends_with(".wav") && !path.ends_with(".flac"))
      CHECK(results["channel_names"] ==
            std::vector<std::string>{"Fp1", path.ends_with(".mat") ? "C\u00E9" : "Cz"});
    if (!path.ends_with("df")) continue;
    CHECK(results["channel_units"][0] == "uV");
    CHECK(run.read_page().find("status channel 'Status'") != std::string::npos);
    CHECK(run.read_page().find("'Pulse', sampled at 100 Hz") != std::string::npos);
  }

  for (const bool is_fortran_order : {false, true}) {
    const support::ProgramRun run(PROGRAM, {write_epochs(is_fortran_order)});
    REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
    const std::filesystem::path path = run.get_output_directory() / "sources.npy";
    REQUIRE(nisica::npy_info(path).shape == std::vector<nisica::Index>{4, 2, 1000});
    std::vector<double> values(8000);
    const std::string bytes = support::read_file(path);
    bytes.copy(reinterpret_cast<char*>(values.data()), 64000, bytes.size() - 64000);
    CHECK(values[2 * 2000 + 1000 + 7] == doctest::Approx(expected(1, 2007)));
    CHECK(values[3 * 2000 + 999] == doctest::Approx(expected(0, 3999)));
  }
}

TEST_CASE_FIXTURE(MixedRecording, "a truncated file is rejected") {
  for (const std::string& path :
       {write_audio("x.flac", SF_FORMAT_FLAC), write_mat("x.mat", MAT_FT_MAT5),
        write_mat("v73.mat", MAT_FT_MAT73)}) {
    std::filesystem::resize_file(path, std::filesystem::file_size(path) / 2);
    const support::ProgramRun run(PROGRAM, {path});
    CHECK_MESSAGE(run.has_error("truncated"), run.read_log());
  }
}

TEST_CASE_FIXTURE(MixedRecording, "a truncated WAV file is read with a note") {
  const std::string path = write_audio("x.wav", SF_FORMAT_WAV);
  for (const bool is_truncated : {false, true}) {
    if (is_truncated) std::filesystem::resize_file(path, std::filesystem::file_size(path) / 2);
    const support::ProgramRun run(PROGRAM, {path, "--stability-runs", "0"});
    REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
    CHECK((run.read_page().find("may be truncated") != std::string::npos) == is_truncated);
  }
}

TEST_CASE_FIXTURE(MixedRecording, "audio gives a WAV file per source, and cleaned audio") {
  const support::ProgramRun run(PROGRAM, {write_audio("x.wav", SF_FORMAT_WAV), "--remove", "0"});
  const auto read_wav = [&](const std::string& name) {
    SndfileHandle file((run.get_output_directory() / name).c_str());
    REQUIRE(file.samplerate() == sample_rate);
    nisica::Matrix<double> values(file.channels(), file.frames());
    file.readf(values.data(), file.frames());
    return values;
  };
  CHECK(support::compute_max_abs_difference(load_output(run, "cleaned.npy"),
                                            read_wav("cleaned.wav")) == 0);
  nisica::Matrix<double> estimates(2, sample_count);
  estimates << read_wav("source_0.wav"), read_wav("source_1.wav");
  CHECK(compute_min_correlation(estimates) > 0.999);
  CHECK(estimates.cwiseAbs().maxCoeff() == doctest::Approx(0.9).epsilon(1e-3));
}

TEST_CASE_FIXTURE(MixedRecording, "each method recovers stable sources around a skipped range") {
  nisica::Matrix<double> damaged = signals;
  damaged(1, 105) = std::nan("");
  for (const char* method : {"default", "jade", "sobi"}) {
    CAPTURE(method);
    const support::ProgramRun run(PROGRAM,
                                  {write_npy(damaged), "--method", method, "--skip", "100:110"});
    nisica::Matrix<double> estimates = load_output(run);
    CHECK(std::isnan(estimates(0, 105)));
    estimates.col(105).setZero();
    CHECK(compute_min_correlation(estimates) > 0.995);
    CHECK(run.read_results()["stability"].at(1) > 0.9);
    CHECK(run.read_page().find("samples 100 to 109") != std::string::npos);
  }
}

TEST_CASE_FIXTURE(MixedRecording, "--high-pass filters the fit and not the output") {
  nisica::Matrix<double> drifting = signals;
  for (nisica::Index t = 0; t < sample_count; ++t) drifting(1, t) += 1e5 + 50 * double(t);
  const support::ProgramRun run(PROGRAM,
                                {write_npy(drifting), "--rate", "200", "--high-pass", "2"});
  const nisica::Matrix<double> estimates = load_output(run);
  const auto model = nisica::load_model(run.get_output_directory() / "model.npy");
  CHECK(compute_min_correlation(model.unmixing().lazyProduct(signals)) > 0.999);
  const nisica::Vector<double> mean = drifting.rowwise().mean();
  CHECK(support::compute_max_abs_difference(model.unmixing().lazyProduct(drifting.colwise() - mean),
                                            estimates) < 1e-9);
}

TEST_CASE_FIXTURE(MixedRecording, "the rank and --variance limit the source count") {
  nisica::Matrix<double> referenced(3, sample_count);
  referenced << signals, -signals.colwise().sum();
  const nisica::Matrix<float> stored = (referenced.array() / 977 + 20'000).cast<float>();
  nisica::save_npy(directory / "x.npy", stored);
  const support::ProgramRun run(PROGRAM,
                                {directory / "x.npy", "--rate", "200", "--high-pass", "2"});
  CHECK(load_output(run).rows() == 2);
  CHECK(run.read_page().find("The rank is 2, since 1 combination") != std::string::npos);
  CHECK(
      load_output(support::ProgramRun(PROGRAM, {write_npy(signals), "--variance", "0.5"})).rows() ==
      1);
}

TEST_CASE_FIXTURE(MixedRecording, "--model applies a model to channels of the same names") {
  const support::ProgramRun fit(PROGRAM, {write_csv()});
  const std::string model_path = fit.get_output_directory() / "model.npy";
  const support::ProgramRun run(PROGRAM, {write_npy(signals.leftCols(50)), "--model", model_path});
  CHECK(support::compute_max_abs_difference(load_output(run), load_output(fit).leftCols(50)) <
        1e-12);
  CHECK(support::ProgramRun(PROGRAM, {write_csv("Cz,Fp1"), "--model", model_path})
            .has_error("in another order"));
  CHECK(support::ProgramRun(PROGRAM, {write_csv("Oz,Cz"), "--model", model_path})
            .has_error("must be 'Fp1'"));
}

TEST_CASE_FIXTURE(MixedRecording, "--model converts stated units, and rejects another scale") {
  const support::ProgramRun fit(PROGRAM, {write_csv("Fp1 (uV),Cz (uV)"), "--stability-runs", "0"});
  const std::string model_path = fit.get_output_directory() / "model.npy";
  const std::string volts = write_npy(1e-6 * signals);
  CHECK(support::ProgramRun(PROGRAM, {volts, "--model", model_path}).has_error("--unit"));
  CHECK(support::ProgramRun(PROGRAM, {volts, "--model", model_path, "--unit", "fT"})
            .has_error("convertible"));
  CHECK(
      support::compute_max_abs_difference(
          load_output(support::ProgramRun(PROGRAM, {volts, "--model", model_path, "--unit", "V"})),
          load_output(fit)) < 1e-9);
}

TEST_CASE_FIXTURE(MixedRecording,
                  "EDFlib reads a cleaned BDF file, with its other signals and annotations") {
  const std::string path = write_edf("x.bdf", EDFLIB_FILETYPE_BDFPLUS);
  const support::ProgramRun run(PROGRAM, {path, "--remove", "1", "--stability-runs", "0"});
  const nisica::Matrix<double> cleaned = load_output(run, "cleaned.npy");
  const auto header = std::make_unique<edf_hdr_struct>();
  REQUIRE(edfopen_file_readonly((run.get_output_directory() / "cleaned.bdf").c_str(), header.get(),
                                EDFLIB_READ_ALL_ANNOTATIONS) == 0);
  CHECK(header->annotations_in_file == 1);
  nisica::Matrix<double> actual(1, sample_count);
  edfread_physical_samples(header->handle, 2, sample_count, actual.data());
  CHECK(support::compute_max_abs_difference(actual, cleaned.row(1)) < 1000.0 / (1 << 23));
  Eigen::RowVectorXi status(sample_count);
  edfread_digital_samples(header->handle, 1, sample_count, status.data());
  CHECK((status == signals.row(0).cast<int>()));
  edfclose_file(header->handle);
}

TEST_CASE_FIXTURE(
    MixedRecording,
    "the page opens with scalp maps, and correlates the sources with an EOG channel") {
  std::ostringstream text;
  text << "Fp1,Fp2,O1,O2,VEOG\n";
  for (nisica::Index t = 0; t < sample_count; ++t)
    text << signals(0, t) << ',' << signals(1, t) << ',' << -signals(0, t) << ',' << -signals(1, t)
         << ',' << sources(1, t) << '\n';
  const support::ProgramRun run(PROGRAM,
                                {directory.write_file("cap.csv", text.str()), "--channels", "0-3",
                                 "--rate", "200", "--start", "2s", "--show", "100"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  const std::string page = run.read_page();
  CHECK(page.find(R"(<a href="#source_1"><img src="figures/source_1_map.png")") < page.find("<p>"));
  CHECK(page.find(R"(<figure id="source_1")") != std::string::npos);
  CHECK(page.find("Samples 400 to 499") != std::string::npos);
  const nlohmann::json results = run.read_results();
  CHECK(std::abs(results["reference_correlations"]["VEOG"][1].get<double>()) > 0.99);
  CHECK(std::abs(results["reference_correlations"]["VEOG"][0].get<double>()) < 0.05);
  CHECK(results["restart_stability"].at(1) > 0.9);
}

TEST_CASE_FIXTURE(MixedRecording, "channel names stay text in the page and the figures") {
  const support::ProgramRun run(PROGRAM, {write_csv("<b>'`ls`\xE9,5%f_@x"), "--remove", "0"});
  REQUIRE_MESSAGE(run.get_exit_status() == 0, run.read_log());
  CHECK(run.read_page().find("&lt;b&gt;'`ls`\u00E9") != std::string::npos);
  const std::string figure = support::read_file(run.get_output_directory() / "figures/signals.svg");
  CHECK(figure.find("'`ls`\u00E9") != std::string::npos);
  CHECK(figure.find("5%f_@x") != std::string::npos);
  CHECK(exists(run.get_output_directory() / "cleaned.csv"));
}

TEST_CASE("a BioSemi recording without a record count is read" * support::require_real_data()) {
  const support::ProgramRun run(PROGRAM, {support::get_data_directory() / "signals/biosemi.bdf",
                                          "--high-pass", "1", "--stability-runs", "0"});
  CHECK(load_output(run).cols() == 60 * 256);
  CHECK(run.read_results()["channel_names"].back() == "A16");
}
