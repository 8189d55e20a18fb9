// Saved models. A file is one NumPy record, so `numpy.load(path)["unmixing"]` reads it:
//
//     nisica_model   int64                    the format's version, 1
//     unmixing       (k, n) float64 or complex128
//     mixing         (n, k)
//     mean           (n,)
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/io/file.hpp>
#include <nisica/io/npy_header.hpp>
#include <nisica/transform/linear.hpp>

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

namespace nisica {
namespace detail {

inline constexpr std::int64_t model_format_version = 1;

/// Reads the fields of a NumPy record sequentially.
class RecordReader {
public:
  explicit RecordReader(const std::filesystem::path& path)
      : file_(path), header_(file_), offset_(header_.offset) {}

  /// Reads the next field, which must have the given name and number of dimensions. A vector or a
  /// scalar is returned as one column.
  template <ParameterScalar S>
  Matrix<S> read_field(const char* name, std::size_t dimension_count) {
    const auto& fields = header_.descr.items;
    check_argument(field_index_ > 0 || !has_first_field("nisica_iva") || has_first_field(name),
                   "the file is a saved IvaModel; use load_iva_model");
    check_argument(header_.shape.empty() && field_index_ < fields.size() &&
                       fields[field_index_].items.size() >= 2 &&
                       fields[field_index_].items[0].text == name,
                   "the file is not a saved model: field ", field_index_,
                   " of the record must be '", name, "'");
    const auto& field = fields[field_index_++].items;
    const StoredArray array(file_, field[1], field.size() > 2 ? parse_shape(field[2]) : Shape{},
                            offset_);
    check_argument(array.shape.size() == dimension_count, "field '", name, "' has the shape ",
                   format_shape(array.shape), ", and must have ", dimension_count, " dimensions");
    check_argument((array.type.kind == 'c') == ComplexScalar<S>, "field '", name, "' is ",
                   ComplexScalar<S> ? "real; use load_model<double>"
                                    : "complex; use load_model<std::complex<double>>");
    check_argument(array.get_end_offset() <= file_.size(), "the file is truncated");
    last_shape_ = array.shape;
    const Index rows = dimension_count == 0 ? 1 : array.shape[0];
    Matrix<S> transposed(array.element_count / rows, rows);
    array.read(file_, 0, array.element_count, transposed.data());
    offset_ = array.get_end_offset();
    return transposed.transpose();
  }

  bool has_first_field(const char* name) const {
    const auto& fields = header_.descr.items;
    return !fields.empty() && !fields[0].items.empty() && fields[0].items[0].text == name;
  }

  const Shape& get_last_shape() const { return last_shape_; }

private:
  InputFile file_;
  NpyHeader header_;
  Index offset_;
  std::size_t field_index_ = 0;
  Shape last_shape_;
};

} // namespace detail

/// Writes `model` to `path` through write_file, with no loss of precision. Throws InvalidInput if
/// the model is empty or the file cannot be written.
template <ParameterScalar S>
void save_model(const std::filesystem::path& path, const LinearMap<S>& model) {
  const Index n = model.inputs();
  const Index k = model.outputs();
  detail::check_argument(n > 0, "save_model: the model for ", path.string(), " must not be empty");
  const auto format_field = [](const std::string& name, const detail::Shape& shape) {
    return ", ('" + name + "', " +
           detail::format_element_type(detail::ElementType::from_scalar<S>()) + ", " +
           detail::format_shape(shape) + ')';
  };
  const std::string descr = "[('nisica_model', " + detail::format_element_type({'i', 8}) + ')' +
                            format_field("unmixing", {k, n}) + format_field("mixing", {n, k}) +
                            format_field("mean", {n}) + ']';
  write_file(path, [&](std::ostream& stream) {
    detail::write_npy_header(stream, descr, {}, false);
    detail::write_values(stream, &detail::model_format_version, 1);
    for (const Matrix<S>* matrix : {&model.unmixing(), &model.mixing()}) {
      const Matrix<S> transposed = matrix->transpose();
      detail::write_values(stream, transposed.data(), transposed.size());
    }
    detail::write_values(stream, model.mean().data(), n);
  });
}

/// Returns the model that save_model wrote to `path`, bit for bit. Throws InvalidInput if the file
/// is unreadable, truncated or not a saved model, or if its format version or scalar type differs.
template <ParameterScalar S = double>
LinearMap<S> load_model(const std::filesystem::path& path) {
  return detail::call_with_file_context("load_model", path, [&] {
    detail::RecordReader record(path);
    const double version = record.read_field<double>("nisica_model", 0)(0, 0);
    detail::check_argument(version == detail::model_format_version, "the model format version ",
                           version, " must be ", detail::model_format_version, "; upgrade nisica");
    Matrix<S> unmixing = record.read_field<S>("unmixing", 2);
    Matrix<S> mixing = record.read_field<S>("mixing", 2);
    return LinearMap<S>(std::move(unmixing), std::move(mixing), record.read_field<S>("mean", 1));
  });
}

} // namespace nisica
