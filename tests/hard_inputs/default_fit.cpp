// Degenerate and ill-conditioned inputs, fitted with default options in all four scalar types.
#include <nisica/ica/fit.hpp>
#include <nisica/io/npy.hpp>

#include <support/fits.hpp>

#include <algorithm>
#include <array>
#include <sstream>
#include <vector>

using namespace nisica;
using support::Distribution;

#define ALL_SCALARS float, double, std::complex<float>, Complex

namespace {

template <DataScalar S>
constexpr bool is_single_precision = std::same_as<S, SinglePrecision<S>>;

template <DataScalar S>
constexpr double round_trip_tolerance = is_single_precision<S> ? 1e-5 : 1e-12;

/// Fits `x`, checks that the fit converges and inverts `mixing`, and returns the fit.
template <DataScalar S>
IcaFit<DoublePrecision<S>> check_separation(const Matrix<S>& x,
                                            const Matrix<DoublePrecision<S>>& mixing,
                                            const IcaOptions& options = {}) {
  IcaFit<DoublePrecision<S>> fit = ica(x, options);
  CHECK(fit.report.converged());
  CHECK(fit.report.identifiable());
  REQUIRE(fit.model.outputs() == mixing.cols());
  CHECK(amari_distance(fit.model.unmixing(), mixing) <= 0.02);
  return fit;
}

/// Checks separation in scalar type S, that no sample is excluded, and the round-trip error.
template <DataScalar S>
void check_separation_and_round_trip(const support::LinearMixture<DoublePrecision<S>>& mixture) {
  const Matrix<S> x = mixture.x.template cast<S>();
  const auto fit = check_separation(x, mixture.mixing);
  CHECK(fit.report.left_out.empty());
  CHECK(support::compute_round_trip_error(fit.model, x) <= round_trip_tolerance<S>);
}

/// Returns a rank-8 mixture of 9 channels that sum to zero, with the mixing multiplied by `scale`.
template <ParameterScalar S>
support::LinearMixture<S> make_average_referenced_mixture(double scale = 1) {
  const auto base = support::make_mixture<S>();
  Matrix<S> mixing = Matrix<S>::Zero(9, 8);
  mixing.topRows(8) = scale * base.mixing;
  return {base.sources, mixing.rowwise() - mixing.colwise().mean()};
}

} // namespace

TEST_CASE_TEMPLATE("invalid input throws InvalidInput with the cause", S, ALL_SCALARS) {
  Matrix<S> x =
      support::make_mixture<DoublePrecision<S>>({.sample_count = 500}).x.template cast<S>();
  CHECK_THROWS_INVALID_INPUT(ica(Matrix<S>()), "empty");
  CHECK_THROWS_INVALID_INPUT(ica(Matrix<S>(8, 0)), "empty");
  CHECK_THROWS_INVALID_INPUT(ica(Matrix<S>::Constant(3, 100, S(0.1))), "all samples are equal");
  CHECK_THROWS_INVALID_INPUT(ica(x.topRows(4).transpose()),
                             "the sample count, 4, must exceed the channel count, 500");
  CHECK_THROWS_INVALID_INPUT(ica(x, {.components = 9}), "rank, 8");
  CHECK_THROWS_INVALID_INPUT(ica(x, {.white = true}), "must be white");
  CHECK_THROWS_INVALID_INPUT(ica(x, {.start = Matrix<S>::Identity(8, 7)}), "start is 8 x 7");
  CHECK_THROWS_INVALID_INPUT(ica(x, {.start = Matrix<S>::Ones(8, 8)}), "singular");
  CHECK_THROWS_INVALID_INPUT(ica(x, {.tolerance = std::nan("")}), "tolerance");
  for (const double non_finite : {std::nan(""), HUGE_VAL, -HUGE_VAL}) {
    x(5, 499) = static_cast<RealOf<S>>(non_finite);
    CHECK_THROWS_INVALID_INPUT(ica(x), "channel 5, sample 499");
  }
}

