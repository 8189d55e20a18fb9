// A variable of a MAT file, whichever library reads it.
#pragma once

#include <nisica/core/matrix.hpp>
#include <nisica/io/signals/common.hpp>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace nisica::detail {

/// It reads nothing until it is asked, and must not outlive the root: a struct of all variables.
class MatNode {
public:
  using Pointer = std::unique_ptr<MatNode>;
  enum class Kind : char { number, text, cell, structure, other };

  Kind kind = Kind::other;
  /// As MATLAB gives it, with at least two entries.
  std::vector<Index> shape{0, 0};
  bool is_complex = false;
  bool is_single = false;
  bool is_integer = false;

  virtual ~MatNode() = default;
  virtual std::vector<std::string> list_fields() const = 0;
  /// A field of element `index` of a struct; or with an empty `name`, that element of a cell array.
  /// Null if there is none.
  virtual Pointer get_child(const std::string& name, Index index = 0) = 0;
  /// Reads all numbers in MATLAB's order, with complex parts interleaved: as floats if is_single,
  /// and otherwise as doubles.
  virtual void read_numbers(void* target) = 0;
  /// The code units of a char array, in MATLAB's order.
  virtual std::u16string read_characters() = 0;
  /// Replaces all real numbers by values that their class holds.
  virtual void write_numbers(const double* values) = 0;
  /// Replaces a field of a scalar struct by a row of text.
  virtual void write_text(const std::string& name, const std::u16string& text) = 0;

  Index count_elements() const {
    double count = 1;
    for (const Index extent : shape) count *= static_cast<double>(extent);
    return static_cast<Index>(std::min(count, 0x1p62));
  }

  /// All real numbers, as a matrix with the first dimension as its rows.
  Matrix<double> read_reals() {
    Matrix<double> values(shape[0], count_elements() / std::max<Index>(shape[0], 1));
    Matrix<float> singles(is_single ? values.rows() : 0, values.cols());
    read_numbers(is_single ? static_cast<void*>(singles.data()) : values.data());
    if (is_single) values = singles.cast<double>();
    return values;
  }
};

/// The value of a real scalar.
inline std::optional<double> read_mat_scalar(const MatNode::Pointer& node) {
  if (!node || node->kind != MatNode::Kind::number || node->is_complex ||
      node->count_elements() != 1)
    return {};
  const double value = node->read_reals()(0, 0);
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

/// The rows of a char array in UTF-8, without trailing blanks; or none for any other node.
inline std::vector<std::string> read_mat_rows(const MatNode::Pointer& node) {
  constexpr Index max_size = 1 << 20;
  if (!node || node->kind != MatNode::Kind::text || node->count_elements() == 0 ||
      node->count_elements() > max_size)
    return {};
  const std::u16string units = node->read_characters();
  std::vector<std::string> rows;
  for (Index row = 0; row < node->shape[0]; ++row) {
    std::u16string text;
    for (Index index = row; index < std::ssize(units); index += node->shape[0])
      text += units.data()[index];
    rows.push_back(trim_text(std::filesystem::path(text).string())); // which converts the encoding
  }
  return rows;
}

inline std::string read_mat_text(const MatNode::Pointer& node) {
  const std::vector<std::string> rows = read_mat_rows(node);
  return rows.empty() ? "" : rows[0];
}

} // namespace nisica::detail
