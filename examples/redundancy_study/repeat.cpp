#include "repeat.hpp"

#include <nisica/measure.hpp>

#include <algorithm>

namespace redundancy {

Repeat::Repeat(const Images& images, const Options& options, Index side, Index repeat_index,
               example::ProgressLog& progress)
    : options_(options), patches_(images, options, side, repeat_index),
      training_(patches_.extract_ac(RandomStream::training)),
      training_dc_(patches_.extract_dc(RandomStream::training)),
      filters_(learn_filters(patches_, training_, options, progress)) {}

Marginals Repeat::estimate_marginals(const RealMatrix& y, const std::string& estimator) const {
  using Distribution = nisica::ExponentialPower;
  const auto fit = estimator == "cdf" ? Distribution::fit_cdf : Distribution::fit;
  return Marginals(nisica::fit_marginals(y, fit, {.threads = options_.thread_count}));
}

nisica::Spherical<> Repeat::fit_spherical(const RealMatrix& y) const {
  return {y.rows(), nisica::Gamma::fit_moments(nisica::lp_norms(y, 2, options_.thread_count))};
}

nisica::LpSpherical<> Repeat::fit_lp_spherical(const RealMatrix& y) const {
  return nisica::LpSpherical<>::fit(y, {.threads = options_.thread_count});
}

nisica::Mixture<nisica::MultivariateStudentT> Repeat::fit_mixture(const RealMatrix& y,
                                                                  Index max_component_count) const {
  return nisica::Mixture<nisica::MultivariateStudentT>::fit(
      nisica::Matrix<float>(y.cast<float>()), // twice as fast as double
      {.component_count = std::clamp<Index>(y.cols() / (10 * y.rows()), 1, max_component_count),
       .batch_size = 5000,
       .max_iterations = 40,
       .start_count = 2,
       .seed = options_.seed,
       .threads = options_.thread_count});
}

double Repeat::compute_pixel_entropy(const std::string& estimator) const {
  const Marginals model =
      estimate_marginals(patches_.extract_pixels(RandomStream::training), estimator);
  return nisica::to_bits(model.entropy()) / static_cast<double>(patches_.get_dimension_count());
}

double Repeat::compute_mean_entropy(double ac_entropy, const std::string& estimator) const {
  return nisica::to_bits(estimate_marginals(training_dc_, estimator).entropy() + ac_entropy) /
         static_cast<double>(patches_.get_dimension_count());
}

double Repeat::compute_mean_entropy(const LinearMap& map, const Marginals& model,
                                    const std::string& estimator) const {
  return compute_mean_entropy(nisica::Transformed(map, model).entropy(), estimator);
}

} // namespace redundancy
