// A multichannel recording in memory, independent of its file format.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/data/source.hpp>

#include <array>
#include <complex>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace nisica {

/// x points to the right ear, y to the nose and z up, from the center of the head, in any unit.
using Position = std::array<double, 3>;

struct Channel {
  /// In UTF-8; empty if the file has none, as is `unit`.
  std::string name{};
  std::string unit{};
  std::optional<Position> position{};
  /// Its index among the signals or columns of the file that it was read from, or −1.
  Index file_index = -1;
};

struct RecordingOptions {
  /// The time axis of a .npy or MAT matrix; −1 infers it.
  Index time_axis = -1;
  /// The MAT variable, such as "x" or "EEG.data"; empty infers it.
  std::string variable{};
  /// The decimal mark of text: "point", "comma", or empty to infer it.
  std::string decimal{};
  /// The lines of text before this one are ignored. It counts from 1.
  Index first_line = 1;
  /// Channels with these names are kept, even if their values look like a counter's or a marker's.
  /// In EDF, they also select the rate.
  std::vector<std::string> kept_channels{};
};

/// A SampleSource of real values, in double precision.
struct Recording {
  using Scalar = double;

  /// Channels x samples, in the file's precision. Epochs are concatenated, and a missing value is
  /// NaN.
  std::variant<Matrix<float>, Matrix<double>, Matrix<std::complex<float>>, Matrix<Complex>>
      values{};
  /// One per row of `values`.
  std::vector<Channel> channels{};
  /// In hertz; 0 if unknown.
  double sample_rate = 0;
  /// 0 for a continuous recording.
  Index epoch_count = 0;
  /// The time axis of a matrix in the file.
  Index time_axis = 1;
  /// What the reader inferred or excluded, as sentences.
  std::vector<std::string> notes{};
  /// The file that it was read from, and how. write_recording copies everything else from there.
  std::filesystem::path path{};
  RecordingOptions options{};

  Index rows() const {
    return std::visit([](const auto& x) { return x.rows(); }, values);
  }

  Index cols() const {
    return std::visit([](const auto& x) { return x.cols(); }, values);
  }

  /// Throws InvalidInput if the values are complex; use `values` for those.
  void read(Index first, Block<double> block) const {
    if (const auto* const x = std::get_if<Matrix<float>>(&values)) {
      block = x->middleCols(first, block.cols()).cast<double>();
    } else {
      detail::check_argument(
          !is_complex(),
          "Recording::read: the values are complex, and must be real; use Recording::values");
      block = std::get<Matrix<double>>(values).middleCols(first, block.cols());
    }
  }

  bool is_complex() const { return values.index() >= 2; }
  /// The sample count of one epoch, or of a continuous recording.
  Index get_epoch_length() const { return cols() / (epoch_count > 0 ? epoch_count : 1); }

  /// Keeps the channels `indices`, in that order. Throws InvalidInput if one is out of range.
  void select_channels(const std::vector<Index>& indices) {
    std::vector<Channel> selected;
    selected.reserve(indices.size());
    bool is_identity = std::ssize(indices) == rows();
    for (const Index index : indices) {
      detail::check_argument(index >= 0 && index < rows() && index < std::ssize(channels),
                             "Recording::select_channels: the index ", index, " must be in [0, ",
                             rows(), ")");
      is_identity = is_identity && index == std::ssize(selected);
      selected.push_back(channels.data()[index]);
    }
    if (is_identity) return;
    const auto select_rows = [&]<class T>(Matrix<T>& x) {
      Matrix<T> result(std::ssize(indices), x.cols());
      for (Index t = 0; t < x.cols(); ++t) {
        for (Index row = 0; const Index index : indices) result(row++, t) = x(index, t);
      }
      x.swap(result);
    };
    std::visit(select_rows, values);
    channels = std::move(selected);
  }
};

} // namespace nisica
