// EDF, EDF+, BDF and BDF+ (Kemp et al., Electroencephalogr. Clin. Neurophysiol. 82, 1992). A header
// of fixed-width text fields precedes records, each with a run of integers for every signal.
#pragma once

#include <nisica/io/file.hpp>
#include <nisica/io/signals/auxiliary_channels.hpp>
#include <nisica/io/signals/common.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace nisica::detail {

/// physical value = offset + gain · digital value.
struct EdfCalibration {
  double gain = 1;
  double offset = 0;
  double digital_minimum = 0;
  double digital_maximum = 0;
};

class EdfHeader {
public:
  struct Field {
    const char* name;
    /// The offset within the first 256 bytes, or within the signals' fields if there is one signal.
    Index offset;
    Index width;
  };
  static constexpr Field header_size{"header size", 184, 8};
  static constexpr Field variant{"reserved field", 192, 44};
  static constexpr Field record_count{"record count", 236, 8};
  static constexpr Field record_duration{"record duration", 244, 8};
  static constexpr Field signal_count{"signal count", 252, 4};
  static constexpr Field label{"label", 0, 16};
  static constexpr Field unit{"physical dimension", 96, 8};
  static constexpr Field physical_minimum{"physical minimum", 104, 8};
  static constexpr Field physical_maximum{"physical maximum", 112, 8};
  static constexpr Field digital_minimum{"digital minimum", 120, 8};
  static constexpr Field digital_maximum{"digital maximum", 128, 8};
  static constexpr Field record_length{"sample count per record", 216, 8};

  explicit EdfHeader(const InputFile& file) : bytes_(file.read_prefix(256)) {
    check_argument(bytes_.size() == 256, "the EDF header is truncated");
    const Index count = get_count(signal_count);
    check_argument(count > 0, "the signal count must be positive");
    bytes_ = file.read_prefix(256 * (count + 1));
    check_argument(std::ssize(bytes_) == 256 * (count + 1), "the EDF header is truncated");
    signal_count_ = count;
  }

  /// An anonymous header. The standard's date for an unknown one is 1 January 1985.
  EdfHeader(Index count, bool is_bdf)
      : bytes_(static_cast<std::size_t>(256 * (count + 1)), ' '), signal_count_(count) {
    set_text({"version", 0, 8}, is_bdf ? "\xFF"
                                         "BIOSEMI"
                                       : "0");
    set_text({"start", 168, 16}, "01.01.8500.00.00");
    set_text(header_size, std::to_string(bytes_.size()));
    set_text(variant, is_bdf ? "24BIT" : "");
    set_text(signal_count, std::to_string(count));
  }

  const std::string& get_bytes() const { return bytes_; }
  Index get_signal_count() const { return signal_count_; }
  Index get_value_size() const { return bytes_[0] == '\xFF' ? 3 : 2; }

  /// `signal` is −1 for a field of the whole file.
  std::string get_text(Field field, Index signal = -1) const {
    return convert_to_utf8(
        trim_text(std::string_view(bytes_).substr(locate(field, signal), field.width)));
  }

  /// A blank field is 0.
  double get_number(Field field, Index signal = -1) const {
    std::string text = get_text(field, signal);
    std::ranges::replace(text, ',', '.');
    const auto value = parse_plain_number(text.empty() ? "0" : text.substr(text[0] == '+' ? 1 : 0));
    if (!value) throw_field_error(field, signal, "a number");
    return value.value_or(0);
  }

  Index get_count(Field field, Index signal = -1) const {
    const double value = get_number(field, signal);
    if (value < 0 || value >= 1e8 || value != std::floor(value))
      throw_field_error(field, signal, "a count");
    return static_cast<Index>(value);
  }

  /// A range that is empty counts as 1.
  EdfCalibration get_calibration(Index signal) const {
    const double minimum = get_number(physical_minimum, signal);
    const double range = get_number(physical_maximum, signal) - minimum;
    const double low = get_number(digital_minimum, signal);
    const double high = get_number(digital_maximum, signal);
    const double gain = (range != 0 ? range : 1) / (high != low ? high - low : 1);
    return {gain, minimum - gain * low, low, high};
  }

