#include "analysis.hpp"

#include <cmath>

namespace redundancy {
namespace {

std::string format_patch_size(Index side) {
  return std::to_string(side) + " x " + std::to_string(side);
}

PatchSizeSweep sweep_patch_sizes(const Analysis& analysis, const Images& images,
                                 const Options& options, example::ProgressLog& progress) {
  const std::vector<Index> sides = options.get_sweep_sizes();
  PatchSizeSweep sweep{Values(sides.size()), Values(sides.size()), Values(sides.size())};
  for (Index k = 0; const Index side : sides) {
    sweep.sides(k) = static_cast<double>(side);
    if (side == options.patch_size) {
      const auto get_entropy = [&](const char* name) {
        return analysis[options.estimator + '/' + name + "/entropy"](0);
      };
      sweep.random(k) = get_entropy("RND") - get_entropy("PIX");
      sweep.ica(k) = get_entropy("ICA") - get_entropy("PIX");
    } else {
      progress.log_step(analysis.get_title() + ": patches of " + format_patch_size(side));
      const Repeat repeat(images, options, side, 0, progress);
      const auto compute_entropy = [&](const LinearMap& map) {
        const Marginals model =
            repeat.estimate_marginals(repeat.compute_outputs(map), options.estimator);
        return repeat.compute_mean_entropy(map, model, options.estimator);
      };
      const double pixel_entropy_bits = repeat.compute_pixel_entropy(options.estimator);
      sweep.random(k) = compute_entropy(repeat.get_filters().random) - pixel_entropy_bits;
      sweep.ica(k) = compute_entropy(repeat.get_filters().ica) - pixel_entropy_bits;
    }
    ++k;
  }
  return sweep;
}

} // namespace

RepeatStatistics::RepeatStatistics(const Values& values)
    : mean(values.mean()), standard_deviation(std::sqrt((values.array() - mean).square().sum() /
                                                        static_cast<double>(values.size() - 1))) {}

Values Analysis::operator[](const std::string& metric_name) const {
  Values values(repeats.size());
  for (Index k = 0; const Metrics& metrics : repeats) values(k++) = metrics.at(metric_name);
  return values;
}

Analysis run_analysis(const Images& images, const Options& options,
                      example::ProgressLog& progress) {
  Analysis analysis{.is_gray = images.is_gray,
                    .dimension_count =
                        options.patch_size * options.patch_size * images.get_channel_count()};
  for (Index repeat_index = 0; repeat_index < options.repeat_count; ++repeat_index) {
    progress.log_step(analysis.get_title() + ": repeat " + std::to_string(repeat_index + 1) +
                      " of " + std::to_string(options.repeat_count));
    const Repeat repeat(images, options, options.patch_size, repeat_index, progress);
    const LinearMap lp_filters =
        learn_lp_filters(repeat.get_training(), repeat.get_filters().ica, options, progress);
    analysis.repeats.push_back(compute_metrics(repeat, lp_filters));
    if (repeat_index > 0 || options.tables_only) continue;
    progress.log_step(analysis.get_title() + ": coding curves, samples and other estimators");
    analysis.figure_data = compute_figure_data(repeat, lp_filters);
  }
  if (!options.tables_only) analysis.sweep = sweep_patch_sizes(analysis, images, options, progress);
  return analysis;
}

} // namespace redundancy
