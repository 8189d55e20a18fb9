#include "fixtures.hpp"

#include <nisica/core/random.hpp>
#include <nisica/io/model.hpp>
#include <nisica/io/npy.hpp>

#include <support/checks.hpp>
#include <support/files.hpp>

using namespace nisica;
namespace fs = std::filesystem;

namespace {

/// Returns numpy.arange(12).reshape(3, 4).
Matrix<double> make_range() {
  return Vector<double>::LinSpaced(12, 0, 11).reshaped(4, 3).transpose();
}
Matrix<Complex> make_complex_range() {
  return make_range() + Complex(0, 1) * make_range().colwise().reverse();
}

std::string make_npy_with_header(const std::string& header) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header +
         std::string(64, '\0');
}

std::string make_npy(const std::string& descr, const std::string& shape) {
  return make_npy_with_header("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape +
                              "}");
}

/// Returns the matrix with entries (offset + 10 row + col) / 7, and imaginary parts −1/3 of that.
template <ParameterScalar S>
Matrix<S> make_model_field(Index rows, Index cols, Index offset) {
  return Matrix<S>::NullaryExpr(rows, cols, [&](Index row, Index col) {
    const double value = static_cast<double>(offset + 10 * row + col) / 7;
    if constexpr (ComplexScalar<S>) {
      return Complex(value, -value / 3);
    } else {
      return value;
    }
  });
}

} // namespace

TEST_CASE("files written by NumPy load with the expected values") {
  CHECK(load_npy(support::get_fixture_path("c_order.npy")) == make_range());
  CHECK(load_npy(support::get_fixture_path("c_order.npy"), {.transposed = true}) ==
        make_range().transpose());
  CHECK(support::compute_max_abs_difference(
            load_npy<float>(support::get_fixture_path("big_endian.npy")),
            make_range().array() - 5) == 0);
  CHECK(load_npy<Complex>(support::get_fixture_path("version_3.npy")) == make_complex_range());
  CHECK(load_npy<Complex>(support::get_fixture_path("c_order.npy")) ==
        make_range().cast<Complex>());
  const NpyInfo info = npy_info(support::get_fixture_path("version_3.npy"));
  CHECK((info.shape == std::vector<Index>{3, 4} && info.complex && info.single_precision));
}

TEST_CASE("a saved matrix has the bytes that NumPy writes") {
  const support::TemporaryDirectory temporary_directory;
  save_npy(temporary_directory / "a.npy", make_range().transpose(), {.transposed = true});
  CHECK(support::read_file(temporary_directory / "a.npy") ==
        support::read_file(support::get_fixture_path("c_order.npy")));
}

TEST_CASE_TEMPLATE("any block of a saved matrix reads back exactly", S, float, Complex) {
  const support::TemporaryDirectory temporary_directory;
  const Matrix<S> x = Random(1).gaussian<DoublePrecision<S>>(7, 40'001).template cast<S>();
  save_npy(temporary_directory / "x.npy", x);
  CHECK(load_npy<S>(temporary_directory / "x.npy") == x);
  save_npy(temporary_directory / "x.npy", Matrix<S>(x.transpose()),
           {.transposed = true}); // row-major
  CHECK(load_npy<S>(temporary_directory / "x.npy") == x);

  const NpySource<S> source(temporary_directory / "x.npy");
  Matrix<S> padded = Matrix<S>::Zero(9, 100);
  source.read(39'901, padded.middleRows(1, 7));
  CHECK(padded.middleRows(1, 7) == x.rightCols(100));
  CHECK(padded.row(8).isZero(0));
  CHECK_THROWS_INVALID_INPUT(source.read(39'902, padded.middleRows(1, 7)), "must be in [0, 40001)");
  save_npy(temporary_directory / "x.npy", source); // replaces the file that it reads
  CHECK(load_npy<S>(temporary_directory / "x.npy") == x);
}

TEST_CASE("a file without a numeric matrix throws an error that names the cause") {
  const support::TemporaryDirectory temporary_directory;
  const auto load_bytes = [&](const std::string& bytes) {
    return load_npy(temporary_directory.write_file("x.npy", bytes));
  };
  CHECK(load_bytes(make_npy("'<f8'", "(8L,)")).cols() == 8);
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy("'<f8'", "(9,)")), "x.npy: the file is truncated");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy("'<f8'", "(4294967296, 4294967296)")),
                             "truncated");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy("'<f8'", "(-1, -1)")), "negative");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy("'<f8'", "(0, 3)")), "must not be empty");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy("'<f8'", "(2, 2, 2, 1)")),
                             "(2, 2, 2, 1) must have 1 or 2 dimensions");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy("'<c16'", "(2,)")), "complex");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy("'|O'", "(2,)")), "Python objects");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy("'<U3'", "(2,)")), "'<U3'");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy("[('a', '<f8')]", "(2,)")), "record array");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy_with_header(std::string(120, '('))),
                             "syntax error");
  CHECK_THROWS_INVALID_INPUT(load_bytes(make_npy_with_header("{}")), "no key 'descr'");
  CHECK_THROWS_INVALID_INPUT(load_bytes("1,2,3\n4,5,6\n"), "not a .npy file");
  CHECK_THROWS_INVALID_INPUT(load_bytes("PK\3\4"), ".npz");
  CHECK_THROWS_INVALID_INPUT(load_bytes(""), "empty");
  CHECK_THROWS_INVALID_INPUT(load_npy(temporary_directory / "missing.npy"),
                             "missing.npy: No such file");
  CHECK_THROWS_INVALID_INPUT(load_npy(temporary_directory.path()), "not a directory");
}

