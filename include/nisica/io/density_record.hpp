// The file of a saved density: one NumPy record of named arrays.
//
//     nisica_density   int64      the format's version, 1
//     type             bytes      such as b"Mixture<MultivariateStudentT>"
//     ...              float64    one array per parameter, such as "components.mean"
//
// The items of a list append to the same arrays, which gain a leading axis; an array whose items
// differ in shape is flat. A complex array has a last axis of length 2.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/io/file.hpp>
#include <nisica/io/npy_header.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace nisica::detail {

inline constexpr std::int64_t density_format_version = 1;

/// Appends to the arrays whose names start with a prefix.
class DensityWriter {
public:
  struct Field {
    std::vector<double> values;
    Shape item_shape;
    Index item_count = 0;
    bool is_in_list = false;
    bool is_ragged = false;
  };
  using Fields = std::map<std::string, Field>;

  explicit DensityWriter(Fields& fields) : fields_(&fields) {}

  /// Returns the writer of the member `name`, or of each item of the list `name`.
  DensityWriter select_member(const std::string& name, bool is_list = false) const {
    DensityWriter member = *this;
    member.prefix_ += name + '.';
    member.is_in_list_ = is_in_list_ || is_list;
    return member;
  }

  /// `values` is in row-major order.
  void write_array(const char* name, const Shape& shape, std::span<const double> values) const {
    Field& field = (*fields_)[prefix_ + name];
    field.values.insert(field.values.end(), values.begin(), values.end());
    field.is_ragged = field.is_ragged || (field.item_count > 0 && shape != field.item_shape);
    field.item_shape = shape;
    field.is_in_list = is_in_list_;
    ++field.item_count;
  }

  void write_scalar(const char* name, double value) const { write_array(name, {}, {&value, 1}); }
  void write_count(const char* name, Index count) const {
    write_scalar(name, static_cast<double>(count));
  }
  void write_values(const char* name, std::span<const double> values) const {
    write_array(name, {std::ssize(values)}, values);
  }

  /// Writes a Matrix or a Vector.
  template <ParameterScalar S, int Cols>
  void write_matrix(const char* name, const Eigen::Matrix<S, Eigen::Dynamic, Cols>& matrix) const {
    const Matrix<S> transposed = matrix.transpose();
    Shape shape{matrix.rows()};
    if (Cols != 1) shape.push_back(matrix.cols());
    if (ComplexScalar<S>) shape.push_back(2);
    write_array(name, shape,
                {as_reals(transposed.data()), std::size_t(reals_per_scalar<S> * matrix.size())});
  }

private:
  Fields* fields_;
  std::string prefix_;
  bool is_in_list_ = false;
};

inline void write_density_file(const std::filesystem::path& path, const std::string& type,
                               const DensityWriter::Fields& fields) {
  std::string descr = "[('nisica_density', " + format_element_type({'i', 8}) + "), ('type', '|S" +
                      std::to_string(type.size()) + "')";
  for (const auto& [name, field] : fields) {
    Shape shape = field.item_shape;
    if (field.is_in_list) shape.insert(shape.begin(), field.item_count);
    if (field.is_ragged) shape = {std::ssize(field.values)};
    descr +=
        ", ('" + name + "', " + format_element_type({'f', 8}) + ", " + format_shape(shape) + ')';
  }
  write_file(path, [&](std::ostream& stream) {
    write_npy_header(stream, descr + ']', {}, false);
    write_values(stream, &density_format_version, 1);
    stream << type;
    for (const auto& [name, field] : fields)
      write_values(stream, field.values.data(), std::ssize(field.values));
  });
}

/// Consumes the arrays whose names start with a prefix. Each member throws InvalidInput if its
/// array is missing or too short, so no allocation exceeds the file's size.
class DensityReader {
public:
  struct Field {
    std::vector<double> values;
    Index position = 0;
  };
  using Fields = std::map<std::string, Field>;

  explicit DensityReader(Fields& fields) : fields_(&fields) {}

  DensityReader select_member(const std::string& name) const {
    DensityReader member = *this;
    member.prefix_ += name + '.';
    return member;
  }

