#include <nisica/marginal.hpp>

#include <support/models.hpp>

#include <numbers>

using namespace nisica;
using std::numbers::pi;
using support::approx_relative;
using support::draw_samples;
using support::integrate_midpoint;

using FullPolar = Polar<Gamma, VonMises>;
using MinimalPolar = Polar<support::MinimalExponential, ExponentialPower>;
static_assert(SummableMarginal<FullPolar>);
static_assert(SummableMarginal<Polar<Squared<Gamma>, UniformPhase>>);
static_assert(MarginalModel<MinimalPolar> && !SummableMarginal<MinimalPolar>);

TEST_CASE("the von Mises distribution is accurate from k = 0 to 1e6") {
  for (const int peaks : {1, 2}) {
    for (const double k : {0.0, 1e-3, 0.4, 3.0, 24.9, 25.1, 800.0, 4e4, 1e6}) {
      CAPTURE(k);
      const VonMises model(k, 0.7, peaks);
      const auto compute_mean = [&](auto function) {
        return integrate_midpoint(
            [&](double a) { return std::exp(model.log_density(a)) * function(a); }, -pi, pi,
            30'000);
      };
      CHECK(compute_mean([](double) { return 1.0; }) == approx_relative(1, 1e-11));
      CHECK(compute_mean([&](double a) { return -model.log_density(a); }) ==
            approx_relative(model.entropy(), 1e-8));
      CHECK(model.log_density(0.7) == doctest::Approx(k - model.log_normaliser()));
      if (k == 0) continue;
      const double length =
          1 - compute_mean([&](double a) { return 1 - std::cos(peaks * (a - 0.7)); });
      const auto exact = VonMises::from_moment(std::polar(length, 0.7 * peaks), peaks);
      CHECK(exact.concentration() == approx_relative(k, 1e-7));
      CHECK(exact.mean() == approx_relative(0.7, 1e-12));
      if (k < 0.1) continue;
      const auto fit = VonMises::fit(draw_samples(model, 40'000));
      CHECK(fit.peaks() == peaks);
      CHECK(fit.concentration() == approx_relative(k, 0.06));
    }
  }
}

TEST_CASE("von Mises fits accept any angle, a fixed peak count, and a real-valued source") {
  const Vector<double> angles = draw_samples(VonMises(2, -1), 1001);
  CHECK(VonMises::fit(angles, 2).peaks() == 2);
  CHECK(VonMises::fit((angles.array() + 20 * pi).matrix()).concentration() ==
        approx_relative(VonMises::fit(angles).concentration(), 1e-12));
  CHECK(VonMises::fit(Eigen::Vector3d(0, pi, 0)).concentration() == VonMises::max_concentration);
  CHECK_THROWS_INVALID_INPUT(VonMises::fit(angles, 3), "peaks = 3 must be 1 or 2");
  CHECK_THROWS_INVALID_INPUT(VonMises::from_moment(2, 1), "abs(moment) = 2 must be at most 1");
  CHECK_THROWS_INVALID_INPUT(VonMises(-1), "concentration");
}

TEST_CASE("a polar density integrates to one, and has its stated entropy") {
  const FullPolar model(Gamma(3, 0.5), VonMises(1.5, 0.4, 2));
  const auto integrate_plane = [&](auto function) {
    const auto integrate_line = [&](double x) {
      return integrate_midpoint([&](double y) { return function(model.log_density({x, y})); }, -12,
                                12, 500);
    };
    return integrate_midpoint(integrate_line, -12, 12, 500);
  };
  CHECK(integrate_plane([](double l) { return std::exp(l); }) == approx_relative(1, 1e-3));
  CHECK(integrate_plane([](double l) { return -l * std::exp(l); }) ==
        approx_relative(model.entropy(), 1e-3));
  const Complex s(0.3, -1.2);
  CHECK(model.log_density(ComplexBatch<double>(s))[0] ==
        approx_relative(model.log_density(s), 1e-13));
  CHECK(model.log_density(ComplexBatch<float>(Complex(0)))[0] == -detail::infinity);
  for (const auto term : model.statistics(ComplexBatch<float>(Complex(0)))) CHECK(term[0] == 0);
}

TEST_CASE("a polar fit recovers both parts at any scale, with 30% zeros") {
  for (const double scale : {1e-160, 1.0, 1e160}) {
    Vector<Complex> samples =
        draw_samples(FullPolar(Gamma(1.4, scale), VonMises(2, 0.4, 2)), 40'001);
    samples.head(12'000).setZero();
    const auto streamed =
        fit_marginals<FullPolar>(support::StreamedSource<Complex>{samples.transpose()});
    for (const FullPolar& fit : {FullPolar::fit(samples), streamed[0]}) {
      CHECK(fit.modulus().shape() == approx_relative(1.4, 0.03));
      CHECK(fit.modulus().scale() == approx_relative(scale, 0.03));
      CHECK(fit.phase().concentration() == approx_relative(2, 0.03));
      CHECK(fit.phase().mean() == approx_relative(0.4, 0.03));
    }
    CHECK(MinimalPolar::fit(samples).modulus().mean == approx_relative(1.4 * scale, 0.03));
  }
}

TEST_CASE("a Gamma model of the squared modulus includes the circular Gaussian") {
  const Vector<Complex> samples = Random(3).gaussian<Complex>(40'000, 1);
  const auto fit = Polar<Squared<Gamma>, UniformPhase>::fit(samples);
  CHECK(fit.modulus().square().shape() == approx_relative(1, 0.02));
  CHECK(fit.entropy() == approx_relative(1 + std::log(pi), 0.005));
}