TEST_CASE_TEMPLATE("a model saves and loads exactly", S, double, Complex) {
  const support::TemporaryDirectory temporary_directory;
  Random random(2);
  const LinearMap<S> model{random.gaussian<S>(3, 5), random.gaussian<S>(5, 3),
                           random.gaussian<S>(5, 1)};
  save_model(temporary_directory / "model.npy", model);
  const LinearMap<S> loaded = load_model<S>(temporary_directory / "model.npy");
  CHECK(loaded.unmixing() == model.unmixing());
  CHECK(loaded.mixing() == model.mixing());
  CHECK(loaded.mean() == model.mean());
  using OtherScalar = std::conditional_t<ComplexScalar<S>, double, Complex>;
  CHECK_THROWS_INVALID_INPUT(load_model<OtherScalar>(temporary_directory / "model.npy"),
                             "use load_model<");
}

TEST_CASE("a version 1 model loads, and a later version throws") {
  const LinearMap<> model = load_model(support::get_fixture_path("model_version_1.npy"));
  CHECK(model.unmixing() == Matrix<double>{{1, 2, 0}, {0, 4, 0}});
  CHECK(model.mixing() == Matrix<double>{{1, -0.5}, {0, 0.25}, {0, 0}});
  CHECK(model.mean() == Eigen::Vector3d(0.1, 0.2, 0.3));

  const support::TemporaryDirectory temporary_directory;
  std::string bytes = support::read_file(support::get_fixture_path("model_version_1.npy"));
  save_model(temporary_directory / "resaved.npy", model);
  CHECK(support::read_file(temporary_directory / "resaved.npy") == bytes);
  CHECK_THROWS_INVALID_INPUT(
      load_model(temporary_directory.write_file("m.npy", bytes.substr(0, bytes.size() - 1))),
      "truncated");
  bytes[bytes.find('\n') + 1] = 2;
  CHECK_THROWS_INVALID_INPUT(load_model(temporary_directory.write_file("m.npy", bytes)),
                             "format version 2");
  CHECK_THROWS_INVALID_INPUT(load_model(support::get_fixture_path("c_order.npy")),
                             "not a saved model");
}

// save_model of nisica 0.1.0 wrote these two fixtures. They must never be regenerated.
TEST_CASE_TEMPLATE("a model saved by release 0.1.0 loads bit for bit", S, double, Complex) {
  const fs::path path = support::get_fixture_path(ComplexScalar<S> ? "model_0_1_0_complex.npy"
                                                                   : "model_0_1_0_real.npy");
  const Index component_count = ComplexScalar<S> ? 4 : 3;
  const LinearMap<S> model = load_model<S>(path);
  CHECK(support::compute_max_abs_difference(model.unmixing(),
                                            make_model_field<S>(component_count, 4, 1)) == 0);
  CHECK(support::compute_max_abs_difference(model.mixing(),
                                            make_model_field<S>(4, component_count, -100)) == 0);
  CHECK(support::compute_max_abs_difference(model.mean(), make_model_field<S>(4, 1, 1000)) == 0);

  const support::TemporaryDirectory temporary_directory;
  save_model(temporary_directory / "model.npy", model);
  CHECK(support::read_file(temporary_directory / "model.npy") == support::read_file(path));
}

TEST_CASE("every .npy sample loads or throws InvalidInput" * support::require_real_data()) {
  const fs::path directory = support::get_data_directory() / "formats/npy";
  for (const std::string name :
       {"f4_big_endian", "f8_c", "f8_fortran", "f8_version2", "f8_version3", "i2", "i8", "u1"})
    CHECK(load_npy(directory / (name + ".npy")) == make_range());
  for (const char* name : {"c8.npy", "c16_fortran.npy"})
    CHECK(load_npy<Complex>(directory / name) == make_complex_range());
  for (const char* name : {"python3.npy", "win64python2.npy"})
    CHECK(load_npy(directory / name) == Matrix<double>::Ones(1, 2));
  CHECK_THROWS_INVALID_INPUT(load_npy(directory / "stable-loc-scale-sample-data.npy"),
                             "record array");
}
