// BrainVision's Core Data Format: a .vhdr file of settings, which names a file of markers and one
// of binary values.
#pragma once

#include <nisica/io/element.hpp>
#include <nisica/io/file.hpp>
#include <nisica/io/signals/common.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <sstream>
#include <string>
#include <vector>

namespace nisica::detail {

/// The lines "key=value" of a .vhdr or .vmrk file, in sections "[name]".
class BrainVisionSettings {
public:
  explicit BrainVisionSettings(const std::filesystem::path& path) {
    constexpr Index max_size = Index{1} << 28;
    const InputFile file(path);
    check_argument(file.size() <= max_size, "the size of ", path.filename(), " must be at most ",
                   max_size, " bytes");
    std::istringstream input(file.read_prefix(max_size));
    std::string section;
    for (std::string line; std::getline(input, line); lines_.push_back(line)) {
      const std::string text = to_lowercase(trim_text(line));
      if (text.starts_with('[')) section = text;
      if (const std::size_t equals = text.find('='); equals != std::string::npos)
        line_indices_.emplace(section + trim_text(text.substr(0, equals)), lines_.size());
    }
  }

  /// `key` is in lowercase, after its section, as in "[common infos]datafile".
  std::string get_text(const std::string& key, const std::string& default_value = "") const {
    const auto entry = line_indices_.find(key);
    if (entry == line_indices_.end()) return default_value;
    const std::string& line = lines_[entry->second];
    return convert_to_utf8(trim_text(line.substr(line.find('=') + 1)));
  }

  /// The comma-separated fields of a value, at least 4.
  std::vector<std::string> get_fields(const std::string& key) const {
    std::vector<std::string> fields;
    std::istringstream input(get_text(key));
    for (std::string field; std::getline(input, field, ',');) fields.push_back(trim_text(field));
    fields.resize(std::max<std::size_t>(fields.size(), 4));
    return fields;
  }

  double get_positive_number(const std::string& key) const {
    const double value = parse_plain_number(get_text(key)).value_or(0);
    check_argument(value > 0 && value < 1e15, "the setting ", key, " = '", get_text(key),
                   "' must be a positive number");
    return value;
  }

  /// Does nothing if there is no such line.
  void set_text(const std::string& key, const std::string& value) {
    const auto entry = line_indices_.find(key);
    if (entry == line_indices_.end()) return;
    std::string& line = lines_[entry->second];
    line = line.substr(0, line.find('=') + 1) + value + (line.ends_with('\r') ? "\r" : "");
  }

  void write(const std::filesystem::path& path) const {
    write_file(path, [&](std::ostream& stream) {
      for (const std::string& line : lines_) stream << line << '\n';
    });
  }

private:
  std::vector<std::string> lines_;
  std::map<std::string, std::size_t> line_indices_;
};

/// The settings, and the values as they are stored.
struct BrainVisionFile {
  BrainVisionSettings settings;
  InputFile data;
  ElementType type;
  Index channel_count;
  Index sample_count = 0;
  bool is_multiplexed;

  explicit BrainVisionFile(const std::filesystem::path& path)
      : settings(path),
        data(find_companion_file(path, settings.get_text("[common infos]datafile"))),
        channel_count(static_cast<Index>(
            std::ceil(settings.get_positive_number("[common infos]numberofchannels")))),
        is_multiplexed(to_lowercase(settings.get_text("[common infos]dataorientation")) !=
                       "vectorized") {
    const std::string format = settings.get_text("[common infos]dataformat", "BINARY") + ' ' +
                               settings.get_text("[binary infos]binaryformat", "INT_16");
    const std::map<std::string, ElementType> types{{"binary int_16", {'i', 2}},
                                                   {"binary uint_16", {'u', 2}},
                                                   {"binary int_32", {'i', 4}},
                                                   {"binary ieee_float_32", {'f', 4}}};
    check_argument(types.contains(to_lowercase(format)), "the data's format, ", format,
                   ", must be BINARY, with INT_16, UINT_16, INT_32 or IEEE_FLOAT_32");
    type = types.at(to_lowercase(format));
    type.is_big_endian =
        to_lowercase(settings.get_text("[binary infos]usebigendianorder")) == "yes";
    sample_count = data.size() / (channel_count * type.byte_count);
    check_recording_size(channel_count, sample_count);
    // A channel's values start where the previous one's end, so none may be missing.
    check_argument(is_multiplexed || (data.size() % (channel_count * type.byte_count) == 0 &&
                                      settings.get_text("[common infos]datapoints",
                                                        std::to_string(sample_count)) ==
                                          std::to_string(sample_count)),
                   "the file of vectorized values is truncated, or does not match DataPoints");
  }

