#include <nisica/transform.hpp>

#include <support/checks.hpp>

#include <numbers>

using namespace nisica;

static_assert(InvertibleTransform<Stft>);

TEST_CASE("Stft matches the windowed DFT, and its inverse is exact at both ends") {
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const Index length = 4 + random.below(60);
    const Index hop = 1 + random.below(length / 2);
    const Index sample_count = 1 + random.below(trial % 2 == 0 ? 30 : 1500);
    INFO(length, ' ', hop, ' ', sample_count);
    const Matrix<double> x = random.gaussian(sample_count, 3);
    const Stft stft(sample_count, length, hop);
    const Matrix<Complex> z = stft.forward(x);
    CHECK(support::compute_max_abs_difference(stft.inverse(z), x) < 1e-12);

    const Index frame = random.below(stft.get_frame_count());
    const Index bin = random.below(stft.get_bin_count());
    Complex expected = 0;
    for (Index i = 0; i < length; ++i) {
      const Index sample = (frame + 1) * hop - length + i;
      const double angle =
          2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length);
      if (sample >= 0 && sample < sample_count)
        expected += x(sample, 2) * (1 - std::cos(angle)) / 2 *
                    std::polar(1.0, -angle * static_cast<double>(bin));
    }
    CHECK(std::abs(z(bin + stft.get_bin_count() * frame, 2) - expected) < 1e-11);
  }
}

TEST_CASE("Stft keeps single precision, reads rows in place, and rejects invalid sizes") {
  const Matrix<float> x = Random(2).gaussian(2, 5000).cast<float>();
  const Stft stft(5000, 256);
  const Matrix<std::complex<float>> z = stft.forward(x.transpose());
  CHECK(support::compute_max_abs_difference(stft.inverse(z), x.transpose()) < 1e-5);
  CHECK(stft.forward(2 * x.transpose(), 1) == 2 * z);
  CHECK_THROWS_INVALID_INPUT(stft.forward(x), "transpose it");
  CHECK_THROWS_INVALID_INPUT(Stft(100, 16, 9), "hop_length = 9");
  CHECK_THROWS_INVALID_INPUT(Stft(100, 10'007), "prime factor");
  CHECK_THROWS_INVALID_INPUT(Stft(0, 16), "sample_count = 0");
}
