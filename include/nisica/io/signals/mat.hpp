// Recordings in MAT files: a matrix, EEGLAB's data sets, and FieldTrip's raw data.
#pragma once

#include <nisica/io/file.hpp>
#include <nisica/io/signals/mat5.hpp>
#include <nisica/io/signals/mat73.hpp>

#include <algorithm>
#include <fstream>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace nisica::detail {

inline bool is_mat73_file(const std::filesystem::path& path) {
  return InputFile(path).read_prefix(520).ends_with("\x89HDF\r\n\x1A\n");
}

/// Finds the signals and their description in a MAT file.
class MatRecording {
  using Kind = MatNode::Kind;

public:
  /// `root` is the file at `path`, or a copy of it.
  MatRecording(MatNode& root, const std::filesystem::path& path, const RecordingOptions& options)
      : name_(select_variable(root, options.variable)), field_(name_.substr(name_.find('.') + 1)),
        structure_(field_ == name_ ? nullptr : root.get_child(name_.substr(0, name_.find('.')))),
        parent_(structure_ ? *structure_ : root), signals_(parent_.get_child(field_)) {
    layout_.notes.push_back("The signals are the variable '" + name_ + "'.");
    std::vector<Channel> named = read_channels();
    const std::vector<Index>& shape = signals_->shape;
    if (signals_->kind == Kind::text) {
      describe_external_values(path);
    } else if (signals_->kind == Kind::cell) {
      describe_trials();
    } else if (shape.size() == 3) {
      check_argument(field_ != "trial", "'", name_,
                     "' must be a cell array of trials, as in FieldTrip's raw data");
      check_argument(options.time_axis != 0,
                     "RecordingOptions::time_axis applies to a matrix; an array of 3 dimensions "
                     "must be channels x samples x epochs");
      check_argument(shape[1] >= std::min(shape[0], shape[2]) || options.time_axis == 1, "'", name_,
                     "' is ", shape[0], " x ", shape[1], " x ", shape[2],
                     ", and must be channels x samples x epochs; permute it, or set "
                     "RecordingOptions::time_axis to 1 if it is");
      set_shape(shape[0], signals_->count_elements() / shape[0], shape[2]);
    } else {
      select_time_axis(layout_, shape[0], shape[1], options.time_axis, std::ssize(named));
      set_shape(shape[1 - layout_.time_axis], shape[layout_.time_axis], 1);
    }
    check_argument(named.empty() || std::ssize(named) == channel_count_, "the ", named.size(),
                   " channel names must be one for each of the ", channel_count_, " channels of '",
                   name_, "'");
    layout_.channels = named.empty() ? make_channels(channel_count_) : std::move(named);
    const std::string unit = find_field({"nbchan"})
                                 ? "\u00B5V"
                                 : read_mat_text(find_field({"unit", "units"})); // EEGLAB's
    for (Channel& channel : layout_.channels) channel.unit = unit;
    layout_.sample_rate =
        std::max(0.0, read_mat_scalar(find_field({"srate", "fs", "sfreq", "fsample", "sample_rate",
                                                  "sampling_rate"}))
                          .value_or(0));
  }

  Recording read() {
    Recording recording = layout_;
    const MatNode& first = *blocks_.front();
    const auto read_as = [&]<class T>(T /*type*/) { recording.values = read_values<T>(); };
    if (first.is_complex) {
      first.is_single ? read_as(std::complex<float>{}) : read_as(Complex{});
    } else {
      first.is_single || !external_path_.empty() ? read_as(float{}) : read_as(double{});
    }
    return recording;
  }

  /// Replaces the channels of `recording`. External values go to `external_path`.
  void write(const Recording& recording, const std::filesystem::path& external_path) {
    check_template_shape(recording, channel_count_, sample_count_);
    const auto replace_channels = [&](auto&& values, Index first) {
      const Matrix<double> block = read_block(recording, first, values.cols());
      for (Index row = 0; const Channel& channel : recording.channels)
        values.row(channel.file_index) =
            block.row(row++).cast<typename std::remove_cvref_t<decltype(values)>::Scalar>();
    };
    if (!external_path_.empty()) {
      Matrix<float> values = read_values<float>();
      replace_channels(values, 0);
      for (const char* field : {"data", "datfile"})
        parent_.write_text(field, external_path.filename().u16string());
      return write_file(external_path, [&](std::ostream& stream) {
        stream.write(reinterpret_cast<const char*>(values.data()),
                     values.size() * Index{sizeof(float)});
      });
    }
    for (Index first = 0; MatNode* const block : blocks_) {
      check_argument(!block->is_complex, "'", name_, "' must be real");
      Matrix<double> values = block->read_reals();
      layout_.time_axis == 0 ? replace_channels(values.transpose(), first)
                             : replace_channels(values, first);
      block->write_numbers(values.data());
      first += values.size() / channel_count_;
    }
  }

private:
  /// Whether a field can hold signals: a matrix, FieldTrip's trials, or the name of EEGLAB's file.
  static bool is_candidate(MatNode& parent, const std::string& name, const MatNode& node) {
    if (node.kind == Kind::cell) return name == "trial";
    if (node.kind == Kind::text) return name == "data" && parent.get_child("nbchan");
    return node.kind == Kind::number && node.shape.size() <= 3 && node.shape[0] > 1 &&
           node.shape[1] > 1 && node.count_elements() > 0;
  }

