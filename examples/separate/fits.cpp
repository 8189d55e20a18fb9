#include "fits.hpp"

#include <nisica/ica.hpp>
#include <nisica/marginal.hpp>

#include <algorithm>
#include <cmath>

namespace separate {

/// A SampleSource of some columns of a matrix.
template <nisica::DataScalar T>
struct SelectedSamples {
  using Scalar = T;

  SignalView<T> signals;
  const std::vector<Index>* indices;

  Index rows() const { return signals.rows(); }
  Index cols() const { return std::ssize(*indices); }
  void read(Index first, nisica::Block<T> block) const {
    for (Index col = 0; col < block.cols(); ++col)
      std::copy_n(signals.col((*indices)[first + col]).data(), rows(), block.col(col).data());
  }
};

namespace {

/// Calls `function` with the method's solver, or with no argument for the default fit.
template <class Function>
auto visit_method(const FitSettings& settings, const Function& function) {
  if (settings.method == "jade") return function(nisica::Jade{});
  if (settings.method == "sobi") return function(nisica::Sobi{.lag_count = settings.lag_count});
  return function();
}

} // namespace

template <nisica::DataScalar T>
auto Fits<T>::fit_model(SignalView<T> signals, const FitSettings& settings) -> nisica::IcaFit<S> {
  return visit_method(settings, [&](const auto&... solver) {
    return nisica::ica(signals, solver..., settings.ica);
  });
}

template <nisica::DataScalar T>
nisica::Vector<double> Fits<T>::estimate_stability(const Model& model, SignalView<T> signals,
                                                   const std::vector<Index>& sample_indices,
                                                   const FitSettings& settings, int run_count,
                                                   Index block_size) {
  const SelectedSamples<T> samples{signals, &sample_indices};
  const nisica::StabilityOptions options{
      .run_count = run_count, .block_size = block_size, .ica = settings.ica};
  const auto estimate = visit_method(settings, [&](const auto&... solver) {
    return nisica::estimate_stability(samples, solver..., options);
  });
  nisica::Vector<double> stability = nisica::Vector<double>::Zero(model.outputs());
  for (const auto& match : nisica::match_components(model, estimate.model))
    stability(match.first) = std::min(estimate.stability(match.second), match.similarity);
  return stability;
}

template <nisica::DataScalar T>
nisica::Vector<double>
Fits<T>::compute_variance_fractions(const Model& model, SignalView<T> signals,
                                    const std::vector<Index>& sample_indices, int thread_count) {
  return nisica::explained_variance(model, SelectedSamples<T>{signals, &sample_indices},
                                    thread_count);
}

template <nisica::DataScalar T>
nisica::Matrix<T> Fits<T>::compute_sources(const Model& model, SignalView<T> signals,
                                           int thread_count) {
  return model.forward(signals, thread_count);
}

template <nisica::DataScalar T>
nisica::Matrix<T> Fits<T>::remove_sources(const Model& model, SignalView<T> signals,
                                          const std::vector<Index>& source_indices,
                                          int thread_count) {
  return nisica::remove_components(model, signals, source_indices, thread_count);
}

template struct Fits<float>;
template struct Fits<double>;
template struct Fits<std::complex<float>>;
template struct Fits<std::complex<double>>;

nisica::Vector<double> fit_marginal_density(const nisica::Vector<double>& samples,
                                            const nisica::Vector<double>& points) {
  try {
    const auto marginal = nisica::LogSpline::fit(samples);
    return points.unaryExpr([&](double point) { return std::exp(marginal.log_density(point)); });
  } catch (const nisica::InvalidInput&) {
    return {};
  }
}

} // namespace separate
