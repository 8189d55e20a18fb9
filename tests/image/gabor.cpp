#include <nisica/core/random.hpp>
#include <nisica/image/gabor_fit.hpp>
#include <nisica/image/gabor_problem.hpp>

#include <support/checks.hpp>

using namespace nisica;
using std::numbers::pi;

namespace {

Gabor draw_gabor(Random& random) {
  const auto draw_uniform = [&](double lower, double upper) {
    return lower + (upper - lower) * random.uniform();
  };
  return {draw_uniform(2, 13),     draw_uniform(2, 10),   draw_uniform(0.01, 3.13),
          draw_uniform(0.1, 0.42), draw_uniform(-pi, pi), draw_uniform(1.2, 3),
          draw_uniform(1, 5),      draw_uniform(0.5, 2)};
}

} // namespace

TEST_CASE("a Gabor function follows its documented convention") {
  const Gabor vertical{
      .x = 1, .y = 2, .frequency = 0.25, .phase = -pi / 2, .length = 2, .amplitude = 3};
  CHECK(vertical(2, 2) == doctest::Approx(3 * std::exp(-0.5)));
  CHECK(vertical.patch(5, 4)(4 * 4 + 0) == doctest::Approx(-3 * std::exp(-1)));
  CHECK(vertical.elongation() == 2);
}

TEST_CASE("the Gabor problem's Jacobian matches finite differences") {
  Random random(1);
  const detail::GaborProblem problem(random.gaussian(63, 1), 7, 9);
  const Vector<double> variables = 0.5 * random.gaussian(8, 1);
  Matrix<double> jacobian(63, 8);
  problem.df(variables, jacobian);
  Vector<double> forward_residuals(63);
  Vector<double> backward_residuals(63);
  for (Index k = 0; k < 8; ++k) {
    problem(variables + 1e-6 * Vector<double>::Unit(8, k), forward_residuals);
    problem(variables - 1e-6 * Vector<double>::Unit(8, k), backward_residuals);
    CHECK(support::compute_max_abs_difference(
              jacobian.col(k), (forward_residuals - backward_residuals) / 2e-6) < 1e-7);
  }
}

TEST_CASE("known Gabor functions are recovered, at any scale and under noise") {
  Random random(2);
  std::vector<Gabor> expected_gabors;
  Matrix<double> patches(13 * 16, 100);
  for (Index i = 0; i < patches.cols(); ++i)
    patches.col(i) = expected_gabors.emplace_back(draw_gabor(random)).patch(13, 16);
  const Matrix<double> noisy_patches =
      patches + 0.05 * random.gaussian(patches.rows(), patches.cols());
  const std::vector<GaborFit> noiseless_fits = fit_gabors(Matrix<double>(1e-170 * patches), 13, 16);
  const std::vector<GaborFit> noisy_fits = fit_gabors(noisy_patches, 13, 16);
  for (Index i = 0; i < patches.cols(); ++i) {
    CAPTURE(i);
    const Gabor& expected = expected_gabors[i];
    const Gabor& actual = noiseless_fits[i].gabor;
    CHECK(std::abs(actual.x - expected.x) + std::abs(actual.y - expected.y) < 1e-5);
    CHECK(actual.orientation == doctest::Approx(expected.orientation));
    CHECK(actual.frequency == doctest::Approx(expected.frequency));
    CHECK(actual.phase == doctest::Approx(expected.phase));
    CHECK(actual.width == doctest::Approx(expected.width));
    CHECK(actual.length == doctest::Approx(expected.length));
    CHECK(1e170 * actual.amplitude == doctest::Approx(expected.amplitude));

    const double residual =
        (noisy_fits[i].gabor.patch(13, 16) - noisy_patches.col(i)).squaredNorm();
    CHECK(residual <= (patches.col(i) - noisy_patches.col(i)).squaredNorm());
    CHECK(noisy_fits[i].explained ==
          doctest::Approx(1 - residual / noisy_patches.col(i).squaredNorm()));
  }
}

TEST_CASE("noise has a low explained fraction, and degenerate patches give finite fits") {
  Matrix<double> patches = Random(3).gaussian(256, 3);
  patches.col(1).setOnes();
  patches.col(2) = Vector<double>::Unit(256, 0);
  const std::vector<GaborFit> fits = fit_gabors(patches, 16, 16);
  CHECK(fits[0].explained < 0.15);
  CHECK(fits[1].explained > 0.9);
  CHECK(fits[2].explained > 0.99);
  for (const GaborFit& fit : fits) CHECK(fit.gabor.patch(16, 16).allFinite());

  CHECK_THROWS_INVALID_INPUT(fit_gabors(patches, 15, 16), "must have 240 rows");
  CHECK_THROWS_INVALID_INPUT(fit_gabors(patches, 2, 128), "[3, 256]");
  patches.col(1).setZero();
  CHECK_THROWS_INVALID_INPUT(fit_gabors(patches, 16, 16), "patches.col(1) must not be zero");
  patches(5, 1) = std::numeric_limits<double>::infinity();
  CHECK_THROWS_INVALID_INPUT(fit_gabors(patches, 16, 16), "finite");
}

TEST_CASE("quadrature is detected for shifted centers and opposite wave vectors") {
  const Gabor cosine{.x = 5, .orientation = 0, .frequency = 0.125};
  const Gabor sine{.x = 7, .orientation = pi, .frequency = 0.125};
  CHECK(phase_difference(cosine, sine) == doctest::Approx(pi / 2));
  CHECK(orientation_difference(cosine, sine) == doctest::Approx(0));
  const Gabor equivalent{.x = 7, .orientation = pi, .frequency = 0.125, .phase = -pi / 2};
  CHECK(phase_difference(cosine, equivalent) == doctest::Approx(0));
  CHECK(orientation_difference({.orientation = 0.1}, {.orientation = 3}) ==
        doctest::Approx(pi - 2.9));
}
