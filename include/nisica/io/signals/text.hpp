// Delimited text, with one sample per row.
#pragma once

#include <nisica/io/file.hpp>
#include <nisica/io/signals/text_layout.hpp>

#include <csv.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <vector>

namespace nisica::detail {

/// The layout of a file, and the rule that tells its samples from its other rows.
class TextTable {
public:
  TextTable(std::filesystem::path path, const RecordingOptions& options) : path_(std::move(path)) {
    constexpr Index prefix_size = 1 << 20;
    constexpr Index max_file_size = Index{32} << 30;
    const InputFile file(path_);
    check_argument(file.size() <= max_file_size, "the text's size, ", file.size(),
                   " bytes, must be at most ", max_file_size, "; save the recording as .npy");
    check_argument(options.time_axis != 1,
                   "RecordingOptions::time_axis = 1 does not apply; text has one sample per row");
    std::string prefix = file.read_prefix(prefix_size);
    if (const std::size_t end = prefix.find_last_of("\r\n");
        file.size() > prefix_size && end != std::string::npos)
      prefix.resize(end);
    layout = infer_text_layout(prefix, options);
    char last_byte = 0;
    file.read(file.size() - 1, 1, &last_byte);
    ends_with_newline_ = last_byte == '\n' || last_byte == '\r';
    for (std::size_t index = 0; index < layout.columns.size(); ++index) {
      if (layout.columns[index].role == ColumnRole::signal) signal_columns_.push_back(index);
    }
    check_argument(!signal_columns_.empty(), "the file must have a column of signals");
    if (options.first_line == 1 || options.first_line < layout.first_line_number)
      skip_row_of_counts(prefix);
  }

  /// Calls `visit(row, is_sample)` for each row, but not for a last line that was cut. Returns the
  /// number of that line, or 0.
  Index visit_rows(const std::function<void(const TextRow&, bool)>& visit) const {
    std::ifstream input(path_, std::ios::binary);
    TextRow previous;
    // The digits after the mark in the last signal of all samples; −1 if they differ, and −2 at
    // first.
    Index decimal_count = -2;
    tokenize_text(input, layout.delimiter, [&](const TextRow& row) {
      if (!previous.cells.empty()) {
        const bool is_previous_sample = is_sample(previous);
        visit(previous, is_previous_sample);
        if (is_previous_sample)
          decimal_count = decimal_count == -2 || decimal_count == count_decimals(previous)
                              ? count_decimals(previous)
                              : -1;
      }
      previous = row;
    });
    const std::size_t last_column = signal_columns_.back();
    const bool is_cut =
        is_sample(previous) &&
        (previous.cells.size() <= last_column ||
         (!ends_with_newline_ && previous.cells.size() == last_column + 1 &&
          (count_decimals(previous) < decimal_count || previous.cells.back().empty() ||
           !(is_number(previous.cells.back()) || is_missing_value(previous.cells.back())))));
    if (is_cut) return previous.line_number;
    visit(previous, is_sample(previous));
    return 0;
  }

  std::string describe_column(std::size_t index) const {
    const std::string& name = layout.columns[index].channel.name;
    return concatenate_text("column ", index + 1, name.empty() ? "" : " ('" + name + "')");
  }

  TextLayout layout;

private:
  Index count_decimals(const TextRow& row) const {
    const std::string& cell = row.get_cell(signal_columns_.back());
    return std::ssize(cell) -
           static_cast<Index>(std::min(cell.find(layout.decimal_mark), cell.size()));
  }

  /// Below the start, a row is a sample unless it is a comment, or has words and no signal's value.
  bool is_sample(const TextRow& row) const {
    if (row.line_number < layout.first_line_number || row.is_empty() ||
        is_comment_row(row, layout.columns))
      return false;
    const auto has_value = [&](std::size_t index) { return !row.get_cell(index).empty(); };
    if (row.cells.size() == 1 && !resembles_number(row.cells[0])) return false;
    if (std::ranges::any_of(signal_columns_, has_value)) return true;
    for (std::size_t index = 0; index < row.cells.size(); ++index) {
      if (has_value(index) &&
          (index >= layout.columns.size() || layout.columns[index].role == ColumnRole::sparse))
        return false;
    }
    return true;
  }

