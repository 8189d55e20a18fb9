// MAT files of versions 4 to 7, through matio.
#pragma once

#include <nisica/io/element.hpp>
#include <nisica/io/signals/mat_node.hpp>

#include <matio.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace nisica::detail {

using MatioFile = std::unique_ptr<mat_t, decltype(&Mat_Close)>;
using MatioVariable = std::unique_ptr<matvar_t, decltype(&Mat_VarFree)>;

/// The first error that matio logged on this thread. It may return a variable despite one.
inline thread_local std::string matio_error_message;

class MatioNode : public MatNode {
public:
  /// `file` is for the numbers of a `variable` that has only been described.
  explicit MatioNode(matvar_t* variable, mat_t* file = nullptr) : variable_(variable), file_(file) {
    if (variable->dims != nullptr && variable->rank >= 2)
      shape.assign(variable->dims, variable->dims + variable->rank);
    const matio_classes type = variable->class_type;
    if (type >= MAT_C_DOUBLE && type <= MAT_C_UINT64 && variable->isLogical == 0)
      kind = Kind::number;
    if (type == MAT_C_CHAR) kind = Kind::text;
    if (type == MAT_C_CELL) kind = Kind::cell;
    if (type == MAT_C_STRUCT) kind = Kind::structure;
    is_complex = variable->isComplex != 0;
    is_single = type == MAT_C_SINGLE;
    is_integer = type > MAT_C_SINGLE;
  }

  std::vector<std::string> list_fields() const override {
    if (kind != Kind::structure) return {};
    char* const* const names = Mat_VarGetStructFieldnames(variable_);
    return {names, names + Mat_VarGetNumberOfFields(variable_)};
  }

  Pointer get_child(const std::string& name, Index index) override {
    if (kind != (name.empty() ? Kind::cell : Kind::structure) || index >= count_elements() ||
        variable_->data == nullptr)
      return nullptr;
    matvar_t* const child = name.empty()
                                ? Mat_VarGetCell(variable_, static_cast<int>(index))
                                : Mat_VarGetStructFieldByName(variable_, name.c_str(), index);
    return child != nullptr ? std::make_unique<MatioNode>(child) : nullptr;
  }

  void read_numbers(void* target) override {
    load_data();
    const auto convert = [&](const void* source, Index part) {
      const Index stride = is_complex ? 2 : 1;
      const auto* const bytes = static_cast<const char*>(source);
      const ElementType type = get_element_type();
      if (is_single)
        return convert_reals(type, bytes, type.byte_count, count_elements(),
                             static_cast<float*>(target) + part, stride);
      convert_reals(type, bytes, type.byte_count, count_elements(),
                    static_cast<double*>(target) + part, stride);
    };
    if (!is_complex) return convert(variable_->data, 0);
    convert(static_cast<const mat_complex_split_t*>(variable_->data)->Re, 0);
    convert(static_cast<const mat_complex_split_t*>(variable_->data)->Im, 1);
  }

  std::u16string read_characters() override {
    load_data();
    const auto* const bytes = static_cast<const unsigned char*>(variable_->data);
    if (variable_->data_type == MAT_T_UTF8)
      return std::filesystem::path(convert_to_utf8({bytes, bytes + variable_->nbytes})).u16string();
    if (variable_->data_size == 2)
      return {static_cast<const char16_t*>(variable_->data), variable_->nbytes / 2};
    return {bytes, bytes + variable_->nbytes};
  }

  /// Integers become doubles, so that none is rounded or clipped.
  void write_numbers(const double* values) override {
    load_data();
    if (is_single)
      return static_cast<void>(
          std::copy_n(values, count_elements(), static_cast<float*>(variable_->data)));
    replace_variable(variable_, MAT_C_DOUBLE, MAT_T_DOUBLE, {shape.begin(), shape.end()}, values);
  }

  void write_text(const std::string& name, const std::u16string& text) override {
    if (const Pointer child = get_child(name, 0))
      replace_variable(static_cast<MatioNode&>(*child).variable_, MAT_C_CHAR, MAT_T_UINT16,
                       {1, text.size()}, text.data());
  }

protected:
  MatioNode() = default;

  static void check_matio(bool condition, const char* name) {
    check_argument(condition && matio_error_message.empty(), "cannot read '",
                   name != nullptr ? name : "", "'; the file is truncated or corrupt. ",
                   matio_error_message);
  }

  /// Replaces a variable that has only been described by the whole one.
  static void load_variable(mat_t* file, matvar_t* variable) {
    matio_error_message.clear();
    const MatioVariable whole(Mat_VarRead(file, variable->name), Mat_VarFree);
    check_matio(whole != nullptr, variable->name);
    std::swap(*variable, *whole);
  }

private:
  static void replace_variable(matvar_t* variable, matio_classes type, matio_types element_type,
                               std::vector<std::size_t> extents, const void* data) {
    const MatioVariable replacement(Mat_VarCreate(variable->name, type, element_type,
                                                  static_cast<int>(extents.size()), extents.data(),
                                                  const_cast<void*>(data), 0),
                                    Mat_VarFree);
    check_argument(replacement != nullptr, "cannot allocate a MAT variable");
    std::swap(*variable, *replacement);
  }

  ElementType get_element_type() const {
    const matio_classes type = variable_->class_type;
    const char signedness = (type - MAT_C_INT8) % 2 == 0 ? 'i' : 'u';
    return {is_integer ? signedness : 'f', static_cast<Index>(Mat_SizeOfClass(type))};
  }

