// Infers the delimiter, header, columns and decimal mark of delimited text from its first rows.
//
// The table is what most rows look like. It starts at the first row with numbers in the table's
// numeric columns, and the nearest row above with a distinct name for each column is its header.
#pragma once

#include <nisica/io/signals/auxiliary_channels.hpp>
#include <nisica/io/signals/text_cells.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace nisica::detail {

using TextRows = std::span<const TextRow>;

/// A `sparse` column is mostly empty, and a `marker` is an integer that rarely changes.
enum class ColumnRole : char { signal, time, sample_index, status, marker, text, sparse };

struct ColumnLayout {
  Channel channel{};
  ColumnRole role = ColumnRole::signal;
};

struct TextLayout {
  char delimiter = ',';
  char decimal_mark = '.';
  /// The line number of the first sample.
  Index first_line_number = 1;
  std::vector<ColumnLayout> columns{};
};

/// Selects the delimiter that gives most rows two numbers, and leaves the fewest malformed numbers.
inline std::vector<TextRow> split_rows(const std::string& prefix, Index first_line,
                                       char& delimiter) {
  std::vector<TextRow> best_rows;
  Index min_text_count = std::numeric_limits<Index>::max();
  for (const char candidate : {'\t', ';', '|', ',', ' '}) {
    if (prefix.find(candidate) == std::string::npos) continue;
    std::vector<TextRow> rows;
    std::istringstream input(prefix);
    tokenize_text(input, candidate, [&](const TextRow& row) {
      if (row.line_number >= first_line && !row.is_empty()) rows.push_back(row);
    });
    Index numeric_row_count = 0;
    Index text_count = 0;
    for (const TextRow& row : rows) {
      if (std::ranges::count_if(row.cells, is_number) < 2) continue;
      ++numeric_row_count;
      text_count += std::ranges::count_if(row.cells, [](const std::string& cell) {
        return !is_number(cell) && !is_missing_value(cell);
      });
    }
    if (2 * numeric_row_count <= std::ssize(rows)) continue;
    text_count = (text_count + numeric_row_count / 2) / numeric_row_count;
    if (text_count >= min_text_count) continue;
    min_text_count = text_count;
    delimiter = candidate;
    best_rows = std::move(rows);
  }
  check_argument(!best_rows.empty(),
                 "most lines must have two or more numbers, without units, separated by commas, "
                 "semicolons, tabs or spaces");
  return best_rows;
}

/// Returns one column per cell of the most frequent row length, as signal, text or sparse.
inline std::vector<ColumnLayout> classify_columns(TextRows rows) {
  std::map<std::size_t, Index> row_counts;
  for (const TextRow& row : rows) ++row_counts[row.cells.size()];
  std::vector<ColumnLayout> columns(
      std::ranges::max_element(row_counts, {}, [](auto entry) { return entry.second; })->first);
  for (std::size_t column = 0; column < columns.size(); ++column) {
    Index number_count = 0;
    Index text_count = 0;
    for (const TextRow& row : rows.last((rows.size() + 1) / 2)) { // below any title
      const std::string& cell = row.get_cell(column);
      if (!is_missing_value(cell)) ++(resembles_number(cell) ? number_count : text_count);
    }
    if (4 * (number_count + text_count) < std::ssize(rows)) {
      columns[column].role = ColumnRole::sparse;
    } else if (number_count <= text_count) {
      columns[column].role = ColumnRole::text;
    }
  }
  return columns;
}

/// Whether `row` starts with a comment marker, and not with a label in a column of text.
inline bool is_comment_row(const TextRow& row, const std::vector<ColumnLayout>& columns) {
  const std::string& cell = row.cells[0];
  return starts_comment(cell) &&
         (columns[0].role != ColumnRole::text || row.cells.size() < columns.size() ||
          cell.size() == 1 || cell[1] == ' ');
}

/// Whether the numeric columns of `row` hold a sample, and not a setting or names.
inline bool is_sample_row(const TextRow& row, const std::vector<ColumnLayout>& columns) {
  const std::string& first_cell = row.cells[0];
  // A setting has a label, and otherwise a malformed first cell is an error.
  const bool is_setting = columns[0].role == ColumnRole::signal && !resembles_number(first_cell) &&
                          !is_missing_value(first_cell) &&
                          (first_cell.ends_with('=') || first_cell.ends_with(':') ||
                           std::equal(row.cells.begin() + 1, row.cells.end(), row.cells.rbegin()));
  if (is_setting || is_comment_row(row, columns)) return false;
  Index value_count = 0;
  Index text_count = 0;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (columns[column].role != ColumnRole::signal) continue;
    if (column >= row.cells.size()) return false;
    const std::string& cell = row.cells[column];
    if (!cell.empty()) ++(is_number(cell) || is_missing_value(cell) ? value_count : text_count);
  }
  return value_count > text_count;
}

