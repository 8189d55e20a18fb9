// Joint diagonalization, and the solvers that are built on it.
#include <nisica/ica.hpp>
#include <nisica/optimize/diagonalize_jointly.hpp>

#include <support/fits.hpp>
#include <support/time_series.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

using namespace nisica;

namespace {

template <class S>
double sum_off_diagonal_squares(const Matrix<S>& a) {
  return a.squaredNorm() - a.diagonal().squaredNorm();
}

/// Σ |cum(yᵢ, ȳⱼ, yₖ, ȳₗ)|² over i ≠ j, from the definition, for white y.
template <class S>
double compute_jade_criterion(const Matrix<S>& y) {
  const Matrix<S> pseudo_covariance = support::compute_cross_moment<S>(y, y.conjugate());
  double sum = 0;
  for (Index k = 0; k < y.rows(); ++k) {
    for (Index l = 0; l < y.rows(); ++l) {
      Matrix<S> weighted = y;
      for (Index t = 0; t < y.cols(); ++t)
        weighted.col(t) *= y(k, t) * Eigen::numext::conj(y(l, t));
      Matrix<S> slice =
          support::compute_cross_moment(weighted, y) -
          support::compute_product<S>(pseudo_covariance.col(k), pseudo_covariance.col(l).adjoint());
      slice(l, k) -= 1; // the remaining Gaussian term is diagonal
      sum += sum_off_diagonal_squares(slice);
    }
  }
  return sum;
}

/// The off-diagonal sum of the lagged covariances of y, over the pairs with no skipped sample
/// between them.
template <class S>
double compute_sobi_criterion(const Matrix<S>& y, const std::vector<Index>& lags,
                              const std::vector<bool>& skip) {
  double sum = 0;
  for (const Index lag : lags) {
    Matrix<S> products = Matrix<S>::Zero(y.rows(), y.rows());
    double pair_count = 0;
    for (Index t = 0, run_length = 0; t < y.cols(); ++t) {
      run_length = skip[t] ? 0 : run_length + 1;
      if (run_length <= lag) continue;
      products += y.col(t).lazyProduct(y.col(t - lag).adjoint());
      ++pair_count;
    }
    if constexpr (RealScalar<S>) products = (products + products.transpose()).eval() / 2;
    sum += sum_off_diagonal_squares(products) / (pair_count * pair_count);
  }
  return sum;
}

} // namespace

TEST_CASE_TEMPLATE("diagonalize_jointly recovers a common eigenbasis at any scale", S, double,
                   Complex) {
  for (const Index n : {1, 2, 7, 12}) {
    for (const double scale : {1e-200, 1.0, 1e100}) {
      CAPTURE(n);
      Random random(n);
      const Matrix<S> basis = random_unitary<S>(n, random);
      std::vector<Matrix<S>> matrices;
      for (Index k = 0; k < n + 2; ++k) {
        const Vector<S> eigenvalues = scale * random.gaussian<S>(n, 1);
        matrices.push_back(
            support::compute_product<S>(basis * eigenvalues.asDiagonal(), basis.adjoint()));
      }
      const Minimum<S> minimum = diagonalize_jointly(matrices, {.tolerance = 1e-11});
      CHECK(minimum.report.converged());
      CHECK(amari_distance(minimum.w, basis) < 1e-10);
    }
  }
  // Every basis diagonalizes these, so rounding errors must not cause rotations.
  Random random;
  const Matrix<S> unitary = random_unitary<S>(5, random);
  const std::vector<Matrix<S>> degenerate{support::compute_product<S>(unitary, unitary.adjoint()),
                                          Matrix<S>::Zero(5, 5)};
  CHECK(diagonalize_jointly(degenerate).report.iterations == 0);
  CHECK_THROWS_INVALID_INPUT(diagonalize_jointly<S>({}), "empty");
  CHECK_THROWS_INVALID_INPUT(diagonalize_jointly<S>({unitary, Matrix<S>::Zero(5, 4)}),
                             "matrices[1] is 5 x 4");
}

TEST_CASE("Jade and Sobi reproduce R's JADE package") {
  Matrix<double> sources(3, 500);
  for (int t = 0; t < 500; ++t)
    sources.col(t) << std::sin(0.3 * t), t % 17 / 17.0, std::pow(std::sin(0.011 * t * t), 5);
  const Matrix<double> x = support::compute_product<double>(
      Matrix<double>{{1, 0.5, 0.2}, {0.3, 1, -0.4}, {-0.6, 0.1, 1}}, sources);
  // JADE(t(x), eps = 1e-12)$W and SOBI(t(x), eps = 1e-12)$W.
  const Matrix<double> expected_jade{{1.119036121, -0.5909824198, 1.5018030009},
                                     {-0.213982530, 3.4331243731, 1.3798953158},
                                     {1.276363053, -0.6108722110, -0.5319967523}};
  const Matrix<double> expected_sobi{{1.2938484716, -0.6251716111, -0.5084778007},
                                     {-0.2014095909, 3.4230946581, 1.3920029830},
                                     {1.0984848886, -0.6126450213, 1.4958064094}};
  CHECK(amari_distance(expected_jade, ica(x, Jade{}, {.tolerance = 1e-10}).model.mixing()) < 1e-8);
  CHECK(amari_distance(expected_sobi, ica(x, Sobi{}, {.tolerance = 1e-10}).model.mixing()) < 1e-8);
}

