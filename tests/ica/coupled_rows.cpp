// Contrasts that couple rows: unequal subspaces, a topographic grid, and an Lp-nested tree.
#include <nisica/ica.hpp>

#include <support/fits.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

using namespace nisica;

namespace {

/// The fraction of each output's variance that comes from each source: outputs x sources.
Matrix<double> compute_energy_fractions(const LinearMap<>& model,
                                        const support::LinearMixture<double>& mixture) {
  const Matrix<double> sources = mixture.sources.rowwise().normalized();
  const Matrix<double> y = model.forward(mixture.x).rowwise().normalized();
  return support::compute_product<double>(y, sources.transpose()).cwiseAbs2();
}

} // namespace

TEST_CASE("subspace analysis recovers subspaces of unequal sizes") {
  const std::vector<Index> sizes{2, 4, 1, 3};
  for (int seed = 0; seed < 5; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    Matrix<double> sources = random.gaussian(10, 6000);
    for (auto sample : sources.colwise()) {
      for (Index first = 0; const Index size : sizes) {
        sample.segment(first, size) *= random.gamma(2);
        first += size;
      }
    }
    const support::LinearMixture<double> mixture(
        sources, support::draw_mixing_matrix<double>(10, 3, random));
    const auto fit = ica(mixture.x, Subspaces{.sizes = sizes}, {.tolerance = 1e-4, .seed = seed});
    const Matrix<double> fractions = compute_energy_fractions(fit.model, mixture);
    for (Index first = 0; const Index size : sizes) {
      CHECK(fractions.block(first, first, size, size).sum() > 0.98 * static_cast<double>(size));
      first += size;
    }
    std::vector<Index> order = group_components(sources, {3, 1, 4, 2});
    std::sort(order.begin(), order.begin() + 3);
    std::sort(order.begin() + 4, order.begin() + 8);
    std::sort(order.begin() + 8, order.end());
    CHECK(order == std::vector<Index>{7, 8, 9, 6, 2, 3, 4, 5, 0, 1});
  }
  const Matrix<double> x = Random().gaussian(4, 100);
  CHECK_THROWS_INVALID_INPUT(ica(x, Subspaces{.sizes = {2, 3}}), "subspace sizes, 5");
  CHECK_THROWS_INVALID_INPUT(ica(x, Subspaces{.sizes = {4, 0}}), "subspace size 0");
}

TEST_CASE("Topographic places sources with correlated energies side by side") {
  constexpr Index n = 8;
  for (int seed = 0; seed < 5; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    Matrix<double> sources = random.gaussian(n, 10'000);
    for (auto sample : sources.colwise()) {
      Vector<double> scales(n);
      for (double& scale : scales) scale = random.gamma(0.3);
      for (Index i = 0; i < n; ++i)
        sample(i) *= scales(i) + scales((i + 1) % n) + scales((i + 2) % n);
    }
    const support::LinearMixture<double> mixture(sources,
                                                 support::draw_mixing_matrix<double>(n, 3, random));
    const auto fit = ica(mixture.x, Topographic{.height = 1, .width = n}, {.seed = seed});
    CHECK(fit.report.converged());
    const Matrix<double> fractions = compute_energy_fractions(fit.model, mixture);
    Vector<Index> positions(n);
    for (Index i = 0; i < n; ++i) CHECK(fractions.row(i).maxCoeff(&positions(i)) > 0.9);
    for (Index i = 0; i < n; ++i) {
      const Index distance = std::abs(positions(i) - positions((i + 1) % n));
      CHECK(std::min(distance, n - distance) == 1);
    }
  }
  const Matrix<double> x = Random().gaussian(9, 100);
  CHECK_THROWS_INVALID_INPUT(ica(x, Topographic{2, 4}), "2 x 4 must be the component count, 9");
  CHECK_THROWS_INVALID_INPUT(ica(x, Topographic{3, 3}), "radius");
}

TEST_CASE("the Lp-nested likelihood recovers the filters and the exponents") {
  // The tree is symmetric, so that its leaves have equal variances, as white outputs do.
  const LpNested<> model(LpTree({{0, 6, 0.9}, {0, 3, 1.4}, {3, 3, 1.4}}), Gamma(8, 1));
  for (int seed = 0; seed < 2; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const support::LinearMixture<double> mixture(model.sample(10'000, seed),
                                                 support::draw_mixing_matrix<double>(6, 3, random));
    const auto fit = ica(mixture.x, LpNestedLikelihood{LpTree::from_subspace_sizes({3, 3})});
    CHECK(fit.report.converged());
    CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.03);
    const LpTree tree = fit.get_contrast<LpNestedLikelihood<>>().tree;
    for (Index node = 0; node < 3; ++node)
      CHECK(std::abs(tree.get_exponent(node) / model.tree().get_exponent(node) - 1) < 0.08);
  }
  CHECK_THROWS_INVALID_INPUT(ica(Random().gaussian(4, 100), LpNestedLikelihood{model.tree()}),
                             "tree.dimensions() = 6");
}
