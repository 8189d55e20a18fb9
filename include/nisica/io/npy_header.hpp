// The header of NumPy's .npy format, versions 1 to 3.
#pragma once

#include <nisica/core/error.hpp>
#include <nisica/core/matrix.hpp>
#include <nisica/io/element.hpp>
#include <nisica/io/input_file.hpp>
#include <nisica/io/python_literal.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace nisica::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

using Shape = std::vector<Index>;

/// Returns the Python tuple: "(3, 4)" or "(3,)".
inline std::string format_shape(const Shape& shape) {
  std::string text;
  for (const Index extent : shape) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return '(' + text + (shape.size() == 1 ? ",)" : ")");
}

inline Shape parse_shape(const PythonLiteral& tuple) {
  check_argument(tuple.items.size() <= 64, "the array shape must have at most 64 dimensions");
  Shape shape;
  for (const PythonLiteral& extent : tuple.expect_kind(PythonLiteral::Kind::sequence).items) {
    shape.push_back(extent.expect_kind(PythonLiteral::Kind::integer).number);
    check_argument(shape.back() >= 0, "the array extent ", shape.back(), " must not be negative");
  }
  return shape;
}

/// Returns the quoted NumPy type string: "'<f8'".
inline std::string format_element_type(ElementType type) {
  return std::string{'\'', type.is_big_endian ? '>' : '<', type.kind} +
         std::to_string(type.byte_count) + '\'';
}

inline ElementType parse_element_type(const PythonLiteral& descr) {
  check_argument(descr.kind != PythonLiteral::Kind::sequence,
                 "the file contains a record array; save a plain numeric array");
  const std::string& text = descr.expect_kind(PythonLiteral::Kind::string).text;
  ElementType type{.kind = '?'};
  if (text.size() >= 3 && text.find_first_of("<>|=") == 0) {
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data() + 2, end, type.byte_count).ptr == end) type.kind = text[1];
    if (type.byte_count > 1 && (text[0] == '<' || text[0] == '>'))
      type.is_big_endian = text[0] == '>';
  }
  check_argument(type.is_supported(), "the file contains ",
                 text == "|O" ? "Python objects" : "elements of type '" + text + "'",
                 "; save integers, or real or complex numbers of at most double precision");
  return type;
}

struct NpyHeader {
  PythonLiteral descr;
  Shape shape;
  bool fortran_order = false;
  /// The byte offset of the first element.
  Index offset = 0;

  explicit NpyHeader(const InputFile& file) {
    constexpr Index max_header_length = 1 << 20;
    const std::string prefix = file.read_prefix(12);
    check_argument(!prefix.starts_with("PK"),
                   "the file is a zip archive such as .npz; save one array as .npy");
    check_argument(prefix.starts_with(npy_magic),
                   prefix.empty() ? "the file is empty" : "the file is not a .npy file");
    check_argument(prefix.size() == 12, "the file is truncated");
    const int version = static_cast<unsigned char>(prefix[6]);
    check_argument(version >= 1 && version <= 3, "the .npy format version ", version,
                   " must be 1, 2 or 3");

    const ElementType length_field{'u', version == 1 ? 2 : 4, false};
    double length = 0;
    convert_elements(length_field, prefix.data() + 8, 1, &length);
    check_argument(length <= max_header_length, "the .npy header length ", length,
                   " must be at most ", max_header_length);
    std::string text(static_cast<std::size_t>(length), ' ');
    file.read(8 + length_field.byte_count, std::ssize(text), text.data());
    offset = 8 + length_field.byte_count + std::ssize(text);

    const PythonLiteral dictionary =
        PythonLiteralParser::parse(text).expect_kind(PythonLiteral::Kind::dictionary);
    descr = dictionary.get_value("descr");
    shape = parse_shape(dictionary.get_value("shape"));
    fortran_order =
        dictionary.get_value("fortran_order").expect_kind(PythonLiteral::Kind::boolean).number != 0;
  }
};

/// The type, shape and byte offset of an array in a file. Construction checks that it fits.
struct StoredArray {
  ElementType type;
  Shape shape;
  Index offset;
  Index element_count = 1;

  StoredArray(const InputFile& file, const PythonLiteral& descr, Shape extents, Index start_offset)
      : type(parse_element_type(descr)), shape(std::move(extents)), offset(start_offset) {
    const Index max_element_count = (file.size() - offset) / type.byte_count;
    for (const Index extent : shape) {
      check_argument(extent > 0, "the array of shape ", format_shape(shape), " must not be empty");
      check_argument(element_count <= max_element_count / extent,
                     "the file is truncated: an array of shape ", format_shape(shape),
                     " does not fit in ", file.size(), " bytes");
      element_count *= extent;
    }
  }

  Index get_end_offset() const { return offset + element_count * type.byte_count; }

  /// Reads elements [first, first + count) into `target`, converted to S.
  template <DataScalar S>
  void read(const InputFile& file, Index first, Index count, S* target) const {
    const Index start = offset + first * type.byte_count;
    if (type == ElementType::from_scalar<S>())
      return file.read(start, count * type.byte_count, target);
    std::array<char, 1 << 16> buffer;
    for (Index read_count = 0; read_count < count;) {
      const Index chunk_size = std::min(count - read_count, std::ssize(buffer) / type.byte_count);
      file.read(start + read_count * type.byte_count, chunk_size * type.byte_count, buffer.data());
      convert_elements(type, buffer.data(), chunk_size, target + read_count);
      read_count += chunk_size;
    }
  }
};

inline void write_npy_header(std::ostream& stream, const std::string& descr, const Shape& shape,
                             bool fortran_order) {
  constexpr std::size_t preamble_size = 10;
  std::string text = "{'descr': " + descr +
                     ", 'fortran_order': " + (fortran_order ? "True" : "False") +
                     ", 'shape': " + format_shape(shape) + ", }";
  text.append(63 - (preamble_size + text.size()) % 64, ' ').push_back('\n');
  stream << npy_magic << '\1' << '\0' << static_cast<char>(text.size() & 0xff)
         << static_cast<char>(text.size() >> 8) << text;
}

template <class S>
void write_values(std::ostream& stream, const S* values, Index count) {
  stream.write(reinterpret_cast<const char*>(values), count * Index{sizeof(S)});
}

} // namespace nisica::detail
