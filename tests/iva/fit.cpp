#include <nisica/io/iva_model.hpp>
#include <nisica/iva.hpp>

#include <support/checks.hpp>
#include <support/files.hpp>
#include <support/rooms.hpp>

#include <cmath>
#include <string>

using namespace nisica;

namespace iva_fit_test {

using support::Room;

/// The sources' syllables last 1,000 samples.
const IvaOptions room_options{.frame_length = 512};

double separate_room(const Room& room, const Matrix<double>& x,
                     const IvaOptions& options = room_options) {
  return room.compute_min_ratio(iva(x, options).model.forward(x));
}

TEST_CASE("iva recovers each source as it sounds at microphone 0") {
  for (int seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    const Index source_count = 2 + seed % 3;
    const Room room(
        {.source_count = source_count, .microphone_count = source_count + seed % 2, .seed = seed});
    CHECK(separate_room(room, room.x, {.source_count = source_count, .frame_length = 512}) > 10);
  }
}

TEST_CASE("taps separate reflections that outlast a frame") {
  const Room room({.sample_count = 60'000, .response_length = 300});
  const auto compute_ratio = [&](Index tap_count) {
    const std::vector<IvaStage> schedule{
        {FrameVariance{}, PairwiseProjection{}, {.iteration_count = 20, .tap_count = tap_count}}};
    return room.compute_min_ratio(iva(room.x, schedule, room_options).model.forward(room.x));
  };
  CHECK(compute_ratio(2) > compute_ratio(0) + 2);
}

/// Swaps the outputs in every other group of eight batches of bins. It needs one thread.
struct SwappingUpdate {
  int* call_count;

  void update(BinMatrix& w, std::span<const BinMatrix> /*covariances*/) const {
    if ((*call_count)++ / 8 % 2 == 0) return;
    const BinMatrix::Row first = w.get_row(0);
    w.set_row(0, w.get_row(1));
    w.set_row(1, first);
  }
};

TEST_CASE("the alignment repairs swapped bands") {
  const Room room;
  for (const bool aligns_bands : {false, true}) {
    int call_count = 0;
    const std::vector<IvaStage> schedule{
        {FrameVariance{}, PairwiseProjection{}, {.iteration_count = 10}},
        {FrameVariance{}, SwappingUpdate{&call_count}, {.iteration_count = 1}},
        {LocalVariance{},
         PairwiseProjection{},
         {.iteration_count = 5, .aligns_bands = aligns_bands}}};
    const double ratio = room.compute_min_ratio(
        iva(room.x, schedule, {.frame_length = 512, .threads = 1}).model.forward(room.x));
    CHECK((aligns_bands ? ratio > 10 : ratio < 5));
  }
}

TEST_CASE("iva gives the same bits on any thread count, and the same sources in any unit and with "
          "any offset") {
  const Room room({.source_count = 3});
  const auto fit = [&](int threads, std::int64_t seed) {
    return iva(room.x, LowRankVariance{}, IterativeProjection{},
               {.frame_length = 512, .seed = seed, .threads = threads})
        .model.forward(room.x, threads);
  };
  CHECK(fit(1, 0) == fit(3, 0));
  CHECK(fit(1, 0) != fit(1, 1));
  const Matrix<double> expected = iva(room.x, room_options).model.forward(room.x);
  const Matrix<double> scaled = 1e200 * (room.x.array() + 5);
  CHECK(support::compute_max_abs_difference(iva(scaled, room_options).model.forward(scaled) / 1e200,
                                            expected) < 1e-2);
  const Matrix<float> single = room.x.cast<float>();
  CHECK(support::compute_max_abs_difference(iva(single, room_options).model.forward(single),
                                            expected) < 1e-2);
}

TEST_CASE(
    "without taps the sources add up to any microphone, and the model filters other recordings") {
  const Room room({.sample_count = 48'000});
  const IvaModel model = iva(room.x.leftCols(24'000), FrameVariance{}, IterativeProjection{},
                             {.microphone = 1, .frame_length = 512})
                             .model;
  CHECK(support::compute_max_abs_difference(model.forward(room.x).colwise().sum(), room.x.row(1)) <
        1e-4);
  CHECK(room.compute_min_ratio(model.select_microphone(0).forward(room.x)) > 10);
  CHECK_THROWS_INVALID_INPUT(model.forward(room.x.topRows(1)), "must have 2 rows");
  CHECK_THROWS_INVALID_INPUT(model.select_microphone(2), "microphone = 2");
}

TEST_CASE("iva separates spectra, and a long recording from some of its frames") {
  const Room room;
  const Stft stft(room.x.cols(), 512);
  const Matrix<Complex> z = stft.forward(room.x.transpose());
  Spectra<Complex> spectra;
  for (const auto& column : z.colwise())
    spectra.emplace_back(column.reshaped(stft.get_bin_count(), stft.get_frame_count()));
  const IvaModel model = iva(spectra).model;
  Matrix<Complex> sources = z;
  for (Index k = 0; const Matrix<Complex>& source : model.forward(spectra))
    sources.col(k++) = source.reshaped();
  CHECK(room.compute_min_ratio(stft.inverse(sources).transpose()) > 10);
  CHECK_THROWS_INVALID_INPUT(model.forward(room.x), "only to spectra");
  const IvaModel framed = iva(spectra, room_options).model;
  CHECK(support::compute_max_abs_difference(framed.forward(room.x),
                                            stft.inverse(sources).transpose()) < 1e-10);

  const IvaFit fit = iva(room.x, {.frame_length = 512, .max_frame_count = 100});
  CHECK(fit.report.fitted_frame_count == 100);
  CHECK(room.compute_min_ratio(fit.model.forward(room.x)) > 10);
}

TEST_CASE("iva tolerates silence, clipping, and silent or duplicated microphones") {
  Room room;
  Matrix<double> x(4, room.x.cols());
  x << room.x, 0.5 * room.x.row(0), Matrix<double>::Zero(1, room.x.cols());
  CHECK(iva(x, room_options).report.rank == 2);
  CHECK(separate_room(room, x) > 10);
  CHECK_THROWS_INVALID_INPUT(iva(x, {.source_count = 3}), "microphone 3 must not be silent");
  CHECK_THROWS_INVALID_INPUT(iva(x, {.microphone = 3}), "choose another");
  CHECK_THROWS_INVALID_INPUT(iva(x(std::vector{0, 2}, detail::all_indices)),
                             "mono that was saved as stereo");
  CHECK(separate_room(room, room.x.cwiseMin(2).cwiseMax(-2)) > 6);
  x.row(3) = 3e-5 * Random(1).gaussian(1, x.cols());
  x = (x * 32'768).array().round() / 32'768;
  CHECK(iva(x, room_options).report.rank == 2);
  CHECK(separate_room(room, x) > 10);
  CHECK_THROWS_INVALID_INPUT(iva(x, {.microphone = 3}), "60 dB below");
  room.x.middleCols(6000, 9000).setZero();
  room.images.middleCols(6000, 9000).setZero();
  CHECK(separate_room(room, room.x) > 10);
  room.x.rightCols(9000).setZero();
  CHECK(iva(room.x).model.get_frame_length() ==
        iva(room.x.leftCols(6000)).model.get_frame_length());
}

TEST_CASE("iva leaves out the bins above a low-pass filter, with or without rounding noise") {
  Room room;
  const Stft stft(room.x.cols(), 512);
  for (Matrix<double>* signals : {&room.x, &room.images}) {
    Matrix<Complex> z = stft.forward(signals->transpose());
    z.reshaped(stft.get_bin_count(), Eigen::AutoSize).bottomRows(190).setZero();
    *signals = stft.inverse(z).transpose();
  }
  const Matrix<double> rounded = (1000 * room.x).array().round() / 1000;
  CHECK(iva(rounded, room_options).report.fitted_bin_count < 130);
  CHECK(separate_room(room, rounded) > 10);
  CHECK(separate_room(room, room.x) > 10);
}

TEST_CASE("iva names the cause of invalid input, and a short clip gives a finite result") {
  Matrix<double> x = Room().x;
  for (Index length = 15; length < 3000; length = 2 * length + 1) {
    CAPTURE(length);
    if (length < 40) {
      CHECK_THROWS_INVALID_INPUT(iva(x.leftCols(length)), "use a longer recording");
    } else {
      CHECK(iva(x.leftCols(length)).model.forward(x.leftCols(length)).allFinite());
    }
  }
  CHECK_THROWS_INVALID_INPUT(iva(x.transpose()), "transpose x");
  CHECK_THROWS_INVALID_INPUT(iva(0 * x), "must not be silent");
  CHECK_THROWS_INVALID_INPUT(iva(x, {.source_count = 3}), "source_count = 3");
  CHECK_THROWS_INVALID_INPUT(iva(x, {.frame_length = 3}), "frame_length = 3");
  CHECK_THROWS_INVALID_INPUT(iva(x, LocalVariance{0}, IterativeProjection{}), "radius = 0");
  const IvaFit cancelled =
      iva(x, {.callback = [](const Progress& progress) { return progress.iterations < 3; }});
  CHECK(cancelled.report.status == Status::cancelled);
  CHECK(cancelled.report.iterations == 3);
  x(1, 700) = NAN;
  CHECK_THROWS_INVALID_INPUT(iva(x), "microphone 1, sample 700");
  CHECK_THROWS_INVALID_INPUT(cancelled.model.forward(x), "microphone 1, sample 700");
}

TEST_CASE("a saved IvaModel loads bit for bit, and a truncated or foreign file does not") {
  const Room room({.microphone_count = 3, .sample_count = 4000});
  const IvaModel model =
      iva(room.x, {.source_count = 2, .microphone = 1, .frame_length = 16}).model;
  const support::TemporaryDirectory directory;
  save_model(directory / "model.npy", model);
  CHECK(is_iva_model_file(directory / "model.npy"));
  CHECK(load_iva_model(directory / "model.npy").forward(room.x) == model.forward(room.x));
  CHECK_THROWS_INVALID_INPUT(load_model(directory / "model.npy"), "use load_iva_model");
  const std::string bytes = support::read_file(directory / "model.npy");
  for (std::size_t length = 0; length < bytes.size(); length += 97)
    CHECK_THROWS_AS(load_iva_model(directory.write_file("cut.npy", bytes.substr(0, length))),
                    InvalidInput);
  CHECK_THROWS_INVALID_INPUT(load_iva_model(NISICA_TEST_DIRECTORY "/io/files/model_version_1.npy"),
                             "use load_model");

  const IvaModel stored = load_iva_model(NISICA_TEST_DIRECTORY "/io/files/iva_version_1.npy");
  CHECK(stored.get_tap_count() == 1);
  CHECK(stored.get_unmixing()[2](1, 3) == Complex(23, 1));
  CHECK(stored.get_mixing()[1](0, 2) == Complex(10, -1));
}

} // namespace iva_fit_test