  std::vector<double> read_values(const char* name, Index count) const {
    const auto entry = fields_->find(prefix_ + name);
    check_argument(entry != fields_->end(), "the record must have the field '", prefix_.c_str(),
                   name, "'");
    auto& [values, position] = entry->second;
    check_argument(count <= std::ssize(values) - position, "field '", entry->first.c_str(),
                   "' has ", values.size(), " values, and must have at least ", position + count);
    position += count;
    return {values.begin() + position - count, values.begin() + position};
  }

  double read_scalar(const char* name) const { return read_values(name, 1).front(); }

  Index read_integer(const char* name, Index minimum, Index maximum) const {
    const double value = read_scalar(name);
    check_argument(value >= static_cast<double>(minimum) && value <= static_cast<double>(maximum) &&
                       value == std::floor(value),
                   "field '", prefix_.c_str(), name, "' = ", value, " must be an integer in [",
                   minimum, ", ", maximum, "]");
    return static_cast<Index>(value);
  }

  Index read_count(const char* name) const { return read_integer(name, 1, Index{1} << 24); }

  template <ParameterScalar S = double>
  Matrix<S> read_matrix(const char* name, Index rows, Index cols = 1) const {
    const std::vector<double> values = read_values(name, reals_per_scalar<S> * rows * cols);
    Matrix<S> transposed(cols, rows);
    std::copy(values.begin(), values.end(), as_reals(transposed.data()));
    return transposed.transpose();
  }

private:
  Fields* fields_;
  std::string prefix_;
};

/// Returns the arrays of the file at `path`. Throws InvalidInput unless it is a complete saved
/// density of `expected_type`, in this format version.
inline DensityReader::Fields read_density_file(const std::filesystem::path& path,
                                               const std::string& expected_type) {
  const InputFile file(path);
  const NpyHeader header(file);
  const std::vector<PythonLiteral>& entries = header.descr.items;
  const auto has_entry = [&](std::size_t index, const char* name) {
    return index < entries.size() && entries[index].items.size() == 2 &&
           entries[index].items[0].text == name;
  };
  check_argument(!has_entry(0, "nisica_model"), "the file is a saved LinearMap; use load_model");
  check_argument(header.shape.empty() && has_entry(0, "nisica_density"),
                 "the file is not a saved density: it must be a record whose first field is "
                 "'nisica_density'");
  Index offset = header.offset;
  const auto read_array = [&](const std::vector<PythonLiteral>& entry) {
    check_argument(entry.size() >= 2, "each field of the record must have a name and a type");
    const StoredArray array(file, entry[1], entry.size() > 2 ? parse_shape(entry[2]) : Shape{},
                            offset);
    check_argument(array.type.kind != 'c', "field '", entry[0].text, "' must be real");
    check_argument(array.get_end_offset() <= file.size(), "the file is truncated");
    std::vector<double> values(static_cast<std::size_t>(array.element_count));
    array.read(file, 0, array.element_count, values.data());
    offset = array.get_end_offset();
    return values;
  };
  const double version = read_array(entries[0].items).front();
  check_argument(version == density_format_version, "the density format version ", version,
                 " must be ", density_format_version, "; upgrade nisica");

  constexpr Index max_type_length = 4096;
  Index type_length = 0;
  if (has_entry(1, "type") && entries[1].items[1].text.starts_with("|S")) {
    const std::string& text = entries[1].items[1].text;
    std::from_chars(text.data() + 2, text.data() + text.size(), type_length);
  }
  check_argument(type_length > 0 && type_length <= max_type_length,
                 "field 1 of the record must be 'type', a string of 1 to 4096 bytes");
  std::string type(static_cast<std::size_t>(type_length), ' ');
  file.read(offset, type_length, type.data());
  offset += type_length;
  std::replace_if(type.begin(), type.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  check_argument(type == expected_type, "the saved density's type, ", type,
                 ", must be the requested one, ", expected_type);

  DensityReader::Fields fields;
  for (const PythonLiteral& entry : std::span(entries).subspan(2)) {
    std::vector<double> values = read_array(entry.items);
    check_argument(
        fields.emplace(entry.items[0].text, DensityReader::Field{std::move(values)}).second,
        "field '", entry.items[0].text, "' must not be repeated");
  }
  return fields;
}

} // namespace nisica::detail
