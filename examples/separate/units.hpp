// Physical units with metric prefixes.
#pragma once

#include "recording.hpp"

#include <map>
#include <optional>
#include <string>
#include <utility>

namespace separate {

/// Splits a unit such as "uV" or "millivolts" into a factor and a lowercase symbol.
inline std::pair<double, std::string> parse_unit(const std::string& unit) {
  static const std::map<std::string, double> prefixes{
      {"milli", 1e-3},  {"micro", 1e-6}, {"k", 1e3},   {"m", 1e-3},  {"u", 1e-6}, {"\u00B5", 1e-6},
      {"\u03BC", 1e-6}, {"n", 1e-9},     {"p", 1e-12}, {"f", 1e-15}, {"", 1}};
  static const std::map<std::string, std::string> symbols{
      {"v", "v"},     {"volt", "v"}, {"volts", "v"}, {"t", "t"},
      {"t/m", "t/m"}, {"pa", "pa"},  {"a", "a"}};
  const std::string text = to_lowercase(unit);
  for (const auto& [prefix, factor] : prefixes) {
    if (text.starts_with(prefix) && symbols.contains(text.substr(prefix.size())))
      return {factor, symbols.at(text.substr(prefix.size()))};
  }
  return {1, text};
}

/// The factor that converts values in `unit` to `target_unit`; nothing if they are incompatible.
inline std::optional<double> find_conversion_factor(const std::string& unit,
                                                    const std::string& target_unit) {
  const auto [factor, symbol] = parse_unit(unit);
  const auto [target_factor, target_symbol] = parse_unit(target_unit);
  return symbol == target_symbol ? std::optional(factor / target_factor) : std::nullopt;
}

} // namespace separate
