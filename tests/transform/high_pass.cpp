#include <nisica/core/random.hpp>
#include <nisica/transform/concepts.hpp>
#include <nisica/transform/high_pass.hpp>

#include <support/checks.hpp>

#include <numbers>

static_assert(nisica::Transform<nisica::HighPass, double>);

TEST_CASE("the high-pass filter has zero phase and the squared Butterworth gain") {
  using std::numbers::pi;
  for (const double frequency : {0.005, 0.02, 0.3}) {
    nisica::Vector<double> values(2000);
    const auto compute_sinusoid = [&](int t) { return std::sin(2 * pi * frequency * t + 1); };
    for (int t = 0; t < 2000; ++t) values[t] = 1e4 + compute_sinusoid(t);
    values = nisica::HighPass(2, 100).forward(values);
    const double gain = 1 / (1 + std::pow(std::tan(pi * 0.02) / std::tan(pi * frequency), 4));
    double max_error = 0;
    for (int t = 500; t < 1500; ++t)
      max_error = std::max(max_error, std::abs(values[t] - gain * compute_sinusoid(t)));
    CHECK(max_error < 1e-9);
  }
}

TEST_CASE("the high-pass filter bridges short gaps, and does not spread a step across a long one") {
  const nisica::HighPass filter(1, 250);
  nisica::Matrix<double> x(1, 5000);
  std::vector<bool> skip(5000);
  for (int t = 0; t < 5000; ++t) x(0, t) = 10.0 * t + std::sin(0.2 * t);
  nisica::Matrix<double> expected = x;
  filter.filter_channels(expected);
  for (int t = 0; t < 5000; ++t) {
    skip[t] = nisica::Random(t).uniform() < 0.02;
    if (skip[t]) x(0, t) = -9999;
  }
  filter.filter_channels(x, skip);
  double max_error = 0;
  for (int t = 500; t < 4500; ++t)
    support::update_max_error(max_error, std::abs(x(0, t) - (skip[t] ? -9999 : expected(0, t))));
  CHECK(max_error < 0.01);

  nisica::Vector<double> step(1000);
  for (int t = 0; t < 1000; ++t) step(t) = t < 400 ? 0 : t < 500 ? std::nan("") : 1e6;
  const nisica::Matrix<double> y = filter.forward(step);
  CHECK(y.topRows(400).isZero());
  CHECK(std::isnan(y(450, 0)));
  CHECK(y.bottomRows(500).isZero());
  CHECK_THROWS_INVALID_INPUT(nisica::HighPass(125, 250), "cutoff = 125");
}
