#include <nisica/marginal/exponential_power.hpp>
#include <nisica/restoration.hpp>

#include <support/checks.hpp>
#include <support/elliptical.hpp>

#include <cmath>
#include <vector>

using namespace nisica;
using support::compute_max_abs_difference;

namespace {

/// E[x | y] = y + C ∇ log p(y), where p is the density of the noisy samples (Tweedie's formula).
template <Density<double> D>
Matrix<double> apply_tweedie_formula(const D& noisy_density, const Matrix<double>& covariance,
                                     const Matrix<double>& y) {
  Matrix<double> gradients(y.rows(), y.cols());
  for (Index i = 0; i < y.rows(); ++i) {
    Matrix<double> shifted = y;
    shifted.row(i).array() += 1e-4;
    const Vector<double> upper = noisy_density.log_density(shifted);
    shifted.row(i).array() -= 2e-4;
    gradients.row(i) = (upper - noisy_density.log_density(shifted)) / 2e-4;
  }
  return y + covariance.lazyProduct(gradients);
}

/// A mixture of Gaussians with random means and covariances, to which `noise` is added.
Mixture<MultivariateGaussian> make_gaussian_mixture(int count, const Matrix<double>& noise) {
  std::vector<MultivariateGaussian> components;
  components.reserve(count);
  for (int k = 0; k < count; ++k) {
    components.emplace_back(Random(5, k).gaussian(noise.rows(), 1),
                            std::pow(4, k % 3 - 1) * support::make_scatter(noise.rows(), k) +
                                noise);
  }
  return {components, std::vector(components.size(), 1.0 / count)};
}

Matrix<double> run_denoiser(const Denoiser& denoiser, const Matrix<double>& y, double deviation) {
  return denoiser(y.cast<float>(), deviation).cast<double>();
}

} // namespace

TEST_CASE("a Gaussian mixture's denoiser gives the posterior mean, for correlated noise") {
  for (const Index n : {1, 5, 19}) {
    for (const int count : {1, 7}) {
      const Matrix<double> shape = support::make_scatter(n, 99);
      const auto noisy_density = make_gaussian_mixture(count, 0.25 * shape);
      const Matrix<double> y = noisy_density.sample(300);
      const Denoiser denoiser =
          make_denoiser(make_gaussian_mixture(count, 0 * shape), shape, {.beam_width = count});
      CHECK(compute_max_abs_difference(run_denoiser(denoiser, y, 0.5),
                                       apply_tweedie_formula(noisy_density, 0.25 * shape, y)) <
            (count == 1 ? 1e-4 : 5e-3));
    }
  }
}

TEST_CASE("a search of many components is nearly as accurate as the posterior mean") {
  const Matrix<double> identity = Matrix<double>::Identity(10, 10);
  const auto prior = make_gaussian_mixture(60, 0 * identity);
  const Matrix<double> x = prior.sample(2000);
  const Matrix<double> y = x + Random(1).gaussian(10, 2000);
  const double min_error =
      (apply_tweedie_formula(make_gaussian_mixture(60, identity), identity, y) - x).squaredNorm();
  const auto compute_error = [&](Index beam_width, int threads) {
    return (run_denoiser(make_denoiser(prior, identity, {beam_width, threads}), y, 1) - x)
        .squaredNorm();
  };
  CHECK(compute_error(60, 1) < 1.01 * min_error);
  CHECK(compute_error(4, 1) < 1.15 * min_error);
  CHECK(compute_error(4, 1) == compute_error(4, 3));
}

TEST_CASE("the denoisers of scale mixtures agree with their closed forms") {
  constexpr Index n = 6;
  const Matrix<double> noise = 0.49 * Matrix<double>::Identity(n, n);
  const Matrix<double> scatter = support::make_scatter(n, 3);
  const Vector<double> mean = Random(2).gaussian(n, 1);
  const auto check_prior = [&](const auto& prior, const std::vector<double>& scales,
                               const std::vector<double>& weights, double tolerance) {
    std::vector<MultivariateGaussian> terms;
    terms.reserve(scales.size());
    for (const double scale : scales) terms.emplace_back(mean, scale * scatter + noise);
    const Mixture noisy_density(terms, weights);
    const Matrix<double> y = noisy_density.sample(200);
    CHECK(compute_max_abs_difference(run_denoiser(make_denoiser(prior, noise), y, 1),
                                     apply_tweedie_formula(noisy_density, noise, y)) < tolerance);
  };
  check_prior(GaussianScaleMixture(mean, scatter, {{0.1, 1, 30}, {0.5, 0.3, 0.2}}), {0.1, 1, 30},
              {0.5, 0.3, 0.2}, 1e-4);
  // A Student-t with 4 degrees of freedom has the precision u, with the density 4 u exp(−2 u).
  std::vector<double> scales;
  std::vector<double> weights;
  for (int j = -200; j < 70; ++j) {
    const double u = std::exp(j / 15.0);
    scales.push_back(1 / u);
    weights.push_back(4 * u * u * std::exp(-2 * u) / 15);
  }
  check_prior(MultivariateStudentT(mean, scatter, 4), scales, weights, 0.01);
}

