// Finds the components that are not significantly different from Gaussian.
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

/// The same for the screening of a fit to the samples of `fitted`.
template <ParameterScalar S>
double get_screening_threshold(const PassSelector& passes, PassConfiguration fitted) {
  return get_significance_threshold<S>(
      passes.component_count, std::min(fitted.stride / passes.select_screening_pass().stride, 1.0));
}

/// For each row of `w`, whether its output may be Gaussian. Rows that `screening` does not clear
/// are tested on all samples.
template <ParameterScalar S>
NISICA_COLD std::vector<bool> find_gaussian_rows(const WhitenedData<S>& data, const Matrix<S>& w,
                                                 const std::vector<NonGaussianity>& screening) {
  const auto classify = [&](const std::vector<NonGaussianity>& shapes, double threshold) {
    std::vector<bool> is_gaussian(shapes.size());
    for (Index i = 0; i < w.rows(); ++i) is_gaussian[i] = !shapes[i].is_significant(threshold);
    return is_gaussian;
  };
  std::vector<bool> is_gaussian =
      classify(screening, screening[0].is_mostly_constant()
                              ? get_significance_threshold<S>(w.rows())
                              : get_screening_threshold<S>(data.get_passes(), {}));
  if (std::count(is_gaussian.begin(), is_gaussian.end(), true) == 0 ||
      screening[0].is_mostly_constant() ||
      data.get_passes().reads_all_samples(data.get_passes().select_screening_pass()))
    return is_gaussian;
  return classify(measure_non_gaussianity(data, w, data.get_passes().select_full_pass()),
                  get_significance_threshold<S>(w.rows()));
}

} // namespace nisica::detail
