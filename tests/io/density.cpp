#include "fixtures.hpp"

#include <nisica/ica/density.hpp>
#include <nisica/io/density.hpp>

#include <support/checks.hpp>
#include <support/elliptical.hpp>
#include <support/files.hpp>

#include <string>

using namespace nisica;

namespace {

using ScaleMixtures = Mixture<GaussianScaleMixture>;

/// Returns the density after saving and loading it, and checks that saving that gives equal bytes.
template <class D>
D reload_density(const D& density) {
  const support::TemporaryDirectory directory;
  save_density(directory / "first.npy", density);
  D loaded = load_density<D>(directory / "first.npy");
  save_density(directory / "second.npy", loaded);
  CHECK(support::read_file(directory / "first.npy") ==
        support::read_file(directory / "second.npy"));
  return loaded;
}

} // namespace

TEST_CASE("a saved density loads bit for bit") {
  const Matrix<double> x = Random(1).gaussian(3, 40);
  const auto check_log_density = [&](const auto& density) {
    CHECK(reload_density(density).log_density(x) == density.log_density(x));
  };
  const Matrix<double> scatter = support::make_scatter(3, 0);
  check_log_density(MultivariateGaussian(x.col(0), scatter));
  check_log_density(support::make_student_mixture(3, 4, 1.1, 0));
  check_log_density(Symmetrized(support::make_student_mixture(3, 2, 1.1, 0), 2));
  const IcaDensity<> independent(LinearMap<>(scatter), fit_marginals<LogSpline>(x));
  check_log_density(Mixture<IcaDensity<>>({independent, independent}, {0.3, 0.7}));
  check_log_density(ScaleMixtures({{x.col(0), scatter, {{0.3, 2, 7}, {0.2, 0.7, 0.1}}},
                                   {x.col(1), scatter, {{1.1, 3}, {0.4, 0.6}}}},
                                  {0.3, 0.7}));

  const LinearMap<> map(x.leftCols(2).transpose(), x.rightCols(2), x.col(5));
  const LpSpherical<> spherical(2, 1.3, Gamma(2.2, 0.7));
  const auto flow =
      reload_density(Transformed(Chain(map, RadialFactorisation(spherical)),
                                 Factorial<ExponentialPower>({{0.7, 1.1}, {1.9, 0.1}})));
  CHECK(flow.transform().first().unmixing() == map.unmixing());
  CHECK(flow.transform().first().mixing() == map.mixing());
  CHECK(flow.transform().first().mean() == map.mean());
  CHECK(flow.transform().second().source().p() == 1.3);
  CHECK(flow.base().marginals()[0].exponent() == 0.7);
  CHECK(flow.base().marginals()[1].scale() == 0.1);
  CHECK(reload_density(Spherical<>(5, Gamma(2.2, 0.7))).entropy() ==
        Spherical<>(5, Gamma(2.2, 0.7)).entropy());

  const LpNested<> nested(LpTree({{0, 4, 1.3}, {0, 3, 0.7}, {1, 2, 2.1}}), Gamma(2.2, 0.7));
  const auto nested_flow = reload_density(Transformed(NestedRadialFactorization(nested), nested));
  CHECK(nested_flow.transform().source().tree().get_nodes() == nested.tree().get_nodes());
  CHECK(nested_flow.base().entropy() == nested.entropy());

  const LogSpline spline = LogSpline::fit(Random(2).gaussian(500, 1).cwiseAbs2()).rotated(-1);
  const LogSpline loaded = reload_density(Factorial<LogSpline>({spline})).marginals()[0];
  for (const double y : x.reshaped()) CHECK(loaded.log_density(y) == spline.log_density(y));
  CHECK(loaded.degrees_of_freedom() == spline.degrees_of_freedom());

  const Matrix<Complex> noise = Random(4).gaussian<Complex>(500, 1);
  const Factorial<ComplexLogSpline> planar(
      {ComplexLogSpline::fit(noise),
       ComplexLogSpline::fit(noise.real().cwiseSign() + 0.1 * noise)});
  const auto loaded_planar = reload_density(planar);
  CHECK(loaded_planar.marginals()[0].is_elliptical());
  CHECK(!loaded_planar.marginals()[1].is_elliptical());
  CHECK(loaded_planar.log_density(noise.reshaped(2, 250)) ==
        planar.log_density(noise.reshaped(2, 250)));

  const Matrix<Complex> w = Random(3).gaussian<Complex>(2, 2);
  const Polar polar(Squared(Gamma(1.5, 0.3)), VonMises(2.5, 0.4, 2));
  const auto complex_model = reload_density(
      Transformed(LinearMap<Complex>(w, w, w.col(0)), Factorial(std::vector{polar, polar})));
  CHECK(complex_model.transform().unmixing() == w);
  CHECK(complex_model.base().marginals()[1].log_density(w(0, 1)) == polar.log_density(w(0, 1)));
}

TEST_CASE("a density of format version 1 that NumPy wrote loads") {
  const auto model = load_density<ScaleMixtures>(support::get_fixture_path("density_mixture.npy"));
  CHECK(model.weights() == std::vector{0.25, 0.75});
  CHECK(model.components()[1].mean()(0) == 3);
  CHECK(model.components()[1].whitening()(1, 0) == -0.5);
  CHECK(model.components()[1].scales() == std::vector{2.0, 8.0});
  const auto factorial = load_density<Transformed<LinearMap<>, Factorial<LogSpline>>>(
      support::get_fixture_path("density_factorial.npy"));
  CHECK(std::abs(factorial.base().marginals()[0].cdf(0) - 0.5) < 1e-9);
}

TEST_CASE("a truncated, mutated or foreign file is not loaded as a density") {
  const support::TemporaryDirectory directory;
  const std::string bytes = support::read_file(support::get_fixture_path("density_mixture.npy"));
  const auto load_bytes = [&](const std::string& contents) {
    return load_density<ScaleMixtures>(directory.write_file("input", contents));
  };
  for (std::size_t length = 0; length < bytes.size(); length += 3)
    CHECK_THROWS_AS(load_bytes(bytes.substr(0, length)), InvalidInput);
  CHECK_THROWS_INVALID_INPUT(load_bytes(bytes.substr(0, bytes.size() - 1)), "truncated");

  std::string newer = bytes;
  newer[bytes.find("Mixture<") - 8] = 2;
  CHECK_THROWS_INVALID_INPUT(load_bytes(newer), "version 2 must be 1");
  CHECK_THROWS_INVALID_INPUT(
      load_bytes(support::read_file(support::get_fixture_path("c_order.npy"))),
      "not a saved density");
  CHECK_THROWS_INVALID_INPUT(
      load_bytes(support::read_file(support::get_fixture_path("model_version_1.npy"))),
      "use load_model");
  CHECK_THROWS_INVALID_INPUT(load_density<MultivariateGaussian>(directory.write_file("a", bytes)),
                             "type, Mixture<GaussianScaleMixture>, must be");

  Random random(1);
  int loaded_count = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string mutated = bytes;
    mutated.data()[random.below(std::ssize(bytes))] = static_cast<char>(random.bits());
    try {
      CHECK(
          !load_bytes(mutated).log_density(Matrix<double>(Matrix<double>::Ones(2, 1)), 1).hasNaN());
      ++loaded_count;
    } catch (const InvalidInput&) { // NOLINT(bugprone-empty-catch): the expected outcome
    }
  }
  CHECK(loaded_count > 50);
  CHECK(loaded_count < 500);
}
