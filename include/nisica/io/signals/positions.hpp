// Electrode positions: from the names of the 10-10 system, and from files.
#pragma once

#include <nisica/io/signals/text_cells.hpp>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <numbers>
#include <string>
#include <vector>

namespace nisica::detail {

/// From angles in degrees: from the vertex, and from the nose towards the right ear.
inline Eigen::Vector3d make_direction(double polar_angle, double azimuth) {
  constexpr double degree = std::numbers::pi / 180;
  return {std::sin(polar_angle * degree) * std::sin(azimuth * degree),
          std::sin(polar_angle * degree) * std::cos(azimuth * degree),
          std::cos(polar_angle * degree)};
}

/// The position of a name such as "FC3", "EEG Fp1-REF" or "Cz..", on the unit sphere whose equator
/// passes through Fpz, T7 and Oz (Oostenveld and Praamstra, Clin. Neurophysiol. 112, 2001). A row
/// divides the circle through its point on the midline and its two on the equator evenly.
inline std::optional<Position> find_standard_position(const std::string& label) {
  std::string name = to_lowercase(label);
  if (name.starts_with("eeg")) name.erase(0, 4);
  name.erase(name.find_last_not_of(". ") + 1);
  for (const std::string_view reference : {"-ref", "-le", "-avg", "-a1", "-a2", "-m1", "-m2"}) {
    if (name.ends_with(reference)) name.erase(name.size() - reference.size());
  }
  static const std::map<std::string, std::string> synonyms{
      {"t3", "t7"},   {"t4", "t8"},  {"t5", "p7"}, {"t6", "p8"},  {"fp1", "fp7"},
      {"fp2", "fp8"}, {"o1", "o7"},  {"o2", "o8"}, {"m1", "tp9"}, {"m2", "tp10"},
      {"a1", "t9"},   {"a2", "t10"}, {"i1", "o9"}, {"i2", "o10"}};
  static const std::map<std::string, int> rows{
      {"n", -5}, {"fp", -4}, {"af", -3}, {"f", -2}, {"fc", -1}, {"ft", -1}, {"c", 0},
      {"t", 0},  {"cp", 1},  {"tp", 1},  {"p", 2},  {"po", 3},  {"o", 4},   {"i", 5}};
  if (synonyms.contains(name)) name = synonyms.at(name);
  const std::size_t split = std::min(name.find_first_of("z123456789"), name.size());
  const auto row = rows.find(name.substr(0, split));
  const double number =
      name.substr(split) == "z" ? 0 : parse_plain_number(name.substr(split)).value_or(-1);
  if (row == rows.end() || number < 0 || number > 10 || number != std::floor(number)) return {};
  const double column = std::ceil(number / 2);
  const Eigen::Vector3d middle = make_direction(-22.5 * row->second, 0);
  Eigen::Vector3d point = make_direction(column > 4 ? 112.5 : 90, 90 + 18 * row->second);
  if (column == 0) {
    point = middle;
  } else if (column < 4) {
    const Eigen::Vector3d axis =
        Eigen::Vector3d(0, point.y() - middle.y(), point.z() - middle.z()).normalized();
    const double height = middle.dot(axis); // its magnitude is the circle's radius
    const double angle =
        column / 4 * std::atan2(point.x(), point.dot(axis) / height * std::abs(height));
    point = middle + height * (std::cos(angle) - 1) * axis +
            Eigen::Vector3d(std::abs(height) * std::sin(angle), 0, 0);
  }
  return Position{std::fmod(number, 2) == 1 ? -point.x() : point.x(), point.y(), point.z()};
}

/// Uses the names if no channel has a position, and if at least half are standard ones, not
/// all on the line between the ears. Other caps number their electrodes A1, A2, …, C1, C2, ….
inline void assign_standard_positions(std::vector<Channel>& channels) {
  std::vector<Channel> located = channels;
  Index count = 0;
  for (Channel& channel : located) {
    if (channel.position) return;
    channel.position = find_standard_position(channel.name);
    count += channel.position ? 1 : 0;
  }
  if (2 * count >= std::ssize(channels) &&
      std::ranges::any_of(located, [&](const Channel& channel) {
        return channel.position && std::abs((*channel.position)[1]) > 0.01;
      }))
    channels = std::move(located);
}

/// The positions in a table whose rows are "name x y z", or EEGLAB's "index azimuth radius name".
/// The keys are in lowercase.
inline std::map<std::string, Position> read_position_table(const std::filesystem::path& path) {
  constexpr Index max_size = 1 << 24;
  const InputFile file(path);
  check_argument(file.size() <= max_size, "the file's size must be at most ", max_size, " bytes");
  const std::string text = file.read_prefix(max_size);
  const bool is_polar = to_lowercase(path.extension()).starts_with(".loc");
  std::map<std::string, Position> positions;
  for (const char delimiter : {'\t', ';', ',', ' '}) {
    if (!positions.empty()) break;
    std::istringstream input(text);
    tokenize_text(input, is_polar ? ' ' : delimiter, [&](const TextRow& row) {
      if (row.cells.size() < 4) return;
      const auto first = parse_number(row.cells[1]);
      const auto second = parse_number(row.cells[2]);
      const auto third = is_polar ? 1 : parse_number(row.cells[3]);
      if (!first || !second || !third) return;
      const Eigen::Vector3d point = is_polar ? make_direction(180 * *second, *first)
                                             : Eigen::Vector3d(*first, *second, *third);
      std::string name = to_lowercase(convert_to_utf8(row.cells[is_polar ? 3 : 0]));
      name.erase(name.find_last_not_of('.') + 1);
      if (point.norm() > 0) positions[name] = {point.x(), point.y(), point.z()};
    });
  }
  return positions;
}

} // namespace nisica::detail
