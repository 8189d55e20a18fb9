#include "figure_data.hpp"

#include "metrics.hpp"

#include <nisica/measure.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace redundancy {
namespace {

using nisica::to_bits;

void add_bases(FigureData& figure_data, const Repeat& repeat) {
  const Filters& filters = repeat.get_filters();
  for (const auto& [name, map] : filters.get_whitening_maps()) {
    if (name == "SYM") continue;
    figure_data.pixel_bases.push_back({name, repeat.get_patches().convert_to_pixels(map.mixing())});
    const RealMatrix whitened =
        filters.symmetric.forward(map.mixing(), repeat.get_options().thread_count);
    figure_data.whitened_bases.push_back({name, repeat.get_patches().convert_to_pixels(whitened)});
  }
}

/// Summarizes `patches` (one per column) by the quantiles of their RMS contrast.
PatchQuantiles select_contrast_quantiles(const std::string& name, const RealMatrix& patches) {
  constexpr Index quantile_count = 64;
  const Values contrasts = patches.colwise().norm() / std::sqrt(double(patches.rows()));
  std::vector<Index> order(static_cast<std::size_t>(patches.cols()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index index) { return std::pair(contrasts(index), index); });
  std::vector<Index> selected(quantile_count);
  for (Index k = 0; k < quantile_count; ++k)
    selected[k] = order[(2 * k + 1) * patches.cols() / (2 * quantile_count)];
  return {name, patches(Eigen::indexing::all, selected), contrasts(selected)};
}

void add_samples(FigureData& figure_data, const Repeat& repeat, const LinearMap& lp_filters) {
  const RealMatrix& training = repeat.get_training();
  const Index sample_count = std::min<Index>(training.cols(), 4000);
  const Patches& patches = repeat.get_patches();
  const Filters& filters = repeat.get_filters();
  const auto add_patches = [&](const std::string& name, const RealMatrix& ac) {
    figure_data.samples.push_back(select_contrast_quantiles(name, patches.convert_to_pixels(ac)));
  };
  // The training set is ordered by image, so the subsample must span all of it.
  std::vector<Index> sample_indices(static_cast<std::size_t>(sample_count));
  for (Index k = 0; k < sample_count; ++k) sample_indices[k] = k * training.cols() / sample_count;
  add_patches("natural", training(Eigen::indexing::all, sample_indices));

  const auto add_model = [&](const std::string& name, const LinearMap& map, const auto& model) {
    const nisica::Transformed density(map, model);
    add_patches(name, density.sample(sample_count, patches.get_seed(RandomStream::sampling)));
  };
  for (const auto& [name, map] : {NamedMap{"RND", filters.random}, {"ICA", filters.ica}}) {
    add_model(
        name, map,
        repeat.estimate_marginals(repeat.compute_outputs(map), repeat.get_options().estimator));
  }
  add_model("SSD", filters.pca, repeat.fit_spherical(repeat.compute_outputs(filters.pca)));
  add_model("Lp", lp_filters, repeat.fit_lp_spherical(repeat.compute_outputs(lp_filters)));
}

void add_histograms(FigureData& figure_data, const Repeat& repeat) {
  const auto test = run_shuffle_test(repeat);
  const auto compute_pooled_histogram = [](const RealMatrix& y) {
    return nisica::histogram(Eigen::Map<const Values>(y.data(), y.size()),
                             {.bins = 121, .low = -12, .high = 12});
  };
  figure_data.original = compute_pooled_histogram(test.original.coefficients);
  figure_data.shuffled = compute_pooled_histogram(test.shuffled.coefficients);
}

CodingCurve compute_coding_curve(const NamedMap& code, const RealMatrix& x,
                                 const Values& log2_widths, int thread_count) {
  std::vector<double> widths;
  for (const double log2_width : log2_widths) widths.push_back(std::exp2(log2_width));
  CodingCurve curve{code.name, Values(log2_widths.size()), Values(log2_widths.size())};
  const auto points = nisica::rate_distortion_curve(code.map, x, widths, {.threads = thread_count});
  for (Index k = 0; const auto& point : points) {
    curve.rates(k) = to_bits(point.rate());
    curve.log2_errors(k++) = std::log2(point.distortion());
  }
  const RealMatrix y = code.map.forward(x, thread_count);
  curve.entropy =
      to_bits(nisica::marginal_entropies(y, nisica::QuantisedEntropy{}, thread_count).mean());
  return curve;
}

void add_curves(FigureData& figure_data, const Repeat& repeat) {
  const Patches& patches = repeat.get_patches();
  const int thread_count = repeat.get_options().thread_count;
  figure_data.log2_widths = Values::LinSpaced(10, -9, 0);
  const RealMatrix test = patches.extract_ac(RandomStream::test);
  for (const NamedMap& code : repeat.get_filters().make_codes())
    figure_data.codes.push_back(
        compute_coding_curve(code, test, figure_data.log2_widths, thread_count));
  const LinearMap identity(
      RealMatrix::Identity(patches.get_channel_count(), patches.get_channel_count()));
  figure_data.dc = compute_coding_curve({"DC", identity}, patches.extract_dc(RandomStream::test),
                                        figure_data.log2_widths, thread_count);
}

void add_estimators(FigureData& figure_data, const Repeat& repeat) {
  using Estimator = std::function<double(const nisica::Samples<>&)>;
  const Filters& filters = repeat.get_filters();
  const RealMatrix random = repeat.compute_outputs(filters.random);
  const RealMatrix pca = repeat.compute_outputs(filters.pca);
  const RealMatrix ica = repeat.compute_outputs(filters.ica);
  // All three maps whiten the data, so their log-Jacobians are equal, and cancel.
  const auto add_estimator = [&](const std::string& name, const Estimator& estimator) {
    const auto compute_entropy = [&](const RealMatrix& y) {
      return to_bits(
          nisica::marginal_entropies(y, estimator, repeat.get_options().thread_count).mean());
    };
    const double random_entropy = compute_entropy(random);
    figure_data.estimators.push_back(
        {name, compute_entropy(pca) - random_entropy, compute_entropy(ica) - random_entropy});
  };
  add_estimator("cdf", nisica::CdfEntropy{});
  add_estimator("likelihood", nisica::FittedEntropy{});
  add_estimator("kurtosis", nisica::KurtosisEntropy{});
  add_estimator("intercept", nisica::QuantisedEntropy{});
  try {
    add_estimator("spacing", nisica::SpacingEntropy{});
  } catch (const nisica::InvalidInput&) {
    // Small images yield duplicate patches, whose zero spacings have no finite entropy.
    figure_data.estimators.push_back({"spacing", NAN, NAN});
  }
}

} // namespace

FigureData compute_figure_data(const Repeat& repeat, const LinearMap& lp_filters) {
  FigureData figure_data;
  add_bases(figure_data, repeat);
  add_samples(figure_data, repeat, lp_filters);
  add_histograms(figure_data, repeat);
  add_curves(figure_data, repeat);
  add_estimators(figure_data, repeat);
  return figure_data;
}

} // namespace redundancy
