#include "shapes.hpp"

#include "distributions.hpp"

#include <nisica/image.hpp>
#include <nisica/transform.hpp>

#include <algorithm>
#include <numbers>

namespace complex_study {

Shapes fit_shapes(const RealMatrix& pairs, const Options& options) {
  constexpr double degrees_per_radian = 180 / std::numbers::pi;
  const std::vector<nisica::GaborFit> fits =
      nisica::fit_gabors(pairs, options.patch_size, options.patch_size, options.thread_count);
  const ComplexMatrix spectra =
      nisica::FourierHalfPlane(options.patch_size, options.patch_size, nisica::RealBins::drop)
          .forward(pairs, options.thread_count);
  const nisica::Vector<double> zeros = nisica::Vector<double>::Zero(pairs.cols() / 2);
  Shapes result{zeros, zeros, zeros, zeros, zeros, zeros};
  for (Index i = 0; i < zeros.size(); ++i) {
    const Eigen::ArrayXcd cross_spectrum =
        spectra.col(2 * i).array() * spectra.col(2 * i + 1).array().conjugate();
    const Eigen::ArrayXd errors = (degrees_per_radian * cross_spectrum.arg().abs() - 90).abs();
    const Eigen::ArrayXd weights = cross_spectrum.abs();
    result.spectral_quadrature_error(i) = (weights * errors).sum() / weights.sum();
    const auto& [real, real_explained] = fits[2 * i];
    const auto& [imaginary, imaginary_explained] = fits[2 * i + 1];
    result.explained(i) = (real_explained + imaginary_explained) / 2;
    result.phase_difference(i) = degrees_per_radian * phase_difference(real, imaginary);
    result.orientation_difference(i) = degrees_per_radian * orientation_difference(real, imaginary);
    result.elongation(i) = (real.elongation() + imaginary.elongation()) / 2;
    result.extent(i) =
        (std::sqrt(real.length * real.width) + std::sqrt(imaginary.length * imaginary.width)) / 2;
  }
  return result;
}

ShapeMedians compute_medians(const Shapes& shapes) {
  const Index count = std::min(leading_count, shapes.extent.size());
  return {.spectral_quadrature_error = compute_median(shapes.spectral_quadrature_error),
          .explained = compute_median(shapes.explained),
          .quadrature_error = compute_median((shapes.phase_difference.array() - 90).abs()),
          .orientation_difference = compute_median(shapes.orientation_difference),
          .elongation = compute_median(shapes.elongation),
          .extent = compute_median(shapes.extent),
          .leading_elongation = compute_median(shapes.elongation.head(count)),
          .leading_extent = compute_median(shapes.extent.head(count))};
}

} // namespace complex_study
