// Number formatting for pages and console messages.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace example {

/// Formats `value` with `decimal_count` decimals and a Unicode minus sign. NaN becomes a dash.
std::string format_fixed(double value, int decimal_count = 3);
/// Formats `value` with at most `digit_count` significant digits.
std::string format_general(double value, int digit_count = 6);
/// Returns, for example, "1.234 ± 0.005".
std::string format_with_error(double value, double error, int decimal_count = 3);
/// Formats a nonnegative `count` with thousands separators: "50,000".
std::string format_count(std::ptrdiff_t count);
/// Concatenates `items` with `separator` between them.
std::string join_strings(const std::vector<std::string>& items,
                         const std::string& separator = ", ");

} // namespace example
