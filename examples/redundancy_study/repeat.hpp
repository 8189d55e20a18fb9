// One repeat: its patches, and the models fitted to them.
#pragma once

#include "filters.hpp"
#include "options.hpp"
#include "patches.hpp"

#include <common/progress.hpp>

#include <nisica/density.hpp>
#include <nisica/marginal.hpp>

#include <string>

namespace redundancy {

using Marginals = nisica::Factorial<nisica::ExponentialPower>;

class Repeat {
public:
  /// Draws the patches and learns the filters.
  Repeat(const Images& images, const Options& options, Index side, Index repeat_index,
         example::ProgressLog& progress);

  const Options& get_options() const { return options_; }
  const Patches& get_patches() const { return patches_; }
  const Filters& get_filters() const { return filters_; }
  /// Returns the AC coefficients of the training set.
  const RealMatrix& get_training() const { return training_; }
  RealMatrix compute_outputs(const LinearMap& map) const {
    return map.forward(training_, options_.thread_count);
  }
  double get_component_count() const { return static_cast<double>(training_.rows()); }

  /// Fits an exponential power distribution to each row, by "cdf" or "likelihood".
  Marginals estimate_marginals(const RealMatrix& y, const std::string& estimator) const;
  /// Fits the spherical model to white data, with a moment estimate of its Gamma radius.
  nisica::Spherical<> fit_spherical(const RealMatrix& y) const;
  nisica::LpSpherical<> fit_lp_spherical(const RealMatrix& y) const;
  /// The mixture has fewer components if each would have under ten samples per dimension.
  nisica::Mixture<nisica::MultivariateStudentT> fit_mixture(const RealMatrix& y,
                                                            Index max_component_count = 4) const;

  /// Returns the mean marginal entropy of the pixels, in bits.
  double compute_pixel_entropy(const std::string& estimator) const;
  /// Returns the mean entropy of DC and AC in bits, given the AC components' total in nats.
  double compute_mean_entropy(double ac_entropy, const std::string& estimator) const;
  /// As above, for the outputs of `map` at determinant one, whose density is `model`.
  double compute_mean_entropy(const LinearMap& map, const Marginals& model,
                              const std::string& estimator) const;

private:
  const Options& options_;
  Patches patches_;
  RealMatrix training_;
  RealMatrix training_dc_;
  Filters filters_;
};

} // namespace redundancy
