#include <nisica/checks.hpp>
#include <nisica/marginal.hpp>

#include <support/complex_problems.hpp>
#include <support/models.hpp>

#include <functional>
#include <numbers>
#include <string>

using namespace nisica;

namespace complex_log_spline_test {

using std::numbers::pi;
using support::approx_relative;

struct Family {
  std::string name;
  std::function<Complex(Random&)> draw;
  std::function<double(Complex)> log_density;
  bool is_elliptical;
  /// The largest Kullback-Leibler divergence of a fit to 4,000 samples, in nats.
  double max_divergence;
};

Complex draw_gaussian(Random& random) { return random.gaussian<Complex>(1, 1)(0); }

Family make_constellation(const std::string& name, const std::vector<Complex>& points,
                          bool is_elliptical = false) {
  constexpr double variance = 0.02;
  return {name,
          [=](Random& random) {
            return points[random.below(std::ssize(points))] +
                   std::sqrt(variance) * draw_gaussian(random);
          },
          [=](Complex y) {
            double sum = 0;
            for (const Complex point : points) sum += std::exp(-std::norm(y - point) / variance);
            return std::log(sum / (pi * variance * static_cast<double>(points.size())));
          },
          is_elliptical, 0.08};
}

std::vector<Family> list_families() {
  return {
      {"Gaussian", draw_gaussian, [](Complex y) { return -std::norm(y) - std::log(pi); }, true,
       0.005},
      {"nearly real Gaussian",
       [](Random& random) { return Complex(random.normal(), 1e-3 * random.normal()); },
       [](Complex y) {
         return -std::norm(Complex(y.real(), 1e3 * y.imag())) / 2 - std::log(2e-3 * pi);
       },
       true, 0.005},
      {"Cauchy", [](Random& random) { return draw_gaussian(random) / std::abs(random.normal()); },
       [](Complex y) { return -1.5 * std::log1p(2 * std::norm(y)) - std::log(pi); }, true, 0.01},
      {"skewed", [](Random& random) { return Complex(random.gamma(3), random.normal()); },
       [](Complex y) {
         return std::log(y.real() * y.real() / 2) - y.real() -
                (y.imag() * y.imag() + std::log(2 * pi)) / 2;
       },
       false, 0.04},
      make_constellation("ring", support::make_ring_constellation(64), true),
      make_constellation("BPSK", support::make_grid_constellation(1, 0)),
      make_constellation("3-PSK", support::make_ring_constellation(3)),
      make_constellation("16-QAM", support::make_grid_constellation(2, 2))};
}

Vector<Complex> draw_family(const Family& family, Index count, std::int64_t seed) {
  Random random(seed);
  return detail::make_vector<Complex>(count, [&](Index /*i*/) { return family.draw(random); });
}

TEST_CASE("a ComplexLogSpline is close to the true density, and is normalized") {
  for (const Family& family : list_families()) {
    CAPTURE(family.name);
    const auto model = ComplexLogSpline::fit(draw_family(family, 4000, 1));
    double divergence = 0;
    for (const Complex y : draw_family(family, 10'000, 2))
      divergence += (family.log_density(y) - model.log_density(y)) / 10'000;
    CHECK(divergence < family.max_divergence);
    CHECK(divergence > -0.003);
    if (family.name != "ring") CHECK(model.is_elliptical() == family.is_elliptical);
    if (family.name != "nearly real Gaussian") CHECK(check_normalised(model));
  }
}

TEST_CASE("a ComplexLogSpline's samples have its entropy and its Fisher information") {
  for (const Family& family : list_families()) {
    CAPTURE(family.name);
    const auto model = ComplexLogSpline::fit(draw_family(family, 2000, 3));
    const Vector<Complex> samples = support::draw_samples(model, 2000);
    const Eigen::ArrayXd losses =
        samples.unaryExpr([&](Complex y) { return -model.log_density(y); });
    const Eigen::ArrayXd squares =
        samples.unaryExpr([&](Complex y) { return norm(model.score(y)); });
    for (const auto& [values, expected] :
         {std::pair{losses, model.entropy()}, {squares, model.fisher_information()}}) {
      const double error = std::sqrt((values - values.mean()).square().mean() / 2000);
      CHECK(std::abs(values.mean() - expected) < 4 * error);
    }
  }
}

TEST_CASE("a ComplexLogSpline's score and slopes match finite differences") {
  for (const Family& family : list_families()) {
    CAPTURE(family.name);
    const Vector<Complex> samples = draw_family(family, 1000, 4);
    const auto model = ComplexLogSpline::fit(samples).rotated(std::polar(1.0, 0.7));
    const Vector<Complex> points = std::polar(1.0, 0.7) * samples.head(20);
    if (family.name != "nearly real Gaussian") CHECK(check_score(model, points, 1e-4));
    for (const Complex y : points) {
      constexpr double step = 1e-8;
      const auto actual = model.evaluate(y);
      const double scale = std::abs(actual.slope) + std::abs(actual.conjugate_slope) + 1;
      for (const Complex direction : {Complex(1, 0), Complex(0, 1)}) {
        const Complex expected =
            (model.score(y + step * direction) - model.score(y - step * direction)) / (2 * step);
        CHECK(std::abs(actual.slope * direction + actual.conjugate_slope * conj(direction) -
                       expected) < 1e-4 * scale);
      }
      CHECK(std::abs(model.log_density(ComplexBatch<float>(y))[0] - actual.log_density) < 1e-3);
    }
  }
}

TEST_CASE("a ComplexLogSpline fit follows shifts, rotations and units, also from a stream") {
  for (const Family& family : list_families()) {
    CAPTURE(family.name);
    const Vector<Complex> samples = draw_family(family, 3000, 5);
    const double expected = ComplexLogSpline::fit(samples).entropy();
    for (const double unit : {1e-150, 1e150}) {
      const Vector<Complex> moved = std::polar(unit, 2.0) * (samples.array() + Complex(300, -40));
      CHECK(std::abs(ComplexLogSpline::fit(moved).entropy() - 2 * std::log(unit) - expected) <
            0.03);
      const auto streamed =
          fit_marginals<ComplexLogSpline>(support::StreamedSource<Complex>{moved.transpose()});
      CHECK(std::abs(streamed[0].entropy() - 2 * std::log(unit) - expected) < 0.03);
    }
  }
}

TEST_CASE("a ComplexLogSpline has a finite density for ties, real data and a few samples") {
  const Vector<Complex> noise = Random(6).gaussian<Complex>(1000, 1);
  Vector<Complex> mostly_zero = noise;
  mostly_zero.head(900).setZero();
  Vector<Complex> with_outlier = noise;
  with_outlier(0) = 1e12;
  for (const Vector<Complex>& samples :
       {mostly_zero, with_outlier, Vector<Complex>(noise.real()),
        Vector<Complex>(noise.real().cwiseSign()), Vector<Complex>(noise.head(2))}) {
    const auto streamed =
        fit_marginals<ComplexLogSpline>(support::StreamedSource<Complex>{samples.transpose()});
    for (const ComplexLogSpline& model : {ComplexLogSpline::fit(samples), streamed[0]}) {
      CHECK(samples.unaryExpr([&](Complex y) { return model.log_density(y); }).allFinite());
      CHECK(std::isfinite(model.log_density(Complex(1e100, 3)) + model.entropy()));
    }
  }
  CHECK(ComplexLogSpline::fit(with_outlier).log_density(Complex{}) ==
        approx_relative(-std::log(pi), 0.2));
  // A tenth of the mass is a standard Gaussian, whose mean log-density is −1 − log π.
  const auto tied_model = ComplexLogSpline::fit(mostly_zero);
  CHECK(noise.head(900).unaryExpr([&](Complex y) { return tied_model.log_density(y); }).mean() >
        std::log(0.1 / pi) - 1 - 0.5);
  CHECK(ComplexLogSpline::fit(Random(8).gaussian<Complex>(500'000, 1)).is_elliptical());
  CHECK(ComplexLogSpline{}.entropy() == approx_relative(1 + std::log(pi), 1e-3));
}

TEST_CASE("a ComplexLogSpline rejects invalid samples and options") {
  Vector<Complex> samples = Random(7).gaussian<Complex>(100, 1);
  CHECK_THROWS_INVALID_INPUT(ComplexLogSplineEstimator{.bandwidth_factor = 0}.fit(samples),
                             "bandwidth_factor = 0 must be from 1 to 4");
  CHECK_THROWS_INVALID_INPUT(ComplexLogSplineEstimator{.min_scale = -1}.fit(samples), "min_scale");
  CHECK_THROWS_AS(ComplexLogSpline::fit(Vector<Complex>::Ones(5)), InvalidInput);
  samples(3) = NAN;
  CHECK_THROWS_AS(ComplexLogSpline::fit(samples), InvalidInput);
  std::vector<double> sums(ComplexLogSplineEstimator::statistic_count());
  ComplexLogSplineEstimator::accumulate({}, std::span(samples.data(), 100), sums);
  CHECK_THROWS_INVALID_INPUT(ComplexLogSplineEstimator{}.estimate({}, sums, 100), "must be finite");
}

} // namespace complex_log_spline_test