/// Whether `row` numbers the columns from 0 or 1, as pandas does by default.
inline bool is_numbered_header(const TextRow& row) {
  const std::span cells = std::span(row.cells).subspan(is_number(row.cells[0]) ? 0 : 1);
  const std::size_t first = !cells.empty() && cells[0] == "1" ? 1 : 0;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (cells[index] != std::to_string(first + index)) return false;
  }
  return cells.size() >= 2;
}

/// Whether the first of `rows` labels the columns, as wavelengths do: it has three or more
/// increasing positive integers, and each of the many other rows has a fraction.
inline bool is_integer_header(TextRows rows) {
  const auto has_only_integers = [](const TextRow& row) {
    return std::ranges::all_of(row.cells, [](const std::string& cell) {
      return !cell.empty() && cell.find_first_not_of("0123456789") == std::string::npos;
    });
  };
  if (rows.size() < 9 || rows[0].cells.size() < 3 || !has_only_integers(rows[0])) return false;
  double previous = 0;
  for (const std::string& cell : rows[0].cells) {
    const double value = parse_number(cell).value_or(0);
    if (value <= previous) return false;
    previous = value;
  }
  return std::ranges::all_of(rows.subspan(1), [](const TextRow& row) {
    return std::ranges::any_of(row.cells, [](const std::string& cell) {
      return cell.find_first_of(".,") != std::string::npos;
    });
  });
}

inline std::string strip_brackets(const std::string& text) {
  const bool has_brackets = (text.starts_with('(') && text.ends_with(')')) ||
                            (text.starts_with('[') && text.ends_with(']'));
  return has_brackets ? text.substr(1, text.size() - 2) : text;
}

inline bool is_unit_cell(const std::string& cell) {
  if (cell.empty() || strip_brackets(cell) != cell) return true;
  const std::string text = to_lowercase(cell);
  for (const char* unit :
       {"v",  "mv",      "uv",  "\u00B5v",    "\u03BCv",    "nv",    "t",    "ft",
        "pt", "s",       "ms",  "microvolts", "millivolts", "volts", "sec",  "seconds",
        "us", "\u00B5s", "min", "h",          "g",          "pa",    "a.u.", "-"}) {
    if (text == unit) return true;
  }
  return false;
}

/// Splits a header cell such as "Fp1 (uV)" or "Fp1 [uV]".
inline Channel parse_column_title(std::string title) {
  if (title.size() > 2 && title.starts_with('\'') && title.ends_with('\''))
    title = title.substr(1, title.size() - 2);
  const std::size_t bracket = title.find_last_of("([");
  if (bracket == std::string::npos || bracket == 0) return {title};
  const std::string unit = strip_brackets(title.substr(bracket));
  if (unit.empty() || !is_unit_cell(unit)) return {title};
  return {title.substr(0, title.find_last_not_of(' ', bracket - 1) + 1), unit};
}

inline bool is_increasing(const std::vector<double>& values) {
  return std::ranges::adjacent_find(values, std::greater_equal{}) == values.end();
}

/// Whether `row` has one unit per column, apart from a label in the first.
inline bool is_unit_row(const TextRow& row) {
  return row.cells.size() >= 2 &&
         std::all_of(row.cells.begin() + 1, row.cells.end(), is_unit_cell) &&
         (is_unit_cell(row.cells[0]) || row.cells.size() > 2) && !row.cells[1].empty();
}

