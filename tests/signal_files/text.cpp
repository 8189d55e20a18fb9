#include <nisica/io/signal_files.hpp>

#include <support/checks.hpp>
#include <support/files.hpp>

#include <cmath>
#include <functional>

namespace {

using nisica::detail::concatenate_text;

nisica::Recording read_text_bytes(const std::string& bytes, const std::string& decimal = "") {
  const support::TemporaryDirectory directory;
  return nisica::read_recording(directory.write_file("signals.csv", bytes), {.decimal = decimal});
}

std::vector<double> get_text_values(const nisica::Recording& recording) {
  const auto values = std::get<nisica::Matrix<double>>(recording.values).reshaped();
  return {values.begin(), values.end()};
}

constexpr int table_length = 600;

/// Channel 0, 1 or 2 of sample t, in eighths.
double get_table_value(int t, int channel) {
  return static_cast<double>(nisica::Random(channel, t).below(2000) - 1000) / 8;
}

/// `preamble`, and then `format_row(t, cells)` for each sample, whose cells have three decimals.
std::string make_table(const std::string& preamble, char delimiter,
                       const std::function<std::string(int, const std::string&)>& format_row) {
  std::string text = preamble;
  for (int t = 0; t < table_length; ++t) {
    std::ostringstream cells;
    cells.precision(3);
    cells << std::fixed << get_table_value(t, 0) << delimiter << get_table_value(t, 1) << delimiter
          << get_table_value(t, 2);
    text += format_row(t, cells.str()) + '\n';
  }
  return text;
}

/// Checks that `text` is read as that table with these names, and that a note contains `note`.
void check_table(const std::string& text, const std::string& names, const std::string& note) {
  CAPTURE(text.substr(0, 200));
  const nisica::Recording recording = read_text_bytes(text);
  std::vector<double> expected(std::size_t{3} * table_length);
  for (int i = 0; double& value : expected) {
    value = get_table_value(i / 3, i % 3);
    ++i;
  }
  CHECK(get_text_values(recording) == expected);
  std::string actual_names;
  for (const nisica::Channel& channel : recording.channels) actual_names += channel.name;
  CHECK(actual_names == names);
  CHECK(std::ranges::any_of(recording.notes, [&](const std::string& entry) {
    return entry.find(note) != std::string::npos;
  }));
}

} // namespace

TEST_CASE("every dialect of delimited text gives the same values and names") {
  for (const std::string bytes : {
           "a,b\n1.5,-2\n1234.25,4\n0.5,6e-1\n",
           "\xEF\xBB\xBF\"a\",\"b\"\r\n\"1.5\",\"-2\"\r\n\"1,234.25\",\"4\"\r\n\"0.5\",\"0.6\"",
           "Subject 1; eyes open\n\na;b\n1,5;-2\n\n1.234,25;4\n;\n0,5;0,6\n",
           "Title,\n,\na,b\n\"1,5\",\u22122\n\"1234,25\",+4\n\"0,5\",\"0,6\"\n",
           "a\tb\t\r1,5\t-2\t\r1234,25\t4\t\r0,5\t0,6\t\r",
           "# a b\n  1.5  -2\n 1234.25 4\n# pause\n .5 0.6\n",
           "Time (ms), a, Status, b, c\n0, 1.5, 1, -2, x\n4, 1234.25, 0, 4, y\n8, .5, 0, .6, z\n",
           "a,b\nuV,uV\n1.5,-2\n1234.25,4\n0.5,0.6\n",
       }) {
    CAPTURE(bytes);
    const nisica::Recording recording = read_text_bytes(bytes);
    CHECK(get_text_values(recording) == std::vector{1.5, -2.0, 1234.25, 4.0, 0.5, 0.6});
    CHECK(recording.channels.at(0).name == "a");
    CHECK(recording.channels.at(1).name == "b");
  }
}