TEST_CASE_TEMPLATE("a constant or duplicated channel is restored by the inverse", S, ALL_SCALARS) {
  const auto base = support::make_mixture<DoublePrecision<S>>();
  Matrix<DoublePrecision<S>> mixing = Matrix<DoublePrecision<S>>::Zero(9, 8);
  mixing.bottomRows(8) = base.mixing;
  support::LinearMixture<DoublePrecision<S>> constant(base.sources, mixing);
  constant.x.row(0).setConstant(0.1);
  check_separation_and_round_trip<S>(constant);
  mixing.row(0) = mixing.row(4);
  check_separation_and_round_trip<S>({base.sources, mixing});
}

TEST_CASE_TEMPLATE("an average reference reduces the rank by 1", S, ALL_SCALARS) {
  for (const double scale : {1.0, 1e-6, 1e6})
    check_separation_and_round_trip<S>(make_average_referenced_mixture<DoublePrecision<S>>(scale));
}

TEST_CASE_TEMPLATE("average-referenced data is separated after rounding to float or to integers", S,
                   double, Complex) {
  const auto mixture = make_average_referenced_mixture<S>(1000);
  const Matrix<S> rounded_to_float =
      mixture.x.template cast<SinglePrecision<S>>().eval().template cast<S>();
  CHECK(support::compute_round_trip_error(check_separation(rounded_to_float, mixture.mixing).model,
                                          rounded_to_float) <= 1e-5);

  // The quantization noise, of variance 1/12, is far above floating-point error, but no component.
  Matrix<S> rounded = mixture.x;
  rounded.real() = mixture.x.real().array().round();
  if constexpr (ComplexScalar<S>) rounded.imag() = mixture.x.imag().array().round();
  CHECK(support::compute_round_trip_error(check_separation(rounded, mixture.mixing).model,
                                          rounded) <= 1e-3);
}

TEST_CASE_TEMPLATE("the fit is invariant to the scale of the data and of each channel", S,
                   ALL_SCALARS) {
  const auto base = support::make_mixture<DoublePrecision<S>>();
  for (const double scale :
       is_single_precision<S> ? std::array{1e-25, 1e25} : std::array{1e-160, 1e160}) {
    check_separation_and_round_trip<S>({base.sources, scale * base.mixing});
  }
  Matrix<DoublePrecision<S>> mixing = 1e-5 * base.mixing;
  mixing.bottomRows(4) *= 1e-12;
  check_separation_and_round_trip<S>({base.sources, mixing});
}

TEST_CASE_TEMPLATE("a large mean or an ill-conditioned mixing matrix preserves the rank", S,
                   ALL_SCALARS) {
  const auto base = support::make_mixture<DoublePrecision<S>>();
  const Matrix<DoublePrecision<S>> normalized_mixing = base.mixing.rowwise().normalized();
  const Matrix<S> shifted =
      (support::compute_product(normalized_mixing, base.sources).array() + 1e6).template cast<S>();
  const Matrix<S> sources = check_separation(shifted, normalized_mixing).model.forward(shifted);
  CHECK(sources.template cast<DoublePrecision<S>>().rowwise().mean().norm() < 1e-5);

  const auto ill_conditioned = support::make_mixture<DoublePrecision<S>>(
      {.condition_number = is_single_precision<S> ? 1e4 : 1e8});
  check_separation<S>(ill_conditioned.x.template cast<S>(), ill_conditioned.mixing);
}

TEST_CASE_TEMPLATE("super-Gaussian, sub-Gaussian and heavy-tailed sources are separated", S,
                   ALL_SCALARS) {
  check_separation_and_round_trip<S>(support::make_mixture<DoublePrecision<S>>(
      {.distributions = {Distribution::laplace, Distribution::uniform}}));
  check_separation_and_round_trip<S>(
      support::make_mixture<DoublePrecision<S>>({.distributions = {Distribution::binary}}));
  for (int seed = 0; seed < 5; ++seed) {
    const auto heavy_tailed = support::make_mixture<DoublePrecision<S>>(
        {.distributions = {Distribution::student_3}, .seed = seed});
    CHECK(check_separation<S>(heavy_tailed.x.template cast<S>(), heavy_tailed.mixing)
              .report.left_out.empty());
  }
}

