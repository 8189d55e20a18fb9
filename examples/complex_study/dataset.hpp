// The study's data: the white Fourier coefficients of gray patches.
#pragma once

#include "options.hpp"

#include <common/images.hpp>

namespace complex_study {

using nisica::Complex;
using RealMatrix = nisica::Matrix<double>;
using ComplexMatrix = nisica::Matrix<Complex>;

struct Dataset {
  /// One patch per column. Both are whitened by the training set's mean and covariance.
  ComplexMatrix train;
  ComplexMatrix test;
  /// The linear parts of the maps from pixels to view_as_real of the white coefficients, and back.
  RealMatrix from_pixels;
  RealMatrix to_pixels;
};

/// The DFT joins opposite borders of a patch. `plain` keeps the resulting discontinuity, as the
/// paper does, and `periodic_component` removes it.
enum class Boundary { plain, periodic_component };

/// Draws the training and test patches, at the same positions for either `boundary`.
Dataset draw_dataset(const example::StudyImages& images, Boundary boundary, const Options& options);

/// Views each complex row as a row of real parts and a row of imaginary parts.
inline Eigen::Map<const RealMatrix> view_as_real(const ComplexMatrix& z) {
  return {reinterpret_cast<const double*>(z.data()), 2 * z.rows(), z.cols()};
}

inline Eigen::Map<const ComplexMatrix> view_as_complex(const RealMatrix& pairs) {
  return {reinterpret_cast<const Complex*>(pairs.data()), pairs.rows() / 2, pairs.cols()};
}

/// Returns the real matrix R with R view_as_real(z) = view_as_real(w z).
RealMatrix make_real_form(const ComplexMatrix& w);

} // namespace complex_study