  /// The factor from a channel's stored values to its unit.
  double get_resolution(Index channel) const {
    const std::string text =
        settings.get_fields(concatenate_text("[channel infos]ch", channel + 1))[2];
    const double value = text.empty() ? 1 : parse_plain_number(text).value_or(0);
    check_argument(value != 0, "the resolution of Ch", channel + 1, ", '", text,
                   "', must be a nonzero number");
    return value;
  }

  /// Calls `visit(block, first)` with the stored values of all channels, for consecutive samples.
  template <class Visit>
  void visit_blocks(const Visit& visit) const {
    constexpr Index block_size = 4096;
    std::vector<char> bytes(static_cast<std::size_t>(block_size * channel_count * type.byte_count));
    for (Index first = 0; first < sample_count; first += block_size) {
      Matrix<double> block(channel_count, std::min(block_size, sample_count - first));
      const Index run_length = is_multiplexed ? block.size() : block.cols();
      for (Index run = 0; run < block.size() / run_length; ++run) {
        data.read((is_multiplexed ? first * channel_count : run * sample_count + first) *
                      type.byte_count,
                  run_length * type.byte_count, bytes.data());
        convert_reals(type, bytes.data(), type.byte_count, run_length, block.data() + run,
                      is_multiplexed ? 1 : channel_count);
      }
      visit(block, first);
    }
  }
};

inline Recording read_brain_vision(const std::filesystem::path& path) {
  const BrainVisionFile file(path);
  Recording recording{
      .channels = make_channels(file.channel_count),
      .sample_rate = 1e6 / file.settings.get_positive_number("[common infos]samplinginterval")};
  Vector<double> resolutions(file.channel_count);
  for (Channel& channel : recording.channels) {
    const std::string key = concatenate_text("ch", channel.file_index + 1);
    const std::vector<std::string> fields = file.settings.get_fields("[channel infos]" + key);
    channel.name = fields[0];
    for (std::size_t escape = 0; (escape = channel.name.find("\\1")) != std::string::npos;)
      channel.name.replace(escape, 2, ",");
    channel.unit = fields[3].empty() ? "\u00B5V" : fields[3];
    resolutions(channel.file_index) = file.get_resolution(channel.file_index);
    // A radius of 0 means none. The angles are from the vertex and from the right ear.
    const std::vector<std::string> polar = file.settings.get_fields("[coordinates]" + key);
    const auto get_angle = [&](std::size_t i) {
      return parse_plain_number(polar[i]).value_or(0) * std::numbers::pi / 180;
    };
    if (parse_plain_number(polar[0]).value_or(0) > 0)
      channel.position = {std::sin(get_angle(1)) * std::cos(get_angle(2)),
                          std::sin(get_angle(1)) * std::sin(get_angle(2)), std::cos(get_angle(1))};
  }
  auto& values = recording.values.emplace<Matrix<float>>(file.channel_count, file.sample_count);
  file.visit_blocks([&](const Matrix<double>& block, Index first) {
    values.middleCols(first, block.cols()) = (resolutions.asDiagonal() * block).cast<float>();
  });
  return recording;
}

/// Copies the files of `recording.path`, to `path` and its siblings with the extensions .eeg and
/// .vmrk. The values are multiplexed floats, so that none is rounded or clipped.
inline void write_brain_vision(const std::filesystem::path& path, const Recording& recording) {
  BrainVisionFile file(recording.path);
  check_template_shape(recording, file.channel_count, file.sample_count);
  const std::filesystem::path data_path = std::filesystem::path(path).replace_extension(".eeg");
  const std::filesystem::path marker_path = std::filesystem::path(path).replace_extension(".vmrk");
  std::optional<BrainVisionSettings> markers;
  if (const std::string name = file.settings.get_text("[common infos]markerfile"); !name.empty())
    markers.emplace(find_companion_file(recording.path, name));
  check_argument(!file.settings.get_text("[binary infos]binaryformat").empty(), recording.path,
                 " must state its BinaryFormat");
  write_file(data_path, [&](std::ostream& stream) {
    file.visit_blocks([&](Matrix<double>& block, Index first) {
      const Matrix<double> values = read_block(recording, first, block.cols());
      for (Index row = 0; const Channel& channel : recording.channels)
        block.row(channel.file_index) = values.row(row++) / file.get_resolution(channel.file_index);
      const Matrix<float> stored = block.cast<float>();
      stream.write(reinterpret_cast<const char*>(stored.data()),
                   stored.size() * Index{sizeof(float)});
    });
  });
  if (markers) {
    markers->set_text("[common infos]datafile", data_path.filename());
    markers->write(marker_path);
    file.settings.set_text("[common infos]markerfile", marker_path.filename());
  }
  file.settings.set_text("[common infos]datafile", data_path.filename());
  file.settings.set_text("[common infos]dataorientation", "MULTIPLEXED");
  file.settings.set_text("[binary infos]binaryformat", "IEEE_FLOAT_32");
  file.settings.set_text("[binary infos]usebigendianorder", "NO");
  file.settings.write(path);
}

} // namespace nisica::detail
