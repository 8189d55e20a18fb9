// EDF, BDF, BrainVision, MAT and .npy files that these tests assemble themselves.
#include <nisica/core/random.hpp>
#include <nisica/io/signal_files.hpp>
#include <nisica/linalg/entries.hpp>

#include <support/checks.hpp>
#include <support/files.hpp>

#include <array>
#include <numbers>

using namespace nisica;

namespace binary_test {

static_assert(SampleSource<Recording>);

Matrix<double> get_values(const Recording& recording) {
  return detail::read_block(recording, 0, recording.cols());
}

/// Integers in [−1000, 1000).
Matrix<double> draw_integers(Index rows, Index cols) {
  return detail::make_matrix<double>(rows, cols, [](Index i, Index t) {
    return static_cast<double>(Random(i, t).below(2000) - 1000);
  });
}

struct EdfSignal {
  std::string label;
  int record_length = 100;
  std::array<std::string, 5> calibration{"uV", "-100", "100", "-100", "100"};
};

/// 3 records of a second. Signal i has the digital values of row i of draw_integers.
std::string make_edf(const std::vector<EdfSignal>& signals, const std::string& record_count = "3") {
  std::string bytes;
  const auto add = [&](std::string text, std::size_t width) {
    text.resize(width, ' ');
    bytes += text;
  };
  add("0", 8);
  add("Ren\xE9", 160);
  add("1/1/2020", 16);
  add(std::to_string(256 * (signals.size() + 1)), 52);
  add(record_count, 8);
  add("1", 8);
  add(' ' + std::to_string(signals.size()), 4);
  for (const EdfSignal& signal : signals) add(signal.label, 16);
  add("", 80 * signals.size());
  for (std::size_t field = 0; field < 5; ++field) {
    for (const EdfSignal& signal : signals) add(signal.calibration[field], 8);
  }
  add("", 80 * signals.size());
  for (const EdfSignal& signal : signals) add(std::to_string(signal.record_length), 8);
  add("", 32 * signals.size());
  const Matrix<double> values = draw_integers(std::ssize(signals), 300);
  for (int record = 0; record < 3; ++record) {
    for (Index i = 0; const EdfSignal& signal : signals) {
      for (int t = record * signal.record_length; t < (record + 1) * signal.record_length; ++t)
        bytes += {static_cast<char>(static_cast<int>(values(i, t))),
                  static_cast<char>(static_cast<int>(values(i, t)) >> 8)};
      ++i;
    }
  }
  return bytes;
}

TEST_CASE_FIXTURE(support::TemporaryDirectory,
                  "EDF values are read as stored, whatever the fields that are not needed") {
  const std::vector<EdfSignal> signals{
      {"Fp1"}, {"Cz\xE9", 100, {"\xB5V", "0", "0,5", "0", "1"}}, {"Flat", 100, {}}};
  Matrix<double> expected = draw_integers(3, 300); // mostly outside the digital range
  expected.row(1) /= 2;
  const std::string bytes = make_edf(signals);
  for (const std::string& variant : {bytes, make_edf(signals, "  3"), make_edf(signals, "-1"),
                                     bytes + "trailing", make_edf(signals, "4") + "cut"}) {
    const Recording recording = read_recording(write_file("x.edf", variant));
    CHECK(get_values(recording) == expected);
    CHECK(recording.sample_rate == 100);
    CHECK(recording.channels[1].name == "Cz\u00E9");
    CHECK(recording.channels[1].unit == "\u00B5V");
  }
  CHECK_THROWS_INVALID_INPUT(
      read_recording(write_file("x.edf", make_edf({{"Fp1", 100, {"uV", "low"}}}))),
      "physical minimum of signal 0 ('Fp1'), 'low'");
  CHECK_THROWS_INVALID_INPUT(read_recording(write_file("x.edf", bytes.substr(0, 1100))),
                             "truncated");
}

TEST_CASE_FIXTURE(
    support::TemporaryDirectory,
    "EDF keeps the rate with the most samples, and its copy keeps the other signals") {
  const std::string bytes =
      make_edf({{"Fz"}, {"Pz"}, {"Pulse", 1}, {"Heat", 1}, {"Air", 1, {"l", "not used"}}});
  Recording recording = read_recording(write_file("x.edf", bytes));
  REQUIRE(get_values(recording) == draw_integers(2, 300));
  CHECK(read_recording(write_file("slow.edf", make_edf({{"Sound"}, {"Fz", 10}})),
                       {.kept_channels = {"Fz"}})
            .sample_rate == 10);
  recording.select_channels({1});
  const Matrix<double> expected = 1234.5 * get_values(recording); // beyond 16 bits
  recording.values = expected;
  write_recording(path() / "copy.edf", recording);
  const Matrix<double> actual = get_values(read_recording(path() / "copy.edf"));
  CHECK(actual.row(0) == draw_integers(1, 300));
  CHECK(support::compute_max_abs_difference(actual.row(1), expected) <
        0.51 * 1234.5 * 2000 / 65535);
  CHECK(support::read_file(path() / "copy.edf").ends_with(bytes.substr(bytes.size() - 6)));
  recording.values = Matrix<double>(expected.leftCols(200));
  CHECK_THROWS_INVALID_INPUT(write_recording(path() / "copy.edf", recording),
                             "the sample count, 200");
  CHECK(get_values(read_recording(path() / "copy.edf")) == actual);
}

TEST_CASE_FIXTURE(support::TemporaryDirectory,
                  "a new recording is written in each format that needs no original") {
  Matrix<double> values = draw_integers(3, 600) / 1024;
  for (Index t = 0; t < 600; ++t) values(2, t) = static_cast<double>(t) / 1024;
  const Recording recording{
      .values = values, .channels = {{"Fz", "mV"}, {"Pz", "mV"}, {"Clock"}}, .sample_rate = 250};
  for (const std::string name : {"x.edf", "x.bdf", "x.csv", "x.npy", "x.wav", "x.flac"}) {
    CAPTURE(name);
    write_recording(path() / name, recording);
    const Recording actual = read_recording(path() / name);
    const bool is_audio = name == "x.wav" || name == "x.flac";
    REQUIRE(actual.rows() == (is_audio ? 3 : 2));
    CHECK(support::compute_max_abs_difference(get_values(actual), values.topRows(actual.rows())) <
          (name == "x.edf" ? 2e-5 : 2e-7));
    if (name != "x.npy") CHECK(actual.sample_rate == doctest::Approx(250));
    if (name != "x.npy" && !is_audio)
      CHECK(actual.channels[1].name + actual.channels[1].unit == "PzmV");
  }
  CHECK_THROWS_INVALID_INPUT(write_recording(path() / "x.set", recording), "a file of this format");
  save_npy(path() / "x.npy", values, {.epoch_count = 4});
  CHECK(npy_info(path() / "x.npy").shape == std::vector<Index>{4, 3, 150});
  CHECK(load_npy(path() / "x.npy") == values);
}

TEST_CASE_FIXTURE(support::TemporaryDirectory,
                  "BrainVision is read in either orientation, and copied with its markers") {
  const Matrix<double> integers = draw_integers(2, 5000);
  for (const bool is_vectorized : {false, true}) {
    const Eigen::MatrixX<std::int16_t> stored =
        (is_vectorized ? Matrix<double>(integers.transpose()) : integers).cast<std::int16_t>();
    write_file("x.eeg", std::string(reinterpret_cast<const char*>(stored.data()), 20000));
    write_file("x.vmrk",
               "[Common Infos]\r\nDataFile=x.eeg\r\n[Marker Infos]\r\nMk1=Stimulus,S 1,40,1,0\r\n");
    Recording recording = read_recording(write_file(
        "x.vhdr",
        std::string(
            "Brain Vision Data Exchange Header File Version 1.0\r\n[Common Infos]\r\n"
            "DataFile=x.eeg\r\nMarkerFile=x.vmrk\r\nDataFormat=BINARY\r\nDataOrientation=") +
            (is_vectorized ? "VECTORIZED" : "MULTIPLEXED") +
            "\r\nNumberOfChannels=2\r\nSamplingInterval=2000\r\n[Binary "
            "Infos]\r\nBinaryFormat=INT_16\r\n[Channel Infos]\r\n"
            "Ch1=a\\1b,,0.5\r\nCh2=c,,0.5,mV\r\n[Coordinates]\r\nCh1=1,-90,0\r\nCh2=0,0,0\r\n"));
    CHECK(get_values(recording) == integers / 2);
    CHECK(recording.sample_rate == 500);
    CHECK(recording.channels[0].name + recording.channels[0].unit + recording.channels[1].unit ==
          "a,b\u00B5VmV");
    CHECK(recording.channels[0].position.value_or(Position{})[0] == doctest::Approx(-1));
    CHECK(!recording.channels[1].position);
    recording.values = Matrix<double>(integers * 100.25);
    write_recording(path() / "y.vhdr", recording);
    CHECK(get_values(read_recording(path() / "y.vhdr")) == integers * 100.25);
    CHECK(support::read_file(path() / "y.vmrk")
              .ends_with("DataFile=y.eeg\r\n[Marker Infos]\r\nMk1=Stimulus,S 1,40,1,0\r\n"));
  }
}

matvar_t* make_numbers(Matrix<double> values) {
  std::array<std::size_t, 2> shape{static_cast<std::size_t>(values.rows()),
                                   static_cast<std::size_t>(values.cols())};
  return Mat_VarCreate(nullptr, MAT_C_DOUBLE, MAT_T_DOUBLE, 2, shape.data(), values.data(), 0);
}

matvar_t* make_scalar(double value) { return make_numbers(Matrix<double>::Constant(1, 1, value)); }

matvar_t* make_text(std::string text) {
  std::array<std::size_t, 2> shape{1, text.size()};
  return Mat_VarCreate(nullptr, MAT_C_CHAR, MAT_T_UINT8, 2, shape.data(), text.data(), 0);
}

matvar_t* make_cells(std::vector<matvar_t*> cells) {
  std::array<std::size_t, 2> shape{1, cells.size()};
  return Mat_VarCreate(nullptr, MAT_C_CELL, MAT_T_CELL, 2, shape.data(),
                       static_cast<void*>(cells.data()), 0);
}

/// `fields` has those of each element in turn.
matvar_t* make_struct(std::vector<const char*> names, const std::vector<matvar_t*>& fields) {
  std::array<std::size_t, 2> shape{1, fields.size() / names.size()};
  matvar_t* const result =
      Mat_VarCreateStruct("s", 2, shape.data(), names.data(), static_cast<unsigned>(names.size()));
  for (std::size_t i = 0; i < fields.size(); ++i)
    Mat_VarSetStructFieldByName(result, names[i % names.size()], i / names.size(), fields[i]);
  return result;
}

std::filesystem::path write_variable(const std::filesystem::path& path, mat_ft version,
                                     matvar_t* variable) {
  const detail::MatioFile file(Mat_CreateVer(path.c_str(), nullptr, version), Mat_Close);
  Mat_VarWrite(file.get(), detail::MatioVariable(variable, Mat_VarFree).get(),
               MAT_COMPRESSION_NONE);
  return path;
}

TEST_CASE_FIXTURE(
    support::TemporaryDirectory,
    "FieldTrip's trials and EEGLAB's two files are read and copied, in both MAT versions") {
  const Matrix<double> values = draw_integers(2, 60);
  for (const mat_ft version : {MAT_FT_MAT5, MAT_FT_MAT73}) {
    CAPTURE(version);
    const auto write_trials = [&](std::vector<matvar_t*> labels) {
      return write_variable(path() / "x.mat", version,
                            make_struct({"sampleinfo", "trial", "label", "fsample"},
                                        {make_numbers(draw_integers(2, 2)),
                                         make_cells({make_numbers(values.leftCols(30)),
                                                     make_numbers(values.rightCols(30))}),
                                         make_cells(std::move(labels)), make_scalar(100)}));
    };
    CHECK_THROWS_INVALID_INPUT(
        read_recording(write_trials({make_text("a"), make_text("b"), make_text("c")})),
        "the 3 channel names");
    const Recording trials = read_recording(write_trials({make_text("a"), make_text("b")}));
    CHECK(trials.epoch_count == 2);

    const Matrix<float> singles = values.cast<float>();
    write_file("x.fdt", std::string(reinterpret_cast<const char*>(singles.data()), 480));
    matvar_t* const locations =
        make_struct({"labels", "X", "Y", "Z"},
                    {make_text("a"), make_scalar(1), make_scalar(0), make_scalar(0), make_text("b"),
                     make_scalar(0), make_scalar(1), make_scalar(0)});
    const Recording set = read_recording(write_variable(
        path() / "x.set", version,
        make_struct({"data", "nbchan", "pnts", "trials", "srate", "chanlocs", "icaweights"},
                    {make_text("x.fdt"), make_scalar(2), make_scalar(60), make_scalar(1),
                     make_scalar(100), locations, make_numbers(draw_integers(2, 2))})));
    CHECK(set.channels[0].position == Position{0, 1, 0});
    CHECK(set.channels[1].position == Position{-1, 0, 0});

    for (Recording recording : {trials, set}) {
      CHECK(get_values(recording) == values);
      CHECK(recording.sample_rate == 100);
      recording.select_channels({1});
      recording.values = Matrix<double>(values.row(1) / 4);
      const std::filesystem::path copy = path() / ("copy" + recording.path.extension().string());
      write_recording(copy, recording);
      const Recording actual = read_recording(copy);
      CHECK(get_values(actual) == Eigen::Vector2d(1, 0.25).asDiagonal() * values);
      CHECK(actual.channels[1].name == "b");
      CHECK(get_values(read_recording(recording.path)) == values);
    }
  }
}

TEST_CASE_FIXTURE(support::TemporaryDirectory,
                  "MAT text that is shorter than its shape is not copied") {
  std::string bytes = support::read_file(write_variable(
      path() / "x.mat", MAT_FT_MAT5,
      make_struct({"data", "note"}, {make_numbers(draw_integers(2, 60)), make_text("seven c")})));
  const std::size_t shape_offset = bytes.rfind(std::string("\1\0\0\0\7\0\0\0", 8));
  REQUIRE(shape_offset != std::string::npos);
  bytes[shape_offset + 5] = 64;
  CHECK_THROWS_INVALID_INPUT(
      write_recording(path() / "copy.mat", read_recording(write_file("x.mat", bytes))),
      "shorter than its shape");
}

TEST_CASE_FIXTURE(support::TemporaryDirectory,
                  "a mutated recording is either read and copied, or throws InvalidInput") {
  write_file("x.eeg", std::string(400, 'a'));
  const std::vector<std::pair<std::string, std::string>> files{
      {"x.edf", make_edf({{"Fz", 4}, {"Pz", 4}, {"Pulse", 1}})},
      {"x.vhdr",
       "Brain Vision Data Exchange Header File Version 1.0\n[Common "
       "Infos]\nDataFile=x.eeg\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels="
       "2\nSamplingInterval=2000\n[Binary Infos]\nBinaryFormat=INT_16\n[Channel "
       "Infos]\nCh1=Fz,,0.5,mV\nCh2=Pz,,2\n[Coordinates]\nCh1=1,45,90\nCh2=1,45,-90\n"},
      {"x.csv", "Gain: 2\ntime,Fz (uV),\"Pz\"\n0,1.5,-2.25\n0.1,2.5,\n# "
                "pause\n0.2,-3.5,1e3\n0.3,4.5,0.75\n"}};
  Random random(1);
  for (const auto& file : files) {
    constexpr int trial_count = 100;
    int accepted_count = 0;
    for (int trial = 0; trial < trial_count; ++trial) {
      std::string bytes = file.second;
      for (int mutation = 0; mutation <= trial % 5; ++mutation) {
        bytes[random.below(std::ssize(bytes))] =
            trial % 2 == 0 ? static_cast<char>(random.bits()) : "019-,\"=\n"[random.below(8)];
      }
      try {
        write_recording(path() / ("copy_" + file.first),
                        read_recording(write_file(file.first, bytes)));
        ++accepted_count;
      } catch (const InvalidInput&) {
        continue;
      }
    }
    CAPTURE(file.first);
    CHECK(accepted_count > trial_count / 10);
    CHECK(accepted_count < trial_count);
  }
}

TEST_CASE_FIXTURE(support::TemporaryDirectory, "positions come from 10-10 names or from a table") {
  // The angles from the vertex and from the nose, in degrees, as EEGLAB's 32-channel cap has them.
  std::vector<Channel> channels{{"EEG F3-REF"}, {"Fc6."}, {"Oz"}, {"T3"}, {"PO4"}};
  const std::array<std::array<double, 2>, 5> angles{
      {{62, -40}, {73, 69}, {91, 180}, {96, -90}, {76, 158}}};
  detail::assign_standard_positions(channels);
  for (std::size_t i = 0; i < 5; ++i)
    CHECK(Eigen::Vector3d(channels[i].position.value_or(Position{}).data())
              .dot(detail::make_direction(angles[i][0], angles[i][1])) >
          std::cos(7 * std::numbers::pi / 180));
  read_positions(write_file("electrodes.tsv", "name\tx\ty\tz\noz\t0\t-9\t1\nT3\tn/a\tn/a\tn/a\n"),
                 channels);
  CHECK(channels[2].position == Position{0, -9, 1});
  CHECK(!channels[3].position);
  read_positions(write_file("cap.locs", "1\t -90\t 0.5\t T3..\n"), channels);
  CHECK(channels[3].position.value_or(Position{})[0] == doctest::Approx(-1));
  CHECK_THROWS_INVALID_INPUT(read_positions(write_file("other.csv", "E1,1,2,3\n"), channels),
                             "a channel's name");
}

TEST_CASE("EEGLAB's sample has the same values in three formats" * support::require_real_data()) {
  const Matrix<double> expected = load_npy(support::get_data_directory() / "signals/eeg.npy");
  for (const char* name : {"recordings/eeglab_data.set", "recordings/eeglab_v73.set"}) {
    const Recording recording = read_recording(support::get_data_directory() / name);
    CHECK(get_values(recording) == expected);
    CHECK(recording.channels[0].position.value_or(Position{})[1] > 0.99);
  }
}

} // namespace binary_test
