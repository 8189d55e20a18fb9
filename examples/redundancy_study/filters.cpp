#include "filters.hpp"

#include <common/plateau.hpp>
#include <nisica/ica.hpp>
#include <nisica/transform.hpp>

#include <nisica/density.hpp>
#include <nisica/ica.hpp>
#include <nisica/marginal.hpp>
#include <nisica/optimize.hpp>
#include <nisica/transform.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace redundancy {
namespace {

using Fit = nisica::IcaFit<double>;
using PowerLikelihood = nisica::Likelihood<nisica::ExponentialPower>;

/// The loss decrease over the last 20 steps is too small to affect the held-out loss. A refit of
/// the marginals may raise the smoothed loss, which must not count as a plateau.
example::PlateauCriterion make_plateau_criterion(const RealMatrix& training) {
  return {.compute_change = example::compute_total_decrease,
          .window_size = 21,
          .fraction = 0.25,
          .parameter_count = nisica::rotation_parameter_count(training.rows()),
          .sample_count = training.cols()};
}

Fit fit_with_paper_solver(const RealMatrix& training, nisica::IcaOptions ica_options,
                          example::ProgressLog& progress) {
  ica_options.tolerance = 1e-5;
  ica_options.max_iterations = 1000;
  ica_options.callback = progress.make_fit_callback();
  const Fit initial_fit = nisica::ica(training, nisica::Gaussian{}, nisica::FastIca{}, ica_options);
  ica_options.start = initial_fit.model;
  Fit fit = nisica::ica(training, PowerLikelihood{}, nisica::SteepestDescent<nisica::Brent>{},
                        ica_options);
  fit.report.iterations += initial_fit.report.iterations;
  return fit;
}

/// Log cosh, then the likelihood with decreasing smoothing: a smoother loss takes fewer steps.
Fit fit_with_fast_solver(const RealMatrix& training, nisica::IcaOptions ica_options,
                         example::ProgressLog& progress) {
  const nisica::Matrix<float> x = training.cast<float>(); // the precision of the pixels
  ica_options.max_iterations = 30;
  ica_options.callback = progress.make_fit_callback();
  Fit fit = nisica::ica(x, nisica::LogCosh{}, ica_options);
  ica_options.max_iterations = 1000;
  PowerLikelihood likelihood;
  for (const double smoothing : {0.01, 0.001}) {
    const int previous_iterations = fit.report.iterations;
    ica_options.start = fit.model;
    ica_options.callback =
        example::make_plateau_callback(make_plateau_criterion(training), progress);
    likelihood.smoothing = smoothing;
    fit = nisica::ica(x, likelihood, ica_options);
    likelihood = fit.get_contrast<PowerLikelihood>();
    fit.report.iterations += previous_iterations;
  }
  return fit;
}

} // namespace

std::vector<NamedMap> Filters::get_whitening_maps() const {
  return {{"RND", random}, {"SYM", symmetric}, {"PCA", pca}, {"ICA", ica}};
}

std::vector<NamedMap> Filters::make_codes() const {
  using nisica::at_unit_determinant;
  return {{"oPCA", nisica::orthonormal_pca(pca)},
          {"wPCA", at_unit_determinant(pca)},
          {"wICA", at_unit_determinant(ica)},
          {"nICA", at_unit_determinant(nisica::normalised_basis(ica))}};
}

Filters learn_filters(const Patches& patches, const RealMatrix& training, const Options& options,
                      example::ProgressLog& progress) {
  const LinearMap white = nisica::whiten(training, {.threads = options.thread_count});
  if (white.outputs() < training.rows())
    throw nisica::InvalidInput("the patches have rank " + std::to_string(white.outputs()) +
                               ", and must span all " + std::to_string(training.rows()) +
                               " AC dimensions to have a density");
  // The compared maps must whiten the same patches, so no fit excludes any as outliers.
  const nisica::IcaOptions ica_options{.components = training.rows(),
                                       .seed = patches.get_seed(RandomStream::fit),
                                       .threads = options.thread_count,
                                       .exclude_outliers = false};
  const Fit fit = (options.solver == "paper" ? fit_with_paper_solver : fit_with_fast_solver)(
      training, ica_options, progress);
  return {white,
          nisica::symmetric_whitening(white),
          nisica::random_whitening(white, patches.get_seed(RandomStream::rotation)),
          fit.model,
          fit.report.iterations,
          fit.report.status == nisica::Status::iteration_limit};
}

LinearMap learn_lp_filters(const RealMatrix& training, const LinearMap& start,
                           const Options& options, example::ProgressLog& progress) {
  return nisica::ica(nisica::Matrix<float>(training.cast<float>()), nisica::LpLikelihood<>{},
                     {.threads = options.thread_count,
                      .start = start,
                      .callback = example::make_plateau_callback(make_plateau_criterion(training),
                                                                 progress),
                      .exclude_outliers = false})
      .model;
}

} // namespace redundancy
