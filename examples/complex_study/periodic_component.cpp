#include "periodic_component.hpp"

#include <Eigen/Cholesky>

namespace complex_study {
namespace {

/// Returns the graph Laplacian of the pixel grid, plus the projection onto constant patches. The
/// projection fixes the mean, and makes the matrix positive definite.
Eigen::MatrixXd make_laplacian(nisica::Index side, bool wraps_around) {
  using nisica::Index;
  const Index pixel_count = side * side;
  Eigen::MatrixXd laplacian =
      Eigen::MatrixXd::Constant(pixel_count, pixel_count, 1 / static_cast<double>(pixel_count));
  const auto add_edge = [&](Index first, Index second) {
    laplacian(first, first) += 1;
    laplacian(second, second) += 1;
    laplacian(first, second) -= 1;
    laplacian(second, first) -= 1;
  };
  for (Index line = 0; line < side; ++line) {
    for (Index position = 0; position < (wraps_around ? side : side - 1); ++position) {
      const Index next_position = (position + 1) % side;
      add_edge(line * side + position, line * side + next_position);
      add_edge(position * side + line, next_position * side + line);
    }
  }
  return laplacian;
}

} // namespace

nisica::LinearMap<double> make_periodic_component_map(nisica::Index side) {
  return nisica::LinearMap<double>(
      Eigen::MatrixXd(make_laplacian(side, true).llt().solve(make_laplacian(side, false))));
}

} // namespace complex_study