  /// The byte offset of each signal within a record, and then the record's size.
  std::vector<Index> list_offsets() const {
    std::vector<Index> offsets{0};
    for (Index signal = 0; signal < signal_count_; ++signal)
      offsets.push_back(offsets.back() + get_value_size() * get_count(record_length, signal));
    check_argument(offsets.back() > 0, "a record must have a sample");
    return offsets;
  }

  /// The header's count, or that of the complete records if there are fewer or it states none, as
  /// an interrupted recorder does.
  Index count_records(const InputFile& file) const {
    const Index complete_count = (file.size() - std::ssize(bytes_)) / list_offsets().back();
    const double stated_count = parse_plain_number(get_text(record_count)).value_or(0);
    return stated_count >= 1
               ? static_cast<Index>(std::min(stated_count, static_cast<double>(complete_count)))
               : complete_count;
  }

  /// Truncates `text` to the field's width.
  void set_text(Field field, std::string text, Index signal = -1) {
    text.resize(static_cast<std::size_t>(field.width), ' ');
    bytes_.replace(locate(field, signal), text.size(), text);
  }

  /// Sets ranges that hold the values from `minimum` to `maximum`, at nearly the full resolution.
  void set_calibration(Index signal, double minimum, double maximum) {
    const Index limit = Index{1} << (8 * get_value_size() - 1);
    set_text(digital_minimum, std::to_string(-limit), signal);
    set_text(digital_maximum, std::to_string(limit - 1), signal);
    if (minimum == maximum) maximum += std::max(1.0, std::abs(maximum));
    set_text(physical_minimum, format_bound(minimum, -1), signal);
    set_text(physical_maximum, format_bound(maximum, 1), signal);
  }

  /// The shortest text of a number that fits a field, rounded down if `direction` is −1, up if it
  /// is 1, and otherwise to nearest.
  static std::string format_bound(double value, int direction) {
    for (int decimals = 7; decimals >= 0; --decimals) {
      const double unit_count = value * std::pow(10, decimals);
      const double rounded =
          direction == 0 ? std::round(unit_count) : direction * std::ceil(direction * unit_count);
      std::array<char, 8> digits{};
      const auto [end, error] = std::to_chars(
          digits.begin(), digits.end(), rounded / std::pow(10, decimals), std::chars_format::fixed);
      if (error == std::errc{}) return {digits.data(), end};
    }
    throw_invalid_input("the value ", value,
                        " must fit the 8 characters of an EDF field; use a larger unit");
  }

private:
  std::size_t locate(Field field, Index signal) const {
    return static_cast<std::size_t>(
        signal < 0 ? field.offset : 256 + field.offset * signal_count_ + field.width * signal);
  }

  [[noreturn]] void throw_field_error(Field field, Index signal, const char* kind) const {
    throw_invalid_input(
        "the header's ", field.name,
        signal < 0 ? ""
                   : concatenate_text(" of signal ", signal, " ('", get_text(label, signal), "')"),
        ", '", get_text(field, signal), "', must be ", kind);
  }

  std::string bytes_;
  Index signal_count_ = 0;
};

/// The record length of the signals that together hold the most samples; the longest in a tie. If
/// any signal has one of `names`, only those count.
inline Index select_record_length(const EdfHeader& header, const std::vector<std::string>& names) {
  std::map<Index, Index> totals;
  std::pair<Index, Index> best{0, 0};
  for (Index signal = 0; signal < header.get_signal_count(); ++signal) {
    const std::string name = header.get_text(EdfHeader::label, signal);
    if (is_status_channel(name) || (!names.empty() && std::ranges::count(names, name) == 0))
      continue;
    const Index length = header.get_count(EdfHeader::record_length, signal);
    best = std::max(best, {totals[length] += length, length});
  }
  return best.second > 0 || names.empty() ? best.second : select_record_length(header, {});
}

