#include <nisica/density/elliptical.hpp>
#include <nisica/density/mixture.hpp>

#include <support/checks.hpp>
#include <support/elliptical.hpp>
#include <support/streamed_source.hpp>

#include <Eigen/LU>

#include <cmath>
#include <numbers>

using namespace nisica;
using support::compute_max_abs_difference;

namespace {

/// Integrates a density over the plane, by the trapezoidal rule in u, for x = sinh u.
template <class D>
double integrate_over_plane(const D& density) {
  constexpr Index count = 501;
  constexpr double spacing = 0.04;
  Matrix<double> points(2, count * count);
  for (Index j = 0; j < points.cols(); ++j) {
    const Index row = j / count - count / 2;
    const Index column = j % count - count / 2;
    points(0, j) = std::sinh(spacing * static_cast<double>(row));
    points(1, j) = std::sinh(spacing * static_cast<double>(column));
  }
  double integral = 0;
  for (Index j = 0; const double value : density.log_density(points)) {
    integral += std::exp(value) * std::hypot(1, points(0, j)) * std::hypot(1, points(1, j));
    ++j;
  }
  return integral * spacing * spacing;
}

} // namespace

TEST_CASE("the elliptical densities and their mixtures integrate to 1") {
  const Vector<double> mean = Eigen::Vector2d(0.5, -1);
  const Matrix<double> scatter = support::make_scatter(2, 1);
  const MultivariateStudentT student(mean, scatter, 2.5);
  for (const double integral :
       {integrate_over_plane(MultivariateGaussian(mean, scatter)), integrate_over_plane(student),
        integrate_over_plane(GaussianScaleMixture(mean, scatter, {{0.2, 1, 9}, {0.3, 0.5, 0.2}})),
        integrate_over_plane(Mixture<MultivariateStudentT>(
            {student, {-mean, support::make_scatter(2, 2), 700}}, {0.25, 0.75}))})
    CHECK(std::abs(integral - 1) < 1e-8);
}

TEST_CASE("the elliptical log-densities match their closed forms for every block remainder") {
  for (const Index n : {1, 2, 3, 4, 5, 8, 11}) {
    CAPTURE(n);
    const auto d = static_cast<double>(n);
    const Matrix<double> scatter = support::make_scatter(n, n);
    const Vector<double> mean = Random(1).gaussian(n, 1);
    const Matrix<double> x = 3 * Random(2).gaussian(n, 150 + 17 * n);
    const Matrix<double> precision = scatter.inverse();
    const MultivariateGaussian gaussian(mean, scatter);
    const Vector<double> actual_gaussian = gaussian.log_density(x);
    const Vector<double> actual_student = MultivariateStudentT(mean, scatter, 3).log_density(x);
    const Vector<double> actual_mixture =
        GaussianScaleMixture(mean, scatter, {{1, 4}, {0.9, 0.1}}).log_density(x);
    double max_error = compute_max_abs_difference(gaussian.scatter(), scatter);
    const double log_factor =
        -(d * std::log(std::numbers::pi) + std::log(scatter.determinant())) / 2;
    for (Index j = 0; j < x.cols(); ++j) {
      const Vector<double> centered = x.col(j) - mean;
      const double q = centered.dot(precision.lazyProduct(centered));
      const auto compute_gaussian = [&](double scale) {
        return log_factor - (d * std::log(2 * scale) + q / scale) / 2;
      };
      const double student = log_factor + std::lgamma((3 + d) / 2) - std::lgamma(1.5) -
                             d / 2 * std::log(3) - (3 + d) / 2 * std::log1p(q / 3);
      const double mixture =
          std::log(0.9 * std::exp(compute_gaussian(1)) + 0.1 * std::exp(compute_gaussian(4)));
      for (const double error : {actual_gaussian(j) - compute_gaussian(1),
                                 actual_student(j) - student, actual_mixture(j) - mixture})
        support::update_max_error(max_error, std::abs(error));
    }
    CHECK(max_error < 1e-10);
  }
}

