// WAV, FLAC and other audio files, through libsndfile.
#pragma once

#include <nisica/io/file.hpp>
#include <nisica/io/signals/common.hpp>

#include <sndfile.hh>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>
#include <string>

namespace nisica::detail {

/// libsndfile's container for a lowercase extension, or 0.
inline int find_audio_container(const std::string& extension) {
  static const std::map<std::string, int> containers{
      {".wav", SF_FORMAT_WAV},   {".flac", SF_FORMAT_FLAC}, {".aif", SF_FORMAT_AIFF},
      {".aiff", SF_FORMAT_AIFF}, {".w64", SF_FORMAT_W64},   {".rf64", SF_FORMAT_RF64}};
  return containers.contains(extension) ? containers.at(extension) : 0;
}

/// A corrupt header may overstate the frame count. The pages of the result are touched only as
/// frames are decoded.
template <RealScalar T>
Matrix<T> read_audio_frames(SndfileHandle& file) {
  Matrix<T> values(file.channels(), file.frames());
  const sf_count_t count = file.readf(values.data(), file.frames());
  check_argument(count == file.frames(), "the file is truncated or corrupt after sample ", count,
                 " of ", file.frames());
  return values;
}

/// `encoding` is one of libsndfile's subtypes.
inline void write_audio_frames(const std::filesystem::path& path, const Recording& recording,
                               int encoding) {
  const double rate = std::round(recording.sample_rate);
  check_argument(rate >= 1 && rate <= 1e9, "sample_rate = ", recording.sample_rate,
                 " must be from 1 to 1e9 for audio");
  int container = find_audio_container(to_lowercase(path.extension()));
  // The sizes in a WAV header have 32 bits.
  if (container == SF_FORMAT_WAV && recording.rows() * recording.cols() >= 1'000'000'000)
    container = SF_FORMAT_RF64;
  OutputFile output(path);
  {
    SndfileHandle file(output.descriptor(), false, SFM_WRITE, container | encoding,
                       static_cast<int>(recording.rows()), static_cast<int>(rate));
    file.command(SFC_SET_CLIPPING, nullptr, SF_TRUE); // which also makes the scale that of reading
    constexpr Index block_size = 1 << 14;
    for (Index first = 0; first < recording.cols(); first += block_size) {
      const Matrix<double> block =
          read_block(recording, first, std::min(block_size, recording.cols() - first));
      check_argument(encoding == SF_FORMAT_FLOAT || (block.array().abs() <= 1).all(),
                     "the values must be in [-1, 1] for integer audio; write a WAV file");
      const bool is_written = file.error() == SF_ERR_NO_ERROR &&
                              file.writef(block.data(), block.cols()) == block.cols();
      check_argument(is_written, file.strError());
    }
  }
  output.commit();
}

/// Whether a WAV header overstates the size of the data chunk. libsndfile then reduces the frame
/// count, and reports this only in its log.
inline bool is_data_chunk_truncated(SndfileHandle& file) {
  std::string log(1 << 14, '\0');
  file.command(SFC_GET_LOG_INFO, log.data(), static_cast<int>(log.size()));
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("data : ") && line.find("(should be") != std::string::npos) return true;
  }
  return false;
}

inline Recording read_audio(const std::filesystem::path& path) {
  SndfileHandle file(path.c_str());
  check_argument(file.error() == SF_ERR_NO_ERROR, "cannot read the audio file: ", file.strError());
  check_recording_size(file.channels(), file.frames());
  Recording recording{.channels = make_channels(file.channels()),
                      .sample_rate = static_cast<double>(file.samplerate())};
  const int encoding = file.format() & SF_FORMAT_SUBMASK;
  if (encoding == SF_FORMAT_DOUBLE || encoding == SF_FORMAT_PCM_32) {
    recording.values = read_audio_frames<double>(file);
  } else {
    recording.values = read_audio_frames<float>(file);
  }
  if (is_data_chunk_truncated(file)) {
    recording.notes.push_back(concatenate_text(
        "The file is shorter than its header states, so it may be truncated. Read ",
        recording.cols(), " samples."));
  }
  return recording;
}

/// Writes floats, so that no value is clipped; FLAC has 24 bits instead. A copy also has the other
/// channels of `recording.path`.
inline void write_audio(const std::filesystem::path& path, const Recording& recording,
                        bool is_copy) {
  const int encoding =
      to_lowercase(path.extension()) == ".flac" ? SF_FORMAT_PCM_24 : SF_FORMAT_FLOAT;
  if (!is_copy || SndfileHandle(recording.path.c_str()).channels() == recording.rows())
    return write_audio_frames(path, recording, encoding);
  Recording whole = read_audio(recording.path);
  check_template_shape(recording, whole.rows(), whole.cols());
  Matrix<double> values = read_block(whole, 0, whole.cols());
  const Matrix<double> selected = read_block(recording, 0, recording.cols());
  for (Index row = 0; const Channel& channel : recording.channels)
    values.row(channel.file_index) = selected.row(row++);
  whole.values = std::move(values);
  write_audio_frames(path, whole, encoding);
}

} // namespace nisica::detail