inline Recording read_edf(const std::filesystem::path& path, const RecordingOptions& options) {
  const InputFile file(path);
  const EdfHeader header(file);
  const std::vector<Index> offsets = header.list_offsets();
  const Index record_count = header.count_records(file);
  check_argument(record_count > 0, "the file is truncated before the end of its first record");
  const Index length = select_record_length(header, options.kept_channels);
  const double duration = header.get_number(EdfHeader::record_duration);
  const auto get_rate = [&](Index count) {
    return duration > 0 ? static_cast<double>(count) / duration : 0;
  };
  Recording recording{.sample_rate = get_rate(length)};
  const Index header_size = std::ssize(header.get_bytes());
  if (const Index rest = file.size() - header_size - record_count * offsets.back();
      rest > 0 || header.get_text(EdfHeader::record_count) != std::to_string(record_count)) {
    recording.notes.push_back(concatenate_text(
        "Read ", record_count, " complete records, where the header states ",
        header.get_text(EdfHeader::record_count), ", and ignored the last ", rest, " bytes."));
  }
  if (header.get_text(EdfHeader::variant).find("DF+D") == 1)
    recording.notes.emplace_back("The records may have gaps between them, and are concatenated.");

  std::vector<EdfCalibration> calibrations;
  for (Index signal = 0; signal < header.get_signal_count(); ++signal) {
    const std::string name = header.get_text(EdfHeader::label, signal);
    const Index count = header.get_count(EdfHeader::record_length, signal);
    if (is_status_channel(name)) {
      recording.notes.push_back("Excluded the status channel '" + name + "'.");
    } else if (count != length) {
      recording.notes.push_back(
          concatenate_text("Excluded channel '", name, "', sampled at ", get_rate(count), " Hz."));
    } else {
      recording.channels.push_back({name, header.get_text(EdfHeader::unit, signal), {}, signal});
      calibrations.push_back(header.get_calibration(signal));
    }
  }
  check_recording_size(std::ssize(calibrations), record_count * length);

  auto& values =
      recording.values.emplace<Matrix<float>>(std::ssize(calibrations), record_count * length);
  const Index value_size = header.get_value_size();
  std::vector<unsigned char> record(static_cast<std::size_t>(offsets.back()));
  for (Index index = 0; index < record_count; ++index) {
    file.read(header_size + index * offsets.back(), offsets.back(), record.data());
    for (Index row = 0; const EdfCalibration& calibration : calibrations) {
      const unsigned char* bytes =
          record.data() + offsets.data()[recording.channels.data()[row].file_index];
      for (Index t = index * length; t < (index + 1) * length; ++t, bytes += value_size) {
        const int high = (bytes[value_size - 1] ^ 128) - 128; // in two's complement
        const int digital =
            value_size == 2 ? 256 * high + bytes[0] : 256 * (256 * high + bytes[1]) + bytes[0];
        values(row, t) = static_cast<float>(calibration.offset + calibration.gain * digital);
      }
      ++row;
    }
  }
  return recording;
}

/// A header for `recording` alone, whose records divide it evenly and have an exact duration.
inline EdfHeader make_edf_header(const Recording& recording, bool is_bdf) {
  const double rate = recording.sample_rate;
  const auto format_duration = [&](Index length) {
    return EdfHeader::format_bound(static_cast<double>(length) / rate, 0);
  };
  Index length = 0;
  // The longest of up to a second, or else the shortest.
  for (Index candidate = 1; rate > 0 && candidate <= recording.cols() &&
                            (length == 0 || static_cast<double>(candidate) <= rate);
       ++candidate) {
    if (recording.cols() % candidate != 0) continue;
    const double duration = parse_plain_number(format_duration(candidate)).value_or(0);
    if (std::abs(duration * rate / static_cast<double>(candidate) - 1) < 1e-6) length = candidate;
  }
  check_argument(length > 0, "sample_rate = ", rate, " must give a divisor of the ",
                 recording.cols(),
                 " samples a duration of at most 8 characters; use a whole number of seconds");
  EdfHeader header(recording.rows(), is_bdf);
  header.set_text(EdfHeader::record_duration, format_duration(length));
  header.set_text(EdfHeader::record_count, std::to_string(recording.cols() / length));
  for (Index signal = 0; const Channel& channel : recording.channels) {
    header.set_text(EdfHeader::label, channel.name.empty() ? std::to_string(signal) : channel.name,
                    signal);
    header.set_text(EdfHeader::unit,
                    channel.unit == "\u00B5V" || channel.unit == "\u03BCV" ? "uV" : channel.unit,
                    signal);
    header.set_text(EdfHeader::record_length, std::to_string(length), signal++);
  }
  return header;
}

