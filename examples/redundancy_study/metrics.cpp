#include "metrics.hpp"

#include <nisica/ica.hpp>
#include <nisica/measure.hpp>

#include <cmath>
#include <utility>
#include <vector>

namespace redundancy {
namespace {

using nisica::to_bits;

/// A map, and its outputs for the training and the test set.
struct Outputs {
  LinearMap map;
  RealMatrix training;
  RealMatrix test;
};

/// Evaluates the models of one repeat, and accumulates their metrics.
class Evaluator {
public:
  explicit Evaluator(const Repeat& repeat)
      : repeat_(repeat), thread_count_(repeat.get_options().thread_count),
        component_count_(repeat.get_component_count()),
        estimators_(repeat.get_options().get_estimators()) {}

  const Metrics& get_metrics() const { return metrics_; }

  void evaluate_shuffle_test() {
    const auto test = run_shuffle_test(repeat_);
    metrics_["entropy_minus_gaussian/RND"] = to_bits(test.original.entropy_minus_gaussian);
    metrics_["entropy_minus_gaussian/shuffled"] = to_bits(test.shuffled.entropy_minus_gaussian);
  }

  /// `name` is that of the map.
  void evaluate_factorial_model(const std::string& name, const Outputs& outputs) {
    for (const std::string& estimator : estimators_) {
      const Marginals model = repeat_.estimate_marginals(outputs.training, estimator);
      const std::string key = estimator + '/' + name;
      metrics_[key + "/entropy"] = repeat_.compute_mean_entropy(outputs.map, model, estimator);
      evaluate_density(key, model, name == "ICA", outputs.test);
      metrics_[key + "/dll"] =
          metrics_[key + "/log_loss"] - to_bits(model.entropy()) / component_count_;
      for (const auto& marginal : model.marginals())
        metrics_[key + "/exponent"] += marginal.exponent() / component_count_;
    }
  }

  /// Must follow evaluate_factorial_model for RND and ICA.
  void evaluate_ica_gain() {
    for (const std::string& estimator : estimators_) {
      const auto get_entropy = [&](const char* name) -> double& {
        return metrics_[estimator + '/' + name + "/entropy"];
      };
      get_entropy("PIX") = repeat_.compute_pixel_entropy(estimator);
      get_entropy("DCS") = repeat_.compute_mean_entropy(
          repeat_.estimate_marginals(repeat_.get_training(), estimator).entropy(), estimator);
      metrics_[estimator + "/ica_gain_percent"] = 100 * (get_entropy("ICA") - get_entropy("RND")) /
                                                  (get_entropy("ICA") - get_entropy("PIX"));
    }
    metrics_["ica_iterations"] = repeat_.get_filters().iterations;
    metrics_["ica_hit_limit"] = repeat_.get_filters().reached_iteration_limit ? 1 : 0;
  }

  void evaluate_spherical_model(const Outputs& outputs) {
    const auto model = repeat_.fit_spherical(outputs.training);
    evaluate_density("SSD", model, false, outputs.test);
    metrics_["SSD/shape"] = model.radial().shape();
    metrics_["SSD/scale"] = model.radial().scale();
  }

  nisica::LpSpherical<> evaluate_lp_model(const std::string& key, const Outputs& outputs) {
    const auto model = repeat_.fit_lp_spherical(outputs.training);
    evaluate_density(key, model, key != "Lp_RND", outputs.test);
    metrics_[key + "/p"] = model.p();
    return model;
  }

  void evaluate_radial_factorization(const nisica::LpSpherical<>& model, const Outputs& outputs) {
    const nisica::RadialFactorisation radial(model);
    const double log_jacobian =
        radial.log_jacobian(outputs.training, thread_count_).mean() + outputs.map.log_determinant();
    const RealMatrix y = radial.forward(outputs.training, thread_count_);
    for (const std::string& estimator : estimators_) {
      metrics_[estimator + "/RF/entropy"] = repeat_.compute_mean_entropy(
          repeat_.estimate_marginals(y, estimator).entropy() - log_jacobian, estimator);
    }
  }