TEST_CASE("a symmetrized prior's denoiser gives the posterior mean") {
  for (const Index n : {8, 9}) { // 3 x 3 patches, centered and whole
    const Matrix<double> noise = Matrix<double>::Identity(n, n).array() - (n == 8 ? 1.0 / 9 : 0);
    const Symmetrized noisy_density(make_gaussian_mixture(1, noise), 3);
    const Matrix<double> y = noisy_density.sample(200);
    const Symmetrized prior(make_gaussian_mixture(1, 0 * noise), 3);
    CHECK(compute_max_abs_difference(
              run_denoiser(make_denoiser(prior, noise, {.beam_width = 8}), y, 1),
              apply_tweedie_formula(noisy_density, noise, y)) < 5e-3);
    CHECK_THROWS_INVALID_INPUT(make_denoiser(prior, support::make_scatter(n, 1)), "invariant");
  }
}

TEST_CASE("an ICA prior's denoiser is exact for Gaussian sources, and for uncorrelated noise") {
  constexpr Index n = 4;
  const Matrix<double> identity = Matrix<double>::Identity(n, n);
  const Matrix<double> mixing = support::make_scatter(n, 8);
  const Vector<double> mean = Random(3).gaussian(n, 1);
  const LinearMap<> map(mixing.inverse(), mixing, mean);
  const auto make_prior = [&](double p) {
    return Transformed(map, Factorial(std::vector(n, ExponentialPower(p, 1.5))));
  };
  const Matrix<double> y = 3 * Random(4).gaussian(n, 200);
  const Matrix<double> gram = mixing.lazyProduct(mixing.transpose());
  const MultivariateGaussian noisy_density(mean, 1.125 * gram + identity);
  CHECK(compute_max_abs_difference(run_denoiser(make_denoiser(make_prior(2), identity), y, 1),
                                   apply_tweedie_formula(noisy_density, identity, y)) < 0.01);

  // Laplace sources of scale b, each with independent noise of variance 1.
  const Matrix<double> expected = map.forward(y).unaryExpr([](double r) {
    const double upper = std::exp(r / 1.5) * std::erfc((1 / 1.5 + r) / std::sqrt(2));
    const double lower = std::exp(-r / 1.5) * std::erfc((1 / 1.5 - r) / std::sqrt(2));
    return r + (upper - lower) / (upper + lower) / 1.5;
  });
  CHECK(compute_max_abs_difference(
            map.forward(run_denoiser(make_denoiser(make_prior(1), gram), y, 1)), expected) < 0.01);
}

TEST_CASE("a prior under a projection leaves the other directions unchanged") {
  const Matrix<double> row = Matrix<double>::Constant(1, 2, std::sqrt(0.5));
  const Transformed prior(
      LinearMap<>(row, row.transpose(), Vector<double>::Zero(2)),
      MultivariateGaussian(Vector<double>::Zero(1), Matrix<double>::Ones(1, 1)));
  const Matrix<double> y{{3.0}, {1.0}};
  CHECK(compute_max_abs_difference(
            run_denoiser(make_denoiser(prior, Matrix<double>::Identity(2, 2)), y, 1),
            Matrix<double>{{2.0}, {0.0}}) < 1e-5);
}

TEST_CASE("make_denoiser and its result reject invalid arguments") {
  const Matrix<double> identity = Matrix<double>::Identity(3, 3);
  const auto prior = make_gaussian_mixture(2, 0 * identity);
  CHECK_THROWS_INVALID_INPUT(make_denoiser(prior, Matrix<double>::Identity(2, 2)), "must be 3 x 3");
  CHECK_THROWS_INVALID_INPUT(make_denoiser(prior, -identity), "positive definite");
  CHECK_THROWS_INVALID_INPUT(make_denoiser(prior, identity, {.beam_width = 0}), "beam_width = 0");
  const Denoiser denoiser = make_denoiser(prior, identity);
  CHECK_THROWS_INVALID_INPUT(denoiser(Matrix<float>::Ones(2, 5), 1), "3");
  CHECK_THROWS_INVALID_INPUT(denoiser(Matrix<float>::Ones(3, 5), 0), "noise_deviation = 0");
  CHECK_THROWS_INVALID_INPUT(denoiser(Matrix<float>::Constant(3, 5, NAN), 1), "finite");
}