/// Unless `original` is null, copies that file's header and other signals. A channel keeps its
/// calibration if that holds its values.
inline void write_edf(const std::filesystem::path& path, const Recording& recording,
                      const InputFile* original, bool is_bdf) {
  EdfHeader header =
      original != nullptr ? EdfHeader(*original) : make_edf_header(recording, is_bdf);
  const std::vector<Index> offsets = header.list_offsets();
  const Index length = original != nullptr
                           ? select_record_length(header, recording.options.kept_channels)
                           : header.get_count(EdfHeader::record_length, 0);
  if (original != nullptr)
    check_template_shape(recording, header.get_signal_count(),
                         header.count_records(*original) * length);
  const Index record_count = recording.cols() / length;
  header.set_text(EdfHeader::record_count, std::to_string(record_count));
  const auto get_signal = [&](Index row) {
    return original != nullptr ? recording.channels.data()[row].file_index : row;
  };

  Vector<double> minima = Vector<double>::Constant(recording.rows(), infinity);
  Vector<double> maxima = -minima;
  for (Index index = 0; index < record_count; ++index) {
    const Matrix<double> block = read_block(recording, index * length, length);
    check_argument(block.allFinite(), "the values must be finite, since EDF has no missing value");
    minima = minima.cwiseMin(block.rowwise().minCoeff());
    maxima = maxima.cwiseMax(block.rowwise().maxCoeff());
  }
  const Index value_size = header.get_value_size();
  std::vector<EdfCalibration> calibrations;
  for (Index row = 0; row < recording.rows(); ++row) {
    check_argument(header.get_count(EdfHeader::record_length, get_signal(row)) == length,
                   "channel ", row, " must have the rate of its signal in the file");
    const auto [gain, offset, low, high] = header.get_calibration(get_signal(row));
    const auto is_in_range = [&, g = gain, o = offset, l = low, h = high](double value) {
      const double digital = std::round((value - o) / g);
      return l < h && digital >= l && digital <= h &&
             std::abs(digital + 0.5) < std::ldexp(0.5, 8 * static_cast<int>(value_size));
    };
    if (!is_in_range(minima(row)) || !is_in_range(maxima(row)))
      header.set_calibration(get_signal(row), minima(row), maxima(row));
    calibrations.push_back(header.get_calibration(get_signal(row)));
  }

  write_file(path, [&](std::ostream& stream) {
    stream << header.get_bytes();
    std::string record(static_cast<std::size_t>(offsets.back()), '\0');
    for (Index index = 0; index < record_count; ++index) {
      if (original != nullptr)
        original->read(std::ssize(header.get_bytes()) + index * offsets.back(), offsets.back(),
                       record.data());
      const Matrix<double> block = read_block(recording, index * length, length);
      for (Index row = 0; const EdfCalibration& calibration : calibrations) {
        char* bytes = record.data() + offsets.data()[get_signal(row)];
        for (Index t = 0; t < length; ++t) {
          const long digital = std::lround((block(row, t) - calibration.offset) / calibration.gain);
          for (Index byte = 0; byte < value_size; ++byte)
            *bytes++ = static_cast<char>(digital >> (8 * byte));
        }
        ++row;
      }
      stream << record;
    }
  });
}

} // namespace nisica::detail
