// The level of white noise in an image.
#pragma once

#include <nisica/image/patch_grid.hpp>
#include <nisica/image/preprocess.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/sorting.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

namespace nisica {
namespace detail {

/// The orthonormal discrete cosine transform of n values.
inline Matrix<double> make_cosine_transform(Index n) {
  const auto size = static_cast<double>(n);
  return make_matrix<double>(n, n, [size](Index k, Index i) {
    const double angle = std::numbers::pi * static_cast<double>(k * (2 * i + 1)) / (2 * size);
    return std::sqrt((k == 0 ? 1 : 2) / size) * std::cos(angle);
  });
}

/// Returns at most 50,000 evenly spaced patches of single channels. It omits those that have lost
/// noise: to padding if an edge is constant, or to saturation if two values are at the image's
/// limit. That is within `margin_fraction` of its range.
NISICA_LAZY Matrix<double> select_noisy_patches(const Image& image, Index side,
                                                double margin_fraction) {
  const auto [low, high] = std::minmax_element(image.data(), image.data() + image.size());
  const double margin = (*high - *low) * margin_fraction;
  const auto is_at_limit = [&, minimum = *low, maximum = *high](double value) {
    return value <= minimum + margin || value >= maximum - margin;
  };
  const PatchGrid<double> grid(image, {.height = side});
  const Index area = side * side;
  const Index position_count = std::min(grid.cols(), ceil_divide(50'000, image.channels()));
  Matrix<double> patches(area, position_count * image.channels());
  Matrix<double> patch(grid.rows(), 1);
  const auto has_constant_edge = [&](const double* values) {
    const auto is_constant = [&](Index first, Index step) {
      Index i = 1;
      while (i < side && values[first + i * step] == values[first]) ++i;
      return i == side;
    };
    return is_constant(0, 1) || is_constant(area - side, 1) || is_constant(0, side) ||
           is_constant(side - 1, side);
  };
  Index count = 0;
  for (Index j = 0; j < position_count; ++j) {
    grid.read(j * grid.cols() / position_count, patch);
    for (const double* first = patch.data(); first != patch.data() + patch.size(); first += area) {
      if (!has_constant_edge(first) && std::count_if(first, first + area, is_at_limit) < 2)
        std::copy_n(first, area, &patches(0, count++));
    }
  }
  patches.conservativeResize(Eigen::NoChange, count);
  return patches;
}

} // namespace detail

/// Returns the standard deviation of white noise in `image`, from the high frequencies of the tenth
/// of its 8 x 8 patches that have the least power at low frequencies (Ponomarenko et al. 2007). The
/// noise in those two bands is independent, so the selection does not bias it. Throws InvalidInput
/// if a value is not finite, or if the image is smaller than a patch.
NISICA_LAZY double estimate_noise_deviation(const Image& image) {
  constexpr Index side = 8;
  constexpr double high_count = side * (side - 1) / 2.0;
  detail::check_finite_image("estimate_noise_deviation", image);
  detail::check_argument(std::min(image.rows(), image.cols()) >= side,
                         "estimate_noise_deviation: ", image.name, " is ", image.rows(), " x ",
                         image.cols(), ", and must be at least 8 x 8");
  const Matrix<double> cosines = detail::make_cosine_transform(side);
  const auto get_entry = [&](Index k, Index i) {
    return cosines(k / side, i / side) * cosines(k % side, i % side);
  };
  // `preprocess` spreads a saturated value over one code, of at least 8 bits. In a dark image with
  // a few bright pixels, though, all the background is as close to the limit.
  Matrix<double> patches = detail::select_noisy_patches(image, side, 1.0 / 200);
  if (const Matrix<double> all = detail::select_noisy_patches(image, side, 0);
      10 * patches.cols() < all.cols())
    patches = all;
  if (patches.cols() == 0) return 0;
  const Matrix<double> spectra = detail::multiply_matrices(
      detail::make_matrix<double>(side * side, side * side, get_entry), patches);
  Vector<double> low_powers = detail::make_constant_vector(spectra.cols(), 0);
  Vector<double> high_powers = low_powers;
  for (Index j = 0; j < spectra.cols(); ++j) {
    for (Index k = 1; k < side * side; ++k)
      (k / side + k % side < side ? low_powers : high_powers)(j) += spectra(k, j) * spectra(k, j);
  }
  std::vector<Index> smoothest = detail::argsort_descending(low_powers);
  smoothest.erase(smoothest.begin(), smoothest.end() - detail::ceil_divide(spectra.cols(), 10));
  high_powers = detail::select_entries(high_powers, smoothest);
  // The median of χ² with k degrees of freedom is about k − 2/3.
  return std::sqrt(detail::select_percentile(detail::get_reals(high_powers), 50) /
                   (high_count - 2.0 / 3));
}

} // namespace nisica
