// MAT files of version 7.3, through HDF5. matio would visit every event and every step of a data
// set's history, which takes minutes.
//
// A variable is a data set with its dimensions reversed, and a struct is a group. The elements of a
// cell array, and those of each field of a struct array, are references.
#pragma once

#include <nisica/io/signals/mat_node.hpp>

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

namespace nisica::detail {

/// Owns an identifier of any kind.
class Hdf5Handle {
public:
  /// Throws InvalidInput if `id` reports a failure.
  Hdf5Handle(hid_t id) : id_(id) { check_status(id); }
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

  static void check_status(hid_t status) {
    check_argument(status >= 0, "HDF5 reports an error; the file may be truncated or corrupt");
  }

private:
  hid_t id_;
};

/// Keeps HDF5 from printing its errors while it exists.
class Hdf5Silence {
public:
  Hdf5Silence() {
    H5Eget_auto2(H5E_DEFAULT, &function_, &argument_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Hdf5Silence(const Hdf5Silence&) = delete;
  Hdf5Silence& operator=(const Hdf5Silence&) = delete;
  ~Hdf5Silence() { H5Eset_auto2(H5E_DEFAULT, function_, argument_); }

private:
  H5E_auto2_t function_ = nullptr;
  void* argument_ = nullptr;
};

class Hdf5Node final : public MatNode {
public:
  /// Takes ownership of a file, a group or a data set.
  explicit Hdf5Node(hid_t id) : object_(id) {
    if (H5Iget_type(id) != H5I_DATASET) {
      kind = H5Aexists(id, "MATLAB_sparse") > 0 ? Kind::other : Kind::structure;
      shape = {1, 1};
      if (const std::vector<std::string> names = list_fields();
          !names.empty() && H5Iget_type(id) == H5I_GROUP) {
        const Hdf5Handle field(H5Oopen(id, names[0].c_str(), H5P_DEFAULT));
        is_array_ = H5Iget_type(field) == H5I_DATASET && read_class(field).empty();
        if (is_array_) shape = read_shape(field);
      }
      return;
    }
    const std::string type = read_class(id);
    is_single = type == "single";
    is_integer = type.starts_with("int") || type.starts_with("uint");
    is_complex = H5Tget_class(Hdf5Handle(H5Dget_type(id))) == H5T_COMPOUND;
    if (is_single || is_integer || type == "double") kind = Kind::number;
    if (type == "char") kind = Kind::text;
    if (type == "cell" || type.empty()) kind = Kind::cell;
    if (H5Aexists(id, "MATLAB_empty") <= 0) shape = read_shape(id);
    check_argument(H5Pget_external_count(Hdf5Handle(H5Dget_create_plist(id))) == 0,
                   "a variable's values must be in the file itself");
  }

  static Pointer open_file(const std::filesystem::path& path, bool is_writable) {
    return std::make_unique<Hdf5Node>(
        H5Fopen(path.c_str(), is_writable ? H5F_ACC_RDWR : H5F_ACC_RDONLY, H5P_DEFAULT));
  }

  /// Omits MATLAB's own groups, such as "#refs#", and links to other files.
  std::vector<std::string> list_fields() const override {
    std::vector<std::string> names;
    const auto add_name = [](hid_t /*group*/, const char* name, const H5L_info_t* link,
                             void* list) {
      if (link->type == H5L_TYPE_HARD && name[0] != '#')
        static_cast<std::vector<std::string>*>(list)->emplace_back(name);
      return herr_t{0};
    };
    if (kind == Kind::structure)
      Hdf5Handle::check_status(
          H5Literate(object_, H5_INDEX_NAME, H5_ITER_INC, nullptr, add_name, &names));
    return names;
  }

  Pointer get_child(const std::string& name, Index index) override {
    if (kind != (name.empty() ? Kind::cell : Kind::structure) || index >= count_elements())
      return nullptr;
    if (!name.empty()) {
      if (std::ranges::count(list_fields(), name) == 0) return nullptr;
      Pointer field = std::make_unique<Hdf5Node>(H5Oopen(object_, name.c_str(), H5P_DEFAULT));
      return is_array_ ? field->get_child("", index) : std::move(field);
    }
    if (references_.empty()) {
      constexpr Index max_count = 1 << 24;
      check_argument(count_elements() <= max_count, "a cell array must have at most ", max_count,
                     " elements");
      references_.resize(static_cast<std::size_t>(count_elements()));
      read_all(H5T_STD_REF_OBJ, references_.data());
    }
    return std::make_unique<Hdf5Node>(
        H5Rdereference2(object_, H5P_DEFAULT, H5R_OBJECT, references_.data() + index));
  }

  void read_numbers(void* target) override {
    const hid_t real = is_single ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    if (!is_complex) return read_all(real, target);
    const Hdf5Handle pair(H5Tcreate(H5T_COMPOUND, 2 * H5Tget_size(real)));
    H5Tinsert(pair, "real", 0, real);
    H5Tinsert(pair, "imag", H5Tget_size(real), real);
    read_all(pair, target);
  }

  std::u16string read_characters() override {
    std::u16string units(static_cast<std::size_t>(count_elements()), u'\0');
    read_all(H5T_NATIVE_UINT16, units.data());
    return units;
  }

  void write_numbers(const double* values) override {
    check_argument(
        !is_integer,
        "the variable must be single or double, since its class cannot change in version 7.3");
    Hdf5Handle::check_status(
        H5Dwrite(object_, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
  }

  void write_text(const std::string& name, const std::u16string& text) override {
    if (!get_child(name, 0)) return;
    Hdf5Handle::check_status(H5Ldelete(object_, name.c_str(), H5P_DEFAULT));
    const std::array<hsize_t, 2> extents{text.size(), 1};
    const Hdf5Handle field(H5Dcreate2(object_, name.c_str(), H5T_STD_U16LE,
                                      Hdf5Handle(H5Screate_simple(2, extents.data(), nullptr)),
                                      H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    Hdf5Handle::check_status(
        H5Dwrite(field, H5T_NATIVE_UINT16, H5S_ALL, H5S_ALL, H5P_DEFAULT, text.data()));
    const auto add_attribute = [&](const char* attribute_name, hid_t type, const void* value) {
      const Hdf5Handle attribute(H5Acreate2(field, attribute_name, type,
                                            Hdf5Handle(H5Screate(H5S_SCALAR)), H5P_DEFAULT,
                                            H5P_DEFAULT));
      Hdf5Handle::check_status(H5Awrite(attribute, type, value));
    };
    const Hdf5Handle string_type(H5Tcopy(H5T_C_S1));
    H5Tset_size(string_type, 4);
    add_attribute("MATLAB_class", string_type, "char");
    constexpr int code_unit_size = 2;
    add_attribute("MATLAB_int_decode", H5T_NATIVE_INT, &code_unit_size);
  }

private:
  static std::string read_class(hid_t id) {
    if (H5Aexists(id, "MATLAB_class") <= 0) return "";
    const Hdf5Handle attribute(H5Aopen(id, "MATLAB_class", H5P_DEFAULT));
    const Hdf5Handle type(H5Aget_type(attribute));
    std::string name(H5Aget_storage_size(attribute), '\0');
    if (H5Tis_variable_str(type) != 0) return "unknown";
    Hdf5Handle::check_status(H5Aread(attribute, type, name.data()));
    return trim_text(name);
  }

  static std::vector<Index> read_shape(hid_t id) {
    std::array<hsize_t, H5S_MAX_RANK> extents{};
    const int rank =
        H5Sget_simple_extent_dims(Hdf5Handle(H5Dget_space(id)), extents.data(), nullptr);
    Hdf5Handle::check_status(rank);
    std::vector<Index> result(extents.rend() - rank, extents.rend());
    result.resize(std::max<std::size_t>(result.size(), 2), 1);
    return result;
  }

  void read_all(hid_t type, void* target) const {
    Hdf5Handle::check_status(H5Dread(object_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, target));
  }

  Hdf5Handle object_;
  bool is_array_ = false;
  std::vector<hobj_ref_t> references_;
};

} // namespace nisica::detail
