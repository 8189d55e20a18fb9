#include <nisica/density/symmetrized.hpp>
#include <nisica/image/patches.hpp>

#include <support/checks.hpp>
#include <support/elliptical.hpp>

#include <cmath>

using namespace nisica;
using support::compute_max_abs_difference;

namespace {

/// Rotates or flips each column of `x`, which holds square planes of 3 x 3 values.
Matrix<double> transform_planes(Matrix<double> x, bool is_rotation) {
  for (Index first = 0; first < x.size(); first += 9) {
    Eigen::Map<Eigen::Matrix3d> plane(x.data() + first);
    if (is_rotation) plane.transposeInPlace();
    plane.colwise().reverseInPlace();
  }
  return x;
}

} // namespace

TEST_CASE("Symmetrized averages a density over the flips and rotations of a patch") {
  for (const Index n : {8, 9, 26, 27}) {
    const auto base = support::make_student_mixture(n, 2, 1, 0);
    Matrix<double> patches = Random(1).gaussian(n + n % 9 / 8, 50);
    const auto reduce = [&] { return n % 9 == 0 ? patches : center_patches(patches); };
    Vector<double> expected = Vector<double>::Zero(50);
    for (int g = 0; g < 8; ++g) {
      expected.array() += base.log_density(reduce()).array().exp() / 8;
      patches = transform_planes(patches, g != 3);
    }
    CHECK(compute_max_abs_difference(Symmetrized(base, 3).log_density(reduce()),
                                     expected.array().log()) < 1e-9);
  }
  const auto base = support::make_student_mixture(7, 1, 0, 0);
  CHECK_THROWS_INVALID_INPUT(Symmetrized(base, 3), "the dimension count, 7");
  CHECK_THROWS_INVALID_INPUT(Symmetrized(base, 1), "patch_size = 1");
}

TEST_CASE("a symmetrized fit recovers a component that its samples show in eight orientations") {
  using Model = Symmetrized<Mixture<MultivariateStudentT>>;
  const Vector<double> direction = Random(2).gaussian(8, 1);
  const MultivariateStudentT component(direction, support::make_scatter(8, 1), 5);
  const Model truth({{component}, {1.0}}, 3);
  const Matrix<double> x = truth.sample(6000, 1);
  const Matrix<double> test = truth.sample(6000, 2);
  const Model fit = Model::fit(x, 3, {.component_count = 1, .threads = 1});
  CHECK(fit.log_density(test).mean() > truth.log_density(test).mean() - 0.03);
  CHECK(std::abs(fit.get_base().report().value + fit.log_density(x).mean()) < 1e-3);
  CHECK(Model::fit(x, 3, {.component_count = 1, .threads = 3}).log_density(test) ==
        fit.log_density(test));
  const Model average(Mixture<MultivariateStudentT>::fit(x, {.component_count = 1}), 3);
  CHECK(average.log_density(test).mean() < fit.log_density(test).mean() - 0.3);
  CHECK(truth.refit(x).log_density(x).mean() > truth.log_density(x).mean());
}
