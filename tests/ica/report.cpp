// The report's separation errors, its cause of them, and its verdict on identifiability.
#include <nisica/ica.hpp>
#include <nisica/measure/amari.hpp>
#include <nisica/statistics/coherence.hpp>
#include <nisica/statistics/gaussianity.hpp>

#include <support/checks.hpp>
#include <support/report_problems.hpp>

#include <cmath>
#include <functional>
#include <sstream>

using namespace nisica;

namespace {

/// Checks, over 10 draws of 4 sources, the geometric mean of the ratio of the reported to the true
/// error, and that at most one draw names another violation than `expected`.
void check_report(double correlation, ModelViolation expected, double max_ratio,
                  const std::function<support::SourceImages(const Matrix<double>&, Random&)>& mix) {
  constexpr int draw_count = 10;
  double log_ratio = 0;
  int mismatch_count = 0;
  for (int seed = 0; seed < draw_count; ++seed) {
    Random random(seed, 5);
    const support::ErrorComparison result = support::compare_errors(
        mix(support::draw_autocorrelated_sources(4, 12000, correlation, random), random));
    log_ratio += std::log(result.reported_error / result.true_error) / draw_count;
    mismatch_count += result.report.model_violation == expected ? 0 : 1;
  }
  CAPTURE(correlation);
  CHECK(std::abs(log_ratio) < std::log(max_ratio));
  CHECK(mismatch_count <= 1);
}

/// Of 20 seeds.
template <ParameterScalar S>
int count_identifiable(const std::function<Matrix<S>(Random&)>& draw_sources) {
  int count = 0;
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed, 6);
    const Matrix<S> sources = draw_sources(random);
    const support::LinearMixture<S> mixture(
        sources, support::draw_mixing_matrix<S>(sources.rows(), 3, random));
    count += ica(mixture.x).report.identifiable() ? 1 : 0;
  }
  return count;
}

std::string format_report(const IcaReport& report) {
  std::ostringstream text;
  text << report;
  return text.str();
}

} // namespace

TEST_CASE("the separation errors of a valid model allow for autocorrelation") {
  for (const double correlation : {0.0, 0.9, 0.98}) {
    check_report(correlation, ModelViolation::none, 1.5, [](const auto& sources, Random& random) {
      return support::mix_with_drift(sources, 0, random);
    });
  }
}

TEST_CASE("the report measures and names delays, reverberation and drift") {
  for (const double reverberation : {0.0, 0.5}) {
    check_report(0, ModelViolation::convolution, 3, [=](const auto& sources, Random& random) {
      return support::mix_with_delays(sources, 3, reverberation, random);
    });
  }
  check_report(0, ModelViolation::drift, 1.5, [](const auto& sources, Random& random) {
    return support::mix_with_drift(sources, 0.3, random);
  });
}

TEST_CASE_TEMPLATE("the shared power of a delayed copy is its squared gain", S, double, Complex) {
  Random random(1);
  Matrix<S> y = random.gaussian<S>(3, 12000);
  CHECK(detail::measure_coherence(y).isZero());
  y.row(1).tail(11997) = 0.8 * y.row(1).tail(11997) + 0.6 * y.row(0).head(11997);
  const Vector<double> powers = detail::measure_coherence(y);
  CHECK(powers(0) == doctest::Approx(0.36).scale(0).epsilon(0.1));
  CHECK(powers(1) == doctest::Approx(0.36).scale(0).epsilon(0.1));
  CHECK(powers(2) == 0);
}

TEST_CASE("sources with a common scale are reported as dependent") {
  Random random(2);
  Matrix<double> sources =
      support::draw_sources<double>(6, 10000, {support::Distribution::laplace}, random);
  for (auto sample : sources.colwise()) sample *= std::exp(0.7 * random.normal());
  const IcaReport report = ica(sources).report;
  CHECK(report.model_violation == ModelViolation::dependence);
  CHECK(format_report(report).find("The outputs are dependent") != std::string::npos);
}

TEST_CASE("a wrong optimum is not identifiable") {
  Random random(3);
  const Matrix<double> sources =
      support::draw_sources<double>(2, 10000, {support::Distribution::binary}, random);
  // Equal mixtures are a stationary point, up to sampling noise.
  const auto fit =
      ica(sources, LogCosh{}, {.tolerance = 0.05, .start = Matrix<double>{{1, 1}, {1, -1}}});
  REQUIRE(amari_distance(fit.model.unmixing(), Matrix<double>::Identity(2, 2).eval()) > 0.5);
  CHECK(fit.report.separation_errors.minCoeff() > max_separation_error);
  CHECK_FALSE(fit.report.identifiable());
}

TEST_CASE("short bursts are identifiable, and Gaussian noise of the same size is not") {
  CHECK(count_identifiable<double>([](Random& random) {
          return support::draw_sources<double>(4, 200, {support::Distribution::uniform}, random);
        }) >= 18);
  CHECK(count_identifiable<Complex>(
            [](Random& random) { return support::draw_qam_sources(4, 300, random); }) >= 18);
  CHECK(count_identifiable<double>([](Random& random) { return random.gaussian(4, 200); }) <= 1);
  CHECK(count_identifiable<Complex>(
            [](Random& random) { return random.gaussian<Complex>(4, 300); }) <= 1);
}

TEST_CASE("a few periods of a sine, a square wave and a sawtooth are identifiable") {
  const Eigen::ArrayXd time = Eigen::ArrayXd::LinSpaced(2000, 0, 8);
  Matrix<double> sources(3, time.size());
  sources.row(0) = (2 * time).sin();
  sources.row(1) = (3 * time).sin().sign();
  sources.row(2) = time - time.floor();
  const IcaReport report = ica(sources).report;
  CHECK(report.identifiable());
  CHECK(report.model_violation == ModelViolation::none);
}

TEST_CASE("a sinusoid is not Gaussian in a subsample either") {
  const Matrix<double> series =
      Eigen::ArrayXd::LinSpaced(50'000, 0, 2500).sin().matrix().transpose();
  CHECK(detail::compute_gaussianity_statistic(series, /*is_contiguous*/ false, 100) > 100);
}

TEST_CASE("a fit that was stopped early makes no claim") {
  const IcaReport report = ica(Random(4).gaussian(16, 5000), {.max_iterations = 35}).report;
  REQUIRE(report.status == Status::iteration_limit);
  CHECK_FALSE(report.identifiable());
  CHECK(report.gaussian_components.empty());
  CHECK(format_report(report).find("identifiability is unknown") != std::string::npos);
}

TEST_CASE("the diagnostics accept any sample count") {
  for (const Index sample_count : {3, 4, 7, 17, 127, 128, 193, 6335, 6337, 6530}) {
    const IcaReport report = ica(Random(sample_count).gaussian(2, sample_count)).report;
    CAPTURE(sample_count);
    CHECK((report.separation_errors.array() >= 0 && report.separation_errors.array() <= 1).all());
  }
}
