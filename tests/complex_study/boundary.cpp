#include <complex_study/artifacts.hpp>
#include <complex_study/periodic_component.hpp>

#include <support/checks.hpp>

#include <vector>

// The jump of a ramp at the wrap-around edge is side times its slope. Its periodic component is the
// ramp with the same mean and 1 / side of the slope.
TEST_CASE("the periodic component of a ramp has the closed form") {
  for (const nisica::Index side : {4, 5, 16}) {
    const Eigen::VectorXd axis = Eigen::VectorXd::LinSpaced(side, -1, 1);
    const Eigen::MatrixXd ramp = axis.replicate(1, side) + 3 * axis.transpose().replicate(side, 1);
    const Eigen::MatrixXd patch = ramp.reshaped().array() + 7;
    const Eigen::MatrixXd expected = ramp.reshaped().array() / static_cast<double>(side) + 7;
    const Eigen::MatrixXd actual =
        complex_study::make_periodic_component_map(side).unmixing().lazyProduct(patch);
    CHECK(support::compute_max_abs_difference(actual, expected) < 1e-10);
  }
}

TEST_CASE("only a filter with energy on two opposite borders is a wrap-around artifact") {
  constexpr nisica::Index side = 8;
  Eigen::MatrixXd pairs = Eigen::MatrixXd::Zero(side * side, 12);
  const auto set_pixel = [&](int pair_column, int row, int column) {
    pairs(row * side + column, pair_column) = 1;
  };
  set_pixel(0, 3, 0); // filter 0: the left and right borders
  set_pixel(0, 3, 7);
  set_pixel(2, 3, 0); // filter 1: one border
  set_pixel(4, 0, 2); // filter 2: the top in the real part, and the bottom in the imaginary part
  set_pixel(5, 7, 2);
  set_pixel(6, 0, 3); // filter 3: two adjacent borders
  set_pixel(6, 3, 0);
  set_pixel(8, 4, 4);      // filter 4: the interior
  pairs.col(10).setOnes(); // filter 5: uniform
  const auto partition = complex_study::find_wrap_around_artifacts(pairs, side);
  CHECK(partition.artifact_ranks == std::vector<nisica::Index>{0, 2});
  CHECK(partition.regular_ranks == std::vector<nisica::Index>{1, 3, 4, 5});
}
