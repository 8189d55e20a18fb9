#include <common/format.hpp>

#include <cmath>
#include <iomanip>
#include <sstream>

namespace example {

std::string format_fixed(double value, int decimal_count) {
  if (std::isnan(value)) return "–";
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimal_count) << std::abs(value);
  const bool rounds_to_zero = text.str().find_first_not_of("0.") == std::string::npos;
  return (value < 0 && !rounds_to_zero ? "−" : "") + text.str();
}

std::string format_general(double value, int digit_count) {
  std::ostringstream text;
  text << (value < 0 ? "−" : "") << std::setprecision(digit_count) << std::abs(value);
  return text.str();
}

std::string format_with_error(double value, double error, int decimal_count) {
  return format_fixed(value, decimal_count) + " ± " + format_fixed(error, decimal_count);
}

std::string format_count(std::ptrdiff_t count) {
  if (count < 1000) return std::to_string(count);
  return format_count(count / 1000) + ',' + std::to_string(1000 + count % 1000).substr(1);
}

std::string join_strings(const std::vector<std::string>& items, const std::string& separator) {
  std::string text;
  for (std::size_t index = 0; index < items.size(); ++index)
    text += (index == 0 ? "" : separator) + items[index];
  return text;
}

} // namespace example
