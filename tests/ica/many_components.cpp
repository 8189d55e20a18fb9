// Fits large enough for block deflation, fixed point and whitening in single precision.
#include <nisica/ica.hpp>
#include <nisica/ica/objective/ica_objective.hpp>
#include <nisica/ica/objective/slope_covariance.hpp>

#include <support/fits.hpp>

using namespace nisica;
using support::Distribution;

TEST_CASE("many components are separated in few steps, to the gradient that the fit reports") {
  for (const auto& [source_count, condition_number] :
       {std::pair{41, 3.0}, std::pair{50, 3e3}, std::pair{98, 100.0}}) {
    CAPTURE(source_count);
    const auto mixture = support::make_mixture<double>(
        {.source_count = source_count,
         .sample_count = Index{400} * source_count,
         .distributions = {Distribution::laplace, Distribution::uniform, Distribution::binary},
         .condition_number = condition_number});
    const Matrix<float> x = (mixture.x.array() + 2).cast<float>();
    const auto fit = ica(x, LogCosh{});
    CHECK(fit.report.converged());
    // From a random start, FastICA takes 12 steps or more.
    CHECK(fit.report.iterations <= 7);
    CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.01);
    const Matrix<double> y = fit.model.forward(Matrix<double>(x.cast<double>()));
    CHECK(std::abs(support::compute_log_cosh_gradient_norm(y) - fit.report.gradient_norm) < 1e-6);
  }
}

TEST_CASE("the default fit leaves no more sinusoids in local optima than plain FastICA does") {
  Index mixed_count = 0;
  Index baseline_count = 0;
  for (int seed = 0; seed < 40; ++seed) {
    Random random(seed, 5);
    Matrix<double> sources(40, 6000);
    for (auto source : sources.rowwise()) {
      const double frequency = 0.01 + 2.99 * random.uniform();
      source =
          (frequency * Eigen::RowVectorXd::LinSpaced(6000, 0, 5999).array() + 6 * random.uniform())
              .sin();
    }
    const support::LinearMixture<double> mixture(sources, random.gaussian(40, 40));
    const auto count_mixed_outputs = [&](const IcaFit<double>& fit) {
      const Matrix<double> powers =
          support::compute_product(fit.model.unmixing(), mixture.mixing).cwiseAbs2();
      Index count = 0;
      for (const auto row : powers.rowwise()) count += row.maxCoeff() < 0.8 * row.sum() ? 1 : 0;
      return count;
    };
    mixed_count += count_mixed_outputs(ica(mixture.x));
    baseline_count +=
        count_mixed_outputs(ica(mixture.x, LogCosh{}, FastIca{}, {.max_iterations = 200}));
  }
  CHECK(mixed_count <= baseline_count);
}

TEST_CASE("many complex components are separated") {
  const auto mixture = support::make_mixture<Complex>(
      {.source_count = 40, .distributions = {Distribution::laplace, Distribution::student_3}});
  const auto fit = ica(mixture.x);
  CHECK(fit.report.converged());
  CHECK(amari_distance(fit.model.unmixing(), mixture.mixing) < 0.02);
}

TEST_CASE("the covariance of slopes and squares has its closed form for the kurtosis") {
  Random random;
  Matrix<double> x = support::make_mixture<double>({.source_count = 5, .sample_count = 5001}).x;
  for (auto sample : x.colwise()) sample *= random.uniform();
  const Matrix<double> z = whiten(x).forward(x);
  const Matrix<double> w = random.gaussian(5, 5);
  const auto standalone = ica_objective(z, Kurtosis{});
  const auto& objective = detail::get_implementation(standalone.get_objective());
  const Matrix<double> actual = detail::estimate_slope_covariance(
      objective.get_data(), objective.get_subset(), objective.get_contrast(), w);

  const Matrix<double> squares = support::compute_product(w, z).cwiseAbs2();
  const Matrix<double> centered = squares.array().colwise() / squares.rowwise().mean().array() - 1;
  const Matrix<double> expected = support::compute_cross_moment<double>(3 * squares, centered);
  CHECK((actual - expected).norm() < 1e-3 * expected.norm());
}

TEST_CASE("block deflation gives a unitary start when no row settles") {
  auto mixture = support::make_mixture<double>(
      {.source_count = 40, .distributions = {Distribution::gaussian}});
  SUBCASE("in a subsample of Gaussian sources") {}
  SUBCASE("in a constant subsample") { mixture.x.rightCols(9900).setZero(); }
  const Matrix<double> y =
      ica(mixture.x, LogCosh{}, {.max_iterations = 1}).model.forward(mixture.x);
  CHECK(support::compute_max_abs_difference(support::compute_cross_moment(y, y),
                                            Matrix<double>::Identity(y.rows(), y.rows())) < 1e-9);
}
