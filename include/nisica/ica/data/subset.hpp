// The samples and the precision on which an objective is evaluated.
#pragma once

#include <nisica/ica/data/whitened_data.hpp>
#include <nisica/linalg/algebra.hpp>
#include <nisica/linalg/eigendecomposition.hpp>
#include <nisica/statistics/moments.hpp>

#include <optional>
#include <utility>

namespace nisica::detail {

template <ParameterScalar S>
struct DataSubset {
  PassConfiguration pass;
  Index sample_count;
  /// E[z zᵀ] of these samples; complex data only.
  Matrix<S> pseudo_covariance;
  /// A subsample of white data is only approximately white, and this map corrects that. It is empty
  /// for all samples.
  Matrix<S> rewhitening = {};

  /// The matrix that gives w's outputs when it is applied to the white data.
  Matrix<S> include_rewhitening(const Matrix<S>& w) const {
    return rewhitening.size() == 0 ? w : multiply_matrices(w, rewhitening);
  }
};

/// The samples of `pass`; or nothing if they are a subsample that is unrepresentative, as when it
/// misses a rare source or lies within a constant segment.
template <ParameterScalar S>
NISICA_COLD std::optional<DataSubset<S>> make_subset(const WhitenedData<S>& data,
                                                     PassConfiguration pass) {
  if (data.get_passes().reads_all_samples(pass))
    return DataSubset<S>{pass, data.get_sample_count(), data.get_whitener().pseudo_covariance};
  const Index n = data.get_component_count();
  const Moments<S> moments = data.visit_outputs(make_identity<S>(n), pass, [&](const auto& z) {
    return compute_moments(data.get_context(), z);
  });
  if (moments.sample_count <= n) return std::nullopt;
  const HermitianEigendecomposition<S> covariance = decompose_hermitian(moments.covariance);
  constexpr double min_variance = 0.1; // sampling noise alone leaves over half in each direction
  if (!(std::min(covariance.get_reciprocal_condition(), covariance.values(n - 1)) > min_variance))
    return std::nullopt;
  Matrix<S> rewhitening = covariance.compute_inverse_square_root();
  Matrix<S> pseudo_covariance;
  if constexpr (ComplexScalar<S>)
    pseudo_covariance = apply_congruence(rewhitening, moments.pseudo_covariance);
  return DataSubset<S>{pass, moments.sample_count, std::move(pseudo_covariance),
                       std::move(rewhitening)};
}

} // namespace nisica::detail
