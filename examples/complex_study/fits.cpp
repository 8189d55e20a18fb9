#include "fits.hpp"

#include <common/plateau.hpp>
#include <nisica/ica.hpp>
#include <nisica/marginal.hpp>
#include <nisica/transform.hpp>

#include <numbers>
#include <type_traits>

namespace complex_study {

std::vector<FittedModel> fit_models(const Dataset& data, ModelIndex last_index,
                                    const Options& options, example::ProgressLog& progress) {
  using namespace nisica;
  const Index n = data.train.rows();
  Random random(options.seed, 1);
  std::vector<FittedModel> models = {
      {whitened, "whitened", "Whitened (PCA)", FilterBank(RealMatrix::Identity(2 * n, 2 * n))},
      {random_basis, "random", "Random unitary",
       FilterBank(make_real_form(random_unitary<Complex>(n, random)))}};

  const auto fit_model = [&](ModelIndex index, const char* key, const char* name,
                             const auto& white_data, const auto& contrast, const auto& start) {
    progress.log_step(std::string("Fitting: ") + name);
    const bool is_likelihood = index >= phase_model && index <= joint_density;
    Callback callback = progress.make_fit_callback();
    if (is_likelihood && options.stops_at_plateau) {
      // The phase model's modulus term is flatter than a log-likelihood, so its threshold is lower.
      callback = example::make_plateau_callback({.compute_change = example::compute_loss_range,
                                                 .window_size = 40,
                                                 .fraction = index == phase_model ? 0.05 : 0.1,
                                                 .parameter_count = n * (n - 1),
                                                 .sample_count = data.train.cols()},
                                                progress);
    }
    // The models must be rotations of the same white data, so no fit excludes outliers.
    auto result =
        ica(white_data, contrast,
            {.tolerance = is_likelihood ? options.likelihood_tolerance : options.tolerance,
             .seed = static_cast<std::int64_t>(random.bits()),
             .threads = options.thread_count,
             .start = start,
             .callback = callback,
             .exclude_outliers = false});
    // Only the plateau callback cancels a fit.
    if (result.report.status == Status::cancelled) result.report.status = Status::stopped_improving;
    if constexpr (std::is_same_v<decltype(result), IcaFit<Complex>>) {
      models.push_back(
          {index, key, name, FilterBank(make_real_form(result.model.unmixing())), result.report});
    } else { // Two parts of unit variance would give E|s|² = 2.
      models.push_back({index, key, name, FilterBank(result.model.unmixing() / std::numbers::sqrt2),
                        result.report});
    }
    return result.model;
  };

  // Single precision suffices for these tolerances, and is twice as fast.
  const Matrix<std::complex<float>> z = data.train.cast<std::complex<float>>();
  const auto random_start = IcaOptions{}.start;
  const Circular circular_contrast{.smoothing = modulus_smoothing};
  const auto circular_model =
      fit_model(circular, "circular", "Circular", z, circular_contrast, random_start);
  fit_model(phase_model, "phase_model", "Phase model (Eq. 6)", z,
            PhaseModel{.smoothing = modulus_smoothing}, circular_model);
  if (last_index == phase_model) return models;

  const auto polar_model = fit_model(full_likelihood, "full_likelihood", "Full likelihood", z,
                                     Likelihood<Polar<Gamma, VonMises>>{}, circular_model);
  fit_model(joint_density, "joint_density", "Joint density", z, Likelihood<ComplexLogSpline>{},
            polar_model);
  if (last_index == joint_density) return models;

  fit_model(circular_again, "circular_again", "Circular, another start", z, circular_contrast,
            random_start);
  // With twice the smoothing, this is the circular contrast times √2.
  fit_model(subspaces, "subspaces", "Subspace analysis",
            Matrix<float>(view_as_real(data.train).cast<float>()),
            Subspaces{.size = 2, .smoothing = 2 * modulus_smoothing}, random_start);
  return models;
}

} // namespace complex_study