  /// Groups the Lp-spherical model's outputs by their dependence, with one exponent per group.
  void evaluate_nested_model(Outputs outputs) {
    constexpr Index group_size = 7;
    const Index row_count = outputs.map.outputs();
    std::vector<Index> sizes(row_count / group_size, group_size);
    if (row_count % group_size > 0) sizes.push_back(row_count % group_size);
    const auto order = nisica::group_components(outputs.training, sizes);
    for (RealMatrix* y : {&outputs.training, &outputs.test}) {
      for (auto sample : y->colwise()) sample = sample(order).eval();
    }
    const auto model = nisica::LpNested<>::fit(
        outputs.training, nisica::LpTree::from_subspace_sizes(sizes), {.threads = thread_count_});
    evaluate_density("Lp_nested", model, true, outputs.test);
  }

  void evaluate_mixture(const Outputs& outputs) {
    evaluate_density("mixture", repeat_.fit_mixture(outputs.training), false, outputs.test);
  }

  void evaluate_codes(const RealMatrix& test) {
    for (const auto& [name, map] : repeat_.get_filters().make_codes()) {
      const auto point = nisica::rate_distortion(map, test, 0.05, {.threads = thread_count_});
      const std::string key = "rate_distortion_at_width_0.05/" + name;
      metrics_[key + "/rate"] = to_bits(point.rate());
      metrics_[key + "/log2_error"] = std::log2(point.distortion());
    }
  }

private:
  /// `test` holds a whitening map's outputs, which have unit variance.
  template <nisica::Density D>
  void evaluate_density(const std::string& key, const D& model, bool learns_rotation,
                        const RealMatrix& test) {
    const Index m = test.rows();
    metrics_[key + "/log_loss"] =
        to_bits(nisica::log_loss(model, test, thread_count_)) / component_count_;
    metrics_[key + "/parameters"] = static_cast<double>(
        model.parameter_count() + (learns_rotation ? nisica::rotation_parameter_count(m) : 0));
  }

  const Repeat& repeat_;
  int thread_count_;
  double component_count_;
  std::vector<std::string> estimators_;
  Metrics metrics_;
};

} // namespace

Metrics compute_metrics(const Repeat& repeat, const LinearMap& lp_filters) {
  Evaluator evaluator(repeat);
  evaluator.evaluate_shuffle_test(); // This has the peak memory use, so it precedes the test set.
  const RealMatrix test = repeat.get_patches().extract_ac(RandomStream::test);
  const auto compute_outputs = [&](const LinearMap& map) {
    return Outputs{map, repeat.compute_outputs(map),
                   map.forward(test, repeat.get_options().thread_count)};
  };
  for (const auto& [name, map] : repeat.get_filters().get_whitening_maps()) {
    const Outputs outputs = compute_outputs(map);
    evaluator.evaluate_factorial_model(name, outputs);
    if (name == "RND" || name == "ICA") evaluator.evaluate_lp_model("Lp_" + name, outputs);
    if (name != "PCA") continue;
    evaluator.evaluate_spherical_model(outputs);
    evaluator.evaluate_mixture(outputs);
  }
  evaluator.evaluate_ica_gain();
  Outputs lp_outputs = compute_outputs(lp_filters);
  evaluator.evaluate_radial_factorization(evaluator.evaluate_lp_model("Lp", lp_outputs),
                                          lp_outputs);
  evaluator.evaluate_nested_model(std::move(lp_outputs));
  evaluator.evaluate_codes(test);
  return evaluator.get_metrics();
}

nisica::ShuffleTest run_shuffle_test(const Repeat& repeat) {
  return nisica::shuffle_test(repeat.get_filters().ica, repeat.get_filters().random,
                              repeat.get_training(), nisica::FittedEntropy{},
                              repeat.get_patches().get_seed(RandomStream::shuffle),
                              repeat.get_options().thread_count);
}

} // namespace redundancy