  void load_data() {
    if (variable_->data == nullptr && file_ != nullptr) load_variable(file_, variable_);
    check_matio(variable_->data != nullptr, variable_->name);
  }

  matvar_t* variable_ = nullptr;
  mat_t* file_ = nullptr;
};

/// The root of a file.
class MatioRoot final : public MatioNode {
public:
  explicit MatioRoot(const std::filesystem::path& path) {
    static std::once_flag flag;
    std::call_once(flag, Mat_LogInitFunc, "matio", [](int level, char* message) {
      if (level <= MATIO_LOG_LEVEL_CRITICAL && matio_error_message.empty())
        matio_error_message = message;
    });
    matio_error_message.clear();
    file_.reset(Mat_Open(path.c_str(), MAT_ACC_RDONLY));
    check_argument(file_ != nullptr, "the file is truncated, or is not a MAT file");
    if (Mat_GetVersion(file_.get()) == MAT_FT_MAT5)
      stored_count_ = count_stored_variables(InputFile(path));
    while (matvar_t* const variable = Mat_VarReadNextInfo(file_.get()))
      variables_.emplace_back(variable, Mat_VarFree);
    std::erase_if(variables_,
                  [](const MatioVariable& variable) { return variable->name == nullptr; });
    check_argument(!variables_.empty(), "the MAT file has no readable variable. ",
                   matio_error_message);
    is_loaded_.resize(variables_.size());
    kind = Kind::structure;
    shape = {1, 1};
  }

  std::vector<std::string> list_fields() const override {
    std::vector<std::string> names(variables_.size());
    std::ranges::transform(variables_, names.begin(),
                           [](const MatioVariable& variable) { return variable->name; });
    return names;
  }

  Pointer get_child(const std::string& name, Index /*index*/) override {
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      matvar_t* const variable = variables_[i].get();
      if (variable->name != name) continue;
      // matio reads the members of a struct or a cell array only with the whole.
      if ((variable->class_type == MAT_C_STRUCT || variable->class_type == MAT_C_CELL) &&
          !is_loaded_[i]) {
        load_variable(file_.get(), variable);
        is_loaded_[i] = true;
      }
      return std::make_unique<MatioNode>(variable, file_.get());
    }
    return nullptr;
  }

  /// Writes all variables, with their changes, as version 7. Throws InvalidInput for an object,
  /// which matio would lose.
  void save(const std::filesystem::path& path) {
    check_argument(stored_count_ <= std::ssize(variables_),
                   "the MAT file must have no MATLAB object, which cannot be copied");
    const MatioFile output(Mat_CreateVer(path.c_str(), nullptr, MAT_FT_MAT5), Mat_Close);
    check_argument(output != nullptr, "cannot create the MAT file");
    for (const std::string& name : list_fields()) get_child(name, 0);
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      matvar_t* const variable = variables_[i].get();
      if (!is_loaded_[i] && variable->data == nullptr) load_variable(file_.get(), variable);
      check_copyable(variable, variable->name);
      check_argument(Mat_VarWrite(output.get(), variable, MAT_COMPRESSION_NONE) == 0,
                     "cannot write '", variable->name, "'");
    }
  }

private:
  static void check_copyable(const matvar_t* variable, const char* name) {
    if (variable == nullptr) return;
    const matio_classes type = variable->class_type;
    check_argument(type != MAT_C_OBJECT && type <= MAT_C_UINT64, "'", name,
                   "' must hold no MATLAB object or function, which cannot be copied");
    if (variable->data == nullptr || variable->nbytes == 0) return;
    if (type == MAT_C_STRUCT || type == MAT_C_CELL) {
      for (const matvar_t* child : std::span(static_cast<matvar_t* const*>(variable->data),
                                             variable->nbytes / sizeof(void*)))
        check_copyable(child, name);
    } else if (type == MAT_C_CHAR) { // matio writes as many characters as the shape has
      double byte_count = variable->data_size;
      for (const std::size_t extent : std::span(variable->dims, variable->rank))
        byte_count *= static_cast<double>(extent);
      check_argument(byte_count <= static_cast<double>(variable->nbytes), "'", name,
                     "' is corrupt: it has text that is shorter than its shape");
    }
  }

  /// matio fills a truncated variable with zeros, and reports no error. Each variable is a tag of a
  /// type and a byte count, and then those bytes (MathWorks, MAT-File Format, chapter 1).
  static Index count_stored_variables(const InputFile& file) {
    const ElementType type{'u', 4, !file.read_prefix(128).ends_with("IM")};
    Index count = 0;
    for (Index offset = 128; offset + 8 <= file.size(); ++count) {
      std::array<char, 4> bytes{};
      file.read(offset + 4, 4, bytes.data());
      double byte_count = 0;
      convert_reals(type, bytes.data(), 4, 1, &byte_count);
      offset += 8 + static_cast<Index>(byte_count);
      check_argument(offset <= file.size(), "the file is truncated: it has ", file.size(),
                     " bytes, and must have ", offset, " or more");
    }
    return count;
  }

  MatioFile file_{nullptr, Mat_Close};
  std::vector<MatioVariable> variables_;
  std::vector<bool> is_loaded_;
  Index stored_count_ = 0;
};

} // namespace nisica::detail