TEST_CASE_TEMPLATE("QPSK, BPSK and circular sources together are separated on 20 seeds", S,
                   std::complex<float>, Complex) {
  for (int seed = 0; seed < 20; ++seed) {
    for (const Index bpsk_count : {2, 3}) {
      CAPTURE(seed);
      Random random(seed);
      Matrix<Complex> sources =
          support::draw_sources<Complex>(8, 10000, {Distribution::laplace}, random);
      sources.topRows(bpsk_count + 2) =
          support::draw_sources<Complex>(bpsk_count + 2, 10000, {Distribution::binary}, random);
      sources.topRows(2) +=
          Complex(0, 1) * support::draw_sources<Complex>(2, 10000, {Distribution::binary}, random);
      sources.topRows(2) /= std::numbers::sqrt2;
      const support::LinearMixture<Complex> mixture(
          sources, support::draw_mixing_matrix<Complex>(8, 3, random));
      check_separation<S>(mixture.x.cast<S>(), mixture.mixing, {.seed = seed});
    }
  }
}

TEST_CASE_TEMPLATE("data with a low-amplitude segment or all-zero samples is separated", S,
                   ALL_SCALARS) {
  auto attenuated = support::make_mixture<DoublePrecision<S>>({.sample_count = 20000});
  attenuated.x.leftCols(5000) *= 1e-4;
  check_separation_and_round_trip<S>(attenuated);
  auto zeroed = support::make_mixture<DoublePrecision<S>>();
  for (Index t = 0; t < 10000; ++t) {
    if (t % 10 < 3) zeroed.x.col(t).setZero();
  }
  check_separation_and_round_trip<S>(zeroed);
}

TEST_CASE_TEMPLATE("one channel gives the standardized signal", S, ALL_SCALARS) {
  const Matrix<DoublePrecision<S>> x =
      support::make_mixture<DoublePrecision<S>>({.source_count = 1}).x.array() + 5;
  const Matrix<DoublePrecision<S>> centered = x.array() - x.mean();
  const auto fit = ica(Matrix<S>(x.template cast<S>()));
  CHECK(fit.report.converged());
  CHECK(support::compute_max_abs_difference(
            fit.model.forward(x), centered * 100 / centered.norm()) < round_trip_tolerance<S>);
}

TEST_CASE_TEMPLATE("Gaussian sources are reported as not identifiable", S, ALL_SCALARS) {
  for (const Index source_count : {8, 24}) {
    const IcaReport report =
        ica(support::make_mixture<DoublePrecision<S>>(
                {.source_count = source_count, .distributions = {Distribution::gaussian}})
                .x.template cast<S>())
            .report;

    CHECK(std::ssize(report.gaussian_components) == source_count);
    std::ostringstream text;
    text << report;
    CHECK(text.str().find("not identifiable") != std::string::npos);
  }
  const auto single_gaussian = support::make_mixture<DoublePrecision<S>>(
      {.source_count = 3,
       .distributions = {Distribution::laplace, Distribution::gaussian, Distribution::laplace}});
  CHECK(check_separation<S>(single_gaussian.x.template cast<S>(), single_gaussian.mixing)
            .report.gaussian_components.size() == 1);
}

TEST_CASE_TEMPLATE("outliers are reported by index and excluded from the fit", S, ALL_SCALARS) {
  const auto base = support::make_mixture<DoublePrecision<S>>();
  Matrix<S> x = base.x.template cast<S>();
  x.col(1234).setConstant(1e6);
  CHECK(check_separation(x, base.mixing).report.left_out == std::vector<Index>{1234});
  CHECK(check_separation(x, base.mixing, {.components = 8}).report.left_out ==
        std::vector<Index>{1234});
  x.col(1235) = x.col(1234);
  x(2, 9999) = -1e4;
  x(2, 0) = 1e12;
  CHECK(check_separation(x, base.mixing).report.left_out ==
        std::vector<Index>{0, 1234, 1235, 9999});
}