  /// Skips a first row of integers whose largest is the number of rows below. Throws InvalidInput
  /// if it is one large integer throughout, above fractions, but is not that number.
  void skip_row_of_counts(const std::string& prefix) {
    constexpr double min_count = 100; // a smaller integer may well be a first sample
    std::vector<double> counts;
    bool has_fraction = false;
    std::istringstream input(prefix);
    tokenize_text(input, layout.delimiter, [&](const TextRow& row) {
      for (const std::size_t index : signal_columns_) {
        const std::string& cell = row.get_cell(index);
        const bool is_count = cell.find_first_not_of("0123456789") == std::string::npos;
        if (row.line_number == layout.first_line_number)
          counts.push_back(is_count ? parse_number(cell).value_or(-1) : -1);
        has_fraction = has_fraction || (row.line_number > layout.first_line_number &&
                                        cell.find(layout.decimal_mark) != std::string::npos);
      }
    });
    const auto [minimum, maximum] = std::ranges::minmax(counts);
    if (minimum < 0 || maximum < min_count) return;
    double row_count = -1;
    const bool is_cut = visit_rows([&](const TextRow& /*row*/, bool is_sample_row) {
                          row_count += is_sample_row ? 1 : 0;
                        }) > 0;
    if (maximum == row_count || (is_cut && minimum == maximum && maximum > row_count)) {
      ++layout.first_line_number;
      return;
    }
    check_argument(minimum != maximum || !has_fraction, "line ", layout.first_line_number,
                   " may be a sample or a row of counts, since it is ", maximum,
                   " in every column, above ", row_count,
                   " rows; set RecordingOptions::first_line to the first sample's line");
  }

