#include <nisica/transform/fourier.hpp>

#include <support/models.hpp>
#include <support/streamed_source.hpp>

#include <numbers>

using namespace nisica;
using support::compute_max_abs_difference;

TEST_CASE("the half-plane equals the unitary DFT and is invertible, for every parity and radix") {
  for (const auto& [height, width] : {std::pair{4, 4},
                                      {5, 5},
                                      {4, 7},
                                      {3, 6},
                                      {1, 5},
                                      {6, 1},
                                      {2, 2},
                                      {1, 1},
                                      {16, 16},
                                      {17, 9},
                                      {30, 8},
                                      {2, 128},
                                      {127, 3}}) {
    const FourierHalfPlane fourier(height, width);
    const Matrix<double> x = Random(1).gaussian(fourier.inputs(), 203);
    const Matrix<Complex> z = fourier.forward(x);
    CHECK(fourier.outputs() + fourier.pairs() == height * width);
    for (Index k = 0; const Frequency f : fourier.frequencies()) {
      Complex sum = 0;
      for (Index pixel = 0; pixel < x.rows(); ++pixel) {
        const Index row = pixel / width;
        const double cycles = static_cast<double>(f.row * row) / height +
                              static_cast<double>(f.column * (pixel % width)) / width;
        sum += x(pixel, 202) * std::polar(1.0, -2 * std::numbers::pi * cycles);
      }
      CHECK(std::abs(z(k++, 202) - sum / std::sqrt(height * width)) < 1e-13);
    }
    CHECK(z.bottomRows(fourier.outputs() - fourier.pairs()).imag().isZero(0));
    CHECK(compute_max_abs_difference(fourier.inverse(z), x) < 1e-13);
  }
}

TEST_CASE("a patch's transform does not depend on the layout, the threads or other patches") {
  const FourierHalfPlane fourier(7, 6);
  Matrix<double> padded = Random(3).gaussian(45, 4001);
  const Matrix<double> x = padded.middleRows(1, 42);
  const Matrix<Complex> expected = fourier.forward(x, 1);
  const Matrix<double> transposed = x.transpose();
  CHECK(fourier.forward(x, 3) == expected);
  CHECK(fourier.forward(transposed.transpose()) == expected);
  CHECK(fourier.forward(support::StreamedSource<double>{x}) == expected);
  CHECK(fourier.forward(x.leftCols(0)).cols() == 0);

  padded.row(43).setConstant(detail::infinity);
  padded(5, 0) = detail::infinity;
  const Matrix<Complex> actual = fourier.forward(padded.middleRows(1, 42));
  CHECK_FALSE(actual.col(0).allFinite());
  CHECK(actual.rightCols(4000) == expected.rightCols(4000));

  Matrix<Complex> z = expected;
  z.bottomRows(fourier.outputs() - fourier.pairs()).imag().setOnes();
  CHECK(fourier.inverse(z, 3) == fourier.inverse(expected, 1));
}

TEST_CASE("dropping the real bins leaves 126 of a 16 x 16 patch") {
  const FourierHalfPlane fourier(16, 16, RealBins::drop);
  CHECK(fourier.outputs() == 126);
  const Matrix<std::complex<float>> z =
      Random(2).gaussian<Complex>(126, 9).cast<std::complex<float>>();
  const Matrix<float> x = fourier.inverse(z);
  CHECK(x.colwise().mean().isZero(1e-5F));
  CHECK(compute_max_abs_difference(fourier.forward(x), z) < 1e-5);
  CHECK_THROWS_INVALID_INPUT(fourier.forward(x.transpose()), "transpose it");
  CHECK_THROWS_INVALID_INPUT(FourierHalfPlane(2, 2, RealBins::drop), "only real bins");
  CHECK_THROWS_INVALID_INPUT(FourierHalfPlane(0, 4), "between 1 and 128");
}
