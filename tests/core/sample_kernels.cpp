#include "simd_targets.hpp"

#include <nisica/core/random.hpp>
#include <nisica/kernel/affine_product.hpp>
#include <nisica/kernel/patch_fft.hpp>

#include <support/checks.hpp>

#include <numbers>

using namespace nisica;

TEST_CASE("an affine product writes its result and nothing after it, on every target") {
  support::for_each_instruction_set([] {
    Random random(1);
    for (const Index rows : {1, 3, 16, 17, 67}) {
      for (const Index count : {1, 17, 64, 191}) {
        const Matrix<double> w = random.gaussian(rows, 5);
        const Vector<double> input_offset = random.gaussian(5, 1);
        const Vector<double> output_offset = random.gaussian(rows, 1);
        const Matrix<float> x = random.gaussian(5, count).cast<float>();
        const Matrix<double> centered = x.cast<double>().colwise() - input_offset;
        Matrix<double> expected = Matrix<double>::Zero(rows, count + 16);
        expected.leftCols(count) = w.lazyProduct(centered).colwise() + output_offset;

        const detail::AffineProduct<float> product(w.data(), rows, 5, input_offset.data(),
                                                   output_offset.data());
        detail::AlignedArray<float> buffer(product.get_buffer_size());
        Matrix<float> actual = Matrix<float>::Zero(rows, count + 16);
        product.apply({x.data(), 1, 5}, count, actual.data(), buffer.data());
        CHECK(support::compute_max_abs_difference(actual, expected) < 1e-5);
      }
    }
  });
}

TEST_CASE("a patch FFT equals the DFT, on every target") {
  constexpr Index height = 15;
  constexpr Index width = 8;
  constexpr Index count = 37;
  const std::vector<detail::PatchBin> bins{{0, 4, true}, {1, 0, false}, {11, 3, false}};
  const Matrix<double> x = Random(2).gaussian(height * width, count);
  Matrix<Complex> expected = Matrix<Complex>::Zero(3, count);
  for (Index k = 0; const detail::PatchBin& bin : bins) {
    for (Index pixel = 0; pixel < x.rows(); ++pixel) {
      const Index row = pixel / width;
      const double cycles = static_cast<double>(bin.row * row) / height +
                            static_cast<double>(bin.column * pixel) / width;
      expected.row(k) +=
          std::polar(1 / std::sqrt(x.rows()), -2 * std::numbers::pi * cycles) * x.row(pixel);
    }
    ++k;
  }
  support::for_each_instruction_set([&] {
    const detail::PatchFft<double> fft(height, width, bins);
    detail::AlignedArray<double> buffer(fft.get_buffer_size());
    Matrix<Complex> actual(3, count);
    fft.transform({x.data(), 1, x.rows()}, count, detail::as_reals(actual.data()), buffer.data());
    CHECK(support::compute_max_abs_difference(actual, expected) < 1e-13);
  });
}
