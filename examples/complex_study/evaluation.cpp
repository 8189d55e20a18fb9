#include "evaluation.hpp"

#include <nisica/density.hpp>
#include <nisica/marginal.hpp>
#include <nisica/measure.hpp>

#include <algorithm>
#include <numbers>
#include <numeric>
#include <optional>

namespace complex_study {
namespace {

/// Returns `function(i)` for each i in [0, count), computed in parallel.
template <class Function>
auto map_indices(Index count, int thread_count, const Function& function) {
  using Value = decltype(function(0));
  std::vector<std::optional<Value>> slots(static_cast<std::size_t>(count));
  nisica::ThreadPool(thread_count).for_each(count, [&](Index i) { slots[i] = function(i); });
  std::vector<Value> values;
  values.reserve(slots.size());
  for (std::optional<Value>& slot : slots) values.push_back(std::move(*slot));
  return values;
}

nisica::Vector<double> compute_contrasts(const ComplexMatrix& s) {
  nisica::Vector<double> sums = nisica::Vector<double>::Zero(s.rows());
  for (const auto& sample : s.colwise())
    sums.array() += (modulus_smoothing + sample.array().abs2()).sqrt();
  return sums / static_cast<double>(s.cols());
}

} // namespace

FilterBank rank_sources(const FittedModel& fitted_model, const Dataset& data, int thread_count) {
  const ComplexMatrix s = fitted_model.filter_bank.forward(data.train, thread_count);
  const bool aligns_phase =
      fitted_model.index >= phase_model && fitted_model.index <= joint_density;
  std::vector<SourceModel> models;
  if (aligns_phase) models = nisica::fit_marginals(s, fit_source, {.threads = thread_count});
  nisica::Vector<double> losses = compute_contrasts(s);
  for (Index i = 0; i < s.rows(); ++i) {
    if (fitted_model.index == phase_model) losses(i) += models[i].phase().entropy();
    if (fitted_model.index == full_likelihood || fitted_model.index == joint_density)
      losses(i) = models[i].entropy();
  }

  std::vector<Index> order(static_cast<std::size_t>(s.rows()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return std::pair(losses(i), i); });
  ComplexMatrix permutation = ComplexMatrix::Zero(s.rows(), s.rows());
  for (Index rank = 0; const Index i : order)
    permutation(rank++, i) = std::polar(1.0, aligns_phase ? -models[i].phase().mean() : 0);
  return fitted_model.filter_bank.compose_with(permutation);
}

Evaluation evaluate_filter_bank(const FilterBank& filter_bank, const Dataset& data,
                                const Options& options) {
  using namespace nisica;
  const int thread_count = options.thread_count;
  const ComplexMatrix train = filter_bank.forward(data.train, thread_count);
  const ComplexMatrix test = filter_bank.forward(data.test, thread_count);
  const auto n = static_cast<double>(filter_bank.get_component_count());
  const double nats_to_bits_per_component = to_bits(1) / n;

  const auto describe_row = [&](Index i) {
    return describe_source(train.row(i).transpose(), test.row(i).transpose());
  };
  Evaluation result{.sources = map_indices(train.rows(), thread_count, describe_row),
                    .contrast = compute_contrasts(train).mean(),
                    .held_out_contrast = compute_contrasts(test).mean()};
  std::vector<SourceModel> source_models;
  std::vector<Polar<Gamma, UniformPhase>> circular_models;
  std::vector<Polar<LogSpline, VonMises>> spline_models;
  std::vector<ComplexLogSpline> joint_models;
  for (const SourceDistribution& source : result.sources) {
    spline_models.emplace_back(source.spline_modulus, source.model.phase());
    joint_models.push_back(source.joint_model);
    source_models.push_back(source.model);
    circular_models.emplace_back(source.model.modulus(), UniformPhase{});
    const double concentration = source.model.phase().concentration();
    result.mean_concentration += concentration / n;
    result.max_concentration = std::max(result.max_concentration, concentration);
  }
  const Factorial source_density(source_models);
  const double log_jacobian = filter_bank.compute_log_determinant();
  result.marginal_entropy = nats_to_bits_per_component * (source_density.entropy() - log_jacobian);

  const auto compute_test_losses = [&](const auto& density) -> Vector<double> {
    return nats_to_bits_per_component *
           (log_losses(density, test, thread_count).array() - log_jacobian);
  };
  result.losses = compute_test_losses(source_density);
  result.spline_modulus_losses = compute_test_losses(Factorial(spline_models));
  result.joint_losses = compute_test_losses(Factorial(joint_models));
  result.uniform_phase_loss = compute_test_losses(Factorial(circular_models)).mean();
  result.squared_modulus_loss =
      compute_test_losses(
          Factorial<Polar<Squared<Gamma>, UniformPhase>>::fit(train, {.threads = thread_count}))
          .mean();

  result.dependence.resize(test.rows());
  for (Index i = 0; const auto& source : modulus_phase_dependence(
                        test, {.seed = options.seed, .threads = thread_count})) {
    result.dependence(i++) = to_bits(source.mutual_information - source.null_mean);
    if (source.p_value <= significance_level) ++result.dependent_source_count;
  }
  return result;
}

nisica::Vector<double> Evaluation::compute_equivalent_correlations() const {
  return (1 - (-2 * std::numbers::ln2 * dependence.array().max(0)).exp()).max(0).sqrt();
}

Difference compute_loss_difference(const nisica::Vector<double>& losses,
                                   const nisica::Vector<double>& baseline) {
  const Eigen::ArrayXd differences = losses - baseline;
  const double variance = (differences - differences.mean()).square().mean();
  return {differences.mean(), std::sqrt(variance / static_cast<double>(differences.size() - 1))};
}

} // namespace complex_study