/// Returns `row` as one name per column, without a comment marker; or nothing if it is no header.
/// R omits the name of a first column of row names.
inline std::optional<TextRow> to_header(TextRow row, const TextLayout& layout, TextRows samples) {
  std::vector<std::string>& names = row.cells;
  if (starts_comment(names[0])) {
    names[0].erase(0, names[0].find_first_not_of("#%/ "));
    if (names[0].empty() && layout.delimiter == ' ') names.erase(names.begin());
  }
  while (!names.empty() && names.back().empty()) names.pop_back();
  const std::vector<ColumnLayout>& columns = layout.columns;
  std::size_t used_count = columns.size();
  while (used_count > 0 && columns[used_count - 1].role == ColumnRole::sparse) --used_count;
  std::vector<double> row_numbers;
  for (const TextRow& sample : samples)
    row_numbers.push_back(parse_number(sample.cells[0]).value_or(0));
  if (names.size() + 1 == used_count &&
      (columns[0].role == ColumnRole::text || is_increasing(row_numbers)))
    names.insert(names.begin(), "");
  // A last column of events has no cell in the rows without one.
  const std::size_t max_count = columns.size() + (layout.delimiter == ' ' ? 0 : 1);
  const auto is_value = [](const std::string& cell) {
    return resembles_number(cell) && cell.find_first_of(".,") != std::string::npos;
  };
  if (names.size() < std::max<std::size_t>(used_count, 2) || names.size() > max_count ||
      std::ranges::any_of(names, is_value))
    return {};
  return row;
}

/// Takes the names and units from the `preamble` rows. Throws InvalidInput if none is a header, and
/// the last looks like one of another table.
inline void read_header(TextRows preamble, TextRows samples, TextLayout& layout) {
  const TextRow* units = nullptr;
  std::optional<TextRow> header;
  for (auto row = preamble.rbegin(); row != preamble.rend(); ++row) {
    if (is_unit_row(*row) && row + 1 != preamble.rend()) {
      if (row->cells.size() + 1 >= layout.columns.size()) units = &*row;
      continue;
    }
    const std::optional<TextRow> candidate = to_header(*row, layout, samples);
    if (!candidate) continue;
    // A setting that is the same for every channel is the header only if there is no other.
    const bool is_setting =
        std::set(candidate->cells.begin() + 1, candidate->cells.end()).size() == 1 &&
        candidate->cells.size() > 2;
    if (is_setting && is_number(candidate->cells[1])) continue;
    if (!header || !is_setting) header = candidate;
    if (!is_setting) break;
  }
  if (!header) {
    if (preamble.empty() || is_comment_row(preamble.back(), layout.columns)) return;
    const std::vector<std::string>& cells = preamble.back().cells;
    const auto name_count =
        std::ranges::count_if(cells, [](const auto& cell) { return !cell.empty(); });
    check_argument(name_count < 2 || std::ranges::any_of(cells, resembles_number), "line ",
                   preamble.back().line_number, " has ", name_count,
                   " names, but the rows below have ", layout.columns.size(),
                   " cells; name every column and quote what contains the delimiter, or set "
                   "RecordingOptions::first_line to skip the line");
    return;
  }
  layout.columns.resize(std::max(layout.columns.size(), header->cells.size()),
                        {.role = ColumnRole::sparse});
  for (std::size_t column = 0; ColumnLayout & entry : layout.columns) {
    entry.channel = parse_column_title(convert_to_utf8(header->get_cell(column)));
    if (units != nullptr && units->get_cell(column) != "-" && is_unit_cell(units->get_cell(column)))
      entry.channel.unit = strip_brackets(convert_to_utf8(units->get_cell(column)));
    ++column;
  }
}

inline ColumnRole infer_role(const Channel& channel, TextRows rows, std::size_t column) {
  constexpr std::size_t min_ramp_length = 8;
  constexpr std::size_t min_sample_count = 256; // so that no slow signal is a clock by chance
  if (is_status_channel(channel.name)) return ColumnRole::status;
  const std::string name = to_lowercase(channel.name);
  const std::string word = name.substr(0, name.find_first_of(" _([/"));
  if (word == "time" || word == "times" || word == "timestamp" || word == "timestamps" ||
      word == "seconds")
    return ColumnRole::time;
  std::vector<double> values;
  for (const TextRow& row : rows) {
    if (const auto value = parse_number(row.get_cell(column))) values.push_back(*value);
  }
  // In a leading column, fewer samples are enough.
  const bool is_ramp = column < 2 && values.size() >= min_ramp_length && is_increasing(values);
  const bool has_counter_name = word == "t" || word == "sample" || word == "index";
  if (!is_ramp && values.size() < min_sample_count)
    return has_counter_name && is_counter(values) ? ColumnRole::sample_index : ColumnRole::signal;
  const double step = find_clock_step(values);
  if (is_ramp || step > 0) return step == 1 ? ColumnRole::sample_index : ColumnRole::time;
  // The time within an epoch is a counter with fractions.
  if (find_regular_increment(values, 1, 0.8, 1e-6) > 0) return ColumnRole::sample_index;
  // Beside signals with fractions, an integer that changes in under 5% of the samples is a code.
  const auto is_integer = [](const TextRow& row, std::size_t index) {
    return row.get_cell(index).find_first_of(".,") == std::string::npos;
  };
  const auto change_count =
      static_cast<std::size_t>(std::unique(values.begin(), values.end()) - values.begin());
  const bool is_marker =
      20 * change_count < values.size() &&
      std::ranges::all_of(
          rows, [&](const TextRow& row) { return is_integer(row, column); }) &&
      std::ranges::count_if(
          rows.back().cells,
          [](const std::string& cell) {
            return is_number(cell) && cell.find_first_of(".,") != std::string::npos;
          }) >= 2;
  return is_marker ? ColumnRole::marker : ColumnRole::signal;
}

