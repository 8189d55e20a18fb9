// The contrasts' gradients and slopes, against finite differences and closed forms.
#include <nisica/checks/objective.hpp>
#include <nisica/ica.hpp>
#include <nisica/ica/objective/ica_objective.hpp>
#include <nisica/linalg/unitary.hpp>
#include <nisica/marginal.hpp>

#include <support/fits.hpp>

using namespace nisica;
using support::Distribution;

namespace {

/// Returns a whitened 4 x 1001 mixture. 1001 is a multiple of neither the tile nor the batch width.
template <ParameterScalar S>
Matrix<S> make_whitened_mixture() {
  const Matrix<S> x =
      support::make_mixture<S>({.source_count = 4,
                                .sample_count = 1001,
                                .distributions = {Distribution::laplace, Distribution::uniform,
                                                  Distribution::student_3}})
          .x;
  return whiten(x).forward(x);
}

/// Compares the gradient with central differences, after fitting the parameters of `contrast`.
template <ParameterScalar S, class Group = Unitary, class C>
void check_contrast_gradient(const C& contrast) {
  Random random(1);
  auto objective = ica_objective<Group>(make_whitened_mixture<S>(), contrast);
  Matrix<S> w = random_unitary<S>(4, random);
  if (std::same_as<Group, GeneralLinear>) w += 0.1 * random.gaussian<S>(4, 4);
  objective.review(w, objective(w), true);
  CHECK(Group::project(objective(w).gradient).norm() > 1e-3);
  CHECK(nisica::check_gradient(objective, w, 1e-7));
}

/// Forwards to `contrast` but declares no analytic slopes, so that the pass estimates them.
template <class C>
struct WithoutSlope {
  C contrast;

  template <Wanted outputs, DataScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    contrast.template evaluate<outputs>(y, sums);
  }
};

template <ParameterScalar S, class C>
void check_slopes(const C& contrast) {
  const Matrix<S> x =
      support::make_mixture<S>({.source_count = 4,
                                .distributions = {Distribution::laplace, Distribution::binary},
                                .condition_number = 1})
          .x;
  const Matrix<S> whitened = whiten(x).forward(x);
  const Matrix<S> w = ica(whitened, {.white = true}).model.unmixing();
  const auto analytic = ica_objective(whitened, contrast)(w);
  const auto estimated = ica_objective(whitened, WithoutSlope<C>{contrast})(w);
  CHECK(support::compute_max_abs_difference(analytic.slope, estimated.slope) <
        0.03 * analytic.slope.norm());
  if constexpr (ComplexScalar<S>) {
    CHECK(support::compute_max_abs_difference(analytic.conjugate_slope, estimated.conjugate_slope) <
          0.03 * analytic.slope.norm());
  }
}

/// Compares the slopes of `contrast`, which has 3 rows, with central differences of its score, at
/// single samples of several magnitudes.
template <ParameterScalar S, class C>
void check_slopes_at_sample(const C& contrast) {
  static_assert(C::has_slope);
  const auto compute_score = [&](const Vector<S>& y, RowSums& sums) {
    detail::TileBuffer<S> buffer(3);
    const Tile<S> tile = buffer.get_tile(1);
    for (Index row = 0; row < 3; ++row) tile.store(row, 0, y(row));
    contrast.template evaluate<Wanted{true, true}>(tile, sums);
    return Vector<S>{{tile(0, 0), tile(1, 0), tile(2, 0)}};
  };
  Random random(2);
  for (const double scale : {0.03, 0.3, 3.0}) {
    const Vector<S> y = scale * random.gaussian<S>(3, 1);
    RowSums actual(3);
    compute_score(y, actual);
    for (Index row = 0; row < 3; ++row) {
      // Δψ = slope Δy + conjugate_slope conj(Δy).
      const S direction = random.gaussian<S>(1, 1)(0);
      const Vector<S> step = 1e-6 * direction * Vector<S>::Unit(3, row);
      RowSums discarded(3);
      const S expected =
          (compute_score(y + step, discarded)(row) - compute_score(y - step, discarded)(row)) /
          2e-6;
      S change = actual.slope(row) * direction;
      if constexpr (ComplexScalar<S>) change += actual.conjugate_slope(row) * conj(direction);
      CHECK(std::abs(change - expected) < 1e-6 * (1 + std::abs(expected)));
    }
  }
}

/// A user-defined phase model with scalar (not vectorized) formulas.
struct Cardioid {
  static double log_density(double angle) {
    return std::log((1 + 0.5 * std::cos(angle)) / (2 * std::numbers::pi));
  }
  static double score(double angle) { return std::sin(angle) / (2 + std::cos(angle)); }
  static Cardioid fit(const Samples<>& /*angles*/) { return {}; }
};

/// A user-defined complex marginal that is not a Polar.
struct ComplexCauchy {
  using Value = Complex;
  static double log_density(Complex y) {
    return -2 * std::log1p(std::norm(y)) - std::log(std::numbers::pi);
  }
  static Complex score(Complex y) { return 4.0 * y / (1 + std::norm(y)); }
  static ComplexCauchy fit(const Samples<Complex>& /*samples*/) { return {}; }
};

} // namespace

TEST_CASE_TEMPLATE("the derivatives of Negentropy match finite differences", S, double, Complex) {
  check_contrast_gradient<S>(Negentropy{});
  // Skewed data gives every term a coefficient.
  const Matrix<S> x = (make_whitened_mixture<S>().topRows(3).array() + 1).square();
  check_slopes_at_sample<S>(ica(x, Negentropy{}).template get_contrast<Negentropy>());
}

