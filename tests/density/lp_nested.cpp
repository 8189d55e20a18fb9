#include <nisica/density.hpp>

#include <support/models.hpp>

#include <cmath>
#include <vector>

using namespace nisica;
using support::approx_relative;
using support::compute_max_abs_difference;

static_assert(SampleableDensity<LpNested<>> && DensityWithEntropy<LpNested<>>);
static_assert(InvertibleTransform<NestedRadialFactorization<>> &&
              TransformWithJacobian<NestedRadialFactorization<>>);

namespace {

/// Three levels, with a leaf beside a node at each. The nodes are out of order.
LpTree make_deep_tree() { return LpTree({{5, 2, 3.0}, {0, 7, 1.1}, {2, 2, 0.7}, {1, 3, 1.8}}); }

} // namespace

TEST_CASE("LpNested with equal exponents equals LpSpherical") {
  for (const double p : {0.3, 1.0, 2.0, 17.0}) {
    for (const double scale : {1e-160, 1.0, 1e160}) {
      const Matrix<double> x = scale * Random(1).gaussian(7, 203);
      const LpNested<> nested(LpTree({{0, 7, p}, {1, 3, p}, {2, 2, p}, {5, 2, p}}),
                              Gamma(2, 50 * scale));
      const LpSpherical<> spherical(7, p, nested.radial());
      CHECK(compute_max_abs_difference(nested.log_density(x), spherical.log_density(x)) < 1e-9);
      CHECK(nested.entropy() == approx_relative(spherical.entropy(), 1e-12));
    }
  }
}

TEST_CASE("LpNested integrates to 1") {
  const LpNested<> model(LpTree({{0, 3, 1.3}, {1, 2, 2.5}}), Gamma(5, 0.3));
  // The midpoint rule on one octant.
  constexpr Index count = 50;
  constexpr double spacing = 0.12;
  Matrix<double> grid(3, count * count * count);
  for (Index i = 0; i < grid.cols(); ++i) {
    for (Index row = 0, rest = i; row < 3; ++row, rest /= count)
      grid(row, i) = spacing * (static_cast<double>(rest % count) + 0.5);
  }
  CHECK(8 * std::pow(spacing, 3) * model.log_density(grid).array().exp().sum() ==
        approx_relative(1, 2e-3));
}

TEST_CASE("LpNested recovers its parameters from its own samples") {
  const LpNested<> model(make_deep_tree(), Gamma(4, 2));
  const LpTree start({{0, 7}, {1, 3}, {2, 2}, {5, 2}});
  for (int seed = 0; seed < 3; ++seed) {
    Matrix<double> x = model.sample(10'000, seed);
    CHECK(-model.log_density(x).mean() == approx_relative(model.entropy(), 0.01));
    x.col(7).setZero();
    const auto fitted = LpNested<>::fit(x, start, {.threads = 1});
    for (Index node = 0; node < 4; ++node)
      CHECK(fitted.tree().get_exponent(node) ==
            approx_relative(model.tree().get_exponent(node), 0.1));
    CHECK(fitted.radial().shape() == approx_relative(4, 0.05));
    CHECK(fitted.log_density(x)(7) == -HUGE_VAL);
    if (seed == 0)
      CHECK(LpNested<>::fit(x, start, {.threads = 3}).tree().get_nodes() ==
            fitted.tree().get_nodes());
  }
  // A tree of one node has the optimum of LpSpherical's independent search.
  const Matrix<double> x = model.sample(2000);
  CHECK(LpNested<>::fit(x, LpTree::from_subspace_sizes({7})).tree().get_exponent(0) ==
        approx_relative(LpSpherical<>::fit(x).p(), 2e-3));
}

TEST_CASE("nested radial factorization makes the rows independent, and is invertible") {
  const NestedRadialFactorization transform(LpNested<>(make_deep_tree(), Gamma(2, 3)));
  Matrix<double> x = transform.source().sample(20'000);
  const Matrix<double> y = transform.forward(x);
  const auto fit = Factorial<ExponentialPower>::fit(y);
  const std::vector<double> expected_exponents{1.1, 1.8, 0.7, 0.7, 1.1, 3, 3};
  for (Index i = 0; i < 7; ++i) {
    CHECK(transform.get_marginals()[i].exponent() == expected_exponents[i]);
    CHECK(fit.marginals()[i].exponent() == approx_relative(expected_exponents[i], 0.06));
    CHECK(fit.marginals()[i].deviation() == approx_relative(1, 0.04));
    for (Index j = 0; j < i; ++j) {
      CHECK(y.row(i).cwiseProduct(y.row(j)).cwiseAbs().mean() ==
            approx_relative(y.row(i).cwiseAbs().mean() * y.row(j).cwiseAbs().mean(), 0.04));
    }
  }
  x = x.leftCols(7).eval();
  for (Index i = 0; i < 3; ++i) {
    CHECK(std::abs(transform.log_jacobian(x)(i) -
                   support::estimate_log_jacobian(transform, x.col(i))) < 1e-4);
  }
  x.col(3) *= 1e-6;
  x.col(4) *= 100;
  x.col(5).segment(2, 2).setZero();
  x.col(6).setZero();
  const Matrix<double> restored = transform.inverse(transform.forward(x));
  CHECK(((restored - x).array().abs() <= 1e-9 * x.array().abs()).all());
}

TEST_CASE("LpTree and LpNested reject invalid input") {
  CHECK_THROWS_INVALID_INPUT(LpTree(std::vector<LpTree::Node>{}), "empty");
  CHECK_THROWS_INVALID_INPUT(LpTree({{0, 4}, {0, 3}, {2, 2}}), "rows 2 to 3");
  CHECK_THROWS_INVALID_INPUT(LpTree({{0, 4}, {0, 4}}), "strictly within");
  CHECK_THROWS_INVALID_INPUT(LpTree({{0, 2}, {2, 2}}), "cover");
  CHECK_THROWS_INVALID_INPUT(LpTree({{0, 4, 0.0}, {0, 2}}), "p = 0");
  CHECK_THROWS_INVALID_INPUT(LpTree::from_subspace_sizes({2, 0}), "size = 0");
  Matrix<double> x = Matrix<double>::Zero(7, 50);
  CHECK_THROWS_INVALID_INPUT(LpNested<>::fit(x, make_deep_tree()), "every sample is zero");
  CHECK_THROWS_INVALID_INPUT(LpNested<>::fit(x, LpTree::from_subspace_sizes({2, 1})), "3 rows");
  for (const double value : {std::nan(""), HUGE_VAL}) {
    x(2, 9) = value;
    CHECK_THROWS_INVALID_INPUT(LpNested<>(make_deep_tree(), {}).log_density(x),
                               "channel 2, sample 9");
  }
}