  /// Returns the name of a variable or of a scalar struct's field, as in "EEG.data".
  static std::string select_variable(MatNode& root, const std::string& requested_name) {
    std::vector<std::string> names;
    for (const std::string& name : root.list_fields()) {
      const MatNode::Pointer node = root.get_child(name);
      if (is_candidate(root, name, *node)) names.push_back(name);
      for (const std::string& field :
           node->count_elements() == 1 ? node->list_fields() : std::vector<std::string>()) {
        if (const MatNode::Pointer child = node->get_child(field);
            child && is_candidate(*node, field, *child))
          names.push_back(concatenate_text(name, '.', field));
      }
    }
    if (std::ranges::count(names, requested_name) > 0) return requested_name;
    check_argument(!names.empty(), "the file must have a numeric matrix of at least 2 x 2");
    std::string list;
    for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
    const auto is_other = [](const std::string& name) {
      return !('.' + name).ends_with(".data") && !('.' + name).ends_with(".trial");
    };
    if (!std::ranges::all_of(names, is_other)) std::erase_if(names, is_other);
    check_argument(requested_name.empty() && names.size() == 1,
                   "RecordingOptions::variable must name one of the file's matrices: ", list);
    return names.front();
  }

  /// The first sibling of the signals that has one of the lowercase `names`, or null.
  MatNode::Pointer find_field(std::initializer_list<const char*> names) const {
    const std::vector<std::string> fields = parent_.list_fields();
    for (const char* name : names) {
      if (const auto field = std::ranges::find(fields, name, to_lowercase); field != fields.end())
        return parent_.get_child(*field);
    }
    return nullptr;
  }

  /// From a char matrix, a cell array, or EEGLAB's struct array; or none.
  std::vector<Channel> read_channels() const {
    const MatNode::Pointer list =
        find_field({"chanlocs", "channel_names", "ch_names", "labels", "label"});
    if (!list || list->kind == Kind::number || list->kind == Kind::other) return {};
    const std::vector<std::string> rows = read_mat_rows(list);
    const Index count = list->kind == Kind::text ? std::ssize(rows) : list->count_elements();
    if (rows.size() == 1 || count > max_recorded_channel_count)
      return {}; // a title, or one label per sample
    // EEGLAB's x axis points to the nose and its y axis to the left, unless `nosedir` differs.
    const MatNode::Pointer settings = find_field({"chaninfo"});
    const std::map<std::string, Complex> rotations{{"+Y", 1}, {"-X", {0, -1}}, {"-Y", -1}};
    const auto rotation =
        rotations.find(settings ? read_mat_text(settings->get_child("nosedir")) : "");
    std::vector<Channel> channels = make_channels(count);
    for (Channel& channel : channels) {
      const Index index = channel.file_index;
      channel.name =
          list->kind == Kind::text
              ? rows.data()[index]
              : read_mat_text(list->get_child(list->kind == Kind::cell ? "" : "labels", index));
      const auto x = read_mat_scalar(list->get_child("X", index));
      const auto y = read_mat_scalar(list->get_child("Y", index));
      const auto z = read_mat_scalar(list->get_child("Z", index));
      if (!x || !y || !z || std::hypot(*x, *y, *z) == 0) continue;
      const Complex planar =
          Complex(*x, *y) * (rotation == rotations.end() ? Complex(0, 1) : rotation->second);
      channel.position = {planar.real(), planar.imag(), *z};
    }
    return channels;
  }

  void set_shape(Index channel_count, Index sample_count, Index epoch_count) {
    check_recording_size(channel_count, sample_count);
    channel_count_ = channel_count;
    sample_count_ = sample_count;
    if (blocks_.empty()) blocks_.push_back(signals_.get());
    if (epoch_count < 2) return;
    layout_.epoch_count = epoch_count;
    layout_.notes.push_back(concatenate_text("The array is read as ", channel_count, " channels x ",
                                             sample_count / epoch_count, " samples x ", epoch_count,
                                             " epochs."));
  }

