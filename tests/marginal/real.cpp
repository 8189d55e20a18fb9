#include <nisica/marginal.hpp>

#include <support/models.hpp>

#include <boost/math/special_functions/gamma.hpp>

#include <algorithm>
#include <numbers>

using namespace nisica;
using NoPromotion = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
using support::approx_relative;
using support::draw_samples;
using support::integrate_midpoint;

static_assert(SummableMarginal<ExponentialPower>);
static_assert(SummableMarginal<Gamma> && SummableMarginal<Squared<Gamma>>);
static_assert(MarginalModel<Squared<support::MinimalExponential>> &&
              !ScoredMarginal<Squared<support::MinimalExponential>> &&
              !SummableMarginal<Squared<support::MinimalExponential>>);

namespace {

template <class M>
void check_formulas(const M& model, double low, double high) {
  const auto density = [&](double y) { return std::exp(model.log_density(y)); };
  CHECK(integrate_midpoint(density, low, high) == approx_relative(1, 1e-4));
  CHECK(integrate_midpoint([&](double y) { return -density(y) * model.log_density(y); }, low,
                           high) == approx_relative(model.entropy(), 1e-3));
  for (const double y : {0.3, 1.1, 2.5}) {
    constexpr double h = 1e-6;
    CHECK(model.cdf(y) == approx_relative(integrate_midpoint(density, low, y), 1e-4));
    CHECK(model.cdf(y) + model.survival(y) == approx_relative(1, 1e-13));
    CHECK(model.score(y) ==
          approx_relative((model.log_density(y - h) - model.log_density(y + h)) / (2 * h), 1e-6));
    CHECK(model.slope(y) ==
          approx_relative((model.score(y + h) - model.score(y - h)) / (2 * h), 1e-6));
    CHECK(model.log_density(Batch<double>(y))[0] == approx_relative(model.log_density(y), 1e-13));
    CHECK(model.score(Batch<float>(y))[0] == approx_relative(model.score(y), 1e-5));
  }
  const Vector<double> samples = draw_samples(model, 40'000);
  CHECK(static_cast<double>((samples.array() < 1.1).count()) / 40'000 ==
        doctest::Approx(model.cdf(1.1)).epsilon(0.006));
  for (const Batch<float> term : model.statistics(Batch<float>(0))) CHECK(std::isfinite(term[0]));
  CHECK(model.score(0.0) == 0);
  CHECK(model.slope(Batch<float>(0))[0] == 0);
}

double compute_mean_log_density(const ExponentialPower& model, const Vector<double>& samples) {
  return samples.unaryExpr([&](double y) { return model.log_density(y); }).mean();
}

void check_maximum_likelihood(const Vector<double>& samples) {
  const auto fit = ExponentialPower::fit(samples);
  for (const double factor : {0.999, 1.001}) {
    const double exponent = std::clamp(fit.exponent() * factor, ExponentialPower::min_exponent,
                                       ExponentialPower::max_exponent);
    const double scale =
        std::pow(exponent * samples.array().abs().pow(exponent).mean(), 1 / exponent);
    CHECK(compute_mean_log_density(fit, samples) >=
          compute_mean_log_density({exponent, scale}, samples) - 1e-11);
  }
}

} // namespace

TEST_CASE("each real model's formulas agree with quadrature and finite differences") {
  check_formulas(ExponentialPower(0.9, 0.7), -30, 30);
  check_formulas(ExponentialPower(3.5, 2), -8, 8);
  check_formulas(Gamma(2.5, 0.8), 0, 40);
  check_formulas(Squared<Gamma>(Gamma(1.5, 2)), 0, 12);
  CHECK(ExponentialPower::with_deviation(2, 3).cdf(-30) ==
        approx_relative(std::erfc(10 / std::numbers::sqrt2) / 2, 1e-11));
}

TEST_CASE("the Gamma CDF and quantile agree with Boost in both tails") {
  for (const double shape : {0.02, 0.5, 1.0, 7.0, 500.0, 1e5}) {
    const Gamma model(shape, 1);
    for (const double probability : {1e-5, 0.01, 0.5, 0.9, 1 - 1e-12}) {
      const double r = model.quantile(probability);
      CHECK(boost::math::gamma_p(shape, r, NoPromotion{}) == approx_relative(probability, 1e-8));
      CHECK(model.cdf(r) == approx_relative(probability, 1e-8));
      CHECK(model.survival(r) ==
            approx_relative(boost::math::gamma_q(shape, r, NoPromotion{}), 1e-8));
    }
    CHECK(model.cdf(-1) == 0);
    CHECK(model.cdf(detail::infinity) == 1);
    CHECK(model.quantile(0) == 0);
    CHECK(std::isnan(model.cdf(NAN)));
  }
}

TEST_CASE("both exponential-power fits recover the parameters at any scale") {
  for (const double exponent : {0.4, 1.0, 2.0, 6.0}) {
    for (const double scale : {1e-160, 1.0, 1e160}) {
      const ExponentialPower expected(exponent, scale);
      const Vector<double> samples = draw_samples(expected, 40'000);
      for (const auto& fit : {ExponentialPower::fit(samples), ExponentialPower::fit_cdf(samples)}) {
        CHECK(fit.exponent() == approx_relative(exponent, 0.06));
        CHECK(fit.deviation() == approx_relative(expected.deviation(), 0.05));
      }
    }
  }
}

TEST_CASE("the likelihood fit converges to a maximum, with outliers and offsets too") {
  for (int seed = 0; seed < 120; ++seed) {
    Random random(seed);
    Vector<double> samples = draw_samples(
        ExponentialPower(0.15 * std::pow(500, random.uniform()), 1), 3 + random.below(900), seed);
    if (seed % 4 == 1) samples(0) *= std::pow(1e9, random.uniform());
    if (seed % 4 == 2) samples.head(samples.size() / 400).setZero();
    if (seed % 4 == 3) samples.array() += 3;
    CAPTURE(seed);
    check_maximum_likelihood(samples);
    CHECK(detail::fit_by_sums<ExponentialPower>(samples).exponent() ==
          approx_relative(ExponentialPower::fit(samples).exponent(), 1e-6));
    CHECK(std::isfinite(ExponentialPower::fit_cdf(samples).entropy()));
  }
}

TEST_CASE("the CDF fit minimizes the squared error over the sorted samples") {
  Vector<double> samples =
      draw_samples(ExponentialPower(0.7, 1), 3000) + draw_samples(Gamma(1, 1), 3000, 2);
  std::ranges::sort(samples);
  const auto compute_error = [&](double exponent) {
    const auto model = ExponentialPower::with_deviation(exponent, samples.norm() / std::sqrt(3000));
    double sum = 0;
    for (int i = 0; i < 3000; ++i) sum += std::pow(model.cdf(samples(i)) - (i + 0.5) / 3000, 2);
    return sum;
  };
  CHECK(ExponentialPower::fit_cdf(samples).exponent() ==
        approx_relative(detail::minimize_on_log_scale(compute_error, 0.2, 5, 16), 0.002));
}

TEST_CASE("both Gamma fits recover the parameters at any scale, and exclude zeros") {
  for (const double shape : {0.2, 2.0, 300.0, 1e7}) {
    for (const double scale : {1e-160, 1.0, 1e160}) {
      Vector<double> samples = draw_samples(Gamma(shape, scale), 40'000);
      samples.head(12'000).setZero();
      for (const Gamma& fit : {Gamma::fit(samples), Gamma::fit_moments(samples)}) {
        CHECK(fit.shape() == approx_relative(shape, 0.06));
        CHECK(fit.scale() == approx_relative(scale, 0.06));
      }
    }
  }
  const Vector<double> samples = Vector<double>::LinSpaced(5, 1, 5);
  CHECK(Gamma::fit_moments(samples).shape() == approx_relative(4.5, 1e-14));
  CHECK(Gamma::fit(samples).mean_log() == approx_relative(std::log(120.0) / 5, 1e-13));
}

TEST_CASE("real models reject invalid samples and parameters") {
  Vector<double> samples = Vector<double>::Constant(20, 2);
  CHECK_THROWS_INVALID_INPUT(ExponentialPower::fit(samples), "every sample equals 2");
  CHECK_THROWS_INVALID_INPUT(Gamma::fit_moments(samples), "every sample equals 2");
  CHECK_THROWS_INVALID_INPUT(ExponentialPower::fit_cdf(Vector<double>()),
                             "samples must not be empty");
  samples(3) = 1e160;
  CHECK_THROWS_INVALID_INPUT(Squared<Gamma>::fit(samples), "squares");
  samples(7) = -1;
  CHECK_THROWS_INVALID_INPUT(Gamma::fit(samples), "sample 7");
  samples(5) = NAN;
  CHECK_THROWS_INVALID_INPUT(ExponentialPower::fit(samples), "sample 5");
  CHECK_THROWS_INVALID_INPUT(ExponentialPower(0, 1), "exponent");
  CHECK_THROWS_INVALID_INPUT(Gamma(1, -1), "scale");
  CHECK(Gamma(0.5, 1).log_density(0.0) == -detail::infinity);
  CHECK(Gamma(2, 1).log_density(Batch<double>(-1))[0] == -detail::infinity);
}
