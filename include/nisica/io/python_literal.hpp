// A parser for the subset of Python literals that occurs in .npy headers.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>
#include <vector>

namespace nisica::detail {

struct PythonLiteral {
  enum class Kind { string, integer, boolean, sequence, dictionary };

  Kind kind = Kind::string;
  std::string text{};
  Index number = 0;
  /// A list's or tuple's items; a dictionary's keys and values, interleaved.
  std::vector<PythonLiteral> items{};

  const PythonLiteral& expect_kind(Kind expected) const {
    check_argument(kind == expected, "the .npy header contains a value of the wrong type");
    return *this;
  }

  const PythonLiteral& get_value(std::string_view key) const {
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
      if (items[i].text == key) return items[i + 1];
    }
    throw_invalid_input("the .npy header has no key '", key, "'");
  }
};

class PythonLiteralParser {
public:
  static PythonLiteral parse(std::string_view text) {
    PythonLiteralParser parser(text);
    PythonLiteral result = parser.parse_value(0);
    parser.skip_whitespace();
    parser.check_syntax(parser.remaining_text_.empty());
    return result;
  }

private:
  using Kind = PythonLiteral::Kind;
  static constexpr int max_depth = 16;

  explicit PythonLiteralParser(std::string_view text)
      : remaining_text_(text), total_length_(text.size()) {}

  PythonLiteral parse_value(int depth) {
    check_syntax(depth < max_depth);
    if (try_consume("{")) return parse_collection(Kind::dictionary, "}", depth);
    if (try_consume("(")) return parse_collection(Kind::sequence, ")", depth);
    if (try_consume("[")) return parse_collection(Kind::sequence, "]", depth);
    if (try_consume("'")) return parse_string('\'');
    if (try_consume("\"")) return parse_string('"');
    if (try_consume("True")) return {.kind = Kind::boolean, .number = 1};
    if (try_consume("False")) return {.kind = Kind::boolean, .number = 0};
    return parse_integer();
  }

  PythonLiteral parse_collection(Kind kind, std::string_view closing_bracket, int depth) {
    PythonLiteral result{.kind = kind};
    while (!try_consume(closing_bracket)) {
      result.items.push_back(parse_value(depth + 1));
      if (kind == Kind::dictionary) {
        check_syntax(try_consume(":"));
        result.items.push_back(parse_value(depth + 1));
      }
      check_syntax(try_consume(",") || remaining_text_.starts_with(closing_bracket));
    }
    return result;
  }

  PythonLiteral parse_string(char quote) {
    const std::size_t end = remaining_text_.find(quote);
    check_syntax(end != std::string_view::npos);
    PythonLiteral result{.text = std::string(remaining_text_.substr(0, end))};
    remaining_text_.remove_prefix(end + 1);
    // Replace non-printable characters, since error messages quote the text.
    std::ranges::replace_if(result.text, [](char c) { return c < ' ' || c > '~'; }, '?');
    return result;
  }

  PythonLiteral parse_integer() {
    PythonLiteral result{.kind = Kind::integer};
    const auto [end, error] = std::from_chars(
        remaining_text_.data(), remaining_text_.data() + remaining_text_.size(), result.number);
    check_syntax(error == std::errc{});
    remaining_text_.remove_prefix(static_cast<std::size_t>(end - remaining_text_.data()));
    try_consume("L"); // the suffix of Python 2's long integers
    return result;
  }

  void skip_whitespace() {
    remaining_text_.remove_prefix(
        std::min(remaining_text_.find_first_not_of(" \t\r\n"), remaining_text_.size()));
  }

  bool try_consume(std::string_view token) {
    skip_whitespace();
    if (!remaining_text_.starts_with(token)) return false;
    remaining_text_.remove_prefix(token.size());
    return true;
  }

  void check_syntax(bool condition) const {
    check_argument(condition, "the .npy header has a syntax error at offset ",
                   total_length_ - remaining_text_.size());
  }

  std::string_view remaining_text_;
  std::size_t total_length_;
};

} // namespace nisica::detail