  std::filesystem::path path_;
  std::vector<std::size_t> signal_columns_;
  bool ends_with_newline_ = true;
};

/// Appends the values of a sample's `row` to `values`, and those of its clocks to `times`. Counts
/// the numbers in sparse columns.
inline void append_row(const TextRow& row, const TextTable& table, std::vector<double>& values,
                       std::vector<std::vector<double>>& times, std::vector<Index>& number_counts) {
  constexpr double missing = std::numeric_limits<double>::quiet_NaN();
  const std::vector<ColumnLayout>& columns = table.layout.columns;
  const char mark = table.layout.decimal_mark;
  const auto check_cell_count = [&](bool condition) {
    check_argument(
        condition, "line ", row.line_number, " has ", row.cells.size(), " cells, and must have ",
        columns.size(),
        " as the other rows do; if the table starts below, set RecordingOptions::first_line");
  };
  for (std::size_t index = columns.size();
       index < row.cells.size() && !starts_comment(row.cells[index]); ++index)
    check_cell_count(!is_number(row.cells[index]));
  for (std::size_t index = 0; index < columns.size(); ++index) {
    const std::string& cell = row.get_cell(index);
    const auto throw_cell_error = [&](const auto&... parts) {
      throw_invalid_input("line ", row.line_number, ", ", table.describe_column(index), ": '",
                          cell.substr(0, 80), "' ", parts...);
    };
    const ColumnRole role = columns[index].role;
    if (role == ColumnRole::signal) {
      check_cell_count(index < row.cells.size());
      const std::optional<double> value = parse_number(cell, mark);
      if (!value && !is_missing_value(cell))
        throw_cell_error("must be a finite number with the decimal mark '", mark, "'");
      values.push_back(value.value_or(missing));
      continue;
    }
    if (role == ColumnRole::time)
      times[index].push_back(
          parse_number(cell, mark).value_or(parse_number(cell).value_or(missing)));
    if (role == ColumnRole::sparse && !cell.empty() && is_number(cell)) ++number_counts[index];
    const std::string word = index == 0 ? to_lowercase(cell) : "";
    if (word.starts_with("total") || word == "sum" || word == "mean" || word == "average")
      throw_cell_error("labels a summary, and not a sample; delete the row");
  }
}

/// Sets the sample rate from a column of `times`, unless it is set. Returns a clause for a note.
inline std::string infer_sample_rate(const Channel& column, const std::vector<double>& times,
                                     Recording& recording) {
  const double step = find_clock_step(times);
  if (!(step > 0))
    return " Its cells are not uniformly spaced numbers, so it gives no sample rate.";
  if (recording.sample_rate > 0) return "";
  static const std::map<std::string, double> seconds{{"s", 1},     {"sec", 1},   {"seconds", 1},
                                                     {"ms", 1e-3}, {"us", 1e-6}, {"\u00B5s", 1e-6},
                                                     {"min", 60},  {"h", 3600}};
  const std::string name = to_lowercase(column.name);
  std::string unit =
      column.unit.empty() ? name.substr(name.find_last_of(" _/") + 1) : to_lowercase(column.unit);
  // A name of several words may end in a unit.
  if (!seconds.contains(unit) && column.unit.empty() && step < 1 &&
      name.find_first_of("([") == std::string::npos && !unit.starts_with("min") &&
      !unit.starts_with("hour"))
    unit = "s";
  if (!seconds.contains(unit)) return " Its unit is unknown, so it gives no sample rate.";
  recording.sample_rate = 1 / seconds.at(unit) / step;
  return concatenate_text(" Read in ", unit, ", it gives ", recording.sample_rate, " Hz.");
}

inline Recording read_text(const std::filesystem::path& path, const RecordingOptions& options) {
  const TextTable table(path, options);
  const TextLayout& layout = table.layout;
  Recording recording{.time_axis = 0};
  for (const auto& [channel, role] : layout.columns) {
    if (role == ColumnRole::signal) recording.channels.push_back(channel);
  }
  const Index channel_count = std::ssize(recording.channels);
  std::vector<double> values;
  std::vector<std::vector<double>> times(layout.columns.size());
  std::vector<Index> number_counts(layout.columns.size());
  std::vector<Index> skipped_lines;
  Index sample_count = 0;
  const Index cut_line = table.visit_rows([&](const TextRow& row, bool is_sample) {
    if (!is_sample && row.line_number > layout.first_line_number)
      skipped_lines.push_back(row.line_number);
    if (!is_sample) return;
    check_recording_size(channel_count, ++sample_count);
    append_row(row, table, values, times, number_counts);
  });
  check_argument(sample_count > channel_count, "the ", sample_count, " rows must outnumber the ",
                 channel_count, " numeric columns; save one sample per row");
  recording.values =
      Matrix<double>(Eigen::Map<Matrix<double>>(values.data(), channel_count, sample_count));

  std::vector<std::string>& notes = recording.notes;
  notes.push_back(concatenate_text("The samples start on line ", layout.first_line_number,
                                   ", with a decimal ",
                                   layout.decimal_mark == '.' ? "point." : "comma."));
  if (!skipped_lines.empty())
    notes.push_back(concatenate_text("Skipped ", skipped_lines.size(),
                                     " lines that are comments, events or empty cells, from line ",
                                     skipped_lines[0], " on."));
  if (cut_line > 0)
    notes.push_back(
        concatenate_text("Skipped the last line, ", cut_line, ", which is incomplete."));
  for (std::size_t index = 0; index < layout.columns.size(); ++index) {
    const auto& [channel, role] = layout.columns[index];
    check_argument(
        2 * number_counts[index] <= sample_count, table.describe_column(index),
        " is empty in most of the first rows, and not in most others; fill or delete the column");
    if (role == ColumnRole::signal ||
        (role == ColumnRole::sparse && channel.name.empty() && number_counts[index] == 0))
      continue;
    constexpr std::array reasons{
        "",          "the time.",      "a sample index.",       "a status channel.",
        "a marker.", "which is text.", "which is mostly empty."};
    notes.push_back(
        "Excluded " + table.describe_column(index) + ", " +
        reasons[static_cast<std::size_t>(role)] +
        (role == ColumnRole::time ? infer_sample_rate(channel, times[index], recording) : ""));
  }
  return recording;
}

/// Writes one line. A cell is quoted if it must be, and text that a spreadsheet would evaluate as a
/// formula gets a leading apostrophe.
inline void write_row(std::ostream& stream, const std::vector<std::string>& cells, char delimiter) {
  for (std::size_t index = 0; std::string cell : cells) {
    if (index++ > 0) stream << delimiter;
    const std::size_t start = cell.find_first_not_of(" \t\r\n");
    if (cell.size() > 1 && start < cell.size() && cell.find_first_of("=+-@") == start &&
        !is_number(cell) && !is_missing_value(cell))
      cell.insert(0, 1, '\'');
    if (cell.find_first_of(std::string{delimiter, '"', '\r', '\n'}) == std::string::npos &&
        (cell.empty() || start == 0)) {
      stream << cell;
      continue;
    }
    std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
    csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
    stream << quoted;
  }
  stream << '\n';
}

/// The shortest text that reads as channel `row` of sample `t`.
inline std::string format_value(const Recording& recording, Index row, Index t, char decimal_mark) {
  std::array<char, 32> digits{};
  const auto* const singles = std::get_if<Matrix<float>>(&recording.values);
  std::string cell(digits.data(),
                   singles != nullptr
                       ? std::to_chars(digits.begin(), digits.end(), (*singles)(row, t)).ptr
                       : std::to_chars(digits.begin(), digits.end(),
                                       std::get<Matrix<double>>(recording.values)(row, t))
                             .ptr);
  std::ranges::replace(cell, '.', decimal_mark);
  return cell;
}

/// Copies the rows of `recording.path`, with the cells of its channels replaced.
inline void copy_text(const std::filesystem::path& path, const Recording& recording) {
  const TextTable table(recording.path, recording.options);
  const auto column_count = std::ssize(table.layout.columns);
  check_template_shape(recording, column_count, recording.cols());
  write_file(path, [&](std::ostream& stream) {
    Index t = 0;
    table.visit_rows([&](TextRow row, bool is_sample) {
      for (Index i = 0; is_sample && t < recording.cols() && i < recording.rows(); ++i) {
        const auto column = static_cast<std::size_t>(recording.channels.data()[i].file_index);
        row.cells.resize(std::max(row.cells.size(), column + 1));
        std::string value = format_value(recording, i, t, table.layout.decimal_mark);
        if (!is_missing_value(value) || !is_missing_value(row.cells[column]))
          row.cells[column] = std::move(value);
      }
      t += is_sample ? 1 : 0;
      write_row(stream, row.cells, table.layout.delimiter);
    });
    check_template_shape(recording, column_count, t);
  });
}

/// Writes a header, a column of times if the rate is known, and the channels.
inline void write_text(const std::filesystem::path& path, const Recording& recording) {
  const char delimiter = to_lowercase(path.extension()) == ".csv" ? ',' : '\t';
  const bool has_times = recording.sample_rate > 0;
  write_file(path, [&](std::ostream& stream) {
    std::vector<std::string> cells(has_times ? 1 : 0, "Time (s)");
    for (Index index = 0; const Channel& channel : recording.channels) {
      const std::string name =
          channel.name.empty() ? "Channel " + std::to_string(index) : channel.name;
      cells.push_back(channel.unit.empty() ? name : name + " (" + channel.unit + ')');
      ++index;
    }
    write_row(stream, cells, delimiter);
    for (Index t = 0; t < recording.cols(); ++t) {
      std::array<char, 32> digits{};
      cells.clear();
      if (has_times)
        cells.emplace_back(digits.data(),
                           std::to_chars(digits.begin(), digits.end(),
                                         static_cast<double>(t) / recording.sample_rate)
                               .ptr);
      for (Index i = 0; i < recording.rows(); ++i)
        cells.push_back(format_value(recording, i, t, '.'));
      write_row(stream, cells, delimiter);
    }
  });
}

} // namespace nisica::detail