/// Returns the decimal mark that the signals' cells establish, such as 0,5 or 1.25.
inline char infer_decimal_mark(TextRows rows, const std::vector<ColumnLayout>& columns) {
  std::string ambiguous_cell;
  bool has_ambiguous_comma = false;
  bool has_integer = false;
  for (const TextRow& row : rows) {
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (columns[column].role != ColumnRole::signal) continue;
      const std::string& cell = row.get_cell(column);
      const std::optional<double> with_point = parse_number(cell, '.');
      const std::optional<double> with_comma = parse_number(cell, ',');
      if (with_point.has_value() != with_comma.has_value()) return with_point ? '.' : ',';
      if (!with_point) continue;
      has_integer |= with_point == with_comma;
      if (with_point == with_comma) continue;
      has_ambiguous_comma |= cell.find(',') != std::string::npos;
      if (ambiguous_cell.empty())
        ambiguous_cell = concatenate_text("line ", row.line_number, ": '", cell, "'");
    }
  }
  check_argument(ambiguous_cell.empty() || (!has_ambiguous_comma && !has_integer), ambiguous_cell,
                 " may have a decimal mark or a thousands separator; set RecordingOptions::decimal "
                 "to point or comma");
  return '.';
}

/// `prefix` is whole lines from the start of a file. Throws InvalidInput if the text has no table
/// of numbers, or has more than one reading.
inline TextLayout infer_text_layout(const std::string& prefix, const RecordingOptions& options) {
  const std::string& decimal = options.decimal;
  check_argument(decimal.empty() || decimal == "point" || decimal == "comma",
                 "RecordingOptions::decimal = '", decimal, "' must be point or comma");
  check_argument(!prefix.empty(), "the file is empty");
  check_argument(prefix.find('\0') == std::string::npos,
                 "the file must be .npy, WAV, FLAC, EDF, BDF, BrainVision, MAT or UTF-8 text, but "
                 "it is UTF-16 or "
                 "binary; save a spreadsheet as CSV UTF-8");
  TextLayout layout;
  const std::vector<TextRow> rows = split_rows(prefix, options.first_line, layout.delimiter);
  layout.columns = classify_columns(rows);
  auto first_sample = std::ranges::find_if(
      rows, [&](const TextRow& row) { return is_sample_row(row, layout.columns); });
  if (first_sample != rows.end() &&
      (is_numbered_header(*first_sample) || is_integer_header({first_sample, rows.end()})) &&
      (first_sample == rows.begin() || first_sample[-1].cells.size() != layout.columns.size()))
    ++first_sample;
  check_argument(first_sample != rows.end(), "the file must have a row of numbers");
  layout.first_line_number = first_sample->line_number;
  const TextRows samples(first_sample, rows.end());
  std::vector<TextRow> sample_rows;
  std::ranges::copy_if(samples, std::back_inserter(sample_rows),
                       [&](const TextRow& row) { return is_sample_row(row, layout.columns); });
  check_argument(!sample_rows.empty(), "the file must have a row of numbers");
  read_header({rows.begin(), first_sample}, sample_rows, layout);
  for (std::size_t index = 0; ColumnLayout & column : layout.columns) {
    column.channel.file_index = static_cast<Index>(index);
    const std::string& name = column.channel.name;
    if (column.role == ColumnRole::signal && (name.empty() || is_status_channel(name) ||
                                              std::ranges::count(options.kept_channels, name) == 0))
      column.role = infer_role(column.channel, sample_rows, index);
    ++index;
  }
  layout.decimal_mark = decimal == "comma" ? ',' : '.';
  if (decimal.empty()) layout.decimal_mark = infer_decimal_mark(sample_rows, layout.columns);
  return layout;
}

} // namespace nisica::detail
