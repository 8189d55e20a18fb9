// The rows, cells and numbers of delimited text.
#pragma once

#include <nisica/io/signals/common.hpp>

#include <csv.h>

#include <algorithm>
#include <functional>
#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nisica::detail {

struct TextRow {
  /// Counts from 1.
  Index line_number = 1;
  std::vector<std::string> cells{};

  bool is_empty() const { return std::ranges::all_of(cells, &std::string::empty); }

  /// Empty beyond the last cell.
  const std::string& get_cell(std::size_t column) const {
    static const std::string empty_cell;
    return column < cells.size() ? cells[column] : empty_cell;
  }
};

/// Collects libcsv's callbacks. Rows are visited outside them, so that no exception crosses C code.
struct RowCollector {
  bool merges_delimiters = false;
  bool follows_carriage_return = false;
  Index line_number = 1;
  TextRow row{};
  std::vector<TextRow> rows{};

  static void add_cell(void* bytes, std::size_t size, void* collector) {
    auto& self = *static_cast<RowCollector*>(collector);
    const std::string_view cell(static_cast<const char*>(bytes), size);
    self.follows_carriage_return = false;
    self.line_number += std::ranges::count(cell, '\n');
    if (size > 0 || !self.merges_delimiters) self.row.cells.emplace_back(cell);
  }

  static void end_row(int terminator, void* collector) {
    auto& self = *static_cast<RowCollector*>(collector);
    if (terminator != '\n' || !self.follows_carriage_return) ++self.line_number;
    self.follows_carriage_return = terminator == '\r';
    if (self.row.cells.size() > 1 || !std::ranges::all_of(self.row.cells, &std::string::empty))
      self.rows.push_back(self.row);
    self.row.cells.clear();
    self.row.line_number = self.line_number;
  }
};

inline bool is_digit(char character) { return character >= '0' && character <= '9'; }

/// Calls `visit_row` for each row of `input` that is not a blank line. Skips a UTF-8 byte-order
/// mark. If `delimiter` is a space, any run of spaces and tabs is one delimiter.
inline void tokenize_text(std::istream& input, char delimiter,
                          const std::function<void(const TextRow&)>& visit_row) {
  constexpr std::size_t max_cell_size = 1 << 16;
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL | CSV_APPEND_NULL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> parser_guard(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  RowCollector collector{.merges_delimiters = delimiter == ' '};
  const auto visit_rows = [&] {
    for (const TextRow& row : collector.rows) visit_row(row);
    collector.rows.clear();
  };

  std::string buffer(1 << 16, '\0');
  for (bool is_first_block = true; input; is_first_block = false) {
    input.read(buffer.data(), std::ssize(buffer));
    if (delimiter == ' ') std::ranges::replace(buffer, '\t', ' ');
    std::string_view block(buffer.data(), static_cast<std::size_t>(input.gcount()));
    if (is_first_block && block.starts_with("\xEF\xBB\xBF")) block.remove_prefix(3);
    const std::size_t parsed_size =
        csv_parse(&parser, block.data(), block.size(), RowCollector::add_cell,
                  RowCollector::end_row, &collector);
    check_argument(parsed_size == block.size(), csv_strerror(csv_error(&parser)));
    visit_rows();
    check_argument(csv_get_buffer_size(&parser) <= 2 * max_cell_size, "line ",
                   collector.row.line_number, ": a cell must have at most ", max_cell_size,
                   " bytes; a quotation mark may be unmatched");
    check_argument(collector.row.cells.size() <= 2 * max_recorded_channel_count, "line ",
                   collector.row.line_number, " must have at most ", max_recorded_channel_count,
                   " channels; save one sample per row");
  }
  check_argument(!input.bad(), "cannot read line ", collector.line_number);
  csv_fini(&parser, RowCollector::add_cell, RowCollector::end_row, &collector);
  visit_rows();
}

/// Parses a finite number with `decimal_mark`, a point or a comma. The other mark, a space or an
/// apostrophe may separate groups of three digits.
inline std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  if (decimal_mark == '.') {
    if (const auto value = parse_plain_number(cell)) return value;
  }
  const auto consume_prefix = [&](std::string_view prefix) {
    const bool is_found = cell.starts_with(prefix);
    if (is_found) cell.remove_prefix(prefix.size());
    return is_found;
  };
  const auto count_digits = [&] {
    return static_cast<std::size_t>(std::ranges::find_if_not(cell, is_digit) - cell.begin());
  };
  while (consume_prefix(" ") || consume_prefix("\u00A0")) continue;
  while (cell.ends_with(' ') || cell.ends_with("\u00A0"))
    cell.remove_suffix(cell.back() == ' ' ? 1 : 2);
  std::string text = consume_prefix("-") || consume_prefix("\u2212") ? "-" : "";
  if (text.empty()) consume_prefix("+");
  if (cell.starts_with('-')) return {};

  const std::size_t leading_count = count_digits();
  const bool may_have_groups = leading_count >= 1 && leading_count <= 3 && cell[0] != '0';
  text += cell.substr(0, leading_count);
  cell.remove_prefix(leading_count);
  while (may_have_groups && std::ranges::any_of(
                                std::initializer_list<std::string_view>{
                                    decimal_mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F"},
                                consume_prefix)) {
    if (count_digits() != 3) return {};
    text += cell.substr(0, 3);
    cell.remove_prefix(3);
  }
  if (decimal_mark == ',' && cell.find('.') != std::string_view::npos) return {};
  if (consume_prefix({&decimal_mark, 1})) text += '.';
  return parse_plain_number(text += cell);
}

/// The same with a point if possible, and otherwise with a comma.
inline std::optional<double> parse_number(std::string_view cell) {
  const std::optional<double> value = parse_number(cell, '.');
  return value ? value : parse_number(cell, ',');
}

inline bool is_number(const std::string& cell) { return parse_number(cell).has_value(); }

/// Whether `cell` is a number, possibly a malformed one such as "12 uV", and not a date or a time.
inline bool resembles_number(const std::string& cell) {
  if (is_number(cell)) return true;
  const std::size_t first_digit = cell.find_first_of("0123456789");
  const auto is_date_separator = [](char mark) {
    return mark == '-' || mark == '/' || mark == '.';
  };
  const auto is_letter = [](char letter) { return (letter | 32) >= 'a' && (letter | 32) <= 'z'; };
  return first_digit != std::string::npos && cell.find(':') == std::string::npos &&
         std::ranges::none_of(cell.substr(0, first_digit), is_letter) &&
         std::ranges::count_if(cell.substr(first_digit), is_date_separator) < 2;
}

/// Whether `cell` is empty, or a marker of a missing value such as NaN or NA.
inline bool is_missing_value(const std::string& cell) {
  const std::string text = to_lowercase(cell);
  return text.empty() || text == "nan" || text == "-nan" || text == "na" || text == "n/a" ||
         text == "#n/a" || text == "null";
}

/// Whether a comment starts in `cell`.
inline bool starts_comment(const std::string& cell) {
  return (cell.starts_with('#') && !is_missing_value(cell)) || cell.starts_with('%') ||
         cell.starts_with("//");
}

} // namespace nisica::detail
