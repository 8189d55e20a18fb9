// The calls into the library that are slow to compile. fits.cpp instantiates them once.
#pragma once

#include <nisica/ica/options.hpp>
#include <nisica/ica/result.hpp>

#include <string>
#include <vector>

namespace separate {

using nisica::Index;

/// Channels x samples.
template <nisica::DataScalar T>
using SignalView = Eigen::Map<const nisica::Matrix<T>>;

struct FitSettings {
  /// "default", "ica", "jade" or "sobi".
  std::string method{};
  Index lag_count = 0;
  nisica::IcaOptions ica{};
};

template <nisica::DataScalar T>
struct Fits {
  using S = nisica::DoublePrecision<T>;
  using Model = nisica::LinearMap<S>;

  static nisica::IcaFit<S> fit_model(SignalView<T> signals, const FitSettings& settings);

  /// Refits `run_count` block-bootstrap resamples of the columns `sample_indices`, to which
  /// `settings.ica.skip` refers. Returns, for each source of `model`, the stability index of the
  /// matching consensus component, or the similarity of the two if that is lower.
  static nisica::Vector<double> estimate_stability(const Model& model, SignalView<T> signals,
                                                   const std::vector<Index>& sample_indices,
                                                   const FitSettings& settings, int run_count,
                                                   Index block_size);

  /// nisica::explained_variance over the columns `sample_indices`.
  static nisica::Vector<double> compute_variance_fractions(const Model& model,
                                                           SignalView<T> signals,
                                                           const std::vector<Index>& sample_indices,
                                                           int thread_count);

  static nisica::Matrix<T> compute_sources(const Model& model, SignalView<T> signals,
                                           int thread_count);

  static nisica::Matrix<T> remove_sources(const Model& model, SignalView<T> signals,
                                          const std::vector<Index>& source_indices,
                                          int thread_count);
};

/// Fits a LogSpline to `samples`, and returns its density at `points`. Returns an empty vector if
/// the samples have no density, such as constant ones.
nisica::Vector<double> fit_marginal_density(const nisica::Vector<double>& samples,
                                            const nisica::Vector<double>& points);

} // namespace separate
