#include "total_redundancy.hpp"

#include "repeat.hpp"

#include <nisica/measure.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace redundancy {
namespace {

/// The estimator's bias per pixel is about 0.01 bits at 4 pixels, and over twice that at 9.
constexpr Index small_patch_side = 2;
constexpr Index small_patch_pixel_count = small_patch_side * small_patch_side;

double to_bits_per_pixel(double nats) { return nisica::to_bits(nats) / small_patch_pixel_count; }

/// Patches are drawn with replacement, and a duplicate would count as a near neighbor.
std::vector<Index> list_distinct_columns(const RealMatrix& x) {
  std::vector<Index> indices(x.cols());
  std::iota(indices.begin(), indices.end(), Index{0});
  std::ranges::sort(indices, [&](Index a, Index b) {
    return std::ranges::lexicographical_compare(x.col(a), x.col(b));
  });
  const auto duplicates =
      std::ranges::unique(indices, [&](Index a, Index b) { return x.col(a) == x.col(b); });
  indices.erase(duplicates.begin(), duplicates.end());
  return indices;
}

/// Returns the held-out patches' redundancy, for the filters and training set of `repeat`.
TotalRedundancy evaluate_small_patches(const Repeat& repeat, example::ProgressLog& progress) {
  const Options& options = repeat.get_options();
  const int threads = options.thread_count;
  const Patches& patches = repeat.get_patches();
  const std::vector<Index> distinct =
      list_distinct_columns(patches.extract_pixels(RandomStream::test));
  const auto select_distinct = [&](const RealMatrix& x) -> RealMatrix {
    return x(Eigen::indexing::all, distinct);
  };
  const RealMatrix pixels = select_distinct(patches.extract_pixels(RandomStream::test));
  const RealMatrix ac = select_distinct(patches.extract_ac(RandomStream::test));
  const auto sum_entropies = [&](const RealMatrix& y) {
    return nisica::marginal_entropies(y, nisica::SplineEntropy{}, threads).sum();
  };
  const double pixel_entropy = sum_entropies(pixels);
  const double dc_entropy = sum_entropies(select_distinct(patches.extract_dc(RandomStream::test)));

  const nisica::NearestNeighborEntropy estimator;
  const nisica::EntropyEstimate joint = estimator.estimate_joint(pixels, threads);
  TotalRedundancy result{
      .sample_count = pixels.cols(),
      .joint_entropy = to_bits_per_pixel(joint.entropy),
      .standard_error = to_bits_per_pixel(joint.standard_error),
      .marginal_gap = to_bits_per_pixel(
          pixel_entropy -
          nisica::marginal_entropies(pixels, nisica::SpacingEntropy{}, threads).sum()),
      .total = to_bits_per_pixel(pixel_entropy - joint.entropy)};
  const auto add_model = [&](const std::string& key, const std::string& title, double code_length) {
    result.models.push_back({key, title, to_bits_per_pixel(pixel_entropy - code_length)});
  };
  for (const auto& [name, map] : repeat.get_filters().get_whitening_maps())
    add_model(name, name,
              dc_entropy + sum_entropies(map.forward(ac, threads)) - map.log_determinant());
  const auto add_ac_density = [&](const std::string& key, const std::string& title,
                                  const LinearMap& map, const auto& density) {
    add_model(key, title,
              dc_entropy + nisica::log_loss(density, map.forward(ac, threads), threads) -
                  map.log_determinant());
  };
  const Filters& filters = repeat.get_filters();
  add_ac_density("SSD", "SSD", filters.pca,
                 repeat.fit_spherical(repeat.compute_outputs(filters.pca)));
  const LinearMap lp_filters =
      learn_lp_filters(repeat.get_training(), filters.ica, options, progress);
  add_ac_density("Lp", "Lp", lp_filters,
                 repeat.fit_lp_spherical(repeat.compute_outputs(lp_filters)));
  add_ac_density("mixture", "Mixture", filters.pca,
                 repeat.fit_mixture(repeat.compute_outputs(filters.pca)));

  constexpr Index joint_component_count = 16;
  const auto mixture =
      repeat.fit_mixture(patches.extract_pixels(RandomStream::training), joint_component_count);
  add_model("joint_mixture", "Joint mixture", nisica::log_loss(mixture, pixels, threads));
  // The mean of −log p over a density's own samples is an unbiased estimate of its entropy.
  const RealMatrix samples =
      mixture.sample(pixels.cols(), patches.get_seed(RandomStream::sampling), threads);
  result.bias = to_bits_per_pixel(estimator.estimate_joint(samples, threads).entropy -
                                  nisica::log_loss(mixture, samples, threads));
  return result;
}

} // namespace

