// Shape statistics of complex filters, from their spectra and from Gabor fits.
#pragma once

#include "dataset.hpp"

namespace complex_study {

/// The number of top-ranked filters that a mosaic shows, as in the paper.
inline constexpr Index leading_count = 36;

/// One value per filter. Angles are in degrees, and sizes are means over the two parts.
struct Shapes {
  /// The deviation from 90° of the phase between the real and the imaginary part, averaged over the
  /// frequencies with the magnitude of their cross-spectrum as the weight. It needs no Gabor fit.
  nisica::Vector<double> spectral_quadrature_error;
  /// The fraction of the energy that the Gabor fits explain.
  nisica::Vector<double> explained;
  /// Between the Gabor fits of the real and the imaginary part.
  nisica::Vector<double> phase_difference;
  nisica::Vector<double> orientation_difference;
  /// The envelope's length over its width, and their geometric mean in pixels.
  nisica::Vector<double> elongation;
  nisica::Vector<double> extent;
};

/// `pairs` holds square patches, one per column: a real part, then its imaginary part.
Shapes fit_shapes(const RealMatrix& pairs, const Options& options);

struct ShapeMedians {
  double spectral_quadrature_error;
  double explained;
  /// The absolute deviation of `Shapes::phase_difference` from 90°.
  double quadrature_error;
  double orientation_difference;
  double elongation;
  double extent;
  /// Over the first `leading_count` filters only.
  double leading_elongation;
  double leading_extent;
};

ShapeMedians compute_medians(const Shapes& shapes);

} // namespace complex_study
