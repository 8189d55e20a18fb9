// explained_variance, remove_components and match_components.
#include <nisica/ica.hpp>
#include <nisica/linalg/assignment.hpp>

#include <support/fits.hpp>

#include <algorithm>
#include <array>
#include <vector>

using namespace nisica;

TEST_CASE_TEMPLATE("explained_variance returns each component's fraction of the total variance", S,
                   double, Complex) {
  const Matrix<S> x = support::make_mixture<S>().x;
  const auto model = ica(x, {.components = 5}).model;
  const Vector<double> fractions = explained_variance(model, x);
  const double total_variance = (x.colwise() - x.rowwise().mean()).squaredNorm() / 10000;
  const Vector<double> expected = model.mixing().colwise().squaredNorm() / total_variance;
  CHECK(support::compute_max_abs_difference(fractions, expected) < 1e-12);
  CHECK(fractions.sum() < 0.95);
  const Matrix<S> scaled = 1e160 * x; // its squares overflow
  CHECK(std::abs(explained_variance(ica(scaled).model, scaled).sum() - 1) < 1e-12);
}

TEST_CASE_TEMPLATE("remove_components preserves the dimensions outside the fitted subspace", S,
                   double, Complex) {
  const auto model = ica(support::make_mixture<S>().x, {.components = 5}).model;
  const Matrix<S> x = support::make_mixture<S>({.sample_count = 300, .seed = 1}).x;
  const Matrix<S> sources = model.forward(x);
  const Matrix<S> contribution =
      model.mixing().col(1) * sources.row(1) + model.mixing().col(4) * sources.row(4);
  CHECK(support::compute_max_abs_difference(remove_components(model, x, {4, 1, 4}),
                                            x - contribution) < 1e-12);
  CHECK(support::compute_max_abs_difference(remove_components(model, x, {}), x) < 1e-12);
  CHECK_THROWS_INVALID_INPUT(remove_components(model, x, {5}), "component 5 must");
  CHECK_THROWS_INVALID_INPUT(remove_components(model, x.transpose(), {0}), "transpose it");
}

TEST_CASE("match_components recovers a permutation and a phase factor") {
  Random random(1);
  const LinearMap<Complex> first(random.gaussian<Complex>(6, 6));
  const std::vector<Index> permutation = random.permutation(6);
  const LinearMap<Complex> permuted(
      Matrix<Complex>(Complex(0, 2) * first.unmixing()(permutation, Eigen::indexing::all)));
  const LinearMap<Complex> second(permuted.unmixing().topRows(4), permuted.mixing().leftCols(4),
                                  permuted.mean());
  const auto matches = match_components(first, second);
  REQUIRE(matches.size() == 4);
  for (const auto& match : matches) {
    CHECK(match.first == permutation[match.second]);
    CHECK(std::abs(match.factor - Complex(0, -1)) < 1e-12);
    CHECK(match.similarity == doctest::Approx(1));
  }
}

TEST_CASE("the linear assignment attains the maximum of an exhaustive search") {
  Random random(2);
  for (int trial = 0; trial < 30; ++trial) {
    const Matrix<double> weights = random.gaussian(4, 5);
    const auto sum_weights = [&](const auto& columns) {
      return weights(0, columns[0]) + weights(1, columns[1]) + weights(2, columns[2]) +
             weights(3, columns[3]);
    };
    std::array<Index, 5> columns{0, 1, 2, 3, 4};
    double expected = sum_weights(columns);
    while (std::next_permutation(columns.begin(), columns.end()))
      expected = std::max(expected, sum_weights(columns));
    CHECK(sum_weights(detail::solve_assignment(weights)) == expected);
  }
}