TEST_CASE_TEMPLATE("samples masked by IcaOptions::skip are excluded, even if they are NaN", S,
                   ALL_SCALARS) {
  Matrix<S> x = support::make_mixture<DoublePrecision<S>>().x.template cast<S>();
  std::vector<bool> skip(10000);
  std::fill_n(skip.begin() + 3000, 1000, true);
  Matrix<S> retained(8, 9000);
  retained << x.leftCols(3000), x.rightCols(6000);
  x.middleCols(3000, 1000).setConstant(std::numeric_limits<RealOf<S>>::quiet_NaN());
  CHECK(ica(x, {.skip = skip}).model.unmixing() == ica(retained).model.unmixing());
  skip[3500] = false;
  CHECK_THROWS_INVALID_INPUT(ica(x, {.skip = skip}), "sample 3500");
}

TEST_CASE_TEMPLATE("a fit reports iteration_limit or cancelled, and resumes from IcaOptions::start",
                   S, ALL_SCALARS) {
  const auto base = support::make_mixture<DoublePrecision<S>>();
  const Matrix<S> x = base.x.template cast<S>();
  const auto interrupted = ica(x, {.max_iterations = 2});
  CHECK(interrupted.report.status == Status::iteration_limit);
  CHECK(interrupted.report.iterations == 2);
  CHECK(support::compute_round_trip_error(interrupted.model, x) <= round_trip_tolerance<S>);
  const auto resumed = check_separation(x, base.mixing, {.start = interrupted.model});
  CHECK(std::abs(ica(x, {.max_iterations = 0, .start = interrupted.model}).report.value -
                 interrupted.report.value) < 1e-5);
  CHECK(ica(x, {.start = resumed.model}).report.iterations <= 1);
  CHECK(ica(x, {.callback = [](const Progress&) { return false; }}).report.status ==
        Status::cancelled);
}

TEST_CASE_TEMPLATE("a fixed seed gives bit-identical results for every thread count", S,
                   ALL_SCALARS) {
  const Matrix<S> x =
      support::make_mixture<DoublePrecision<S>>({.source_count = 17, .sample_count = 20000})
          .x.template cast<S>();
  const auto expected = ica(x, {.seed = 3, .threads = 1}).model;
  for (const int thread_count : {1, 2, 8}) {
    const auto actual = ica(x, {.seed = 3, .threads = thread_count}).model;
    CHECK(actual.unmixing() == expected.unmixing());
    CHECK(actual.forward(x, thread_count) == expected.forward(x, 1));
  }
}

TEST_CASE_TEMPLATE("sources have unit variance, a fixed order and a fixed sign or phase", S,
                   ALL_SCALARS) {
  const Matrix<S> x = support::make_mixture<DoublePrecision<S>>().x.template cast<S>();
  const auto model = ica(x).model;
  const Matrix<DoublePrecision<S>> sources = model.forward(x).template cast<DoublePrecision<S>>();
  CHECK(support::compute_max_abs_difference(sources.rowwise().squaredNorm() / 10000,
                                            Vector<double>::Ones(8)) < round_trip_tolerance<S>);
  const Vector<double> variances = model.mixing().colwise().squaredNorm();
  CHECK(std::is_sorted(variances.begin(), variances.end(), std::greater{}));
  CHECK(support::compute_max_abs_difference(ica(x, {.seed = 99}).model.mixing(), model.mixing()) <
        1e-3);
}

TEST_CASE_TEMPLATE("iteration bound: the fit of Gaussian sources terminates early", S,
                   ALL_SCALARS) {
  for (const Index source_count : {8, 24}) {
    const auto mixture = support::make_mixture<DoublePrecision<S>>(
        {.source_count = source_count, .distributions = {Distribution::gaussian}});
    CHECK(ica(Matrix<S>(mixture.x.template cast<S>())).report.iterations < 2000);
  }
}

TEST_CASE("average-referenced EEG in volts has rank 31" * support::require_real_data()) {
  Matrix<float> volts = 1e-6F * load_npy<float>(support::get_data_directory() / "signals/eeg.npy");
  volts.rowwise() -= volts.colwise().mean().eval();
  const auto fit = ica(volts, LogCosh{});
  CHECK(fit.report.rank == 31);
  CHECK(fit.report.converged());
  CHECK(fit.report.left_out.empty());
  CHECK(support::compute_log_cosh_gradient_norm(fit.model.forward(volts.cast<double>())) < 1.1e-5);
  CHECK(support::compute_round_trip_error(fit.model, volts) < 1e-5);
}
