// Classifies a fit's current outputs by their shapes, on a subsample.
#pragma once

#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/statistics/non_gaussianity.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace nisica::detail {

template <ParameterScalar S>
[[gnu::noinline]] std::vector<NonGaussianity>
measure_non_gaussianity(const WhitenedData<S>& data, const Matrix<S>& w, PassConfiguration pass) {
  const Whitener<S>& whitener = data.get_whitener();
  const Matrix<S> scaled_zero =
      make_matrix<S>(whitener.channels.mean.size(), 1, [&](Index i, Index /*j*/) {
        return -whitener.channels.scale(i) * whitener.channels.mean(i);
      });
  const Matrix<S> zero_image =
      multiply_matrices(w, multiply_matrices(whitener.whitening, scaled_zero));
  return measure_non_gaussianity(data.get_context(), data.get_rounded_outputs(w, pass), zero_image);
}

/// Measures the outputs of `w` on a subsample, which is enough for most sources.
template <ParameterScalar S>
NISICA_COLD std::vector<NonGaussianity> screen_outputs(const WhitenedData<S>& data,
                                                       const Matrix<S>& w) {
  Matrix<S> filters = normalize_rows(w);
  std::vector<NonGaussianity> shapes =
      measure_non_gaussianity(data, filters, data.get_passes().select_screening_pass());
  if (!shapes[0].is_mostly_constant()) return shapes;
  // The samples that vary may be few, and have a variance far above 1.
  const PassConfiguration pass = data.get_passes().select_full_pass();
  shapes = measure_non_gaussianity(data, filters, pass);
  const Vector<double> factors = make_vector(
      w.rows(), [&](Index row) { return 1 / std::sqrt(std::fmax(shapes[row].get_power(), 1.0)); });
  return measure_non_gaussianity(data, scale_rows(factors, std::move(filters)), pass);
}

/// With half of an output's variance in a tail, the mean of exp(−|y|²/2) is at least 0.798, against
/// 0.76 for a Laplace source.
inline constexpr double sparse_kernel = 0.785;

inline bool is_sparse(const NonGaussianity& shape) {
  return shape.is_mostly_constant() || shape.get_mean_kernel() > sparse_kernel;
}

NISICA_COLD inline std::vector<Index> list_outputs(const std::vector<NonGaussianity>& shapes,
                                                   bool (*predicate)(const NonGaussianity&)) {
  std::vector<Index> rows;
  for (Index row = 0; row < std::ssize(shapes); ++row) {
    if (predicate(shapes[row])) rows.push_back(row);
  }
  return rows;
}

/// In standard errors, for d real dimensions: 4 + 1.4 √d. The second term is what a fit finds in
/// Gaussian noise by seeking its least Gaussian directions, as measured for d from 2 to 128.
/// `sample_fraction` of the fitted samples are tested.
template <ParameterScalar S>
double get_significance_threshold(Index component_count, double sample_fraction = 1) {
  return 4 + 1.4 * std::sqrt(reals_per_scalar<S> * component_count * sample_fraction);
}

} // namespace nisica::detail