TEST_CASE("each elliptical fit recovers the parameters from the density's own samples") {
  for (int seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    const Index n = 1 + 2 * seed;
    const Vector<double> mean = 100 * Random(seed).gaussian(n, 1);
    const Matrix<double> scatter = support::make_scatter(n, seed);
    const auto check_location_and_scatter = [&](const auto& model, double scale) {
      CHECK(compute_max_abs_difference(model.mean(), mean) < 0.06);
      CHECK(compute_max_abs_difference(scale * model.scatter(), scatter) < 0.07 * scatter.norm());
    };
    check_location_and_scatter(
        MultivariateGaussian::fit(MultivariateGaussian(mean, scatter).sample(20'000, seed)), 1);

    const double nu = 1 + seed * seed / 2.0;
    const auto student =
        MultivariateStudentT::fit(MultivariateStudentT(mean, scatter, nu).sample(20'000, seed));
    check_location_and_scatter(student, 1);
    CHECK(std::abs(student.degrees_of_freedom() / nu - 1) < 0.1);

    const auto mixture = GaussianScaleMixture::fit(
        GaussianScaleMixture(mean, scatter, {{1, 25}, {0.7, 0.3}}).sample(20'000, seed),
        {.scale_count = 2});
    check_location_and_scatter(mixture, mixture.scales()[0]);
    CHECK(std::abs(mixture.scales()[1] / mixture.scales()[0] - 25) < 2);
    CHECK(std::abs(mixture.scale_weights()[0] - 0.7) < 0.02);
    CHECK(mixture.parameter_count() == n + n * (n + 1) / 2 + 2);
  }
}

TEST_CASE("an integer weight equals that many copies of the sample, in any units") {
  Matrix<double> x =
      MultivariateStudentT(Vector<double>::Ones(3), support::make_scatter(3, 0), 4).sample(1001);
  Vector<double> weights(x.cols());
  std::vector<Index> indices;
  for (Index j = 0; j < x.cols(); ++j) {
    weights(j) = 1e-200 * static_cast<double>(j % 4);
    indices.insert(indices.end(), static_cast<std::size_t>(j % 4), j);
  }
  const Matrix<double> repeated = x(detail::all_indices, indices);
  x(1, 0) = 1e12; // its weight is zero

  const Vector<double> mean = repeated.rowwise().mean();
  const Matrix<double> centered = repeated.colwise() - mean;
  const auto gaussian = MultivariateGaussian::fit(support::StreamedSource<double>{x}, weights);
  CHECK(compute_max_abs_difference(gaussian.mean(), mean) < 1e-12);
  CHECK(compute_max_abs_difference(gaussian.scatter() * static_cast<double>(repeated.cols()),
                                   centered.lazyProduct(centered.transpose())) < 1e-8);

  const auto actual = MultivariateStudentT::fit(x, weights);
  const auto expected = MultivariateStudentT::fit(repeated);
  CHECK(compute_max_abs_difference(actual.scatter(), expected.scatter()) < 2e-3);
  CHECK(std::abs(actual.degrees_of_freedom() - expected.degrees_of_freedom()) < 5e-3);
}

TEST_CASE("invalid elliptical parameters, data and weights throw InvalidInput") {
  const Vector<double> zero = Vector<double>::Zero(2);
  const Matrix<double> identity = Matrix<double>::Identity(2, 2);
  Matrix<double> asymmetric = identity;
  asymmetric(0, 1) = 0.5;
  CHECK_THROWS_INVALID_INPUT(MultivariateGaussian(zero, asymmetric), "symmetric");
  CHECK_THROWS_INVALID_INPUT(MultivariateGaussian(zero, Matrix<double>::Ones(2, 2)), "definite");
  CHECK_THROWS_INVALID_INPUT(MultivariateGaussian(Vector<double>::Zero(3), identity), "size() = 3");
  CHECK_THROWS_INVALID_INPUT(MultivariateStudentT(zero, identity, 0), "degrees_of_freedom = 0");
  CHECK_THROWS_INVALID_INPUT(GaussianScaleMixture(zero, identity, {{1, 2}, {1, 1}}), "must be 1");

  Matrix<double> x = Random().gaussian(2, 50);
  const auto fit_with_weights = [&](const Vector<double>& weights) {
    return MultivariateGaussian::fit(x, weights);
  };
  CHECK_THROWS_INVALID_INPUT(fit_with_weights(Vector<double>()), "weights.size() = 0");
  CHECK_THROWS_INVALID_INPUT(fit_with_weights(-Vector<double>::Ones(50)), "weights(0) = -1");
  CHECK_THROWS_INVALID_INPUT(fit_with_weights(Vector<double>::Zero(50)), "all be zero");
  CHECK_THROWS_INVALID_INPUT(fit_with_weights(Vector<double>::Unit(50, 7)), "the sample count, 1,");
  const MultivariateGaussian model(zero, identity);
  CHECK_THROWS_INVALID_INPUT(model.log_density(Matrix<double>(x.transpose())), "transpose");
  x.row(1) = 3 * x.row(0);
  CHECK_THROWS_INVALID_INPUT(MultivariateStudentT::fit(x), "singular");
  x(1, 9) = std::nan("");
  CHECK_THROWS_INVALID_INPUT(MultivariateStudentT::fit(x), "channel 1, sample 9");
  CHECK_THROWS_INVALID_INPUT(model.log_density(x), "channel 1, sample 9");
}
