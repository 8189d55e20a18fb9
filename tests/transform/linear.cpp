#include <nisica/linalg/unitary.hpp>
#include <nisica/transform/linear.hpp>

#include <support/checks.hpp>
#include <support/streamed_source.hpp>

using namespace nisica;

TEST_CASE_TEMPLATE("a linear map agrees with Eigen's product at every shape", S, float, double,
                   std::complex<float>, Complex) {
  using W = DoublePrecision<S>;
  Random random(2);
  for (const Index n : {1, 3, 8, 17, 50}) {
    for (const Index samples : {1, 15, 192, 2001}) {
      const Matrix<W> w = random_unitary<W>(n, random);
      const LinearMap<W> map(w, w.adjoint(), random.gaussian<W>(n, 1));
      const Matrix<S> x = random.gaussian<W>(n, samples).template cast<S>();
      const Matrix<W> expected = w * (x.template cast<W>().colwise() - map.mean());
      const Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> row_major = x;
      const double tolerance = 1000 * std::numeric_limits<RealOf<S>>::epsilon();
      CHECK(support::compute_max_abs_difference(map.forward(x), expected) < tolerance);
      CHECK(support::compute_max_abs_difference(map.forward(row_major), expected) < tolerance);
      CHECK(support::compute_max_abs_difference(map.inverse(map.forward(x.array() + S(0))), x) <
            tolerance);
    }
  }
  CHECK_THROWS_INVALID_INPUT(LinearMap<W>(Matrix<W>::Ones(2, 2)), "singular");
}

TEST_CASE("a map centers float data exactly, for any layout, shape and thread count") {
  Random random(4);
  for (const auto& [outputs, inputs] : {std::pair{3, 3}, {2, 33}, {17, 33}, {100, 100}}) {
    const Vector<double> mean = 1e6 + random.gaussian(inputs, 1).array();
    const LinearMap<> map(random.gaussian(outputs, inputs), random.gaussian(inputs, outputs), mean);
    const Matrix<float> x = (random.gaussian(inputs, 3001).colwise() + mean).cast<float>();
    const Matrix<double> centered = x.cast<double>().colwise() - mean;
    const Matrix<float> y = map.forward(x, 1);
    CHECK(support::compute_max_abs_difference(y, map.unmixing() * centered) < 1e-4);
    CHECK(map.forward(x, 3) == y);
    CHECK(map.forward(support::StreamedSource<float>{x}) == y);
    CHECK(map.inverse(y, 3) == map.inverse(y, 1));

    // Neither the rows outside a block nor an infinite sample affect the other results.
    Matrix<float> padded = Matrix<float>::Constant(inputs + 2, x.cols(), INFINITY);
    padded.block(1, 1, inputs, 3000) = x.rightCols(3000);
    const Matrix<float> actual = map.forward(padded.middleRows(1, inputs));
    CHECK_FALSE(actual.col(0).array().isFinite().any());
    CHECK(actual.rightCols(3000) == y.rightCols(3000));
  }
}

TEST_CASE_TEMPLATE("a map's inverse and determinant are accurate at any scale", S, double,
                   Complex) {
  Random random(3);
  for (const Index n : {1, 4, 20}) {
    const Matrix<S> w = random_unitary<S>(n, random);
    for (const double first_scale : {1e-200, 1.0, 1e200}) {
      for (const double other_scale : {1e-200, 1e200}) {
        Vector<double> scales = Vector<double>::Constant(n, other_scale);
        scales(0) = first_scale;
        const LinearMap<S> map(w * scales.asDiagonal());
        CHECK(support::compute_max_abs_difference(scales.asDiagonal() * map.mixing(), w.adjoint()) <
              1e-13);
        const double expected = (ComplexScalar<S> ? 2 : 1) * scales.array().log().sum();
        CHECK(std::abs(map.log_determinant() - expected) < 1e-9);
      }
    }
  }
}
