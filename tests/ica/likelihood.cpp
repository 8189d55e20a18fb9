#include <nisica/ica.hpp>
#include <nisica/marginal.hpp>

#include <support/bach_jordan.hpp>
#include <support/fits.hpp>

#include <numbers>

using namespace nisica;

namespace likelihood_test {

using support::Distribution;

/// Returns E[ψ(y) yᵀ] − I, from the scalar scores of the fitted marginals.
Matrix<double> compute_relative_gradient(const std::vector<LogSpline>& marginals,
                                         const Matrix<double>& y) {
  Matrix<double> score = y;
  for (Index i = 0; i < y.rows(); ++i) {
    for (double& value : score.row(i)) value = marginals[std::size_t(i)].score(value);
  }
  return support::compute_cross_moment(score, y) - Matrix<double>::Identity(y.rows(), y.rows());
}

TEST_CASE("the unconstrained exponential-power likelihood converges on uniform sources") {
  int failure_count = 0;
  for (int seed = 0; seed < 30; ++seed) {
    const auto mixture = support::make_mixture<double>({.source_count = 3,
                                                        .sample_count = 1000,
                                                        .distributions = {Distribution::uniform},
                                                        .seed = seed});
    const auto fit =
        ica(mixture.x, Likelihood<ExponentialPower>{}, Unconstrained{}, {.seed = seed});
    const ExponentialPower marginal = fit.get_contrast<Likelihood<ExponentialPower>>().marginals[0];
    const bool is_good = fit.report.status == Status::converged &&
                         amari_distance(fit.model.unmixing(), mixture.mixing) < 0.03 &&
                         marginal.exponent() > 10 &&
                         std::abs(marginal.scale() - std::numbers::sqrt3) < 0.15;
    failure_count += is_good ? 0 : 1;
  }
  CHECK(failure_count == 0);
}

TEST_CASE("the unconstrained spline likelihood is stationary for the marginals that it returns") {
  double total_error = 0;
  for (int seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    const auto problem = support::make_bach_jordan_problem(4, 1000, seed);
    const Matrix<double>& x = problem.mixture.x;
    const auto fit = ica(x, Likelihood<LogSpline>{}, Unconstrained{},
                         {.start = Matrix<double>(detail::invert_matrix(problem.mixture.mixing))});
    CHECK(fit.report.status == Status::converged);
    total_error += problem.compute_error(fit.model.unmixing());
    // The sources are normalized after the last step, which changes their scales slightly.
    const Matrix<double> gradient = compute_relative_gradient(
        fit.get_contrast<Likelihood<LogSpline>>().marginals, fit.model.forward(x));
    CHECK((gradient - Matrix<double>(gradient.diagonal().asDiagonal())).cwiseAbs().maxCoeff() <
          0.05);
  }
  CHECK(total_error / 20 < 7);
}

TEST_CASE("the spline likelihood converges on discrete sources, in either precision") {
  for (int seed = 0; seed < 5; ++seed) {
    CAPTURE(seed);
    const auto mixture = support::make_mixture<double>({.source_count = 3,
                                                        .sample_count = 1000,
                                                        .distributions = {Distribution::binary},
                                                        .seed = seed});
    const auto fit = ica(mixture.x, Likelihood<LogSpline>{}, Unconstrained{}, {.seed = seed});
    CHECK(fit.report.status == Status::converged);
    CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 1e-3);
    const auto single = ica(Matrix<float>(mixture.x.cast<float>()), Likelihood<LogSpline>{},
                            Unconstrained{}, {.seed = seed});
    CHECK(single.report.converged());
    CHECK(single.report.iterations < 500);
    CHECK(amari_distance(single.model.unmixing(), mixture.mixing) < 1e-3);
  }
}