TEST_CASE("real gradients match finite differences") {
  check_contrast_gradient<double>(LogCosh{});
  check_contrast_gradient<double>(Gaussian{});
  check_contrast_gradient<double>(Kurtosis{});
  check_contrast_gradient<double>(Subspaces{});
  check_contrast_gradient<double>(Likelihood<ExponentialPower>{});
  check_contrast_gradient<double>(LpLikelihood{});
  check_contrast_gradient<double>(Subspaces{.sizes = {1, 3}});
  check_contrast_gradient<double>(Topographic{.height = 1, .width = 4});
  check_contrast_gradient<double>(LpNestedLikelihood{LpTree({{0, 4}, {1, 3}, {2, 2}})});
  check_contrast_gradient<double, GeneralLinear>(LogCosh{});
}

TEST_CASE("complex gradients match finite differences") {
  check_contrast_gradient<Complex>(LogCosh{});
  check_contrast_gradient<Complex>(Circular{});
  check_contrast_gradient<Complex>(Noncircular{});
  check_contrast_gradient<Complex>(PhaseModel{});
  check_contrast_gradient<Complex>(Likelihood<Polar<Gamma, VonMises>>{});
  check_contrast_gradient<Complex>(Likelihood<Polar<Gamma, Cardioid>>{});
  check_contrast_gradient<Complex>(Likelihood<ComplexCauchy>{});
  check_contrast_gradient<Complex, GeneralLinear>(Noncircular{});
}

TEST_CASE("the von Mises phase score matches finite differences for 1 and 2 peaks") {
  for (const int peak_count : {1, 2}) {
    const detail::VonMisesPhaseLoss phase(VonMises(1.5, 0.4, peak_count));
    const auto evaluate_terms = [&](Complex y) {
      return detail::compute_phase_terms<ComplexBatch<double>>(phase, y,
                                                               1 / std::sqrt(std::norm(y) + 1e-12));
    };
    const Complex y(0.3, -0.8);
    CHECK(evaluate_terms(y).loss[0] ==
          doctest::Approx(-VonMises(1.5, 0.4, peak_count).log_density(std::arg(y))));
    const auto differentiate_along = [&](Complex direction) {
      return (evaluate_terms(y + 1e-6 * direction).loss[0] -
              evaluate_terms(y - 1e-6 * direction).loss[0]) /
             2e-6;
    };
    CHECK(evaluate_terms(y).score.real()[0] == doctest::Approx(differentiate_along(1)));
    CHECK(evaluate_terms(y).score.imag()[0] == doctest::Approx(differentiate_along({0, 1})));
  }
}

TEST_CASE("analytic slopes agree with stochastic estimates") {
  check_slopes<double>(LogCosh{});
  check_slopes<double>(Gaussian{});
  check_slopes<double>(Kurtosis{});
  check_slopes<double>(Subspaces{});
  check_slopes<Complex>(LogCosh{});
  check_slopes<Complex>(Circular{});
}

TEST_CASE("the likelihoods' slopes match finite differences of their scores") {
  for (const double p : {0.7, 2.0, 3.5})
    check_slopes_at_sample<double>(LpLikelihood<>{.smoothing = 0.01, .p = p, .radial = {3, 0.5}});
  for (const int peak_count : {1, 2}) {
    const VonMises phase(1.5, 0.4, peak_count);
    check_slopes_at_sample<Complex>(PhaseModel{.phase_distributions = {3, phase}});
    check_slopes_at_sample<Complex>(
        Likelihood<Polar<Gamma, VonMises>>{.marginals = {3, {{0.8, 0.5}, phase}}});
  }
  check_slopes_at_sample<Complex>(
      Likelihood<Polar<Gamma, UniformPhase>>{.marginals = {3, {{0.8, 0.5}, {}}}});
}

TEST_CASE_TEMPLATE("a pass agrees with the log cosh formulas in plain Eigen", T, float, double) {
  for (const Index n : {1, 3, 17, 50}) {
    const Matrix<double> x =
        support::make_mixture<double>({.source_count = n, .sample_count = 2003}).x;
    const Matrix<T> whitened = whiten(x).forward(x).template cast<T>();
    Random random(n);
    const Matrix<double> w = random_unitary(n, random);
    const Eigen::ArrayXXd y = support::compute_product<double>(w, whitened.template cast<double>());
    auto objective = ica_objective(whitened, LogCosh{});
    const auto actual = objective(w);
    const double offset =
        static_cast<double>(n) *
        detail::get_implementation(objective.get_objective()).get_gaussian_value(1);
    const double tolerance = 100 * std::numeric_limits<T>::epsilon();
    CHECK(std::abs(actual.value + offset - y.cosh().log().sum() / 2003) <
          tolerance * static_cast<double>(n));
    CHECK(support::compute_max_abs_difference(
              actual.gradient, support::compute_cross_moment<double>(y.tanh(), y)) < tolerance);
    CHECK(support::compute_max_abs_difference(actual.slope,
                                              1 - y.tanh().square().rowwise().mean()) < tolerance);
  }
  CHECK_THROWS_INVALID_INPUT(
      ica_objective(Matrix<T>(2 * make_whitened_mixture<double>().cast<T>()), LogCosh{}),
      "must be white");
}
