// Topographic ICA (Hyvärinen, Hoyer and Inki, Neural Computation 13, 2001). This is the manual's
// listing for a contrast that couples rows, so it uses only the public interface.
#pragma once

#include <nisica/core.hpp>
#include <nisica/ica/contrast/concepts.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <vector>

namespace nisica {

/// The components lie row by row on a height x width torus, and neighbors have correlated energies.
/// The loss is Σᵢ √(smoothing + the mean of |y|² over the cells within `radius` of cell i, in both
/// directions). A fit throws InvalidInput unless the grid has one cell per component, `radius` is
/// not negative and leaves some cell outside a neighborhood, and `smoothing` is positive and
/// finite.
struct Topographic {
  Index height = 1;
  Index width = 1;
  Index radius = 1;
  double smoothing = 0.01;
  std::vector<std::vector<Index>> neighborhoods = {}; // set by prepare

  static constexpr bool keeps_order = true;

  void prepare(Index rows) {
    if (height < 1 || rows % height != 0 || rows / height != width) {
      throw InvalidInput("Topographic: height x width = " + std::to_string(height) + " x " +
                         std::to_string(width) + " must be the component count, " +
                         std::to_string(rows));
    }
    if (radius < 0 || radius >= std::max(height, width) / 2 || !(smoothing > 0) ||
        std::isinf(smoothing)) {
      throw InvalidInput("Topographic: 2 radius + 1 must be positive and less than the longer "
                         "side, and smoothing must be positive and finite");
    }
    const auto is_near = [&](Index a, Index b, Index period) {
      return std::min(std::abs(a - b), period - std::abs(a - b)) <= radius;
    };
    neighborhoods.assign(rows, {});
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < rows; ++j) {
        if (is_near(i / width, j / width, height) && is_near(i % width, j % width, width))
          neighborhoods[i].push_back(j);
      }
    }
  }

  double get_coupling(Index i, Index j) const { // the number of neighborhoods with both cells
    double count = 0;
    for (const Index k : neighborhoods[i])
      count += std::ranges::binary_search(neighborhoods[j], k) ? 1 : 0;
    return count;
  }

  // listing
  template <Wanted wanted, DataScalar S>
  void evaluate(Tile<S> y, RowSums& sums) const {
    using Real = Batch<RealOf<S>>;
    const double weight = 1.0 / static_cast<double>(neighborhoods[0].size());
    std::vector<Real> factors(y.rows());
    Real loss = 0;
    for (Index sample = 0; sample < y.samples(); sample += y.step) {
      for (Index i = 0; i < y.rows(); ++i) {
        Real energy = 0;
        for (const Index j : neighborhoods[i]) energy += norm(y.load(j, sample));
        const Real magnitude = sqrt(smoothing + weight * energy);
        loss += y.weight(sample) * magnitude;
        factors[i] = weight / magnitude;
      }
      for (Index i = 0; i < y.rows(); ++i) { // cell i is in the neighborhood of its neighbors
        Real factor = 0;
        for (const Index j : neighborhoods[i]) factor += factors[j];
        y.store(i, sample, factor * y.load(i, sample));
      }
    }
    if constexpr (wanted.loss) sums.loss(0) += loss.sum();
  }
  // end
};

} // namespace nisica