TEST_CASE("text gives the sample rate and the units") {
  const auto recording = read_text_bytes("time_ms,a [uV],b (mV)\n0,1,7\n4,5,2\n8,3,3\n");
  CHECK(recording.sample_rate == 250);
  CHECK(recording.channels.at(0).unit == "uV");
  CHECK(recording.channels.at(1).unit == "mV");
  CHECK(read_text_bytes("time_s,a,b\n0,1,7\n0.1,5,2\n0.9,3,3\n").sample_rate == 0);
  CHECK(read_text_bytes("time,a,b\n-,-,-\n0,1,7\n0.5,5,2\n1,3,3\n").sample_rate == 2);
  CHECK(read_text_bytes("0,1\n7,1\n5,2\n3,3\n").cols() == 3); // pandas's default header
  std::string unnamed;
  for (int row = 0; row < 10; ++row)
    unnamed += concatenate_text(row / 4.0, ' ', row % 3, ' ', row % 4, '\n');
  CHECK(read_text_bytes(unnamed).sample_rate == 4);
  CHECK(read_text_bytes(unnamed).rows() == 2);
}

TEST_CASE("a header of wavelengths and a counter that restarts are not signals") {
  std::string spectra = "450,550,650\n";
  std::string counted = "Sample Index,a,b\n";
  for (int row = 0; row < 60; ++row) {
    spectra += concatenate_text(row % 3 + 0.5, ',', row % 4, ',', row % 5, '\n');
    counted += concatenate_text(row % 25, ',', row % 4, ',', row % 5, '\n');
  }
  CHECK(read_text_bytes(spectra).cols() == 60);
  CHECK(read_text_bytes(spectra).channels.at(1).name == "550");
  CHECK(read_text_bytes(counted).rows() == 2);
  CHECK(read_text_bytes("3,5,9\n" + counted.substr(counted.find('\n') + 1)).cols() == 61);
}

TEST_CASE("ambiguous or malformed text is rejected with its cause") {
  const std::string ambiguous = "a;b\n1,234;12\n987;5,678\n3;4\n";
  const std::vector<std::pair<std::string, const char*>> cases = {
      {ambiguous, "line 2: '1,234' may have"},
      {"a,b\n1,5,2,5\n3,5,4,5\n7,5,1,5\n", "line 1 has 2 names"},
      {"a;b\r\n0.5;2\r\n\r\n0,5;4\r\n1;1\r\n", "line 4, column 1 ('a'): '0,5'"},
      {"a,b\n1,2\n3\n5,6\n7,8\n", "line 3 has 1 cells"},
      {"a,b\n1,2\n3,4,5\n5,6\n7,8\n", "line 3 has 3 cells"},
      {"a,b,c\n1,2,3 uV\n3,4,5 uV\n5,6,1 uV\n7,8,2 uV\n", "'3 uV'"},
      {"id,a,b\nx,1,2\ny,3,4\nz,5,1\nTotal,9,7\n", "summary"},
      {"3,1,4,1,5\n2,7,1,8,2\n", "one sample per row"},
      {std::string("\xFF\xFEx\0,\0", 6), "UTF-16"},
      {"", "empty"}};
  for (const auto& entry : cases)
    CHECK_THROWS_WITH(read_text_bytes(entry.first), doctest::Contains(entry.second));
  CHECK(get_text_values(read_text_bytes(ambiguous, "comma")).at(0) == 1.234);
  CHECK(get_text_values(read_text_bytes(ambiguous, "point")).at(0) == 1234);
}

TEST_CASE("a copy of text keeps its rows and dialect, and has formulas as text") {
  const support::TemporaryDirectory directory;
  auto recording = nisica::read_recording(directory.write_file(
      "in.csv", "Title\nnote;=1+1;\"@a\"\"b\"\n-x;0,5;-2\n# pause\n+y;1;3\nz;2;0,25\nz;7;1\n"));
  recording.select_channels({1});
  std::get<nisica::Matrix<double>>(recording.values) *= 0.5;
  nisica::write_recording(directory / "out.csv", recording);
  CHECK(support::read_file(directory / "out.csv") ==
        "Title\nnote;'=1+1;\"'@a\"\"b\"\n'-x;0,5;-1\n# pause\n'+y;1;1,5\nz;2;0,125\nz;7;0,5\n");
}

TEST_CASE("a counter or a clock is excluded by its values, in any column and under any name") {
  const auto add_counter = [](int t, const std::string& cells) {
    return concatenate_text(cells, ',', (t + t / 200) % 16);
  };
  check_table(make_table("a,b,c,d\n", ',', add_counter), "abc", "column 4 ('d'), a sample index");
  const auto add_clock = [](int t, const std::string& cells) {
    return concatenate_text(cells, ',', nisica::Index{4} * t + nisica::Random(t).below(20), ',',
                            t / 12 * 48);
  };
  const std::string text = make_table("a,b,c,d (ms),e\n", ',', add_clock);
  check_table(text, "abc", "column 5 ('e'), the time");
  CHECK(read_text_bytes(text).sample_rate == doctest::Approx(250).epsilon(0.01));
}