TEST_CASE(
    "the orthogonal spline likelihood is stationary, with the same bits on any thread count") {
  const auto problem = support::make_bach_jordan_problem(6, 20000, 1);
  const auto fit = ica(problem.mixture.x, Likelihood<LogSpline>{}, {.threads = 1});
  const Matrix<double> gradient = compute_relative_gradient(
      fit.get_contrast<Likelihood<LogSpline>>().marginals, fit.model.forward(problem.mixture.x));
  CHECK(support::compute_max_abs_difference(gradient, gradient.transpose()) / 2 < 1.01e-6);
  CHECK(ica(problem.mixture.x, Likelihood<LogSpline>{}, {.threads = 3}).model.unmixing() ==
        fit.model.unmixing());
}

TEST_CASE_TEMPLATE("complex likelihoods reach the gradient tolerance on dependent sources", C,
                   PhaseModel, Likelihood<Polar<Gamma, VonMises>>,
                   Likelihood<Polar<LogSpline, VonMises>>) {
  for (int seed = 0; seed < 5; ++seed) {
    CAPTURE(seed);
    // As in natural images, the sources share a random scale, which makes the objective flat.
    Random random(seed);
    Matrix<Complex> sources = support::draw_sources<Complex>(
        8, 2000, {Distribution::laplace, Distribution::gaussian}, random);
    for (auto column : sources.colwise()) column *= std::exp(0.7 * random.normal());
    const auto fit = ica(sources, C{}, {.tolerance = 1e-4, .seed = seed});
    CHECK(fit.report.status == Status::converged);
    CHECK(fit.report.gradient_norm <= 1e-4);
  }
}

TEST_CASE("a spline modulus separates complex sources") {
  const auto mixture = support::make_mixture<Complex>(
      {.source_count = 4,
       .sample_count = 5000,
       .distributions = {Distribution::laplace, Distribution::student_3}});
  const auto fit = ica(mixture.x, Likelihood<Polar<LogSpline, VonMises>>{});
  CHECK(fit.report.status == Status::converged);
  CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.02);
}

/// A skewed family that does not contain its reflection.
struct Gumbel {
  static double log_density(double y) { return -y - std::exp(-y); }
  static double score(double y) { return 1 - std::exp(-y); }
  static Gumbel fit(const Samples<>& /*samples*/) { return {}; }
};

template <class S, class C>
double evaluate_loss(const C& contrast, const Vector<S>& y) {
  detail::TileBuffer<S> buffer(y.size());
  const Tile<S> tile = buffer.get_tile(1);
  for (Index row = 0; row < y.size(); ++row) {
    for (Index i = 0; i < tile.get_padded_sample_count(); i += tile.step)
      tile.store(row, i, BatchOf<S>(y(row)));
  }
  RowSums sums(y.size());
  contrast.template evaluate<Wanted{}>(tile, sums);
  return sums.loss.sum();
}

template <class S, class C>
void check_reorder(C contrast, const Vector<S>& y, const Vector<S>& phases) {
  contrast.prepare(2);
  const double expected = evaluate_loss(contrast, y);
  const Vector<S> reordered = phases.cwiseProduct(y.reverse());
  CHECK(std::abs(evaluate_loss(contrast, reordered) - expected) > 0.01);
  contrast.reorder({1, 0}, phases);
  CHECK(std::abs(evaluate_loss(contrast, reordered) - expected) < 1e-12);
}

TEST_CASE("reorder preserves the loss of permuted and rotated outputs") {
  const Vector<double> y{{0.7, -1.2}};
  const Vector<double> signs{{-1, 1}};
  const Vector<double> skewed = support::make_bach_jordan_problem(2, 500, 4).mixture.sources.row(0);
  check_reorder(Likelihood<Gumbel>{}, y, signs);
  check_reorder(Likelihood<LogSpline>{.marginals = {{}, LogSpline::fit(skewed)}}, y, signs);
  const Vector<Complex> z{{{0.7, 0.2}, {-1, 0.5}}};
  const Vector<Complex> phases{{std::polar(1.0, 1.0), std::polar(1.0, -2.5)}};
  const VonMises first(2, 0.3, 2);
  const VonMises second(1, -1, 1);
  check_reorder(PhaseModel{.phase_distributions = {first, second}}, z, phases);
  check_reorder(Likelihood<Polar<Gamma, VonMises>>{.marginals = {{{}, first}, {{}, second}}}, z,
                phases);
}

} // namespace likelihood_test
