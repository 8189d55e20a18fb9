#include <nisica/marginal/estimator.hpp>
#include <nisica/marginal/log_spline.hpp>
#include <nisica/measure/spline_entropy.hpp>

#include <support/bach_jordan.hpp>
#include <support/checks.hpp>

#include <functional>
#include <numbers>
#include <span>
#include <vector>

using namespace nisica;

namespace log_spline_test {

using Generator = std::function<double(Random&)>;

static_assert(MarginalEstimator<LogSplineEstimator, LogSpline>);

Vector<double> draw_values(const Generator& generate, Index count, std::int64_t seed) {
  Random random(seed);
  Vector<double> values(count);
  for (double& value : values) value = generate(random);
  return values;
}

Generator make_generator(char name) {
  return [name](Random& random) { return support::draw_bach_jordan_variate(name, random); };
}

double draw_cauchy(Random& random) { return std::tan(std::numbers::pi * random.uniform()); }

/// Returns the integral of `function` over the line, by the midpoint rule in asinh(y).
double integrate(const std::function<double(double)>& function, int steps_per_unit = 500) {
  double sum = 0;
  for (int i = -50 * steps_per_unit; i < 50 * steps_per_unit; ++i) {
    const double u = (i + 0.5) / steps_per_unit;
    sum += function(std::sinh(u)) * std::cosh(u);
  }
  return sum / steps_per_unit;
}

template <class T>
std::vector<double> make_histogram(const LogSpline& model, const Vector<T>& values) {
  std::vector<double> histogram(LogSplineEstimator::statistic_count());
  LogSplineEstimator::accumulate(model, std::span(values.data(), std::size_t(values.size())),
                                 histogram);
  return histogram;
}

TEST_CASE("the default LogSpline is the hyperbolic secant distribution") {
  const LogSpline model;
  for (const double y : {-6.0, -1.0, 0.0, 0.3, 2.5}) {
    const double x = std::numbers::pi / 2 * y;
    CHECK(std::abs(model.log_density(y) + std::log(2 * std::cosh(x))) < 1e-3);
    CHECK(std::abs(model.cdf(y) - std::atan(std::exp(x)) * 2 / std::numbers::pi) < 1e-4);
  }
  CHECK(std::abs(model.entropy() - std::log(4)) < 1e-3);
  CHECK(std::abs(model.fisher_information() - std::pow(std::numbers::pi, 2) / 8) < 1e-3);
}

TEST_CASE("LogSpline is close to each Bach-Jordan density, and SplineEntropy to its entropy") {
  for (char name = 'a'; name <= 'r'; ++name) {
    CAPTURE(name);
    const Vector<double> values = draw_values(make_generator(name), 20000, name);
    const LogSpline model = LogSpline::fit(values);
    const double divergence = integrate(
        [&](double y) {
          const double density = support::compute_bach_jordan_density(name, y);
          return density > 0 ? density * (std::log(density) - model.log_density(y)) : 0;
        },
        200);
    double sample_entropy = 0;
    for (const double y : values)
      sample_entropy -= std::log(support::compute_bach_jordan_density(name, y)) / 20000;
    const double tolerance = name == 'c' || name == 'e' ? 0.035 : 0.004; // c and e have a jump
    CHECK(std::abs(divergence) < tolerance);
    CHECK(std::abs(SplineEntropy{}(values)-sample_entropy) < tolerance);
  }
}

TEST_CASE("LogSpline is normalized, with consistent integrals, for any kind of sample") {
  const std::vector<Generator> generators{
      make_generator('c'),
      make_generator('e'),
      make_generator('j'),
      draw_cauchy,
      support::draw_poisson,
      [](Random& random) { return random.sign(); },
      [](Random& random) { return random.uniform() < 0.2 ? 1 : 0; },
      [](Random& random) { return std::exp(2 * random.normal()); }};
  for (std::size_t index = 0; index < generators.size(); ++index) {
    for (const Index count : {20, 5000}) {
      CAPTURE(index);
      CAPTURE(count);
      const LogSpline model = LogSpline::fit(draw_values(generators[index], count, 1));
      const auto expect = [&](const std::function<double(double)>& function) {
        return integrate([&](double y) { return std::exp(model.log_density(y)) * function(y); });
      };
      CHECK(std::abs(expect([](double) { return 1; }) - 1) < 1e-4);
      CHECK(std::abs(expect([&](double y) { return model.log_density(y); }) + model.entropy()) <
            2e-3);
      CHECK(expect([&](double y) { return std::pow(model.score(y), 2); }) ==
            doctest::Approx(model.fisher_information()).epsilon(1e-3));
      const double limit = std::sinh(0.5); // a boundary between two of the rule's intervals
      CHECK(std::abs(expect([&](double y) { return y < limit; }) - model.cdf(limit)) < 1e-4);
      for (const double probability : {1e-12, 0.01, 0.4, 0.5, 0.9, 1 - 1e-9}) {
        const double y = model.quantile(probability);
        CHECK(std::abs(model.cdf(y) / probability - 1) < 1e-7);
        CHECK(std::abs(model.survival(y) / (1 - probability) - 1) < 1e-7);
      }
    }
  }
}

TEST_CASE("LogSpline fits two or more samples over many seeds") {
  int failure_count = 0;
  for (int seed = 0; seed < 300; ++seed) {
    const Generator generate = seed % 3 == 0   ? draw_cauchy
                               : seed % 3 == 1 ? support::draw_poisson
                                               : make_generator(static_cast<char>('a' + seed % 17));
    Vector<double> values = draw_values(generate, 2 + seed * seed / 100, seed);
    if (values.minCoeff() == values.maxCoeff()) values(0) += 1;
    const LogSpline model = LogSpline::fit(values);
    const double median = model.quantile(0.5);
    bool is_valid = std::isfinite(model.entropy()) && median >= values.minCoeff() - 0.1 &&
                    median <= values.maxCoeff() + 0.1;
    for (const double y : values) is_valid = is_valid && model.log_density(y) > -30;
    failure_count += is_valid ? 0 : 1;
  }
  CHECK(failure_count == 0);
}

TEST_CASE("LogSpline resolves the center of heavy-tailed data and of data with outliers") {
  const Vector<double> cauchy = draw_values(draw_cauchy, 50000, 2);
  const LogSpline model = LogSpline::fit(cauchy);
  for (const double y : {-300.0, -10.0, 0.0, 1.0, 50.0})
    CHECK(std::abs(model.log_density(y) + std::log(std::numbers::pi * (1 + y * y))) < 0.2);
  CHECK(std::abs(model.fisher_information() - 0.5) < 0.03);
  Vector<double> contaminated = draw_values(make_generator('b'), 20000, 2);
  contaminated.head(20).setConstant(1e12);
  CHECK(std::abs(LogSpline::fit(contaminated).cdf(1) - (1 - std::exp(-std::sqrt(2)) / 2)) < 0.01);
}

TEST_CASE("LogSpline assigns each discrete value its frequency") {
  const Vector<double> values = draw_values(support::draw_poisson, 20000, 3);
  const LogSpline model = LogSpline::fit(values);
  for (const double value : {0, 1, 2, 3}) {
    const double frequency = static_cast<double>((values.array() == value).count()) / 20000;
    CHECK(std::abs(model.cdf(value + 0.25) - model.cdf(value - 0.25) - frequency) < 0.01);
  }
}

TEST_CASE("LogSpline is equivariant under shifts, scaling and reflection") {
  const Vector<double> values = draw_values(make_generator('k'), 3000, 4);
  const LogSpline model = LogSpline::fit(values);
  for (const auto& [shift, scale] : {std::pair{1e6, 1.0}, {0, 1e-200}, {-3e200, 1e200}}) {
    const LogSpline scaled = LogSpline::fit(values.array() * scale + shift);
    for (const double y : {-2.0, 0.0, 1.0}) {
      CHECK(std::abs(scaled.log_density(y * scale + shift) + std::log(scale) -
                     model.log_density(y)) < 1e-6);
    }
  }
  const LogSpline reflected = model.rotated(-1);
  for (const double y : {-40.0, -2.0, 0.1, 1.0, 9.0}) {
    CHECK(reflected.log_density(-y) == doctest::Approx(model.log_density(y)).epsilon(1e-10));
    CHECK(model.rotated(1).log_density(y) == model.log_density(y));
  }
}

TEST_CASE_TEMPLATE("LogSpline's batches match its scalars and finite differences", T, float,
                   double) {
  const LogSpline model = LogSpline::fit(draw_values(make_generator('q'), 3000, 5));
  const double tolerance = sizeof(T) == 4 ? 1e-4 : 1e-11;
  double batch_error = 0;
  double derivative_error = 0;
  const auto update = [](double& error, double actual, double expected) {
    support::update_max_error(error, std::abs(actual - expected) / (1 + std::abs(expected)));
  };
  for (int first = -64; first < 64; first += Batch<T>::size) {
    Batch<T> batch = 0;
    for (int lane = 0; lane < Batch<T>::size; ++lane)
      batch.set(lane, std::sinh(std::pow(0.055 * (first + lane) + 0.01, 3)));
    for (int lane = 0; lane < Batch<T>::size; ++lane) {
      const double y = batch[lane];
      update(batch_error, model.log_density(batch)[lane], model.log_density(y));
      update(batch_error, model.score(batch)[lane], model.score(y));
      update(batch_error, model.slope(batch)[lane], model.slope(y));
      const double h = 1e-6 * (1 + std::abs(y));
      update(derivative_error, model.score(y),
             (model.log_density(y - h) - model.log_density(y + h)) / (2 * h));
      update(derivative_error, model.slope(y), (model.score(y + h) - model.score(y - h)) / (2 * h));
    }
  }
  CHECK(batch_error < tolerance);
  CHECK(derivative_error < 1e-6);
  CHECK(std::isnan(model.log_density(Batch<T>(std::nan("")))[0]));
  CHECK(std::isnan(model.score(std::nan(""))));
  CHECK(model.log_density(Batch<T>(HUGE_VAL))[0] < -100);
  CHECK(model.cdf(HUGE_VAL) == doctest::Approx(1));
}

TEST_CASE("LogSpline's samples follow its distribution") {
  const LogSpline model = LogSpline::fit(draw_values(make_generator('j'), 3000, 6));
  const Vector<double> values =
      draw_values([&](Random& random) { return model.sample(random); }, 5000, 7);
  for (const double y : {-1.7, -0.5, 0.5, 1.0})
    CHECK(std::abs(static_cast<double>((values.array() < y).count()) / 5000 - model.cdf(y)) <
          0.025);
}

TEST_CASE("LogSplineEstimator's histograms are summable, and its iteration adapts the bins") {
  const LogSplineEstimator estimator;
  const Vector<double> values = draw_values(make_generator('p'), 4001, 8);
  const std::vector<double> whole = make_histogram(LogSpline{}, values);
  std::vector<double> parts = make_histogram<float>({}, values.head(1234).cast<float>());
  estimator.accumulate({}, std::span(values.data() + 1234, 4001 - 1234), parts);
  double max_error = 0;
  for (std::size_t bin = 0; bin < whole.size(); ++bin)
    support::update_max_error(max_error, std::abs(whole[bin] - parts[bin]));
  CHECK(max_error < 1e-2);
  CHECK(std::abs(estimator.compute_mean({}, whole, [](double y) { return y * y; }) -
                 values.squaredNorm() / 4001) < 2e-3);

  const LogSpline expected = LogSpline::fit(values);
  for (const auto& [shift, scale] : {std::pair{0.0, 1.0}, {500, 1}, {0, 1e-6}, {1e9, 1e7}}) {
    CAPTURE(scale);
    const Vector<double> scaled = values.array() * scale + shift;
    LogSpline model;
    int pass_count = 0;
    for (bool is_converged = false; !is_converged && pass_count < 20; ++pass_count) {
      const LogSpline next = estimator.estimate(model, make_histogram(model, scaled), 4001);
      is_converged = estimator.is_converged(model, next);
      model = next;
    }
    CHECK(pass_count < (scale == 1 && shift == 0 ? 2 : 20));
    CHECK(std::abs(model.entropy() - std::log(scale) - expected.entropy()) < 0.01);
  }
}

TEST_CASE("compute_gain estimates the divergence from a fixed density") {
  const auto gaussian = [](double y) { return -(y * y + std::log(2 * std::numbers::pi)) / 2; };
  const auto compute_gain = [&](const Vector<double>& values) {
    const std::vector<double> histogram = make_histogram(LogSpline{}, values);
    const LogSpline fitted = LogSplineEstimator{}.estimate({}, histogram, 50000);
    return LogSplineEstimator::compute_gain({}, histogram, 50000, fitted, gaussian);
  };
  CHECK(std::abs(compute_gain(draw_values(&Random::normal, 50000, 9))) < 3e-4);
  const double laplace_negentropy = (std::log(std::numbers::pi) - 1) / 2;
  CHECK(std::abs(compute_gain(draw_values(make_generator('b'), 50000, 9)) - laplace_negentropy) <
        0.008);
}

TEST_CASE("LogSpline throws on invalid input") {
  const Vector<double> values{{1, 2, 4}};
  const Vector<double> with_nan{{1, std::nan(""), 4}};
  CHECK_THROWS_AS(LogSpline::fit(Vector<double>::Ones(5)), InvalidInput);
  CHECK_THROWS_AS(LogSpline::fit(with_nan), InvalidInput);
  CHECK_THROWS_INVALID_INPUT(LogSplineEstimator{}.estimate({}, make_histogram({}, with_nan), 3),
                             "NaN");
  CHECK_THROWS_INVALID_INPUT(LogSplineEstimator{}.estimate({}, make_histogram({}, values), 0),
                             "sample_count = 0");
  CHECK_THROWS_INVALID_INPUT(LogSplineEstimator{}.estimate({}, std::vector{1.0}, 1),
                             "histogram.size() = 1");
  CHECK_THROWS_INVALID_INPUT(LogSplineEstimator{.interval_count = 62}.fit(values),
                             "interval_count = 62");
  CHECK_THROWS_INVALID_INPUT(LogSplineEstimator{.complexity_cost = -1}.fit(values),
                             "complexity_cost = -1");
  CHECK_THROWS_INVALID_INPUT(LogSpline{}.quantile(2), "probability = 2");
}

} // namespace log_spline_test