bool TotalRedundancy::is_significant() const { return total > std::abs(bias) + 3 * standard_error; }

TotalRedundancy measure_total_redundancy(const example::StudyImages& images, const Options& options,
                                         example::ProgressLog& progress) {
  progress.log_step("Gray: total redundancy of small patches");
  try {
    return evaluate_small_patches(Repeat({images, true}, options, small_patch_side, 0, progress),
                                  progress);
  } catch (const nisica::InvalidInput& error) {
    // Images with many equal values have no joint density, but the other results are valid.
    progress.log_step(std::string("No estimate of the total redundancy: ") + error.what());
    return {.error = error.what()};
  }
}

void add_total_redundancy_section(example::Page& page, const TotalRedundancy& redundancy) {
  using example::format_fixed;
  page.add_heading("Total redundancy");
  if (!redundancy.error.empty()) {
    page.add_paragraph("There is no estimate for these images: " + redundancy.error + ".");
    return;
  }
  const std::string side = std::to_string(small_patch_side);
  page.add_paragraph(
      "The paper measures only changes in multi-information, because the joint entropy of large "
      "patches cannot be estimated. For " +
      example::format_count(redundancy.sample_count) + " distinct gray test patches of " + side +
      " × " + side + " pixels, nearest neighbors give " +
      example::format_with_error(redundancy.joint_entropy, redundancy.standard_error) +
      " bits per pixel, with its standard error. On as many samples from the joint mixture, whose "
      "density is known, the estimator's error is " +
      format_fixed(redundancy.bias) + ".");
  page.add_paragraph(
      "The pixels' marginal entropy is " + format_fixed(redundancy.marginal_gap) +
      " bits higher from splines than from spacings. A gap near zero is expected. A large one "
      "means "
      "that the pixel values lie on a coarse grid, which inflates the remaining redundancy.");
  example::Table table{
      "Table 4. The multi-information of those patches, and the part that each model removes, in "
      "bits per pixel. Marginal entropies are from splines. The joint mixture has up to 16 "
      "Student-t "
      "components, and describes all the pixels; every other model treats DC as independent of AC.",
      {"", "Removed", "Remaining", "Removed (%)"}};
  const auto add_row = [&](const std::string& title, double removed) {
    table.rows.push_back(
        {title, format_fixed(removed), format_fixed(redundancy.total - removed),
         format_fixed(redundancy.is_significant() ? 100 * removed / redundancy.total : NAN, 1)});
  };
  add_row("PIX", 0);
  for (const auto& model : redundancy.models) add_row(model.title, model.removed);
  page.add_table(table);
}

example::Json make_total_redundancy_json(const TotalRedundancy& redundancy) {
  if (!redundancy.error.empty()) return {{"error", redundancy.error}};
  example::Json json{{"patch", small_patch_side},
                     {"sample_count", redundancy.sample_count},
                     {"joint_entropy", redundancy.joint_entropy},
                     {"standard_error", redundancy.standard_error},
                     {"bias", redundancy.bias},
                     {"marginal_gap", redundancy.marginal_gap},
                     {"total", redundancy.total}};
  for (const auto& model : redundancy.models) {
    json["removed"][model.key] = model.removed;
    if (redundancy.is_significant())
      json["removed_percent"][model.key] = 100 * model.removed / redundancy.total;
  }
  return json;
}

} // namespace redundancy