TEST_CASE_TEMPLATE("Jade separates sources, and reports its criterion", S, double, Complex) {
  using enum support::Distribution;
  for (const Index n : {1, 2, 3, 5, 6}) {
    CAPTURE(n);
    const auto mixture = support::make_mixture<S>({.source_count = n,
                                                   .sample_count = 4000 + n,
                                                   .distributions = {uniform, laplace, binary},
                                                   .seed = n});
    const auto fit = ica(mixture.x, Jade{}, {.seed = n});
    CHECK(fit.report.converged());
    CHECK(fit.report.identifiable());
    CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.04);
    CHECK(std::abs(fit.report.value - compute_jade_criterion(fit.model.forward(mixture.x))) <
          1e-10);
  }
}

TEST_CASE("Jade reports sources of zero kurtosis as ambiguous") {
  // ±√3 with probability 1/6 each, and otherwise 0.
  Random random;
  Matrix<double> x =
      support::draw_sources<double>(3, 5000, {support::Distribution::uniform}, random);
  for (Index t = 0; t < x.cols(); ++t) {
    for (const Index row : {1, 2}) x(row, t) = random.below(3) == 0 ? random.sign() : 0;
  }
  const IcaReport report = ica(x, Jade{}).report;
  CHECK(report.ambiguous_components == std::vector<Index>{1, 2});
  CHECK(!report.identifiable());
}

TEST_CASE("Jade rejects too many components before it reads the data") {
  const Matrix<double> x = Matrix<double>::Constant(81, 200, std::nan(""));
  CHECK_THROWS_INVALID_INPUT(ica(x, Jade{}), "the component count, 81, must be at most 80");
  CHECK_THROWS_INVALID_INPUT(ica(Matrix<Complex>(x.topRows(49)), Jade{}), "at most 48");
  CHECK(ica(Random().gaussian(81, 200), Jade{}, {.components = 3}).model.outputs() == 3);
}

TEST_CASE_TEMPLATE("Sobi separates Gaussian sources, and its lags span no skipped sample", S,
                   double, Complex) {
  std::vector<S> poles{0.9, 0.5, 0, -0.7};
  // This spectrum differs from the third only in the imaginary part of its autocorrelation at
  // lag 1.
  if constexpr (ComplexScalar<S>) poles.emplace_back(0, 0.6);
  const auto mixture = support::make_autoregressive_mixture(poles, 9001);
  const std::vector<Index> lags{1, 2, 3, 191, 192, 193, 700};
  for (const Index gap_count : {0, 1, 20}) {
    CAPTURE(gap_count);
    Matrix<S> x = mixture.x;
    std::vector<bool> skip(9001);
    Random random(gap_count);
    for (Index gap = 0; gap < gap_count; ++gap) {
      const Index first = random.below(8000);
      std::fill_n(skip.begin() + first, 1 + gap % 3, true);
      x.middleCols(first, 1 + gap % 3).setConstant(std::nan(""));
    }
    const auto fit = ica(x, Sobi{.lags = lags}, {.skip = skip});
    CHECK(fit.report.converged());
    CHECK(fit.report.identifiable());
    CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.04);
    const double expected = compute_sobi_criterion(fit.model.forward(mixture.x), lags, skip);
    CHECK(std::abs(fit.report.value - expected) < 1e-12);
  }
}

TEST_CASE_TEMPLATE("Sobi reports the sources that share a spectrum", S, double, Complex) {
  for (int seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    const S shared_pole = seed % 2 == 0 ? 0 : 0.9;
    Matrix<S> x =
        support::make_autoregressive_mixture<S>({0.5, shared_pole, shared_pole}, 3000, seed)
            .sources;
    x.row(0) *= 2; // sorts it first
    const IcaReport report = ica(x, Sobi{.lag_count = 1 + seed / 2}).report;
    CHECK(report.ambiguous_components == std::vector<Index>{1, 2});
    CHECK(!report.identifiable());
  }
}

TEST_CASE("Sobi rejects lags that are out of range") {
  const Matrix<double> x = support::make_autoregressive_mixture<double>({0.9, 0}, 100).x;
  CHECK_THROWS_INVALID_INPUT(ica(x, Sobi{.lag_count = 0}), "lag_count = 0");
  CHECK_THROWS_INVALID_INPUT(ica(x, Sobi{.lags = {1, -2}}), "lags[1] = -2");
  CHECK_THROWS_INVALID_INPUT(ica(x, Sobi{.lags = {100}}), "lag = 100 must be less than");
  std::vector<bool> skip(100);
  for (std::size_t t = 0; t < skip.size(); t += 5) skip[t] = true;
  CHECK_THROWS_INVALID_INPUT(ica(x, Sobi{}, {.skip = skip}), "lag = 4 must be less than");
}

TEST_CASE("Jade and Sobi give the same bits on any thread count, and for a streamed source") {
  const Matrix<double> x =
      support::make_mixture<double>({.source_count = 9, .sample_count = 12000}).x;
  const auto check_solver = [&](const auto& solver) {
    auto expected = ica(x, solver, {.max_iterations = 5, .threads = 1});
    const auto actual =
        ica(support::StreamedSource<double>{x}, solver, {.max_iterations = 5, .threads = 3});
    CHECK(actual.model.unmixing() == expected.model.unmixing());
    CHECK(actual.report.status == Status::iteration_limit);
    return expected;
  };
  check_solver(Jade{});
  // This pass has several tasks, each of which must read the samples before its own.
  const std::vector<Index> lags{1, 2, 3, 4, 5, 6, 7, 400};
  const auto fit = check_solver(Sobi{.lags = lags});
  CHECK(std::abs(fit.report.value - compute_sobi_criterion(fit.model.forward(x), lags,
                                                           std::vector<bool>(12000))) < 1e-12);
}
