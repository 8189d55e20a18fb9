// Saved IVA models. A file is one NumPy record, so `numpy.load(path)["unmixing"]` reads it:
//
//     nisica_iva     int64        the format's version, 1
//     frame_length   int64        0 for a model that applies only to spectra
//     hop_length     int64
//     microphone     int64        the one that the sources are projected to
//     unmixing       complex128   (bins, sources, microphones · (1 + taps))
//     mixing         complex128   (bins, microphones, sources · (1 + taps))
#pragma once

#include <nisica/io/model.hpp>
#include <nisica/iva/model.hpp>

#include <array>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace nisica {
namespace detail {

inline constexpr std::int64_t iva_format_version = 1;

} // namespace detail

/// Writes `model` to `path` through write_file, with no loss of precision. Throws InvalidInput if
/// the model is empty or the file cannot be written.
inline void save_model(const std::filesystem::path& path, const IvaModel& model) {
  using detail::format_shape;
  const auto [bin_count, k, n] =
      std::array{model.get_bin_count(), model.get_source_count(), model.get_microphone_count()};
  detail::check_argument(bin_count > 0, "save_model: the model for ", path.string(),
                         " must not be empty");
  const Index length = 1 + model.get_tap_count();
  std::string descr = "[";
  for (const std::string name : {"nisica_iva", "frame_length", "hop_length", "microphone"})
    descr += "('" + name + "', " + detail::format_element_type({'i', 8}) + "), ";
  const std::string type = detail::format_element_type({'c', 16});
  descr += "('unmixing', " + type + ", " + format_shape({bin_count, k, n * length}) +
           "), ('mixing', " + type + ", " + format_shape({bin_count, n, k * length}) + ")]";
  const std::array<std::int64_t, 4> integers{detail::iva_format_version, model.get_frame_length(),
                                             model.get_hop_length(), model.get_microphone()};
  write_file(path, [&](std::ostream& stream) {
    detail::write_npy_header(stream, descr, {}, false);
    detail::write_values(stream, integers.data(), std::ssize(integers));
    for (const auto* matrices : {&model.get_unmixing(), &model.get_mixing()}) {
      for (const Matrix<Complex>& matrix : *matrices)
        detail::write_values(stream, detail::transpose_matrix(matrix).data(), matrix.size());
    }
  });
}

/// Returns whether the file is a saved IvaModel, and not another model. Throws InvalidInput unless
/// it is a readable .npy file.
inline bool is_iva_model_file(const std::filesystem::path& path) {
  return detail::call_with_file_context("is_iva_model_file", path, [&] {
    return detail::RecordReader(path).has_first_field("nisica_iva");
  });
}

/// Returns the IvaModel that save_model wrote to `path`, bit for bit. Throws InvalidInput if the
/// file is unreadable, truncated or not such a model, or if its format version differs.
inline IvaModel load_iva_model(const std::filesystem::path& path) {
  return detail::call_with_file_context("load_iva_model", path, [&] {
    detail::RecordReader record(path);
    detail::check_argument(!record.has_first_field("nisica_model"),
                           "the file is a saved LinearMap; use load_model");
    const auto read_integer = [&](const char* name) {
      const double value = record.read_field<double>(name, 0)(0, 0);
      detail::check_argument(value >= 0 && value < 1e9 && value == std::floor(value), "field '",
                             name, "' = ", value, " must be an integer from 0 to 1e9");
      return static_cast<Index>(value);
    };
    const auto read_matrices = [&](const char* name) {
      const Matrix<Complex> rows = record.read_field<Complex>(name, 3);
      const detail::Shape& shape = record.get_last_shape();
      std::vector<Matrix<Complex>> matrices(static_cast<std::size_t>(shape[0]));
      for (Index bin = 0; bin < shape[0]; ++bin) {
        matrices[bin] = detail::make_matrix<Complex>(
            shape[1], shape[2], [&](Index i, Index j) { return rows(bin, i * shape[2] + j); });
      }
      return matrices;
    };
    const Index version = read_integer("nisica_iva");
    detail::check_argument(version == detail::iva_format_version, "the IVA model format version ",
                           version, " must be ", detail::iva_format_version, "; upgrade nisica");
    const Index frame_length = read_integer("frame_length");
    const Index hop_length = read_integer("hop_length");
    const Index microphone = read_integer("microphone");
    std::vector<Matrix<Complex>> unmixing = read_matrices("unmixing");
    return IvaModel(std::move(unmixing), read_matrices("mixing"), frame_length, hop_length,
                    microphone);
  });
}

} // namespace nisica
