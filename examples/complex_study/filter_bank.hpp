// The common representation of every set of filters that the study compares.
#pragma once

#include "dataset.hpp"

#include <nisica/transform.hpp>

namespace complex_study {

/// A map from white coefficients to complex sources that is linear in the real and imaginary
/// parts. That covers complex ICA, and also subspace analysis with each pair read as one number.
class FilterBank {
public:
  /// `unmixing` is 2n x 2n, and acts on view_as_real(z).
  explicit FilterBank(const RealMatrix& unmixing);

  Index get_component_count() const { return map_.outputs() / 2; }
  ComplexMatrix forward(const ComplexMatrix& z, int thread_count = 0) const;
  double compute_log_determinant() const { return map_.log_determinant(); }
  /// Returns the composition: this transform, then the n x n complex matrix `w`.
  FilterBank compose_with(const ComplexMatrix& w) const;

  /// These return patches in pixel space, one per column: each source's real part, then its
  /// imaginary part.
  RealMatrix compute_filters(const Dataset& data) const;
  RealMatrix compute_features(const Dataset& data) const;

  /// Each source spans a plane in data space. Returns, for each source, the mean squared cosine of
  /// the principal angles to the nearest plane of `other`, which is 1 for identical planes.
  /// `covariance` is that of view_as_real(z).
  nisica::Vector<double> compute_overlaps(const FilterBank& other,
                                          const RealMatrix& covariance) const;

private:
  nisica::LinearMap<double> map_;
};

} // namespace complex_study