  /// An .fdt file has one float per channel, sample and epoch, with the channels adjacent.
  void describe_external_values(const std::filesystem::path& path) {
    const auto get_count = [&](const char* field) {
      const double value = read_mat_scalar(find_field({field})).value_or(0);
      check_argument(value >= 1 && value < 0x1p31, "'", field, "' must be a positive count");
      return static_cast<Index>(value);
    };
    external_path_ = find_companion_file(path, read_mat_text(signals_));
    check_argument(to_lowercase(external_path_.extension()) == ".fdt", "'", name_,
                   "' must name an .fdt file");
    set_shape(get_count("nbchan"), get_count("pnts") * get_count("trials"), get_count("trials"));
    const Index size = channel_count_ * sample_count_ * Index{sizeof(float)};
    check_argument(InputFile(external_path_).size() == size, external_path_.filename(),
                   " is truncated or belongs to another data set, and must have ", size, " bytes");
  }

  void describe_trials() {
    Index sample_count = 0;
    bool has_equal_lengths = true;
    for (Index index = 0; index < signals_->count_elements(); ++index) {
      const MatNode::Pointer& trial = trials_.emplace_back(signals_->get_child("", index));
      const MatNode::Pointer& first = trials_.front();
      check_argument(
          trial && trial->kind == Kind::number && trial->shape.size() == 2 &&
              trial->shape[0] == first->shape[0] && trial->is_single == first->is_single &&
              trial->is_complex == first->is_complex,
          "trial ", index + 1, " must be a matrix with the first one's channels and class");
      check_recording_size(trial->shape[0], trial->shape[1]);
      has_equal_lengths = has_equal_lengths && trial->shape[1] == first->shape[1];
      sample_count += trial->shape[1];
      blocks_.push_back(trial.get());
    }
    set_shape(trials_.empty() ? 0 : trials_.front()->shape[0], sample_count,
              has_equal_lengths ? std::ssize(trials_) : 0);
    if (!has_equal_lengths)
      layout_.notes.emplace_back("The trials differ in length, and are concatenated.");
  }

  template <DataScalar T>
  Matrix<T> read_values() {
    const bool is_transposed = layout_.time_axis == 0;
    Matrix<T> values(is_transposed ? sample_count_ : channel_count_,
                     is_transposed ? channel_count_ : sample_count_);
    if (!external_path_.empty()) {
      InputFile(external_path_).read(0, values.size() * Index{sizeof(T)}, values.data());
      return values;
    }
    for (T* target = values.data(); MatNode* const block : blocks_) {
      block->read_numbers(target);
      target += block->count_elements();
    }
    if (is_transposed) return values.transpose();
    return values;
  }

  std::string name_;
  std::string field_;
  MatNode::Pointer structure_;
  MatNode& parent_;
  MatNode::Pointer signals_;
  std::vector<MatNode::Pointer> trials_;
  /// The arrays that hold the signals, in order.
  std::vector<MatNode*> blocks_;
  std::filesystem::path external_path_;
  /// The recording without its values.
  Recording layout_;
  Index channel_count_ = 0;
  Index sample_count_ = 0;
};

inline Recording read_mat(const std::filesystem::path& path, const RecordingOptions& options) {
  const Hdf5Silence silence;
  const MatNode::Pointer root =
      is_mat73_file(path) ? Hdf5Node::open_file(path, false) : std::make_unique<MatioRoot>(path);
  return MatRecording(*root, path, options).read();
}

/// Copies the file `recording.path`. If that has an .fdt file, so does the copy.
inline void write_mat(const std::filesystem::path& path, const Recording& recording) {
  const Hdf5Silence silence;
  OutputFile output(path);
  const auto replace_signals = [&](MatNode& root) {
    MatRecording(root, recording.path, recording.options)
        .write(recording, std::filesystem::path(path).replace_extension(".fdt"));
  };
  if (is_mat73_file(recording.path)) {
    std::ofstream copy(output.get_temporary_path(), std::ios::binary);
    check_argument(
        !(copy << std::ifstream(recording.path, std::ios::binary).rdbuf() << std::flush).fail(),
        "cannot copy ", recording.path);
    replace_signals(*Hdf5Node::open_file(output.get_temporary_path(), true));
  } else {
    MatioRoot root(recording.path);
    replace_signals(root);
    root.save(output.get_temporary_path());
    MatioRoot{output.get_temporary_path()}; // NOLINT(bugprone-unused-raii): matio ignores a full
                                            // disk, and this throws
  }
  output.commit();
}

} // namespace nisica::detail