TEST_CASE("labels of trials are excluded, empty rows are named, and minutes are not seconds") {
  const auto add_labels = [](int t, const std::string& cells) {
    return concatenate_text(t / 100, ',', t % 100 / 250.0 - 0.2, ',', cells,
                            t == 9 ? "\n,,,," : "");
  };
  check_table(make_table("trial,t,'a','b','c'\n", ',', add_labels), "abc", "from line 12");
  const auto add_minutes = [](int t, const std::string& cells) {
    return concatenate_text(t / 100.0, ',', cells);
  };
  CHECK(read_text_bytes(make_table("Time (min),a,b,c\n", ',', add_minutes)).sample_rate ==
        doctest::Approx(100.0 / 60));
  CHECK(read_text_bytes(make_table("Time (days),a,b,c\n", ',', add_minutes)).sample_rate == 0);
  CHECK_THROWS_INVALID_INPUT(
      read_text_bytes(make_table("a,b,c\nx1.5,2.5,3.5\n", ',',
                                 [](int /*t*/, const std::string& cells) { return cells; })),
      "line 2, column 1");
}

TEST_CASE("the samples are found among settings, counts, markers, comments and row names") {
  const auto keep = [](int /*t*/, const std::string& cells) { return cells; };
  check_table(make_table("x.acq\n1 msec/sample\n3 channels\na\tb\tc\n600\t600\t600\n", '\t', keep),
              "abc", "line 6");
  check_table(make_table("%Rate = 250.0 Hz\n%Gain, 24, 24\n", ',', keep), "", "line 3");
  check_table(
      make_table("Interval=\t0.5 s\nTitle=\ta\tb\tc\nRange=\t10.0\t10.0\t10.0\nMode=\tDC\tDC\tDC\n",
                 '\t',
                 [](int t, const std::string& cells) {
                   return concatenate_text(t / 2.0, '\t', cells, t == 9 ? "\t#* eyes closed" : "");
                 }),
      "abc", "it gives 2 Hz");
  check_table(make_table("a,b,c,flag,code\n", ',',
                         [](int t, const std::string& cells) {
                           return cells + (t == 400 ? ",1,7" : ",0,");
                         }),
              "abc", "('code'), which is mostly empty");
  check_table(make_table("when,a,b,c,what\n", ',',
                         [](int t, const std::string& cells) {
                           return (t == 5 ? "10:00,,,,blink\n# pause\n10:00," : "10:00,") + cells;
                         }),
              "abc", "Skipped 2 lines");
  check_table(make_table("\"a\" \"b\" \"c\"\n", ' ',
                         [](int t, const std::string& cells) {
                           return concatenate_text('"', t + 1, "\" ", cells);
                         }),
              "abc", "column 1, a sample index");
  for (const char* cut_line : {"1.000,2.0", "1.000,2.000,", "1.000,2.000,-", "1.000,2.000,3.1"})
    check_table(make_table("a,b,c\n", ',', keep) + cut_line, "abc", "the last line, 602");

  const support::TemporaryDirectory directory;
  const auto path = directory.write_file("x.csv", make_table("a,b,c\n900,900,900\n", ',', keep));
  CHECK_THROWS_INVALID_INPUT(nisica::read_recording(path),
                             "line 2 may be a sample or a row of counts");
  CHECK(nisica::read_recording(path, {.first_line = 3}).cols() == table_length);
}

TEST_CASE("six recording programs' layouts give the same four channels" *
          support::require_real_data()) {
  const std::filesystem::path directory = support::get_data_directory() / "recordings";
  const std::vector<double> expected =
      get_text_values(nisica::read_recording(directory / "timestamps.csv"));
  CHECK(expected.size() == 4 * 2560);
  for (const char* name :
       {"biopac.txt", "labchart.txt", "openbci.txt", "emotiv.csv", "event_rows.csv"})
    CHECK_MESSAGE(get_text_values(nisica::read_recording(directory / name)) == expected, name);
}
